from collections.abc import Callable
from typing import Final

from ...._inputs.arrays import Array, Floats
from ...._runtime.thread_pool import ThreadPool
from ...algorithms.store import Store
from ..partition import Partition

class ListStore(Store):
    partition: Final[Partition]
    stuck: Final[Floats]
    rescan: Callable[[int], None] | None
    stop_at: int
    credit: int
    def take_fresh(self) -> Array: ...
    def still_stuck(self, clusters: Array, threads: ThreadPool) -> Array: ...
