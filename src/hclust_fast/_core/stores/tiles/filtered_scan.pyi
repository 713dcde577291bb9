from .._arrays import Array
from .._routes.tile_passes import Tile
from .._team import Team
from .sieve import Sieve

COST_OF_DOT: int

def sift_tile(sieve: Sieve, team: Team, tile: Tile) -> Array: ...
