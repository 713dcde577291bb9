"""Runs a route on a distance matrix."""

import functools
import math

import numpy as np

from .._core.algorithms import nn_chain, priority_queue
from .._core.algorithms.merge_log import MergeLog
from .._core.algorithms.mutual_rounds import Rounds
from .._core.algorithms.store import Store
from .._core.distances.matrix import Matrix
from .._core.spanning import boruvka, prim
from .._core.stores.matrix.close_pair_store import ClosePairStore
from .._core.stores.matrix.close_pairs import ClosePairs
from .._core.stores.matrix.contraction import Contraction, Groups
from .._core.stores.matrix.row_cache import least_cache
from .._core.stores.matrix.row_store import RowStore
from .._core.stores.matrix.square_store import SquareStore, square_bytes
from .._distances import checks
from .._inputs.arrays import Array, Floats
from .._inputs.methods import WARD, Method
from .._plan import costs
from .._plan.request import Request
from .._plan.strategy import Route
from .._runtime.thread_pool import ThreadPool
from .matrix_input import cleaned


def link_matrix(
    matrix: Matrix,
    request: Request,
    route: Route,
    sizes: Floats | None,
    merges: MergeLog,
    threads: ThreadPool,
) -> Floats:
    """The linkage matrix. Unusual distances are named, or cleaned up for a second attempt."""
    method, merges_before, exponent = request.method, merges.count, 0
    threads.stage(0.99)
    if not _attempt(matrix, method, route, sizes, merges, threads):
        noise = checks.noise_level(request.data if request.metric is None else matrix.array)
        exponent = checks.diagnose(matrix, method, noise)
        matrix, route = cleaned(matrix, exponent, request, route)
        merges.count = merges_before
        is_clean = _attempt(matrix, method, route, sizes, merges, threads)
        assert is_clean
    return label_merges(request, route, sizes, merges, exponent)


def label_merges(
    request: Request, route: Route, sizes: Floats | None, merges: MergeLog, exponent: int
) -> Floats:
    """The linkage matrix, for distances that were multiplied by 2**exponent."""
    is_reducible = request.method.is_reducible
    # Where SciPy's ties are promised, its order of merges is kept to the last ulp.
    if (sizes is not None or route.shrinks) and is_reducible and route.loop != "spanning":
        merges.lift_parents()
    Z = merges.to_linkage_matrix(is_reducible)
    return rescale_heights(Z, request, -exponent) if exponent or sizes is not None else Z


def rescale_heights(Z: Floats, request: Request, exponent: int) -> Floats:
    """Undo the powers of two by which the distances and the weights were scaled."""
    exponent += request.weight_exponent // 2 if request.method is WARD else 0
    if exponent:
        is_finite = np.isfinite(Z[:, 2])
        with np.errstate(over="ignore"):
            Z[:, 2] = np.ldexp(Z[:, 2], exponent)
        if np.isinf(Z[is_finite, 2]).any():
            raise ValueError(
                f"the {request.method.name} heights overflow float64; rescale the data"
            )
    return Z


def _attempt(
    matrix: Matrix,
    method: Method,
    route: Route,
    sizes: Floats | None,
    merges: MergeLog,
    threads: ThreadPool,
) -> bool:
    low, high = checks.safe_range(method, matrix.array.itemsize == 4)
    matrix.expect(low, high, not method.is_geometric)
    if method is WARD and sizes is not None:
        if not _is_clean(matrix, threads):
            return False
        threads.split_triangle(functools.partial(matrix.weigh, method.formula, sizes), matrix.n)
        matrix.expect(0, math.inf, True)
    return merge_all(matrix, method, route, sizes, merges, threads)


def _is_clean(matrix: Matrix, threads: ThreadPool) -> bool:
    if matrix.n > costs.SCIPY_TIES_UP_TO:
        threads.split_triangle(matrix.check, matrix.n)
    else:
        matrix.check(0, matrix.n, 0)
    return not matrix.is_suspect


