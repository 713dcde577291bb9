from ..._inputs.arrays import Floats
from .merge_log import MergeLog

def linkage_matrix(merges: MergeLog, by_height: bool) -> Floats: ...
