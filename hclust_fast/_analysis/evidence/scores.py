"""Measures of a grouping, and of the agreement of two."""

import math
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from ..._api.cells import grouped
from ..._api.pdist import pdist
from ..._api.silhouette import silhouettes
from ..._inputs.sparse import is_sparse
from ..._routes.distance_source import read_request
from ..coordinates import Coordinates
from ..fitted import Cut
from ..space import Form, Space
from ..tables.table import Array

SAMPLE = 10_000  # rows, for whatever takes all their pairs
_LEAST_SCORED = 400  # rows, enough to tell how much their silhouettes vary
_STANDARD_ERROR, _NEAR_ENOUGH = 0.01, 0.0125  # the second is not worth another pass
_FROM_EACH_CLUSTER = 5  # rows
_MOST_CENTRES = 5000
_BLOCK_CELLS = 1 << 17

Sample = int | Literal["auto"] | None


class Estimate(float):
    """A figure that was computed on `sample` of the rows, and says so."""

    sample: int

    def __new__(cls, value: float, sample: int) -> Self:
        estimate = super().__new__(cls, value)
        estimate.sample = sample
        return estimate

    def __getnewargs__(self) -> Any:
        return float(self), self.sample

    def __repr__(self) -> str:
        return f"{float(self)!r} (on a sample of {self.sample:,} rows)"


def score_table(cut: Cut, sample: Sample) -> pd.Series:
    """Score one cut by its silhouette and by the two indices of its centres."""
    space = cut.fit.space
    (silhouette,), scored = mean_silhouettes(space, [cut.labels], sample)
    ((harabasz, bouldin),) = centre_scores(space.coordinates, [cut.labels])
    found = {"silhouette": silhouette, "calinski_harabasz": harabasz, "davies_bouldin": bouldin}
    return pd.Series(found | ({} if scored is None else {"silhouette_sample": scored}))


def is_sampled(count: int, most: int) -> bool:
    """Check the size of a sample, and say whether it leaves any of `count` rows out."""
    if not isinstance(most, int | np.integer) or most < min(3, count):
        raise ValueError(f"sample must be at least 3 rows, or None for all; got {most!r}")
    return bool(count > most)


