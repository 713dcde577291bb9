from ...._distances.spec import DistanceSpec
from ...._inputs.arrays import Array, Floats
from ...distances.pairwise import Distances

class SparseIndex(Distances):
    def __init__(self, spec: DistanceSpec, width: int) -> None: ...
    def pool(
        self, linkage: int, rows: Array, shares: Floats, firsts: Array, start: int, stop: int
    ) -> Floats: ...
