"""Clusters points through a k-d tree, without their distance matrix."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..._core.stores.kdtree.tie_checking_store import NEAR_TIE
from ..._distances.fill import share_within
from ..._distances.memory import sparse_memory
from ..._plan import costs
from ..._plan.request import Request
from ..._plan.run import Run, Units
from ..._plan.strategy import Strategy
from ..pooled_finish import PooledFinish, worker_memory
from ..rescaling import Rescaled
from .clusters import Space
from .generations import merge_generations
from .policy import Policy, Settings
from .spanning import span
from .watch import HandOver

_FEW_PAIRS = 0.03  # of all, within a height at which the k-d tree beats a pass over the rest
_FINISH_BYTES = 600 << 20  # for the matrix after a k-d tree that always prunes


@dataclass(frozen=True, slots=True)
class KdTree(Strategy):
    """About n log n in few dimensions. Where SciPy's ties are promised, it gives up at a tie."""

    hands_over_if = "the tree does not prune"
    needs_distinct_rows = True

    finish: PooledFinish = PooledFinish()
    last_generation: int = 256  # clusters
    stalled_above: float = 0.8  # the share of a generation that rounds may leave
    step_weight: float = 1  # on the cost of a search, against that of any other strategy
    block: int = 1 << 14  # the most clusters in a task of merging

    def applies(self, request: Request) -> bool:
        method, metric = request.method, request.builtin
        if metric is None or request.links is not None or not request.pools_points:
            return False
        if request.keeps_ties:  # the stores that notice a tie
            notices = method.is_spanning or method.is_geometric
            return metric.is_norm and notices and request.asked_for == "auto"
        return metric.is_norm or method.has_median_centres

    def memory(self, request: Request, n: int, workers: int) -> int:
        metric = request.builtin
        assert metric is not None
        dims: int = request.data.shape[1] + 1  # haversine adds one
        per_row = 200 + (56 + 8 * metric.copies) * dims + 40 * metric.is_squared
        if request.compares_members:
            per_row += 200 + 16 * dims + 32 * workers
        if request.method.has_median_centres:
            per_row += 32 * dims + 32
        held = sparse_memory(request.data, n) + request.converted_bytes(n) + (1 << 20)
        return n * per_row + held + workers * 1024 * dims + self.finish.memory(request, workers)

    def fit(self, request: Request, limit: int, fallbacks: Sequence[Strategy]) -> Self | None:
        room = int(costs.SHARE_OF_SLACK * (limit - self.memory(request, request.n, 1)))
        if room < 0 or (request.keeps_ties and not fallbacks):
            return None
        if request.keeps_ties or not (request.method.is_spanning or request.compares_members):
            return self
        room = room if fallbacks else min(room, _FINISH_BYTES + 64 * request.n)
        return replace(self, finish=self.finish.fit(request, room))

    def worker_memory(self, request: Request) -> int:
        own = 8 * math.prod(request.data.shape)
        return worker_memory(request) + own if self.finish.clusters else 0

    def describe(self, request: Request) -> str:
        words = f"{request.algorithm.name_in_rounds} on a k-d tree"
        if request.compares_members:
            return f"{words} of members, then a matrix of the last clusters"
        return words if request.method.is_spanning else f"{words} of centres"

    def run(self, run: Run, fallback: Strategy | None) -> Units | None:
        request, data = run.request, run.data
        assert request.builtin is not None
        # Whole numbers nearly always tie, and extreme ones would have to be rescaled.
        if request.keeps_ties and (
            not data.is_moderate or data.must_round_like_scipy(run.spec.points)
        ):
            return None
        rescaled = Rescaled(run)
        space = Space(run.spec.term, run.spec.finish, request.builtin.is_squared)
        settings = Settings(
            self.finish, self.last_generation, self.stalled_above, self.step_weight, self.block
        )
        policy = Policy(settings, run, fallback, space)
        limit = run.stop_at(rescaled.units(not policy.gives_distances))
        if policy.gives_distances and limit < math.inf:
            policy.needs_most_pairs = share_within(rescaled.spec, limit) > _FEW_PAIRS
        points = rescaled.spec.points.dense()
        policy.begin(*points.shape)
        duplicates = run.merges.count
        try:
            is_done = (span if request.method.is_spanning else merge_generations)(policy, points)
        except HandOver:
            is_done = False
        if is_done and request.keeps_ties:  # equal heights could come in another order
            heights = np.sort(run.merges.heights())
            is_done = not (heights[1:] <= heights[:-1] * (1 + NEAR_TIE)).any()
        if not is_done:
            run.merges.restart()
            if duplicates:
                assert run.rows is not None
                run.merges.count = duplicates
                run.merges.renumber(run.rows)
        return rescaled.checked(not policy.gives_distances) if is_done else None
