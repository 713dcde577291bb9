from ..._distances.spec import DistanceSpec
from ..._inputs.arrays import Array, Floats
from ..distances.matrix import Matrix

class Branches:
    def __init__(
        self,
        source: Matrix | DistanceSpec,
        least: int,
        most_scatter: float,
        least_gap: float,
        lowest_split: float,
    ) -> None: ...
    def find(self, Z: Floats, tops: Floats, top: float) -> Array: ...

def matrix_means(
    matrix: Matrix, rows: Array, groups: Array, shares: Floats, columns: Array
) -> Floats: ...
