"""The dynamic cut gives cutreeDynamic's clusters from every form of input, and works as any cut."""

import doctest
import json
import tracemalloc

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal
from r_evidence import MEASURES, R
from scipy import sparse
from scipy.spatial.distance import squareform

import hclust_fast as hc

X = hc.scale(MEASURES.dropna(), "zscore")
Z = hc.linkage(X, "average")


def renumbered(labels):
    """R counts from 1 by size, with 0 for no cluster."""
    names = {label: name for name, label in enumerate(dict.fromkeys(filter(None, labels)))}
    return [names.get(label, -1) for label in labels]


@pytest.mark.parametrize("case", R["dynamic"], ids=lambda case: case["method"])
def test_it_gives_the_clusters_of_r_at_each_deep_split(case):
    tree = hc.linkage(X, case["method"], case["metric"])
    for deep, expected in enumerate(case["labels"]):
        found = hc.cut_dynamic(
            tree, X, case["metric"], case["min_size"], deep, height=case["height"]
        )
        assert_array_equal(found, renumbered(expected))


def test_every_form_of_the_distances_gives_the_same_clusters():
    expected, y = hc.cut_dynamic(Z, X, min_size=10, deep_split=2), hc.pdist(X)
    assert expected.max() > 3
    for given, metric in (
        (y, None),
        (y.astype(np.float32), None),
        (squareform(y), "precomputed"),
        (sparse.csr_array(X), "euclidean"),
        (X, lambda u, v: np.hypot.reduce(u - v)),
    ):
        assert_array_equal(hc.cut_dynamic(Z, given, metric, 10, 2), expected)


def test_many_rows_need_no_matrix_and_any_workers_agree():
    rng = np.random.default_rng(0)
    many = rng.normal(size=(12, 6))[rng.integers(12, size=6000)] + rng.normal(size=(6000, 6)) / 3
    tree, seen = hc.linkage(many, "average", "cosine"), []
    expected = hc.cut_dynamic(tree, many, "cosine", 10, 4, workers=3)
    with pytest.raises(MemoryError, match="the dynamic cut needs"):
        hc.cut_dynamic(tree, many, "cosine", max_memory="1MB")
    tracemalloc.start()
    found = hc.cut_dynamic(
        tree, many, "cosine", 10, 4, workers=1, max_memory="10MB", progress=seen.append
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6
    assert len(seen) > 2
    assert_array_equal(found, expected)


@pytest.mark.parametrize("method", ["single", "centroid", "ward"])
@pytest.mark.parametrize("min_size", [1, 2, 7, 10**30])
def test_odd_trees_give_clusters_of_the_least_size(method, min_size):
    for rows in (X[:1], X[:2], np.zeros((9, 2)), X.round(), X):
        labels = hc.cut_dynamic(
            hc.linkage(rows, method, "euclidean"), rows, "euclidean", min_size, 4
        )
        assert labels.shape == (len(rows),)
        assert all(size >= min_size for size in np.bincount(labels + 1)[1:].tolist())


def test_bad_input_is_named():
    y = hc.pdist(X)
    y[7] = np.nan
    for arguments, options, words in (
        ((X,), {"deep_split": 5}, "deep_split must be"),
        ((X,), {"min_size": 0}, "min_size must be"),
        ((X,), {"height": np.nan}, "height must be"),
        ((X[1:],), {}, "342 observations, but y has 341"),
        ((y,), {}, "NaN|missing"),
        ((sparse.eye_array(342) * 0, "precomputed"), {}, "lists only some pairs"),
    ):
        with pytest.raises(ValueError, match=words):
            hc.cut_dynamic(Z, *arguments, **options)


def test_a_forest_is_cut_as_the_whole_tree_is_below_its_height():
    forest = hc.cluster(X, "average", "none", max_height=1.5)
    assert_array_equal(forest.cut_dynamic(height=1.4).labels, hc.cut_dynamic(Z, X, height=1.4))
    with pytest.raises(ValueError, match="height is needed"):
        forest.cut_dynamic()
    with pytest.raises(ValueError, match="stopped at max_height"):
        forest.cut_dynamic(height=2)


@pytest.mark.parametrize("height", [None, 1.2])
def test_its_record_replays(height):
    groups = hc.cluster(MEASURES, "average", "zscore", missing="drop").cut_dynamic(
        10, 2, height=height
    )
    record = json.loads(json.dumps(groups.record(), allow_nan=False))
    assert record["cut"] == {"k": None, "height": height, "min_size": 10, "deep_split": 2}
    assert_array_equal(hc.replay(record, MEASURES).labels, groups.labels)
    for damage in ({"deep_split": "2"}, {"deep_split": 9}, {"k": 3}, {"min_size": None}):
        with pytest.raises(ValueError, match="damaged"):
            hc.replay(record | {"cut": record["cut"] | damage}, MEASURES)


def test_the_checks_cut_their_refits_dynamically(tmp_path):
    groups = hc.cluster(X, "average", "none").cut_dynamic(10, 2)
    left = hc.cut_dynamic(hc.linkage(X[9:], "average"), X[9:], None, 10, 2)
    assert_array_equal(groups.without(range(9)).groups.labels[9:], left)
    sizes = np.bincount(hc.cut_dynamic(hc.linkage(X, "ward"), X, None, 10, 2))
    assert list(groups.sensitivity()["sizes"]["method", "ward"]) == sorted(sizes, reverse=True)
    assert len(groups.stability(3)) == groups.k
    assert not groups.plot(ax=Figure().add_subplot()).lines
    groups.report(tmp_path / "page.html", checks=False)
    assert "deep_split 2" in (tmp_path / "page.html").read_text("utf-8")


def test_the_example():
    (example,) = doctest.DocTestFinder().find(hc.cut_dynamic)
    assert doctest.DocTestRunner().run(example) == (0, 3)


def test_a_cut_without_a_cluster_warns():
    tree = hc.cluster(np.random.default_rng(0).normal(size=(15, 3)), "average", "none")
    with pytest.warns(UserWarning, match="no branch is a cluster of min_size=20"):
        assert (tree.cut_dynamic().labels == -1).all()
