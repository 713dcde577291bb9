"""The merge algorithms. Each decides which cluster to ask a `Store` about next."""
