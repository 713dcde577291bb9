from .._arrays import Array, Floats
from .._team import Team
from .distances import Distances
from .metrics import Term

class TreeSearch:
    def __init__(
        self, points: Floats, order: Array, queries: int, term: Term, team: Team
    ) -> None: ...
    @property
    def nearest(self) -> Array: ...
    def search(self, start: int, stop: int, worker: int) -> None: ...

class FullSearch(Distances):
    def nearest(self, rows: int) -> tuple[Array, tuple[int, int] | None]: ...
