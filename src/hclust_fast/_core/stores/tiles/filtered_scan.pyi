from ...._inputs.arrays import Array
from ...._routes.tiles.passes import Tile
from ...._runtime.thread_pool import Team
from .bounds import Sieve

COST_OF_DOT: int

def sift_tile(sieve: Sieve, team: Team, tile: Tile) -> Array: ...
