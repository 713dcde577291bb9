"""Narrow dtypes, memory maps and sparse rows give what their float64 copy gives."""

from functools import partial

import numpy as np
import pytest
from ml_dtypes import bfloat16
from numpy.testing import assert_allclose, assert_array_equal
from peak_memory import peak
from scipy import sparse
from scipy.spatial.distance import squareform
from shapes import WIDE
from verifier import METHODS, REDUCIBLE, verify

import hclust_fast as hc
from hclust_fast._distances.metrics.registry import METRICS

PRODUCTS = ("euclidean", "sqeuclidean", "cosine", "correlation")
NEED_DENSE = ("gower", "haversine", "mahalanobis", "nan_euclidean", "seuclidean", "spearman")


def documents(rng, n, columns=3000, words=12):
    """With a few common words, repeated rows and nearly repeated rows."""
    X = np.zeros((n, columns))
    used = (columns ** rng.random((n, words))).astype(int) - 1
    X[np.arange(n)[:, None], used] = 0.1 + rng.random((n, words))
    X[1::17] = X[0]
    X[2::17] = X[0] * (1 + 1e-7 * rng.random(X[2::17].shape))
    return X


@pytest.mark.parametrize("dtype", ["f2", bfloat16, "f4", ">f4", "u1", "i1", "i2", "?"])
@pytest.mark.parametrize("metric", [*PRODUCTS, "cityblock", "canberra"])
def test_dtypes(force, dtype, metric):
    force("tiles")
    X = WIDE["embeddings"](np.random.default_rng(0), 300) * 9
    X = (X > 0 if dtype == "?" else abs(X) if dtype == "u1" else X).astype(dtype)
    for view in (X, X[::-2, 3:], np.asfortranarray(X)):
        copy = np.array(view, np.float64, order="C")
        assert_array_equal(hc.pdist(view, metric), hc.pdist(copy, metric))
        assert_array_equal(hc.linkage(view, "average", metric), hc.linkage(copy, "average", metric))


@pytest.mark.parametrize(("dtype", "infinity"), [(np.float16, 0x7C00), (bfloat16, 0x7F80)])
def test_every_finite_16_bit_float_is_read_exactly(level, dtype, infinity):
    bits = np.arange(2**16, dtype=np.uint16)
    for row in bits[bits & infinity != infinity].view(dtype).reshape(-1, 64):
        X = np.vstack([np.zeros(64, dtype), np.diag(row)])
        assert_array_equal(hc.pdist(X, "cityblock")[:64], abs(row.astype(np.float64)))


@pytest.mark.parametrize("metric", [*(m.name for m in METRICS), lambda u, v: abs(u - v).sum()])
def test_bfloat16_under_every_metric(metric):
    X = np.random.default_rng(0).random((20, 2 if metric == "haversine" else 5)).astype(bfloat16)
    expected = hc.linkage(X.astype(np.float64), "average", metric)
    assert_array_equal(hc.linkage(X, "average", metric), expected)
    X[3, 1] = np.inf
    if not callable(metric):
        with pytest.raises(ValueError, match=r"row 3, column 1 .* is infinite"):
            hc.pdist(X, metric)


def test_bfloat16_is_read_in_place():
    X = np.random.default_rng(0).normal(size=(100, 40_000)).astype(bfloat16)
    used, as_float16 = (peak(partial(hc.pdist, rows, "cosine")) for rows in (X, X.astype("f2")))
    assert used < as_float16 + X.nbytes / 4


def test_bfloat16_distances():
    y = hc.pdist(np.random.default_rng(0).random((30, 3))).astype(bfloat16)
    expected, square = hc.linkage(y.astype(np.float64), "average"), squareform(y)
    square[1, 0] *= bfloat16(1 + 2**-7)  # rounding, in this type
    assert_array_equal(hc.linkage(y, "average"), expected)
    assert_array_equal(hc.linkage(square, "average", "precomputed"), expected)
    with pytest.raises(ValueError, match="looks like a distance matrix"):
        hc.linkage(square)


def test_any_nonzero_byte_is_true():
    assert hc.pdist(np.array([[255, 0], [1, 0]], np.uint8).view(bool)).tolist() == [0]


@pytest.mark.parametrize("columns", [40, 3000])
@pytest.mark.parametrize("metric", [m.name for m in METRICS if m.name not in NEED_DENSE])
def test_sparse_distances(metric, columns):
    X = documents(np.random.default_rng(1), 90, columns)
    # Unit rows round, which leaves nearly equal ones fewer digits.
    rtol = 1e-6 if metric in ("cosine", "correlation", "jensenshannon") else 1e-12
    assert_allclose(hc.pdist(sparse.csr_array(X), metric), hc.pdist(X, metric), rtol=rtol)


