"""Chooses the route and shares out the memory, from the shape of a request alone."""

import bisect
import math
from collections.abc import Callable, Iterator
from functools import partial

from .._core.stores.matrix.square_store import square_bytes
from .._distances.fill import is_too_small_for_threads
from .._distances.metrics.registry import Metric
from .._inputs.arrays import resident_bytes
from .._inputs.methods import MEDIAN, MEMBER_MEDIAN, SINGLE
from .._inputs.sparse import is_sparse, stored_numbers
from .._runtime import machine_limits
from . import costs, memory
from .memory import peak_memory
from .request import Request
from .strategy import Loop, Route, Tiling

_SHARE_OF_SLACK = (
    0.8  # of the memory that a request does not strictly need; the rest is for threads
)


def choose_route(request: Request) -> Route:
    method, size = request.method, request.n
    loop: Loop = "chain"
    if request.algorithm == "queue" or not method.is_reducible:
        loop = "queue"
    elif method is SINGLE and request.algorithm == "auto":
        loop = "spanning"
    keeps_ties = method.is_reducible and (
        request.algorithm != "auto" or size <= costs.SCIPY_TIES_UP_TO
    )
    shrinks = not keeps_ties and size >= costs.SHRINK_FROM[loop]
    route = Route(loop, shrinks, 1, square_bytes(size), keeps_ties=keeps_ties)
    if request.metric is None:
        is_threaded = is_large = size >= costs.THREADS_FROM
    else:
        route.computes_rows = _suits_computed_rows(request, loop)
        is_threaded = size >= costs.THREADS_FROM or not is_too_small_for_threads(
            *request.data.shape
        )
        is_large = (
            is_threaded
            or size >= costs.TREE_FROM
            or method is MEMBER_MEDIAN
            or request.data.shape[1] > 1024
        )
    if not is_large and request.max_memory is None:
        return route  # too small to need counting

    # The result must not depend on the workers, so everything is settled for one. Further ones
    # get what is left over.
    least, most = memory.spare_range(request, loop, size)
    fixed = memory.fixed_memory(request, route, size)
    limit = memory_limit(request, fixed + most)
    route.has_matrix = fixed + least <= limit
    route.spare = min(most, least + int(_SHARE_OF_SLACK * (limit - fixed - least)))
    needs = [partial(memory.matrix_memory, request, route)]
    if method is MEMBER_MEDIAN:  # which no matrix can serve
        needs = [partial(memory.tree_memory, request, route)]
        limit = memory_limit(request, needs[0](size))
        route.has_matrix, route.has_tree = False, needs[0](size) <= limit
    elif size >= costs.TREE_FROM and isinstance(request.metric, Metric):
        if not keeps_ties:
            needs += _avoid_matrix(request, request.metric, route, limit)
        elif route.has_matrix and _may_be_untied(request, request.metric):
            route.has_tree = memory.tree_memory(request, route, size) <= limit
    route.computes_rows &= route.has_matrix
    limit = memory_limit(request, request.converting) if request.converting > limit else limit
    if request.converting > limit or not (route.has_matrix or route.has_tree or route.tiling):
        raise MemoryError(_refusal(request, limit, needs))
    if is_threaded and not _is_over_too_soon(request, route):
        route.workers = machine_limits.workers_for(request.workers)
        while route.workers > 1 and (peak := peak_memory(request, route)) > memory_limit(
            request, peak
        ):
            route.workers -= 1
    return route


def _suits_computed_rows(request: Request, loop: Loop) -> bool:
    shortest, longest, widest, most = costs.COMPUTED[request.method.cost_key(loop)]
    if not shortest <= request.n <= longest:
        return False
    if not isinstance(request.metric, Metric) or request.metric.is_costly:
        return False
    features = memory.kernel_features(request)
    return features <= widest and request.n * features <= most and not is_sparse(request.data)


def _may_be_untied(request: Request, metric: Metric) -> bool:
    """Whether a tree gains enough to repay an attempt that meets a tie."""
    least = costs.UNTIED_FROM.get(request.method.name, math.inf) * request.data.shape[1]
    return request.n >= least and request.algorithm == "auto" and metric.is_norm


def _is_over_too_soon(request: Request, route: Route) -> bool:
    """For threads to repay their start."""
    if not route.has_tree or not isinstance(request.metric, Metric):
        return False
    is_short = request.n * request.data.shape[1] ** 2 < costs.TREE_THREADS_FROM
    return is_short and not request.method.compares_members(request.metric.is_squared)


def memory_limit(request: Request, wanted: int) -> int:
    held = resident_bytes(stored_numbers(request.data))
    return request.max_memory or machine_limits.default_memory(wanted, held)


