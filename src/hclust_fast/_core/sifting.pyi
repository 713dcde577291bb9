from .._tile_passes import Tile
from .lists import TileLists
from .sieve import Sieve

COST_OF_DOT: int

def sift_tile(sieve: Sieve, tile: Tile) -> TileLists: ...
