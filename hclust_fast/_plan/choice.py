"""Chooses the route and shares out the memory, from the shape of a job alone."""

import bisect
import math
from collections.abc import Callable, Iterator
from functools import partial

from .._core.stores.matrix.square_store import square_bytes
from .._distances.fill import is_small_job
from .._distances.metrics.registry import Metric
from .._inputs.arrays import resident_bytes
from .._inputs.methods import MEDIAN, MEMBER_MEDIAN, SINGLE
from .._inputs.sparse import is_sparse, stored_numbers
from .._runtime import machine_limits
from . import costs, memory
from .memory import peak_memory
from .request import Job
from .strategy import Loop, Route, Tiling

_SHARE_OF_SLACK = 0.8  # of the memory that a job does not strictly need; the rest is for threads


def choose_route(job: Job) -> Route:
    method, size = job.method, job.size
    loop: Loop = "chain"
    if job.algorithm == "queue" or not method.is_reducible:
        loop = "queue"
    elif method is SINGLE and job.algorithm == "auto":
        loop = "spanning"
    keeps_ties = method.is_reducible and (job.algorithm != "auto" or size <= costs.SCIPY_TIES_UP_TO)
    shrinks = not keeps_ties and size >= costs.SHRINK_FROM[loop]
    route = Route(loop, shrinks, 1, square_bytes(size), keeps_ties=keeps_ties)
    if job.metric is None:
        is_threaded = is_large = size >= costs.THREADS_FROM
    else:
        route.computes_rows = _suits_computed_rows(job, loop)
        is_threaded = size >= costs.THREADS_FROM or not is_small_job(*job.data.shape)
        is_large = (
            is_threaded
            or size >= costs.TREE_FROM
            or method is MEMBER_MEDIAN
            or job.data.shape[1] > 1024
        )
    if not is_large and job.max_memory is None:
        return route  # too small to need counting

    # The result must not depend on the workers, so everything is settled for one. Further ones
    # get what is left over.
    least, most = memory.spare_range(job, loop, size)
    fixed = memory.fixed_memory(job, route, size)
    limit = memory_limit(job, fixed + most)
    route.has_matrix = fixed + least <= limit
    route.spare = min(most, least + int(_SHARE_OF_SLACK * (limit - fixed - least)))
    needs = [partial(memory.matrix_memory, job, route)]
    if method is MEMBER_MEDIAN:  # which no matrix can serve
        needs = [partial(memory.tree_memory, job, route)]
        limit = memory_limit(job, needs[0](size))
        route.has_matrix, route.has_tree = False, needs[0](size) <= limit
    elif size >= costs.TREE_FROM and isinstance(job.metric, Metric):
        if not keeps_ties:
            needs += _avoid_matrix(job, job.metric, route, limit)
        elif route.has_matrix and _may_be_untied(job, job.metric):
            route.has_tree = memory.tree_memory(job, route, size) <= limit
    route.computes_rows &= route.has_matrix
    limit = memory_limit(job, job.converting) if job.converting > limit else limit
    if job.converting > limit or not (route.has_matrix or route.has_tree or route.tiling):
        raise MemoryError(_refusal(job, limit, needs))
    if is_threaded and not _is_over_too_soon(job, route):
        route.workers = machine_limits.workers_for(job.workers)
        while route.workers > 1 and (peak := peak_memory(job, route)) > memory_limit(job, peak):
            route.workers -= 1
    return route


def _suits_computed_rows(job: Job, loop: Loop) -> bool:
    shortest, longest, widest, most = costs.COMPUTED[job.method.cost_key(loop)]
    if not shortest <= job.size <= longest:
        return False
    if not isinstance(job.metric, Metric) or job.metric.is_costly(job.metric_args):
        return False
    features = memory.kernel_features(job)
    return features <= widest and job.size * features <= most and not is_sparse(job.data)


def _may_be_untied(job: Job, metric: Metric) -> bool:
    """Whether a tree gains enough to repay an attempt that meets a tie."""
    least = costs.UNTIED_FROM.get(job.method.name, math.inf) * job.data.shape[1]
    return job.size >= least and job.algorithm == "auto" and metric.suits_tree(job.metric_args)


def _is_over_too_soon(job: Job, route: Route) -> bool:
    """For threads to repay their start."""
    if not route.has_tree or not isinstance(job.metric, Metric):
        return False
    is_short = job.size * job.data.shape[1] ** 2 < costs.TREE_THREADS_FROM
    return is_short and not job.method.compares_members(job.metric.is_squared)


def memory_limit(job: Job, wanted: int) -> int:
    held = resident_bytes(stored_numbers(job.data))
    return job.max_memory or machine_limits.default_memory(wanted, held)


