"""The gap statistic agrees with clusGap, and finds one cluster where there is one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from r_evidence import ARRESTS, VOTES, R

import hclust_fast as hc


def chosen(table):
    return (table["gap"] >= (table["gap"] - table["gap_error"]).shift(-1)).idxmax()


def test_it_agrees_with_clusgap():
    found = hc.cluster(ARRESTS, "average", "zscore").suggest_k(
        range(1, 9), gap=True, references=500
    )
    assert_allclose(found["within_ss"], 2 * np.exp(R["gap"]["log_w"]))  # R halves the sum
    assert_allclose(found["gap"], R["gap"]["gap"], atol=0.025)  # 4 standard errors
    assert_allclose(found["gap_error"], R["gap"]["error"], rtol=0.2)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "correlation"])
@pytest.mark.parametrize("k", [1, 3])
def test_it_finds_the_number_of_groups(k, metric):
    X = np.random.default_rng(0).normal(size=(90, 8)) + 15 * np.eye(8)[np.arange(90) % k]
    found = hc.cluster(X, "complete", "none", metric).suggest_k(gap=True, references=20)
    assert found.index[0] == 1
    assert chosen(found) == k


def test_it_depends_on_neither_workers_nor_units():
    X = np.random.default_rng(0).random((400, 3))
    first, second, huge = (
        hc.cluster(table, "ward", "none", workers=workers).suggest_k([1, 4], gap=True, references=8)
        for table, workers in ((X, 1), (X, 3), (X * 2.0**600, 1))
    )
    assert_frame_equal(first, second, check_exact=True)
    assert_allclose(huge["gap"], first["gap"])


def test_a_forest_starts_at_its_trees():
    whole = hc.cluster(ARRESTS, "average", "zscore").suggest_k(gap=True, references=5)
    found = hc.cluster(ARRESTS, "average", "zscore", max_height=2.4).suggest_k(
        gap=True, references=5
    )
    assert found.index[0] == 4
    assert_allclose(found["gap"][:5], whole["gap"][3:8])


@pytest.mark.parametrize(
    ("table", "metric", "words"),
    [
        (hc.pdist(ARRESTS), "precomputed", "given distances"),
        (ARRESTS, "braycurtis", "compared by braycurtis"),
        (VOTES, "correlation", "these have missing values"),
    ],
)
def test_rows_without_sums_of_squares_are_refused(table, metric, words):
    missing = "pairwise" if table is VOTES else "error"
    with pytest.raises(ValueError, match=words):
        hc.cluster(table, "average", "none", metric, missing=missing).suggest_k(gap=True)