@pytest.mark.parametrize("columns", [40, 3000])
@pytest.mark.parametrize(
    ("method", "metric"),
    [(m, "euclidean") for m in METHODS]
    + [(m, metric) for m in REDUCIBLE[:4] for metric in (*PRODUCTS[1:], "jaccard")],
)
def test_sparse_trees(tile_route, method, metric, columns):
    X = sparse.csr_array(documents(np.random.default_rng(2), 140, columns))
    verify(hc.linkage(X, method, metric), hc.pdist(X, metric), method)


@pytest.mark.parametrize("exponent", [-900, 900])
@pytest.mark.parametrize("method", ["single", "average", "ward"])
def test_sparse_rows_of_any_magnitude(route, method, exponent):
    X = sparse.csr_array(documents(np.random.default_rng(3), 60))
    expected = hc.linkage(X, method)[:, 2] * 2.0**exponent
    assert_allclose(hc.linkage(X * 2.0**exponent, method)[:, 2], expected, rtol=1e-10)


@pytest.mark.parametrize(
    "form", ["csr_matrix", "csc_array", "coo_array", "lil_matrix", "dok_array", "bsr_array"]
)
@pytest.mark.parametrize("dtype", [np.float32, np.int64, bool])
def test_sparse_formats(form, dtype):
    X = np.ceil(9 * documents(np.random.default_rng(4), 30)).astype(dtype)
    assert_array_equal(hc.linkage(getattr(sparse, form)(X), "ward"), hc.linkage(X, "ward"))


def test_unsorted_and_repeated_entries_are_summed_in_a_copy():
    X = sparse.csr_array(([1.0, 2.0, 3.0, 4.0], [70, 5, 70, 5], [0, 3, 4]), shape=(2, 100))
    assert hc.pdist(X, "sqeuclidean").tolist() == [4**2 + 2**2]
    assert X.indices.tolist() == [70, 5, 70, 5]


@pytest.mark.parametrize(
    ("rows", "options", "error", "message"),
    [
        ([[0, 1, 0], [0, 0, np.nan]], {}, ValueError, r"row 1, column 2 of y is missing"),
        ([[0, 1, 0], [0, 0, 0]], {"metric": "cosine"}, ValueError, "row 1 of y is all zeros"),
        ([[0.1] * 3, [0, 0, 1]], {"metric": "correlation"}, ValueError, "row 0 of y is constant"),
        ([[0, 1], [1, 0]], {}, ValueError, "looks like a distance matrix"),
        ([[0, 1, 0], [1, 0, 2]], {"metric": "seuclidean"}, TypeError, "needs dense rows"),
        ([[0, 1, 0], [1, 0, 2]], {"metric": "cosine", "w": [1, 2, 3]}, TypeError, "dense rows"),
        ([[0, 1, 0], [1, 0, 2]], {"metric": max}, TypeError, "sparse"),
        ([[0, 1j, 0]], {}, TypeError, "real numbers"),
        ([1.0, 2.0, 3.0], {}, TypeError, "2-D"),
    ],
)
def test_bad_sparse_input(rows, options, error, message):
    with pytest.raises(error, match=message):
        hc.linkage(sparse.coo_array(np.array(rows)), **options)


def test_indices_outside_the_shape_are_refused():
    X = sparse.csr_array((np.ones(3), [0, 1, 100], np.arange(4)), shape=(3, 100))
    with pytest.raises(ValueError, match="indices that do not fit"):
        hc.linkage(X, "single", "cityblock")


@pytest.mark.parametrize("metric", ["cosine", "correlation", "jensenshannon"])
def test_stored_zeros_change_nothing(metric):
    row = documents(np.random.default_rng(5), 3, 300, 60)[0]
    used = np.flatnonzero(row)
    parts = np.append(row, row[used]), np.append(np.arange(300), used), [0, 300, 300 + len(used)]
    assert hc.pdist(sparse.csr_array(parts), metric).tolist() == [0]


def test_a_conversion_counts_against_the_budget():
    X = sparse.dok_array(np.random.default_rng(6).random((500, 100)))
    with pytest.raises(MemoryError, match="needs 8 MB"):
        hc.linkage(X, max_memory="7MB")
    assert hc.plan(X).memory >= 8e6
