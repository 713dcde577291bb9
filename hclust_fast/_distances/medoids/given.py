"""The sums of distances that are given, as a matrix or by a function."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._core.distances.cluster_sums import MatrixSums
from ..._core.distances.matrix import Matrix
from ..._inputs.arrays import Array, Floats
from ..._inputs.observations import Observations
from ..._runtime.thread_pool import ALONE, ThreadPool
from ..metrics.function import MetricFunction, caller_for_pairs
from .clusters import Clusters

_COST_OF_ENTRY, _COST_OF_CALL = 32, 20_000  # cheap terms


def sums_of_matrix(matrix: Matrix, clusters: Clusters, threads: ThreadPool) -> Floats:
    threads.split_triangle(matrix.check, matrix.n)
    kernel = MatrixSums(matrix, clusters.rows, clusters.shares, clusters.ends)
    return clusters.sum_pairs(kernel.sum_block, _COST_OF_ENTRY, threads)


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
