"""How far two trees of the same leaves agree, and the orders of leaves that show it best."""

import math

import numpy as np

from ..._api.cut import child_sizes
from ..._core.distances.matrix import Matrix
from ..._core.tools.cophenetic import Cophenetic
from ..._core.tools.two_trees import BranchTable, face
from ..._runtime.thread_pool import ThreadPool
from ..tables.table import Array

_BAND_ENTRIES = 1 << 18
_MOST_STARTS, _LEAVES_OVER_STARTS = 200, 1_000_000
_MOST_TURNS = 20


def cophenetic(a: Array, b: Array, threads: ThreadPool) -> float:
    """Correlate the heights at which each pair of leaves meets in the two trees."""
    return _over_pairs(a, a[:, 2], b, b[:, 2], threads)


def baker_gamma(a: Array, b: Array, threads: ThreadPool) -> float:
    """Correlate the ranks of the merges at which each pair meets. A merge's pairs tie."""
    in_a, in_b = (pairs.cumsum() - pairs / 2 for pairs in map(_pairs, (a, b)))
    return _over_pairs(a, in_a, b, in_b, threads)


def _pairs(Z: Array) -> Array:
    return np.asarray(np.multiply(*child_sizes(Z)))


def _over_pairs(a: Array, in_a: Array, b: Array, in_b: Array, threads: ThreadPool) -> float:
    """Correlate, over the pairs of leaves, two values of the merges at which they meet."""
    if not (np.ptp(in_a) and np.ptp(in_b)):
        return math.nan
    first, second = Cophenetic(a, _standardised(a, in_a)), Cophenetic(b, _standardised(b, in_b))
    count = len(a) + 1

    def products(start: int, stop: int, worker: int) -> float:
        if worker == 0:
            threads.report(1 - (1 - start / count) ** 2)
        band = Matrix.band(count, start, stop)
        first.write(band, start, stop, worker)
        return second.moments(band, 1, 0, start, stop)[2]

    total = math.fsum(threads.split(products, count - 1, _BAND_ENTRIES // count + 1))
    return min(max(total, -1.0), 1.0)


def _standardised(Z: Array, values: Array) -> Array:
    """Give the values, over all pairs, a sum of 0 and a sum of squares of 1."""
    values, pairs = (values - values.min()) / np.ptp(values), _pairs(Z)
    values -= np.average(values, weights=pairs)
    return np.asarray(values / math.sqrt((pairs * values**2).sum()))


def is_shared(Z: Array, other: Array) -> Array:
    """Flag the merges whose leaves are also a branch of the other tree."""
    counts = np.zeros(len(Z), np.intp)
    BranchTable(Z).count(other, counts)
    return counts > 0


def untangled(a: Array, b: Array) -> tuple[Array, Array]:
    """Swap children, so that each leaf is at nearly the same place in both trees.

    Each tree in turn takes the order with the least sum of squared shifts from the other's. That
    ends in a local minimum, so the best of several starts is kept.
    """
    a, b, count = a.copy(), b.copy(), len(a) + 1
    rng, best, least = np.random.default_rng(0), (a, b), math.inf
    right = face(b, np.zeros(count, np.intp))
    for _ in range(max(min(_MOST_STARTS, _LEAVES_OVER_STARTS // count), 1)):
        for _ in range(_MOST_TURNS):
            before, right = right, face(b, left := face(a, right))
            if np.array_equal(before, right):
                break
        if (shifts := np.square(left - right, dtype=float).sum()) < least:
            best, least = (a.copy(), b.copy()), shifts
        if not least:
            break
        right = rng.permutation(count)
    return best
