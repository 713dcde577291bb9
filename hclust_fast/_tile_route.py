"""Clusters points through lists of neighbours that passes over tiles fill, without their matrix."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ._arrays import Array, Floats
from ._core.anchors import AnchoredCentres
from ._core.dendrogram import Merges
from ._core.distances import Distances
from ._core.listing import Listing
from ._core.lists import Lists, TileLists
from ._core.metrics import Finish
from ._core.partition import Partition
from ._core.sieve import Sieve
from ._core.sifting import sift_tile
from ._list_merging import ListMerging
from ._memory import STRIP_OVER_BLOCK
from ._methods import SINGLE, WARD, Method
from ._metrics import middle
from ._pdist import UndefinedDistance, pair_work
from ._pooled_finish import finish_on_matrix
from ._recipe import Recipe
from ._route import Route, Tiling
from ._sketch import find_basis
from ._team import Team
from ._tile_passes import LONGEST_TASK, Passes, Tile, shuffle
from ._tile_spanning import span

_LONGEST_ROW = 40  # the power of two that the filter's rows are scaled to


def gives_sums(method: Method, tiling: Tiling) -> bool:
    """Whether the heights are sums of terms, without the metric's finish."""
    return method.is_geometric or (tiling.is_filtered and not tiling.has_members)


@dataclass(slots=True)
class TileRoute:
    recipe: Recipe
    method: Method
    route: Route
    tiling: Tiling
    merges: Merges
    team: Team

    def run(self, sizes: Floats | None) -> None:
        count = len(self.recipe.points)
        sizes = np.ones(count) if sizes is None else sizes
        shuffled = shuffle(count)
        if self.method.is_geometric:
            self.recipe = replace(self.recipe, finish=Finish.SUM, doubts=None)
        partition = Partition(sizes, self.method.formula)
        sieve = self._sieve(partition, shuffled) if self.tiling.is_filtered else None
        passes = self._passes(sieve, sizes)
        self.team.stage(0.3 if self.tiling.has_members else 0.6)
        passes.all_pairs(shuffled)
        self.team.stage(0.4 if self.route.largest_matrix and self.tiling.has_members else 0.99)
        merging = ListMerging(self.method, self.tiling, shuffled, self.merges, self.team)
        if self.method is SINGLE:
            span(sieve, passes, shuffled, self.merges)
        elif sieve and not self.tiling.has_members:
            merging.on_centres(sieve, passes)
        else:
            lists = passes.lists
            if sieve:
                lists.finish(Distances(self.recipe))
            del sieve, passes  # the matrix that follows may need their memory
            merging.on_members(self.recipe, partition, lists, max(self.route.largest_matrix, 1))
            del lists
            if partition.alive > 1:
                self._finish(partition)

    def _sieve(self, partition: Partition, shuffled: Array) -> Sieve:
        points, centre, lengths = self.recipe.points, self.recipe.centre, self.recipe.owns
        if centre is None or lengths is None:
            lengths = points.squared_lengths(centre := middle(points))
        exponent = min(_LONGEST_ROW - math.frexp(math.sqrt(lengths.max()))[1], 480)
        has_centres = not (self.tiling.has_members or self.method is SINGLE)
        centres = AnchoredCentres(
            points, partition, self.tiling.stored_from if has_centres else len(points) + 1
        )
        sieve = Sieve(centres, centre, 2.0**exponent, self.tiling.keeps_rows, self.team)
        if sieve.rows is not None:
            basis = find_basis(sieve.rows, points.features, shuffled, self.tiling.neighbours)
            if basis is not None:
                sieve.use_sketch(basis)
                sieve.update_sketches(self.team)
        return sieve

    def _passes(self, sieve: Sieve | None, sizes: Floats) -> Passes:
        lists, block = Lists(len(sizes), self.tiling.neighbours), self.tiling.block
        if sieve is None:
            work = pair_work(self.recipe)
            block = min(block, math.isqrt(LONGEST_TASK // work) + 1)
            return Passes(partial(self._exact_scan, sizes), lists, block, block, work, self.team)
        work = (sieve.sketch_features or sieve.features) // 5 + 3
        block = min(block, math.isqrt(8 * LONGEST_TASK // sieve.features) + 1)
        strip = block * (STRIP_OVER_BLOCK if self.tiling.keeps_rows else 1)
        return Passes(partial(sift_tile, sieve, self.team), lists, block, strip, work, self.team)

    def _exact_scan(self, sizes: Floats, tile: Tile) -> TileLists:
        found, fault = Listing(self.recipe, tile, sizes if self.method is WARD else None).scan()
        if fault:
            raise UndefinedDistance(*tile.items[list(fault)])
        return found

    def _finish(self, partition: Partition) -> None:
        owners, shares = partition.by_point()
        points = np.argsort(owners, kind="stable")
        alive, starts = np.unique(owners[points], return_index=True)
        self.merges.renumber(alive)
        finish_on_matrix(
            self.recipe.take(points), shares[points], np.append(starts, len(points)),
            partition.sizes(), self.method, self.route, self.merges, self.team,
        )  # fmt: skip
