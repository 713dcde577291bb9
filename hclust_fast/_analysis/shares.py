"""Each feature's share of the distances, summed over all pairs of rows."""

import numpy as np

from .space import Space
from .table import Array

_SQUARED = ("euclidean", "sqeuclidean", "nan_euclidean", "cosine", "correlation")
ADDITIVE = (*_SQUARED, "cityblock", "gower")


def feature_shares(space: Space) -> Array:
    if space.metric not in ADDITIVE:
        raise ValueError(f"only these distances are sums over features: {', '.join(ADDITIVE)}")
    points = space.points if space.coordinates is None else space.coordinates
    kinds = space.arguments.get("kinds", ["numeric"] * points.shape[1])
    sums = np.array([
        _sum_of_terms(column[~np.isnan(column)].astype(np.float64), kind, str(space.metric))
        for column, kind in zip(points.T, kinds, strict=True)
    ]) * space.arguments.get("w", 1)  # fmt: skip
    shares: Array = sums / (sums.sum() or np.nan)
    return shares


def _sum_of_terms(values: Array, kind: str, metric: str) -> float:
    count = len(values)
    if count < 2:
        return 0
    if metric in _SQUARED:
        return float(count**2 * values.var())
    if kind in ("nominal", "boolean", "asymmetric"):
        sizes = np.unique(values if kind == "nominal" else values != 0, return_counts=True)[1]
        return float(count**2 - (sizes**2).sum()) / 2
    steps = np.diff(np.sort(values))
    steps = 1.0 * (steps > 0) if kind == "ordinal" else steps
    below = np.arange(1.0, count)  # a step lies between so many values and all the others
    return float(
        (steps * below * (count - below)).sum() / ((steps.sum() or 1) if metric == "gower" else 1)
    )
