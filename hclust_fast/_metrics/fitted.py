"""The metrics that are fitted to the spread of the data."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Floats, as_float64, power_of_two_scale, squared_lengths
from .._core.metrics import Finish
from .._core.points import Points
from .._observations import EPSILON, Observations
from .._recipe import Recipe
from .magnitudes import middle
from .norms import TINY_SUM, squared_gaps


def seuclidean(data: Observations, V: ArrayLike | None = None) -> Recipe:
    X = data.floats("seuclidean")
    if V is not None:
        variances = data.parameter(V, "V", 1)
        if not (variances > 0).all():
            raise ValueError(f"V must be above 0, but entry {(variances <= 0).argmax()} is not")
        exponents = np.frexp(variances)[1] // 2
        data = replace(data, values=np.ldexp(X, -exponents))
        X, variances = data.floats("seuclidean"), np.ldexp(variances, -2 * exponents)
    else:
        X = power_of_two_scale(X, axis=0)
        variances = squared_lengths(data.deviations(X, "seuclidean", "V").T)
    return squared_gaps(data, Points(X), 1 / variances, Finish.ROOT)


def mahalanobis(data: Observations, VI: ArrayLike | None = None) -> Recipe:
    X = data.floats("mahalanobis")
    if VI is None:
        X = X if data.is_tame else power_of_two_scale(X, axis=0)
        deviations = data.deviations(X, "mahalanobis", "VI")
        spreads, values, vectors = _balanced_eigenvectors(deviations.T @ deviations)
        if values[0] <= 16 * EPSILON * len(values) * values[-1]:
            raise ValueError(
                f"the covariance of {data.name} is singular, so mahalanobis is undefined: it needs "
                "more rows than columns, and no column that follows from the others; or pass VI"
            )
        mixing = vectors / np.sqrt(values) / spreads
    else:
        form = data.parameter(VI, "VI", 2)
        spreads, values, vectors = _balanced_eigenvectors(form / 2 + form.T / 2)
        if values[0] < -math.sqrt(EPSILON) * values[-1]:
            raise ValueError("VI must be positive semi-definite")
        mixing = vectors * np.sqrt(values.clip(0)) * spreads
    centred = X - middle(Points(X))
    recipe = squared_gaps(data, Points(centred @ mixing), None, Finish.ROOT)
    # Mixing rounds each point by about its size; near pairs are redone from their difference.
    recipe.doubts = 1e-5 * (abs(centred) @ abs(mixing).max(axis=1)) + math.sqrt(TINY_SUM)
    recipe.originals, recipe.mixing = Points(X), as_float64(mixing)
    return recipe


def _balanced_eigenvectors(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """Decompose with a unit diagonal, so that the columns' units cost no digits."""
    spreads = np.sqrt(abs(matrix.diagonal()))[:, None]
    spreads[spreads == 0] = 1
    return spreads, *np.linalg.eigh(matrix / spreads / spreads.T)
