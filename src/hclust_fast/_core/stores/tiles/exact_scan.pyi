from .._arrays import Array, Floats
from .._recipe import Recipe
from .._routes.tile_passes import Tile
from .distances import Distances

class Listing(Distances):
    def __init__(self, recipe: Recipe, tile: Tile, ward_sizes: Floats | None) -> None: ...
    def scan(self) -> tuple[Array, tuple[int, int] | None]: ...
