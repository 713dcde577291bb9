"""Draws the grid."""

from typing import NamedTuple

import numpy as np
from matplotlib.colors import TwoSlopeNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from suite.peers import METHODS

_SMALL_BELOW = 1000  # rows
_ALLOWED_LAG = 20e-6  # seconds, for a small input


class Cell(NamedTuple):
    row: str
    size: int
    method: str
    ours: float
    peer: float
    floor: float

    @property
    def text(self):
        ratio = self.peer / self.ours
        return f"{ratio:.0f}" if ratio >= 9.95 else f"{ratio:.1f}"

    @property
    def margin(self):
        """The time that is allowed, over ours."""
        is_small = self.size < _SMALL_BELOW
        return (self.peer + _ALLOWED_LAG if is_small else self.peer / self.floor) / self.ours

    @property
    def is_missed(self):
        return self.margin < 1


def draw(cells):
    rows = list(dict.fromkeys(cell.row for cell in cells))
    sizes = sorted({cell.size for cell in cells})
    figure = Figure(figsize=(2 + 2.2 * len(sizes), 1.4 + 0.19 * len(rows)), layout="constrained")
    figure.suptitle("Times faster than the fastest peer. A framed cell misses its aim.")
    panels = figure.subplots(1, len(sizes), sharey=True, squeeze=False)[0]
    for size, ax in zip(sizes, panels, strict=True):
        logs = np.full((len(rows), len(METHODS)), np.nan)
        for cell in (cell for cell in cells if cell.size == size):
            y, x = rows.index(cell.row), METHODS.index(cell.method)
            logs[y, x] = np.log2(cell.peer / cell.ours)
            colour = "black" if -1.3 < logs[y, x] < 4.5 else "white"
            ax.text(x, y, cell.text, ha="center", va="center", size=7, color=colour)
            if cell.is_missed:
                ax.add_patch(Rectangle((x - 0.47, y - 0.45), 0.94, 0.9, fill=False, color="red"))
        ax.imshow(logs, cmap="RdBu", norm=TwoSlopeNorm(0, -2, 7), aspect="auto")
        ax.set_title(f"{size:,} rows", size=10)
        ax.set_xticks(range(len(METHODS)), METHODS, rotation=90, size=8)
        ax.set_yticks(range(len(rows)), rows, size=8)
        ax.tick_params(length=0)
    return figure