def merge_all(
    matrix: Matrix,
    method: Method,
    route: Route,
    sizes: Floats | None,
    merges: MergeLog,
    threads: ThreadPool,
) -> bool:
    """False, before anything is written to the matrix, if the first pass finds a suspect entry."""
    close, spare = None, route.spare
    if route.shrinks and matrix.n >= costs.SHRINK_FROM[route.loop]:
        sizes = np.ones(matrix.n) if sizes is None else sizes
        while matrix.n >= costs.SHRINK_FROM[route.loop]:
            close = _find_close_pairs(matrix, route, threads)
            if matrix.is_suspect:
                return False
            if close.overflowed:
                break
            merges_before = merges.count
            groups = _merge_close_pairs(close, method, route, sizes, merges, threads)
            left = merges.observations - merges.count
            if left == 1:
                return True
            room = _room_for(left, matrix, spare)
            if room is None:
                merges.count = merges_before
                break
            close = None
            spare -= 0 if matrix.is_scratch else room.nbytes
            contraction = Contraction(matrix, groups, method.formula, sizes)
            matrix, sizes = Matrix(room, left, True), contraction.sizes
            contraction.write(matrix, threads)
            merges.renumber(contraction.leaders)
            threads.report(merges.count / merges.observations)
            del contraction, groups
    elif route.loop != "spanning" and not _is_clean(matrix, threads):  # Prim checks as it reads
        return False

    if route.loop == "spanning":
        prim.run(matrix, merges)
        return not matrix.is_suspect
    if matrix.n <= costs.SQUARE_UP_TO and square_bytes(matrix.n) <= spare:
        run_loop(SquareStore(matrix, method.formula, 0, sizes), route, merges)
        return True
    spin_pool = threads.spin_pool_for(matrix.n)
    store = RowStore(
        matrix.n, matrix, method.formula, 0, sizes, spare, costs.BLOCK_BITS, spin_pool, close
    )
    with threads.serving(spin_pool):
        run_loop(store, route, merges)
    return True


def run_loop(store: Store, route: Route, merges: MergeLog) -> None:
    if route.loop == "chain":
        nn_chain.run(store, merges, not route.keeps_ties)
    else:
        priority_queue.run(store, merges)


def _find_close_pairs(matrix: Matrix, route: Route, threads: ThreadPool) -> ClosePairs:
    if route.loop == "queue":
        return ClosePairs(matrix, costs.NEIGHBOURS_FOR_QUEUE, True, threads)
    wanted = costs.NEIGHBOURS_FOR_SINGLE if route.loop == "spanning" else costs.NEIGHBOURS
    return ClosePairs(matrix, wanted, False, threads)


def _merge_close_pairs(
    close: ClosePairs,
    method: Method,
    route: Route,
    sizes: Floats,
    merges: MergeLog,
    threads: ThreadPool,
) -> Groups:
    if route.loop == "spanning":
        return boruvka.contract(close, sizes, merges)
    store = ClosePairStore(close, method.formula, sizes, threads.workers)
    if route.loop == "queue":
        priority_queue.run(store, merges)
    else:
        Rounds(store, merges, costs.QUERIES_ON_LISTS).run(threads)
    return store.groups


def _room_for(size: int, matrix: Matrix, spare: int) -> Array | None:
    """Space for a float64 matrix of `size` groups: over `matrix` itself if that is allowed."""
    pairs = size * (size - 1) // 2
    if size > costs.SHRINK_TO * matrix.n:
        return None
    if not matrix.is_scratch:
        return np.empty(pairs) if 8 * pairs + least_cache(size, True) <= spare else None
    flat = matrix.array.reshape(-1)
    if flat.dtype == np.float64:
        return flat[:pairs]
    if 2 * size + 2 > matrix.n:  # wider entries would overtake the rows still to be read
        return None
    skip = flat.ctypes.data % 8 // 4
    return flat[skip : skip + 2 * pairs].view(np.float64)
