"""The observations that a metric is given, with the checks that metrics share."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from .._core.distances.points import Points, has_whole_rows, reads_dtype
from .arrays import (
    Array,
    Floats,
    Threads,
    as_float64,
    as_real_array,
    blocks,
    finite_range,
    is_float,
)
from .sparse import describe_stored, is_sparse, stored_numbers

EPSILON = 2.0**-52
_SAFE = (1e-130, 1e140)  # differences of such numbers can be squared and summed
_MODERATE = (1e-100, 1e100)  # and the norms of such differences are in every linkage's safe range


def copied_itemsize(values: Array) -> int:
    """Of the copy that the kernels need, or 0 if they read the values where they are."""
    if is_sparse(values) or (reads_dtype(values.dtype) and has_whole_rows(values)):
        return 0
    return values.itemsize if reads_dtype(values.dtype.newbyteorder("=")) else 8


@dataclass(slots=True)
class Observations:
    values: Array  # or a CSR matrix
    name: str
    like_scipy: bool  # round as SciPy does on whole numbers, so that ties fall the same way
    row_weights: Floats | None = None  # as repeats, for what a metric fits to the data
    threads: Threads | None = None
    smallest: float = 1.0  # absolute value above zero, once checked and weighted
    largest: float = 1.0

    @property
    def is_extreme(self) -> bool:
        return self.smallest < _SAFE[0] or self.largest > _SAFE[1]

    @property
    def is_moderate(self) -> bool:
        return _MODERATE[0] < self.smallest <= self.largest < _MODERATE[1]

    def check(self) -> None:
        if is_float(self.values.dtype):
            numbers, describe = stored_numbers(self.values), partial(describe_stored, self.values)
            self.smallest, self.largest = finite_range(numbers, self.name, describe, self.threads)

    def floats(self, needed_by: str) -> Floats:
        """For a metric that works on a copy of the whole table."""
        X = self.unchecked_floats(needed_by)
        self.check()
        return X

    def unchecked_floats(self, needed_by: str) -> Floats:
        if is_sparse(self.values):
            raise TypeError(f"{needed_by} needs dense rows; pass {self.name}.toarray()")
        return as_float64(self.values)

    def weights(self, w: ArrayLike | None) -> Floats | None:
        weights = None if w is None else self.parameter(w, "w", 1)
        if weights is not None and ((weights < 0).any() or not weights.any()):
            raise ValueError("w must be non-negative and not all zero")
        return weights

    def points(self, w: ArrayLike | None = None) -> tuple[Points, Floats | None]:
        """The points and checked weights, without the features that weigh nothing."""
        self.check()
        values, weights = self.values, self.weights(w)
        if weights is not None and not weights.all():
            values, weights = values[:, weights > 0], weights[weights > 0]
        if weights is not None:
            self.smallest *= min(math.sqrt(weights.min()), 1)
            self.largest *= max(math.sqrt(weights.max()), 1)
        if itemsize := copied_itemsize(values):
            dtype = np.float64 if itemsize == 8 else values.dtype.newbyteorder("=")
            values = np.array(values, dtype, order="C")
        return Points(values), weights

    def dense(self, points: Points) -> Floats:
        """For a metric that folds `w` into a copy of the whole table."""
        if is_sparse(self.values):
            raise TypeError(f"with this metric, w needs dense rows; pass {self.name}.toarray()")
        return points.dense()

    def parameter(self, value: ArrayLike, name: str, ndim: int) -> Floats:
        array, shape = as_real_array(value, name), self.values.shape[1:] * ndim
        if array.shape != shape:
            raise ValueError(f"{name} must have shape {shape} to match the columns: {array.shape}")
        array = as_float64(array)
        finite_range(array, name)
        return array

    def refuse_rows(self, is_bad: Array, problem: str) -> None:
        if is_bad.any():
            raise ValueError(f"row {is_bad.argmax()} of {self.name} {problem}")

    def deviations(self, X: Floats, metric: str, way_out: str) -> Floats:
        """Rows whose products add up to the sample covariance. Rows of weight 0 have no part."""
        weights, where = self.row_weights, ""
        if weights is not None and not weights.all():
            X, weights, where = X[weights > 0], weights[weights > 0], " in the known rows"
        is_constant = (X[0] == X).all(axis=0)
        if is_constant.any():
            raise ValueError(
                f"column {is_constant.argmax()} of {self.name} is constant{where}, so {metric} is "
                f"undefined; drop it or pass {way_out}"
            )
        shifted: Floats = X - X[0]
        if weights is None:
            shifted -= np.add.reduce(shifted) / len(X)
            shifted *= math.sqrt(1 / (len(X) - 1))
            return shifted
        largest = float(weights.max())
        shares = weights / largest
        degrees = float(shares.sum()) - 1 / largest
        if degrees <= len(X) * EPSILON:
            raise ValueError(
                f"weights count as repeats, so {metric} needs them to add up to more than 1; "
                f"scale them up or pass {way_out}"
            )
        shifted -= np.average(shifted, 0, shares)
        shifted *= np.sqrt(shares / degrees)[:, None]
        return shifted

    def must_round_like_scipy(self, points: Points) -> bool:
        if not self.like_scipy or is_sparse(points.values):  # which SciPy does not take
            return False
        if not float(points.values[0, 0]).is_integer():
            return False
        parts = (as_float64(points.values[rows]) for rows in blocks(points.values))
        return all((np.rint(X.clip(-(2**24), 2**24)) == X).all() for X in parts)
