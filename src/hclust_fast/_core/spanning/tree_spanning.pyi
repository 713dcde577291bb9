from typing import Final

from ..._inputs.arrays import Array, Floats
from ..._routes.kdtree.clusters import Space
from ..._runtime.thread_pool import ThreadPool
from ..algorithms.merge_log import MergeLog
from ..stores.kdtree.kdtree import KdTree

class TreeSpanning:
    index: Final[KdTree]
    components: Final[int]
    steps_per_search: Final[float]
    leaders: Final[Array]
    def __init__(
        self, points: Floats, order: Array, space: Space, threads: ThreadPool, block: int
    ) -> None: ...
    def join_round(self, merges: MergeLog) -> int: ...
