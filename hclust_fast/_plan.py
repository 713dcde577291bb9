"""Chooses the route and shares out the memory, from the shape of a job alone."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from . import _levels, _resources, _tuning
from ._arrays import resident_bytes
from ._core.close_pairs import MOST_PAIRS_PER_ITEM
from ._core.rows import least_cache
from ._job import Job
from ._methods import SINGLE

Loop = Literal["chain", "queue", "spanning"]

_BYTES_PER_ITEM = 1024
_BYTES_PER_ITEM_AND_WORKER = 80
_BYTES_PER_PAIR = 64  # as found, with room to grow, and then on two lists
_BYTES_PER_WORKER = 2 << 20


class Plan(NamedTuple):
    """What `linkage` would do."""

    route: str
    """The steps, in words. They may change between releases."""
    observations: int
    memory: int
    """An upper bound on the bytes used beyond the input."""
    workers: int
    level: str
    """The instruction-set level of the vector loops."""


@dataclass(slots=True)
class Route:
    loop: Loop
    shrinks: bool  # first merges on lists of close pairs, and rewrites the matrix smaller
    workers: int
    spare: int  # bytes for a smaller matrix and cached rows


def choose_route(job: Job) -> Route:
    method, size = job.method, job.size
    loop: Loop = "chain"
    if job.algorithm == "queue" or not method.is_reducible:
        loop = "queue"
    elif method is SINGLE and job.algorithm == "auto":
        loop = "spanning"
    shrinks = size >= _tuning.SHRINK_FROM[loop] and (
        not method.is_reducible or (job.algorithm == "auto" and size > _tuning.SCIPY_TIES_UP_TO)
    )
    workers = 1
    if size >= _tuning.THREADS_FROM:
        workers = job.workers or _resources.default_workers()
    elif job.max_memory is None and job.metric is None:
        return Route(loop, shrinks, 1, _tuning.CACHE_FLOOR)  # too small to need counting

    least, most = _spare_range(job, loop, size)
    fixed = _fixed_memory(job, size, shrinks, workers)
    limit = job.max_memory or _resources.default_memory(fixed + most, resident_bytes(job.data))
    if fixed + least > limit:
        raise MemoryError(_refusal(job, Route(loop, shrinks, workers, least), limit))
    return Route(loop, shrinks, workers, min(most, limit - fixed))


def describe(job: Job, route: Route) -> Plan:
    steps = [] if job.metric is None else ["distance matrix"]
    first, last = {
        "chain": ("rounds", "nearest-neighbour chain"),
        "queue": ("priority queue", "priority queue"),
        "spanning": ("Boruvka's spanning tree", "Prim's spanning tree"),
    }[route.loop]
    if route.shrinks:
        steps.append(f"{first} on close pairs")
    steps.append(f"{last} on the matrix")
    memory = _fixed_memory(job, job.size, route.shrinks, route.workers) + route.spare
    return Plan(", then ".join(steps), job.size, memory, route.workers, _levels.current)


def copy_dtype(job: Job, size: int) -> type[np.floating]:
    """For distances that are computed, or that the kernels cannot read as they are."""
    is_short_float = job.metric is None and job.data.dtype.kind == "f" and job.data.itemsize <= 4
    return np.float32 if is_short_float and size > _tuning.SCIPY_TIES_UP_TO else np.float64


def _matrix_bytes(job: Job, size: int) -> int:
    is_copy = job.metric is not None or job.needs_copy
    return size * (size - 1) // 2 * (copy_dtype(job, size)() if is_copy else job.data).itemsize


def _spare_range(job: Job, loop: Loop, size: int) -> tuple[int, int]:
    """The least spare memory that does for any input, and the most that is allowed."""
    least = 0 if loop == "spanning" else least_cache(size, job.may_overwrite)
    if job.may_overwrite:
        most = min(_matrix_bytes(job, size) * 2 // 25, _tuning.CACHE_ROWS * size * 8)
    else:
        most = _matrix_bytes(job, size) * 9 // 10
    return least, max(least, most, min(_tuning.CACHE_FLOOR, 8 * (size + 16) ** 2))


def _fixed_memory(job: Job, size: int, shrinks: bool, workers: int) -> int:
    total = size * (_BYTES_PER_ITEM + workers * _BYTES_PER_ITEM_AND_WORKER) + (64 << 10)
    if not job.method.is_reducible or job.algorithm == "queue":
        total += size * size * 64 >> _tuning.BLOCK_BITS  # every row's tree of minima
    if shrinks:
        total += size * min(MOST_PAIRS_PER_ITEM, size) * _BYTES_PER_PAIR
    if job.metric is not None or job.needs_copy:
        total += _matrix_bytes(job, size)
    if job.metric is not None:
        features = job.data.shape[1]
        # Up to four float64 copies while a metric prepares the points, and each worker's panels.
        total += 32 * size * features + workers * min(_BYTES_PER_WORKER, 32 * size * features)
        total += workers * 1024 * features
    return total


def _refusal(job: Job, route: Route, limit: int) -> str:
    def needed(size: int) -> int:
        least, _ = _spare_range(job, route.loop, size)
        return _fixed_memory(job, size, route.shrinks, route.workers) + least

    fits = 0
    for bit in reversed(range(math.ceil(math.log2(job.size + 1)))):
        fits += (1 << bit) * (needed(fits + (1 << bit)) <= limit)
    source = "max_memory is" if job.max_memory else "the default max_memory on this machine is"
    ways = "raise max_memory"
    if not job.may_overwrite:
        ways += ", or pass a writable y with preserve_input=False"
    elif job.metric is not None:
        ways += ", or pass preserve_input=False and distances from pdist(dtype=numpy.float32)"
    return (
        f"clustering {job.size:,} observations needs {_resources.format_size(needed(job.size))} "
        f"beyond the input, but {source} {_resources.format_size(limit)}. "
        f"That fits {fits:,} observations; for more, {ways}"
    )
