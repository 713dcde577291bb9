import itertools
import logging
from functools import partial

import numpy as np
import pytest
from forced_routes import Forced
from numpy.testing import assert_allclose, assert_array_equal
from peak_memory import peak
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import squareform
from shapes import LINE, POINTS
from sklearn.cluster import AgglomerativeClustering
from sklearn.neighbors import kneighbors_graph
from verifier import METHODS, SQUARED, verify, verify_on_graph

import hclust_fast as hc
from hclust_fast._distances import parts as part_search
from hclust_fast._routes import connectivity
from hclust_fast._routes.connectivity import Connectivity

PATH = sparse.eye_array(4, k=1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", ["normal", "far clumps", "hubs"])
def test_a_full_graph_changes_nothing(method, shape):
    rng = np.random.default_rng(0)
    X, weights = POINTS[shape](rng, 60), rng.uniform(0.1, 9, 60)
    Z = hc.linkage(X, method, weights=weights, connectivity=np.ones((60, 60)))
    verify(Z, hc.pdist(X), method, weights)


@pytest.mark.parametrize("method", ["single", "complete", "average", "ward"])
@pytest.mark.parametrize("parts", [1, 3])
@pytest.mark.filterwarnings("ignore:.*(connected components|falls into 3 parts)")
def test_equals_scikit_learn(method, parts):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(300, 3)) + 20 * rng.normal(size=(parts, 3))[np.arange(300) % parts]
    graph = kneighbors_graph(X, 5)
    model = AgglomerativeClustering(
        1, linkage=method, connectivity=graph, compute_full_tree=True, compute_distances=True
    ).fit(X)
    forms = [(X, None), (sparse.csr_array(X), None)]
    forms += [(hc.pdist(X), None), (squareform(hc.pdist(X)), "precomputed")] * (
        parts == 1 and method != "ward"
    )
    for y, metric in forms:
        Z = hc.linkage(y, method, metric, connectivity=graph)
        assert_allclose(Z[:, :3], np.c_[np.sort(model.children_), model.distances_])


@pytest.mark.parametrize("factor", [1, 1e-200, 1e300])
@pytest.mark.parametrize(
    ("method", "heights"), [("average", [4, 6, 7]), ("centroid", [4, 5, 8 / 3])]
)
def test_only_linked_clusters_merge(method, heights, factor):
    Z = hc.linkage(np.array([[0], [4], [-3], [3]]) * factor, method, connectivity=PATH)
    assert_allclose(Z[:, 2] / factor, heights)


def test_parts_are_linked_with_a_warning():
    with pytest.warns(UserWarning, match="4 parts"):
        assert_allclose(hc.linkage(LINE, "ward", connectivity=np.eye(4)), hc.linkage(LINE, "ward"))
    assert hc.linkage([[3, 4]], "ward", connectivity=[[0]]).shape == (0, 4)
    assert hc.plan(LINE, "ward", connectivity=PATH).route == "priority queue on the graph"


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (LINE[:3], {}, r"shape \(3, 3\)"),
        (hc.pdist(LINE), {"method": "ward"}, "needs observations"),
        (LINE, {"algorithm": "chain"}, "does not serve"),
        ([1, 2, np.nan, 4, 5, 6], {}, "0 and 3 is missing"),
        (LINE - 2, {"metric": "braycurtis"}, "rows 1 and 2 of y is undefined"),
        (hc.pdist(LINE), {"connectivity": np.eye(4)}, "falls into 4 parts"),
    ],
)
def test_refusals(y, options, message):
    with pytest.raises(ValueError, match=message):
        hc.linkage(y, **{"connectivity": PATH, **options})


@pytest.mark.filterwarnings("ignore:.*falls into")
def test_parts_are_linked_at_one_nearest_pair_under_ties():
    graph = sparse.coo_array(([1, 1], ([0, 2], [1, 3])), (4, 4))
    Z = hc.linkage([[0, 0], [0, 10], [1, 10], [1, 0]], "average", connectivity=graph)
    assert_allclose(Z[:, 2], [1, 10, 10])
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X, parts = rng.integers(6, size=(24, 2)), rng.integers(5, size=24)
        Z = hc.linkage(X, "single", connectivity=parts[:, None] == parts)
        assert_allclose(Z[:, 2] @ Z[:, 2], _least_squared_links(X, parts), atol=1e-9)


def _least_squared_links(X, parts):
    """Of the spanning tree, with each two parts linked at their first nearest pair."""
    squares = squareform(hc.pdist(X, "sqeuclidean")) + 1  # a length of 0 would be no link
    graph = squares * (parts[:, None] == parts)
    members = sorted((np.flatnonzero(parts == part) for part in set(parts)), key=min)
    for earlier, later in itertools.combinations(members, 2):
        i, j = divmod(squares[np.ix_(later, earlier)].argmin(), len(earlier))
        graph[later[i], earlier[j]] = squares[later[i], earlier[j]]
    return minimum_spanning_tree(graph).sum() - (len(X) - 1)


def star(n):
    return sparse.coo_array((np.ones(n - 1), (np.zeros(n - 1, int), np.arange(1, n))), (n, n))


