from .._arrays import Array, Floats
from .._team import Team
from .._tile_passes import Tile
from .anchors import AnchoredCentres
from .lists import TileLists

COST_OF_DOT: int

class Sieve:
    def __init__(
        self, centres: AnchoredCentres, middle: Floats, scale: float, keeps_rows: bool, team: Team
    ) -> None: ...
    @property
    def rows(self) -> Array | None: ...
    def use_sketch(self, basis: Array) -> None: ...
    def sketch(self, clusters: Array, team: Team) -> None: ...
    def scan(self, tile: Tile) -> TileLists: ...
