from .._arrays import Floats
from .close_pairs import ClosePairs
from .dendrogram import Merges
from .matrix import Matrix
from .reduction import Groups

def prim(matrix: Matrix, merges: Merges) -> None: ...
def contract(close: ClosePairs, sizes: Floats, merges: Merges) -> Groups: ...
