"""Upper bounds on the bytes that each route uses beyond the input."""

import numpy as np

from .._core.stores.matrix.close_pairs import MOST_PAIRS_PER_ITEM
from .._core.stores.matrix.row_cache import least_cache
from .._core.stores.matrix.square_store import square_bytes
from .._core.stores.tiles.neighbour_lists import capacity_for
from .._core.tools.leaf_order import BAND
from .._distances.metrics.registry import Metric
from .._inputs.methods import MEMBER_MEDIAN
from .._inputs.observations import copied_itemsize
from .._inputs.sparse import is_sparse, is_thin, stored_numbers
from .._routes.tiles.passes import block_size, share_to_keep, tiles_held
from .._routes.tiles.projection import sketch_bytes
from .._runtime import machine_limits
from . import costs
from .request import Request
from .strategy import Loop, Route, Tiling

POOLED_BLOCKS_PER_WORKER = 16
STRIP_OVER_BLOCK = 8
MEMO_BLOCK = (256, 2048)  # most pending points and columns in a task of a scan

_BYTES_PER_ITEM = 1024
_BYTES_PER_ITEM_AND_WORKER = 80
_BYTES_PER_PAIR = 64  # as found, with room to grow, and then on two lists
_BYTES_PER_WORKER = 2 << 20
_BYTES_PER_POINT = 320  # for its merge, its row of the result, and what a spec knows of it
_BYTES_PER_LISTED_POINT = 440


def peak_memory(request: Request, route: Route) -> int:
    finish = finish_memory(route, route.largest_matrix)
    peaks = [request.converting]
    if route.has_matrix:
        peaks.append(fixed_memory(request, route, request.n) + route.spare)
    if route.has_tree:
        peaks.append(tree_memory(request, route, request.n) + finish)
    if route.tiling:
        peaks.append(tiled_memory(request, route, route.tiling, request.n))
        peaks.append(points_memory(request, route, request.n) + finish)
    return max(peaks)


def copy_dtype(request: Request, size: int) -> type[np.floating]:
    """For distances that are computed, or that the kernels cannot read as they are."""
    is_short_float = (
        request.metric is None and request.data.dtype.kind == "f" and request.data.itemsize <= 4
    )
    return np.float32 if is_short_float and size > costs.SCIPY_TIES_UP_TO else np.float64


def _matrix_bytes(request: Request, size: int) -> int:
    is_copy = request.metric is not None or request.needs_copy
    return (
        size * (size - 1) // 2 * (copy_dtype(request, size)() if is_copy else request.data).itemsize
    )


