import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from shapes import column

import hclust_fast as hc
from hclust_fast._api.scale import fit_scale

X = np.random.default_rng(0).lognormal(size=(51, 4))
LOW, MEDIAN, HIGH = np.percentile(X, [25, 50, 75], axis=0)
EXPECTED = {
    "none": X,
    "center": X - X.mean(0),
    "zscore": (X - X.mean(0)) / X.std(0, ddof=1),
    "range": (X - X.min(0)) / np.ptp(X, axis=0),
    "robust": (X - MEDIAN) / (HIGH - LOW),
}


@pytest.mark.parametrize("how", EXPECTED)
def test_definitions(how):
    for given in (X.copy(), np.asfortranarray(X)):
        result = hc.scale(given, how)
        assert_allclose(result, EXPECTED[how], atol=1e-14)
        assert_array_equal(given, X)
        assert not np.shares_memory(result, given)
    assert_allclose(hc.scale(X[:, 0], how), EXPECTED[how][:, 0], atol=1e-14)


@pytest.mark.parametrize("how", ["center", "zscore", "range", "robust"])
def test_a_constant_column_becomes_zeros(how):
    assert hc.scale(column(0.1, 0.1, 0.1), how).tolist() == [[0], [0], [0]]
    assert hc.scale([[3, 4]], how).tolist() == [[0, 0]]


def test_a_tiny_column_is_not_constant():
    assert_allclose(hc.scale([1e-12, 3e-12], "zscore"), [-(0.5**0.5), 0.5**0.5])


@pytest.mark.parametrize("how", ["zscore", "range", "robust"])
def test_units_and_offsets_do_not_matter(how):
    for factor in (1e-300, 1e300):
        assert_allclose(hc.scale(X * factor, how), EXPECTED[how], atol=1e-13)
    whole = column(0, 1, 3, 7, 8, 8, 13)
    assert_allclose(hc.scale(whole + 1.7e9, how), hc.scale(whole, how), atol=1e-14)


def test_robust_with_no_interquartile_range():
    assert hc.scale([5, 5, 5, 5, 15], "robust").tolist() == [0, 0, 0, 0, 5]


@pytest.mark.parametrize("how", EXPECTED)
def test_gaps_are_left_out_and_stay(how):
    given = np.vstack([X, X[0]])
    given[-1, 1:], given[:, 3] = np.nan, np.nan
    result = hc.scale(np.ma.masked_invalid(given), how)
    assert_array_equal(np.isnan(result), np.isnan(given))
    assert_allclose(result[:-1, 1:3], EXPECTED[how][:, 1:3], atol=1e-14)


def test_bad_input():
    with pytest.raises(ValueError, match="how must be one of"):
        hc.scale(X, "standard")
    with pytest.raises(ValueError, match="row 1, column 0 of X is infinite"):
        hc.scale([[1, 2], [np.inf, 3]], "range")
    with pytest.raises(ValueError, match="row 0, column 0 of X overflows"):
        hc.scale(column(-1.7e308, 1.7e308, 1.7e308), "center")


@pytest.mark.parametrize("how", EXPECTED)
def test_the_fitted_centre_and_spread_give_the_result(how):
    given = np.column_stack([X, np.full(len(X), 0.1), np.full(len(X), np.nan)])
    given[3, 0] = given[9, 1] = np.nan
    values, centre, spread = fit_scale(given, how)
    assert_allclose((given - centre) / spread, values, atol=1e-14)
    for found, own in zip(values.T, given.T, strict=True):
        assert_array_equal(found, hc.scale(own, how))
