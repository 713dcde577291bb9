from .._arrays import Array, Floats
from .anchors import AnchoredCentres
from .distances import Distances
from .matrix import Matrix
from .merges import Merges
from .store import Store

def components(size: int, links: Array) -> Array: ...
def span(links: Array, lengths: Floats, merges: Merges) -> None: ...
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
