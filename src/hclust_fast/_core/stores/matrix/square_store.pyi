from ...._inputs.arrays import Floats
from ...algorithms.store import Store
from ...distances.matrix import Matrix

def square_bytes(n: int) -> int: ...

class SquareStore(Store):
    def __init__(
        self, matrix: Matrix, linkage: int, parameter: float, sizes: Floats | None
    ) -> None: ...
