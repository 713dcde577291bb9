"""Single linkage on a list of links."""

from ...._inputs.arrays import Array
from ...._runtime.thread_pool import ThreadPool
from ...algorithms.merge_log import MergeLog

def span_forest(array: Array, merges: MergeLog, threads: ThreadPool) -> None: ...
