"""Weights mean repeated rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from shapes import DISTANCES, LINE, column
from verifier import METHODS, REDUCIBLE, verify

import hclust_fast as hc

X = np.random.default_rng(0).normal(size=(70, 3))
COUNTS = np.random.default_rng(1).integers(1, 5, size=70)


def heights_of_copies(method, metric="euclidean"):
    Z = hierarchy.linkage(np.repeat(X, COUNTS, axis=0), method, metric)
    return Z[COUNTS.sum() - len(X) :, 2]


def test_worked_example(route):
    Z = hc.linkage(column(0, 1, 4, 10, 100), "ward", weights=[3, 1, 2, 1, 1])
    assert_allclose(Z[:, 2], [1.224745, 6.123724, 11.129112, 128.696903], atol=5e-7)
    assert Z[:, 3].tolist() == [2, 3, 4, 5]


@pytest.mark.parametrize("method", METHODS)
def test_equals_repeated_rows_for_every_form_of_input(route, method):
    y = hc.pdist(X)
    for given, metric in ((X, None), (y, None), (squareform(y), "precomputed")):
        before = given.copy()
        Z = hc.linkage(given, method, metric, weights=COUNTS)
        assert_allclose(Z[:, 2], heights_of_copies(method), rtol=1e-11)
        assert_array_equal(given, before)
        assert hierarchy.is_valid_linkage(Z)


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_fitted_parameters_honour_weights(metric):
    Z = hc.linkage(X, "average", metric, weights=COUNTS)
    assert_allclose(Z[:, 2], heights_of_copies("average", metric), rtol=1e-11)
    with pytest.raises(ValueError, match="add up to more than 1"):
        hc.linkage(X, "average", metric, weights=COUNTS / COUNTS.sum())


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", ["plane", "tenths", "three values", "near ties", "duplicates"])
def test_fractional_and_very_unequal_weights(route, method, shape):
    rng = np.random.default_rng(2)
    y = DISTANCES[shape](rng, 80)
    for weights in (rng.uniform(0.1, 1, 80), 10.0 ** rng.choice([-9, 0, 9], 80)):
        for algorithm in ("auto", "queue", "chain")[: 2 + (method in REDUCIBLE)]:
            Z = hc.linkage(y.copy(), method, weights=weights, algorithm=algorithm)
            verify(Z, y, method, weights)


@pytest.mark.parametrize("factor", [1e-300, 1e300])
def test_only_wards_heights_feel_a_common_factor(route, factor):
    for method, effect in (("average", 1), ("ward", factor**0.5)):
        expected = hc.linkage(X, method, weights=COUNTS) * [1, 1, effect, 1]
        assert_allclose(hc.linkage(X, method, weights=COUNTS * factor), expected, rtol=1e-12)


def test_the_widest_weights_do_not_overflow_a_bound(route):
    points, weights = column(0.054, 0.963, 0.517, 0.110), [1e11, 1e29, 1, 1e11]
    verify(hc.linkage(points, "ward", weights=weights), hc.pdist(points), "ward", weights)


def test_bad_distances_are_found_before_weights_are_applied(route):
    y = np.array([1.0, 2.0, -3.0])
    with pytest.raises(ValueError, match=r"negative \(-3.0\)"):
        hc.linkage(y, "ward", weights=[2, 3, 4], preserve_input=False)
    assert y.tolist() == [1, 2, -3]


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 1, 1], r"shape \(4,\)"),
        ([1, 0, 1, 1], "row 1 is 0"),
        ([1, 1, -2, 1], "row 2 is -2"),
        ([1, 1, 1, np.nan], "entry 3 of weights is missing"),
        ([np.inf, 1, 1, 1], "entry 0 of weights is infinite"),
        ([1e-20, 1, 1, 1e20], "may span"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        hc.linkage(LINE, weights=weights)
