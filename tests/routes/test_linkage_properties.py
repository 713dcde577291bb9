"""Seeded properties of every route."""

from itertools import cycle

import numpy as np
import pytest
from forced_routes import Forced, steps_of
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from shapes import DISTANCES, POINTS
from verifier import METHODS, REDUCIBLE, naive_linkage, verify

import hclust_fast as hc
from hclust_fast._distances.metrics.registry import METRICS
from hclust_fast._routes.kdtree.strategy import KdTree
from hclust_fast._routes.matrix import FullMatrix


def algorithms(method):
    return ("auto", "chain", "queue") if method in REDUCIBLE else ("auto", "queue")


@pytest.fixture(scope="module")
def scipy_rounds_plainly():
    """SciPy's ties are only promised where its build does not fuse multiplies and adds."""
    x, y = 0.1 + np.random.default_rng(0).random((2, 64))
    heights = [
        hierarchy.linkage([0, 0.01, b, 0.01, b, a], "average")[2, 2]
        for a, b in zip(x, y, strict=True)
    ]
    wards = [hierarchy.linkage([0.09, a, b], "ward")[1, 2] for a, b in zip(x, y, strict=True)]
    t = 1 / 3
    plain = np.sqrt(2 * t * x * x + 2 * t * y * y - t * 0.09 * 0.09)
    if (heights != (x + 2 * y) / 3).any() or (wards != plain).any():
        pytest.skip("this SciPy was built with fused multiply-add")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", DISTANCES)
def test_every_merge_joins_a_closest_pair(route, method, shape):
    rng = np.random.default_rng(1)
    for n in (2, 3, rng.integers(4, 30), rng.integers(60, 140)):
        y = DISTANCES[shape](rng, n)
        for algorithm in algorithms(method):
            verify(hc.linkage(y, method, algorithm=algorithm), y, method)
            Z = hc.linkage(y.copy(), method, algorithm=algorithm, preserve_input=False)
            verify(Z, y, method)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", ["normal", "lattice", "duplicates", "hubs", "three values"])
def test_result_is_the_same_for_any_level_and_workers(route, each_level, method, shape):
    y = DISTANCES[shape](np.random.default_rng(2), 700)
    for preserve in (True, False):
        results = [
            hc.linkage(y.copy(), method, workers=workers, preserve_input=preserve)
            for _, workers in zip(each_level(), cycle((3, 1, 2, 5)))
        ]
        results.append(hc.linkage(y.copy(), method, workers=1, preserve_input=preserve))
        for Z in results[1:]:
            assert_array_equal(Z, results[0])
    verify(results[0], y, method)


