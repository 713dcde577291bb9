from .._arrays import Floats
from .columns import Columns
from .crew import Crew
from .rows import RowStore

class ComputedRowStore(RowStore):
    def __init__(
        self,
        columns: Columns,
        linkage: int,
        sizes: Floats | None,
        block_bits: int,
        crew: Crew,
    ) -> None: ...