def sample_of_clusters(labels: Array, most: int | None, min_size: int | None) -> Array | None:
    """Draw rows in which a refit can find every cluster again. None stands for all.

    Each cluster gives five rows or `min_size`, even if that makes more than `most` in all.
    """
    if most is None or not is_sampled(len(labels), most):
        return None
    shuffled = np.random.default_rng(0).permutation(len(labels))
    order, sizes = shuffled[grouped(labels[shuffled] + 1)], np.bincount(labels + 1)
    ranks = np.arange(len(labels)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    is_taken = np.zeros(len(labels), bool)
    is_taken[order[ranks < max(_FROM_EACH_CLUSTER, min_size or 0)]] = True
    is_taken[shuffled[~is_taken[shuffled]][: max(most - int(is_taken.sum()), 0)]] = True
    return None if is_taken.all() else np.flatnonzero(is_taken)


def mean_silhouettes(
    space: Space, cuts: Sequence[Array], sample: Sample
) -> tuple[Array, int | None]:
    """Give each cut's mean silhouette, and the number of rows scored unless it is all of them.

    Sampled rows are scored against all rows. "auto" first takes as many distances as `SAMPLE` rows
    have among themselves, and then as many more rows as the standard error calls for (Stein's
    two-stage sampling). A cut without two clusters gets NaN.
    """
    space.refuse("silhouettes", Form.PAIRS)
    means = np.full(len(cuts), np.nan)
    places = [place for place, labels in enumerate(cuts) if labels.max() > 0]
    if not places:
        return means, None
    cuts = [cuts[place] for place in places]
    labelled = np.flatnonzero(np.logical_or.reduce([labels >= 0 for labels in cuts]))
    if sample != "auto":
        first = most = sample
    elif callable(space.metric):  # which is called on every pair anyway
        first = most = None
    else:
        first, most = max(SAMPLE**2 // len(labelled), _LEAST_SCORED), SAMPLE
    if first is None or most is None or not is_sampled(len(labelled), first):
        widths, scored = _widths(space, cuts, None), None
    else:
        rows = np.random.default_rng(0).choice(labelled, most, replace=False)
        widths = _sampled_widths(space, cuts, rows[:first])
        if (scored := min(_rows_needed(widths), most)) > first:
            widths = np.hstack([widths, _sampled_widths(space, cuts, rows[first:scored])])
    means[places] = np.ma.masked_invalid(widths).mean(axis=1).filled(np.nan)
    return means, scored


def _rows_needed(widths: Array) -> int:
    """Estimate how many rows meet the standard error under every cut. NaN does not count."""
    known = np.ma.masked_invalid(widths)
    squared_errors = (known.var(axis=1, ddof=1) / known.count(axis=1)).filled(1)
    error, rows = math.sqrt(squared_errors.max()), len(widths.T)
    return rows if error <= _NEAR_ENOUGH else math.ceil(rows * (error / _STANDARD_ERROR) ** 2)


def _sampled_widths(space: Space, cuts: Sequence[Array], rows: Array) -> Array:
    """Spare the distances of rows that are alone under every cut, whose width is 0."""
    widths = np.array([np.where(labels[rows] < 0, np.nan, 0) for labels in cuts])
    sizes = [np.bincount(labels + 1)[labels[rows] + 1] * (labels[rows] >= 0) for labels in cuts]
    if (has_company := np.max(sizes, axis=0) > 1).any():
        widths[:, has_company] = _widths(space, cuts, rows[has_company])
    return widths


def _widths(space: Space, cuts: Sequence[Array], rows: Array | None) -> Array:
    """Compute the silhouette widths of some rows, or of all, under each cut."""
    y = space.points if space.distances is None else space.distances
    request = read_request(y, space.metric, space.choices.workers, space.arguments)
    if space.distances is not None and space.rows is not None:
        # Rows that were left out stay in the matrix, in no cluster, which saves a copy of it.
        padded = np.full((len(cuts), request.n), -1)
        padded[:, space.rows] = cuts
        cuts, rows = list(padded), None if rows is None else space.rows[rows]
    return silhouettes(request, cuts, rows)


def means_by(labels: Array, values: Any, groups: int) -> Array:
    """Average the values that are not missing, giving one row for each label from 0."""
    if is_sparse(values):
        entries, totals = values.tocoo(), np.zeros((groups + 1, values.shape[1]))
        np.add.at(totals, (labels[entries.row] + 1, entries.col), entries.data)
        return np.asarray(totals[1:] / np.bincount(labels + 1, minlength=groups + 1)[1:, None])
    means, step = np.empty((values.shape[1], groups)).T, _BLOCK_CELLS // len(values) + 1
    places, sizes = labels + 1, np.bincount(labels + 1, minlength=groups + 1)
    for start in range(0, values.shape[1], step):
        columns = values[:, start : start + step].T
        bins, cells = len(columns) * (groups + 1), columns.ravel()
        keys = places if step == 1 else np.add.outer(range(0, bins, groups + 1), places).ravel()
        is_missing = np.isnan(cells)
        counts = np.tile(sizes, len(columns)) - np.bincount(keys[is_missing], minlength=bins)
        known = np.where(is_missing, 0, cells) if is_missing.any() else cells
        totals = np.bincount(keys, known, bins)
        found = np.divide(totals, counts, np.full(bins, np.nan), where=counts > 0)
        means[:, start : start + step] = found.reshape(-1, groups + 1).T[1:]
    return means


def modes_by(labels: Array, codes: Array, groups: int) -> Array:
    """Give the most common code of each label from 0, or -1 where all are missing."""
    is_known, modes = ~np.isnan(codes) & (labels >= 0), np.full(groups, -1)
    if is_known.any():
        clusters, found, counts = overlaps(labels[is_known], codes[is_known].astype(np.intp))
        order = np.lexsort((-counts, clusters))
        present, firsts = np.unique(clusters[order], return_index=True)
        modes[present] = found[order[firsts]]
    return modes


def centre_scores(points: Coordinates | None, cuts: Sequence[Array]) -> list[tuple[float, float]]:
    """Give each cut's Calinski-Harabasz and Davies-Bouldin indices, which are NaN if undefined."""
    sums = [_SumsOfSquares(labels) if points and labels.max() > 0 else None for labels in cuts]
    for _, columns in points if points and any(sums) else ():
        for each in filter(None, sums):
            each.add(columns)
    return [(each.harabasz(), each.bouldin()) if each else (math.nan, math.nan) for each in sums]


class _SumsOfSquares:
    """Those of one cut, to which each column adds its part."""

    def __init__(self, labels: Array) -> None:
        self.rows = labels >= 0 if labels.min() < 0 else slice(None)
        self.labels = labels[self.rows]
        self.sizes = np.bincount(self.labels)
        self.within, self.between = np.zeros(len(self.labels)), 0.0  # the first by row
        self.centres: list[Array] = []

    def add(self, columns: Array) -> None:
        columns = columns[:, self.rows]
        centres = means_by(self.labels, columns.T, len(self.sizes)).T
        differences = centres.take(self.labels, axis=1)
        differences -= columns
        self.within += np.einsum("ij,ij->j", differences, differences)
        apart = centres - columns.mean(axis=1, keepdims=True)
        self.between += (np.einsum("ij,ij->j", apart, apart) * self.sizes).sum()
        if len(self.sizes) <= _MOST_CENTRES:
            self.centres.append(centres)

    def harabasz(self) -> float:
        count, k = len(self.labels), len(self.sizes)
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(self.between / self.within.sum() * (count - k) / (k - 1))

    def bouldin(self) -> float:
        if not self.centres:
            return math.nan
        scatter = np.bincount(self.labels, np.sqrt(self.within)) / self.sizes
        first, second = np.triu_indices(len(scatter), 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = (scatter[first] + scatter[second]) / pdist(np.vstack(self.centres).T)
        ratios[np.isnan(ratios)] = np.inf  # two clusters that are the same point
        worst = np.zeros(len(scatter))
        for side in (first, second):
            np.maximum.at(worst, side, ratios)
        return float(worst.mean())


def overlaps(a: Array, b: Array) -> tuple[Array, Array, Array]:
    """Give the sparse contingency table: the pairs of labels that occur, and how often."""
    width = int(b.max()) + 2
    codes = (a + 1) * width + b + 1
    if (a.max() + 2) * width <= 4 * len(a):
        counts = np.bincount(codes)
        codes = np.flatnonzero(counts)
        counts = counts[codes]
    else:
        codes, counts = np.unique(codes, return_counts=True)
    return codes // width - 1, codes % width - 1, counts


def adjusted_rand(a: Array, b: Array) -> float:
    """Compute Hubert and Arabie's adjusted Rand index. The rows labelled -1 count as a group."""
    both, in_a, in_b = (
        int((counts * (counts - 1)).sum())
        for counts in (overlaps(a, b)[2], np.bincount(a + 1), np.bincount(b + 1))
    )
    if both == in_a == in_b:
        return 1.0
    chance = in_a * in_b / (len(a) * (len(a) - 1))
    return (both - chance) / ((in_a + in_b) / 2 - chance)


def best_jaccard(a: Array, b: Array, groups: int) -> Array:
    """Give each cluster of `a` its highest Jaccard index in `b`, or NaN if it has no rows."""
    in_a, in_b, shared = overlaps(a, b)
    sizes, others = np.bincount(a + 1, minlength=groups + 1), np.bincount(b + 1)
    best = np.where(sizes > 0, 0.0, np.nan)
    unions = sizes[in_a + 1] + others[in_b + 1] - shared
    np.maximum.at(best, in_a + 1, (in_b >= 0) * shared / unions)
    return best[1:]


def renamed_like(old: Array, new: Array) -> Array:
    """Rename the clusters of `new` after those of `old`, from the largest overlap down."""
    in_old, in_new, shared = overlaps(old, new)
    names, taken = {-1: -1}, {-1}
    order = np.argsort(-shared, kind="stable")
    for before, after in zip(in_old[order].tolist(), in_new[order].tolist(), strict=True):
        if after not in names and before not in taken:
            names[after] = before
            taken.add(before)
    unused = iter(range(int(old.max()) + 1, 2 * len(old) + 1))
    table = [names[label] if label in names else next(unused) for label in range(new.max() + 1)]
    renamed: Array = np.array([*table, -1])[new]
    return renamed
