"""Dense linear algebra in blocks, since Ctrl-C must wait for any one call of BLAS or LAPACK."""

import math
from collections.abc import Callable
from itertools import product

import numpy as np

from ..._inputs.arrays import Array, Floats, blocks
from ..._inputs.observations import EPSILON

_TILE = 1024  # a product of two such squares takes about 50 ms on one core
_PANEL = 256
_POWER_STEPS = 6


def multiply(left: Floats, right: Floats) -> Floats:
    """`left @ right`."""
    if max(*left.shape, *right.shape) <= _TILE:
        return np.asarray(left @ right)
    out = np.zeros((len(left), right.shape[1]))
    for rows, columns, inner in product(*map(_slices, (*out.shape, len(right)))):
        if (tile := right[inner, columns]).any():  # half of a triangular factor is zero
            out[rows, columns] += left[rows, inner] @ tile
    return out


def gram(rows: Floats) -> Floats:
    """`rows.T @ rows`, at half the cost of a general product."""
    if max(rows.shape) <= _TILE:
        return np.asarray(rows.T @ rows)
    out = np.zeros((rows.shape[1],) * 2)
    for first, second in product(_slices(len(out)), repeat=2):
        if first.start <= second.start:
            for inner in _slices(len(rows)):
                out[first, second] += rows[inner, first].T @ rows[inner, second]
            out[second, first] = out[first, second].T
    return out


def pivoted_cholesky(matrix: Floats, shift: float = 0) -> tuple[Floats, Array] | None:
    """R and an order of the columns, such that R.T @ R = matrix + shift * I.

    R[:, order] is upper triangular, and its rows beyond the numerical rank are zero. The matrix is
    symmetric, with a diagonal of at most 1. None means that the sum is not positive semi-definite.
    This is the algorithm of LAPACK's dpstrf: a panel of pivots, then one update of the rest.
    """
    size = len(matrix)
    negligible = size * EPSILON
    factor, order = np.zeros((size, size)), list[int]()
    remaining, schur = np.arange(size), matrix.copy()  # the Schur complement of the pivots so far
    schur[remaining, remaining] += shift
    while len(remaining) and schur.diagonal().max() > negligible:
        panel, pivots = _factor_panel(schur, negligible)
        factor[len(order) : len(order) + len(pivots), remaining] = panel
        order += remaining[pivots].tolist()
        kept = np.delete(np.arange(len(remaining)), pivots)
        update = gram(panel[:, kept])
        for rows in blocks(update):
            update[rows] = schur[kept[rows]].take(kept, axis=1) - update[rows]
        remaining, schur = remaining[kept], update
        if not schur.diagonal().min(initial=0) >= -16 * negligible:
            return None
    if not all(abs(schur[rows]).max() <= 16 * negligible for rows in blocks(schur)):
        return None
    return factor, np.array(order + remaining.tolist())


def _factor_panel(schur: Floats, negligible: float) -> tuple[Floats, list[int]]:
    """The next rows of the factor, each for the largest diagonal entry left, and their pivots."""
    panel, diagonal = np.empty((_PANEL, len(schur))), schur.diagonal().copy()
    pivots: list[int] = []
    while (done := len(pivots)) < _PANEL and diagonal[pivot := int(diagonal.argmax())] > negligible:
        root = math.sqrt(diagonal[pivot])
        row = (schur[pivot] - panel[:done, pivot] @ panel[:done]) / root
        row[pivots], row[pivot] = 0, root
        panel[done] = row
        diagonal -= row * row
        diagonal[pivot] = 0
        pivots.append(pivot)
    return panel[: len(pivots)], pivots


def invert_upper(triangle: Floats) -> Floats:
    """The inverse of an upper triangular matrix, by back substitution on panels of rows."""
    inverse = np.eye(len(triangle))
    for rows in reversed(_slices(len(triangle), _PANEL)):
        later = slice(rows.stop, None)
        inverse[rows, later] = -multiply(triangle[rows, later], inverse[later, later])
        upper = inverse[rows, rows.start :]
        upper[:] = np.linalg.solve(triangle[rows, rows], upper)
    return inverse


def largest_eigenvalue(apply: Callable[[Floats], Floats], size: int) -> float:
    """Estimate the spectral norm of a symmetric operator from below, by power iteration."""
    vector, length = np.sin(np.arange(1.0, size + 1) ** 2), 0.0
    for _ in range(_POWER_STEPS):
        vector = apply(vector / (np.linalg.norm(vector) or 1))
        length = float(np.linalg.norm(vector))
    return length


def _slices(count: int, step: int | None = None) -> list[slice]:
    step = step or _TILE
    return [slice(start, start + step) for start in range(0, count, step)]
