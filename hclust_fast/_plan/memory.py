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
from .request import Job
from .strategy import Loop, Route, Tiling

POOLED_BLOCKS_PER_WORKER = 16
STRIP_OVER_BLOCK = 8
MEMO_BLOCK = (256, 2048)  # most pending points and columns in a task of a scan

_BYTES_PER_ITEM = 1024
_BYTES_PER_ITEM_AND_WORKER = 80
_BYTES_PER_PAIR = 64  # as found, with room to grow, and then on two lists
_BYTES_PER_WORKER = 2 << 20
_BYTES_PER_POINT = 320  # for its merge, its row of the result, and what a recipe knows of it
_BYTES_PER_LISTED_POINT = 440


def peak_memory(job: Job, route: Route) -> int:
    finish = finish_memory(route, route.largest_matrix)
    peaks = [job.converting]
    if route.has_matrix:
        peaks.append(fixed_memory(job, route, job.size) + route.spare)
    if route.has_tree:
        peaks.append(tree_memory(job, route, job.size) + finish)
    if route.tiling:
        peaks.append(tiled_memory(job, route, route.tiling, job.size))
        peaks.append(points_memory(job, route, job.size) + finish)
    return max(peaks)


def copy_dtype(job: Job, size: int) -> type[np.floating]:
    """For distances that are computed, or that the kernels cannot read as they are."""
    is_short_float = job.metric is None and job.data.dtype.kind == "f" and job.data.itemsize <= 4
    return np.float32 if is_short_float and size > costs.SCIPY_TIES_UP_TO else np.float64


def _matrix_bytes(job: Job, size: int) -> int:
    is_copy = job.metric is not None or job.needs_copy
    return size * (size - 1) // 2 * (copy_dtype(job, size)() if is_copy else job.data).itemsize


