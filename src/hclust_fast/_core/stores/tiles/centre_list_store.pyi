from .bounds import Sieve
from .list_store import ListStore
from .neighbour_lists import Lists

class CentreListStore(ListStore):
    def __init__(self, sieve: Sieve, lists: Lists, most_fresh: int, workers: int) -> None: ...
