"""A stopped tree is the lower part of a whole one, on every route."""

import tracemalloc

import numpy as np
import pytest
from forced_routes import COMPONENT_ROUTES, EVERY_ROUTE, steps_of
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from shapes import LINE, POINTS, WIDE
from verifier import METHODS, REDUCIBLE, SQUARED, verify

import hclust_fast as hc
from hclust_fast._routes import components
from hclust_fast._routes.components import NearComponents
from hclust_fast._routes.kdtree.strategy import KdTree
from hclust_fast._routes.tiles.folding import FoldedScan
from hclust_fast._routes.tiles.strategy import Tiles

ROUTES = EVERY_ROUTE | COMPONENT_ROUTES
SHAPES = POINTS | WIDE


def families(n, columns, seed=0):
    """Rows in families of very unequal size, with near-copies of several degrees."""
    rng = np.random.default_rng(seed)
    parents = rng.normal(size=(n, columns))[np.minimum(rng.zipf(1.1, n), rng.integers(n, size=n))]
    return parents + rng.normal(size=(n, columns)) * rng.choice([0.01, 0.1, 0.3], (n, 1))


def assert_is_lower_part(Z, whole, height):
    hc.validate(Z)
    made = np.count_nonzero(np.maximum.accumulate(whole[:, 2]) <= height)
    assert_allclose(Z[:made], whole[:made], rtol=1e-9)
    assert (Z[made:, 2] == np.inf).all()


@pytest.mark.parametrize("name", ROUTES)
@pytest.mark.parametrize("method", [*METHODS, "ward.D", "flexible"])
def test_every_route_with_ties_and_weights(each_level, name, method):
    rng = np.random.default_rng(len(name) + len(method))
    for _ in each_level():
        for shape in rng.choice(list(SHAPES), 3):
            X = SHAPES[shape](rng, int(rng.integers(2, 130)))
            weights = rng.uniform(0.1, 9, len(X)) if rng.random() < 0.4 else None
            weights = None if method == "flexible" else weights
            metric = "euclidean" if method in SQUARED else rng.choice(["euclidean", "sqe", "cb"])
            whole = hc.linkage(X, method, metric, weights=weights)
            height = rng.choice([0, *whole[:, 2], *(whole[-2:, 2] * 2)])  # a pair is exactly at it
            Z = ROUTES[name].linkage(X, method, metric, weights=weights, max_height=height)
            hc.validate(Z)
            verify(Z, hc.pdist(X, metric), method, weights, max_height=height)


@pytest.mark.parametrize("name", ROUTES)
@pytest.mark.parametrize("method", ["single", "complete", "average"])
def test_pairs_exactly_at_the_height_merge(name, method):
    X = np.zeros((60, 40))
    X[:, 0], X[1::2, 1:3] = np.arange(60) // 2 * 100, [3, 4]
    for y, metric in ((X, "euclidean"), (sparse.csr_array(X), "euclidean"), (hc.pdist(X), None)):
        at, below = (
            ROUTES[name].linkage(y, method, metric, max_height=h) for h in (5, np.nextafter(5, 0))
        )
        assert at[:, 2].tolist() == [5] * 30 + [np.inf] * 29
        assert (below[:, 2] == np.inf).all()


@pytest.mark.parametrize("factor", [1e-200, 1e-30, 1e150])
@pytest.mark.parametrize("name", ["default", "tree to the end", "tiles", "components"])
@pytest.mark.parametrize("method", ["single", "average", "ward", "centroid"])
def test_any_magnitude(name, method, factor):
    X = families(80, 3) * factor
    whole = hc.linkage(X, method)
    height = whole[40:42, 2].mean()
    assert_is_lower_part(ROUTES[name].linkage(X, method, max_height=height), whole, height)