def _avoid_matrix(job: Job, metric: Metric, route: Route, limit: int) -> list[partial[int]]:
    """Put a tree and tiles in where they fit and pay. Gives their least memory, by size."""
    dims, needs, held = job.data.shape[1], [], 0
    if dims <= costs.TREE_UP_TO and metric.suits_tree(job.metric_args):
        needs.append(partial(memory.tree_memory, job, route))
        route.has_tree = needs[-1](job.size) <= limit
        held = needs[-1](job.size) * route.has_tree
    always_prunes = route.has_tree and dims <= costs.ALWAYS_PRUNES
    if always_prunes:
        route.has_matrix = False
    else:
        tilings = list(_tilings(job, metric, route))
        needs.append(partial(memory.tiled_memory, job, route, tilings[-1]))
        if not route.has_matrix or _tiles_beat_matrix(job, route, tilings[0]):
            route.tiling = _richest_that_fits(job, route, tilings, limit)
    if route.tiling:
        route.has_matrix &= route.loop != "spanning" and job.size <= costs.HUBS_ON_MATRIX_UP_TO
        held = max(held, memory.points_memory(job, route, job.size))
    if not route.has_matrix:
        route.spare = 0
    pools = job.method.compares_members(metric.is_squared)
    pools |= bool(route.tiling and route.tiling.has_members and not job.method.is_geometric)
    if (route.has_tree and job.method is SINGLE) or (pools and held):
        room = int(_SHARE_OF_SLACK * (limit - held))
        room = min(room, costs.FINISH_BYTES + 64 * job.size) if always_prunes else room
        most = min(job.size, costs.LARGEST_FINISH) if route.tiling else job.size
        route.largest_matrix = _largest(most, lambda n: memory.finish_memory(route, n) <= room)
    return needs


def _tilings(job: Job, metric: Metric, route: Route) -> Iterator[Tiling]:
    """From the fastest to the leanest."""
    is_filtered = metric.is_product(job.metric_args) and not memory.is_thin_product(job)
    has_centres = is_filtered and not job.method.compares_members(metric.is_squared)
    has_members = not (has_centres or job.method is SINGLE)
    listed = costs.LISTED["members" if has_members and route.loop == "chain" else route.loop]
    block, memos = costs.LARGEST_BLOCK, costs.MOST_MEMOS
    least_block = min(block // 4, (1 << 19) // job.data.shape[1] + 16)
    tiling = Tiling(is_filtered, has_members, listed, block, True, costs.STORED_FROM, memos)
    for economy in (
        {},
        {"stored_from": 4, "memos": memos // 2},
        {"stored_from": 8, "memos": memos // 4, "block": block // 2},
        {"keeps_rows": False, "stored_from": 4, "memos": memos // 8},
        {"stored_from": 8, "neighbours": min(listed, 48)},
        {"stored_from": 16, "block": block // 4, "neighbours": min(listed, 24), "memos": 32},
        {"stored_from": 32, "block": least_block, "neighbours": min(listed, 12), "memos": 16},
    ):
        yield (tiling := tiling._replace(**economy))


def _tiles_beat_matrix(job: Job, route: Route, tiling: Tiling) -> bool:
    if route.computes_rows and (tiling.has_members or route.loop != "chain"):
        return False
    if tiling.has_members or job.method is MEDIAN:
        is_narrow = tiling.is_filtered and job.data.shape[1] <= costs.TREE_UP_TO
        return job.size > costs.MATRIX_UP_TO["narrow" if is_narrow else "wide"]
    return job.size >= costs.TILES_FROM[route.loop]


def _richest_that_fits(job: Job, route: Route, tilings: list[Tiling], limit: int) -> Tiling | None:
    needs = [memory.tiled_memory(job, route, tiling, job.size) for tiling in tilings]
    if needs[-1] > limit:
        return None
    room = needs[-1] + _SHARE_OF_SLACK * (memory_limit(job, needs[0]) - needs[-1])
    return next(tiling for tiling, need in zip(tilings, needs, strict=True) if need <= room)


def _largest(most: int, fits: Callable[[int], bool]) -> int:
    return bisect.bisect_left(range(1, most + 1), True, key=lambda size: not fits(size))


def _refusal(job: Job, limit: int, needs: list[partial[int]]) -> str:
    """The first of `needs` is that of the route which small jobs must take."""

    def needed(size: int) -> int:
        return max(min(need(size) for need in needs), job.converting * size // job.size)

    fits = _largest(job.size, lambda size: needed(size) <= limit)
    if fits <= (costs.SCIPY_TIES_UP_TO if job.method.is_reducible else costs.TREE_FROM):
        fits = _largest(job.size, lambda size: max(needs[0](size), needed(size)) <= limit)
    source = "max_memory is" if job.max_memory else "the default max_memory on this machine is"
    ways = "raise max_memory"
    if job.algorithm != "auto" and job.metric is not None:
        ways += ", or leave algorithm at 'auto'"
    elif callable(job.metric):
        ways += ", or use a built-in metric, which needs no matrix"
    elif not job.may_overwrite:
        ways += ", or pass a writable y with preserve_input=False"
    return (
        f"clustering {job.size:,} observations needs {machine_limits.format_size(needed(job.size))} "
        f"beyond the input, but {source} {machine_limits.format_size(limit)}. "
        f"That fits {fits:,} observations; for more, {ways}"
    )
