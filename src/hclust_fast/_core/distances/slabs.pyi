from .pairwise import Distances

COLUMNS: int

class SlabDistances(Distances): ...
