"""Measures of a grouping, and of the agreement of two."""

import math
from typing import Any, Self

import numpy as np

import hclust_fast as hc

from .space import Space
from .table import Array

SAMPLE = 10_000  # rows, for whatever takes all their pairs
_MOST_CENTRES = 5000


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


def sample_rows(count: int, most: int | None) -> Array | None:
    """The same on every call. None stands for all."""
    if most is None or count <= most:
        return None
    if most < 3:
        raise ValueError(f"sample must be at least 3 rows, or None for all; got {most}")
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def silhouettes(space: Space, labels: Array, rows: Array | None) -> Array:
    """For these rows. NaN for one in no cluster, and throughout without two clusters."""
    labels = labels if rows is None else labels[rows]
    if len(np.unique(labels[labels >= 0])) < 2:
        return np.full(len(labels), np.nan)
    workers = space.choices.workers
    return hc.silhouette(space.y(rows), labels, space.metric, workers=workers, **space.arguments)


def mean_silhouette(space: Space, labels: Array, rows: Array | None) -> float:
    widths = silhouettes(space, labels, rows)
    return math.nan if np.isnan(widths).all() else float(np.nanmean(widths))


def means_by(labels: Array, values: Array, groups: int) -> Array:
    """A row for each label from 0, over the values that are not missing."""
    means = np.empty((groups, values.shape[1]))
    places, sizes = labels + 1, np.bincount(labels + 1, minlength=groups + 1)
    for column, mean in zip(values.T, means.T, strict=True):
        is_gap = np.isnan(column)
        counts = sizes - np.bincount(places[is_gap], minlength=groups + 1)
        totals = np.bincount(
            places, np.where(is_gap, 0, column) if is_gap.any() else column, groups + 1
        )
        mean[:] = np.divide(totals, counts, np.full(groups + 1, np.nan), where=counts > 0)[1:]
    return means


def centre_scores(points: Array | None, labels: Array) -> tuple[float, float]:
    """Calinski-Harabasz and Davies-Bouldin, or NaN where they are undefined."""
    k = int(labels.max()) + 1
    if points is None or k < 2:
        return math.nan, math.nan
    if labels.min() < 0:
        points, labels = points[labels >= 0], labels[labels >= 0]
    sizes, centres = np.bincount(labels), means_by(labels, points, k)
    gaps = points - centres.take(labels, axis=0)
    squares = np.einsum("ij,ij->i", gaps, gaps)
    between = np.average(np.square(centres - np.average(centres, 0, sizes)).sum(axis=1), 0, sizes)
    scatter = np.bincount(labels, np.sqrt(squares)) / sizes
    with np.errstate(divide="ignore", invalid="ignore"):
        harabasz = between / squares.mean() * (len(labels) - k) / (k - 1)
        if k > _MOST_CENTRES:
            return float(harabasz), math.nan
        first, second = np.triu_indices(k, 1)
        ratios = np.nan_to_num(
            (scatter[first] + scatter[second]) / hc.pdist(centres), nan=np.inf, posinf=np.inf
        )
    worst = np.zeros(k)
    for side in (first, second):
        np.maximum.at(worst, side, ratios)
    return float(harabasz), float(worst.mean())


def overlaps(a: Array, b: Array) -> tuple[Array, Array, Array]:
    """The pairs of labels that occur together, and how often."""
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
    """1 for the same grouping, and about 0 by chance. The rows labelled -1 count as a group."""
    both, in_a, in_b = (
        int((counts * (counts - 1)).sum())
        for counts in (overlaps(a, b)[2], np.bincount(a + 1), np.bincount(b + 1))
    )
    if both == in_a == in_b:
        return 1.0
    chance = in_a * in_b / (len(a) * (len(a) - 1))
    return (both - chance) / ((in_a + in_b) / 2 - chance)


def best_jaccard(a: Array, b: Array, groups: int) -> Array:
    """For each cluster of `a`, its best match in `b`. NaN for one without rows."""
    in_a, in_b, shared = overlaps(a, b)
    sizes, others = np.bincount(a + 1, minlength=groups + 1), np.bincount(b + 1)
    best = np.where(sizes > 0, 0.0, np.nan)
    np.maximum.at(
        best, in_a + 1, (in_b >= 0) * shared / (sizes[in_a + 1] + others[in_b + 1] - shared)
    )
    return best[1:]


def renamed_like(old: Array, new: Array) -> Array:
    """`new`, with clusters named after old ones, from the largest overlap down."""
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
