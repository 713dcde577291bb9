"""Rounds of mutual nearest neighbours on a graph whose missing links have one length."""

from ...._inputs.arrays import Array, Floats
from ...._runtime.thread_pool import ThreadPool
from ...algorithms.merge_log import MergeLog

def buffer_for(links: int, n: int) -> Array: ...

class LinkRounds:
    def __init__(
        self,
        buffer: Array,
        links: Array,
        sizes: Floats,
        linkage: int,
        absent: float,
        merges: MergeLog,
        threads: ThreadPool,
    ) -> None: ...
    def run(self, threads: ThreadPool) -> None: ...
    def remainder(self) -> tuple[Array, Floats]: ...
