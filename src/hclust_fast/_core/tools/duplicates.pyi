from .._arrays import Array
from .merges import Merges
from .points import Points

def merge_duplicates(points: Points, is_bits: bool, merges: Merges) -> Array: ...
