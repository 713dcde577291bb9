"""Chooses the principal directions that the filter looks at first, if any pay."""

from dataclasses import dataclass

import numpy as np

from ..._core.stores.tiles.bounds import FilterBounds, has_integer_products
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
    """When the filter first looks at leading principal coordinates, or at whole numbers."""

    least_rows: int = 6000
    least_columns: int = 96
    pays_below: float = 0.8  # the share of the work that it is expected to leave
    integers_from: int = 24  # columns

    def is_integer(self, features: int) -> bool:
        """Whether sketches are rounded to whole numbers, whose sums of products fit 32 bits."""
        return self.integers_from <= features <= 1 << 16 and has_integer_products()

    def _suits(self, n: int, features: int) -> bool:
        return n >= self.least_rows and self.least_columns <= features <= _MOST_FEATURES

    def memory(self, n: int, features: int) -> int:
        width = min(features // 2, _WIDTHS[-1]) + 64
        searching = (_sample_size(n) + _OTHERS) * 16 * (features + width) + 32 * width * features
        projected = (
            max(searching, 4 * width * (n + 2 * features)) if self._suits(n, features) else 0
        )
        return max(projected, n * (features + 16))  # the same on every SIMD level

    def find_basis(
        self, bounds: FilterBounds, shuffled: Array, neighbours: int, radius: float
    ) -> Array | None:
        """Orthonormal rows, or None. Pairs are wanted among so many neighbours, within `radius`."""
        n, features = len(shuffled), bounds.features
        widths = [width for width in _WIDTHS if width <= min(features // 2, _sample_size(n))]
        if not (self._suits(n, features) and widths):
            return None
        sample = bounds.rows_of(shuffled[: _sample_size(n)])
        sample /= np.sqrt(squared_lengths(sample))[:, None] + np.float32(1e-20)
        # One step of subspace iteration. The leading rows of the result are themselves such a step.
        basis = products(products(sample[: widths[-1]], sample), sample.T)
        orthonormalise(basis := basis.astype(np.float64, order="C"))

        trial = bounds.rows_of(shuffled[-_QUERIES - _OTHERS :])
        lengths, coordinates = squared_lengths(trial), products(trial, basis)
        # Lists start out wider than they end.
        rank = min(3 * neighbours * len(trial) // n, len(trial) // 2)
        radii = np.partition(_squared_distances(trial, lengths), rank, axis=1)[:, rank, None]
        radii = np.minimum(radii, min(radius * bounds.scale * bounds.scale, 1e38))
        per_feature = 1 / 4 if self.is_integer(features) else 1
        work = []
        for width in widths:
            rest = np.sqrt((lengths - squared_lengths(coordinates[:, :width])).clip(0))
            sketches = np.column_stack([coordinates[:, :width], rest])
            passing = (_squared_distances(sketches, lengths) < radii).mean()
            work.append(per_feature * width + _COST_OF_PAIR + passing * COST_OF_DOT * features)
        best = int(np.argmin(work))
        pays = work[best] < self.pays_below * (per_feature * features + _COST_OF_PAIR)
        return basis[: widths[best]] if pays else None


def _squared_distances(rows: Array, lengths: Array) -> Array:
    """From the first few rows to the others."""
    few = min(_QUERIES, len(rows) // 4)
    squares: Array = lengths[:few, None] + lengths[few:] - 2 * products(rows[:few], rows[few:])
    return squares
