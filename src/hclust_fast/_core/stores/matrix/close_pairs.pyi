from typing import Final

from ...._runtime.thread_pool import ThreadPool
from ...distances.matrix import Matrix

MOST_PAIRS_PER_ITEM: int

class ClosePairs:
    overflowed: Final[bool]
    def __init__(
        self, matrix: Matrix, wanted: int, one_radius: bool, threads: ThreadPool
    ) -> None: ...
