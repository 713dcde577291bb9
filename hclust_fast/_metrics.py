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
from ._arrays import Array, Floats, as_float64, blocks, power_of_two_scale, squared_lengths
from ._core.metrics import Finish, Gaps, Term
from ._core.points import Points
from ._gap_metrics import gower, known_values, nan_euclidean, ranks, with_gaps
from ._observations import EPSILON, Observations
from ._recipe import Recipe
from ._sparse import dense_blocks, is_thin

_TINY_SUM = 1e-280  # below this, a sum may have lost terms to underflow


def _squared_gaps(
    data: Observations, points: Points, w: Floats | None, finish: Finish, total: float = 1.0
) -> Recipe:
    recipe = Recipe(points, Term.SQUARED_GAP, finish, w, total=total)
    recipe.is_thin = w is None and is_thin(points.values)
    if data.is_extreme:
        tiny = math.sqrt(_TINY_SUM) if finish == Finish.ROOT else _TINY_SUM
        recipe.doubts = np.full(len(points), tiny)
    elif w is None and not (data.like_scipy or recipe.is_thin):
        recipe.centre = middle(points) if _tuning.suits_product(*points.values.shape) else None
        recipe.owns = None if recipe.centre is None else points.squared_lengths(recipe.centre)
    return recipe


def middle(points: Points) -> Floats:
    """Medians of a sample, which ignore outliers and keep whole numbers whole."""
    sample = points.take(np.arange(0, len(points), len(points) // 15 or 1)).dense()
    centre: Floats = np.sort(sample, axis=0)[len(sample) // 2].copy()
    return centre


def power_of_two(target: int, largest: Floats) -> Floats:
    """What brings `largest` just below 2**target, or as near as a float can."""
    factor: Floats = np.ldexp(1.0, (target - np.frexp(largest)[1]).clip(-1022, 1023))
    return factor


def largest_in_rows(points: Points) -> Floats:
    return np.maximum(points.highest(), -points.lowest())


def _rows_near_one(data: Observations, points: Points) -> Points:
    """For metrics that a row's own factor does not change."""
    if not data.is_extreme:
        return points
    return points.adjust(factor=power_of_two(0, largest_in_rows(points)))


def _euclidean(data: Observations, w: ArrayLike | None = None) -> Recipe:
    return _squared_gaps(data, *data.points(w), Finish.ROOT)


def _sqeuclidean(data: Observations, w: ArrayLike | None = None) -> Recipe:
    return _squared_gaps(data, *data.points(w), Finish.SUM)


def _cityblock(data: Observations, w: ArrayLike | None = None) -> Recipe:
    points, weights = data.points(w)
    return Recipe(points, Term.GAP, weights=weights)


def _chebyshev(data: Observations, w: ArrayLike | None = None) -> Recipe:
    return Recipe(data.points(w)[0], Term.LARGEST_GAP)


def _minkowski(data: Observations, p: float = 2.0, w: ArrayLike | None = None) -> Recipe:
    if isinstance(p, bool) or not isinstance(p, numbers.Real):
        raise TypeError(f"p must be a number, not {p!r}")
    if not p > 0:
        raise ValueError(f"p must be above 0, not {p}")
    named: dict[float, Callable[..., Recipe]] = {1: _cityblock, 2: _euclidean, math.inf: _chebyshev}
    if p in named:
        return named[p](data, w)
    points, weights = data.points(w)
    if p == 3:
        term = Term.CUBED_GAP
    else:
        term = Term.LIBM_POWER_OF_GAP if data.must_round_like_scipy(points) else Term.POWER_OF_GAP
    doubts = np.full(len(points), _TINY_SUM ** (1 / p))
    return Recipe(points, term, Finish.PTH_ROOT, weights, p=float(p), doubts=doubts)


def _seuclidean(data: Observations, V: ArrayLike | None = None) -> Recipe:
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
    return _squared_gaps(data, Points(X), 1 / variances, Finish.ROOT)


def _mahalanobis(data: Observations, VI: ArrayLike | None = None) -> Recipe:
    X = data.floats("mahalanobis")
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
    centred = X - middle(Points(X))
    # Mixing rounds each point by about its size; near pairs are redone from their difference.
    doubts = 1e-5 * (abs(centred) @ abs(mixing).max(axis=1)) + math.sqrt(_TINY_SUM)
    recipe = _squared_gaps(data, Points(centred @ mixing), None, Finish.ROOT)
    return replace(recipe, doubts=doubts, originals=Points(X), mixing=as_float64(mixing))


def _balanced_eigenvectors(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """Decompose with a unit diagonal, so that the columns' units cost no digits."""
    spreads = np.sqrt(abs(matrix.diagonal()))[:, None]
    spreads[spreads == 0] = 1
    return spreads, *np.linalg.eigh(matrix / spreads / spreads.T)


def _cosine(data: Observations, w: ArrayLike | None = None) -> Recipe:
    points, weights = data.points(w)
    problem = "is all zeros, so its cosine distance is undefined"
    directions = _directions(data, _rows_near_one(data, points), weights, problem)
    if weights is None and data.must_round_like_scipy(points):
        # 1 - cos cancels for near directions, which are redone from their difference.
        lengths, doubts = np.sqrt(points.squared_lengths()), np.full(len(points), 1e-6)
        recipe = Recipe(points, Term.PRODUCT, Finish.COSINE, total=2.0, owns=lengths)
        return replace(recipe, doubts=doubts, originals=directions.points)
    return directions


def _spearman(data: Observations, missing: str = "error") -> Recipe:
    if _is_pairwise(missing):
        return _pairwise_correlation(data, Gaps.RANKS)
    return _correlation(replace(data, values=ranks(data.floats("spearman"), True)))


def _is_pairwise(missing: str) -> bool:
    if missing not in ("error", "pairwise"):
        raise ValueError(f"missing must be 'error' or 'pairwise', not {missing!r}")
    return missing == "pairwise"


def _pairwise_correlation(data: Observations, gaps: Gaps) -> Recipe:
    X, filled = known_values(data, "a correlation")
    is_constant = np.nanmin(X, axis=1) == np.nanmax(X, axis=1)
    data.refuse_rows(is_constant, "is constant, so its correlation is undefined")
    filled[np.isnan(X).any(axis=1)] = np.arange(X.shape[1])  # any row will do; it is done again
    whole = ranks(filled, True) if gaps == Gaps.RANKS else filled
    return with_gaps(_correlation(replace(data, values=whole)), X, gaps)


def _correlation(data: Observations, w: ArrayLike | None = None, missing: str = "error") -> Recipe:
    if _is_pairwise(missing):
        if w is not None:
            raise ValueError("correlation takes w or missing='pairwise', but not both")
        return _pairwise_correlation(data, Gaps.VALUES)
    points, weights = data.points(w)
    points = _rows_near_one(data, points)
    points = points.adjust(origin=points.lowest())  # exact for a constant row, or one far from 0
    if weights is None:
        means = points.totals() / points.features
    else:
        means = np.average(data.dense(points), axis=1, weights=weights)
    problem = "is constant, so its correlation is undefined"
    return _directions(data, points.adjust(mean=means), weights, problem)


def _directions(data: Observations, points: Points, w: Floats | None, problem: str) -> Recipe:
    """Half the squared distance of unit rows, which unlike 1 - cos keeps small angles."""
    if w is not None:
        points = Points(data.dense(points) * np.sqrt(w / w.max()))
    lengths = np.sqrt(points.squared_lengths())
    data.refuse_rows(lengths == 0, problem)
    data = Observations(data.values, data.name, data.like_scipy)  # unit rows are never extreme
    return _squared_gaps(data, points.adjust(divisor=lengths), None, Finish.MEAN, total=2.0)


def _haversine(data: Observations) -> Recipe:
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
    return Recipe(Points(points), Term.SQUARED_GAP, Finish.ARC)


def _clear_of_limits(data: Observations, points: Points) -> Points:
    """For ratios, which a common factor does not change."""
    if not data.is_extreme:
        return points
    return points.adjust(factor=power_of_two(960, largest_in_rows(points).max()))


def _canberra(data: Observations, w: ArrayLike | None = None) -> Recipe:
    points, weights = data.points(w)
    return Recipe(_clear_of_limits(data, points), Term.RELATIVE_GAP, weights=weights)


def _braycurtis(data: Observations, w: ArrayLike | None = None) -> Recipe:
    points, weights = data.points(w)
    points = _clear_of_limits(data, points)
    recipe = Recipe(points, Term.GAP, Finish.RATIO, weights, Term.SIZE_OF_SUM)
    recipe.has_zero_diagonal = bool(largest_in_rows(points).all())
    recipe.undefined = "the two rows add up to zero"
    return recipe


def _jensenshannon(data: Observations) -> Recipe:
    points, _ = data.points()
    data.refuse_rows(points.lowest() < 0, "has a negative value, so jensenshannon is undefined")
    scaled = _rows_near_one(data, points)
    totals = scaled.totals()
    data.refuse_rows(totals == 0, "is all zeros, so jensenshannon is undefined")
    if data.must_round_like_scipy(points):
        return Recipe(points.adjust(factor=1 / totals), Term.LIBM_DIVERGENCE, Finish.ROOT)
    return Recipe(scaled.adjust(divisor=totals), Term.DIVERGENCE, Finish.ROOT)


def _hamming(data: Observations, w: ArrayLike | None = None) -> Recipe:
    if w is None and all(_is_binary(block) for _, block in dense_blocks(data.values)):
        return _boolean(Finish.HAMMING, data)
    points, weights = data.points(w)
    total = points.features if weights is None else weights.cumsum()[-1]
    return Recipe(points, Term.UNEQUAL, Finish.MEAN, weights, total=total)


def _is_binary(values: Array) -> bool:
    return values.dtype == bool or bool(((values == 0) | (values == 1)).all())


def _boolean(finish: Finish, data: Observations, w: ArrayLike | None = None) -> Recipe:
    recipe = _overlaps(finish, data, w)
    recipe.has_zero_diagonal = finish != Finish.RUSSELL_RAO
    return recipe


def _overlaps(finish: Finish, data: Observations, w: ArrayLike | None) -> Recipe:
    if w is not None:
        points, weights = data.points(w)
        assert weights is not None
        X, weights = data.dense(points) != 0, power_of_two_scale(weights, axis=0)
        # Added in the kernel's order, so that a row less its overlap with itself is exactly 0.
        owns, total = (X * weights).cumsum(axis=1)[:, -1].copy(), weights.cumsum()[-1]
        return Recipe(Points(X), Term.PRODUCT, finish, weights, Term.GAP, total=total, owns=owns)
    data.check()
    count, features = data.values.shape
    words = np.zeros((count, -(-features // 64)), np.uint64)
    for rows, block in dense_blocks(data.values):
        packed = np.packbits(block if block.dtype == bool else block != 0, axis=1)
        words.view(np.uint8)[rows, : packed.shape[1]] = packed
    owns = np.bitwise_count(words).sum(axis=1, dtype=np.float64)
    bits = Points(words.view(np.float64))
    return Recipe(bits, Term.BITS_IN_BOTH, finish, total=features, owns=owns)


class Metric(NamedTuple):
    name: str
    prepare: Callable[..., Recipe]
    aliases: tuple[str, ...] = ()
    is_norm: bool = False  # or a rising function of a norm, so that a k-d tree bounds it
    is_squared: bool = False
    copies: int = 0  # most float64 copies of the points that `prepare` holds at once, without `w`

    def packs_bits(self, dtype: np.dtype[Any]) -> bool:
        is_boolean = isinstance(self.prepare, functools.partial)
        return is_boolean or (self.name == "hamming" and dtype == np.bool_)

    def is_product(self, arguments: Mapping[str, Any]) -> bool:
        """Whether the metric is a rising function of the Euclidean distance of its points."""
        is_euclidean = self.name in ("euclidean", "minkowski") and arguments.get("p", 2) == 2
        return self.suits_tree(arguments) and (is_euclidean or self.is_squared)

    def suits_tree(self, arguments: Mapping[str, Any]) -> bool:
        p = arguments.get("p", 2)
        is_plain = arguments.get("w") is None and isinstance(p, numbers.Real)
        return (
            self.is_norm and is_plain and p in (1, 2, math.inf) and not self.takes_gaps(arguments)
        )

    def is_costly(self, arguments: Mapping[str, Any]) -> bool:
        """Whether a term takes many instructions, so that a job needs all threads."""
        p = arguments.get("p", 2)
        is_power = not (isinstance(p, numbers.Real) and p in (1, 2, 3, math.inf))
        return is_power or self.name in ("canberra", "jensenshannon")

    def takes_gaps(self, arguments: Mapping[str, Any]) -> bool:
        return self.name in ("gower", "nan_euclidean") or arguments.get("missing") == "pairwise"


METRICS = (
    Metric("braycurtis", _braycurtis),
    Metric("canberra", _canberra),
    Metric("chebyshev", _chebyshev, ("chebychev", "cheby", "cheb", "ch"), is_norm=True),
    Metric("cityblock", _cityblock, ("manhattan", "cblock", "cb", "c"), is_norm=True),
    Metric("correlation", _correlation, ("co",), is_norm=True, is_squared=True),
    Metric("cosine", _cosine, ("cos",), is_norm=True, is_squared=True),
    Metric("dice", functools.partial(_boolean, Finish.DICE)),
    Metric("euclidean", _euclidean, ("euclid", "eu", "e"), is_norm=True),
    Metric("gower", gower, copies=3),
    Metric("hamming", _hamming, ("matching", "hamm", "ha", "h")),
    Metric("haversine", _haversine, is_norm=True, copies=2),
    Metric("jaccard", functools.partial(_boolean, Finish.JACCARD), ("jacc", "ja", "j")),
    Metric("jensenshannon", _jensenshannon, ("js",)),
    Metric("mahalanobis", _mahalanobis, ("mahal", "mah"), copies=5),
    Metric("minkowski", _minkowski, ("pnorm", "mi", "m"), is_norm=True),
    Metric("nan_euclidean", nan_euclidean, copies=2),
    Metric("rogerstanimoto", functools.partial(_boolean, Finish.ROGERS_TANIMOTO)),
    Metric("russellrao", functools.partial(_boolean, Finish.RUSSELL_RAO)),
    Metric("seuclidean", _seuclidean, ("se", "s"), copies=5),
    Metric("sokalsneath", functools.partial(_boolean, Finish.SOKAL_SNEATH)),
    Metric("spearman", _spearman, is_norm=True, is_squared=True, copies=2),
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
