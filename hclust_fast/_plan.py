"""Chooses the route and shares out the memory, from the shape of a job alone."""

import bisect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from . import _levels, _resources, _tuning
from ._arrays import resident_bytes
from ._core.close_pairs import MOST_PAIRS_PER_ITEM
from ._core.row_cache import least_cache
from ._core.square import square_bytes
from ._job import Job
from ._methods import SINGLE
from ._metrics import Metric
from ._pdist import is_small_job

Loop = Literal["chain", "queue", "spanning"]

_BYTES_PER_ITEM = 1024
_BYTES_PER_ITEM_AND_WORKER = 80
_BYTES_PER_PAIR = 64  # as found, with room to grow, and then on two lists
_BYTES_PER_WORKER = 2 << 20
_SHARE_OF_SLACK = 0.8  # of the memory that a job does not strictly need; the rest is for threads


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
    shrinks: bool  # a matrix first merges on lists of close pairs, and is rewritten smaller
    workers: int
    spare: int  # bytes for a smaller matrix and cached rows
    has_matrix: bool = True  # of all observations; beside a tree, for when that does not prune
    has_tree: bool = False
    largest_matrix: int = 0  # of the clusters that a tree may hand over


def choose_route(job: Job) -> Route:
    method, size = job.method, job.size
    loop: Loop = "chain"
    if job.algorithm == "queue" or not method.is_reducible:
        loop = "queue"
    elif method is SINGLE and job.algorithm == "auto":
        loop = "spanning"
    is_free = not method.is_reducible or (
        job.algorithm == "auto" and size > _tuning.SCIPY_TIES_UP_TO
    )
    route = Route(loop, is_free and size >= _tuning.SHRINK_FROM[loop], 1, square_bytes(size))
    is_threaded = size >= _tuning.THREADS_FROM or not (
        job.metric is None or is_small_job(*job.data.shape)
    )
    if not is_threaded and job.max_memory is None and job.metric is None:
        return route  # too small to need counting

    # The result must not depend on the workers, so everything is settled for one. Further ones
    # get what is left over.
    least, most = _spare_range(job, loop, size)
    fixed = _fixed_memory(job, route, size)
    route.has_tree = (
        is_free
        and size >= _tuning.TREE_FROM
        and isinstance(job.metric, Metric)
        and job.metric.suits_tree(job.metric_args)
    )
    limit = memory_limit(job, fixed + most)
    route.has_matrix = fixed + least <= limit
    route.spare = min(most, least + int(_SHARE_OF_SLACK * (limit - fixed - least)))
    if route.has_tree:
        _fit_tree(job, route, limit)
    if not (route.has_matrix or route.has_tree):
        raise MemoryError(_refusal(job, route, limit, lambda n: _least_memory(job, route, n)))
    if is_threaded:
        route.workers = job.workers or _resources.default_workers()
        while route.workers > 1 and (peak := peak_memory(job, route)) > memory_limit(job, peak):
            route.workers -= 1
    return route


def memory_limit(job: Job, wanted: int) -> int:
    return job.max_memory or _resources.default_memory(wanted, resident_bytes(job.data))


def peak_memory(job: Job, route: Route) -> int:
    on_matrix = _fixed_memory(job, route, job.size) + route.spare if route.has_matrix else 0
    if not route.has_tree:
        return on_matrix
    in_tree = _tree_memory(job, route, job.size) + _finish_memory(route, route.largest_matrix)
    return max(on_matrix, in_tree)


def _fit_tree(job: Job, route: Route, limit: int) -> None:
    """Choose among the tree, the matrix and both, and size the matrix that may follow the tree."""
    dims, needed = job.data.shape[1], _tree_memory(job, route, job.size)
    if route.has_matrix and (dims > _tuning.TREE_UP_TO or needed > limit):
        route.has_tree = False
        return
    if needed > limit:
        raise MemoryError(_refusal(job, route, limit, lambda n: _tree_memory(job, route, n)))
    room = int(_SHARE_OF_SLACK * (limit - needed))
    if dims <= _tuning.ALWAYS_PRUNES:
        route.has_matrix, room = False, min(room, _tuning.FINISH_BYTES + 64 * job.size)
    if not route.has_matrix:
        route.spare = 0
    if job.method is SINGLE or _compares_members(job):
        route.largest_matrix = _largest(job.size, lambda n: _finish_memory(route, n) <= room)


def _compares_members(job: Job) -> bool:
    assert isinstance(job.metric, Metric)
    return job.method.compares_members(job.metric.is_squared)


