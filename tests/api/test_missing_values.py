import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.stats import spearmanr
from verifier import REDUCIBLE, verify

import hclust_fast as hc

NAN = np.nan
MIXED = {
    "size": [1.0, 3.0, None, 5.0],
    "colour": ["red", "blue", "red", None],
    "ripe": [True, False, True, True],
}
BY_HAND = [2.5 / 3, 0, 0.5, 1, 0.75, 0]


def test_nan_euclidean():
    for factor in (1, 1e-200, 1e200):
        found = hc.pdist(np.array([(0, 0), (3, NAN)]) * factor, "nan_euclidean")
        assert_allclose(found, [18**0.5 * factor])
    assert hc.linkage([(3, NAN)], metric="nan_euclidean").shape == (0, 4)


@pytest.mark.parametrize("metric", ["nan_euclidean", "gower"])
def test_rows_with_nothing_in_common_are_an_error(metric):
    with pytest.raises(ValueError, match=r"rows 1 and 2 .* no feature in common"):
        hc.linkage([(1, 1), (0, NAN), (NAN, 0)], metric=metric)
    with pytest.raises(ValueError, match="row 1 of X has no value"):
        hc.pdist([(1, 1), (NAN, NAN)], metric)
    with pytest.raises(ValueError, match="row 1, column 0 of X is infinite"):
        hc.pdist([(1, NAN), (np.inf, 2)], metric)


def test_spearman():
    X = np.random.default_rng(0).integers(5, size=(20, 9))
    expected = 1 - spearmanr(X.T).statistic[np.triu_indices(20, 1)]
    assert_allclose(hc.pdist(X, "spearman"), expected, atol=1e-15)
    with pytest.raises(ValueError, match="row 1, column 2 of X is missing"):
        hc.pdist([(1, 2, 3), (1, 2, NAN)], "spearman")
    with pytest.raises(ValueError, match="constant on the features that both have"):
        hc.pdist([(1, 1, 3), (1, 2, NAN)], "spearman", missing="pairwise")


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(MIXED),
        pd.DataFrame(MIXED).convert_dtypes(),
        pd.DataFrame(MIXED).astype({"colour": "category"}),
        pl.DataFrame(MIXED),
        pl.DataFrame(MIXED).cast({"colour": pl.Categorical}),
        list(zip(*MIXED.values(), strict=True)),
    ],
)
def test_gower_reads_mixed_tables(table):
    assert_allclose(hc.pdist(table, "gower"), BY_HAND)
    assert_allclose(hc.linkage(table, "average", "gower"), hc.linkage(BY_HAND, "average"))


def test_gower_keeps_the_order_of_categories():
    grades = ["low", "high", "mid"]
    for table in (
        pd.DataFrame({"grade": pd.Categorical(grades, ["low", "mid", "high"], ordered=True)}),
        pl.DataFrame({"grade": pl.Series(grades, dtype=pl.Enum(["low", "mid", "high"]))}),
    ):
        assert hc.pdist(table, "gower").tolist() == [1, 0.5, 0.5]


@pytest.mark.parametrize(
    ("kinds", "error", "message"),
    [
        ({"colour": "numeric"}, TypeError, "column 'colour' of X holds 'red'"),
        ({"color": "nominal"}, ValueError, "'color', which X does not have"),
        ({"size": "real"}, ValueError, "must be one of numeric"),
        (["numeric"], ValueError, "list of 3"),
    ],
)
def test_bad_kinds(kinds, error, message):
    with pytest.raises(error, match=message):
        hc.pdist(pd.DataFrame(MIXED), "gower", kinds=kinds)


@pytest.mark.parametrize("method", REDUCIBLE[:4])
def test_gaps_on_tiles(tile_route, method):
    rng = np.random.default_rng(1)
    X = np.where(rng.random((90, 20)) < 0.05, NAN, rng.normal(size=(90, 20)))
    X[::9] = X[0]
    pairwise = {"missing": "pairwise"}
    for metric, options in (
        ("gower", {}),
        ("nan_euclidean", {}),
        ("correlation", pairwise),
        ("spearman", pairwise),
    ):
        verify(hc.linkage(X, method, metric, **options), hc.pdist(X, metric, **options), method)


def test_gower_on_whole_numeric_columns_equals_the_general_form():
    X = np.random.default_rng(2).normal(size=(40, 5)) * [1, 1e300, 1e-300, 0, 7]
    with_gap = np.vstack([X, [NAN, *X[0, 1:]]])
    is_between_whole_rows = np.triu_indices(41, 1)[1] < 40
    expected = hc.pdist(with_gap, "gower")[is_between_whole_rows]
    assert_allclose(hc.pdist(X, "gower"), expected, rtol=1e-15)
