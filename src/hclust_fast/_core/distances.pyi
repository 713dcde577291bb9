from .._arrays import Floats
from .._recipe import Recipe
from .matrix import Matrix

def magnitudes(values: Floats) -> tuple[float, float]: ...

class Distances:
    def __init__(self, recipe: Recipe) -> None: ...
    def fill(
        self, out: Matrix, row_start: int, row_stop: int, start: int, stop: int
    ) -> tuple[int, int] | None: ...
