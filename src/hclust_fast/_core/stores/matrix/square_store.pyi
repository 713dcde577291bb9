from .._arrays import Floats
from .matrix import Matrix
from .store import Store

def square_bytes(size: int) -> int: ...

class SquareStore(Store):
    def __init__(self, matrix: Matrix, linkage: int, sizes: Floats | None) -> None: ...
