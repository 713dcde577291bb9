from ..._distances.spec import DistanceSpec
from ..._inputs.arrays import Array, Floats
from ..base.arena import Arena
from .matrix import Matrix
from .pairwise import Distances

class PointSums(Distances):
    def __init__(self, spec: DistanceSpec, shares: Floats, ends: Array) -> None: ...
    def sum_block(
        self, row_start: int, row_stop: int, start: int, stop: int
    ) -> tuple[Floats, Floats]: ...

class MatrixSums(Arena):
    def __init__(self, matrix: Matrix, order: Array, shares: Floats, ends: Array) -> None: ...
    def sum_block(
        self, row_start: int, row_stop: int, start: int, stop: int
    ) -> tuple[Floats, Floats]: ...
