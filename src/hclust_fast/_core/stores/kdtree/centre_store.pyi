from typing import Final

from ...._inputs.arrays import Array, Floats
from ...._routes.kdtree.clusters import Clusters, Space
from ...._runtime.thread_pool import ThreadPool
from ...algorithms.store import Store
from .kdtree import KdTree

class CentreStore(Store):
    index: Final[KdTree]
    steps_per_search: Final[float]
    def __init__(
        self, clusters: Clusters, order: Array, linkage: int, space: Space, threads: ThreadPool
    ) -> None: ...
    def stop_when(self, alive: int) -> None: ...
    def survivors(self) -> tuple[Array, Floats, Floats, Floats, Floats]: ...
