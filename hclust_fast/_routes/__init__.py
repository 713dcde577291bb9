"""The ways from a request to its merges. `_plan.py` chooses among them."""
