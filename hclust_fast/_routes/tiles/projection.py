"""Chooses the sketches that the filter looks at first: principal coordinates and whole numbers."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._core.stores.tiles.bounds import MOST_INTEGERS, REST, FilterBounds, has_integer_products
from ..._core.stores.tiles.filtered_scan import COST_OF_DISTANCE, COST_OF_DOT, COST_OF_PASSING
from ..._core.stores.tiles.projection import orthonormalise, products
from ..._inputs.arrays import Array, squared_lengths
from ..._runtime.thread_pool import ThreadPool

_WIDTHS = [length - REST for length in (16, 32, 48, 56, 64, 80, 96, 128, 160, 192, 256)]
_MOST_FEATURES = 8192  # beyond that, the allowance for rounding makes a sketch useless
_QUERIES, _OTHERS = 96, 1024
_COST_OF_PAIR = 6  # like the others, in features of a float32 product
_ROUNDING = 0.02  # what whole numbers take from a pair's distance, over the length of a row
_USUAL_TRADE = 1 / 32


class Sketch(NamedTuple):
    """The arguments of `FilterBounds.use_sketch`."""

    basis: Array | None = None
    trade: float = 0

    def cost(self, features: int) -> int:
        """The cheap terms of one pair."""
        length = features if self.basis is None else min(2 * len(self.basis), features)
        return length // (12 if self.trade else 5) + 3


def _sample_size(n: int) -> int:
    return min(n // 8 + 1, 4096 + min(n // 64, 12_000))


def _widest(features: int) -> int:
    return 2 * features // 3


@dataclass(frozen=True, slots=True)
class Projection:
    """When the filter first looks at leading principal coordinates, or at whole numbers."""

    least_rows: int = 6000
    least_columns: int = 96
    pays_below: float = 0.8  # the share of the work that it is expected to leave
    integers_from: int = 32  # columns

    def is_integer(self, features: int) -> bool:
        """Whether sketches are rounded to whole numbers."""
        return self.integers_from <= features <= MOST_INTEGERS and has_integer_products()

    def _suits(self, n: int, features: int) -> bool:
        return n >= self.least_rows and self.least_columns <= features <= _MOST_FEATURES

    def memory(self, n: int, features: int) -> int:
        width = min(_widest(features), _WIDTHS[-1]) + 64
        searching = (_sample_size(n) + _OTHERS) * 16 * (features + width) + 32 * width * features
        projected = (
            max(searching, 4 * width * (n + 2 * features)) if self._suits(n, features) else 0
        )
        return projected + n * (features + 64)  # the same on every SIMD level

    def choose(
        self, bounds: FilterBounds, shuffled: Array, neighbours: int, radius: float,
        threads: ThreadPool,
    ) -> Sketch:  # fmt: skip
        """By a trial on a sample. Pairs are wanted among so many neighbours, within `radius`."""
        n, features = len(shuffled), bounds.features
        is_integer = self.is_integer(features)
        widths = [width for width in _WIDTHS if width <= min(_widest(features), _sample_size(n))]
        if not (self._suits(n, features) and widths):
            return Sketch(None, _USUAL_TRADE * is_integer)
        basis = _principal_directions(bounds, shuffled, widths[-1], threads)
        trial = bounds.rows_of(shuffled[-_QUERIES - _OTHERS :])
        lengths, coordinates = squared_lengths(trial), products(trial, basis, threads)
        whole = _squared_distances(trial, lengths)
        # Lists start out wider than they end.
        rank = min(3 * neighbours * len(trial) // n, len(trial) // 2)
        radii = np.partition(whole, rank, axis=1)[:, rank, None].clip(0)
        radii = np.sqrt(np.minimum(radii, min(radius * bounds.scale * bounds.scale, 1e38)))
        lost = _ROUNDING * math.sqrt(np.median(lengths)) * is_integer
        trade = min(max(lost / (float(np.median(radii)) + 1e-30), 1 / 64), 1 / 2) * is_integer

        if is_integer:  # a pair that passes the sketch is checked in the next finer form
            check = COST_OF_DOT * (features // 4 + COST_OF_PASSING)
        else:
            check = features * (COST_OF_DOT if bounds.keeps_rows else COST_OF_DISTANCE)

        def work(length: int, squares: Array) -> float:
            passing = float((squares < (radii + lost) ** 2).mean())
            return length / (4 if is_integer else 1) + _COST_OF_PAIR + passing * check

        works = []
        for width in widths:
            rest = np.sqrt((lengths - squared_lengths(coordinates[:, :width])).clip(0))
            sketches = np.column_stack([coordinates[:, :width], rest])
            works.append(work(width + REST, _squared_distances(sketches, lengths)))
        unsketched = features / (4 if is_integer else 1) + _COST_OF_PAIR
        if min(works) >= self.pays_below * unsketched:
            return Sketch(None, trade)
        return Sketch(_evened_out(basis[: widths[int(np.argmin(works))]]), trade)


def _principal_directions(
    bounds: FilterBounds, shuffled: Array, count: int, threads: ThreadPool
) -> Array:
    """By subspace iteration, whose leading rows are themselves the result of such an iteration."""
    sample = bounds.rows_of(shuffled[: _sample_size(len(shuffled))])
    sample /= np.sqrt(squared_lengths(sample))[:, None] + np.float32(1e-20)
    basis = sample[:count]
    for _ in range(min(len(shuffled) // 60_000, 3) + 1):
        basis = _orthonormal(products(sample.T, products(sample, basis, threads).T, threads).T)
    return basis


def _evened_out(basis: Array) -> Array:
    """The same subspace, mixed by a cosine transform: one step must suit every coordinate."""
    places = np.arange(len(basis))
    return _orthonormal(
        products(np.cos(np.outer(places + 0.5, places * np.pi / len(basis))), basis.T)
    )


def _orthonormal(rows: Array) -> Array:
    orthonormalise(rows := rows.astype(np.float64, order="C"))
    return rows


def _squared_distances(rows: Array, lengths: Array) -> Array:
    """From the first few rows to the others."""
    few = min(_QUERIES, len(rows) // 4)
    squares: Array = lengths[:few, None] + lengths[few:] - 2 * products(rows[:few], rows[few:])
    return squares
