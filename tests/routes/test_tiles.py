"""Observations in many dimensions, or under any metric, pass the same verifier through tiles."""

import numpy as np
import pytest
from forced_routes import ANY_SHAPE, Forced, steps_of
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from shapes import POINTS, WIDE, column
from verifier import METHODS, REDUCIBLE, verify

import hclust_fast as hc
from hclust_fast._distances.metrics.registry import METRICS
from hclust_fast._routes.matrix import FullMatrix
from hclust_fast._routes.pooled_finish import PooledFinish
from hclust_fast._routes.tiles.farthest import FarthestFinish
from hclust_fast._routes.tiles.memos import MemoPooling
from hclust_fast._routes.tiles.passes import Passes
from hclust_fast._routes.tiles.strategy import Tiles

ANY_METRIC = REDUCIBLE[:4]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", POINTS | WIDE)
def test_euclidean(tile_route, method, shape):
    rng = np.random.default_rng(0)
    for n in (2, 3, rng.integers(4, 40), rng.integers(180, 230)):
        X = (POINTS | WIDE)[shape](rng, n)
        assert "filtered tiles" in hc.plan(X, method, "euclidean").route
        verify(hc.linkage(X, method, "euclidean"), hc.pdist(X), method)


@pytest.mark.parametrize("method", ANY_METRIC)
@pytest.mark.parametrize("metric", ["sqeuclidean", "cosine", "correlation"])
def test_other_products(tile_route, method, metric):
    rng = np.random.default_rng(1)
    for make in WIDE.values():
        X = make(rng, 130)
        assert "filtered tiles" in hc.plan(X, method, metric).route
        verify(hc.linkage(X, method, metric), hc.pdist(X, metric), method)


@pytest.mark.parametrize("metric", [metric.name for metric in METRICS])
def test_every_metric(tile_route, metric):
    rng = np.random.default_rng(2)
    X = rng.random((110, 2 if metric == "haversine" else 37))
    X = X * (X > 0.4) + 0.1 * (metric == "haversine")
    X[::20] = X[0]
    options = [{"p": 1.5}, {"p": 3}] if metric == "minkowski" else [{}]
    if metric not in ("haversine", "jensenshannon", "mahalanobis", "seuclidean", "spearman"):
        options.append({"w": rng.random(37) * (rng.random(37) > 0.1)})
    for method in ANY_METRIC:
        for arguments in options:
            assert "tiles" in hc.plan(X, method, metric, **arguments).route
            Z = hc.linkage(X, method, metric, **arguments)
            verify(Z, hc.pdist(X, metric, **arguments), method)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", ["lattice", "duplicates", "far clumps", "hubs", "embeddings"])
def test_weights(tile_route, method, shape):
    rng = np.random.default_rng(3)
    X = (POINTS | WIDE)[shape](rng, 150)
    w = rng.uniform(0.5, 2, X.shape[1])
    for weights in (rng.integers(1, 4, 150), 10 ** rng.uniform(-4, 4, 150)):
        verify(hc.linkage(X, method, weights=weights), hc.pdist(X), method, weights)
        verify(hc.linkage(X, method, weights=weights, w=w), hc.pdist(X, w=w), method, weights)


@pytest.mark.parametrize("method", METHODS)
def test_float32_alone_would_pick_the_wrong_neighbour(tile_route, method):
    X = WIDE["near ties"](np.random.default_rng(4), 150)
    Z = hc.linkage(X, method)
    assert_allclose(Z, hierarchy.linkage(X, method), rtol=1e-12)
    assert not np.array_equal(Z[:, :2], hierarchy.linkage(X.astype(np.float32), method)[:, :2])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("exponent", [-1000, -500, -200, 200, 500, 1000])
def test_magnitude_does_not_matter(tile_route, method, exponent):
    X = WIDE["embeddings"](np.random.default_rng(5), 80)
    expected = hc.linkage(X, method) * [1, 1, 2.0**exponent, 1]
    assert_allclose(hc.linkage(np.ldexp(X, exponent), method), expected, rtol=1e-12)


@pytest.mark.parametrize("exponent", [-1, 1])
@pytest.mark.parametrize("where", ["default", "tiles"])
def test_extreme_feature_weights(force, where, exponent):
    force(where)
    X = WIDE["embeddings"](np.random.default_rng(5), 40)
    Z = hc.linkage(X * 1e115**exponent, "ward", w=np.full(70, 1e100**exponent))
    assert_allclose(Z[:, 2], hc.linkage(X, "ward")[:, 2] * 1e165**exponent, rtol=1e-12)


def test_errors_name_the_users_rows(tile_route):
    with pytest.raises(ValueError, match="rows 2 and 3 of y is undefined"):
        hc.linkage([[5, 5], [5, 5], [1, 2], [-1, -2]], "average", "braycurtis")
    with pytest.raises(ValueError, match="rows 0 and 1 of y overflows"):
        hc.linkage(column(-1e308, 1e308, 0), "average", "minkowski", p=3)
    with pytest.raises(ValueError, match="wider range"):
        hc.linkage(column(1e-300, 2e-300, 1e300))


