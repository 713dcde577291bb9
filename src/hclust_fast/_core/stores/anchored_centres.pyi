from ..distances.points import Points
from .partition import Partition
from .tiles.neighbour_lists import NeighbourLists

class AnchoredCentres:
    def __init__(self, points: Points, partition: Partition, stored_from: int) -> None: ...
    def make_exact(self, lists: NeighbourLists, start: int, stop: int, worker: int) -> None: ...
