"""Opens `y` for the functions that read distances once and keep no matrix of their own."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.distances.matrix import Matrix
from .._distances import checks
from .._distances.fill import UndefinedDistance, empty_condensed, explain
from .._distances.metrics.function import MetricFunction, call_for_each_pair
from .._distances.metrics.registry import Metric
from .._distances.spec import DistanceSpec
from .._inputs.arrays import Floats
from .._inputs.methods import SINGLE
from .._inputs.observations import Observations
from .._plan import costs
from .._plan.request import Request
from .._runtime import machine_limits
from .._runtime.thread_pool import ThreadPool


def read_request(
    y: ArrayLike, metric: str | MetricFunction | None, workers: int | None, args: Mapping[str, Any]
) -> Request:
    return Request(y, "single", metric, dict(args), workers=workers)


def check_same_size(Z: Floats, request: Request) -> None:
    if request.n != len(Z) + 1:
        raise ValueError(f"Z is a tree of {len(Z) + 1:,} observations, but y has {request.n:,}")


def workers_that_fit(request: Request, what: str, memory: Callable[[int], int]) -> int:
    """The most workers whose `memory` fits the budget. A MemoryError if not even one does."""
    request.check_fits(what, memory(1), "Raise it, or pass fewer rows")
    workers = machine_limits.workers_for(request.workers)
    limit = request.memory_limit(memory(workers))
    while workers > 1 and memory(workers) > limit:
        workers -= 1
    return workers


def read_matrix(request: Request, threads: ThreadPool) -> Matrix:
    """The given distances as the kernels read them, with a copy only where that is needed."""
    data, n = request.data, request.n
    matrix = None if request.needs_copy else Matrix(data, n, request.may_overwrite)
    if data.ndim == 2:
        checks.check_square(data, matrix, threads)
    if matrix is None:
        matrix = Matrix(np.empty(n * (n - 1) // 2, request.copy_dtype(n)), n, True)
        for start, values in checks.condensed_runs(data):
            matrix.array[start : start + len(values)] = values
    return matrix


@contextmanager
def opened(request: Request) -> Iterator[tuple[Matrix | DistanceSpec, ThreadPool]]:
    """The reader must check a matrix's entries, and raise UndefinedDistance for a spec's."""
    with ThreadPool(
        machine_limits.workers_for(request.workers, request.n < costs.SCORING_THREADS_FROM)
    ) as threads:
        if isinstance(request.metric, Metric):
            data = Observations(request.data, "y", False, request.weights, threads)
            spec = request.metric.prepare(data, **request.metric_args)
            try:
                yield spec, threads
            except UndefinedDistance as fault:
                raise explain(fault, spec, request.metric, "y", None) from None
            return
        if request.metric is None:
            matrix = read_matrix(request, threads)
        else:
            data = Observations(request.data, "y", False)
            matrix = Matrix(empty_condensed(request.n, np.float64, 0), request.n, False)
            call_for_each_pair(
                matrix.array, data, request.metric, request.metric_args, threads.report
            )
        matrix.expect(0, math.inf, True)
        yield matrix, threads
        if matrix.is_suspect:
            noise = checks.noise_level(matrix.array if request.metric else request.data)
            checks.diagnose(matrix, SINGLE, noise)
