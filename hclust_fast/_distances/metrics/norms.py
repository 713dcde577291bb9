"""The metrics that are norms of a difference, on a plane or on a sphere."""

import math
import numbers
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ..._core.distances.points import Points
from ..._core.formulas.metrics import Finish, Term
from ..._inputs.arrays import Floats, blocks
from ..._inputs.observations import Observations
from ..._inputs.sparse import is_thin
from ..spec import DistanceSpec
from .magnitudes import middle

PRODUCT_FROM_ROWS, _PRODUCT_FROM_COLUMNS = 256, 48
TINY_SUM = 1e-280  # below this, a sum may have lost terms to underflow


def squared_differences(
    data: Observations, points: Points, w: Floats | None, finish: Finish, total: float = 1.0
) -> DistanceSpec:
    spec = DistanceSpec(points, Term.SQUARED_DIFFERENCE, finish, w, total=total)
    spec.is_thin = w is None and is_thin(points.values)
    is_large = len(points) >= PRODUCT_FROM_ROWS and points.features >= _PRODUCT_FROM_COLUMNS
    if data.is_extreme:
        tiny = math.sqrt(TINY_SUM) if finish == Finish.ROOT else TINY_SUM
        spec.error_bounds = np.full(len(points), tiny)
    elif w is None and is_large and not (data.like_scipy or spec.is_thin):
        spec.centre = middle(points)
        spec.point_terms = points.squared_lengths(spec.centre, data.threads)
    return spec


def euclidean(data: Observations, w: ArrayLike | None = None) -> DistanceSpec:
    return squared_differences(data, *data.points(w), Finish.ROOT)


def sqeuclidean(data: Observations, w: ArrayLike | None = None) -> DistanceSpec:
    return squared_differences(data, *data.points(w), Finish.SUM)


def cityblock(data: Observations, w: ArrayLike | None = None) -> DistanceSpec:
    points, weights = data.points(w)
    return DistanceSpec(points, Term.DIFFERENCE, weights=weights)


def chebyshev(data: Observations, w: ArrayLike | None = None) -> DistanceSpec:
    return DistanceSpec(data.points(w)[0], Term.LARGEST_DIFFERENCE)


def minkowski(data: Observations, p: float = 2.0, w: ArrayLike | None = None) -> DistanceSpec:
    if isinstance(p, bool) or not isinstance(p, numbers.Real):
        raise TypeError(f"p must be a number, not {p!r}")
    if not p > 0:
        raise ValueError(f"p must be above 0, not {p}")
    named: dict[float, Callable[..., DistanceSpec]] = {
        1: cityblock,
        2: euclidean,
        math.inf: chebyshev,
    }
    if p in named:
        return named[p](data, w)
    points, weights = data.points(w)
    if p == 3:
        term = Term.CUBED_DIFFERENCE
    else:
        term = (
            Term.LIBM_POWER_OF_DIFFERENCE
            if data.must_round_like_scipy(points)
            else Term.POWER_OF_DIFFERENCE
        )
    error_bounds = np.full(len(points), TINY_SUM ** (1 / p))
    return DistanceSpec(
        points, term, Finish.PTH_ROOT, weights, p=float(p), error_bounds=error_bounds
    )


def haversine(data: Observations) -> DistanceSpec:
    X = data.floats("haversine")
    if X.shape[1] != 2:
        raise ValueError(f"haversine takes latitude and longitude, not {X.shape[1]} columns")
    data.refuse_rows(
        np.maximum(4 * abs(X[:, 0]), abs(X[:, 1])) > 2 * math.pi * (1 + 1e-6),
        "is not a latitude and a longitude in radians; convert degrees with numpy.radians",
    )
    # Unit vectors, less the one at the middle of the data: regional data keeps more digits so.
    centre = middle(Points(X))
    points = np.empty((len(X), 3))
    for rows in blocks(X):
        (north, east), cosine = (X[rows] - centre).T, np.cos(X[rows, 0])
        across = 2 * cosine * np.sin(east / 2) ** 2
        points[rows, 0] = cosine * np.sin(east)
        points[rows, 1] = np.sin(north) + math.sin(centre[0]) * across
        points[rows, 2] = 2 * np.sin(north / 2) ** 2 + math.cos(centre[0]) * across
    return DistanceSpec(Points(points), Term.SQUARED_DIFFERENCE, Finish.ARC)
