from ..._inputs.arrays import Array
from ..algorithms.merge_log import MergeLog
from ..distances.points import Points

def merge_duplicates(points: Points, is_bits: bool, merges: MergeLog) -> Array: ...
