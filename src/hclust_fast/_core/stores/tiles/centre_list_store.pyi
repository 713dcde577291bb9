from .bounds import FilterBounds
from .list_store import ListStore
from .neighbour_lists import NeighbourLists

class CentreListStore(ListStore):
    def __init__(
        self, bounds: FilterBounds, lists: NeighbourLists, most_fresh: int, workers: int
    ) -> None: ...
