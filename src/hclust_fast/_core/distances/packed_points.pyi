from ..._distances.spec import Recipe
from .pairwise import Distances

MOST_FEATURES: int

class Columns(Distances):
    def __init__(
        self, recipe: Recipe, wants_squares: bool, safe_range: tuple[float, float] | None
    ) -> None: ...
    @property
    def is_suspect(self) -> bool: ...
