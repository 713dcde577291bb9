from typing import Final

from ..._distances.spec import DistanceSpec
from .pairwise import Distances

MOST_FEATURES: int

class PackedPoints(Distances):
    is_suspect: Final[bool]
    def __init__(
        self, spec: DistanceSpec, wants_squares: bool, safe_range: tuple[float, float] | None
    ) -> None: ...
