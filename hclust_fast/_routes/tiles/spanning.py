"""Single linkage on tiles: Boruvka on the lists, then Prim on the components that they leave.

1. The listed edges join the components into a forest. The longest edge on its path between two
   components is their bottleneck.
2. An unlisted edge that is no shorter than its bottleneck closes a cycle as the longest edge, so a
   minimum spanning tree can do without it.
3. An unlisted edge is no shorter than the radius of either end. So Prim scans only the points whose
   radius is below the bottleneck, which are those in the components' dense cores.
"""

from functools import partial

import numpy as np

from ..._core.algorithms.merge_log import MergeLog
from ..._core.spanning import boruvka
from ..._core.stores.tiles.bounds import FilterBounds
from ..._core.stores.tiles.centre_list_store import make_exact
from ..._core.stores.tiles.neighbour_lists import NeighbourLists
from ..._inputs.arrays import Array, Floats
from .passes import EXACT, Passes

_FEWEST_JOINED = 0.8  # lists that join fewer points had bounds that did not tell them apart


def span(bounds: FilterBounds | None, passes: Passes, shuffled: Array, merges: MergeLog) -> None:
    count, before = len(shuffled), merges.count
    if bounds:
        passes.threads.split(partial(make_exact, bounds.centres, passes.lists), count, 256)
    groups = boruvka.contract(boruvka.as_close_pairs(passes.lists), np.ones(count), merges)
    passes.tolerance = EXACT
    if bounds and merges.count - before < _FEWEST_JOINED * count:
        merges.count = before
        passes.all_pairs(shuffled)
        groups = boruvka.contract(boruvka.as_close_pairs(passes.lists), np.ones(count), merges)
    leaders, labels = np.unique(groups.leaders(), return_inverse=True)
    radii, forest = passes.lists.radii, _Forest(passes.lists, labels, len(leaders))
    passes.lists = NeighbourLists(count, 1)
    _join_components(passes, leaders, labels, radii, forest, merges)


class _Forest:
    """The minimum spanning forest of the listed edges between components."""

    def __init__(self, lists: NeighbourLists, labels: Array, count: int) -> None:
        self.ends, self.lengths, self._places, self._gaps = boruvka.listed_forest(
            lists, labels, count
        )

    def bottlenecks(self, component: int) -> Floats:
        """To each component. In the order of the leaves, that is the widest gap on the way."""
        place, gaps = self._places[component], self._gaps
        before = np.maximum.accumulate(gaps[:place][::-1])[::-1]
        after = np.maximum.accumulate(gaps[place:-1])
        return np.take(np.concatenate([before, np.zeros(1), after]), self._places)


def _join_components(
    passes: Passes, leaders: Array, labels: Array, radii: Floats, forest: _Forest, merges: MergeLog
) -> None:
    """Each component meets those outside the tree as it joins, so no pair is visited twice."""
    best, source = np.full(len(leaders), np.inf), np.zeros(len(leaders), np.intp)
    is_outside, newest = np.ones(len(leaders), bool), int(np.bincount(labels).argmax())
    outside = np.argsort(radii, kind="stable")
    for _ in range(len(leaders) - 1):
        is_outside[newest], is_new = False, labels[outside] == newest
        inside, outside = outside[is_new], outside[~is_new]
        earlier, bottlenecks, start = best.copy(), forest.bottlenecks(newest), 0
        edges, sides = np.nonzero(forest.ends == newest)
        others, targets = forest.ends[edges, 1 - sides], outside
        listed = np.where(is_outside[others], forest.lengths[edges], np.inf)
        best[others] = np.minimum(best[others], listed)
        while start < len(inside):  # a small first part gives the rest narrow radii
            stop = start + min(max(4 * start, 64), passes.largest_block)
            limits = np.minimum(best, bottlenecks)[labels[targets]]
            is_open = np.maximum(radii[targets], radii[inside[start]]) < limits
            if not len(targets := targets[is_open]):
                break
            found, _ = passes.nearest_in(inside[start:stop], targets, limits[is_open])
            np.minimum.at(best, labels[targets], found)
            start = stop
        source[best < earlier] = newest
        newest = int(best.argmin())
        merges.add(leaders[source[newest]], leaders[newest], best[newest])
        best[newest] = np.inf
        passes.threads.report(1 - (len(outside) / len(labels)) ** 2)
