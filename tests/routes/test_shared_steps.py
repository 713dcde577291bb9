"""Steps that threads share give what one pass in order would."""

import numpy as np
import pytest
from forced_routes import NO_FINISH, Forced
from numpy.testing import assert_allclose, assert_array_equal
from shapes import POINTS
from verifier import verify

import hclust_fast as hc
from hclust_fast._core.algorithms.linkage_matrix import linkage_matrix
from hclust_fast._core.algorithms.merge_log import MergeLog
from hclust_fast._core.distances.points import Points
from hclust_fast._core.stores.kdtree.build_order import tree_order
from hclust_fast._core.tools.duplicates import merge_duplicates
from hclust_fast._routes.kdtree import generations
from hclust_fast._routes.kdtree.strategy import KdTree
from hclust_fast._runtime.thread_pool import ThreadPool

IN_BLOCKS = Forced(KdTree(NO_FINISH, block=64))
IN_ONE_BLOCK = Forced(KdTree(NO_FINISH, block=1 << 30))


@pytest.fixture
def threads():
    with ThreadPool(3) as pool:
        yield pool


@pytest.mark.parametrize("method", ["single", "ward", "centroid", "median"])
@pytest.mark.parametrize("columns", [1, 2, 3, 5])
def test_blocks_do_not_change_a_tree_without_ties(method, columns):
    rng = np.random.default_rng(columns)
    X = rng.normal(size=(4000, columns)) * 10.0 ** rng.integers(-1, 2, size=(4000, 1))
    for options in ({}, {"weights": 10 ** rng.uniform(-2, 2, len(X))}, {"max_height": 0.2}):
        Z = IN_BLOCKS.linkage(X, method, workers=3, **options)
        assert_allclose(Z, IN_ONE_BLOCK.linkage(X, method, **options), rtol=1e-12)


@pytest.mark.parametrize("method", ["single", "ward", "centroid", "median"])
def test_blocks_keep_a_valid_order_among_ties(method):
    X = np.random.default_rng(0).integers(120, size=(700, 2)).astype(float)
    Z = IN_BLOCKS.linkage(X, method, workers=3)
    verify(Z, hc.pdist(X), method)
    assert_array_equal(Z, IN_BLOCKS.linkage(X, method, workers=1))


@pytest.mark.parametrize("method", ["centroid", "median"])
def test_most_centres_in_a_plane_merge_at_once(monkeypatch, method):
    at_once = []

    class Counted(generations.Windows):
        def run(self, threads):
            at_once.append(super().run(threads))

    monkeypatch.setattr(generations, "Windows", Counted)
    Z = IN_BLOCKS.linkage(POINTS["plane"](np.random.default_rng(1), 5000), method)
    assert sum(at_once) > 0.65 * len(Z)
    assert (np.diff(Z[:, 2]) < 0).any()


@pytest.mark.parametrize("distinct", [1, 5, 10**9])
def test_a_long_log_is_sorted_stably(threads, distinct):
    n = 70_000
    heights = np.random.default_rng(2).integers(distinct, size=n - 1).astype(float)
    merges = MergeLog(n, threads)
    for leaf, height in enumerate(heights.tolist()):
        merges.add(leaf, n - 1, height)
    Z, order = linkage_matrix(merges, True), np.argsort(heights, kind="stable")
    parents = np.arange(n - 1, 2 * n - 2)
    assert_array_equal(Z.T, [order, parents, heights[order], parents - n + 3])


def test_duplicates_are_found_across_tasks(threads):
    rng = np.random.default_rng(3)
    codes = rng.integers(40_000, size=60_000) * (rng.random(60_000) < 0.7)
    X, weights = rng.normal(size=(40_000, 2))[codes], rng.random(len(codes))
    merges = MergeLog(len(X), threads)
    rows, sizes = merge_duplicates(Points(X), False, weights, merges)
    assert_array_equal(rows, np.sort(np.unique(codes, return_index=True)[1]))
    assert_array_equal(sizes, np.bincount(codes, weights)[codes[rows]])
    assert merges.count == len(X) - len(rows)


@pytest.mark.parametrize("distinct", [1, 3, 10**9])
def test_long_spans_are_split_at_their_ranks(threads, distinct):
    values = np.random.default_rng(4).integers(distinct, size=(9 << 15, 1)).astype(float)
    order = tree_order(values, threads)
    assert (np.bincount(order) == 1).all()
    leaves = values[order].reshape(-1, 32)
    assert (leaves.max(axis=1)[:-1] <= leaves.min(axis=1)[1:]).all()
