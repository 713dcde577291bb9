"""An image that is averaged to the pixels that it gets, so that no row is passed over."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._runtime.extras import needs_extra
from ..tables.table import Array
from .side import Side

with needs_extra("analysis", "matplotlib"):
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage

Block = Callable[[Array, Array], Array]  # from rows and columns to their values
_CELLS_AT_A_TIME = 1 << 20


def means(values: Array, rows: Array, columns: Array) -> Array:
    """Average the known values of the runs that start at these rows and columns."""
    if (len(rows), len(columns)) == values.shape:
        return values

    def summed(terms: Array) -> Array:
        for axis, starts in enumerate((rows, columns)):
            if len(starts) < terms.shape[axis]:
                terms = np.add.reduceat(terms, starts, axis, float)
        return terms

    is_known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.asarray(summed(np.where(is_known, values, 0)) / summed(is_known))


def middles(values: Array, starts: Array) -> Array:
    """Take the middle row of each of the runs that start at these rows."""
    return np.asarray(values[(starts + np.append(starts[1:], len(values))) // 2])


def by_lines(block: Block, rows: Side, columns: Side) -> Array:
    """Give a value for each line of both sides, holding only a few rows of the whole at a time."""
    cells, edges = np.empty((len(rows.lines), len(columns.lines))), np.append(rows.lines, len(rows))
    step = _CELLS_AT_A_TIME * len(cells) // (len(rows) * len(columns)) + 1
    for start in range(0, len(cells), step):
        bounds = edges[start : start + step + 1]
        values = block(rows.order[bounds[0] : bounds[-1]], columns.order).astype(np.float64)
        cells[start : start + step] = means(values, bounds[:-1] - bounds[0], columns.lines)
    return cells


class Cells(AxesImage):
    """The values of the lines of two sides, which fill their Axes.

    matplotlib would either drop the rows that get no pixel, or blur the columns along with them.
    Categories have no mean, so a pixel takes that of its middle line.
    """

    def __init__(
        self,
        ax: Axes,
        values: Array,
        sides: tuple[Side, Side],
        paint: Callable[[Array], Array],
        is_numeric: bool = True,
    ) -> None:
        super().__init__(ax, interpolation="nearest", origin="upper")
        self.values, self._sides, self._paint, self._is_numeric = values, sides, paint, is_numeric
        self.set_data(np.zeros((1, 1, 4), np.uint8))  # until it is drawn
        ax.add_image(self)
        self.set_extent((0, sides[1].extent, sides[0].extent, 0))

    def draw(self, renderer: Any) -> None:
        assert self.axes
        size = self.axes.bbox.size[::-1] * renderer.get_image_magnification()
        shape = tuple(max(round(each), 1) for each in size)
        if shape != self.get_size() or shape == (1, 1):
            self.set_data(self._colours(shape))
        super().draw(renderer)

    def _colours(self, shape: tuple[int, ...]) -> Array:
        (down, row_gaps), (across, column_gaps) = map(Side.pixels, self._sides, shape, strict=True)
        rows, down = np.unique(down, return_inverse=True)
        columns, across = np.unique(across, return_inverse=True)
        if self._is_numeric:
            values = means(self.values, rows, columns)
        else:
            values = middles(middles(self.values, rows).T, columns).T
        colours = (255 * self._paint(values)).round().astype(np.uint8)
        colours = colours.take(across, axis=1).take(down, axis=0)
        colours[row_gaps] = colours[:, column_gaps] = 0
        return colours
