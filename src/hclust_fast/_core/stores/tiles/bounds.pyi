from typing import Final

from ...._inputs.arrays import Array, Floats
from ...._runtime.thread_pool import ThreadPool
from ..anchored_centres import AnchoredCentres
from ..partition import Partition

MOST_INTEGERS: Final[int]
REST: Final[int]

def has_integer_products() -> bool: ...

class FilterBounds:
    centres: Final[AnchoredCentres]
    partition: Final[Partition]
    scale: Final[float]
    slack: Final[float]
    features: Final[int]
    keeps_rows: Final[bool]
    def __init__(
        self,
        centres: AnchoredCentres,
        middle: Floats,
        scale: float,
        keeps_rows: bool,
        threads: ThreadPool,
    ) -> None: ...
    def repeat_merges(self, pairs: Array) -> None: ...
    def shorten(self, threads: ThreadPool) -> None: ...
    def rows_of(self, clusters: Array) -> Array: ...
    def use_sketch(self, basis: Array | None, trade: float) -> None: ...
    def update_sketches(self, threads: ThreadPool) -> None: ...
