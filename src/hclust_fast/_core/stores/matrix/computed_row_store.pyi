from ...._inputs.arrays import Floats
from ...base.spin_pool import SpinPool
from ...distances.packed_points import PackedPoints
from .row_store import RowStore

class ComputedRowStore(RowStore):
    def __init__(
        self,
        columns: PackedPoints,
        linkage: int,
        parameter: float,
        sizes: Floats | None,
        block_bits: int,
        spin_pool: SpinPool,
    ) -> None: ...
