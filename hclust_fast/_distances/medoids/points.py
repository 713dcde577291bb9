"""The sums of a spec's points. In a large cluster, most are ruled out without being computed.

Let f(i) be the sum over j of s_j d(i, j), for shares s that add up to W. Let y be the points less
their weighted mean, q = |y|^2, and E the weighted mean over j.

1. The squared distances from point i have the mean m_i = q_i + E q. So where the distance is a
   squared one, as under cosine, f(i) is a multiple of m_i and no pair is needed.
2. They have the variance v_i = E (q - E q)^2 - 4 y_i . E q y + 4 y_i . (E y y^T) y_i. By Hölder's
   inequality, the Euclidean distance has f(i) >= W m_i^(3/2) / (m_i^2 + v_i)^(1/2). This bound is
   tight in many dimensions, where distances vary little.
3. By the triangle inequality, f(j) >= |f(i) - W d(i, j)|. This bound is tight in few dimensions.
4. The cityblock distance adds up over the features, and sorting one gives all of its sums.

For 3, see Newling and Fleuret (2017), A sub-quadratic exact medoid algorithm, AISTATS.
"""

from collections.abc import Iterator

import numpy as np

from ..._core.distances.cluster_sums import PointSums
from ..._core.formulas.linkages import Linkage
from ..._core.formulas.metrics import Finish, Term
from ..._inputs.arrays import Array, Floats, squared_lengths
from ..._runtime.thread_pool import ThreadPool
from ..fill import UndefinedDistance, band_of, pair_work
from ..pooling import pool_to_points
from ..spec import DistanceSpec
from .clusters import Clusters, block_side

_SQUARED = ((Term.SQUARED_DIFFERENCE, Finish.SUM), (Term.SQUARED_DIFFERENCE, Finish.MEAN))
_EUCLIDEAN = (Term.SQUARED_DIFFERENCE, Finish.ROOT)
_CITYBLOCK = (Term.DIFFERENCE, Finish.SUM)
_OBEY_TRIANGLE_INEQUALITY = (
    _EUCLIDEAN,
    (Term.SQUARED_DIFFERENCE, Finish.ARC),
    _CITYBLOCK,
    (Term.LARGEST_DIFFERENCE, Finish.SUM),
)
_MARGIN = 1e-9  # far above the rounding of a bound
_BOUNDS_FROM = 2048  # members
_PIVOTS = 64  # whose sums are computed together
_ENTRIES_AT_A_TIME = 1 << 17
_COST_OF_CENTRING = 100  # cheap terms for each entry
_MOMENTS_UP_TO = 1024  # features
_MEMBERS_PER_FEATURE = 16  # for 2 and 4 to cost little beside all pairs
_SORTED_TOGETHER = 8  # features


