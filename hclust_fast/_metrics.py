"""The table of metrics. Each is a function from observations to a `Recipe`."""

import functools
import inspect
import math
import numbers
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _tuning
from ._arrays import (
    Array,
    Floats,
    as_float64,
    blocks,
    largest_exponent,
    power_of_two_scale,
)
from ._core.metrics import Finish, Term
from ._observations import EPSILON, Observations
from ._recipe import Recipe

_TINY_SUM = 1e-280  # below this, a sum may have lost terms to underflow


def _squared_gaps(
    data: Observations, X: Floats, w: Floats | None, finish: Finish, total: float = 1.0
) -> Recipe:
    recipe = Recipe(X, Term.SQUARED_GAP, finish, w, total=total)
    if data.is_extreme:
        tiny = math.sqrt(_TINY_SUM) if finish == Finish.ROOT else _TINY_SUM
        recipe.doubts = np.full(len(X), tiny)
    elif w is None and not data.like_scipy and _tuning.suits_product(*X.shape):
        # Medians of a sample ignore outliers, and keep whole numbers whole.
        sample = X[:: len(X) // 15 or 1]
        recipe.centre = centre = np.sort(sample, axis=0)[len(sample) // 2]
        recipe.owns = np.concatenate([_squared_lengths(X[rows] - centre) for rows in blocks(X)])
    return recipe


def _squared_lengths(X: Floats) -> Floats:
    lengths: Floats = np.einsum("ij,ij->i", X, X)
    return lengths


def _euclidean(data: Observations, w: ArrayLike | None = None) -> Recipe:
    return _squared_gaps(data, *data.weighted(w), Finish.ROOT)


def _sqeuclidean(data: Observations, w: ArrayLike | None = None) -> Recipe:
    return _squared_gaps(data, *data.weighted(w), Finish.SUM)


def _cityblock(data: Observations, w: ArrayLike | None = None) -> Recipe:
    X, weights = data.weighted(w)
    return Recipe(X, Term.GAP, weights=weights)


def _chebyshev(data: Observations, w: ArrayLike | None = None) -> Recipe:
    return Recipe(data.weighted(w)[0], Term.LARGEST_GAP)


def _minkowski(data: Observations, p: float = 2.0, w: ArrayLike | None = None) -> Recipe:
    if isinstance(p, bool) or not isinstance(p, numbers.Real):
        raise TypeError(f"p must be a number, not {p!r}")
    if not p > 0:
        raise ValueError(f"p must be above 0, not {p}")
    named: dict[float, Callable[..., Recipe]] = {1: _cityblock, 2: _euclidean, math.inf: _chebyshev}
    if p in named:
        return named[p](data, w)
    X, weights = data.weighted(w)
    if p == 3:
        term = Term.CUBED_GAP
    else:
        term = Term.LIBM_POWER_OF_GAP if data.must_round_like_scipy(X) else Term.POWER_OF_GAP
    doubts = np.full(len(X), _TINY_SUM ** (1 / p))
    return Recipe(X, term, Finish.PTH_ROOT, weights, p=float(p), doubts=doubts)


def _seuclidean(data: Observations, V: ArrayLike | None = None) -> Recipe:
    X = data.floats()
    if V is not None:
        variances = data.parameter(V, "V", 1)
        if not (variances > 0).all():
            raise ValueError(f"V must be above 0, but entry {(variances <= 0).argmax()} is not")
        exponents = np.frexp(variances)[1] // 2
        data = replace(data, values=np.ldexp(X, -exponents))
        X, variances = data.floats(), np.ldexp(variances, -2 * exponents)
    else:
        X = power_of_two_scale(X, axis=0)
        variances = _squared_lengths(data.deviations(X, "seuclidean", "V").T)
    return _squared_gaps(data, X, 1 / variances, Finish.ROOT)


def _mahalanobis(data: Observations, VI: ArrayLike | None = None) -> Recipe:
    X = data.floats()
    if VI is None:
        X = power_of_two_scale(X, axis=0)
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
    centred = X - np.median(X[:: len(X) // 15 or 1], axis=0)
    # Mixing rounds each point by about its size; near pairs are redone from their difference.
    doubts = 1e-5 * (abs(centred) @ abs(mixing).max(axis=1)) + math.sqrt(_TINY_SUM)
    recipe = _squared_gaps(data, centred @ mixing, None, Finish.ROOT)
    return replace(recipe, doubts=doubts, originals=X, mixing=as_float64(mixing))


def _balanced_eigenvectors(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """Decompose with a unit diagonal, so that the columns' units cost no digits."""
    spreads = np.sqrt(abs(matrix.diagonal()))[:, None]
    spreads[spreads == 0] = 1
    return spreads, *np.linalg.eigh(matrix / spreads / spreads.T)


def _cosine(data: Observations, w: ArrayLike | None = None) -> Recipe:
    X, weights = data.weighted(w)
    directions = _directions(data, X, weights, "is all zeros, so its cosine distance is undefined")
    if weights is None and data.must_round_like_scipy(X):
        # 1 - cos cancels for near directions, which are redone from their difference.
        lengths, doubts = np.sqrt(_squared_lengths(X)), np.full(len(X), 1e-6)
        recipe = Recipe(X, Term.PRODUCT, Finish.COSINE, total=2.0, owns=lengths)
        return replace(recipe, doubts=doubts, originals=directions.points)
    return directions


def _correlation(data: Observations, w: ArrayLike | None = None) -> Recipe:
    X, weights = data.weighted(w)
    X = power_of_two_scale(X, axis=1) if data.is_extreme else X
    X = X - X[:, :1]  # exact for a constant row, and for one far from the origin
    X -= np.average(X, axis=1, weights=weights)[:, None]
    return _directions(data, X, weights, "is constant, so its correlation is undefined")


def _directions(data: Observations, X: Floats, w: Floats | None, problem: str) -> Recipe:
    """Half the squared distance of unit rows, which unlike 1 - cos keeps small angles."""
    if data.is_extreme:
        X = power_of_two_scale(X, axis=1)
    if w is not None:
        X = X * np.sqrt(w / w.max())
    lengths = np.sqrt(_squared_lengths(X))
    data.refuse_rows(lengths == 0, problem)
    data = replace(data, is_extreme=False)
    return _squared_gaps(data, X / lengths[:, None], None, Finish.MEAN, total=2.0)


def _haversine(data: Observations) -> Recipe:
    X = data.floats()
    if X.shape[1] != 2:
        raise ValueError(f"haversine takes latitude and longitude, not {X.shape[1]} columns")
    data.refuse_rows(
        np.maximum(4 * abs(X[:, 0]), abs(X[:, 1])) > 2 * math.pi * (1 + 1e-6),
        "is not a latitude and a longitude in radians; convert degrees with numpy.radians",
    )
    # Unit vectors, less the one at the middle of the data: regional data keeps more digits so.
    middle = np.median(X[:: len(X) // 15 or 1], axis=0)
    points = np.empty((len(X), 3))
    for rows in blocks(X):
        (north, east), cosine = (X[rows] - middle).T, np.cos(X[rows, 0])
        across = 2 * cosine * np.sin(east / 2) ** 2
        points[rows, 0] = cosine * np.sin(east)
        points[rows, 1] = np.sin(north) + math.sin(middle[0]) * across
        points[rows, 2] = 2 * np.sin(north / 2) ** 2 + math.cos(middle[0]) * across
    return Recipe(points, Term.SQUARED_GAP, Finish.ARC)


def _clear_of_limits(data: Observations, X: Floats) -> Floats:
    """For ratios, which a common factor does not change."""
    return np.ldexp(X, 960 - largest_exponent(X, 0).max()) if data.is_extreme else X


def _canberra(data: Observations, w: ArrayLike | None = None) -> Recipe:
    X, weights = data.weighted(w)
    return Recipe(_clear_of_limits(data, X), Term.RELATIVE_GAP, weights=weights)


def _braycurtis(data: Observations, w: ArrayLike | None = None) -> Recipe:
    X, weights = data.weighted(w)
    return Recipe(_clear_of_limits(data, X), Term.GAP, Finish.RATIO, weights, Term.SIZE_OF_SUM)


def _jensenshannon(data: Observations) -> Recipe:
    X = data.floats()
    data.refuse_rows(X.min(axis=1) < 0, "has a negative value, so jensenshannon is undefined")
    X = power_of_two_scale(X, axis=1) if data.is_extreme else X
    totals = X.sum(axis=1)
    data.refuse_rows(totals == 0, "is all zeros, so jensenshannon is undefined")
    if data.must_round_like_scipy(X):
        return Recipe(X * (1 / totals[:, None]), Term.LIBM_DIVERGENCE, Finish.ROOT)
    return Recipe(X / totals[:, None], Term.DIVERGENCE, Finish.ROOT)


def _hamming(data: Observations, w: ArrayLike | None = None) -> Recipe:
    values = data.values
    if w is None and all(_is_binary(values[rows]) for rows in (slice(1), *blocks(values))):
        return _boolean(Finish.HAMMING, data)
    X, weights = data.weighted(w)
    total = X.shape[1] if weights is None else weights.cumsum()[-1]
    return Recipe(X, Term.UNEQUAL, Finish.MEAN, weights, total=total)


def _is_binary(values: Array) -> bool:
    return values.dtype == bool or bool(((values == 0) | (values == 1)).all())


def _boolean(finish: Finish, data: Observations, w: ArrayLike | None = None) -> Recipe:
    if w is not None:
        X, weights = data.weighted(w)
        assert weights is not None
        X, weights = as_float64(X != 0), power_of_two_scale(weights, axis=0)
        # Added in the kernel's order, so that a row less its overlap with itself is exactly 0.
        owns, total = (X * weights).cumsum(axis=1)[:, -1].copy(), weights.cumsum()[-1]
        return Recipe(X, Term.PRODUCT, finish, weights, Term.GAP, total=total, owns=owns)
    values = data.values
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        data.floats()  # raises, naming the entry
    count, features = values.shape
    words = np.zeros((count, -(-features // 64)), np.uint64)
    packed = np.packbits(values if values.dtype == bool else values != 0, axis=1)
    words.view(np.uint8)[:, : packed.shape[1]] = packed
    owns = np.bitwise_count(words).sum(axis=1, dtype=np.float64)
    return Recipe(words, Term.BITS_IN_BOTH, finish, total=features, owns=owns)


class Metric(NamedTuple):
    name: str
    prepare: Callable[..., Recipe]
    aliases: tuple[str, ...] = ()
    is_norm: bool = False  # or a rising function of a norm, so that a k-d tree bounds it
    is_squared: bool = False
    copies: int = 0  # most float64 copies of the points that `prepare` holds at once

    def packs_bits(self, dtype: np.dtype[Any]) -> bool:
        is_boolean = isinstance(self.prepare, functools.partial)
        return is_boolean or (self.name == "hamming" and dtype == np.bool_)

    def suits_tree(self, arguments: Mapping[str, Any]) -> bool:
        p = arguments.get("p", 2)
        is_plain = arguments.get("w") is None and isinstance(p, numbers.Real)
        return self.is_norm and is_plain and p in (1, 2, math.inf)


METRICS = (
    Metric("braycurtis", _braycurtis, copies=1),
    Metric("canberra", _canberra, copies=1),
    Metric("chebyshev", _chebyshev, ("chebychev", "cheby", "cheb", "ch"), is_norm=True),
    Metric("cityblock", _cityblock, ("manhattan", "cblock", "cb", "c"), is_norm=True),
    Metric("correlation", _correlation, ("co",), is_norm=True, is_squared=True, copies=4),
    Metric("cosine", _cosine, ("cos",), is_norm=True, is_squared=True, copies=3),
    Metric("dice", functools.partial(_boolean, Finish.DICE)),
    Metric("euclidean", _euclidean, ("euclid", "eu", "e"), is_norm=True),
    Metric("hamming", _hamming, ("matching", "hamm", "ha", "h")),
    Metric("haversine", _haversine, is_norm=True, copies=2),
    Metric("jaccard", functools.partial(_boolean, Finish.JACCARD), ("jacc", "ja", "j")),
    Metric("jensenshannon", _jensenshannon, ("js",), copies=2),
    Metric("mahalanobis", _mahalanobis, ("mahal", "mah"), copies=5),
    Metric("minkowski", _minkowski, ("pnorm", "mi", "m"), is_norm=True),
    Metric("rogerstanimoto", functools.partial(_boolean, Finish.ROGERS_TANIMOTO)),
    Metric("russellrao", functools.partial(_boolean, Finish.RUSSELL_RAO)),
    Metric("seuclidean", _seuclidean, ("se", "s"), copies=5),
    Metric("sokalsneath", functools.partial(_boolean, Finish.SOKAL_SNEATH)),
    Metric("sqeuclidean", _sqeuclidean, ("sqeuclid", "sqe"), is_norm=True, is_squared=True),
    Metric("yule", functools.partial(_boolean, Finish.YULE)),
)
_BY_NAME = {name: metric for metric in METRICS for name in (metric.name, *metric.aliases)}


def find_metric(name: object, arguments: Mapping[str, Any]) -> Metric:
    """The metric of that name, once it is known to take these arguments."""
    if not isinstance(name, str):
        raise TypeError(f"metric must be a name or a function of two rows, not {name!r}")
    metric = _BY_NAME.get(name.lower())
    if metric is None:
        names = ", ".join(metric.name for metric in METRICS)
        raise ValueError(f"unknown metric {name!r}; choose from {names}")
    for argument in arguments:
        if argument not in _parameters(metric):
            known = " and ".join(_parameters(metric)) or "none"
            raise TypeError(f"unexpected argument {argument!r}: {metric.name} takes {known}")
    return metric


@functools.cache
def _parameters(metric: Metric) -> list[str]:
    return list(inspect.signature(metric.prepare).parameters)[1:]
