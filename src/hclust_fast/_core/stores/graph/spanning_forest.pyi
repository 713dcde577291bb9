"""Single linkage on a list of links."""

from ...._inputs.arrays import Array
from ...algorithms.merge_log import MergeLog

def span_forest(array: Array, merges: MergeLog) -> None: ...
