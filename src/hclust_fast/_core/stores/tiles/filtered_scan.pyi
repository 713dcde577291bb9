from ...._inputs.arrays import Array
from ...._routes.tiles.clumps import Clumps
from ...._routes.tiles.passes import Tile
from ...._runtime.thread_pool import ThreadPool
from .bounds import FilterBounds

COST_OF_DISTANCE: int
COST_OF_DOT: int
COST_OF_PASSING: int

def scan_tile(
    bounds: FilterBounds, clumps: Clumps | None, threads: ThreadPool, tile: Tile
) -> Array: ...
