"""Chooses the principal directions that the float32 filter looks at first, if any pay."""

from dataclasses import dataclass

import numpy as np

from ..._core.stores.tiles.filtered_scan import COST_OF_DOT
from ..._core.stores.tiles.projection import orthonormalise, products
from ..._inputs.arrays import Array, squared_lengths

_WIDTHS = (15, 31, 47, 63, 95, 127, 159, 191)  # one more coordinate holds the length of the rest
_MOST_FEATURES = 8192  # beyond that, the allowance for rounding makes a sketch useless
_QUERIES, _OTHERS = 96, 1024
_COST_OF_PAIR = 12  # like the others, in features of a product


def _sample_size(n: int) -> int:
    return min(n // 8 + 1, 4096)


@dataclass(frozen=True, slots=True)
class Projection:
    """When the filter first looks at the rows' leading principal coordinates."""

    least_rows: int = 6000
    least_columns: int = 96
    pays_below: float = 0.8  # the share of the work that it is expected to leave

    def _suits(self, n: int, features: int) -> bool:
        return n >= self.least_rows and self.least_columns <= features <= _MOST_FEATURES

    def memory(self, n: int, features: int) -> int:
        width = min(features // 2, _WIDTHS[-1]) + 64
        searching = (_sample_size(n) + _OTHERS) * 16 * (features + width) + 32 * width * features
        return max(searching, 4 * width * (n + 2 * features)) if self._suits(n, features) else 0

    def find_basis(
        self, rows: Array, features: int, shuffled: Array, neighbours: int
    ) -> Array | None:
        """Orthonormal rows, or None. `rows` are the filter's."""
        if not self._suits(len(rows), features):
            return None
        sample = rows[shuffled[: _sample_size(len(rows))], :features]
        sample /= np.sqrt(squared_lengths(sample))[:, None] + np.float32(1e-20)
        widths = [width for width in _WIDTHS if width <= min(features // 2, len(sample))]
        if not widths:
            return None
        # One step of subspace iteration. The leading rows of the result are themselves such a step.
        basis = products(products(sample[: widths[-1]], sample), sample.T).astype(
            np.float64, order="C"
        )
        orthonormalise(basis)

        trial = rows[shuffled[-_QUERIES - _OTHERS :], :features]
        lengths, coordinates = squared_lengths(trial), products(trial, basis)
        # Lists start out wider than they end.
        rank = min(3 * neighbours * len(trial) // len(rows), len(trial) // 2)
        radii = np.partition(_squared_distances(trial, lengths), rank, axis=1)[:, rank, None]
        work = []
        for width in widths:
            rest = np.sqrt((lengths - squared_lengths(coordinates[:, :width])).clip(0))
            sketches = np.column_stack([coordinates[:, :width], rest])
            passing = (_squared_distances(sketches, lengths) < radii).mean()
            work.append(width + _COST_OF_PAIR + passing * COST_OF_DOT * features)
        best = int(np.argmin(work))
        pays = work[best] < self.pays_below * (features + _COST_OF_PAIR)
        return basis[: widths[best]] if pays else None


def _squared_distances(rows: Array, lengths: Array) -> Array:
    """From the first few rows to the others."""
    few = min(_QUERIES, len(rows) // 4)
    squares: Array = lengths[:few, None] + lengths[few:] - 2 * products(rows[:few], rows[few:])
    return squares
