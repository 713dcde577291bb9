"""Clusters points through a k-d tree, without their distance matrix.

A store serves until about half of its clusters are merged. The survivors are the next generation,
and get a new k-d tree.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from .._core.algorithms import nn_chain, priority_queue
from .._core.algorithms.merge_log import MergeLog
from .._core.algorithms.mutual_rounds import Rounds
from .._core.distances.points import Points
from .._core.formulas.linkages import Pooling
from .._core.formulas.metrics import Finish, Term
from .._core.spanning.boruvka import TreeSpanning
from .._core.stores.kdtree.build_order import tree_order
from .._core.stores.kdtree.centre_store import CentreStore
from .._core.stores.kdtree.median_store import Medians, MedianStore
from .._core.stores.kdtree.member_store import MemberStore
from .._core.stores.kdtree.tie_checking_store import NEAR_TIE, TieCheckingStore
from .._distances.fill import share_within
from .._distances.memory import sparse_memory
from .._distances.metrics.magnitudes import with_weights_folded_in
from .._distances.spec import DistanceSpec
from .._inputs.arrays import Array, Floats
from .._plan import costs
from .._plan.request import Request
from .._plan.run import Run, Units
from .._plan.strategy import Strategy
from .pooled_finish import PooledFinish, worker_memory
from .rescaling import Rescaled

_SURVIVORS = 0.45  # the share of a generation that is left when the next begins
_QUERIES_PER_MERGE = 6  # that rounds may spend; few, as the chain can take over on the same store
_FEW_PAIRS = 0.03  # of all, within a height at which the k-d tree beats a pass over the rest
_FINISH_BYTES = 600 << 20  # for the matrix after a k-d tree that always prunes


class Space(NamedTuple):
    """A metric that is a rising function of a norm."""

    term: Term
    finish: Finish
    is_squared: bool


class Members(NamedTuple):
    points: Floats  # cluster by cluster
    shares: Floats  # of each point in its cluster
    starts: Array


@dataclass(slots=True)
class Clusters:
    centres: Floats
    lows: Floats | None = None  # what rounding took from the centres
    sizes: Floats | None = None
    tags: Floats | None = None  # as the last generation had them
    members: Members | None = None
    medians: Medians | None = None


@dataclass(frozen=True, slots=True)
class KdTree(Strategy):
    """About n log n in few dimensions. Where SciPy's ties are promised, it gives up at a tie."""

    hands_over_if = "the tree does not prune"
    needs_distinct_rows = True

    finish: PooledFinish = PooledFinish()
    last_generation: int = 256  # clusters
    stalled_above: float = 0.8  # the share of a generation that rounds may leave
    step_weight: float = 1  # on the cost of a search, against that of any other strategy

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
        if request.method.has_median_centres:  # medians scale with their columns
            points = with_weights_folded_in(rescaled.spec)
            rescaled.spec = DistanceSpec(points, space.term, space.finish)
        search = _Search(self, run, fallback, space)
        limit = run.stop_at(rescaled.units(not search.gives_distances))
        if search.gives_distances and limit < math.inf:
            search.needs_most_pairs = share_within(rescaled.spec, limit) > _FEW_PAIRS
        is_done = search.merge(rescaled.spec.points.dense())
        if is_done and request.keeps_ties:  # equal heights could come in another order
            heights = np.sort(run.merges.heights())
            is_done = not (heights[1:] <= heights[:-1] * (1 + NEAR_TIE)).any()
        if not is_done and request.keeps_ties:
            run.merges.restart()
        return rescaled.checked(not search.gives_distances) if is_done else None


