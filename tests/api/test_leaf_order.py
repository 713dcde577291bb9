import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from shapes import DISTANCES, POINTS

import hclust_fast as hc


def length(Z, y):
    leaves = hierarchy.leaves_list(Z)
    return squareform(y)[leaves[:-1], leaves[1:]].sum()


def shortest(Z, y):
    """By the plain recurrence over the two ends of a path."""
    D = squareform(y)
    found = {i: ([i], np.zeros((1, 1))) for i in range(len(D))}
    for step, (left, right) in enumerate(Z[:, :2]):
        (a, in_a), (b, in_b) = found.pop(left), found.pop(right)
        across = [
            ((row[:, None] + D[np.ix_(a, b)]).min(axis=0)[:, None] + in_b).min(axis=0)
            for row in in_a
        ]
        paths = np.full((len(a + b),) * 2, np.inf)
        paths[: len(a), len(a) :] = across
        found[len(D) + step] = a + b, np.minimum(paths, paths.T)
    return paths.min()


def test_a_case_that_scipy_gets_wrong():
    X = [(1, 2), (0, 9), (8, 7), (4, 4)]
    Z = hc.linkage(X, "average", None, True)
    assert length(Z, hc.pdist(X)) == pytest.approx(15.677, abs=5e-4)


@pytest.mark.parametrize("shape", DISTANCES)
def test_against_enumeration(shape):
    rng = np.random.default_rng(0)
    for n, method in itertools.product((2, 3, 5, 8), ("single", "complete", "centroid")):
        y = DISTANCES[shape](rng, n)
        Z = hc.linkage(y, method)
        flips = (np.array(swaps)[:, None] for swaps in itertools.product((0, 1), repeat=n - 1))
        best = min(length(np.where(swaps, Z[:, [1, 0, 2, 3]], Z), y) for swaps in flips)
        found = hc.optimal_leaf_ordering(Z, y)
        assert length(found, y) == pytest.approx(best, rel=1e-12)
        assert_array_equal(np.sort(found[:, :2]), Z[:, :2])
        assert_array_equal(found[:, 2:], Z[:, 2:])
        assert_array_equal(found[-1], Z[-1])


@pytest.mark.parametrize("method", ["single", "ward"])
def test_large_trees_in_every_form(level, method):
    X = POINTS["blobs"](np.random.default_rng(1), 620)
    y, Z = hc.pdist(X), hc.linkage(X, method)
    found = hc.optimal_leaf_ordering(Z, X, workers=3)
    assert length(found, y) == pytest.approx(shortest(Z, y), rel=1e-12)
    assert_array_equal(hc.optimal_leaf_ordering(Z, y, workers=1), found)
    Z = hc.linkage(squareform(y), method, "precomputed", True, preserve_input=False)
    assert_allclose(Z, found, rtol=1e-14)


def test_the_mirror_order_is_scipys():
    rng, agreed = np.random.default_rng(2), 0
    for _ in range(40):
        y = rng.random(15)
        Z = hc.linkage(y, "average")
        ours, theirs = hc.optimal_leaf_ordering(Z, y), hierarchy.optimal_leaf_ordering(Z, y)
        if length(theirs, y) < length(ours, y) + 1e-12:
            assert_array_equal(ours, theirs)
            agreed += 1
    assert agreed > 5


def test_refusals():
    Z = hc.linkage([1.0, 2, 3])
    with pytest.raises(ValueError, match="0 and 2 is missing"):
        hc.optimal_leaf_ordering(Z, [1, np.nan, 3])
    with pytest.raises(ValueError, match="y has 2"):
        hc.optimal_leaf_ordering(Z, [1])
    with pytest.raises(MemoryError, match="ordering 1,000,000 leaves needs 8"):
        hc.linkage(np.broadcast_to(1.0, (10**6, 1)), optimal_ordering=True)
