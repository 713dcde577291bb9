from ...._inputs.arrays import Array, Floats
from ...._runtime.thread_pool import Team

def tree_order(points: Floats, team: Team) -> Array: ...