def _avoid_matrix(request: Request, metric: Metric, route: Route, limit: int) -> list[partial[int]]:
    """Put a tree and tiles in where they fit and pay. Gives their least memory, by size."""
    dims, needs, held = request.data.shape[1], [], 0
    if dims <= costs.TREE_UP_TO and metric.is_norm:
        needs.append(partial(memory.tree_memory, request, route))
        route.has_tree = needs[-1](request.n) <= limit
        held = needs[-1](request.n) * route.has_tree
    always_prunes = route.has_tree and dims <= costs.ALWAYS_PRUNES
    if always_prunes:
        route.has_matrix = False
    else:
        tilings = list(_tilings(request, metric, route))
        needs.append(partial(memory.tiled_memory, request, route, tilings[-1]))
        if not route.has_matrix or _tiles_beat_matrix(request, route, tilings[0]):
            route.tiling = _richest_that_fits(request, route, tilings, limit)
    if route.tiling:
        route.has_matrix &= route.loop != "spanning" and request.n <= costs.HUBS_ON_MATRIX_UP_TO
        held = max(held, memory.points_memory(request, route, request.n))
    if not route.has_matrix:
        route.spare = 0
    pools = request.method.compares_members(metric.is_squared)
    pools |= bool(route.tiling and route.tiling.has_members and not request.method.is_geometric)
    if (route.has_tree and request.method is SINGLE) or (pools and held):
        room = int(_SHARE_OF_SLACK * (limit - held))
        room = min(room, costs.FINISH_BYTES + 64 * request.n) if always_prunes else room
        most = min(request.n, costs.LARGEST_FINISH) if route.tiling else request.n
        route.largest_matrix = _largest(most, lambda n: memory.finish_memory(route, n) <= room)
    return needs


def _tilings(request: Request, metric: Metric, route: Route) -> Iterator[Tiling]:
    """From the fastest to the leanest."""
    is_filtered = metric.is_product and not memory.is_thin_product(request)
    has_centres = is_filtered and not request.method.compares_members(metric.is_squared)
    has_members = not (has_centres or request.method is SINGLE)
    listed = costs.LISTED["members" if has_members and route.loop == "chain" else route.loop]
    block, memos = costs.LARGEST_BLOCK, costs.MOST_MEMOS
    least_block = min(block // 4, (1 << 19) // request.data.shape[1] + 16)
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


def _tiles_beat_matrix(request: Request, route: Route, tiling: Tiling) -> bool:
    if route.computes_rows and (tiling.has_members or route.loop != "chain"):
        return False
    if tiling.has_members or request.method is MEDIAN:
        is_narrow = tiling.is_filtered and request.data.shape[1] <= costs.TREE_UP_TO
        return request.n > costs.MATRIX_UP_TO["narrow" if is_narrow else "wide"]
    return request.n >= costs.TILES_FROM[route.loop]


def _richest_that_fits(
    request: Request, route: Route, tilings: list[Tiling], limit: int
) -> Tiling | None:
    needs = [memory.tiled_memory(request, route, tiling, request.n) for tiling in tilings]
    if needs[-1] > limit:
        return None
    room = needs[-1] + _SHARE_OF_SLACK * (memory_limit(request, needs[0]) - needs[-1])
    return next(tiling for tiling, need in zip(tilings, needs, strict=True) if need <= room)


def _largest(most: int, fits: Callable[[int], bool]) -> int:
    return bisect.bisect_left(range(1, most + 1), True, key=lambda size: not fits(size))


def _refusal(request: Request, limit: int, needs: list[partial[int]]) -> str:
    """The first of `needs` is that of the route which small jobs must take."""

    def needed(size: int) -> int:
        return max(min(need(size) for need in needs), request.converting * size // request.n)

    fits = _largest(request.n, lambda size: needed(size) <= limit)
    if fits <= (costs.SCIPY_TIES_UP_TO if request.method.is_reducible else costs.TREE_FROM):
        fits = _largest(request.n, lambda size: max(needs[0](size), needed(size)) <= limit)
    source = "max_memory is" if request.max_memory else "the default max_memory on this machine is"
    ways = "raise max_memory"
    if request.algorithm != "auto" and request.metric is not None:
        ways += ", or leave algorithm at 'auto'"
    elif callable(request.metric):
        ways += ", or use a built-in metric, which needs no matrix"
    elif not request.may_overwrite:
        ways += ", or pass a writable y with preserve_input=False"
    return (
        f"clustering {request.n:,} observations needs {machine_limits.format_size(needed(request.n))} "
        f"beyond the input, but {source} {machine_limits.format_size(limit)}. "
        f"That fits {fits:,} observations; for more, {ways}"
    )
