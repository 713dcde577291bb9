"""A k-d tree that is losing stops within its allowance, and the result is still exact."""

import numpy as np
import pytest
from forced_routes import NO_FINISH, Forced, steps_of
from numpy.testing import assert_allclose, assert_array_equal
from verifier import verify

import hclust_fast as hc
from hclust_fast._plan import costs
from hclust_fast._routes.kdtree import generations
from hclust_fast._routes.kdtree.policy import Policy
from hclust_fast._routes.kdtree.strategy import KdTree
from hclust_fast._routes.matrix import FullMatrix
from hclust_fast._routes.pooled_finish import PooledFinish
from hclust_fast._routes.tiles.medians import MedianScans


def one_hot(n, questions):
    """Under chebyshev, all distinct rows tie."""
    answers = np.random.default_rng(0).choice(5, (n, questions), p=0.5 ** np.arange(5) / 1.9375)
    return np.eye(5)[answers].reshape(n, -1)


@pytest.fixture
def no_trial(monkeypatch):
    monkeypatch.setattr(Policy, "is_beaten", lambda *_: False)


@pytest.fixture
def member_counts(monkeypatch):
    """The clusters and the members of each generation."""
    counts = []

    class Counted(generations.MemberStore):
        def __init__(self, clusters, *more):
            counts.append((len(clusters.centres), len(clusters.members.points)))
            super().__init__(clusters, *more)

    monkeypatch.setattr(generations, "MemberStore", Counted)
    return counts


def test_the_trial_sees_a_mass_of_ties(monkeypatch):
    monkeypatch.setattr(Policy, "limit", None)
    X = np.random.default_rng(0).integers(3, size=(4000, 10))
    assert PooledFinish not in steps_of(X, "complete", "chebyshev")[1]


@pytest.mark.parametrize("method", ["complete", "average"])
@pytest.mark.parametrize("fallback", [None, FullMatrix()])
@pytest.mark.parametrize("max_height", [None, 1.0])
def test_members_give_up_in_their_first_costly_round(
    no_trial, member_counts, method, fallback, max_height
):
    X, weights = one_hot(500, 6), np.arange(500) % 3 + 1
    assert len(np.unique(X, axis=0)) < len(X)
    forced = Forced(KdTree(NO_FINISH if fallback else PooledFinish()), fallback)
    options = {"weights": weights, "max_height": max_height}
    Z = forced.linkage(X, method, "chebyshev", workers=1, **options)
    assert list(map(type, forced.steps)) == [KdTree, FullMatrix if fallback else PooledFinish]
    assert len(member_counts) == 1
    if max_height is None:
        verify(Z, hc.pdist(X, "chebyshev"), method, weights)
    assert_array_equal(forced.linkage(X, method, "chebyshev", workers=3, **options), Z)


@pytest.mark.parametrize("method", ["complete", "average", "weighted"])
@pytest.mark.parametrize("free_work", [1e5, 3e5, 1e6, 3e6])
def test_a_round_that_is_cut_short_merges_nothing(no_trial, monkeypatch, method, free_work):
    monkeypatch.setattr(costs, "KDTREE_FREE_WORK", free_work)
    X, forced = np.random.default_rng(1).normal(size=(900, 7)), Forced(KdTree())
    Z = forced.linkage(X, method, "cityblock", workers=1)
    assert_allclose(Z, hc.linkage(X, method, "cityblock", algorithm="chain"), rtol=1e-12)
    assert_array_equal(forced.linkage(X, method, "cityblock", workers=3), Z)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev"])
def test_complete_linkage_in_a_plane_keeps_few_members(member_counts, metric):
    X = np.random.default_rng(2).random((1800, 2)) @ [[1, 2], [0, 1]] + 1e3
    Z = Forced(KdTree(NO_FINISH, last_generation=4)).linkage(X, "complete", metric)
    assert member_counts[-1][1] < len(X) / 8
    assert_allclose(Z, hc.linkage(X, "complete", metric, algorithm="chain"), rtol=1e-12)


@pytest.mark.parametrize("block", [64, 1 << 14])
@pytest.mark.parametrize("method", ["single", "ward", "centroid", "member_median"])
def test_twins_are_handed_over_once_they_have_merged(no_trial, monkeypatch, method, block):
    monkeypatch.setattr(costs, "KDTREE_FREE_WORK", 0)
    rng = np.random.default_rng(3)
    X = np.repeat(rng.normal(size=(800, 30)), 2, axis=0) + 1e-3 * rng.normal(size=(1600, 30))
    X[:5] = X[5]
    fallback = MedianScans() if method == "member_median" else FullMatrix()
    expected, forced = Forced(fallback).linkage(X, method), Forced(KdTree(block=block), fallback)
    for workers in (1, 3):
        assert_array_equal(forced.linkage(X, method, workers=workers), expected)
        assert list(map(type, forced.steps)) == [KdTree, type(fallback)]