@pytest.mark.parametrize(
    ("method", "metric"),
    [
        *((method, "euclidean") for method in METHODS),
        ("average", "cosine"),
        ("complete", "jaccard"),
    ],
)
def test_at_a_natural_size(method, metric):
    X = families(4200, 100)
    X = X > 0 if metric == "jaccard" else X
    whole = hc.linkage(X, method, metric)
    height = np.sort(whole[:, 2])[1000] * (1 + 1e-7)
    Z, steps = steps_of(X, method, metric, max_height=height, workers=1)
    assert (steps == [NearComponents]) == (method in REDUCIBLE)
    assert_array_equal(hc.linkage(X, method, metric, max_height=height, workers=3), Z)
    if metric == "jaccard":  # which ties
        verify(Z, hc.pdist(X, metric), method, max_height=height)
    else:
        assert_is_lower_part(Z, whole, height)
        assert_array_equal(hc.cut(Z, height=height), hc.cut(whole, height=height))
    assert hierarchy.is_valid_linkage(Z)


def test_a_giant_component_hands_over_and_few_columns_take_the_kdtree():
    X = families(4200, 100)
    assert steps_of(X, "ward", max_height=1e9)[1][:2] == [NearComponents, Tiles]
    assert steps_of(X[:, :2], "average", max_height=0.01)[1] == [KdTree]


@pytest.mark.parametrize("method", [*METHODS, "member_median"])
def test_the_other_forms_of_input(method):
    X = families(60, 2)
    forms = [{}, {"optimal_ordering": True}]
    if method != "member_median":
        forms += [{"connectivity": sparse.eye_array(60, k=1)}, {"algorithm": "queue"}]
    if method in REDUCIBLE[:4]:
        forms += [{"metric": lambda u, v: abs(u - v).max()}]
    for options in forms:
        whole = hc.linkage(X, method, **options)
        height = np.median(whole[:, 2]) * (1 + 1e-7)
        Z = hc.linkage(X, method, max_height=height, **options)
        assert_array_equal(hc.cut(Z, height=height), hc.cut(whole, height=height))
        assert Z[-1, 2] == np.inf


def test_the_plan_bounds_the_memory_and_progress_ends():
    X, seen = families(6000, 100), []
    for budget in (None, "20MB"):
        options = {"max_height": 0.05, "max_memory": budget}
        plan = hc.plan(X, "average", "cosine", **options)
        tracemalloc.start()
        hc.linkage(X, "average", "cosine", progress=seen.append, **options)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert "components within the height" in plan.route
        assert peak <= plan.memory <= (2e7 if budget else 1e9)
    assert len(seen) > 6
    assert seen[-1] == 1


@pytest.mark.parametrize(
    ("height", "error"),
    [(-1, ValueError), (np.nan, ValueError), ("1", TypeError), (True, TypeError)],
)
def test_a_bad_height(height, error):
    with pytest.raises(error, match="max_height must be"):
        hc.linkage(LINE, max_height=height)


def test_an_infinite_height_gives_the_whole_tree():
    assert_array_equal(hc.linkage(LINE, max_height=np.inf), hc.linkage(LINE))
    assert hc.linkage([[1.0]], max_height=1).shape == (0, 4)


@pytest.mark.parametrize("metric", ["jaccard", "dice", "hamming"])
@pytest.mark.parametrize("method", REDUCIBLE[:4])
def test_folded_bits_only_rule_pairs_out(monkeypatch, metric, method):
    rng, widths = np.random.default_rng(3), []
    X = (rng.random((40, 1100)) < rng.uniform(0.01, 0.1, (40, 1)))[rng.integers(40, size=300)]
    X ^= rng.random(X.shape) < rng.uniform(0, 0.02, (300, 1))
    whole = hc.linkage(X, method, metric)

    def fold(width, *arguments):
        widths.append(width)
        return FoldedScan(width, *arguments)

    monkeypatch.setattr(components, "FoldedScan", fold)
    for height in whole[[5, 40, 120, 200], 2]:  # so that a pair is exactly at it
        Z = ROUTES["components"].linkage(X, method, metric, max_height=height)
        verify(Z, hc.pdist(X, metric), method, max_height=height)
    assert widths
