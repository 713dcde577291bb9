"""Small inputs whose answers are known, on every route."""

import numpy as np
import pytest
from conftest import ROUTES, TILE_ROUTES, TREE_ROUTES
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform
from shapes import LINE, TRI, column
from verifier import METHODS, verify

import hclust_fast as hc


@pytest.fixture(autouse=True, params=[*ROUTES, *TREE_ROUTES, *TILE_ROUTES])
def _every_route(request, force):
    force(request.param)


def heights(*arguments, **options):
    return hc.linkage(*arguments, **options)[:, 2]


def labels(X, method, **where):
    return hc.cut(hc.linkage(X, method), **where).tolist()


def test_range_scaling_then_complete():
    X = hc.scale([(1, 10), (2, 11), (8, 19), (9, 20)], "range")
    assert_allclose(heights(X, "complete"), [0.1601, 0.1601, 1.4142], atol=5e-5)
    assert labels(X, "complete", height=0.2) == [0, 0, 1, 1]


@pytest.mark.parametrize("method", METHODS)
def test_cuts_of_three_points(method):
    assert labels([(0, 0), (1, 100), (2, 0)], method, height=3) == [0, 1, 0]
    assert labels([(0, 0), (0.3, 0.4), (1, 0)], method, height=0.6) == [0, 0, 1]
    clusters = len(set(labels([(0, 0), (1, 1), (2, 0)], method, height=1.5)))
    assert clusters == (1 if method == "single" else 2)


def test_an_outlier_on_a_line():
    X = column(0, 1, 4, 10, 100)
    assert heights(X, "single").tolist() == [1, 3, 6, 90]
    assert labels(X, "single", height=7) == [0, 0, 0, 0, 1]
    assert heights(X[:-1], "single").tolist() == [1, 3, 6]
    assert_allclose(heights(X, "median"), [1, 3.5, 7.75, 93.875])
    assert_allclose(heights(X, "centroid"), [1, 3.5, 25 / 3, 96.25])


def test_other_lines():
    assert heights(column(1, 4, 7), "complete")[-1] == 6
    assert heights(column(1, 4, 7), "single")[-1] == 3
    assert heights(column(0, 2, 5, 30), "single").tolist() == [2, 3, 25]
    assert labels(column(0, 2, 5, 30), "single", height=4) == [0, 0, 0, 1]


def test_wards_height_is_the_root_of_twice_the_added_scatter():
    last = heights(column(0, 0, 3, 3, 3, 3), "ward")[-1]
    assert last == pytest.approx(4.898979)
    assert last**2 / 2 == pytest.approx(12)


def test_cutting_an_inversion():
    assert_allclose(heights(TRI, "centroid"), [10, 9])
    assert labels(TRI, "centroid", k=2) == [0, 0, 1]
    assert labels(TRI, "centroid", height=9.5) == [0, 1, 2]


def test_cutting_ties_and_ends():
    assert len(set(labels(column(0, 1, 2, 3), "single", k=3))) == 3
    assert labels(LINE, "single", k=4) == [0, 1, 2, 3]
    assert labels(LINE, "single", height=2) == [0, 0, 0, 1]
    for k in (0, 5):
        with pytest.raises(ValueError, match="from 1 to 4"):
            labels(LINE, "single", k=k)


@pytest.mark.parametrize("method", METHODS)
def test_copies_merge_at_exactly_zero(method):
    assert heights(column(*[0.1] * 5), method).tolist() == [0] * 4


def test_ties_give_no_impossible_merge():
    assert hc.linkage(column(4, 7, 10))[0, :2].tolist() != [0, 2]


def test_distances_are_not_taken_for_points():
    square = squareform(pdist(LINE))
    with pytest.raises(ValueError, match=r"metric='precomputed'.*metric='euclidean'"):
        hc.linkage(square)
    assert heights(square, metric="precomputed").tolist() == [1, 2, 4]
    assert_allclose(heights(square, metric="euclidean"), heights(pdist(square)))


@pytest.mark.parametrize("method", METHODS)
def test_noise_in_a_distance_matrix(method):
    clean = squareform(pdist(column(0, 0, 0.3, 0.7)))
    noisy = clean + np.eye(4) * 1e-16
    noisy[0, 1], noisy[3, 2] = -2e-16, np.nextafter(noisy[3, 2], 1)
    expected = hc.linkage(clean, method, "precomputed")
    assert_array_equal(hc.linkage(noisy, method, "precomputed"), expected)
    assert_array_equal(hc.linkage(noisy[np.triu_indices(4, 1)], method), expected)
    assert noisy[0, 1] == -2e-16


def test_not_a_distance_matrix():
    with pytest.raises(ValueError, match=r"entry \(0, 0\) of y is 1"):
        hc.linkage([[1, 0.5], [0.5, 1]], metric="precomputed")
    with pytest.raises(ValueError, match=r"observations 0 and 2 is negative \(-3"):
        hc.linkage([1.0, -3.0, 2.0])


@pytest.mark.parametrize("method", METHODS)
def test_one_observation(method):
    for Z in (hc.linkage([[3, 4]], method), hc.linkage([], method)):
        assert Z.shape == (0, 4)
        hc.validate(Z)
        assert hc.cut(Z, 1).tolist() == hc.cut(Z, height=0).tolist() == [0]
    assert hc.linkage([[0]], method, "precomputed").shape == (0, 4)


def test_never_join():
    assert heights([1, np.inf, np.inf, np.inf, np.inf, 2], "average").tolist() == [1, 2, np.inf]


@pytest.mark.parametrize("factor", [1e160, 1e-160])
def test_overflow_and_underflow(factor):
    for y in (LINE * factor, pdist(LINE) * factor):
        assert_allclose(heights(y, "ward") / factor, [1, 2.88675, 6.94022], rtol=1e-6)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("columns", [1, 2, 70])
def test_far_from_the_origin(method, columns):
    X = np.pad(LINE, [(0, 0), (0, columns - 1)]) + 1.7e9
    assert_allclose(heights(X, method), heights(LINE, method), rtol=1e-14)


@pytest.mark.parametrize("method", METHODS)
def test_clumps_far_apart(method):
    large = np.random.default_rng(0).random((300, 60))
    for X in (np.vstack([LINE / 10, LINE / 10 + 1.7e9]), large + 1.7e9 * (large[:, :1] > 0.5)):
        verify(hc.linkage(X, method), pdist(X), method)


def test_identical_directions():
    assert heights([(1, 3), (1, 3)], metric="cosine").tolist() == [0]


@pytest.mark.parametrize("dtype", [*"bBhHiIqQ", ">i4"])
def test_integers_of_any_width(dtype):
    X = np.array([[np.iinfo(dtype).min], [np.iinfo(dtype).max], [3], [100]], dtype)
    assert_array_equal(hc.linkage(X, "ward"), hc.linkage(X.astype(float), "ward"))
    y = np.array([127, 100, 120], dtype)
    assert_array_equal(hc.linkage(y, "average"), hc.linkage(y.astype(float), "average"))
