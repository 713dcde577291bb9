"""The centres of clusters of sparse rows, on which Ward's linkage can start afresh.

A pass over the centres costs less with each generation, while one over the members does not.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..._core.distances.points import Points
from ..._core.stores.partition import Partition
from ..._core.stores.tiles.neighbour_lists import NeighbourLists
from ..._distances.spec import DistanceSpec
from ..._runtime.thread_pool import ThreadPool

_PAYS_BELOW = 0.9  # the share of the clusters that is left
_LEAST_DISTANCE = 1e-6  # over the longest row's length, for the centres' rounding not to matter
_CENTRES_PER_TASK = 1024


def sparse_centres(
    spec: DistanceSpec, partition: Partition, lists: NeighbourLists, threads: ThreadPool
) -> DistanceSpec | None:
    """None if too few have merged, or if two centres may ever come too close."""
    alive, points = np.flatnonzero(partition.is_alive), spec.points
    if len(alive) >= _PAYS_BELOW * partition.n:
        return None
    # No later merge is lower, and its squared height is at most its size times that of the centres.
    lowest = min(lists.lowest(alive)[0].min(), lists.radii[alive].min())
    if lowest <= _LEAST_DISTANCE**2 * partition.sizes().sum() * points.squared_lengths().max():
        return None
    owners, shares = partition.by_point()
    kind: Any = type(points.values)  # of SciPy's, which is never imported
    rows = np.arange(len(points)) if points.picks is None else points.picks
    places = np.searchsorted(alive, owners), rows
    weights = kind((shares, places), shape=(len(alive), points.values.shape[0]))
    parts = threads.split(partial(_sums, weights, points.values), len(alive), _CENTRES_PER_TASK)
    counts = np.concatenate([[0], *(np.diff(part.indptr) for part in parts)])
    values = np.concatenate([part.data for part in parts])
    columns = np.concatenate([part.indices for part in parts])
    centres = kind((values, columns, counts.cumsum()), shape=(len(alive), points.features))
    return replace(spec, points=Points(centres))


def _sums(weights: Any, values: Any, start: int, stop: int, worker: int) -> Any:
    some = weights[start:stop]
    used = some.indices  # SciPy would convert all the rows to float64 for each product
    some = type(some)((some.data, np.arange(len(used)), some.indptr), (stop - start, len(used)))
    sums = some @ values[used]
    sums.sort_indices()
    return sums
