"""The numbers of clusters at which the heights of a tree rise most."""

import numpy as np

from ..tables.table import Array

_FEW = 3
_LEAST_RATIO, _CLEAR_RATIO = 1.5, 4  # evenly spaced rows give ratios of up to 3
_MOST_DISTINCT = 30


def ks_at_largest_gaps(heights: Array) -> list[int]:
    """The k of the three largest differences, and ratios, of a merge's height to the one before.

    Differences alone would miss many tight groups, because heights grow with the clusters.
    """
    levels = np.maximum.accumulate(heights)  # an inversion opens no gap
    below, above = levels[:-1], levels[1:]
    ks = np.arange(len(heights), 1, -1)
    with np.errstate(all="ignore"):
        differences, ratios = above - below, above / below
    repeats = int(np.count_nonzero(levels == 0))
    distinct = len(heights) + 1 - repeats
    # The first merges of distinct rows have erratic ratios, and their cuts are mostly singletons.
    is_open = (differences > 0) & (4 * ks <= 3 * distinct)
    found = [
        *_largest(differences, is_open, ks),
        *_largest(ratios, is_open & (ratios >= _LEAST_RATIO), ks),
    ]
    # Clusters of identical rows have a silhouette of 1 in any table of counts or categories, so
    # they are proposed only if they are few and have no clear groups of their own.
    if repeats and 1 < distinct <= _MOST_DISTINCT and not (ratios[is_open] >= _CLEAR_RATIO).any():
        found.append(distinct)
    return sorted(set(found))


def _largest(values: Array, is_open: Array, ks: Array) -> list[int]:
    places = np.flatnonzero(is_open)
    if len(places) > _FEW:
        places = places[np.argpartition(values[places], -_FEW)[-_FEW:]]
    return [int(k) for k in ks[places]]
