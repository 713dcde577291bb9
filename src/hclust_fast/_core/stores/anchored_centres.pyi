from ..distances.points import Points
from .partition import Partition

class AnchoredCentres:
    def __init__(self, points: Points, partition: Partition, stored_from: int) -> None: ...