def describe(job: Job, route: Route) -> Plan:
    first, last = {
        "chain": ("rounds", "nearest-neighbour chain"),
        "queue": ("priority queue", "priority queue"),
        "spanning": ("Boruvka's spanning tree", "Prim's spanning tree"),
    }[route.loop]
    ways = []
    if route.has_tree:
        if _compares_members(job):
            ways.append(f"{first} on a k-d tree of members, then a matrix of the last clusters")
        else:
            ways.append(f"{first} on a k-d tree" + " of centres" * (job.method is not SINGLE))
    if route.has_matrix:
        steps = ["distance matrix"] * (job.metric is not None)
        steps += [f"{first} on close pairs"] * route.shrinks + [f"{last} on the matrix"]
        ways.append(", then ".join(steps))
    text = "; or, if the tree does not prune, ".join(ways)
    return Plan(text, job.size, peak_memory(job, route), route.workers, _levels.current)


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
        most = _matrix_bytes(job, size) + 256 * 8 * size  # which also holds a cleaned copy
    floor = square_bytes(size) if size <= _tuning.SQUARE_UP_TO else _tuning.CACHE_FLOOR
    return least, max(least, most, floor)


def _bookkeeping(route: Route, size: int, shrinks: bool) -> int:
    total = size * (_BYTES_PER_ITEM + route.workers * _BYTES_PER_ITEM_AND_WORKER) + (1 << 20)
    if route.loop == "queue":
        total += size * size * 64 >> _tuning.BLOCK_BITS  # every row's tree of minima
    return total + shrinks * size * min(MOST_PAIRS_PER_ITEM, size) * _BYTES_PER_PAIR


def _fixed_memory(job: Job, route: Route, size: int) -> int:
    total = _bookkeeping(route, size, route.shrinks)
    if job.metric is not None or job.needs_copy:
        total += _matrix_bytes(job, size)
    if job.metric is not None:
        total += _metric_memory(job, route, size)
    return total


def _metric_memory(job: Job, route: Route, size: int) -> int:
    """For the copies that a metric makes of the points, and for each worker's panels."""
    features: int = job.data.shape[1]
    values, metric = size * features, job.metric
    converted = 0 if job.data.dtype == np.float64 and job.data.flags.c_contiguous else 8 * values
    if not isinstance(metric, Metric):
        return converted
    is_weighted = job.metric_args.get("w") is not None
    if metric.packs_bits(job.data.dtype) and not is_weighted:
        return 2 * values + route.workers * (_BYTES_PER_WORKER + 16 * features)
    copies = metric.copies + 3 * is_weighted + (size > _tuning.SCIPY_TIES_UP_TO)
    total = converted + 8 * values * copies + (metric.name == "mahalanobis") * 56 * features**2
    return total + route.workers * (min(_BYTES_PER_WORKER, 32 * values) + 640 * features)


def _least_memory(job: Job, route: Route, size: int) -> int:
    return _fixed_memory(job, route, size) + _spare_range(job, route.loop, size)[0]


def _tree_memory(job: Job, route: Route, size: int) -> int:
    dims: int = job.data.shape[1] + 1  # haversine adds one
    per_row = 200 + 56 * dims
    if _compares_members(job):
        per_row += 200 + 16 * dims + 32 * route.workers
    return size * per_row + route.workers * 1024 * dims + (1 << 20)


def _finish_memory(route: Route, clusters: int) -> int:
    """For the pass that pools a matrix of clusters, and for merging on it."""
    blocks = min(
        route.workers * 16 * _tuning.POOLED_BLOCK[0] * 8 * _tuning.POOLED_BLOCK[1], 8 * clusters**2
    )
    cache = max(clusters * clusters // 3, least_cache(clusters, True))
    shrinks = clusters >= _tuning.SHRINK_FROM[route.loop]
    return bool(clusters) * (
        4 * clusters**2 + blocks + cache + _bookkeeping(route, clusters, shrinks)
    )


def _largest(most: int, fits: Callable[[int], bool]) -> int:
    return bisect.bisect_left(range(1, most + 1), True, key=lambda size: not fits(size))


def _refusal(job: Job, route: Route, limit: int, needed: Callable[[int], int]) -> str:
    fits = _largest(job.size, lambda size: needed(size) <= limit)
    source = "max_memory is" if job.max_memory else "the default max_memory on this machine is"
    ways = "raise max_memory"
    if job.algorithm != "auto" and job.metric is not None:
        ways += ", or leave algorithm at 'auto'"
    elif isinstance(job.metric, Metric) and not job.metric.suits_tree(job.metric_args):
        ways += ", or use a metric that needs no matrix, such as euclidean, cityblock or cosine"
    elif not job.may_overwrite:
        ways += ", or pass a writable y with preserve_input=False"
    return (
        f"clustering {job.size:,} observations needs {_resources.format_size(needed(job.size))} "
        f"beyond the input, but {source} {_resources.format_size(limit)}. "
        f"That fits {fits:,} observations; for more, {ways}"
    )