def spare_range(job: Job, loop: Loop, size: int) -> tuple[int, int]:
    """The least spare memory that does for any input, and the most that is allowed."""
    least = 0 if loop == "spanning" else least_cache(size, job.may_overwrite)
    if job.may_overwrite:
        most = min(_matrix_bytes(job, size) * 2 // 25, costs.CACHE_ROWS * size * 8)
    else:
        cleaned_copy = size * (size - 1) // 2 * copy_dtype(job, size)().itemsize
        most = cleaned_copy + 256 * 8 * size
    floor = square_bytes(size) if size <= costs.SQUARE_UP_TO else costs.CACHE_FLOOR
    return least, max(least, most, floor)


def _converted(job: Job, size: int) -> int:
    """For the array that was made of a frame's columns."""
    return int(job.converted * (size / job.size) ** (2 if job.metric is None else 1))


def _bookkeeping(route: Route, size: int, shrinks: bool) -> int:
    total = size * (_BYTES_PER_ITEM + route.workers * _BYTES_PER_ITEM_AND_WORKER) + (1 << 20)
    if route.loop == "queue":
        total += size * size * 64 >> costs.BLOCK_BITS  # every row's tree of minima
    return total + shrinks * size * min(MOST_PAIRS_PER_ITEM, size) * _BYTES_PER_PAIR


def fixed_memory(job: Job, route: Route, size: int) -> int:
    """On a matrix, without the spare memory."""
    total = _bookkeeping(route, size, route.shrinks) + _converted(job, size)
    if job.metric is not None or job.needs_copy:
        total += _matrix_bytes(job, size)
    if job.metric is not None:
        total += _copies_memory(job, size) + route.workers * _kernel_memory(job, size)
    return total


def matrix_memory(job: Job, route: Route, size: int) -> int:
    return fixed_memory(job, route, size) + spare_range(job, route.loop, size)[0]


def _packs_bits(job: Job) -> bool:
    is_plain = job.metric_args.get("w") is None
    return is_plain and isinstance(job.metric, Metric) and job.metric.packs_bits(job.data.dtype)


def _copies_memory(job: Job, size: int) -> int:
    """For the copies that a metric makes of the points."""
    features: int = job.data.shape[1]
    values, metric = size * features, job.metric
    if not isinstance(metric, Metric):
        return 8 * values
    has_sample = metric.copies or (size >= costs.PRODUCT_FROM[0] and not is_thin_product(job))
    total = 512 * features if has_sample else 0  # for the middle of the points
    if _packs_bits(job) or metric.name == "hamming":
        total += size * (features // 7 + 16)
    total += _sparse_memory(job, size)
    if _packs_bits(job):
        return total
    copies = metric.copies + 4 * (
        job.metric_args.get("w") is not None or "missing" in job.metric_args
    )
    total += values * (8 * (copies + 1) if copies else copied_itemsize(job.data))
    return total + (metric.name == "mahalanobis") * 56 * features**2


def _sparse_memory(job: Job, size: int) -> int:
    """For a converted copy, and for the columns as 32-bit numbers."""
    return 32 * stored_numbers(job.data).size * size // job.size if is_sparse(job.data) else 0


def kernel_features(job: Job) -> int:
    features: int = job.data.shape[1]
    return features // 64 + 1 if _packs_bits(job) else features


def _kernel_memory(job: Job, size: int) -> int:
    """For one worker's panels."""
    features = kernel_features(job)
    if is_thin_product(job):
        longest = np.sort(np.diff(job.data.indptr))[-2048:]  # type: ignore[attr-defined]
        return 32 * int(longest.sum()) + 48 * features + (1 << 17)
    return min(_BYTES_PER_WORKER, 32 * size * features) + 720 * features


def is_thin_product(job: Job) -> bool:
    is_product = isinstance(job.metric, Metric) and job.metric.is_product(job.metric_args)
    return is_product and is_thin(job.data)


def ordering_memory(job: Job) -> int:
    """For ordering the leaves: a square, and a band of it for each worker."""
    size = job.size
    workers = machine_limits.workers_for(job.workers, size < costs.SCORING_THREADS_FROM)
    total = 8 * size**2 + 256 * size + workers * (8 * BAND * size + _BYTES_PER_WORKER)
    total += job.converted
    if isinstance(job.metric, Metric):
        return total + _copies_memory(job, size) + workers * _kernel_memory(job, size)
    return total + _matrix_bytes(job, size) * (job.needs_copy or job.metric is not None)


def graph_memory(job: Job, links: int, parts: int, workers: int) -> int:
    size = job.size
    total = 480 * size + 200 * (links + parts**2 // 2) + 16 * size * parts + (1 << 20)
    total += job.converted
    if not isinstance(job.metric, Metric):
        return total + _matrix_bytes(job, size) * (job.needs_copy or job.metric is not None)
    centres = 4 * size * job.data.shape[1] * job.method.is_geometric
    kernels = workers * (_kernel_memory(job, size) + 64 * size)
    return int(total + centres + kernels + _copies_memory(job, size))


def tree_memory(job: Job, route: Route, size: int) -> int:
    assert isinstance(job.metric, Metric)
    dims: int = job.data.shape[1] + 1  # haversine adds one
    per_row = 200 + 56 * dims + 40 * job.metric.is_squared
    if job.method.compares_members(job.metric.is_squared):
        per_row += 200 + 16 * dims + 32 * route.workers
    per_row += (32 * dims + 32) * (job.method is MEMBER_MEDIAN) + 8 * dims * job.metric.copies
    copies = _sparse_memory(job, size) + _converted(job, size)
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


def points_memory(job: Job, route: Route, size: int) -> int:
    """What a search through tiles holds from start to end."""
    kernels = route.workers * _kernel_memory(job, size)
    copies = _copies_memory(job, size) + _converted(job, size)
    return size * _BYTES_PER_POINT + copies + kernels + (1 << 20)


def worker_memory(job: Job, route: Route) -> int:
    """For a process that only runs tasks of the passes, and holds the observations twice."""
    size, features = job.data.shape
    observations = max(stored_numbers(job.data).nbytes, _copies_memory(job, size))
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


def tiled_memory(job: Job, route: Route, tiling: Tiling, size: int) -> int:
    features: int = job.data.shape[1]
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
    return total + points_memory(job, route, size) + _centres_memory(route, tiling, size, features)
