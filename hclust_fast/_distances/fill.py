"""Fills a matrix from a spec, and says what that costs and why a distance is undefined."""

import math

import numpy as np
from numpy.typing import DTypeLike

from .._core.distances import slabs
from .._core.distances.matrix import Matrix
from .._core.distances.pairwise import Distances
from .._core.formulas.metrics import Finish, Term
from .._inputs.arrays import Array
from .._inputs.sparse import is_sparse, stored_numbers
from .._runtime.machine_limits import default_memory, too_large
from .._runtime.thread_pool import ThreadPool
from .metrics.registry import Metric
from .spec import DistanceSpec

# Work is counted in cheap terms, of which a core does about twenty a nanosecond.
_COST_OF_TERM = {
    Term.RELATIVE_DIFFERENCE: 4,
    Term.POWER_OF_DIFFERENCE: 16,
    Term.DIVERGENCE: 24,
    Term.LIBM_POWER_OF_DIFFERENCE: 200,
    Term.LIBM_DIVERGENCE: 200,
}
_COST_OF_PAIR = 16
_THREADS_FROM = 1 << 25
_LONGEST_TASK = 1 << 28
_LONGEST_SLAB_TASK = 1 << 31  # whose points come from memory, and must be used often
_SLABS_FROM = 512  # features
_MOST_FRESH_ENTRIES = 1 << 24  # in the rows of a block, whose pages may all have to be cleared


def is_too_small_for_threads(count: int, features: int) -> bool:
    """Too small for threads even under a costly metric."""
    return count * count * features < _THREADS_FROM // 32


class UndefinedDistance(Exception):
    """Holds a pair of a spec's points, for `explain` to put into words."""


def explain(
    fault: UndefinedDistance,
    spec: DistanceSpec,
    metric: Metric,
    name: str,
    rows: Array | None,
    dtype: DTypeLike = np.float64,
) -> ValueError:
    """`rows` says which of the user's rows the spec holds, if not all."""
    pair = np.sort(fault.args)
    distance, _ = band_of(spec.take(pair), 0, 1)
    if spec.undefined and (spec.finish == Finish.RATIO or np.isnan(distance.first_row()[0])):
        cause = f"is undefined, because {spec.undefined}"
    else:
        cause = f"overflows {np.dtype(dtype)}; rescale the data"
    i, j = pair if rows is None else rows[pair]
    return ValueError(f"the {metric.name} distance of rows {i} and {j} of {name} {cause}")


def band_of(spec: DistanceSpec, start: int, stop: int) -> tuple[Matrix, tuple[int, int] | None]:
    """A matrix in which these rows can be read, and a pair whose distance is not finite."""
    count = len(spec.points)
    band = Matrix.band(count, start, stop)
    return band, Distances(spec).fill(band, start, stop, 0, count)


def fill_distances(out: Matrix, spec: DistanceSpec, threads: ThreadPool) -> None:
    if fault := _run(spec, out, threads):
        raise UndefinedDistance(*fault)


def all_pairs(spec: DistanceSpec) -> Array:
    """The condensed distances of a few points."""
    count = len(spec.points)
    matrix = Matrix(np.empty(count * (count - 1) // 2), count, True)
    Distances(spec).fill(matrix, 0, count, 0, count)
    return matrix.array


def share_within(spec: DistanceSpec, distance: float) -> float:
    """Of all pairs, by an even sample."""
    count = len(spec.points)
    return float((all_pairs(spec.take(np.arange(0, count, count // 200 + 1))) <= distance).mean())


def pair_work(spec: DistanceSpec) -> int:
    """In cheap terms."""
    features = spec.points.features
    if spec.is_thin:
        features = 16 * stored_numbers(spec.points.values).size // spec.points.values.shape[0]
    return features * _COST_OF_TERM.get(spec.term, 1) + _COST_OF_PAIR


def _run(spec: DistanceSpec, out: Matrix, threads: ThreadPool) -> tuple[int, int] | None:
    """Fill the matrix block by block. Gives the first pair whose distance is not finite."""
    count, features, cost = len(spec.points), spec.points.features, pair_work(spec)
    kernel, longest, multiple = Distances, _LONGEST_TASK, 64
    if features >= _SLABS_FROM and spec.centre is not None and not is_sparse(spec.points.values):
        kernel, longest, multiple = slabs.SlabDistances, _LONGEST_SLAB_TASK, slabs.COLUMNS
    distances = kernel(spec)
    if count * count // 2 * cost < _THREADS_FROM:
        return distances.fill(out, 0, count, 0, count)
    if spec.error_bounds is not None:  # at worst, every pair is computed again
        cost += features * (features if spec.mixing is not None else 32)
    # Tall blocks repay the transposing of their columns; wide ones write whole pages.
    height = min(count // 8, 16 * features + 256, 1024, math.isqrt(longest // cost))
    height = max(min(height, _MOST_FRESH_ENTRIES // count) // 4 * 4, 4)
    width = max(longest // cost // height // multiple, 1) * multiple
    corners = [
        (row, column) for row in range(0, count, height) for column in range(row + 1, count, width)
    ]
    # Neighbouring blocks share pages, which two threads would both have the kernel clear.
    corners.sort(key=lambda corner: corner[1] - corner[0])

    def fill_block(index: int, worker: int) -> tuple[int, int] | None:
        row, column = corners[index]
        if worker == 0:
            threads.report(index / len(corners))
        return distances.fill(
            out, row, min(row + height, count), column, min(column + width, count)
        )

    return min(filter(None, threads.map(fill_block, len(corners))), default=None)


def empty_condensed(n: int, dtype: DTypeLike, held: int, way_out: str = "Use") -> Array:
    """Room for the distances of n rows, if the machine has it beside `held` bytes."""
    pairs, itemsize = n * (n - 1) // 2, np.dtype(dtype).itemsize
    if pairs * itemsize > (limit := default_memory(pairs * itemsize, held)):
        advice = f"{way_out} at most {math.isqrt(2 * limit // itemsize):,} rows"
        raise too_large(f"the distance matrix of {n:,} rows", pairs * itemsize, limit, True, advice)
    return np.empty(pairs, dtype)
