"""The metrics that compare the directions of rows."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..._core.distances.points import Points
from ..._core.formulas.metrics import Finish, MissingRule, Term
from ..._inputs.arrays import Floats
from ..._inputs.observations import Observations
from ..spec import DistanceSpec
from .magnitudes import rows_near_one
from .missing import known_values, ranks, with_missing
from .norms import squared_differences


def cosine(data: Observations, w: ArrayLike | None = None) -> DistanceSpec:
    points, weights = data.points(w)
    problem = "is all zeros, so its cosine distance is undefined"
    directions = _directions(data, rows_near_one(data, points), weights, problem)
    if weights is None and data.must_round_like_scipy(points):
        # 1 - cos cancels for near directions, which are redone from their difference.
        lengths, error_bounds = np.sqrt(points.squared_lengths()), np.full(len(points), 1e-6)
        spec = DistanceSpec(points, Term.PRODUCT, Finish.COSINE, total=2.0, point_terms=lengths)
        return replace(spec, error_bounds=error_bounds, originals=directions.points)
    return directions


def spearman(data: Observations, missing: str = "error") -> DistanceSpec:
    if _is_pairwise(missing):
        return _pairwise_correlation(data, MissingRule.RANKS)
    return correlation(replace(data, values=ranks(data.floats("spearman"), True)))


def _is_pairwise(missing: str) -> bool:
    if missing not in ("error", "pairwise"):
        raise ValueError(f"missing must be 'error' or 'pairwise', not {missing!r}")
    return missing == "pairwise"


def _pairwise_correlation(data: Observations, missing: MissingRule) -> DistanceSpec:
    X, filled = known_values(data, "a correlation")
    is_constant = np.nanmin(X, axis=1) == np.nanmax(X, axis=1)
    data.refuse_rows(is_constant, "is constant, so its correlation is undefined")
    filled[np.isnan(X).any(axis=1)] = np.arange(X.shape[1])  # any row will do; it is done again
    whole = ranks(filled, True) if missing == MissingRule.RANKS else filled
    return with_missing(correlation(replace(data, values=whole)), X, missing)


def correlation(
    data: Observations, w: ArrayLike | None = None, missing: str = "error"
) -> DistanceSpec:
    if _is_pairwise(missing):
        if w is not None:
            raise ValueError("correlation takes w or missing='pairwise', but not both")
        return _pairwise_correlation(data, MissingRule.VALUES)
    points, weights = data.points(w)
    points = rows_near_one(data, points)
    points = points.adjust(
        origin=points.lowest(data.threads)
    )  # exact for a constant row, or one far from 0
    if weights is None:
        means = points.totals(data.threads) / points.features
    else:
        means = np.average(data.dense(points), axis=1, weights=weights)
    problem = "is constant, so its correlation is undefined"
    return _directions(data, points.adjust(mean=means), weights, problem)


def _directions(data: Observations, points: Points, w: Floats | None, problem: str) -> DistanceSpec:
    """Half the squared distance of unit rows, which unlike 1 - cos keeps small angles."""
    if w is not None:
        points = Points(data.dense(points) * np.sqrt(w / w.max()))
    lengths = np.sqrt(points.squared_lengths(None, data.threads))
    data.refuse_rows(lengths == 0, problem)
    # Unit rows are never extreme.
    data = Observations(data.values, data.name, data.like_scipy, threads=data.threads)
    return squared_differences(data, points.adjust(divisor=lengths), None, Finish.MEAN, total=2.0)
