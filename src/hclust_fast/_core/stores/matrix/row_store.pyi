from ...._inputs.arrays import Floats
from ...base.spin_pool import SpinPool
from ...distances.matrix import Matrix
from .close_pairs import ClosePairs
from .row_cache import RowCache

class RowStore(RowCache):
    def __init__(
        self,
        n: int,
        matrix: Matrix,
        linkage: int,
        parameter: float,
        sizes: Floats | None,
        cache_bytes: int,
        block_bits: int,
        spin_pool: SpinPool,
        close: ClosePairs | None,
    ) -> None: ...
