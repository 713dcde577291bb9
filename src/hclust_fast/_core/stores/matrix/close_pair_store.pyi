from ...._inputs.arrays import Floats
from ...algorithms.store import Store
from .close_pairs import ClosePairs
from .contraction import Groups

class ClosePairStore(Store):
    def __init__(self, close: ClosePairs, linkage: int, sizes: Floats, workers: int) -> None: ...
    @property
    def groups(self) -> Groups: ...
