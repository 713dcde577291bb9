"""Runs a route on a distance matrix."""

import numpy as np

from . import _tuning
from ._arrays import Array, Floats
from ._core import chain, queue, spanning
from ._core.candidates import CandidateStore
from ._core.close_pairs import ClosePairs
from ._core.crew import Crew
from ._core.dendrogram import Merges
from ._core.matrix import Matrix
from ._core.reduction import Groups, Reduction
from ._core.rounds import Rounds
from ._core.rows import RowStore, least_cache
from ._core.square import SquareStore
from ._methods import Method
from ._plan import Route
from ._team import Team


def merge_all(matrix: Matrix, method: Method, route: Route, team: Team) -> Merges | None:
    """All merges; or None, before anything is written, if the first pass finds a suspect entry."""
    merges = Merges(matrix.size)
    sizes, close, spare = None, None, route.spare
    if route.shrinks:
        sizes = np.ones(matrix.size)
        while matrix.size >= _tuning.SHRINK_FROM[route.loop]:
            close = _find_close_pairs(matrix, route, team)
            if matrix.is_suspect:
                return None
            if close.overflowed:
                break
            merges_before = merges.count
            groups = _merge_close_pairs(close, method, route, sizes, merges, team)
            left = merges.observations - merges.count
            if left == 1:
                return merges
            room = (
                _room_for(left, matrix, spare) if left <= _tuning.SHRINK_TO * matrix.size else None
            )
            if room is None:
                merges.count = merges_before
                break
            close = None
            spare -= 0 if matrix.is_scratch else room.nbytes
            reduction = Reduction(matrix, groups, method.formula, sizes)
            matrix, sizes = Matrix(room, left, True), reduction.sizes
            reduction.write(matrix, team)
            merges.renumber(reduction.leaders)
            del reduction, groups
    elif route.loop != "spanning":  # which checks as it reads
        if matrix.size > _tuning.SCIPY_TIES_UP_TO:
            team.split_triangle(matrix.check, matrix.size)
        else:
            matrix.check(0, matrix.size, 0)
        if matrix.is_suspect:
            return None

    if route.loop == "spanning":
        spanning.prim(matrix, merges)
        return None if matrix.is_suspect else merges
    run = chain.run if route.loop == "chain" else queue.run
    if matrix.size <= _tuning.SQUARE_UP_TO:
        run(SquareStore(matrix, method.formula, sizes), merges)
        return merges
    crew = Crew(min(team.workers, _tuning.LARGEST_CREW) if matrix.size >= _tuning.CREW_FROM else 1)
    store = RowStore(matrix, method.formula, sizes, spare, _tuning.BLOCK_BITS, crew, close)
    with team.serving(crew):
        run(store, merges)
    return merges


def _find_close_pairs(matrix: Matrix, route: Route, team: Team) -> ClosePairs:
    if route.loop == "queue":
        return ClosePairs(matrix, _tuning.NEIGHBOURS_FOR_QUEUE, True, team)
    wanted = _tuning.NEIGHBOURS_FOR_SINGLE if route.loop == "spanning" else _tuning.NEIGHBOURS
    return ClosePairs(matrix, wanted, False, team)


def _merge_close_pairs(
    close: ClosePairs, method: Method, route: Route, sizes: Floats, merges: Merges, team: Team
) -> Groups:
    if route.loop == "spanning":
        return spanning.contract(close, sizes, merges)
    store = CandidateStore(close, method.formula, sizes, team.workers)
    if route.loop == "queue":
        queue.run(store, merges)
    else:
        Rounds(store, merges).run(team)
    return store.groups


def _room_for(size: int, matrix: Matrix, spare: int) -> Array | None:
    """Space for a float64 matrix of `size` groups: over `matrix` itself if that is allowed."""
    pairs = size * (size - 1) // 2
    if not matrix.is_scratch:
        return np.empty(pairs) if 8 * pairs + least_cache(size, True) <= spare else None
    flat = matrix.array.reshape(-1)
    if flat.dtype == np.float64:
        return flat[:pairs]
    if 2 * size + 2 > matrix.size:  # wider entries would overtake the rows still to be read
        return None
    skip = flat.ctypes.data % 8 // 4
    return flat[skip : skip + 2 * pairs].view(np.float64)
