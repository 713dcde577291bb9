"""cophenet, cophenetic_correlation, silhouette, nearest and to_newick."""

import io
import tracemalloc

import numpy as np
import pytest
from Bio import Phylo
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from shapes import LINE, POINTS, column
from sklearn.metrics import silhouette_samples

import hclust_fast as hc

METRICS = ["euclidean", "cosine", "cityblock", "russellrao", lambda u, v: abs(u - v).max()]


def forms(X, metric):
    y = hc.pdist(X, metric)
    return [(X, metric), (y, None), (squareform(y), "precomputed")]


@pytest.mark.parametrize("method", ["single", "average", "centroid"])
@pytest.mark.parametrize("n", [2, 3, 50, 1300])
def test_cophenet(method, n):
    Z = hc.linkage(POINTS["hubs"](np.random.default_rng(0), n), method)
    assert_array_equal(hc.cophenet(Z), hierarchy.cophenet(Z))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("columns", [3, 60])
def test_against_scipy_and_scikit_learn(metric, columns):
    rng, n = np.random.default_rng(1), 60 if callable(metric) else 700
    X = rng.normal(size=(n, columns)).clip(-0.5) + 0.5 + np.eye(1, columns)
    y = hc.pdist(X, metric)
    Z = hc.linkage(y, "average")
    for form in forms(X, metric):
        assert hc.cophenetic_correlation(Z, *form) == pytest.approx(hierarchy.cophenet(Z, y)[0])
        for labels in (hc.cut(Z, 3), rng.integers(n // 2, size=n)):
            expected = silhouette_samples(squareform(y), labels, metric="precomputed")
            assert_allclose(hc.silhouette(form[0], labels, form[1]), expected, atol=1e-12)


def test_sparse_rows():
    X = sparse.random_array((200, 900), density=0.02, rng=2)
    Z = hc.linkage(X, "ward")
    assert_allclose(hc.silhouette(X, hc.cut(Z, 4)), hc.silhouette(X.toarray(), hc.cut(Z, 4)))
    assert_allclose(hc.cophenetic_correlation(Z, X), hc.cophenetic_correlation(Z, X.toarray()))


@pytest.mark.parametrize("change", [lambda X: X + 1.7e9, lambda X: X * 1e160, lambda X: X * 1e-170])
def test_offset_and_magnitude_do_not_matter(change):
    X = column(0, 1, 10, 11)
    assert hc.silhouette(change(X), [0, 0, 1, 1]).mean() == pytest.approx(0.8997, abs=5e-5)
    assert hc.cophenetic_correlation(hc.linkage(change(LINE)), change(LINE)) == pytest.approx(
        hierarchy.cophenet(hc.linkage(LINE), hc.pdist(LINE))[0]
    )


def test_no_matrix_is_built_and_workers_do_not_matter():
    X = np.random.default_rng(3).normal(size=(9000, 4))
    Z = hc.linkage(X, "ward")
    tracemalloc.start()
    found = [hc.cophenetic_correlation(Z, X, workers=2), *hc.silhouette(X, hc.cut(Z, 5), workers=2)]
    assert tracemalloc.get_traced_memory()[1] < 9000**2 / 4
    tracemalloc.stop()
    assert found == [
        hc.cophenetic_correlation(Z, X, workers=1),
        *hc.silhouette(X, hc.cut(Z, 5), workers=1),
    ]


def test_degenerate_scores():
    assert np.isnan(hc.cophenetic_correlation(hc.linkage([1.0] * 3), [1.0] * 3))
    assert np.isnan(hc.cophenetic_correlation(np.empty((0, 4)), [[3, 4]]))
    assert hc.cophenet(np.empty((0, 4))).shape == (0,)
    assert hc.silhouette(np.zeros((4, 1)), list("aabb")).tolist() == [0] * 4
    assert hc.silhouette([1, np.inf, np.inf, np.inf, np.inf, 2], [0, 0, 1, 1]).tolist() == [1] * 4
    for y, metric in forms(column(0, 1, 50, 3), "euclidean"):
        assert_allclose(hc.silhouette(y, [7, 7, -1, 2], metric), [2 / 3, 0.5, np.nan, 0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hc.silhouette(LINE, [0, 0, 0, -1]), "at least 2 clusters"),
        (lambda: hc.silhouette(LINE, [0, 1]), r"shape \(4,\)"),
        (lambda: hc.silhouette(LINE, [0, 1, np.nan, 1]), "row 2 is missing"),
        (lambda: hc.silhouette([1, -3, 2], [0, 1, 1]), "0 and 2 is negative"),
        (lambda: hc.silhouette(column(1, 2, -2), [0, 1, 1], "braycurtis"), "rows 1 and 2"),
        (lambda: hc.cophenetic_correlation(hc.linkage(LINE), LINE[:3]), "y has 3"),
        (lambda: hc.cophenetic_correlation(hc.linkage(LINE[:3]), [1, np.nan, 2]), "missing"),
        (lambda: hc.cophenet([[0, 0, 1, 2]]), "second time"),
        (lambda: hc.to_newick(hc.linkage(LINE), ["a"]), "4 leaves"),
        (lambda: hc.nearest(LINE, 0), "from 1 to 4"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_an_outside_parser_reads_newick():
    names = ["plain", "it's (a) name:1,", "under_score", "[x];", "two words", "é", 7]
    Z = hc.linkage(np.random.default_rng(5).random((7, 2)), "average")
    tree = Phylo.read(io.StringIO(hc.to_newick(Z, names)), "newick")
    leaves = {leaf.name: leaf for leaf in tree.get_terminals()}
    assert set(leaves) == set(map(str, names))
    paths = [
        tree.distance(leaves[str(a)], leaves[str(b)])
        for i, a in enumerate(names)
        for b in names[i + 1 :]
    ]
    assert_allclose(paths, 2 * hc.cophenet(Z))
    assert hc.to_newick(np.empty((0, 4))) == "0;"


@pytest.mark.parametrize("name", ["Homo_sapiens", "_x", "é", "E.coli|K-12/1", "a+b#2", "-1"])
def test_a_name_that_needs_no_quotes_has_none(name):
    text = hc.to_newick([[0, 1, 1.0, 2]], [name, "b"])
    assert text == f"({name}:1.0,b:1.0);"
    assert Phylo.read(io.StringIO(text), "newick").get_terminals()[0].name == name


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("columns", [3, 60])
def test_some_rows_are_scored_against_all(metric, columns):
    rng, n = np.random.default_rng(6), 60 if callable(metric) else 1500
    X = rng.normal(size=(n, columns)).clip(-0.5) + 0.5 + np.eye(1, columns)
    for y, name in [*forms(X, metric), (hc.pdist(X, metric, dtype=np.float32), None)]:
        for k in (3, n // 2):
            labels = rng.integers(-1, k, size=n)
            expected = hc.silhouette(y, labels, name)
            for rows in ([], [5], rng.integers(n, size=2 * n)):
                assert_allclose(hc.silhouette(y, labels, name, rows=rows), expected[rows], 0, 1e-12)


def test_bad_input_among_some_rows():
    for rows in ([4], [-1], [0.5], [True] * 4, 1):
        with pytest.raises(ValueError, match="rows must be a list of whole numbers from 0 to 3"):
            hc.silhouette(LINE, [0, 0, 1, 1], rows=rows)
    with pytest.raises(ValueError, match="0 and 2 is negative"):
        hc.silhouette([1, -3, 2], [0, 1, 1], rows=[2])
    with pytest.raises(ValueError, match="rows 1 and 2"):
        hc.silhouette(column(1, 2, -2), [0, 1, 1], "braycurtis", rows=[2])


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_nearest_names_a_column_that_is_constant_in_the_known_rows(metric):
    with pytest.raises(ValueError, match="column 1 of X is constant in the known rows"):
        hc.nearest([[0, 5], [1, 5], [2, 5], [1.9, 6]], 3, metric)
