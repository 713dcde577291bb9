"""The cophenetic correlation of a tree, from a sample of its rows if it is large."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from ..._api.cells import grouped
from ..._api.cophenet import cophenet, cophenetic_correlation
from ..._api.cut import child_sizes, cut
from ..._api.pdist import pdist
from ..._core.formulas.linkages import Linkage
from ..._core.tools.dendrogram import pruned
from ..._distances.pooling import pool_to_points
from ..._distances.spec import DistanceSpec
from ..._routes.distance_source import opened, read_request
from ..space import Form, Space
from ..tables.table import Array
from .scores import Estimate, is_sampled

_DRAW = 1000  # rows whose pairs are held at once
_ROWS_PER_TOP_BRANCH = 200  # of the sample
_RARE = 10  # rows of a branch that a plain sample can expect


def correlation(space: Space, Z: Array, sample: int | None) -> float:
    """Compute the cophenetic correlation. Above `sample` rows, it is an `Estimate`."""
    space.refuse("the cophenetic correlation", Form.PAIRS)
    rows = None
    if sample is not None and is_sampled(len(space), sample):
        if np.isfinite(Z[:, 2]).all() and _needs_strata(space, Z, int(sample)):
            return Estimate(_stratified(space, Z, int(sample)), int(sample))
        rows = np.sort(np.random.default_rng(0).choice(len(space), sample, replace=False))
    value = cophenetic_correlation(
        Z,
        space.y(rows),
        space.metric,
        leaves=rows,
        workers=space.choices.workers,
        **space.arguments,
    )
    return value if rows is None else Estimate(value, len(rows))


def _needs_strata(space: Space, Z: Array, sample: int) -> bool:
    """Say whether a plain sample would refit the metric, or miss a few far rows.

    Such rows can carry much of the variance.
    """
    smallest = child_sizes(Z)[:, -(sample // _ROWS_PER_TOP_BRANCH + 1) :].min()
    return space.choices.traits.is_fitted or bool(smallest * sample < _RARE * len(space))


def _stratified(space: Space, Z: Array, sample: int) -> float:
    """Compute the weighted correlation over the pairs within some draws, of `sample` rows in all.

    The strata are the top branches. A pair weighs as many pairs as it stands for.
    """
    rng, count = np.random.default_rng(0), math.ceil(sample / _DRAW)
    size = sample // count
    strata = cut(Z, max(size // 4, 1))
    sizes = np.bincount(strata)
    certain = sizes.clip(max=2)
    taken = certain + rng.multivariate_hypergeometric(sizes - certain, int(size - certain.sum()))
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
            both = np.array([cophenet(pruned(tree, leaves), workers=1), distances(rows)])
            if units is None:
                units = -np.frexp(both.max(axis=1, keepdims=True))[1]  # safe to square
            both = np.ldexp(both - both[:, :1], units)
            both -= np.einsum("ik,k->i", both, weights)[:, None]
            covariance += np.einsum("ik,jk->ij", both * weights, both)
    spread = math.sqrt(covariance[0, 0] * covariance[1, 1])
    return float(np.clip(covariance[0, 1] / spread, -1, 1)) if spread else math.nan


@contextmanager
def _distances_among(space: Space, is_pair: Array) -> Iterator[Callable[[Array], Array]]:
    """Yield a function from rows to their condensed distances, as fitted to all rows."""
    if space.distances is not None:
        yield lambda rows: y[is_pair] if (y := space.y(rows)).ndim == 2 else y
    elif not space.choices.traits.is_fitted:
        yield lambda rows: pdist(space.y(rows), space.metric, workers=1, **space.arguments)
    else:
        request = read_request(space.y(), space.metric, 1, space.arguments)
        # Each row is a group of its own, so its least distance to another is their distance.
        ones, each = np.ones(len(is_pair)), np.arange(len(is_pair))
        with opened(request) as (spec, _):
            assert isinstance(spec, DistanceSpec)
            yield lambda rows: pool_to_points(spec, Linkage.SINGLE, rows, ones, each, rows)[is_pair]
