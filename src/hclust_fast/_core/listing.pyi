from .._arrays import Floats
from .._recipe import Recipe
from .._tile_passes import Tile
from .distances import Distances
from .lists import TileLists

class Listing(Distances):
    def __init__(self, recipe: Recipe, tile: Tile, ward_sizes: Floats | None) -> None: ...
    def scan(self) -> tuple[TileLists, tuple[int, int] | None]: ...
