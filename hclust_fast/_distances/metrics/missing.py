"""The metrics that compare two rows on the features that both have."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..._core.distances.pairwise import magnitudes
from ..._core.distances.points import Points
from ..._core.formulas.metrics import ABSENT, Finish, MissingRule, Term
from ..._inputs.arrays import Array, Floats, blocks, power_of_two_scale
from ..._inputs.observations import Observations
from ..spec import DistanceSpec

_RANGED = frozenset(("numeric", "ordinal"))


def known_values(data: Observations, metric: str) -> tuple[Floats, Floats]:
    """The table with its missing values, and with zeros in their place."""
    X = data.unchecked_floats(metric)
    filled = np.where(np.isnan(X), 0.0, X)
    checked = replace(data, values=filled)
    checked.check()
    data.smallest, data.largest = checked.smallest, checked.largest
    data.refuse_rows(np.asarray(np.isnan(X).all(axis=1)), f"has no value, so {metric} is undefined")
    return X, filled


def nan_euclidean(data: Observations, w: ArrayLike | None = None) -> DistanceSpec:
    X, _ = known_values(data, "nan_euclidean")
    weights = data.weights(w)
    total = X.shape[1] if weights is None else weights.sum()
    spec = DistanceSpec(
        Points(X),
        Term.KNOWN_SQUARED_DIFFERENCE,
        Finish.ROOT_OF_RATIO,
        weights,
        Term.KNOWN,
        1.0,
        total,
    )
    if data.is_extreme:
        factor = 2.0 ** min(480 - int(np.frexp(data.largest)[1]), 1000)
        spec.points, spec.p = spec.points.adjust(factor=factor), 1 / factor
    spec.has_zero_diagonal = weights is None or bool(weights.all())
    spec.undefined = "they have no feature in common"
    return spec


def gower(data: Observations, kinds: tuple[str, ...], w: ArrayLike | None = None) -> DistanceSpec:
    X, weights = data.unchecked_floats("gower"), data.weights(w)
    weights = None if weights is None else power_of_two_scale(weights, axis=0)
    total = X.shape[1] if weights is None else weights.sum()
    if _RANGED.issuperset(kinds) and data.row_weights is None and magnitudes(X)[1] < np.inf:
        # No difference can then exceed its cap.
        return DistanceSpec(
            Points(_over_range(X, None)), Term.DIFFERENCE, Finish.MEAN, weights, total=total
        )
    X = known_values(data, "gower")[0].copy()
    for column, kind in enumerate(kinds):
        if kind in ("boolean", "asymmetric"):
            false = ABSENT if kind == "asymmetric" else 1
            X[:, column] = np.where(X[:, column] == 0, false, 0 * X[:, column])
    # Nominal codes differ by 1 or more, which is where differences are capped.
    has_range = np.array([kind in _RANGED for kind in kinds])
    X[:, has_range] = _over_range(X[:, has_range], data.row_weights)
    spec = DistanceSpec(Points(X), Term.CAPPED_DIFFERENCE, Finish.MEAN, weights, total=total)
    is_compared = X > ABSENT
    if not is_compared.all():
        spec.finish, spec.second_term = Finish.RATIO, Term.COMPARABLE
        is_compared &= True if weights is None else weights > 0
        spec.has_zero_diagonal = bool(is_compared.any(axis=1).all())
        spec.undefined = "they have no feature in common"
    return spec


def _over_range(X: Floats, row_weights: Floats | None) -> Floats:
    """Each column from 0 to 1, on the rows that weigh anything."""
    halves = X / 2
    fitted = halves if row_weights is None else halves[row_weights > 0]
    low, high = np.fmin.reduce(fitted), np.fmax.reduce(fitted)
    low[np.isnan(low)] = 0
    halves -= low
    halves /= np.where(high > low, high - low, 1)
    return halves


def ranks(X: Floats, are_means: bool) -> Floats:
    """Within each row, from 0. Equal values share their mean rank, or else their lowest."""
    result, places = np.empty_like(X), np.arange(X.shape[1])
    for rows in blocks(X):
        order = np.argsort(X[rows], axis=1)
        is_new = np.diff(np.take_along_axis(X[rows], order, 1) / 2, axis=1, prepend=np.nan) != 0
        found: Array = np.maximum.accumulate(is_new * places, axis=1)
        if are_means:
            ends = np.where(np.roll(is_new, -1, axis=1), places, len(places))
            found = (found + np.minimum.accumulate(ends[:, ::-1], axis=1)[:, ::-1]) / 2
        np.put_along_axis(result[rows], order, found, 1)
    result[np.isnan(X)] = np.nan
    return result


def with_missing(spec: DistanceSpec, X: Floats, missing: MissingRule) -> DistanceSpec:
    """Have every pair of a row with a missing value computed again, by correlation.pxd."""
    originals = ranks(X, False) if missing == MissingRule.RANKS else X
    if missing == MissingRule.VALUES:
        originals = np.ldexp(X, -np.frexp(np.nanmax(abs(X), axis=1, keepdims=True))[1])
    error_bounds = np.where(np.isnan(X).any(axis=1), np.inf, -1.0)
    undefined = "one is constant on the features that both have"
    return replace(
        spec,
        error_bounds=error_bounds,
        originals=Points(originals),
        missing=missing,
        undefined=undefined,
    )
