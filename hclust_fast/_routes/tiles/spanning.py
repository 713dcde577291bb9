"""Single linkage on tiles: Boruvka on the lists, then Prim on the components that they leave."""

from functools import partial

import numpy as np

from ..._core.algorithms.merge_log import MergeLog
from ..._core.spanning import boruvka
from ..._core.stores.tiles.bounds import FilterBounds
from ..._core.stores.tiles.centre_list_store import make_exact
from ..._core.stores.tiles.neighbour_lists import NeighbourLists
from ..._inputs.arrays import Array
from .passes import Passes

_FEWEST_JOINED = 0.8  # lists that join fewer points had bounds that did not tell them apart


def span(bounds: FilterBounds | None, passes: Passes, shuffled: Array, merges: MergeLog) -> None:
    count, before = len(shuffled), merges.count
    if bounds:
        passes.threads.split(partial(make_exact, bounds.centres, passes.lists), count, 256)
    groups = boruvka.contract(boruvka.as_close_pairs(passes.lists), np.ones(count), merges)
    passes.is_careful = True
    if bounds and merges.count - before < _FEWEST_JOINED * count:
        merges.count = before
        passes.all_pairs(shuffled)
        groups = boruvka.contract(boruvka.as_close_pairs(passes.lists), np.ones(count), merges)
    passes.lists = NeighbourLists(count, 1)
    _join_components(passes, *np.unique(groups.leaders(), return_inverse=True), shuffled, merges)


def _join_components(
    passes: Passes, leaders: Array, labels: Array, outside: Array, merges: MergeLog
) -> None:
    """Each component meets those outside the tree as it joins, so no pair is visited twice."""
    best, source = np.full(len(leaders), np.inf), np.zeros(len(leaders), np.intp)
    newest = int(np.bincount(labels).argmax())
    for _ in range(len(leaders) - 1):
        is_new = labels[outside] == newest
        inside, outside = outside[is_new], outside[~is_new]
        components, earlier, start = labels[outside], best.copy(), 0
        while start < len(inside):  # a small first part gives the rest narrow radii
            stop = start + min(max(4 * start, 64), passes.largest_block)
            found, _ = passes.nearest_in(inside[start:stop], outside, best[components])
            np.minimum.at(best, components, found)
            start = stop
        source[best < earlier] = newest
        newest = int(best.argmin())
        merges.add(leaders[source[newest]], leaders[newest], best[newest])
        best[newest] = np.inf
        passes.threads.report(1 - (len(outside) / len(labels)) ** 2)
