from collections.abc import Callable

from ...._inputs.arrays import Array, Floats
from ...._runtime.thread_pool import ThreadPool
from ...algorithms.store import Store
from ..partition import Partition

class ListStore(Store):
    rescan: Callable[[int], None] | None
    stop_at: int
    credit: int
    @property
    def partition(self) -> Partition: ...
    @property
    def stuck(self) -> Floats: ...
    def take_fresh(self) -> Array: ...
    def still_stuck(self, clusters: Array, threads: ThreadPool) -> Array: ...
