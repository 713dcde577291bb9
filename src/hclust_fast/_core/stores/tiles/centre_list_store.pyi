from ..anchored_centres import AnchoredCentres
from .bounds import FilterBounds
from .list_store import ListStore
from .neighbour_lists import NeighbourLists

def make_exact(
    centres: AnchoredCentres, lists: NeighbourLists, start: int, stop: int, worker: int
) -> None: ...

class CentreListStore(ListStore):
    def __init__(
        self, bounds: FilterBounds, lists: NeighbourLists, most_fresh: int, workers: int
    ) -> None: ...
