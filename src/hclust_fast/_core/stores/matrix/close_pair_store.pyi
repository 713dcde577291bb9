from typing import Final

from ...._inputs.arrays import Floats
from ...algorithms.store import Store
from .close_pairs import ClosePairs
from .contraction import Groups

class ClosePairStore(Store):
    groups: Final[Groups]
    def __init__(self, close: ClosePairs, linkage: int, sizes: Floats, workers: int) -> None: ...
