from .._arrays import Array
from .dendrogram import Merges

def merge_duplicates(points: Array, merges: Merges) -> Array: ...
