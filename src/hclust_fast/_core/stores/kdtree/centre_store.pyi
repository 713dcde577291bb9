from typing import Final

from ...._inputs.arrays import Array, Floats
from ...._routes.kdtree import Clusters, Space
from ...._runtime.thread_pool import ThreadPool
from ...algorithms.store import Store

class CentreStore(Store):
    steps_per_search: Final[float]
    def __init__(
        self, clusters: Clusters, order: Array, linkage: int, space: Space, threads: ThreadPool
    ) -> None: ...
    def stop_when(self, alive: int) -> None: ...
    def survivors(self) -> tuple[Array, Floats, Floats, Floats, Floats]: ...
