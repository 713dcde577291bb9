"""The two functions that find a tile's near pairs."""

import math
from dataclasses import dataclass

from ..._core.stores.anchored_centres import AnchoredCentres
from ..._core.stores.partition import Partition
from ..._core.stores.tiles.bounds import Sieve
from ..._core.stores.tiles.exact_scan import Listing
from ..._core.stores.tiles.filtered_scan import sift_tile
from ..._distances.fill import UndefinedDistance
from ..._distances.metrics.magnitudes import middle
from ..._distances.spec import Recipe
from ..._inputs.arrays import Array, Floats
from ..._runtime.thread_pool import ALONE, Team
from .passes import Tile

_LONGEST_ROW = 40  # the power of two that the filter's rows are scaled to


class FilteredScan:
    """From float32 lower bounds on the distances of the clusters' centres."""

    def __init__(
        self,
        sizes: Floats,
        formula: int,
        stored_from: int,
        keeps_rows: bool,
        recipe: Recipe,
        team: Team = ALONE,
        basis: Array | None = None,
    ) -> None:
        points, centre, lengths = recipe.points, recipe.centre, recipe.owns
        if centre is None or lengths is None:
            lengths = points.squared_lengths(centre := middle(points))
        exponent = min(_LONGEST_ROW - math.frexp(math.sqrt(lengths.max()))[1], 480)
        centres = AnchoredCentres(points, Partition(sizes, formula), stored_from)
        self.sieve, self.team = Sieve(centres, centre, 2.0**exponent, keeps_rows, team), team
        self.sketch(basis)

    def sketch(self, basis: Array | None) -> None:
        if basis is not None:
            self.sieve.use_sketch(basis)
            self.sieve.update_sketches(self.team)

    def repeat_merges(self, pairs: Array) -> None:
        self.sieve.repeat_merges(pairs)
        self.sieve.update_sketches(self.team)

    def __call__(self, tile: Tile) -> Array:
        return sift_tile(self.sieve, self.team, tile)


@dataclass(slots=True)
class ExactScan:
    """From the distances of points, under any metric."""

    ward_sizes: Floats | None
    recipe: Recipe

    def __call__(self, tile: Tile) -> Array:
        found, fault = Listing(self.recipe, tile, self.ward_sizes).scan()
        if fault:
            raise UndefinedDistance(*fault)
        return found
