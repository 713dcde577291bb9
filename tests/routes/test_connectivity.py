import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import squareform
from shapes import LINE, POINTS
from sklearn.cluster import AgglomerativeClustering
from sklearn.neighbors import kneighbors_graph
from verifier import METHODS, verify

import hclust_fast as hc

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
