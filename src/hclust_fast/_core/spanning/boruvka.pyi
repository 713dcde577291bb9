from ..._inputs.arrays import Array, Floats
from ..algorithms.merge_log import MergeLog
from ..stores.matrix.close_pairs import ClosePairs
from ..stores.matrix.contraction import Groups
from ..stores.tiles.neighbour_lists import NeighbourLists

def as_close_pairs(lists: NeighbourLists) -> ClosePairs: ...
def listed_forest(
    lists: NeighbourLists, labels: Array, count: int
) -> tuple[Array, Floats, Array, Floats]: ...
def contract(close: ClosePairs, sizes: Floats, merges: MergeLog) -> Groups: ...
