"""Single linkage by Boruvka's rounds on a k-d tree."""

import math

import numpy as np

from ..._core.spanning.tree_spanning import TreeSpanning
from ..._core.stores.kdtree.build_order import tree_order
from ..._inputs.arrays import Floats
from .clusters import Members
from .policy import Policy

# Boruvka's rounds get cheaper, where generations of members get costlier.
_EASING = 0.5


def span(policy: Policy, points: Floats) -> bool:
    """False if the k-d tree prunes too little, with nothing merged."""
    run = policy.run
    merges, threads = run.merges, run.threads
    order = tree_order(points, threads)
    spanning = TreeSpanning(points, order, policy.space, policy.threads, policy.settings.block)
    if policy.is_beaten(spanning.steps_per_search, *points.shape):
        return False
    merges.renumber(order)
    while spanning.components > 1:
        with policy.watching(spanning.index):
            work, left = spanning.join_round(merges) * policy.step_cost, spanning.components
        threads.report(1 - math.log(left, len(points)))
        if 1 < left <= policy.most_pooled and policy.pass_is_quicker(work * _EASING, left):
            by_component = np.argsort(spanning.leaders, kind="stable")
            leaders, starts = np.unique(spanning.leaders[by_component], return_index=True)
            merges.renumber(leaders)
            starts = np.append(starts, len(points))
            members = Members(points[order[by_component]], np.ones(len(points)), starts)
            policy.finish(members, np.ones(left))
            break
    return True
