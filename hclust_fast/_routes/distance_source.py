"""Opens `y` for the functions that read distances once and keep no matrix of their own."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from numpy.typing import ArrayLike

from .._api.pdist import pdist
from .._core.distances.matrix import Matrix
from .._distances import checks
from .._distances.fill import UndefinedDistance, explain
from .._distances.metrics.function import MetricFunction
from .._distances.metrics.registry import Metric
from .._distances.spec import DistanceSpec
from .._inputs.arrays import Floats
from .._inputs.methods import SINGLE
from .._inputs.observations import Observations
from .._plan import costs
from .._plan.request import Request
from .._runtime import machine_limits
from .._runtime.thread_pool import ThreadPool
from .matrix_input import read_matrix


def read_request(
    y: ArrayLike, metric: str | MetricFunction | None, workers: int | None, args: Mapping[str, Any]
) -> Request:
    return Request(y, "single", metric, None, "auto", True, workers, None, args)


def check_same_size(Z: Floats, request: Request) -> None:
    if request.n != len(Z) + 1:
        raise ValueError(f"Z is a tree of {len(Z) + 1:,} observations, but y has {request.n:,}")


@contextmanager
def opened(request: Request) -> Iterator[tuple[Matrix | DistanceSpec, ThreadPool]]:
    """The reader must check a matrix's entries, and raise UndefinedDistance for a spec's."""
    with ThreadPool(
        machine_limits.workers_for(request.workers, request.n < costs.SCORING_THREADS_FROM)
    ) as threads:
        if isinstance(request.metric, Metric):
            spec = request.metric.prepare(
                Observations(request.data, "y", False, request.weights), **request.metric_args
            )
            try:
                yield spec, threads
            except UndefinedDistance as fault:
                raise explain(fault, spec, request.metric, "y", None) from None
            return
        if request.metric is None:
            matrix = read_matrix(request, threads)
        else:
            matrix = Matrix(
                pdist(request.data, request.metric, **request.metric_args), request.n, False
            )
        matrix.expect(0, math.inf, True)
        yield matrix, threads
        if matrix.is_suspect:
            noise = checks.noise_level(matrix.array if request.metric else request.data)
            checks.diagnose(matrix, SINGLE, noise)
