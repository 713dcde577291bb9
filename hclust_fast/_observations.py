"""The observations that a metric is given, with the checks that metrics share."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array, Floats, as_float64, as_real_array, blocks, finite_range

EPSILON = 2.0**-52
_SAFE = (1e-130, 1e140)  # differences of such numbers can be squared and summed


@dataclass(slots=True)
class Observations:
    values: Array
    name: str
    like_scipy: bool  # round as SciPy does on whole numbers, so that ties fall the same way
    row_weights: Floats | None = None  # as repeats, for what a metric fits to the data
    is_extreme: bool = False

    def floats(self) -> Floats:
        X = as_float64(self.values)
        smallest, largest = finite_range(X, self.name)
        self.is_extreme = smallest < _SAFE[0] or largest > _SAFE[1]
        return X

    def weighted(self, w: ArrayLike | None) -> tuple[Floats, Floats | None]:
        """The values and checked weights, without the features that weigh nothing."""
        X = self.floats()
        if w is None:
            return X, None
        w = self.parameter(w, "w", 1)
        if (w < 0).any() or not w.any():
            raise ValueError("w must be non-negative and not all zero")
        return (X, w) if w.all() else (as_float64(X[:, w > 0]), w[w > 0])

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
        """Rows whose products add up to the sample covariance."""
        is_constant = (X[0] == X).all(axis=0)
        if is_constant.any():
            raise ValueError(
                f"column {is_constant.argmax()} of {self.name} is constant, so {metric} is "
                f"undefined; drop it or pass {way_out}"
            )
        weights = np.ones(len(X)) if self.row_weights is None else self.row_weights
        shares, largest = weights / weights.max(), float(weights.max())
        degrees = float(shares.sum()) - 1 / largest
        if degrees <= len(X) * EPSILON:
            raise ValueError(
                f"weights count as repeats, so {metric} needs them to add up to more than 1; "
                f"scale them up or pass {way_out}"
            )
        X = X - X[0]
        deviations: Floats = (X - np.average(X, 0, shares)) * np.sqrt(shares / degrees)[:, None]
        return deviations

    def must_round_like_scipy(self, X: Floats) -> bool:
        return self.like_scipy and all(
            (np.rint(X[rows].clip(-(2**24), 2**24)) == X[rows]).all() for rows in blocks(X)
        )
