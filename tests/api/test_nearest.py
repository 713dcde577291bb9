"""`nearest` equals the argmin of SciPy's cdist, by every search and in either form."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from shapes import WIDE

import hclust_fast as hc


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "canberra", "seuclidean"])
@pytest.mark.parametrize(
    ("known", "new", "columns"), [(5, 1, 2), (500, 300, 3), (300, 70, 60), (4500, 400, 30)]
)
def test_either_form(metric, known, new, columns):
    X = np.random.default_rng(4).normal(size=(known + new, columns))
    X[known:, 0] *= 3
    fitted = {"V": X[:known].var(axis=0, ddof=1)} if metric == "seuclidean" else {}
    D = cdist(X[known:], X[:known], metric, **fitted)
    for tables in ((X, known), (X[known:], X[:known])):
        positions, distances = hc.nearest(*tables, metric, return_distance=True)
        assert_array_equal(positions, D.argmin(axis=1))
        assert_allclose(distances, D.min(axis=1), rtol=1e-10)
    assert hc.nearest(X, len(X), metric).shape == (0,)


@pytest.mark.parametrize("shape", WIDE)
def test_the_filter_loses_no_nearest_row(each_level, shape):
    rng = np.random.default_rng(5)
    for _ in each_level():
        X = WIDE[shape](rng, 900)
        D = cdist(X[500:], X[:500])
        assert_allclose(D[np.arange(400), hc.nearest(X, 500)], D.min(axis=1), rtol=1e-10)


def test_the_first_of_equal_rows_wins_in_the_filter():
    rng = np.random.default_rng(6)
    X = rng.integers(3, size=(40, 50))[rng.integers(40, size=9500)] + 0.0
    X[9000:, 0] += 1
    expected = cdist(X[9000:], X[:9000], "sqeuclidean").argmin(axis=1)
    for workers in (1, 3):
        assert_array_equal(hc.nearest(X, 9000, workers=workers), expected)


@pytest.mark.parametrize("budget", [6e6, 16e6, 30e6])
def test_batches_keep_to_the_budget(budget):
    rng = np.random.default_rng(7)
    known, X = rng.normal(size=(2000, 100)), rng.normal(size=(12_000, 100))
    tracemalloc.start()
    found = hc.nearest(X, known, "cosine", max_memory=budget)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= budget
    assert_array_equal(found, (X @ known.T / np.linalg.norm(known, axis=1)).argmax(axis=1))
    with pytest.raises(MemoryError, match="2,000 known rows"):
        hc.nearest(X, known, max_memory="1MB")


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_categories_are_coded_alike(frame):
    known = frame({"size": [1.0, 2.0, 9.0], "kind": ["a", "b", "b"]})
    X = frame({"size": [1.0, 8.0], "kind": ["b", "b"]})
    assert hc.nearest(X, known, "gower").tolist() == [1, 2]
    with pytest.raises(ValueError, match="has the columns"):
        hc.nearest(frame({"kind": ["b"], "size": [1.0]}), known, "gower")


def test_sparse_and_dense_rows_mix():
    known, X = np.eye(3), [[0, 0, 2], [0, 1, 0]]
    for tables in ((sparse.csr_array(X), known), (X, sparse.csc_array(known))):
        assert hc.nearest(*tables, "cosine").tolist() == [2, 1]


@pytest.mark.parametrize(
    ("X", "known", "message"),
    [
        ([[1, 1], [0, 0]], [[1, 2], [2, 1], [3, 1]], "row 1 of X is all zeros"),
        ([[1, 1], [2, 0]], [[1, 2], [2, 1], [0, 0]], "row 2 of known is all zeros"),
        ([[1, 1]], [[1, 2, 3]], "X has 2 columns, but known has 3"),
        ([[1, 1], [1, 2]], 1.0, "whole number"),
    ],
)
def test_errors_count_rows_in_their_own_table(X, known, message):
    with pytest.raises(ValueError, match=message):
        hc.nearest(X, known, "cosine")
