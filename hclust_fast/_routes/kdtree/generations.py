"""Merges on one store after another.

A store serves until about half of its clusters are merged. The survivors are the next generation,
and get a new k-d tree.
"""

import numpy as np

from ..._core.algorithms import nn_chain, priority_queue
from ..._core.algorithms.height_windows import Windows
from ..._core.algorithms.merge_log import MergeLog
from ..._core.algorithms.mutual_rounds import Rounds
from ..._core.stores.kdtree.build_order import tree_order
from ..._core.stores.kdtree.centre_store import CentreStore
from ..._core.stores.kdtree.median_store import Medians, MedianStore
from ..._core.stores.kdtree.member_store import MemberStore
from ..._core.stores.kdtree.tie_checking_store import TieCheckingStore
from ..._inputs.arrays import Floats
from ..._plan.run import Run
from .clusters import Clusters, Members
from .policy import Policy

_SURVIVORS = 0.45  # the share of a generation that is left when the next begins
_QUERIES_PER_MERGE = 6  # that rounds may spend; few, as the chain can take over on the same store


def merge_generations(policy: Policy, points: Floats) -> bool:
    """False if the k-d tree prunes too little, with nothing merged, or if it meets a tie."""
    run, method = policy.run, policy.method
    clusters = _singletons(run, points)
    merges, threads, settings = run.merges, run.threads, policy.settings
    is_first, has_stalled, medians = True, False, clusters.medians
    numbered: list[MergeLog | Medians] = [merges, medians] if medians else [merges]
    while len(clusters.centres) > 1:
        n, dims = clusters.centres.shape
        order = tree_order(clusters.centres, threads)
        kind = TieCheckingStore if run.request.keeps_ties else CentreStore
        kind = MemberStore if clusters.members else MedianStore if medians else kind
        store = kind(clusters, order, method.formula, policy.space, threads)
        if is_first and policy.is_beaten(store.steps_per_search, n, dims):
            return False
        for names in numbered:
            names.renumber(order)
        store.stop_when(int(n * _SURVIVORS) if n > settings.last_generation else 1)
        if isinstance(store, MemberStore):
            assert clusters.members is not None
            policy.limit(store, len(clusters.members.points), has_stalled)
        del clusters, order
        with policy.watching(store.index):
            if not (method.is_reducible or medians) and n > settings.block // 8:
                Windows(store, merges, settings.block).run(policy.threads)
            elif not method.is_reducible:
                priority_queue.run(store, merges, policy.threads)
            elif has_stalled:
                nn_chain.run(store, merges)
            else:
                Rounds(store, merges, _QUERIES_PER_MERGE, settings.block).run(policy.threads)
            if isinstance(store, MemberStore):
                store.raise_if_interrupted()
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
        if clusters.members and policy.should_finish(work, len(kept), has_stalled):
            policy.finish(clusters.members, sizes)
            break
    return True


def _singletons(run: Run, points: Floats) -> Clusters:
    clusters = Clusters(points, sizes=(sizes := run.sizes))
    if run.request.compares_members:
        clusters.members = Members(points, np.ones(len(points)), np.arange(len(points) + 1))
    elif run.request.method.has_median_centres:
        clusters.medians = Medians(points, np.ones(len(points)) if sizes is None else sizes)
    return clusters
