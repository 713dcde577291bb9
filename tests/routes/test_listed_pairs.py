"""Listed pairs give the tree of the dense matrix in which every other pair is at `absent`."""

import logging

import numpy as np
import pytest
from forced_routes import Forced
from numpy.testing import assert_allclose, assert_array_equal
from peak_memory import peak
from scipy import sparse
from scipy.cluster.hierarchy import is_valid_linkage
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import KDTree
from scipy.spatial.distance import squareform
from verifier import verify

import hclust_fast as hc
from hclust_fast._routes.listed_pairs import ListedGraph

METHODS = ("single", "complete", "average", "weighted")
ROUNDS = Forced(ListedGraph(rounds_from=0))
LISTS = Forced(ListedGraph(rounds_from=2**31))
HEAPS = Forced(ListedGraph(rounds_from=2**31, patience=-1))


def listed(rows, columns, values, n=None):
    n = n or max(*rows, *columns) + 1
    return sparse.coo_array((values, (rows, columns)), (n, n))


def filled(G, absent):
    square = np.full(G.shape, float(absent))
    square[G.row, G.col] = square[G.col, G.row] = G.data
    return squareform(square, checks=False)


def near_pairs(n, per_item, seed=0):
    """The pairs within a radius, of points in a square. No distance is above 1."""
    X, radius = np.random.default_rng(seed).random((n, 2)), (2 * per_item / np.pi / n) ** 0.5
    i, j = KDTree(X).query_pairs(radius, output_type="ndarray").T
    return listed(i, j, np.linalg.norm(X[i] - X[j], axis=1) / radius, n)


def random_graph(rng):
    n = rng.integers(2, 70)
    i, j = np.triu_indices(n, 1)
    chance = [
        rng.random() ** 2,
        1,
        np.where(i < rng.integers(1, 4), 0.9, 0.02),  # hubs
        j - i <= rng.integers(1, 6),  # a band
        np.where(i % 3 == j % 3, 0.97, 0.01),  # nearly cliques
    ][rng.integers(5)]
    is_listed = rng.random(len(i)) < chance
    is_listed[0] = True
    i, j = i[is_listed], j[is_listed]
    values = [
        rng.random(len(i)),
        rng.integers(4, size=len(i)) / 3,  # ties, zeros, and pairs at `absent`
        10 ** rng.uniform(-30, 0, len(i)),
        (i + j) / (2 * n),  # few pairs are mutual
    ][rng.integers(4)]
    names = rng.permutation(n) if rng.random() < 0.7 else np.arange(n)
    return listed(names[i], names[j], values, n)


@pytest.mark.parametrize(
    "linkage", [ROUNDS.linkage, LISTS.linkage, HEAPS.linkage], ids=["rounds", "lists", "heaps"]
)
@pytest.mark.parametrize("method", METHODS)
def test_random_graphs(method, linkage):
    for seed in range(120):
        rng = np.random.default_rng(seed)
        G, absent = random_graph(rng), rng.choice([1, 1, 1.5, 1e12, 1e300, np.inf])
        n = G.shape[0]
        weights = [None, rng.integers(1, 5, n), 10 ** rng.uniform(-14, 14, n)][rng.integers(3)]
        height = [None, None, rng.random(), G.data[0], 2][rng.integers(5)]
        Z = linkage(G, method, "precomputed", absent=absent, weights=weights, max_height=height)
        assert is_valid_linkage(Z)
        verify(Z, filled(G, absent), method, weights, max_height=height)


@pytest.mark.parametrize("method", METHODS)
def test_a_graph_of_many_tasks(method):
    G = near_pairs(3000, 60)
    Z = hc.linkage(G, method, "precomputed", absent=1, workers=1)
    expected = hc.linkage(filled(G, 1), method)
    assert_allclose(Z[:, 2], expected[:, 2], rtol=1e-12)
    is_clear = Z[:, 2] < 0.999
    assert_array_equal(Z[is_clear][:, [0, 1, 3]], expected[is_clear][:, [0, 1, 3]])
    assert_array_equal(Z, hc.linkage((G + G.T).tocsr(), method, "precomputed", absent=1, workers=3))