def spare_range(request: Request, loop: Loop, size: int) -> tuple[int, int]:
    """The least spare memory that does for any input, and the most that is allowed."""
    least = 0 if loop == "spanning" else least_cache(size, request.may_overwrite)
    if request.may_overwrite:
        most = min(_matrix_bytes(request, size) * 2 // 25, costs.CACHE_ROWS * size * 8)
    else:
        cleaned_copy = size * (size - 1) // 2 * copy_dtype(request, size)().itemsize
        most = cleaned_copy + 256 * 8 * size
    floor = square_bytes(size) if size <= costs.SQUARE_UP_TO else costs.CACHE_FLOOR
    return least, max(least, most, floor)


def _converted(request: Request, size: int) -> int:
    """For the array that was made of a frame's columns."""
    return int(request.converted * (size / request.n) ** (2 if request.metric is None else 1))


def _bookkeeping(route: Route, size: int, shrinks: bool) -> int:
    total = size * (_BYTES_PER_ITEM + route.workers * _BYTES_PER_ITEM_AND_WORKER) + (1 << 20)
    if route.loop == "queue":
        total += size * size * 64 >> costs.BLOCK_BITS  # every row's tree of minima
    return total + shrinks * size * min(MOST_PAIRS_PER_ITEM, size) * _BYTES_PER_PAIR


def fixed_memory(request: Request, route: Route, size: int) -> int:
    """On a matrix, without the spare memory."""
    total = _bookkeeping(route, size, route.shrinks) + _converted(request, size)
    if request.metric is not None or request.needs_copy:
        total += _matrix_bytes(request, size)
    if request.metric is not None:
        total += _copies_memory(request, size) + route.workers * _kernel_memory(request, size)
    return total


def matrix_memory(request: Request, route: Route, size: int) -> int:
    return fixed_memory(request, route, size) + spare_range(request, route.loop, size)[0]


def _packs_bits(request: Request) -> bool:
    is_plain = request.metric_args.get("w") is None
    return (
        is_plain
        and isinstance(request.metric, Metric)
        and (
            request.metric.is_boolean
            or (request.metric.counts_mismatches and request.data.dtype == bool)
        )
    )


def _copies_memory(request: Request, size: int) -> int:
    """For the copies that a metric makes of the points."""
    features: int = request.data.shape[1]
    values, metric = size * features, request.metric
    if not isinstance(metric, Metric):
        return 8 * values
    has_sample = metric.copies or (size >= costs.PRODUCT_FROM[0] and not is_thin_product(request))
    total = 512 * features if has_sample else 0  # for the middle of the points
    if _packs_bits(request) or metric.name == "hamming":
        total += size * (features // 7 + 16)
    total += _sparse_memory(request, size)
    if _packs_bits(request):
        return total
    copies = metric.copies
    total += values * (8 * (copies + 1) if copies else copied_itemsize(request.data))
    return total + (metric.name == "mahalanobis") * 56 * features**2


def _sparse_memory(request: Request, size: int) -> int:
    """For a converted copy, and for the columns as 32-bit numbers."""
    return (
        32 * stored_numbers(request.data).size * size // request.n if is_sparse(request.data) else 0
    )


def kernel_features(request: Request) -> int:
    features: int = request.data.shape[1]
    return features // 64 + 1 if _packs_bits(request) else features


def _kernel_memory(request: Request, size: int) -> int:
    """For one worker's panels."""
    features = kernel_features(request)
    if is_thin_product(request):
        longest = np.sort(np.diff(request.data.indptr))[-2048:]  # type: ignore[attr-defined]
        return 32 * int(longest.sum()) + 48 * features + (1 << 17)
    return min(_BYTES_PER_WORKER, 32 * size * features) + 720 * features


def is_thin_product(request: Request) -> bool:
    is_product = isinstance(request.metric, Metric) and request.metric.is_product
    return is_product and is_thin(request.data)


def ordering_memory(request: Request) -> int:
    """For ordering the leaves: a square, and a band of it for each worker."""
    size = request.n
    workers = machine_limits.workers_for(request.workers, size < costs.SCORING_THREADS_FROM)
    total = 8 * size**2 + 256 * size + workers * (8 * BAND * size + _BYTES_PER_WORKER)
    total += request.converted
    if isinstance(request.metric, Metric):
        return total + _copies_memory(request, size) + workers * _kernel_memory(request, size)
    return total + _matrix_bytes(request, size) * (request.needs_copy or request.metric is not None)


def graph_memory(request: Request, links: int, parts: int, workers: int) -> int:
    size = request.n
    total = 480 * size + 200 * (links + parts**2 // 2) + 16 * size * parts + (1 << 20)
    total += request.converted
    if not isinstance(request.metric, Metric):
        return total + _matrix_bytes(request, size) * (
            request.needs_copy or request.metric is not None
        )
    centres = 4 * size * request.data.shape[1] * request.method.is_geometric
    kernels = workers * (_kernel_memory(request, size) + 64 * size)
    return int(total + centres + kernels + _copies_memory(request, size))


def tree_memory(request: Request, route: Route, size: int) -> int:
    assert isinstance(request.metric, Metric)
    dims: int = request.data.shape[1] + 1  # haversine adds one
    per_row = 200 + 56 * dims + 40 * request.metric.is_squared
    if request.method.compares_members(request.metric.is_squared):
        per_row += 200 + 16 * dims + 32 * route.workers
    per_row += (32 * dims + 32) * (
        request.method is MEMBER_MEDIAN
    ) + 8 * dims * request.metric.copies
    copies = _sparse_memory(request, size) + _converted(request, size)
    return size * per_row + copies + route.workers * 1024 * dims + (1 << 20)


def pooled_block(features: int) -> tuple[int, int]:
    """Clusters along each side. More rows repay the transposing of costlier columns."""
    rows, columns = costs.POOLED_BLOCK
    taller = min(features // 16 + 1, 4)
    return rows * taller, columns // taller


def finish_memory(route: Route, clusters: int) -> int:
    """For the pass that pools a matrix of clusters, and for merging on it."""
    if not clusters:
        return 0
    block = costs.POOLED_BLOCK[0] * costs.POOLED_BLOCK[1]
    blocks = 8 * min(route.workers * POOLED_BLOCKS_PER_WORKER * block, 2 * clusters**2)
    cache = max(clusters * clusters // 3, least_cache(clusters, True))
    shrinks = clusters >= costs.SHRINK_FROM[route.loop]
    return 4 * clusters**2 + blocks + cache + _bookkeeping(route, clusters, shrinks)


def points_memory(request: Request, route: Route, size: int) -> int:
    """What a search through tiles holds from start to end."""
    kernels = route.workers * _kernel_memory(request, size)
    copies = _copies_memory(request, size) + _converted(request, size)
    return size * _BYTES_PER_POINT + copies + kernels + (1 << 20)


def worker_memory(request: Request, route: Route) -> int:
    """For a process that only runs tasks of the passes, and holds the observations twice."""
    size, features = request.data.shape
    observations = max(stored_numbers(request.data).nbytes, _copies_memory(request, size))
    total = 2 * observations + _BYTES_PER_POINT * size
    if route.tiling is None:
        return int(total + 8 * size * features)
    return int(total + _centres_memory(route, route.tiling, size, features))


def _centres_memory(route: Route, tiling: Tiling, size: int, features: int) -> int:
    total = 0
    if tiling.is_filtered and tiling.keeps_rows:
        total += size * (4 * features + 64) + sketch_bytes(size, features)
    if not tiling.has_members and route.loop != "spanning":
        total += size // tiling.stored_from * 8 * features
    return total


def tiled_memory(request: Request, route: Route, tiling: Tiling, size: int) -> int:
    features: int = request.data.shape[1]
    row, block = 4 * features + 64, block_size(size, tiling.block)
    lists = 16 * capacity_for(tiling.neighbours) * (1 + (route.loop == "spanning"))
    total = size * (_BYTES_PER_LISTED_POINT + lists + 16 * route.workers)
    found = 16 * capacity_for(share_to_keep(tiling.neighbours, block / size)) + 16
    total += (tiles_held(size, tiling.block) + route.workers) * (2 * block * found + (1 << 14))
    total += route.workers * (block * 256 + (1 << 17))
    if tiling.is_filtered:
        total += route.workers * 400 * features
        if not tiling.keeps_rows:
            total += route.workers * 2 * block * row
    if tiling.has_members:
        tasks = 8 * min(tiling.memos, MEMO_BLOCK[0]) * min(size, MEMO_BLOCK[1])
        total += 8 * size * tiling.memos + route.workers * (3 * tasks + 56 * features + (1 << 18))
    return (
        total + points_memory(request, route, size) + _centres_memory(route, tiling, size, features)
    )
