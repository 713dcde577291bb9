"""What the plan decides, for the routes to follow."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Loop = Literal["chain", "queue", "spanning"]


class Tiling(NamedTuple):
    """The form of a search through tiles, and how it spends its memory."""

    is_filtered: bool  # by a float32 product
    has_members: bool  # distances of clusters are pooled from their members' pairs
    neighbours: int  # listed for each cluster
    block: int  # clusters along one side of a tile
    keeps_rows: bool  # the float32 rows, and perhaps their sketches
    stored_from: int  # members, for a centre to be stored
    memos: int


@dataclass(slots=True)
class Route:
    loop: Loop
    shrinks: bool  # a matrix first merges on lists of close pairs, and is rewritten smaller
    workers: int
    spare: int  # bytes for a smaller matrix and cached rows
    # A tree is tried first. Where it does not prune, the tiles take over, and then the matrix.
    has_tree: bool = False
    has_matrix: bool = True  # of all observations
    computes_rows: bool = False  # and fills that matrix only on meeting an unusual distance
    keeps_ties: bool = False  # as SciPy breaks them, so a tree has to give up on meeting one
    tiling: Tiling | None = None
    largest_matrix: int = 0  # of the clusters that a tree or the tiles may hand over

    @property
    def has_passes(self) -> bool:
        """Over all pairs of points, with results so small that another machine may run them."""
        return bool(self.tiling or self.largest_matrix)
