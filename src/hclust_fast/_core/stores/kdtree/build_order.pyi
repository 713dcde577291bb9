from ...._inputs.arrays import Array, Floats
from ...._runtime.thread_pool import ThreadPool

def tree_order(points: Floats, threads: ThreadPool) -> Array: ...
