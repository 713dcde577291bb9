"""Observations without a distance matrix pass the same verifier."""

from itertools import cycle

import numpy as np
import pytest
from forced_routes import EVERY_ROUTE, NO_FINISH, Forced, steps_of
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from shapes import POINTS, column
from verifier import METHODS, REDUCIBLE, verify

import hclust_fast as hc
from hclust_fast._routes.kdtree import generations
from hclust_fast._routes.kdtree.strategy import KdTree
from hclust_fast._routes.matrix import FullMatrix
from hclust_fast._routes.pooled_finish import PooledFinish

ANY_METRIC = REDUCIBLE[:4]


def on_the_globe(X):
    X = np.column_stack([X[:, 0], X[:, -1]]) - X[0, 0]
    return X / max(abs(X).max(), 1) * [1.5, 3.1]


def suited_to(metric, X):
    if metric == "haversine":
        return on_the_globe(X)
    if metric in ("cosine", "correlation"):
        return np.column_stack([X, np.ones(len(X)), np.zeros(len(X))])
    return X


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", POINTS)
def test_euclidean(tree_route, method, shape):
    rng = np.random.default_rng(0)
    for n in (2, 3, rng.integers(4, 40), rng.integers(280, 330)):
        X = POINTS[shape](rng, n)
        assert "k-d tree" in hc.plan(X, method, "euclidean").route
        verify(hc.linkage(X, method, "euclidean"), hc.pdist(X), method)


@pytest.mark.parametrize("method", ANY_METRIC)
@pytest.mark.parametrize(
    "metric", ["cityblock", "chebyshev", "sqeuclidean", "cosine", "correlation", "haversine"]
)
def test_other_metrics(tree_route, method, metric):
    rng = np.random.default_rng(1)
    for shape in ("plane", "normal", "lattice", "duplicates", "far clumps", "many scales"):
        X = suited_to(metric, POINTS[shape](rng, 130))
        assert "k-d tree" in hc.plan(X, method, metric).route
        verify(hc.linkage(X, method, metric), hc.pdist(X, metric), method)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", ["plane", "lattice", "duplicates", "far clumps", "hubs"])
def test_weights(tree_route, method, shape):
    rng = np.random.default_rng(2)
    X = POINTS[shape](rng, 150)
    for weights in (rng.integers(1, 4, 150), 10 ** rng.uniform(-4, 4, 150)):
        verify(hc.linkage(X, method, weights=weights), hc.pdist(X), method, weights)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", ["lattice", "tenths", "blobs"])
def test_result_is_the_same_for_any_level_and_workers(each_level, method, shape):
    X = POINTS[shape](np.random.default_rng(3), 20_000)
    expected = hc.linkage(X, method, workers=1)
    for _, workers in zip(each_level(), cycle((3, 2, 5, 2))):
        assert_array_equal(hc.linkage(X, method, workers=workers), expected)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", ["plane", "far clumps", "blobs", "hubs"])
@pytest.mark.parametrize("max_memory", [None, "16MB"])
def test_equals_scipy_with_or_without_room_for_the_matrix(method, shape, max_memory):
    X = POINTS[shape](np.random.default_rng(4), 2600)[:, :20]
    Z = hc.linkage(X, method, max_memory=max_memory, workers=2)
    if shape == "far clumps":  # whose rounded coordinates tie
        verify(Z, hc.pdist(X), method)
    else:
        assert_allclose(Z, hierarchy.linkage(X, method), rtol=1e-11)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("exponent", [-1000, -500, 500, 1000])
def test_magnitude_does_not_matter(tree_route, method, exponent):
    X = POINTS["plane"](np.random.default_rng(5), 80)
    expected = hc.linkage(X, method) * [1, 1, 2.0**exponent, 1]
    assert_allclose(hc.linkage(np.ldexp(X, exponent), method), expected, rtol=1e-12)


def test_a_stray_tiny_value_is_harmless_but_an_impossible_range_is_refused(tree_route):
    assert hc.linkage(column(1e-320, 1, 3))[:, 2].tolist() == [1, 2]
    with pytest.raises(ValueError, match="wider range"):
        hc.linkage(column(1e-300, 2e-300, 1e300))
    with pytest.raises(ValueError, match="heights overflow"):
        hc.linkage(column(-1e308, 1e308))


@pytest.mark.parametrize("method", ["complete", "average", "weighted"])
def test_a_giant_that_takes_in_points_one_by_one_stays_quadratic(force, monkeypatch, method):
    force(Forced(KdTree(NO_FINISH, last_generation=10**6)))
    work = []

    class Counted(generations.MemberStore):
        def survivors(self):
            work[-1] += np.nan_to_num(self.work(), posinf=0)  # where it was cut short
            return super().survivors()

    monkeypatch.setattr(generations, "MemberStore", Counted)
    for n in (200, 800):
        X = np.zeros((n, 800))
        X[range(n), range(n)] = 1 + np.arange(n) / n  # every point is nearest to the first
        work.append(0)
        verify(hc.linkage(X, method, max_memory="1GB"), hc.pdist(X), method)
    assert work[1] < 2 * 4**2 * work[0]


def test_a_tree_that_cannot_prune_gives_way_to_the_matrix():
    rng = np.random.default_rng(6)
    flat = rng.normal(size=(9000, 2)) @ rng.normal(size=(2, 30))
    assert steps_of(flat, "ward")[1] == [KdTree]
    assert steps_of(rng.normal(size=(3000, 30)), "ward")[1] == [KdTree, FullMatrix]


@pytest.mark.parametrize("method", ["single", "complete", "average"])
def test_the_forced_hand_over_to_a_pooled_matrix_happens(method):
    forced = EVERY_ROUTE["tree, then matrix"]
    forced.linkage(np.random.default_rng(6).normal(size=(300, 2)), method)
    assert list(map(type, forced.steps)) == [KdTree, PooledFinish]


@pytest.mark.parametrize("method", ["single", "complete", "ward", "centroid"])
def test_a_long_line_with_growing_gaps(method):
    Z = hc.linkage(np.arange(100_000.0)[:, None] ** 2, method)
    assert Z[0, :3].tolist() == [0, 1, 1]
    assert hc.cut(Z, 5).max() == 4


@pytest.mark.parametrize(
    "metric", ["euclidean", "canberra", "jaccard", "mahalanobis", "russellrao"]
)
@pytest.mark.parametrize("method", ["single", "average", "weighted"])
def test_collapsing_duplicates_changes_nothing(force, metric, method):
    force("close pairs")
    X = np.random.default_rng(7).integers(-1, 2, size=(120, 3)) * -0.5  # with zeros of both signs
    verify(hc.linkage(X, method, metric), hc.pdist(X, metric), method)


def test_an_error_names_the_users_rows_after_duplicates_are_collapsed(force):
    force("close pairs")
    with pytest.raises(ValueError, match="rows 2 and 3 of y is undefined"):
        hc.linkage([[5, 5], [5, 5], [1, 2], [-1, -2]], metric="braycurtis")
    with pytest.raises(ValueError, match="rows 1 and 2 of y is undefined"):
        hc.linkage([[5, 5], [0, 0], [0, 0]], metric="braycurtis")
