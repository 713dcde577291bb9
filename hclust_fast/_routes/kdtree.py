"""Clusters points through a k-d tree, without their distance matrix.

A store serves until about half of its clusters are merged. The survivors then get a new tree.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._core.algorithms import nn_chain, priority_queue
from .._core.algorithms.merge_log import MergeLog
from .._core.algorithms.mutual_rounds import Rounds
from .._core.distances.points import Points
from .._core.formulas.metrics import Finish, Term
from .._core.spanning.boruvka import TreeSpanning
from .._core.stores.kdtree.build_order import tree_order
from .._core.stores.kdtree.centre_store import CentreStore
from .._core.stores.kdtree.median_store import Medians, MedianStore
from .._core.stores.kdtree.member_store import MemberStore
from .._core.stores.kdtree.tie_checking_store import TieCheckingStore
from .._distances.spec import DistanceSpec
from .._inputs.arrays import Array, Floats
from .._inputs.methods import COMPLETE, MEMBER_MEDIAN, SINGLE, Method
from .._plan import costs
from .._plan.strategy import Route
from .._runtime.thread_pool import ThreadPool
from .pooled_finish import finish_on_matrix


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
    tags: Floats | None = None  # as the last tree had them
    members: Members | None = None
    medians: Medians | None = None


def gives_distances(method: Method, space: Space) -> bool:
    """Whether the heights are finished distances, and not sums of terms."""
    return method is not COMPLETE and method.compares_members(space.is_squared)


@dataclass(slots=True)
class TreeRoute:
    space: Space
    method: Method
    route: Route
    merges: MergeLog
    threads: ThreadPool

    def run(self, source: Points, sizes: Floats | None) -> bool:
        """False, with nothing merged, if the tree prunes too little or may not break a tie."""
        points = source.dense()
        self.threads.stage(0.05 if gives_distances(self.method, self.space) else 0.95)
        if self.method is SINGLE:
            return self._span(points)
        clusters = Clusters(points, sizes=sizes)
        if self.method.compares_members(self.space.is_squared):
            clusters.members = Members(points, np.ones(len(points)), np.arange(len(points) + 1))
        elif self.method is MEMBER_MEDIAN:
            clusters.medians = Medians(points, np.ones(len(points)) if sizes is None else sizes)
        return self._merge_level_by_level(clusters)

    def _span(self, points: Floats) -> bool:
        order = tree_order(points, self.threads)
        spanning = TreeSpanning(points, order, self.space, self.threads)
        if self._is_beaten(spanning.steps_per_search, *points.shape):
            return False
        self.merges.renumber(order)
        while spanning.components > 1:
            work = spanning.join_round(self.merges, self.threads) * costs.step_cost(points.shape[1])
            left = spanning.components
            self.threads.report(1 - math.log(left, len(points)))
            if 1 < left <= self.route.largest_matrix and self._pass_is_quicker(work, points, left):
                by_component = np.argsort(spanning.leaders, kind="stable")
                leaders, starts = np.unique(spanning.leaders[by_component], return_index=True)
                self.merges.renumber(leaders)
                starts = np.append(starts, len(points))
                members = Members(points[order[by_component]], np.ones(len(points)), starts)
                self._finish_on_matrix(members, np.ones(left))
                break
        return True

    def _merge_level_by_level(self, clusters: Clusters) -> bool:
        is_first, has_stalled, medians = True, False, clusters.medians
        numbered: list[MergeLog | Medians] = [self.merges, medians] if medians else [self.merges]
        while len(clusters.centres) > 1:
            count, dims = clusters.centres.shape
            order = tree_order(clusters.centres, self.threads)
            kind = TieCheckingStore if self.route.keeps_ties else CentreStore
            kind = MemberStore if clusters.members else MedianStore if medians else kind
            store = kind(clusters, order, self.method.formula, self.space, self.threads)
            if is_first and self._is_beaten(store.steps_per_search, count, dims):
                return False
            for names in numbered:
                names.renumber(order)
            store.stop_when(int(count * costs.KEEP) if count > costs.LAST_TREE else 1)
            if isinstance(store, MemberStore):
                assert clusters.members is not None
                self._limit(store, clusters.members.points, has_stalled)
            del clusters, order
            if not self.method.is_reducible:
                priority_queue.run(store, self.merges, self.threads)
            elif has_stalled:
                nn_chain.run(store, self.merges)
            else:
                Rounds(store, self.merges, costs.QUERIES_ON_TREE).run(self.threads)
            if isinstance(store, TieCheckingStore) and store.met_tie:
                self.merges.restart()
                return False
            kept, centres, lows, sizes, tags = store.survivors()
            for names in numbered:
                names.renumber(kept)
            self.threads.report(self.merges.count / self.merges.observations)
            clusters = Clusters(centres, lows, sizes, tags, medians=medians)
            is_first, has_stalled = False, has_stalled or len(kept) > costs.SHRINK_TO * count
            if isinstance(store, MemberStore) and len(kept) > 1:
                clusters.members, work = Members(*store.members()), store.work()
                del store
                if self._hands_over(clusters.members, work, has_stalled):
                    self._finish_on_matrix(clusters.members, sizes)
                    break
            else:
                del store
        return True

    def _limit(self, store: MemberStore, points: Floats, has_stalled: bool) -> None:
        """Keep a level's work within a few passes over all pairs."""
        most_work = 4 * self._pass_cost(points) + costs.FREE_WORK
        most_members = len(points)
        if has_stalled:
            store.keep_memos()
            fits = store.n <= self.route.largest_matrix
            most_work += costs.matrix_cost(store.n) if fits else math.inf
            most_work = max(most_work, costs.FREE_WORK)
        elif self.method is not COMPLETE:
            # The matrix compares large clusters for nothing, so do not run ahead.
            most_members = 64 + 16 * len(points) // store.n
        store.limit(most_members, most_work, costs.step_cost(points.shape[1]))

    def _hands_over(self, members: Members, work: float, has_stalled: bool) -> bool:
        left = len(members.starts) - 1
        if left > self.route.largest_matrix:
            return False
        if self.method is COMPLETE:
            return self._pass_is_quicker(work, members.points, left)
        # Every pair adds to some height, so the pass is owed anyway. The next level would cost
        # twice the last, and spare most of the matrix.
        work += self._pass_cost(members.points) / 4 * has_stalled
        return left <= costs.LAST_TREE or 2 * work > costs.matrix_cost(left)

    def _pass_is_quicker(self, last_work: float, points: Floats, left: int) -> bool:
        return 4 * last_work > self._pass_cost(points) + costs.matrix_cost(left)

    def _pass_cost(self, points: Floats) -> float:
        with_root = gives_distances(self.method, self.space)
        return len(points) ** 2 / 2 * costs.pair_cost(points.shape[1], with_root)

    def _is_beaten(self, steps_per_search: float, count: int, dims: int) -> bool:
        has_members = self.method.compares_members(self.space.is_squared)
        kind = "members" if has_members else self.route.loop
        in_tree = costs.tree_cost(steps_per_search, dims, kind)
        if self.route.tiling:
            return in_tree > costs.tiled_cost(count, dims, kind)
        if self.route.computes_rows:
            merging = self.method.cost_key(self.route.loop)
            return in_tree > costs.computed_cost(count, dims, merging)
        per_pair = costs.pair_cost(dims, True) + costs.MATRIX_COST[self.route.loop]
        return self.route.has_matrix and in_tree > count / 2 * per_pair

    def _finish_on_matrix(self, members: Members, sizes: Floats) -> None:
        """One pass over the pairs of points gives the matrix of the clusters."""
        is_finished = gives_distances(self.method, self.space)
        spec = DistanceSpec(
            Points(members.points),
            self.space.term,
            self.space.finish if is_finished else Finish.SUM,
        )
        finish_on_matrix(
            spec, None, members.shares, members.starts, sizes, self.method, self.route,
            self.merges, self.threads,
        )  # fmt: skip
