from ...._inputs.arrays import Floats
from ...base.spin_pool import Crew
from ...distances.packed_points import Columns
from .row_store import RowStore

class ComputedRowStore(RowStore):
    def __init__(
        self,
        columns: Columns,
        linkage: int,
        sizes: Floats | None,
        block_bits: int,
        crew: Crew,
    ) -> None: ...
