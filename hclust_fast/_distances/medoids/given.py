"""The sums of distances that are given, as a matrix, as listed pairs or by a function."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._core.distances.cluster_sums import MatrixSums
from ..._core.distances.matrix import Matrix
from ..._inputs.arrays import Array, Floats
from ..._inputs.observations import Observations
from ..._runtime.thread_pool import ALONE, ThreadPool
from ..listed import ListedPairs
from ..metrics.function import MetricFunction, caller_for_pairs
from .clusters import Clusters, block_side

_COST_OF_ENTRY, _COST_OF_CALL = 32, 20_000  # cheap terms
LINKS_AT_A_TIME = 1 << 17
BYTES_OF_CALLS = 600 * block_side(_COST_OF_CALL) ** 2  # for the pairs of a block, as objects


def sums_of_matrix(matrix: Matrix, clusters: Clusters, threads: ThreadPool) -> Floats:
    threads.split_triangle(matrix.check, matrix.n)
    kernel = MatrixSums(matrix, clusters.rows, clusters.shares, clusters.ends)
    return clusters.sum_pairs(kernel.sum_block, _COST_OF_ENTRY, threads)


def sums_of_pairs(pairs: ListedPairs, clusters: Clusters, threads: ThreadPool) -> Floats:
    """Over the listed pairs, plus `absent` times the shares of the other members."""
    links, count = pairs.links(threads), len(clusters.rows)
    item_of, cluster_of = np.zeros(pairs.n, np.intp), np.full(pairs.n, -1, np.intc)
    item_of[clusters.rows], cluster_of[clusters.rows] = np.arange(count), clusters.ends
    sums, unlisted = np.zeros((2, count)), np.repeat(clusters.sizes - 1, clusters.sizes)
    rest = clusters.spread(np.add, clusters.shares) - clusters.shares
    for start in range(0, len(links), LINKS_AT_A_TIME):
        some = links[start : start + LINKS_AT_A_TIME]
        first, second = cluster_of[some["ends"]].T
        some = some[(first == second) & (first >= 0)]
        i, j = (item_of[side] for side in some["ends"].T)
        for own, shares in ((i, clusters.shares[j]), (j, clusters.shares[i])):
            np.add.at(sums[0], own, shares * some["length"])
            np.subtract.at(rest, own, shares)
            np.subtract.at(unlisted, own, 1)
    # Subtracting rounds, but the counts are exact.
    least = unlisted * clusters.spread(np.minimum, clusters.shares)
    rest = np.where(unlisted > 0, np.maximum(rest, least), 0)
    if pairs.absent == np.inf:
        sums[1] = rest
    else:
        sums[0] += rest * pairs.absent
    return sums


def sums_of_function(
    data: Observations, function: MetricFunction, arguments: Mapping[str, Any], clusters: Clusters
) -> Floats:
    """The function is called once for each pair within a cluster, on this thread."""
    call, ends = caller_for_pairs(data, function, arguments), clusters.ends

    def sum_block(row_start: int, row_stop: int, start: int, stop: int) -> tuple[Floats, Floats]:
        items = np.arange(row_start, row_stop)
        firsts = np.maximum(items + 1, start)
        counts = (np.minimum(ends[items], stop) - firsts).clip(0)
        i = np.repeat(items, counts)
        j = np.arange(len(i)) + np.repeat(firsts + counts - counts.cumsum(), counts)
        distances = call(clusters.rows[i], clusters.rows[j])
        return (
            _add_up(i - row_start, clusters.shares[j], distances, row_stop - row_start),
            _add_up(j - start, clusters.shares[i], distances, stop - start),
        )

    return clusters.sum_pairs(sum_block, _COST_OF_CALL, ALONE)


def _add_up(items: Array, shares: Floats, distances: Floats, count: int) -> Floats:
    is_infinite = distances == np.inf
    parts = (np.where(is_infinite, 0, distances), is_infinite)
    return np.array([np.bincount(items, shares * part, count) for part in parts], np.float64)
