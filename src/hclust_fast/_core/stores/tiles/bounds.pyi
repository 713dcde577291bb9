from typing import Final

from ...._inputs.arrays import Array, Floats
from ...._runtime.thread_pool import ThreadPool
from ..anchored_centres import AnchoredCentres
from ..partition import Partition

class FilterBounds:
    centres: Final[AnchoredCentres]
    partition: Final[Partition]
    rows: Final[Array | None]
    features: Final[int]
    sketch_features: Final[int]
    def __init__(
        self,
        centres: AnchoredCentres,
        middle: Floats,
        scale: float,
        keeps_rows: bool,
        threads: ThreadPool,
    ) -> None: ...
    def repeat_merges(self, pairs: Array) -> None: ...
    def use_sketch(self, basis: Array) -> None: ...
    def update_sketches(self, threads: ThreadPool) -> None: ...