def search_memory(n: int, features: int) -> int:
    """The bytes for the blocks and the moments of one large cluster."""
    if n <= block_side(features * 200):  # under the costliest term
        return 0
    moments = min(features, _MOMENTS_UP_TO, n // _MEMBERS_PER_FEATURE) ** 2
    return 8 * (4 * min(_ENTRIES_AT_A_TIME, n * (features + _PIVOTS)) + 8 * features + 2 * moments)


def sums_of_points(spec: DistanceSpec, clusters: Clusters, threads: ThreadPool) -> Floats:
    """The sums, up to a factor for each cluster; infinite for an item that was ruled out."""
    kind, cost = (spec.term, spec.finish), pair_work(spec)
    is_squared = kind in _SQUARED and spec.error_bounds is None
    if is_squared:
        least = max(block_side(cost), 2 * _COST_OF_CENTRING * spec.points.features // cost)
    else:
        least = _BOUNDS_FROM if kind in _OBEY_TRIANGLE_INEQUALITY else len(clusters.rows)
    is_large, sums = clusters.sizes > least, np.zeros((2, len(clusters.rows)))
    if not is_large.all():
        some = np.repeat(~is_large, clusters.sizes)
        small = Clusters(clusters.rows[some], clusters.shares[some], clusters.sizes[~is_large])
        sums[0, some] = _sum_pairs(spec, small, threads)
    for start, size in zip(clusters.starts[is_large], clusters.sizes[is_large], strict=True):
        items = slice(start, start + size)
        rows, shares = clusters.rows[items], clusters.shares[items]
        if is_squared:
            sums[0, items] = _Moments(spec.take(rows), shares).mean_squares()
        else:
            sums[0, items] = _search(spec, rows, shares, threads)
    return sums


def _sum_pairs(
    spec: DistanceSpec, clusters: Clusters, threads: ThreadPool, wanted: int | None = None
) -> Floats:
    rows, ends = clusters.rows, clusters.ends
    kernel = PointSums(spec.take(rows), clusters.shares, ends)
    sums: Floats = clusters.sum_pairs(kernel.sum_block, pair_work(spec), threads, wanted)[0]
    for item in np.flatnonzero(~np.isfinite(sums)):
        later = rows[item : ends[item]]
        if fault := band_of(spec.take(later), 0, 1)[1]:
            raise UndefinedDistance(*later[list(fault)])
    return sums


def _search(spec: DistanceSpec, rows: Array, shares: Floats, threads: ThreadPool) -> Floats:
    """For one cluster, a few pivots at a time for as long as they rule out enough others."""
    count, features = len(rows), spec.points.features
    sums, bounds, left = np.full(count, np.inf), np.zeros(count), np.arange(count)
    if spec.error_bounds is None and features <= count // _MEMBERS_PER_FEATURE:
        if (spec.term, spec.finish) == _CITYBLOCK:
            bounds = _cityblock_sums(spec.take(rows), shares)
        elif (spec.term, spec.finish) == _EUCLIDEAN and features <= _MOMENTS_UP_TO:
            bounds = _Moments(spec.take(rows), shares).least_means() * shares.sum()

    def compute(items: Array) -> None:
        order = np.append(items, np.delete(np.arange(count), items))
        cluster = Clusters(rows[order], shares[order], np.array([count]))
        sums[items] = _sum_pairs(spec, cluster, threads, len(items))

    def still_open(items: Array) -> Array:
        is_open: Array = (bounds[items] <= sums.min() * (1 + _MARGIN)) & (sums[items] == np.inf)
        return items[is_open]

    def apply(pivots: Array, total: float, items: Array) -> None:
        """Bound 3. An item that is equal to a pivot has its sum."""
        each, known = np.arange(len(pivots)), sums[pivots, None]
        distances = pool_to_points(
            spec, Linkage.AVERAGE, rows[pivots], np.full(len(pivots), total), each, rows[items]
        )
        is_copy = distances.min(axis=0) == 0
        sums[items[is_copy]] = known[distances[:, is_copy].argmin(axis=0), 0]
        found = (abs(distances - known) - 2 * _MARGIN * known).max(axis=0)
        bounds[items] = np.maximum(bounds[items], found)

    while len(left) > 2 * _PIVOTS:
        # The lowest bounds promise a low sum, and the others are spread over the cluster.
        lowest = left[np.argpartition(bounds[left], _PIVOTS // 4)[: _PIVOTS // 4]]
        others = np.setdiff1d(left[:: len(left) // _PIVOTS], lowest)
        pivots, before = np.append(lowest, others[: _PIVOTS - len(lowest)]), len(left)
        compute(pivots)
        left = still_open(left)
        step, total = _ENTRIES_AT_A_TIME // _PIVOTS, float(shares.sum())
        for start in range(0, len(left), step):
            apply(pivots, total, left[start : start + step])
        left = still_open(left)
        if before - len(left) < 2 * _PIVOTS:
            break
    if len(left):
        compute(left)
    return sums


def _cityblock_sums(spec: DistanceSpec, shares: Floats) -> Floats:
    """The sums of 4, or 0 where they overflow. Each gap counts for the shares on its far side."""
    count, features = len(shares), spec.points.features
    sums, step = np.zeros(count), _ENTRIES_AT_A_TIME // features + 1
    weights = np.ones(features) if spec.weights is None else spec.weights
    for first in range(0, features, _SORTED_TOGETHER):
        some = slice(first, first + _SORTED_TOGETHER)
        columns = np.empty((len(weights[some]), count))
        for start in range(0, count, step):
            block = spec.points.take(np.arange(start, min(start + step, count))).dense()
            columns[:, start : start + step] = block[:, some].T
        for values, weight in zip(columns, weights[some], strict=True):
            order = values.argsort()
            ordered, part = shares[order], np.zeros(count)
            with np.errstate(over="ignore", invalid="ignore"):
                gaps = np.diff(values[order]) * weight
                part[1:] = (gaps * ordered[:-1].cumsum()).cumsum()
                part[-2::-1] += (gaps[::-1] * ordered[:0:-1].cumsum()).cumsum()
                sums[order] += part
    return np.where(np.isfinite(sums), sums, 0)


class _Moments:
    """Of one cluster's points, in the notation of the module's docstring."""

    def __init__(self, spec: DistanceSpec, shares: Floats) -> None:
        self.spec, self.shares = spec, shares / shares.sum()
        # A member is taken off first, so that points far from the origin keep their digits.
        self.anchor = spec.points.take(shares.argmax(keepdims=True)).dense()[0]
        self.mean = np.zeros(len(self.anchor))
        self.mean = sum((s @ y for _, s, y in self._centred()), self.mean)

    def _centred(self) -> Iterator[tuple[slice, Floats, Floats]]:
        """Some items at a time, with their shares and y."""
        count, step = len(self.shares), _ENTRIES_AT_A_TIME // len(self.anchor) + 1
        for start in range(0, count, step):
            y = self.spec.points.take(np.arange(start, min(start + step, count))).dense()
            y -= self.anchor
            if self.spec.weights is not None:
                y *= np.sqrt(self.spec.weights)
            y -= self.mean
            yield slice(start, start + step), self.shares[start : start + step], y

    def mean_squares(self) -> Floats:
        """The m of 1."""
        q = np.concatenate([squared_lengths(y) for _, _, y in self._centred()])
        means: Floats = q + (self.shares * q).sum()
        return means

    def least_means(self) -> Floats:
        """The bound of 2 on f / W."""
        means = self.mean_squares()
        unit = float((self.shares * means).sum()) / 2  # E q, in which the squares cannot overflow
        if unit * 1e100 <= means.max():  # all are equal, or the weights are too far apart
            return np.zeros(len(means))
        means /= unit
        skew, scatter = np.zeros(len(self.anchor)), np.zeros((len(self.anchor),) * 2)
        for items, shares, y in self._centred():
            y *= np.sqrt(shares / unit)[:, None]
            skew += ((means[items] - 1) * np.sqrt(shares)) @ y
            scatter += y.T @ y
        variances = np.full(len(means), (self.shares * (means - 2) ** 2).sum())
        for items, _, y in self._centred():
            y /= np.sqrt(unit)
            variances[items] += 4 * np.einsum("ij,ij->i", y @ scatter - skew, y)
        bounds: Floats = np.sqrt(means**3 / (means**2 + variances.clip(0))) * np.sqrt(unit)
        return bounds
