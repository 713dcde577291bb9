"""Points whose sums of squares mean something under a metric, a few columns at a time."""

from collections.abc import Iterator

import numpy as np

from .._inputs.arrays import blocks
from .tables.table import Array

_BLOCK_CELLS = 1 << 17
_LEAST_COLUMNS = 16  # a cache line of float32


def column_blocks(values: Array) -> Iterator[tuple[slice, Array]]:
    """Yield some columns, and a float64 copy of them that has a row for each."""
    step = max(_BLOCK_CELLS // len(values), _LEAST_COLUMNS)
    for start in range(0, values.shape[1], step):
        some = values[:, start : start + step]
        columns = np.empty(some.shape[::-1])
        for rows in blocks(some):  # which transposes within the cache
            columns[:, rows] = some[rows].T
        yield slice(start, start + step), columns


class Coordinates:
    """The rows, centred and of unit length if the metric makes them so. No copy of them is held.

    They are measured from a typical row, since subtracting an extreme one would round the others
    away, and in a power of two that makes them safe to square.
    """

    def __init__(self, points: Array, centres_rows: bool, normalises_rows: bool) -> None:
        self._points, count = points, len(points)
        self._means = points.mean(axis=1, dtype=float) if centres_rows else np.zeros(count)
        self._lengths, self._changes_rows = np.ones(count), centres_rows or normalises_rows
        for rows in blocks(points) if normalises_rows else ():
            self._lengths[rows] = np.linalg.norm(self.rows(rows), axis=1)
        some = self.rows(slice(None, None, count // 16 + 1))
        self._origin = np.quantile(some, 0.5, 0, method="lower")
        largest = 1.0
        if not normalises_rows:
            largest = max(abs(self.rows(rows) - self._origin).max() for rows in blocks(points))
        self._exponent = -int(np.frexp(largest)[1])

    def rows(self, rows: slice) -> Array:
        """Give some rows as the metric sees them, in their own units and place."""
        centred = self._points[rows] - self._means[rows, None]
        return np.asarray(centred / self._lengths[rows, None])

    def __iter__(self) -> Iterator[tuple[slice, Array]]:
        """Yield as `column_blocks` does."""
        for some, columns in column_blocks(self._points):
            if self._changes_rows:
                columns -= self._means
                columns /= self._lengths
            columns -= self._origin[some, None]
            yield some, np.ldexp(columns, self._exponent, out=columns)
