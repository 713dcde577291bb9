from typing import Final

from ...._inputs.arrays import Array, Floats
from ...._runtime.thread_pool import ThreadPool
from ...distances.matrix import Matrix

class Groups:
    def leaders(self) -> Array: ...

class Contraction:
    leaders: Final[Array]
    sizes: Final[Floats]
    def __init__(self, matrix: Matrix, groups: Groups, linkage: int, sizes: Floats) -> None: ...
    def write(self, result: Matrix, threads: ThreadPool) -> None: ...