@pytest.mark.parametrize("method", METHODS[1:])
def test_hubs_in_shells_and_in_heaps(method):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        n = rng.integers(2, 90)
        X = rng.normal(size=(n, rng.integers(1, 4)))
        X = [X, X.round(), X * rng.lognormal(size=(n, 1)) + 1e3][rng.integers(3)]
        graph = rng.random((n, n)) < rng.choice([0, 0.01, 0.1, 0.7])
        graph[rng.integers(n, size=rng.integers(3))] = rng.random(n) < 0.5
        graph[rng.integers(n)] = True
        weights = [np.ones(n), 10 ** rng.uniform(-3, 3, n)][rng.integers(2)]
        height = [None, None, rng.random()][rng.integers(3)]
        forced = Forced(Connectivity(hub_from=rng.choice([2, 4, 9, 16]), patience=0))
        Z = forced.linkage(
            X, method, "euclidean", weights=weights, connectivity=graph, max_height=height
        )
        verify_on_graph(Z, X, graph, method, weights, height)


@pytest.mark.parametrize("method", SQUARED)
def test_a_star_gives_the_tree_that_measuring_every_link_does(method):
    rng = np.random.default_rng(0)
    X, options = rng.normal(size=(2500, 2)), {"weights": rng.lognormal(size=2500)}
    options["connectivity"] = star(2500) + sparse.random_array((2500, 2500), density=1e-4, rng=0)
    expected = Forced(Connectivity(hub_from=2500)).linkage(X, method, **options)
    assert_allclose(hc.linkage(X, method, **options), expected, rtol=1e-9)


@pytest.mark.parametrize("method", SQUARED)
def test_identical_leaves_of_a_hub_wait_in_line(monkeypatch, method):
    rng, store, waiting = np.random.default_rng(0), connectivity.CentreGraphStore, []

    def counting_store(links, *others):
        waiting.append(np.isinf(links["length"]).sum())
        return store(links, *others)

    monkeypatch.setattr(connectivity, "CentreGraphStore", counting_store)
    X, weights = rng.normal(size=(5, 2))[np.arange(150) % 5], 1.0 + np.arange(150) % 2
    Z = hc.linkage(X, method, weights=weights, connectivity=star(150))
    verify_on_graph(Z, X, star(150).toarray() > 0, method, weights)
    assert waiting == [149 - 5 * 2]


def test_large_stars(caplog):
    """Measuring every link after each merge would take minutes."""
    X, graph = np.linspace(0, 1, n := 100_000)[:, None], star(n)
    with caplog.at_level(logging.INFO):
        assert_allclose(hc.linkage(X, "average", connectivity=graph)[:, 2], X[1:, 0])
    assert "go on in heaps" in caplog.text
    Z = hc.linkage(X, "centroid", connectivity=graph)
    assert_allclose(Z[:, 2], X[1:, 0] - X[:-1, 0] / 2)


@pytest.mark.filterwarnings("ignore:.*falls into")
@pytest.mark.parametrize("method", ["single", "average", "ward"])
def test_parts_in_batches_of_any_size(monkeypatch, method):
    rng = np.random.default_rng(0)
    X, parts = rng.integers(9, size=(150, 2)), rng.geometric(0.04, 150)
    graph = parts[:, None] == parts
    expected = hc.linkage(X, method, connectivity=graph)
    if method == "single":
        assert_allclose(expected[:, 2] @ expected[:, 2], _least_squared_links(X, parts))
    for entries, rows in [(1, 512), (400, 512), (1000, 7)]:
        monkeypatch.setattr(part_search, "_ENTRIES", entries)
        monkeypatch.setattr(part_search, "_ROWS", rows)
        Z = Forced(Connectivity(waiting=0)).linkage(X, method, connectivity=graph, workers=2)
        assert_array_equal(Z, expected)


@pytest.mark.filterwarnings("ignore:.*falls into")
@pytest.mark.parametrize(("method", "n"), [("single", 2100), ("average", 700), ("ward", 700)])
def test_lone_rows_within_the_planned_memory(method, n):
    X, graph = np.random.default_rng(0).normal(size=(n, 2)), sparse.eye_array(n)
    bound = hc.plan(X, method, connectivity=graph).memory
    call = partial(hc.linkage, X, method, connectivity=graph, max_memory=bound)
    assert peak(call) <= bound < 30e6
    assert_allclose(call(), hc.linkage(X, method))


def test_too_many_parts_are_refused_before_any_work():
    X = np.full((50_000, 1), np.nan)
    with pytest.raises(MemoryError, match=r"20,000 parts, and linking each two needs 14.* GB"):
        hc.linkage(X[:20_000], "ward", connectivity=sparse.eye_array(20_000), max_memory="1GB")
    with pytest.raises(ValueError, match=r"50,000 parts.*2\*\*30 links.*single linkage"):
        hc.linkage(X, "ward", connectivity=sparse.eye_array(50_000))
    assert hc.plan(X, "single", connectivity=sparse.eye_array(50_000)).memory < 1e8
