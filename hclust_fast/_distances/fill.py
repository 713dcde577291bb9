"""Fills a matrix from a recipe, and says what that costs and why a distance is undefined."""

import math

import numpy as np
from numpy.typing import DTypeLike

from .._core.distances.matrix import Matrix
from .._core.distances.pairwise import Distances
from .._core.formulas.metrics import Finish, Term
from .._inputs.arrays import Array
from .._inputs.sparse import stored_numbers
from .._runtime.thread_pool import Team
from .metrics.registry import Metric
from .spec import Recipe

# Work is counted in cheap terms, of which a core does about twenty a nanosecond.
_COST_OF_TERM = {
    Term.RELATIVE_GAP: 4,
    Term.POWER_OF_GAP: 16,
    Term.DIVERGENCE: 24,
    Term.LIBM_POWER_OF_GAP: 200,
    Term.LIBM_DIVERGENCE: 200,
}
_COST_OF_PAIR = 16
_THREADS_FROM = 1 << 25
_LONGEST_TASK = 1 << 28
_MOST_FRESH_ENTRIES = 1 << 24  # in the rows of a block, whose pages may all have to be cleared


def is_small_job(count: int, features: int) -> bool:
    """Too small for threads even under a costly metric."""
    return count * count * features < _THREADS_FROM // 32


class UndefinedDistance(Exception):
    """Holds a pair of a recipe's points, for `explain` to put into words."""


def explain(
    fault: UndefinedDistance,
    recipe: Recipe,
    metric: Metric,
    name: str,
    rows: Array | None,
    dtype: DTypeLike = np.float64,
) -> ValueError:
    """`rows` says which of the user's rows the recipe holds, if not all."""
    pair = np.sort(fault.args)
    distance, _ = band_of(recipe.take(pair), 0, 1)
    if recipe.undefined and (recipe.finish == Finish.RATIO or np.isnan(distance.first_row()[0])):
        cause = f"is undefined, because {recipe.undefined}"
    else:
        cause = f"overflows {np.dtype(dtype)}; rescale the data"
    i, j = pair if rows is None else rows[pair]
    return ValueError(f"the {metric.name} distance of rows {i} and {j} of {name} {cause}")


def band_of(recipe: Recipe, start: int, stop: int) -> tuple[Matrix, tuple[int, int] | None]:
    """A matrix in which these rows can be read, and a pair whose distance is not finite."""
    count = len(recipe.points)
    band = Matrix.band(count, start, stop)
    return band, Distances(recipe).fill(band, start, stop, 0, count)


def fill_distances(out: Matrix, recipe: Recipe, team: Team) -> None:
    if fault := _run(recipe, out, team):
        raise UndefinedDistance(*fault)


def pair_work(recipe: Recipe) -> int:
    """In cheap terms."""
    features = recipe.points.features
    if recipe.is_thin:
        features = 16 * stored_numbers(recipe.points.values).size // recipe.points.values.shape[0]
    return features * _COST_OF_TERM.get(recipe.term, 1) + _COST_OF_PAIR


def _run(recipe: Recipe, out: Matrix, team: Team) -> tuple[int, int] | None:
    """Fill the matrix block by block. Gives the first pair whose distance is not finite."""
    distances = Distances(recipe)
    count, features, cost = len(recipe.points), recipe.points.features, pair_work(recipe)
    if count * count // 2 * cost < _THREADS_FROM:
        return distances.fill(out, 0, count, 0, count)
    if recipe.doubts is not None:  # at worst, every pair is computed again
        cost += features * (features if recipe.mixing is not None else 32)
    # Tall blocks repay the transposing of their columns; wide ones write whole pages.
    height = min(count // 8, 16 * features + 256, 1024, math.isqrt(_LONGEST_TASK // cost))
    height = max(min(height, _MOST_FRESH_ENTRIES // count) // 4 * 4, 4)
    width = max(_LONGEST_TASK // cost // height // 64, 1) * 64
    corners = [
        (row, column) for row in range(0, count, height) for column in range(row + 1, count, width)
    ]
    # Neighbouring blocks share pages, which two threads would both have the kernel clear.
    corners.sort(key=lambda corner: corner[1] - corner[0])

    def fill_block(index: int, worker: int) -> tuple[int, int] | None:
        row, column = corners[index]
        if worker == 0:
            team.report(index / len(corners))
        return distances.fill(
            out, row, min(row + height, count), column, min(column + width, count)
        )

    return min(filter(None, team.map(fill_block, len(corners))), default=None)