@pytest.mark.parametrize(("method", "metric"), [(m, None) for m in METHODS] + [("average", "dice")])
def test_result_is_the_same_for_any_workers(force, method, metric):
    force(Forced(Tiles(projection=ANY_SHAPE)))
    rng = np.random.default_rng(6)
    X = (rng.normal(size=(2500, 6)) @ rng.normal(size=(6, 100))) > 0
    one, many = (hc.linkage(X, method, metric, workers=workers) for workers in (1, 5))
    assert_array_equal(many, one)


@pytest.mark.parametrize("method", METHODS)
def test_every_level(level, force, method):
    force("tiles with sketches")
    X = WIDE["embeddings"](np.random.default_rng(7), 300)
    verify(hc.linkage(X, method), hc.pdist(X), method)


@pytest.mark.parametrize(
    ("method", "metric"),
    [("ward", None), ("average", "sqeuclidean"), ("average", None), ("complete", "cityblock")],
)
@pytest.mark.parametrize("shape", ["star", "near duplicates", "simplex"])
def test_work_stays_quadratic(force, monkeypatch, method, metric, shape):
    force("tiles with sketches")
    scanned = []
    across, pool = Passes.across, MemoPooling.add

    def count(function, place):
        return lambda *args: scanned.append(len(args[place])) or function(*args)

    monkeypatch.setattr(Passes, "across", count(across, 1))
    monkeypatch.setattr(MemoPooling, "add", count(pool, 1))
    n, rng = 700, np.random.default_rng(8)
    X = {
        "star": np.diag(1 + np.arange(n) / n),  # every point is nearest to the first
        "near duplicates": WIDE["near duplicates"](rng, n),
        "simplex": np.eye(n),
    }[shape]
    verify(hc.linkage(X, method, metric or "euclidean"), hc.pdist(X, metric or "euclidean"), method)
    assert sum(scanned) < 12 * n


@pytest.mark.parametrize(("shape", "ran"), [("hubs", [Tiles, FullMatrix]), ("embeddings", [Tiles])])
def test_hubs_go_to_the_matrix_while_it_is_small(shape, ran):
    rng = np.random.default_rng(9)
    X = rng.normal(size=(4000, 300)) * rng.uniform(0.1, 2, (4000, 1))
    X = X if shape == "hubs" else WIDE[shape](rng, 4000)
    expected = hc.linkage(hc.pdist(X), "ward")
    Z, steps = steps_of(X, "ward")
    assert steps == ran
    assert_allclose(Z, expected, rtol=1e-10)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ["tiles", "tiles with sketches", "tiles and farthest pairs"])
@pytest.mark.parametrize("shape", ["finer than a step", "dominant columns", "largest products"])
def test_whole_numbers_only_rule_pairs_out(level, force, name, shape, method):
    force(name)
    rng = np.random.default_rng(10)
    X = rng.normal(size=(150, 64))
    if shape == "finer than a step":  # so that rounded rows alone would pick other neighbours
        X = np.repeat(rng.integers(-90, 91, (15, 64)), 10, axis=0) + 0.5 + 0.01 * X
    elif shape == "dominant columns":  # as language models have
        X[:, :3] = 40 * X[:, :3] + 300
    else:  # which would saturate or overflow 16 bits
        X = np.tile(np.sign(X[:, :1] + 0.2 * X) + 1e-3 * X, 4)[:, :250]
    verify(hc.linkage(X, method), hc.pdist(X), method)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("shape", ["topics", "disjoint topics"])
def test_complete_linkage_ends_on_bounds_while_they_tell_pairs_apart(shape, metric):
    rng = np.random.default_rng(11)
    X = rng.normal(size=(1500, 12)) @ rng.normal(size=(12, 100)) + rng.normal(size=(1500, 100))
    if shape == "disjoint topics":  # whose rows are all equally far apart
        X = np.abs(X) * (np.arange(100) % 5 == rng.integers(5, size=(1500, 1)))
        X /= np.linalg.norm(X, axis=1, keepdims=True)
    farthest = FarthestFinish(least_clusters=0, least_terms=0, neighbours=8, most_share=0.5)
    tiles = Forced(Tiles(neighbours=4, farthest=farthest))
    Z = tiles.linkage(X, "complete", metric, workers=1)
    assert_array_equal(tiles.linkage(X, "complete", metric, workers=3), Z)
    verify(Z, hc.pdist(X, metric), "complete")
    ran = [FarthestFinish] + [PooledFinish] * (shape == "disjoint topics")
    assert list(map(type, tiles.steps[1:])) == ran


@pytest.mark.parametrize("seed", range(6))
def test_single_linkage_joins_dense_cores_through_their_fringes(force, seed):
    force(Forced(Tiles(neighbours=4)))
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(12, 30))[rng.integers(12, size=500)]
    X += rng.normal(size=X.shape) * rng.choice([0.05, 0.3, 1.0], (500, 1))
    X = np.round(X) if seed % 2 else X  # which ties
    verify(hc.linkage(X, "single"), hc.pdist(X), "single")


def test_complete_linkage_keeps_tiny_distances_beside_a_huge_row(tile_route):
    X = np.random.default_rng(12).normal(size=(40, 2)) * 1e-105
    X[0] = 1e68
    verify(hc.linkage(X, "complete"), hc.pdist(X), "complete")
