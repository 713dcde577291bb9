from typing import Final

from ..._distances.spec import DistanceSpec
from ..._inputs.arrays import Array, Floats
from ..._runtime.thread_pool import ThreadPool
from ..distances.pairwise import Distances
from ..formulas.metrics import Term

class TreeSearch:
    nearest: Final[Array]
    def __init__(
        self, points: Floats, order: Array, queries: int, term: Term, threads: ThreadPool
    ) -> None: ...
    def search(self, start: int, stop: int, worker: int) -> None: ...

class FullSearch(Distances):
    def nearest(self, rows: int) -> tuple[Array, tuple[int, int] | None]: ...

def distances_to(spec: DistanceSpec, found: Array, first: int) -> Floats: ...
