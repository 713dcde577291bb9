"""The metrics for counts and shares."""

import numpy as np
from numpy.typing import ArrayLike

from ..._core.formulas.metrics import Finish, Term
from ..._inputs.arrays import power_of_two_scale
from ..._inputs.observations import Observations
from ..spec import DistanceSpec
from .booleans import count_bits, is_binary
from .magnitudes import clear_of_limits, largest_in_rows, rows_near_one


def canberra(data: Observations, w: ArrayLike | None = None) -> DistanceSpec:
    points, weights = data.points(w)
    return DistanceSpec(clear_of_limits(data, points), Term.RELATIVE_DIFFERENCE, weights=weights)


def braycurtis(data: Observations, w: ArrayLike | None = None) -> DistanceSpec:
    points, weights = data.points(w)
    points = clear_of_limits(data, points)
    spec = DistanceSpec(points, Term.DIFFERENCE, Finish.RATIO, weights, Term.SIZE_OF_SUM)
    spec.has_zero_diagonal = bool(largest_in_rows(points).all())
    spec.undefined = "the two rows add up to zero"
    return spec


def tanimoto(
    data: Observations, w: ArrayLike | None = None, packed: bool | None = None
) -> DistanceSpec:
    """1 - sum(min(x, y)) / sum(max(x, y)), which on bits is the Jaccard distance."""
    if packed or (w is None and is_binary(data.values)):
        return count_bits(Finish.JACCARD, data, packed)
    points, weights = data.points(w)
    data.refuse_rows(points.lowest() < 0, "has a negative value, so tanimoto is undefined")
    points = clear_of_limits(data, points)
    if weights is None:
        totals = points.totals()
    else:
        weights = power_of_two_scale(weights, axis=0)
        totals = (data.dense(points) * weights).sum(axis=1)
    return DistanceSpec(points, Term.DIFFERENCE, Finish.TANIMOTO, weights, point_terms=totals)


def jensenshannon(data: Observations) -> DistanceSpec:
    points, _ = data.points()
    data.refuse_rows(points.lowest() < 0, "has a negative value, so jensenshannon is undefined")
    scaled = rows_near_one(data, points)
    totals = scaled.totals()
    data.refuse_rows(totals == 0, "is all zeros, so jensenshannon is undefined")
    shares = scaled.adjust(divisor=totals)
    if not data.must_round_like_scipy(points):
        return DistanceSpec(shares, Term.DIVERGENCE, Finish.ROOT)
    # SciPy's logarithms cancel for near rows, and leave the squared distance off by about 2^-52.
    spec = DistanceSpec(points.adjust(factor=1 / totals), Term.LIBM_DIVERGENCE, Finish.ROOT)
    spec.error_bounds, spec.originals = np.full(len(points), 1e-3), shares
    return spec
