from .listed import ListStore
from .lists import Lists
from .sieve import Sieve

class CentreListStore(ListStore):
    def __init__(self, sieve: Sieve, lists: Lists, most_fresh: int, workers: int) -> None: ...