@pytest.mark.parametrize("method", METHODS)
def test_pairs_whose_rows_lie_far_apart(method):
    """Each item's nearest is in the other half, so a round has no room to merge them all."""
    n, rng = 1200, np.random.default_rng(0)
    i, j = np.triu_indices(n, 1)
    is_partner = i + j == n - 1
    kept = is_partner | (rng.random(len(i)) < 0.1)
    G = listed(i[kept], j[kept], (rng.random(len(i)) + ~is_partner)[kept])
    Z = hc.linkage(G, method, "precomputed", absent=2, workers=2)
    verify(Z, filled(G, 2), method)


@pytest.mark.parametrize("method", METHODS)
def test_every_listing_gives_one_tree(method):
    G = near_pairs(200, 4)
    i, j, values = G.row, G.col, np.floor(8 * G.data)
    order = np.random.default_rng(0).permutation(3 * len(i) + 200)
    each = np.arange(200)
    again = np.r_[i, j, i, each], np.r_[j, i, j, each], np.r_[values, values, values, 0 * each]
    G = listed(i, j, values, 200)
    forms = [G.T, G.tocsr(), G.tocsc(), sparse.csr_matrix(G), G.tolil(), G.todok()]
    forms += [listed(*(side[order] for side in again)), G.astype(np.float32), G.astype(np.uint8)]
    expected = hc.linkage(G, method, "precomputed", absent=8)
    for form in forms:
        before = form.copy()
        assert_array_equal(hc.linkage(form, method, "precomputed", absent=8), expected)
        assert form.nnz == before.nnz
        assert_array_equal(form.toarray(), before.toarray())


@pytest.mark.parametrize("digits", [1, 15])
def test_a_forest_of_many_tasks(digits):
    """Lengths that tie, or differ only in their last bits, give one tree on any threads."""
    G = near_pairs(40_000, 6)
    G.data = 0.5 + 1e-9 * G.data.round(digits)
    Z = hc.linkage(G, "single", "precomputed", absent=1, workers=1)
    assert_array_equal(Z[Z[:, 2] < 1, 2], np.sort(minimum_spanning_tree(G).data))
    assert_array_equal(hc.linkage(G, "single", "precomputed", absent=1, workers=3), Z)


def test_rounds_of_many_tasks():
    G, options = near_pairs(20_000, 8), {"absent": 1, "workers": 3}
    Z = hc.linkage(G, "average", "precomputed", **options)
    assert_allclose(Z[:, 2], LISTS.linkage(G, "average", "precomputed", **options)[:, 2], 1e-12)
    assert_array_equal(hc.linkage(G, "average", "precomputed", absent=1, workers=1), Z)


def test_a_worked_example():
    G = listed([0, 1], [1, 2], [0.0, 0.4], 4)
    heights = {"single": 0.4, "complete": 1, "average": 0.7, "weighted": 0.7}
    for method, height in heights.items():
        assert_allclose(hc.linkage(G, method, "precomputed", absent=1)[:, 2], [0, height, 1])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n", [1, 2, 5])
def test_no_pairs(method, n):
    for linkage in (hc.linkage, ROUNDS.linkage):
        Z = linkage(sparse.csr_array((n, n)), method, "precomputed", absent=3)
        assert_array_equal(Z[:, 2], [3] * (n - 1))


def test_a_star():
    """The k-th leaf is at its own distance from one item of the cluster, and at 1 from the rest."""
    n = 100_000
    values = np.random.default_rng(0).random(n - 1)
    G = listed(np.zeros(n - 1, int), np.arange(1, n), values)
    Z = hc.linkage(G, "average", "precomputed", absent=1)
    assert_allclose(Z[:, 2], 1 - (1 - np.sort(values)) / np.arange(1, n), rtol=1e-11)
    Z = hc.linkage(G, "weighted", "precomputed", absent=1)
    assert_allclose(Z[:, 2], 1 - np.ldexp(1 - np.sort(values), -np.arange(n - 1)), rtol=1e-11)


def test_rounding_is_no_fault():
    values = np.float32([0.3, 0.1, 0.1 + 1e-8, -1e-8, 1e-8])
    G = listed([0, 1, 2, 2, 3], [1, 2, 1, 3, 3], values)
    Z = hc.linkage(G, "single", "precomputed", absent=0.3)
    assert_array_equal(Z[:, 2], [0, values[1], 0.3])


