"""The metrics that are fitted to the spread of the data."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..._core.distances.points import Points
from ..._core.formulas.metrics import Finish
from ..._inputs.arrays import Floats, as_float64, blocks, power_of_two_scale, squared_lengths
from ..._inputs.observations import EPSILON, Observations
from ..spec import DistanceSpec
from .blocked import gram, invert_upper, largest_eigenvalue, multiply, pivoted_cholesky
from .magnitudes import middle
from .norms import TINY_SUM, squared_differences

_WIDEST_EIGH = 512  # columns; `eigh` is one call, which takes about 50 ms there


def seuclidean(data: Observations, V: ArrayLike | None = None) -> DistanceSpec:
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
    return squared_differences(data, Points(X), 1 / variances, Finish.ROOT)


def mahalanobis(data: Observations, VI: ArrayLike | None = None) -> DistanceSpec:
    """The Euclidean distance of the rows times a matrix M, for which M @ M.T = VI."""
    X = data.floats("mahalanobis")
    if VI is None:
        X = X if data.is_moderate else power_of_two_scale(X, axis=0)
        spreads, matrix = _balanced(gram(data.deviations(X, "mahalanobis", "VI")))
        mixing = _inverse_root(matrix)
        if mixing is None:
            raise ValueError(
                f"the covariance of {data.name} is singular, so mahalanobis is undefined: it needs "
                "more rows than columns, and no column that follows from the others; or pass VI"
            )
    else:
        spreads, matrix = _balanced(_symmetric_part(data.parameter(VI, "VI", 2)))
        mixing = _root(matrix)
        if mixing is None:
            raise ValueError("VI must be positive semi-definite")
    rescale = np.divide if VI is None else np.multiply  # undoes the balancing
    gains = rescale(_column_gains(mixing), spreads[:, 0])
    rescale(mixing, spreads, out=mixing)
    centred = X - middle(Points(X))
    spec = squared_differences(data, Points(multiply(centred, mixing)), None, Finish.ROOT)
    # Mixing rounds each point by about its size; near pairs are redone from their difference.
    spec.error_bounds = 1e-5 * (np.abs(centred, out=centred) @ gains) + math.sqrt(TINY_SUM)
    spec.originals, spec.mixing = Points(X), as_float64(mixing)
    return spec


def _symmetric_part(form: Floats) -> Floats:
    matrix = np.empty_like(form)
    for rows in blocks(form):
        matrix[rows] = form[rows] / 2 + form.T[rows] / 2
    return matrix


def _balanced(matrix: Floats) -> tuple[Floats, Floats]:
    """Scale to a unit diagonal in place, so that the columns' units cost no digits."""
    spreads = np.sqrt(abs(matrix.diagonal()))[:, None]
    spreads[spreads == 0] = 1
    matrix /= spreads
    matrix /= spreads.T
    return spreads, matrix


def _inverse_root(matrix: Floats) -> Floats | None:
    """M such that M @ M.T is the inverse, or None if the matrix is singular within rounding."""
    size = len(matrix)
    worst_condition = 1 / (16 * EPSILON * size)
    if size <= _WIDEST_EIGH:
        values, vectors = np.linalg.eigh(matrix)
        return None if values[0] * worst_condition <= values[-1] else vectors / np.sqrt(values)
    if (found := pivoted_cholesky(matrix)) is None or not found[0][-1].any():
        return None
    factor, order = found
    root = invert_upper(factor.take(order, axis=1)).take(order.argsort(), axis=0)
    inverse_norm = largest_eigenvalue(lambda vector: root @ (vector @ root), size)
    return root if inverse_norm * largest_eigenvalue(matrix.dot, size) < worst_condition else None


def _root(matrix: Floats) -> Floats | None:
    """M such that M @ M.T is the matrix, or None if an eigenvalue is negative beyond rounding."""
    if len(matrix) <= _WIDEST_EIGH:
        values, vectors = np.linalg.eigh(matrix)
        is_indefinite = values[0] < -math.sqrt(EPSILON) * values[-1]
        return None if is_indefinite else vectors * np.sqrt(values.clip(0))
    # Rounding leaves a matrix of low rank slightly indefinite. Take the least shift that mends it.
    with np.errstate(over="ignore", invalid="ignore"):  # only an indefinite matrix overflows
        norm = largest_eigenvalue(matrix.dot, len(matrix))
        for shift in (0, *(EPSILON**power * norm for power in (7 / 8, 3 / 4, 5 / 8, 1 / 2))):
            if math.isfinite(shift) and (found := pivoted_cholesky(matrix, shift)):
                return found[0].T.copy()
    return None


def _column_gains(root: Floats) -> Floats:
    """About the most that a unit in each column adds to one mixed coordinate."""
    if len(root) <= _WIDEST_EIGH:
        gains: Floats = abs(root).max(axis=1)
        return gains
    # A triangular root's largest entries are not typical, so take those of a random rotation of it.
    bounds: Floats = np.sqrt(squared_lengths(root) * (16 / len(root)))
    return bounds