@pytest.mark.parametrize("method", METHODS)
def test_equals_the_naive_oracle(route, method):
    X = np.random.default_rng(3).normal(size=(24, 3))
    assert_allclose(hc.linkage(X, method), naive_linkage(X, method), rtol=1e-9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", ["plane", "blobs", "hubs"])
def test_equals_scipy_without_ties_at_full_size(method, shape):
    X = POINTS[shape](np.random.default_rng(4), 3600)
    y = pdist(X)
    expected = hierarchy.linkage(y, method)
    assert "close pairs" in hc.plan(y, method).route
    assert_allclose(hc.linkage(y, method), expected, rtol=1e-11)
    assert_allclose(hc.linkage(X, method), expected, rtol=1e-11)


@pytest.mark.usefixtures("scipy_rounds_plainly")
class TestTiesFallAsInSciPy:
    @pytest.mark.parametrize("method", REDUCIBLE)
    @pytest.mark.parametrize("shape", ["lattice", "tenths", "duplicates", "three values"])
    @pytest.mark.parametrize("n", [7, 150, 2000])
    def test_from_distances(self, method, shape, n):
        y = DISTANCES[shape](np.random.default_rng(5), n)
        expected = hierarchy.linkage(y, method)
        assert_array_equal(hc.linkage(y, method), expected)
        assert_array_equal(hc.linkage(y, method, preserve_input=False), expected)

    @pytest.mark.parametrize("method", REDUCIBLE)
    def test_from_float32_distances(self, method):
        y = DISTANCES["tenths"](np.random.default_rng(5), 1500).astype(np.float32)
        expected = hierarchy.linkage(y, method)
        assert_array_equal(hc.linkage(y, method, preserve_input=False), expected)

    @pytest.mark.parametrize(
        ("metric", "arguments"),
        [
            *((name, {}) for name in ("euclidean", "sqeuclidean", "cityblock", "chebyshev")),
            *((name, {}) for name in ("hamming", "jaccard", "cosine", "canberra", "braycurtis")),
            ("jensenshannon", {}),
            ("minkowski", {"p": 3}),
            ("minkowski", {"p": 1.5}),
        ],
    )
    def test_from_whole_numbers(self, metric, arguments):
        X = np.random.default_rng(6).integers(3, size=(400, 60))
        expected = hierarchy.linkage(pdist(X * 1.0, metric, **arguments), "average")
        assert_array_equal(hc.linkage(X, "average", metric, **arguments), expected)

    @pytest.mark.parametrize("method", REDUCIBLE[1:])
    def test_the_chain_at_any_size(self, route, method):
        X = POINTS["lattice"](np.random.default_rng(7), 2300 if route == "default" else 300)
        expected = hierarchy.linkage(X, method)
        for y in (X, pdist(X)):
            assert_array_equal(hc.linkage(y, method, algorithm="chain"), expected)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", ["plane", "normal", "tenths", "hubs"])
def test_float32_and_square_distances(route, method, shape):
    y = DISTANCES[shape](np.random.default_rng(8), 150)
    for dtype, overwritten_rtol in ((np.float64, 1e-10), (np.float32, 1e-5)):
        exact = y.astype(dtype)
        unaligned = np.concatenate([exact[:1], exact])[1:]
        for given in (exact.copy(), unaligned, squareform(exact)):
            verify(hc.linkage(given, method, "precomputed"), exact, method)
            Z = hc.linkage(given, method, "precomputed", preserve_input=False)
            verify(Z, exact, method, rtol=overwritten_rtol)


@pytest.mark.parametrize("method", REDUCIBLE[:4])
@pytest.mark.parametrize("share", [0.01, 0.5, 0.98, 1])
def test_infinite_distances_join_last(route, each_level, method, share):
    rng = np.random.default_rng(9)
    y = DISTANCES["plane"](rng, 90)
    y[rng.random(len(y)) < share] = np.inf
    for algorithm in algorithms(method):
        verify(Z := hc.linkage(y, method, algorithm=algorithm), y, method)
        for _ in each_level():
            assert_array_equal(hc.linkage(y, method, algorithm=algorithm), Z)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("exponent", [-1000, -600, 600, 1000])
def test_magnitude_does_not_matter(route, method, exponent):
    X = POINTS["plane"](np.random.default_rng(10), 80)
    expected = hc.linkage(X, method) * [1, 1, 2.0**exponent, 1]
    for y in (np.ldexp(X, exponent), np.ldexp(pdist(X), exponent)):
        assert_allclose(hc.linkage(y, method), expected, rtol=1e-12)


@pytest.mark.parametrize("method", ["centroid", "median", "single"])
def test_the_queue_when_every_row_keeps_losing_its_neighbour(route, method):
    # Each row's nearest is the next one to be merged away, which is cubic for a plain lazy heap.
    n = 200
    first, second = np.triu_indices(n, 1)
    y = 2 + (n - second) * 1e-3 - first * 1e-7 * (second < n - 1)
    verify(hc.linkage(y, method, algorithm="queue"), y, method)


@pytest.mark.parametrize("method", ["single", "average", "centroid"])
def test_too_many_close_pairs(force, method):
    force(Forced(FullMatrix(shrink_from=2, neighbours=900)))
    y = DISTANCES["plane"](np.random.default_rng(11), 900)
    assert_allclose(hc.linkage(y, method), hierarchy.linkage(y, method), rtol=1e-11)


@pytest.mark.usefixtures("scipy_rounds_plainly")
@pytest.mark.parametrize("method", REDUCIBLE)
@pytest.mark.parametrize("zero", [-0.0, -1e-9])
def test_float32_distances_that_are_cleaned_keep_scipys_ties(method, zero):
    y = np.random.default_rng(30).integers(0, 3, 780).astype(np.float32)
    noisy = np.where(y == 0, np.float32(zero), y)
    assert_array_equal(hc.linkage(noisy, method), hierarchy.linkage(y, method))


class TestWithoutAMatrixUpToTwoThousand:
    @pytest.mark.usefixtures("scipy_rounds_plainly")
    @pytest.mark.parametrize("method", REDUCIBLE)
    @pytest.mark.parametrize("shape", ["lattice", "tenths", "duplicates", "even gaps", "one heap"])
    def test_ties_fall_as_in_scipy(self, each_level, method, shape):
        X = POINTS[shape](np.random.default_rng(9), 1100)
        assert "computed as needed" in hc.plan(X, method).route
        expected = hierarchy.linkage(X, method)
        for _ in each_level():
            assert_array_equal(hc.linkage(X, method), expected)

    @pytest.mark.usefixtures("scipy_rounds_plainly")
    @pytest.mark.parametrize("seed", range(12))
    @pytest.mark.parametrize("tied", [[0, 1, 2], [0, 1, 10, 11], [0, 1, 4, 5, 8, 9], [0, 0, 0]])
    @pytest.mark.parametrize("method", ["single", "ward"])
    def test_one_tie_ends_the_attempt_on_a_tree(self, seed, tied, method):
        rng = np.random.default_rng(seed)
        X = rng.permutation(np.append(rng.random(900) * 3000 + 100, tied))[:, None]
        assert "k-d tree" in hc.plan(X, method).route
        assert_array_equal(hc.linkage(X, method), hierarchy.linkage(X, method))

    @pytest.mark.parametrize("method", ["single", "ward"])
    def test_without_ties_the_tree_serves(self, method):
        X = np.random.default_rng(10).random((2000, 2))
        Z, steps = steps_of(X, method)
        assert steps == [KdTree]
        assert_allclose(Z, hierarchy.linkage(X, method), rtol=1e-12)

    @pytest.mark.parametrize("metric", [metric.name for metric in METRICS])
    def test_computed_rows_are_those_of_the_matrix(self, force, metric):
        force("computed rows")
        rng = np.random.default_rng(11)
        X = rng.random((150, 2 if metric == "haversine" else 9))
        X = X * (X > 0.3) + np.eye(X.shape[1])[0] / 7
        X[::20] = X[0]
        for method in REDUCIBLE[:4]:
            expected = hc.linkage(hc.pdist(X, metric), method)
            assert_array_equal(hc.linkage(X, method, metric), expected)

    def test_an_unusual_distance_is_left_to_the_matrix(self):
        X = np.random.default_rng(12).normal(size=(700, 3))
        expected = hc.linkage(X, "ward") * [1, 1, 2.0**600, 1]
        assert_allclose(hc.linkage(np.ldexp(X, 600), "ward"), expected, rtol=1e-12)
        X[650] = -X[300]
        for method in ("single", "average"):
            with pytest.raises(ValueError, match="rows 300 and 650 of y is undefined"):
                hc.linkage(X, method, "braycurtis")
