from typing import Final

from ...._inputs.arrays import Array
from ...._runtime.thread_pool import ThreadPool
from ...distances.pairwise import Distances
from ..partition import Partition
from .bounds import FilterBounds
from .list_store import ListStore
from .neighbour_lists import NeighbourLists

HELD_ROWS: Final[int]

class FarthestListStore(ListStore):
    def __init__(
        self,
        distances: Distances,
        bounds: FilterBounds,
        matrix: Array,
        starts: Array,
        partition: Partition,
        lists: NeighbourLists,
        most_pairs: int,
        budget: int,
        workers: int,
    ) -> None: ...
    def scan(self, clusters: Array, threads: ThreadPool) -> bool: ...
