from typing import Final

from ...._inputs.arrays import Array, Floats
from ...._runtime.thread_pool import ThreadPool
from ...distances.pairwise import Distances
from ..partition import Partition
from .list_store import ListStore
from .neighbour_lists import NeighbourLists

class MemberListStore(ListStore):
    memo_rows: Final[Floats]
    def __init__(
        self,
        distances: Distances,
        partition: Partition,
        lists: NeighbourLists,
        memos: int,
        most_pairs: int,
        most_fresh: int,
        workers: int,
    ) -> None: ...
    def open_memos(self, clusters: Array) -> tuple[Array, Floats, Array]: ...
    def list_from_memos(
        self, clusters: Array, alive: Array, is_mutual: bool, threads: ThreadPool
    ) -> None: ...
