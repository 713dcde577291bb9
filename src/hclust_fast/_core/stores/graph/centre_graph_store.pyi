"""The graph store for Ward, centroid and median."""

from ...._inputs.arrays import Array, Floats
from ..anchored_centres import AnchoredCentres
from .graph_store import GraphStore

class CentreGraphStore(GraphStore):
    def __init__(
        self, array: Array, sizes: Floats, centres: AnchoredCentres, hub_from: int
    ) -> None: ...
