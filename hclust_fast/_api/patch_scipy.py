"""Puts hclust_fast's functions in the place of SciPy's."""

import importlib
from contextlib import ExitStack

_REPLACED = (
    *("linkage", "single", "complete", "average", "weighted", "ward", "centroid", "median"),
    *("cophenet", "cut_tree", "fclusterdata", "optimal_leaf_ordering"),
)


def patch_scipy() -> ExitStack:
    """Make `scipy.cluster.hierarchy` use hclust_fast: for good, or until a `with` block ends.

    A name that was bound earlier, as by ``from scipy.cluster.hierarchy import linkage``, is not
    reached, and one that is bound inside the block stays ours.

    Returns
    -------
    contextlib.ExitStack
        Leaving or closing it puts SciPy's functions back.

    Raises
    ------
    ImportError
        If SciPy is not installed.

    Examples
    --------
    >>> import scipy.cluster.hierarchy
    >>> with patch_scipy():
    ...     print(scipy.cluster.hierarchy.linkage.__module__)
    hclust_fast.hierarchy
    """
    ours = importlib.import_module("hclust_fast.hierarchy")
    theirs, undo = importlib.import_module("scipy.cluster.hierarchy"), ExitStack()
    for name in _REPLACED:
        undo.callback(setattr, theirs, name, getattr(theirs, name))
        setattr(theirs, name, getattr(ours, name))
    return undo
