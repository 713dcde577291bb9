from ...._inputs.arrays import Array, Floats
from ...algorithms.merge_log import MergeLog
from ...algorithms.store import Store
from ...distances.matrix import Matrix
from ...distances.pairwise import Distances
from ..anchored_centres import AnchoredCentres

def components(n: int, links: Array) -> Array: ...
def span(links: Array, lengths: Floats, merges: MergeLog) -> None: ...
def measure(source: Matrix | Distances, links: Array) -> Floats: ...

class GraphStore(Store):
    def __init__(
        self,
        links: Array,
        lengths: Floats,
        linkage: int,
        sizes: Floats,
        centres: AnchoredCentres | None,
    ) -> None: ...
