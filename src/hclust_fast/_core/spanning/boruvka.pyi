from typing import Final

from ..._inputs.arrays import Array, Floats
from ..._routes.kdtree import Space
from ..._runtime.thread_pool import ThreadPool
from ..algorithms.merge_log import MergeLog
from ..stores.matrix.close_pairs import ClosePairs
from ..stores.matrix.contraction import Groups
from ..stores.tiles.neighbour_lists import NeighbourLists

def as_close_pairs(lists: NeighbourLists) -> ClosePairs: ...
def listed_forest(
    lists: NeighbourLists, labels: Array, count: int
) -> tuple[Array, Floats, Array, Floats]: ...
def contract(close: ClosePairs, sizes: Floats, merges: MergeLog) -> Groups: ...

class TreeSpanning:
    components: Final[int]
    steps_per_search: Final[float]
    leaders: Final[Array]
    def __init__(self, points: Floats, order: Array, space: Space, threads: ThreadPool) -> None: ...
    def join_round(self, merges: MergeLog, threads: ThreadPool) -> int: ...