PAIR = listed([0], [1], [0.5], 3)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (PAIR, {"absent": None}, "lists only some pairs.*absent="),
        (PAIR, {"absent": 0.4}, "0 and 1 is 0.5, but absent=0.4"),
        (PAIR, {"absent": np.nan}, "0 or more"),
        (PAIR, {"absent": "1"}, "must be a number"),
        (PAIR, {"metric": None}, "absent is for listed pairs"),
        (PAIR.toarray(), {}, "absent is for listed pairs"),
        (PAIR, {"method": "ward"}, "single, complete, average, weighted, but not ward"),
        (PAIR, {"connectivity": PAIR}, "do not go with connectivity"),
        (PAIR, {"algorithm": "chain"}, "do not go with algorithm='chain'"),
        (PAIR, {"optimal_ordering": True}, "not listed pairs"),
        (PAIR, {"p": 2}, "unexpected argument 'p'"),
        (PAIR.tobsr(), {}, "pads with zeros"),
        (PAIR.astype(complex), {}, "real numbers"),
        (PAIR.tocsr()[:2], {}, r"square matrix; got shape \(2, 3\)"),
        (sparse.csr_array(([0.5], [7], [0, 1, 1]), (2, 2)), {}, "indices that do not fit"),
        (
            listed([0, 2], [2, 0], [0.5, 0.6]),
            {},
            "0 and 2 are listed at two distances, 0.5 and 0.6",
        ),
        (listed([0, 0], [2, 2], [0.5, 1]), {}, "two distances"),
        (listed([0, 2], [2, 0], [0.5, np.inf]), {"absent": np.inf}, "two distances"),
        (listed([0, 2], [2, 0], [0.5, np.nan]), {}, "0 and 2 is missing"),
        (listed([0, 2], [2, 0], [np.nan, 0.5]), {}, "0 and 2 is missing"),
        (listed([2], [1], [-0.5]), {}, "1 and 2 is negative"),
        (listed([2], [1], [np.inf]), {}, "1 and 2 is inf, but absent"),
        (listed([1], [1], [1.0]), {}, r"entry \(1, 1\) of y is 1.0"),
    ],
)
def test_refusals(y, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        hc.linkage(y, **{"metric": "precomputed", "absent": 1, **options})


def test_rounds_need_under_48_bytes_a_pair():
    G = near_pairs(40_000, 15)
    assert peak(lambda: hc.linkage(G, "average", "precomputed", absent=1, workers=1)) < 48 * G.nnz


def band(n, width):
    """One pair is mutual at a time, so the rounds leave every link."""
    i, j = np.repeat(np.arange(n - width), width), np.tile(np.arange(1, width + 1), n - width)
    return listed(i, i + j, (2 * i + j) / (2e3 * n))


@pytest.mark.parametrize("method", METHODS[1:])
def test_a_band_needs_no_heaps(caplog, method):
    with caplog.at_level(logging.DEBUG):
        Z = ROUNDS.linkage(G := band(900, 5), method, "precomputed", absent=1)
    assert "finished" in caplog.text
    assert "in heaps" not in caplog.text
    verify(Z, filled(G, 1), method)


@pytest.mark.parametrize("method", ["single", "average"])
@pytest.mark.parametrize(
    "make",
    [
        lambda: near_pairs(20_000, 10),
        lambda: band(4000, 40),
        lambda: listed(np.zeros(66_000, int), np.arange(66_000, 0, -1), np.linspace(0, 1, 66_000)),
        lambda: listed([0], [1], [0.5], 200_000).tocsr(),
    ],
    ids=["near pairs", "band", "star", "lone items"],
)
def test_memory_is_within_the_plan(method, make):
    G, options = make(), {"absent": 1, "workers": 2}
    bound = hc.plan(G, method, "precomputed", **options).memory
    used = peak(lambda: hc.linkage(G, method, "precomputed", max_memory=bound, **options))
    assert bound / 5 < used <= bound
    with pytest.raises(MemoryError, match="list fewer pairs"):
        hc.linkage(G, method, "precomputed", max_memory=bound // 4, **options)
