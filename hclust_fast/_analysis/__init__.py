"""From a table to a defensible grouping. This layer clusters only through the functions of `_api`.

Each line imports only from the lines below it:

- `api`: `cluster` and `replay`; and `comparison`: `compare`.
- `tree`, then `groups`, which document the methods and delegate them; then `change`.
- `report`, then `plots`, `records` and `clusters`, then `evidence`: the work on a fitted tree.
- `column_tree`, then `frames` and `leaves`: other views of it.
- `fitted`: `Fit` and `Cut`, the plain data of a tree and of its flat clusters.
- `space`, with its `coordinates`: what the core is given.
- `choices`, `row_scaling` and `tables`: the analyst's decisions, and the input.
"""

from .._runtime.extras import needs_extra

with needs_extra("analysis", "pandas"):
    import pandas  # noqa: F401
