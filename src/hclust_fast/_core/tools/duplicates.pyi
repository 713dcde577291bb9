from ..._inputs.arrays import Array, Floats
from ..algorithms.merge_log import MergeLog
from ..distances.points import Points

def merge_duplicates(
    points: Points, is_bits: bool, sizes: Floats | None, merges: MergeLog
) -> tuple[Array, Floats] | None: ...
