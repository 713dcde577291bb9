"""The state that the strategies of one call share, and the one way from merges to heights."""

import bisect
import copy
import math
from functools import partial
from typing import NamedTuple

import numpy as np

from .._core.algorithms.linkage_matrix import linkage_matrix
from .._core.algorithms.merge_log import MergeLog
from .._core.distances.pairwise import Distances
from .._core.formulas.metrics import Term
from .._core.tools.duplicates import merge_duplicates
from .._distances.spec import DistanceSpec
from .._inputs.arrays import Array, Floats
from .._inputs.observations import Observations
from .._runtime.thread_pool import ThreadPool
from .costs import SPANNING
from .request import Request


class Units(NamedTuple):
    """What the heights that a strategy logged are measured in."""

    exponent: int  # the distances were multiplied by this power of two
    sums_of: DistanceSpec | None = None  # they are sums of its terms, without its finish


UNSCALED = Units(0)
_MARGIN = 1e-9  # far above what the routes differ by in rounding
_INFINITE_BITS = 0x7FF << 52
_HEIGHTS_PER_TASK = 1 << 15


class Run:
    """One call of `linkage`. `steps` records the strategies that really ran, in order."""

    __slots__ = ("Z", "data", "merges", "request", "rows", "sizes", "spec", "steps", "threads")
    Z: Floats
    data: Observations  # these two exist for observations only
    spec: DistanceSpec

    def __init__(self, request: Request, threads: ThreadPool) -> None:
        self.request, self.threads, self.sizes = request, threads, request.sizes
        self.merges = MergeLog(request.n, threads)
        self.steps: list[object] = []
        self.merges.progress = threads.progress
        self.rows: Array | None = None  # the user's row for each point, unless they are the same

    def prepare_points(self, needs_distinct_rows: bool) -> None:
        """Check the observations, and merge identical ones unless ties must fall as in SciPy."""
        request, metric = self.request, self.request.builtin
        like_scipy = request.n <= request.ties_up_to or request.asked_for == "chain"
        self.data = Observations(request.data, "y", like_scipy, request.weights, self.threads)
        if metric is None:
            return
        if request.n == 1:
            if not metric.takes_missing:
                self.data.check()  # nothing to compare, but a missing value is still an error
            return
        self.spec = spec = metric.prepare(self.data, **request.metric_args)
        is_free = not like_scipy or (needs_distinct_rows and not request.keeps_ties)
        if not (is_free and spec.has_zero_diagonal and request.method.has_repeats):
            return
        points = spec.points if spec.originals is None else spec.originals
        is_bits = spec.term == Term.BITS_IN_BOTH
        if left := merge_duplicates(points, is_bits, self.sizes, self.merges):
            self.rows, self.sizes = left
            self.merges.renumber(self.rows)
            self.spec = spec.take(self.rows)

    def part(self, points: Array, max_memory: int, threads: ThreadPool) -> Run:
        """A run of its own for some of the distinct points."""
        request = copy.copy(self.request)
        request.n, request.max_memory = len(points), max_memory
        run = Run(request, threads)
        run.data, run.spec = self.data, self.spec.take(points)
        run.sizes = None if self.sizes is None else self.sizes[points]
        run.rows = points if self.rows is None else self.rows[points]
        return run

    def stop_at(self, units: Units) -> float:
        """Let the algorithms stop just above `max_height`, and give that height in these units.

        Where ties must fall as in SciPy they do not stop, since that changes their order.
        """
        request = self.request
        if request.max_height == math.inf or request.keeps_ties:
            return math.inf
        limit = request.max_height * (1 + _MARGIN) + 5e-324
        if exponent := units.exponent - request.height_exponent:
            with np.errstate(over="ignore"):
                limit = float(np.ldexp(limit, exponent)) + 5e-324
        if units.sums_of is not None:
            limit = largest_sum(units.sums_of, limit)
        self.merges.max_height, self.merges.is_stopped = limit, False
        return limit

    def finish(self, units: Units) -> Run:
        """Turn the merges into the linkage matrix `Z`, with heights in the units of the input."""
        request, method = self.request, self.request.method
        is_sorted = method.is_reducible and request.links is None
        # Where SciPy's ties are promised, its order of merges is kept to the last ulp.
        is_like_scipy = request.keeps_ties and self.sizes is None
        if is_sorted and not is_like_scipy and request.algorithm is not SPANNING:
            self.merges.lift_parents()
        made, is_whole = self.merges.count, request.max_height == math.inf
        if not is_whole:
            self.merges.join_rest()
        self.Z = Z = linkage_matrix(self.merges, is_sorted)
        if units.sums_of is not None:
            finish_sums = partial(_finish_sums, Distances(units.sums_of), Z)
            self.threads.split(finish_sums, made, _HEIGHTS_PER_TASK)
        if exponent := request.height_exponent - units.exponent:
            is_finite = np.isfinite(Z[:, 2])
            with np.errstate(over="ignore"):
                Z[:, 2] = np.ldexp(Z[:, 2], exponent)
            if is_whole and np.isinf(Z[is_finite, 2]).any():
                raise ValueError(f"the {method.name} heights overflow float64; rescale the data")
        if not is_whole:
            Z[np.maximum.accumulate(Z[:, 2]) > request.max_height, 2] = np.inf
        return self


def _finish_sums(distances: Distances, Z: Floats, start: int, stop: int, worker: int) -> None:
    heights = Z[start:stop, 2].copy()
    distances.finish_sums(heights)
    Z[start:stop, 2] = heights


def largest_sum(spec: DistanceSpec, distance: float) -> float:
    """A sum of the spec's terms above every sum that it finishes to at most this distance."""
    distances, bits = Distances(spec.take(np.arange(1))), np.empty(1, np.int64)

    def is_beyond(candidate: int) -> bool:
        bits[0] = candidate  # floats of one sign sort like their bits
        distances.finish_sums(bits.view(np.float64))
        return not bits.view(np.float64)[0] <= distance

    bits[0] = bisect.bisect_left(range(_INFINITE_BITS), True, key=is_beyond)
    return float(bits.view(np.float64)[0])
