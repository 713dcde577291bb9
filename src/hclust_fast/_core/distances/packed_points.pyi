from ..._distances.spec import DistanceSpec
from .pairwise import Distances

MOST_FEATURES: int

class PackedPoints(Distances):
    def __init__(
        self, spec: DistanceSpec, wants_squares: bool, safe_range: tuple[float, float] | None
    ) -> None: ...
    @property
    def is_suspect(self) -> bool: ...
