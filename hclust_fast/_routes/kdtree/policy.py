"""Decides from counted work whether a k-d tree goes on, hands over, or finishes on a matrix.

There are two ways out: the fallback, which starts afresh, and the pooled finish, which keeps the
merges. A generation of members may spend a share of the cheaper one, plus what its merges have
saved so far. Once it goes over that, the tree is losing and takes the way out. Centres and spanning
trees are under a `Watch`, which hands over.
"""

import math
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from ..._core.distances.points import Points
from ..._core.formulas.linkages import Pooling
from ..._core.formulas.metrics import Finish
from ..._core.stores.kdtree.kdtree import KdTree
from ..._core.stores.kdtree.member_store import MemberStore
from ..._distances.spec import DistanceSpec
from ..._inputs.arrays import Floats
from ..._plan import costs
from ..._plan.run import Run
from ..._plan.strategy import Strategy
from ..pooled_finish import PooledFinish
from .clusters import Members, Space
from .watch import HandOver, Watch


class Allowance(NamedTuple):
    """A generation may spend `stake`, and what its merges save beyond `debt`."""

    stake: float
    per_merge: float = 0
    debt: float = 0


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
        request, fallback = self.run.request, self.fallback
        self.n, self.dims = n, dims
        self.step_cost = costs.step_cost(dims) * self.settings.step_weight
        self.pass_cost = n**2 / 2 * costs.pair_cost(dims, self.gives_distances)
        self.fallback_cost = n * fallback.cost(request, n, dims) if fallback else math.inf
        self.run.threads.stage(0.05 if self.needs_most_pairs else 0.95)
        is_watched = fallback and not (request.compares_members or request.keeps_ties)
        self.threads = self._watch() if is_watched else self.run.threads

    def _watch(self) -> Watch:
        # The queue's matrix costs more, but its searches are on one thread and must stop sooner.
        merging = min(self.run.request.algorithm.matrix_per_pair, costs.CHAIN.matrix_per_pair)
        matrix_cost = self.pass_cost + self.n**2 / 2 * merging
        stake = min(costs.KDTREE_STAKE * matrix_cost, self.fallback_cost / 2)
        step, per_merge = costs.step_cost(self.dims), self.fallback_cost / self.n
        return Watch(self.run, (stake + costs.KDTREE_FREE_WORK) / step, per_merge / step)

    def watching(self, tree: KdTree) -> AbstractContextManager[None]:
        """Within it, an algorithm on `threads` may be stopped by `HandOver`."""
        return self.threads.following(tree) if isinstance(self.threads, Watch) else nullcontext()

    def _finish_cost(self, left: int) -> float:
        """Priced as the fallbacks price their matrix."""
        per_pair = self.run.request.algorithm.matrix_per_pair + costs.POOLING_PER_PAIR
        return self.pass_cost + left**2 / 2 * per_pair

    def _way_out(self, left: int) -> float:
        is_pooled = left <= self.most_pooled
        return min(self.fallback_cost, self._finish_cost(left) if is_pooled else math.inf)

    def allowance(self, clusters: int) -> Allowance:
        way_out, half = self._way_out(clusters), clusters // 2
        stake = costs.KDTREE_STAKE * way_out + costs.KDTREE_FREE_WORK
        if way_out == math.inf:
            return Allowance(stake)
        if clusters > self.most_pooled:  # it only has to keep pace with the fallback
            return Allowance(stake, way_out / self.n)
        now = self._finish_cost(clusters)
        return Allowance(stake, (now - self._finish_cost(clusters - half)) / half, now - way_out)

    def limit(self, store: MemberStore, points: int, has_stalled: bool) -> None:
        most_members, allowance = points, self.allowance(store.n)
        if has_stalled:
            store.keep_memos()
        else:
            if allowance.stake == math.inf:  # the chain and its memos keep the work quadratic
                allowance = Allowance(4 * self.pass_cost + costs.FREE_WORK)
            if self.needs_most_pairs:
                # The matrix compares large clusters for nothing, so do not run ahead.
                most_members = 64 + 16 * points // store.n
        store.limit(most_members, allowance, costs.step_cost(self.dims))

    def should_finish(self, work: float, left: int, has_stalled: bool) -> bool:
        """After a generation of members, whose work is infinite if it went over its limit."""
        if work == math.inf and self._way_out(left) == self.fallback_cost < math.inf:
            raise HandOver
        work *= self.settings.step_weight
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
        return n * (setup + own.searches * steps_per_search * self.step_cost) > self.fallback_cost

    def finish(self, members: Members, sizes: Floats) -> None:
        finish = self.space.finish if self.gives_distances else Finish.SUM
        spec = DistanceSpec(Points(members.points), self.space.term, finish)
        self.settings.finish.run(self.run, spec, None, members.shares, members.starts, sizes)
