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
from .._distances.spec import Recipe
from .._inputs.arrays import Floats
from .._inputs.methods import SINGLE
from .._inputs.observations import Observations
from .._plan import costs
from .._plan.request import Job
from .._runtime import machine_limits
from .._runtime.thread_pool import Team
from .matrix_input import read_matrix


def read_job(
    y: ArrayLike, metric: str | MetricFunction | None, workers: int | None, args: Mapping[str, Any]
) -> Job:
    return Job(y, "single", metric, None, "auto", True, workers, None, args)


def check_same_size(Z: Floats, job: Job) -> None:
    if job.size != len(Z) + 1:
        raise ValueError(f"Z is a tree of {len(Z) + 1:,} observations, but y has {job.size:,}")


@contextmanager
def opened(job: Job) -> Iterator[tuple[Matrix | Recipe, Team]]:
    """The reader must check a matrix's entries, and raise UndefinedDistance for a recipe's."""
    with Team(
        machine_limits.workers_for(job.workers, job.size < costs.SCORING_THREADS_FROM)
    ) as team:
        if isinstance(job.metric, Metric):
            recipe = job.metric.prepare(
                Observations(job.data, "y", False, job.weights), **job.metric_args
            )
            try:
                yield recipe, team
            except UndefinedDistance as fault:
                raise explain(fault, recipe, job.metric, "y", None) from None
            return
        if job.metric is None:
            matrix = read_matrix(job, team)
        else:
            matrix = Matrix(pdist(job.data, job.metric, **job.metric_args), job.size, False)
        matrix.expect(0, math.inf, True)
        yield matrix, team
        if matrix.is_suspect:
            noise = checks.noise_level(matrix.array if job.metric else job.data)
            checks.diagnose(matrix, SINGLE, noise)
