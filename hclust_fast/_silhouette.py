"""How much nearer each observation is to its own cluster than to the next one."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array, Floats, as_array
from ._core.matrix import Matrix
from ._distance_source import opened, read_job
from ._filling import UndefinedDistance, pair_work
from ._methods import AVERAGE
from ._metrics.function import MetricFunction
from ._recipe import Recipe
from ._routes.pooling import pool_to_points
from ._team import LONGEST_TASK

_MOST_MEANS = 1 << 21  # held by one task


def silhouette(
    y: ArrayLike,
    labels: ArrayLike,
    metric: str | MetricFunction | None = None,
    *,
    workers: int | None = None,
    **metric_args: Any,
) -> Floats:
    """(b - a) / max(a, b) for each observation, from -1 to 1.

    a is its mean distance to the others of its cluster, and b the least mean distance to another
    cluster. `y` and `metric` are as for `linkage`; no matrix is built from observations. An
    observation alone in its cluster gets 0. One labelled -1 is in no cluster, and gets NaN.

    Examples
    --------
    >>> silhouette([[0], [1], [10], [11]], [0, 0, 1, 1]).round(3)
    array([0.905, 0.895, 0.895, 0.905])
    """
    job = read_job(y, metric, workers, metric_args)
    codes = _read_labels(labels, job.size)
    order = np.argsort(codes, kind="stable")[np.count_nonzero(codes < 0) :]
    sizes = np.bincount(codes[order])
    with opened(job) as (source, team):
        if isinstance(source, Matrix):
            means = _means_from_matrix(source, codes, sizes)
            widths = _widths(means[:, order], codes[order], sizes)
        else:
            step = min(_MOST_MEANS // len(sizes), LONGEST_TASK // (len(order) * pair_work(source)))
            step = max(min(step, len(order) // 8) // 32, 1) * 32
            task = partial(_widths_from_points, source, order, codes[order], sizes)
            widths = np.concatenate(team.split(task, len(order), step))
    result = np.full(job.size, np.nan)
    result[order] = widths
    return result


def _read_labels(labels: ArrayLike, count: int) -> Array:
    """Codes from 0, and -1 for no cluster."""
    array = as_array(labels, "labels")
    if array.shape != (count,):
        raise ValueError(f"labels must have shape ({count},), not {array.shape}")
    try:
        is_missing, is_listed = (array != array), array != -1
        if is_missing.any():
            raise ValueError(f"the label of row {is_missing.argmax()} is missing")
        codes = np.full(count, -1)
        names, codes[is_listed] = np.unique(array[is_listed], return_inverse=True)
    except TypeError:
        raise TypeError("labels must be all numbers or all text, with none missing") from None
    if len(names) < 2:
        raise ValueError(f"silhouette needs at least 2 clusters, but labels has {len(names)}")
    return codes


def _means_from_matrix(matrix: Matrix, codes: Array, sizes: Array) -> Floats:
    means = np.zeros((len(sizes) + 1, matrix.size))  # the last row is for no cluster
    shares, step = np.append(1 / sizes, 0)[codes], _MOST_MEANS * 8 // matrix.size + 1
    groups = codes % len(means)
    for start in range(0, matrix.size, step):
        matrix.pool_by_group(groups, shares, means, start, min(start + step, matrix.size))
    return means[:-1]


def _widths_from_points(
    recipe: Recipe, order: Array, codes: Array, sizes: Array, start: int, stop: int, worker: int
) -> Floats:
    firsts, columns = np.cumsum(sizes) - sizes, order[start:stop]
    means = pool_to_points(recipe, AVERAGE, order, 1 / sizes[codes], firsts, columns, start)
    if not np.isfinite(means).all():
        place = start + int(np.isfinite(means).all(axis=0).argmin())
        ones, each = np.ones(len(order)), np.arange(len(order))
        row = pool_to_points(recipe, AVERAGE, order, ones, each, order[place : place + 1], place)
        raise UndefinedDistance(order[place], order[np.isfinite(row).argmin()])
    return _widths(means, codes[start:stop], sizes)


def _widths(means: Floats, codes: Array, sizes: Array) -> Floats:
    """`means` has a row for each cluster, in which an observation counts as 0 from itself."""
    own, others = (codes, np.arange(len(codes))), sizes[codes] - 1
    within = means[own].clip(0) * (sizes[codes] / others.clip(1))
    means[own] = np.inf
    between = means.min(axis=0).clip(0)
    with np.errstate(invalid="ignore", divide="ignore"):
        widths = np.where(within < between, 1 - within / between, between / within - 1)
    return np.where((others > 0) & (within != between), widths, 0.0)
