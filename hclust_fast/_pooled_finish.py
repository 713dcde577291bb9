"""Finishes a route without a matrix on the matrix of the clusters that are left."""

import math
from functools import partial
from itertools import pairwise

import numpy as np

from . import _tuning
from ._arrays import Array, Floats
from ._core.dendrogram import Merges
from ._core.matrix import Matrix
from ._core.pooling import Pooling
from ._matrix_route import merge_all
from ._memory import POOLED_BLOCKS_PER_WORKER, pooled_block
from ._methods import Method
from ._pdist import pair_work
from ._recipe import Recipe
from ._route import Route
from ._team import Team


def finish_on_matrix(
    recipe: Recipe,
    shares: Floats,
    starts: Array,
    sizes: Floats,
    method: Method,
    route: Route,
    merges: Merges,
    team: Team,
) -> None:
    """The recipe's points lie cluster by cluster. One pass over their pairs fills the matrix."""
    count = len(sizes)
    pooling = Pooling(recipe, method.formula, shares, starts)
    matrix = Matrix(np.empty(count * (count - 1) // 2), count, True)
    team.split_triangle(partial(pooling.clear, matrix), count)
    team.stage(0.98)
    _pool_all_pairs(pooling, recipe, starts, matrix, team)
    del pooling
    team.stage(0.99)
    # What the plan allowed for, and whatever a smaller matrix leaves over.
    spare = count**2 // 3 + 4 * (route.largest_matrix**2 - count**2)
    is_clean = merge_all(
        matrix, method, Route(route.loop, True, team.workers, spare), sizes, merges, team
    )
    assert is_clean


def pool_to_points(
    recipe: Recipe,
    method: Method,
    rows: Array,
    shares: Floats,
    firsts: Array,
    columns: Array,
    columns_from: int | None = None,
) -> Floats:
    """The distance from each group of `rows` to each of `columns`, which may be a run of `rows`."""
    count, total = len(rows), len(rows) + len(columns)
    pooling = Pooling(
        recipe.take(np.append(rows, columns)),
        method.formula,
        np.append(shares, np.ones(len(columns))),
        np.append(firsts, np.arange(count, total + 1)),
    )
    pooling.twins = 0 if columns_from is None else count - columns_from
    return pooling.pool_block(0, count, count, total)


def _pool_all_pairs(
    pooling: Pooling, recipe: Recipe, starts: Array, matrix: Matrix, team: Team
) -> None:
    """Blocks are computed a wave at a time and added in order, whatever the number of workers."""
    count = len(recipe.points)
    side = math.isqrt(_tuning.POOLED_WORK // pair_work(recipe))
    most_rows, most_columns = pooled_block(recipe.points.features)
    aspect = math.isqrt(most_columns // most_rows) or 1
    rows = _cuts(starts, side // aspect, most_rows)
    columns = _cuts(starts, side * aspect, most_columns)
    wave: list[tuple[int, int, int, int]] = []
    for band, (row, row_stop) in enumerate(pairwise(rows)):
        group_stop = starts[np.searchsorted(starts, row, side="right")]
        for column, stop in pairwise(columns):
            if stop > group_stop:
                wave.append((row, row_stop, max(column, int(group_stop)), stop))
            is_last = stop == count and band == len(rows) - 2
            if is_last or len(wave) == POOLED_BLOCKS_PER_WORKER * team.workers:
                blocks = team.map(lambda i, worker: pooling.pool_block(*wave[i]), len(wave))
                for (first_row, _, first_column, _), block in zip(wave, blocks, strict=True):
                    pooling.add_block(matrix, first_row, first_column, block)
                del blocks
                wave.clear()
                team.report(1 - (1 - row / count) ** 2)


def _cuts(starts: Array, most_points: int, most_groups: int) -> list[int]:
    """Runs that are as long as both limits allow."""
    cuts, total = [0], int(starts[-1])
    while cuts[-1] < total:
        group = int(np.searchsorted(starts, cuts[-1], side="right")) - 1
        by_groups = int(starts[min(group + most_groups, len(starts) - 1)])
        cuts.append(min(cuts[-1] + max(most_points, 4), by_groups))
    return cuts
