from ...._distances.spec import DistanceSpec
from ...._inputs.arrays import Array, Floats
from ...._routes.tiles.passes import Tile
from ...distances.pairwise import Distances

class ExactTileScan(Distances):
    def __init__(self, spec: DistanceSpec, tile: Tile, ward_sizes: Floats | None) -> None: ...
    def scan(self) -> tuple[Array, tuple[int, int] | None]: ...

class ScreenedTileScan(ExactTileScan):
    def __init__(
        self, screen: DistanceSpec, tile: Tile, spec: DistanceSpec, radius: float
    ) -> None: ...
