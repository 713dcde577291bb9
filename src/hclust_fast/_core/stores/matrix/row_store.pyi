from .._arrays import Floats
from .close_pairs import ClosePairs
from .crew import Crew
from .matrix import Matrix
from .store import Store

class RowStore(Store):
    def __init__(
        self,
        size: int,
        matrix: Matrix,
        linkage: int,
        sizes: Floats | None,
        cache_bytes: int,
        block_bits: int,
        crew: Crew,
        close: ClosePairs | None,
    ) -> None: ...
