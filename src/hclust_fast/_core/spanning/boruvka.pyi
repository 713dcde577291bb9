from ..._inputs.arrays import Floats
from ..algorithms.merge_log import MergeLog
from ..stores.matrix.close_pairs import ClosePairs
from ..stores.matrix.contraction import Groups

def contract(close: ClosePairs, sizes: Floats, merges: MergeLog) -> Groups: ...
