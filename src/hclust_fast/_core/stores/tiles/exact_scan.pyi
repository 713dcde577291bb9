from ...._distances.spec import Recipe
from ...._inputs.arrays import Array, Floats
from ...._routes.tiles.passes import Tile
from ...distances.pairwise import Distances

class Listing(Distances):
    def __init__(self, recipe: Recipe, tile: Tile, ward_sizes: Floats | None) -> None: ...
    def scan(self) -> tuple[Array, tuple[int, int] | None]: ...
