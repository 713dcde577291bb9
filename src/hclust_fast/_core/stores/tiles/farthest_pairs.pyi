from ...._distances.spec import DistanceSpec
from ...._inputs.arrays import Array, Floats
from ...distances.group_distances import GroupDistances

def block_bytes(rows: int, features: int) -> int: ...

class FarthestPairs(GroupDistances):
    def __init__(
        self, spec: DistanceSpec, shares: Floats, starts: Array, middle: Floats, scale: float
    ) -> None: ...
