from ...._inputs.arrays import Floats
from ...algorithms.store import Store
from ...base.spin_pool import SpinPool
from ..anchored_centres import AnchoredCentres
from .bounds import FilterBounds
from .neighbour_lists import NeighbourLists

class MedianCentres(AnchoredCentres):
    def __init__(self, points: Floats, sizes: Floats, pool: SpinPool) -> None: ...

class MedianScanStore(Store):
    def __init__(
        self, bounds: FilterBounds, lists: NeighbourLists, memos: int, workers: int
    ) -> None: ...
    def pairs_compared(self) -> int: ...
