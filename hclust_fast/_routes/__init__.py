"""The ways from a job to its merges. `_plan.py` chooses among them."""
