from collections.abc import Callable

from .._arrays import Array, Floats
from .._team import Team
from .partition import Partition
from .store import Store

class ListStore(Store):
    rescan: Callable[[int], None] | None
    stop_at: int
    credit: int
    @property
    def partition(self) -> Partition: ...
    @property
    def stuck(self) -> Floats: ...
    def take_fresh(self) -> Array: ...
    def still_stuck(self, clusters: Array, team: Team) -> Array: ...
