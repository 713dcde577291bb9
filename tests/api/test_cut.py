import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from shapes import POINTS
from verifier import METHODS

import hclust_fast as hc

Z = np.array([[0, 1, 1, 2], [2, 4, 2, 3], [3, 5, 4, 4]], float)


def naive_cut(Z, keeps):
    members = {i: [i] for i in range(len(Z) + 1)}
    for step, (a, b, height, _) in enumerate(Z):
        if a in members and b in members and keeps(step, height):
            members[len(Z) + 1 + step] = members.pop(a) + members.pop(b)
    labels = np.empty(len(Z) + 1, int)
    for label, cluster in enumerate(sorted(members.values(), key=min)):
        labels[cluster] = label
    return labels


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", ["normal", "lattice", "duplicates"])
def test_every_cut_equals_a_naive_one(method, shape):
    Z = hc.linkage(POINTS[shape](np.random.default_rng(0), 40), method)
    counts = np.random.default_rng(1).permutation(40) + 1
    for k, labels in zip(counts, hc.cut(Z, counts).T, strict=True):
        assert_array_equal(labels, naive_cut(Z, lambda step, _, k=k: step < 40 - k))
        assert labels.max() == k - 1
    for limit, labels in zip(Z[:, 2], hc.cut(Z, height=Z[:, 2]).T, strict=True):
        assert_array_equal(labels, naive_cut(Z, lambda _, height, limit=limit: height <= limit))


def test_a_list_gives_columns():
    assert hc.cut(Z, 2).shape == (4,)
    assert hc.cut(Z, [2]).shape == (4, 1)
    assert hc.cut(Z, []).shape == (4, 0)
    assert hc.cut(Z, range(1, 3)).T.tolist() == [[0, 0, 0, 0], [0, 0, 0, 1]]
    assert hc.cut(Z, height=[-1, np.inf]).T.tolist() == [[0, 1, 2, 3], [0, 0, 0, 0]]


def test_either_child_order_and_any_layout():
    for given in (Z[:, [1, 0, 2, 3]], np.asfortranarray(Z), Z.astype(">i4"), Z.tolist()):
        assert hc.validate(given) is None
        assert hc.cut(given, 2).tolist() == [0, 0, 0, 1]


def test_a_deep_tree():
    n = 100_000
    steps = np.arange(n - 1.0)
    deep = np.column_stack([steps + 1, n + steps - 1, steps, steps + 2])
    deep[0, :2] = 0, 1
    deep = pickle.loads(pickle.dumps(deep))
    assert np.bincount(hc.cut(deep, 3)).tolist() == [n - 2, 1, 1]
    assert hc.cut(deep, height=9).max() == n - 11


@pytest.mark.parametrize(
    ("row", "column", "value", "message"),
    [
        (1, 3, 4, "row 1 has the count 4"),
        (0, 1, 0.5, "row 0 has the child 0.5"),
        (2, 0, 2, "row 2 uses the child 2 a second time"),
        (0, 1, 0, "row 0 uses the child 0 a second time"),
        (1, 2, np.nan, "row 1 has the height nan"),
        (1, 2, -1, "row 1 has the height -1"),
        (1, 1, 5, "row 1 has the child 5"),
        (1, 0, -1, "row 1 has the child -1"),
        (2, 1, 1e300, "row 2 has the child"),
        (2, 1, np.nan, "row 2 has the child nan"),
    ],
)
def test_a_hand_built_z_is_checked(row, column, value, message):
    bad = Z.copy()
    bad[row, column] = value
    for call in (lambda: hc.validate(bad), lambda: hc.cut(bad, 2), lambda: hc.cut(bad, height=1)):
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, TypeError, "exactly one"),
        ({"k": 2, "height": 1}, TypeError, "exactly one"),
        ({"k": 2.5}, ValueError, "whole number from 1 to 4, not 2.5"),
        ({"k": [1, 9]}, ValueError, "not 9"),
        ({"k": True}, TypeError, "k must be"),
        ({"k": "2"}, TypeError, "k must"),
        ({"k": [[2]]}, TypeError, "k must be"),
        ({"height": np.nan}, ValueError, "height is missing"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        hc.cut(Z, **options)


def test_the_wrong_shape():
    with pytest.raises(ValueError, match="shape"):
        hc.validate(Z[:, :3])


def test_min_size_against_every_cut():
    rng = np.random.default_rng(5)
    for method in ("single", "average", "centroid"):
        Z = hc.linkage(rng.normal(size=(60, 2)) ** 3, method)
        cuts = hc.cut(Z, range(1, 61)).T
        for least in (1, 2, 5, 60):
            large = [np.count_nonzero(np.bincount(labels) >= least) for labels in cuts]
            for k in range(1, max(large) + 1):
                whole, found = cuts[large.index(k)], hc.cut(Z, k, min_size=least)
                is_kept = np.bincount(whole)[whole] >= least
                assert_array_equal(found >= 0, is_kept)
                assert_array_equal(
                    found[is_kept], np.unique(whole[is_kept], return_inverse=True)[1]
                )
            if max(large) < 60:
                with pytest.raises(ValueError, match=f"largest k attainable is {max(large)}$"):
                    hc.cut(Z, max(large) + 1, min_size=least)


def test_outliers_do_not_use_up_k():
    Z = hc.linkage([[0], [1], [3], [4], [50]])
    assert hc.cut(Z, 2, min_size=2).tolist() == [0, 0, 1, 1, -1]
    assert hc.cut(Z, height=[0, 2], min_size=2).T.tolist() == [[-1] * 5, [0, 0, 0, 0, -1]]
    for bad, error in ((0, ValueError), (1.5, TypeError)):
        with pytest.raises(error, match="min_size"):
            hc.cut(Z, 2, min_size=bad)


def test_consecutive_levels_equal_single_cuts():
    Z = hc.linkage(np.random.default_rng(6).normal(size=(2500, 3)), "centroid")
    ks = np.arange(2490, 0, -1)
    assert_array_equal(hc.cut(Z, ks)[:, ::-83], hc.cut(Z, ks[::-83]))
