"""The cophenetic correlation of a tree, from a sample of its rows if it is large."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

import hclust_fast as hc

from ..._api.cells import grouped
from ..._api.cut import child_sizes
from ..._core.tools.dendrogram import pruned
from ..._distances.pooling import pool_to_points
from ..._distances.spec import DistanceSpec
from ..._inputs.methods import SINGLE
from ..._routes.distance_source import opened, read_request
from ..space import Space
from ..tables.table import Array
from .scores import Estimate, sample_rows

_FITTED_METRICS = ("gower", "mahalanobis", "seuclidean")  # which a sample would fit anew
_DRAW = 1000  # rows whose pairs are held at once
_ROWS_PER_TOP_BRANCH = 200  # of the sample
_RARE = 10  # rows of a branch that a plain sample can expect


def cophenetic_correlation(space: Space, Z: Array, sample: int | None) -> float:
    """Above `sample` rows, an `Estimate`."""
    rows = sample_rows(len(space), sample)
    if rows is not None and np.isfinite(Z[:, 2]).all() and _needs_strata(space, Z, len(rows)):
        return Estimate(_stratified(space, Z, len(rows)), len(rows))
    value = hc.cophenetic_correlation(
        Z, space.y(rows), space.metric, leaves=rows, workers=space.choices.workers,
        **space.arguments,
    )  # fmt: skip
    return value if rows is None else Estimate(value, len(rows))


def _needs_strata(space: Space, Z: Array, sample: int) -> bool:
    """A few far rows can carry much of the variance, and a plain sample would miss them."""
    smallest = child_sizes(Z)[:, -(sample // _ROWS_PER_TOP_BRANCH + 1) :].min()
    return space.metric in _FITTED_METRICS or bool(smallest * sample < _RARE * len(space))


def _stratified(space: Space, Z: Array, sample: int) -> float:
    """The weighted correlation over the pairs within some draws, of `sample` rows in all.

    The strata are the top branches. A pair weighs as many pairs as it stands for.
    """
    rng, count = np.random.default_rng(0), math.ceil(sample / _DRAW)
    size = sample // count
    strata = hc.cut(Z, max(size // 4, 1))
    sizes = np.bincount(strata)
    certain = sizes.clip(max=2)
    taken = certain + rng.multivariate_hypergeometric(sizes - certain, size - certain.sum())
    quotas = list(zip(np.split(grouped(strata), np.cumsum(sizes)[:-1]), taken, strict=True))
    draws = np.array([
        np.concatenate([rng.choice(members, quota, replace=False) for members, quota in quotas])
        for _ in range(count)
    ])  # fmt: skip
    is_pair = ~np.tri(size, dtype=bool)
    first, second = (np.repeat(np.arange(len(sizes)), taken)[side] for side in is_pair.nonzero())
    same = first == second
    weights = sizes[first] * (sizes[second] - same) / (taken[first] * (taken[second] - same))
    weights /= weights.sum()

    used, places = np.unique(draws, return_inverse=True)
    tree, covariance, units = pruned(Z, used), np.zeros((2, 2)), None
    with _distances_among(space, is_pair) as distances:
        for rows, leaves in zip(draws, places.reshape(draws.shape), strict=True):
            both = np.array([hc.cophenet(pruned(tree, leaves), workers=1), distances(rows)])
            if units is None:
                units = -np.frexp(both.max(axis=1, keepdims=True))[1]  # safe to square
            both = np.ldexp(both - both[:, :1], units)
            both -= np.einsum("ik,k->i", both, weights)[:, None]
            covariance += np.einsum("ik,jk->ij", both * weights, both)
    spread = math.sqrt(covariance[0, 0] * covariance[1, 1])
    return float(np.clip(covariance[0, 1] / spread, -1, 1)) if spread else math.nan


@contextmanager
def _distances_among(space: Space, is_pair: Array) -> Iterator[Callable[[Array], Array]]:
    """Gives the condensed distances of some rows, under the metric as fitted to all rows."""
    if space.distances is not None:
        yield lambda rows: y[is_pair] if (y := space.y(rows)).ndim == 2 else y
    elif space.metric not in _FITTED_METRICS:
        yield lambda rows: hc.pdist(space.y(rows), space.metric, workers=1, **space.arguments)
    else:
        job = read_request(space.y(), space.metric, 1, space.arguments)
        ones, each = np.ones(len(is_pair)), np.arange(len(is_pair))
        with opened(job) as (spec, _):
            assert isinstance(spec, DistanceSpec)
            yield lambda rows: pool_to_points(spec, SINGLE, rows, ones, each, rows)[is_pair]
