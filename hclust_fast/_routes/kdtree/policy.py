"""Decides from counted work whether a k-d tree goes on, hands over, or finishes on a matrix."""

import math
from typing import NamedTuple

from ..._core.distances.points import Points
from ..._core.formulas.linkages import Pooling
from ..._core.formulas.metrics import Finish
from ..._core.stores.kdtree.member_store import MemberStore
from ..._distances.spec import DistanceSpec
from ..._inputs.arrays import Floats
from ..._plan import costs
from ..._plan.run import Run
from ..._plan.strategy import Strategy
from ..pooled_finish import PooledFinish
from .clusters import Members, Space


class Settings(NamedTuple):
    """As the fields of the strategy."""

    finish: PooledFinish
    last_generation: int
    stalled_above: float
    step_weight: float
    block: int


class Policy:
    def __init__(
        self, settings: Settings, run: Run, fallback: Strategy | None, space: Space
    ) -> None:
        self.settings, self.run, self.fallback, self.space = settings, run, fallback, space
        self.method, self.most_pooled = run.request.method, settings.finish.clusters
        # Otherwise the heights are sums of terms, without the metric's finish.
        self.gives_distances = run.request.compares_members and self.method.pooling is Pooling.MEAN
        self.needs_most_pairs = self.gives_distances  # as a mean does, unless it stops early

    def begin(self, n: int, dims: int) -> None:
        self.step_cost = costs.step_cost(dims) * self.settings.step_weight
        self.pass_cost = n**2 / 2 * costs.pair_cost(dims, self.gives_distances)
        self.run.threads.stage(0.05 if self.needs_most_pairs else 0.95)

    def limit(self, store: MemberStore, points: int, has_stalled: bool) -> None:
        """Keep a generation's work within a few passes over all pairs."""
        most_work, most_members = 4 * self.pass_cost + costs.FREE_WORK, points
        if has_stalled:
            store.keep_memos()
            most_work += costs.finish_cost(store.n) if store.n <= self.most_pooled else math.inf
        elif self.needs_most_pairs:
            # The matrix compares large clusters for nothing, so do not run ahead.
            most_members = 64 + 16 * points // store.n
        store.limit(most_members, most_work, self.step_cost)

    def should_finish(self, work: float, left: int, has_stalled: bool) -> bool:
        if left > self.most_pooled:
            return False
        if not self.needs_most_pairs:
            return self.pass_is_quicker(work, left)
        # A mean evaluates every pair once anyway, so the clusters' matrix costs no extra distances.
        # The next generation would cost twice the last, and spare most of that matrix.
        work += self.pass_cost / 4 if has_stalled else 0
        return left <= self.settings.last_generation or 2 * work > costs.finish_cost(left)

    def pass_is_quicker(self, last_work: float, left: int) -> bool:
        return 4 * last_work > self.pass_cost + costs.finish_cost(left)

    def is_beaten(self, steps_per_search: float, n: int, dims: int) -> bool:
        request = self.run.request
        own = costs.KDTREE_OF_MEMBERS if request.compares_members else request.algorithm.kdtree
        setup = own.setup * min(1, dims * dims / 20) * self.settings.step_weight
        cost = setup + own.searches * steps_per_search * self.step_cost
        return self.fallback is not None and cost > self.fallback.cost(request, n, dims)

    def finish(self, members: Members, sizes: Floats) -> None:
        finish = self.space.finish if self.gives_distances else Finish.SUM
        spec = DistanceSpec(Points(members.points), self.space.term, finish)
        self.settings.finish.run(self.run, spec, None, members.shares, members.starts, sizes)
