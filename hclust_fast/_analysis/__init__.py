"""From a table to a defensible grouping. This layer clusters only through the public functions."""

from .._runtime.extras import needs_extra

with needs_extra("analysis", "pandas"):
    import pandas  # noqa: F401
