"""The order of a tree's leaves."""

import numpy as np

from .._api.cut import child_sizes
from .tables.table import Array


def first_ranks(Z: Array) -> Array:
    """Give the rank, from the left, of the first leaf under each node. The leaves come first.

    It is the sum, on the way to the root, of the sizes of the siblings on the left. Each round of
    pointer jumping doubles the length of the way that has been added up.
    """
    count, root = len(Z) + 1, 2 * len(Z)
    children = Z[:, :2].astype(np.intp)
    above, ranks = np.full(root + 1, root), np.zeros(root + 1, np.intp)
    above[children] = np.arange(count, root + 1)[:, None]
    ranks[children[:, 1]] = child_sizes(Z)[0]
    while above.min() < root:
        ranks += ranks[above]
        above = above[above]
    return ranks


def leaf_order(Z: Array, ranks: Array | None = None) -> Array:
    """List the leaves from left to right. `ranks` are `first_ranks(Z)`, if they are at hand."""
    order = np.empty(len(Z) + 1, np.intp)
    order[(first_ranks(Z) if ranks is None else ranks)[: len(order)]] = np.arange(len(order))
    return order
