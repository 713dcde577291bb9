"""From a table to a defensible grouping. This layer clusters only through the public functions."""

try:
    import pandas  # noqa: F401
except ImportError:
    raise ImportError(
        "this needs pandas, which is in the extra 'analysis': pip install 'hclust_fast[analysis]'"
    ) from None
