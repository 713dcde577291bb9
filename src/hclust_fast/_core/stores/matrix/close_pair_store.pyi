from .._arrays import Floats
from .close_pairs import ClosePairs
from .reduction import Groups
from .store import Store

class CandidateStore(Store):
    def __init__(self, close: ClosePairs, linkage: int, sizes: Floats, workers: int) -> None: ...
    @property
    def groups(self) -> Groups: ...