class _Search:
    def __init__(self, settings: KdTree, run: Run, fallback: Strategy | None, space: Space) -> None:
        self.settings, self.run, self.fallback, self.space = settings, run, fallback, space
        self.method, self.most_pooled = run.request.method, settings.finish.clusters
        # Otherwise the heights are sums of terms, without the metric's finish.
        self.gives_distances = run.request.compares_members and self.method.pooling is Pooling.MEAN
        self.needs_most_pairs = self.gives_distances  # as a mean does, unless it stops early

    def merge(self, points: Floats) -> bool:
        """False if the k-d tree prunes too little, with nothing merged, or if it meets a tie."""
        self.step_cost = costs.step_cost(points.shape[1]) * self.settings.step_weight
        self.pass_cost = (
            len(points) ** 2 / 2 * costs.pair_cost(points.shape[1], self.gives_distances)
        )
        self.run.threads.stage(0.05 if self.needs_most_pairs else 0.95)
        if self.method.is_spanning:
            return self._span(points)
        clusters = Clusters(points, sizes=(sizes := self.run.sizes))
        if self.run.request.compares_members:
            clusters.members = Members(points, np.ones(len(points)), np.arange(len(points) + 1))
        elif self.method.has_median_centres:
            clusters.medians = Medians(points, np.ones(len(points)) if sizes is None else sizes)
        return self._merge_generations(clusters)

    def _span(self, points: Floats) -> bool:
        merges, threads = self.run.merges, self.run.threads
        order = tree_order(points, threads)
        spanning = TreeSpanning(points, order, self.space, threads)
        if self._is_beaten(spanning.steps_per_search, *points.shape):
            return False
        merges.renumber(order)
        while spanning.components > 1:
            work, left = spanning.join_round(merges, threads) * self.step_cost, spanning.components
            threads.report(1 - math.log(left, len(points)))
            if 1 < left <= self.most_pooled and self._pass_is_quicker(work, left):
                by_component = np.argsort(spanning.leaders, kind="stable")
                leaders, starts = np.unique(spanning.leaders[by_component], return_index=True)
                merges.renumber(leaders)
                starts = np.append(starts, len(points))
                members = Members(points[order[by_component]], np.ones(len(points)), starts)
                self._finish(members, np.ones(left))
                break
        return True

    def _merge_generations(self, clusters: Clusters) -> bool:
        merges, threads, settings = self.run.merges, self.run.threads, self.settings
        is_first, has_stalled, medians = True, False, clusters.medians
        numbered: list[MergeLog | Medians] = [merges, medians] if medians else [merges]
        while len(clusters.centres) > 1:
            n, dims = clusters.centres.shape
            order = tree_order(clusters.centres, threads)
            kind = TieCheckingStore if self.run.request.keeps_ties else CentreStore
            kind = MemberStore if clusters.members else MedianStore if medians else kind
            store = kind(clusters, order, self.method.formula, self.space, threads)
            if is_first and self._is_beaten(store.steps_per_search, n, dims):
                return False
            for names in numbered:
                names.renumber(order)
            store.stop_when(int(n * _SURVIVORS) if n > settings.last_generation else 1)
            if isinstance(store, MemberStore):
                assert clusters.members is not None
                self._limit(store, len(clusters.members.points), has_stalled)
            del clusters, order
            if not self.method.is_reducible:
                priority_queue.run(store, merges, threads)
            elif has_stalled:
                nn_chain.run(store, merges)
            else:
                Rounds(store, merges, _QUERIES_PER_MERGE).run(threads)
            if isinstance(store, TieCheckingStore) and store.met_tie:
                return False
            if merges.is_stopped:
                break
            kept, centres, lows, sizes, tags = store.survivors()
            for names in numbered:
                names.renumber(kept)
            threads.report(merges.count / merges.observations)
            clusters = Clusters(centres, lows, sizes, tags, medians=medians)
            is_first, has_stalled = False, has_stalled or len(kept) > settings.stalled_above * n
            if isinstance(store, MemberStore) and len(kept) > 1:
                clusters.members, work = Members(*store.members()), store.work()
            del store
            if clusters.members and self._should_finish(work, len(kept), has_stalled):
                self._finish(clusters.members, sizes)
                break
        return True

    def _limit(self, store: MemberStore, points: int, has_stalled: bool) -> None:
        """Keep a generation's work within a few passes over all pairs."""
        most_work, most_members = 4 * self.pass_cost + costs.FREE_WORK, points
        if has_stalled:
            store.keep_memos()
            most_work += costs.finish_cost(store.n) if store.n <= self.most_pooled else math.inf
        elif self.needs_most_pairs:
            # The matrix compares large clusters for nothing, so do not run ahead.
            most_members = 64 + 16 * points // store.n
        store.limit(most_members, most_work, self.step_cost)

    def _should_finish(self, work: float, left: int, has_stalled: bool) -> bool:
        if left > self.most_pooled:
            return False
        if not self.needs_most_pairs:
            return self._pass_is_quicker(work, left)
        # A mean evaluates every pair once anyway, so the clusters' matrix costs no extra distances.
        # The next generation would cost twice the last, and spare most of that matrix.
        work += self.pass_cost / 4 if has_stalled else 0
        return left <= self.settings.last_generation or 2 * work > costs.finish_cost(left)

    def _pass_is_quicker(self, last_work: float, left: int) -> bool:
        return 4 * last_work > self.pass_cost + costs.finish_cost(left)

    def _is_beaten(self, steps_per_search: float, n: int, dims: int) -> bool:
        request = self.run.request
        own = costs.KDTREE_OF_MEMBERS if request.compares_members else request.algorithm.kdtree
        setup = own.setup * min(1, dims * dims / 20) * self.settings.step_weight
        cost = setup + own.searches * steps_per_search * self.step_cost
        return self.fallback is not None and cost > self.fallback.cost(request, n, dims)

    def _finish(self, members: Members, sizes: Floats) -> None:
        finish = self.space.finish if self.gives_distances else Finish.SUM
        spec = DistanceSpec(Points(members.points), self.space.term, finish)
        self.settings.finish.run(self.run, spec, None, members.shares, members.starts, sizes)
