from .._arrays import Array, Floats
from .._team import Team

def tree_order(points: Floats, team: Team) -> Array: ...
