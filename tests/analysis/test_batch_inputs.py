"""Columns of lists, and arrays that are sparse, packed or of a type that pandas lacks."""

import json

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from peak_memory import peak
from scipy import sparse

import hclust_fast as hc
from hclust_fast.sklearn import AgglomerativeClustering

RNG = np.random.default_rng(0)
X = RNG.random((24, 4), np.float32)
BITS = RNG.random((24, 128)) < 0.2
FIXED = pa.FixedSizeListArray.from_arrays(X.ravel(), 4)
PADDED = pa.array([[9.0], *X.tolist()], pa.large_list(pa.float32()))
LISTS = {
    "pandas arrays": pd.DataFrame({"v": list(X)}),
    "pandas lists": pd.DataFrame({"v": X.tolist()}),
    "pandas Arrow": pd.DataFrame({"v": pd.arrays.ArrowExtensionArray(FIXED)}),
    "polars Array": pl.DataFrame({"v": X}),
    "polars List": pl.DataFrame({"v": X.tolist()}),
    "Arrow fixed": pa.table({"v": FIXED}),
    "Arrow slices": pa.table({"v": pa.chunked_array([PADDED[1:10], PADDED[:0], PADDED[10:]])}),
    "Arrow tensor": pa.table({"v": pa.FixedShapeTensorArray.from_numpy_ndarray(X)}),
}


def replayed(groups, table):
    return hc.replay(json.loads(json.dumps(groups.record())), table).labels.tolist()


@pytest.mark.parametrize("table", LISTS.values(), ids=LISTS)
def test_a_column_of_lists_is_a_block_everywhere(table):
    Z = hc.linkage(X, "average", "cosine")
    labels = hc.cut(Z, 3)
    for given in (table, table["v"]):
        assert_array_equal(hc.linkage(given, "average", "cosine"), Z)
        assert_array_equal(hc.pdist(given), hc.pdist(X))
        assert_array_equal(hc.scale(given, "range"), hc.scale(X, "range"))
        assert_array_equal(hc.medoids(given, labels), hc.medoids(X, labels))
        assert_array_equal(hc.silhouette(given, labels), hc.silhouette(X, labels))
        assert_array_equal(hc.nearest(given, X), range(24))
        groups = hc.cluster(given, "average", "none", "cosine").cut(3)
        assert_array_equal(groups.tree.Z, Z)
        assert replayed(groups, given) == groups.predict(given).tolist() == labels.tolist()
        assert groups.predict(X[5]).tolist() == [labels[5]]
        model = AgglomerativeClustering(3, metric="cosine", linkage="average").fit(given)
        assert_array_equal(model.linkage_matrix_, Z)
        assert_array_equal(model.predict(given), model.labels_)
    assert_allclose(hc.pdist(table, "gower"), hc.pdist(X, "gower"))
    assert_array_equal(hc.nearest(table, table, "gower"), range(24))


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_block_beside_other_columns_takes_choices_by_its_name(library):
    columns = {"a": X[:, 0], "v": X[:, 1:].tolist(), "kind": list("xyz") * 8}
    table, flat = library(columns), pd.DataFrame(X, columns=["a", "v[0]", "v[1]", "v[2]"])
    tree = hc.cluster(
        table,
        "ward",
        {"a": "none", "v": "range"},
        exclude="kind",
        feature_weights={"v": 2, "v[2]": 3},
    )
    scales = dict.fromkeys(flat, "range") | {"a": "none"}
    expected = hc.cluster(flat, "ward", scales, feature_weights=[1, 2, 2, 3])
    assert_allclose(tree.Z, expected.Z)
    assert_frame_equal(tree.cut(3).summary(), expected.cut(3).summary())
    assert "4 (a, v[0:3])" in repr(tree)
    assert_array_equal(hc.pdist(library({name: columns[name] for name in "av"})), hc.pdist(X))
    for groups in (tree.cut(3), hc.cluster(table, "average", "none", "gower").cut(3)):
        assert replayed(groups, table) == groups.predict(table).tolist() == groups.labels.tolist()


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_missing_list_is_a_missing_row_and_other_faults_are_named(library):
    table = library({"v": [[0.0, 0.0], None, [1.0, None], [0.0, 1.0], [5.0, 5.0]]})
    groups = hc.cluster(table, "single", "none", missing="drop").cut(2)
    assert groups.labels.tolist() == [0, -1, -1, 0, 1]
    with pytest.raises(ValueError, match=r"column 'v\[0\]', row 1 is missing"):
        hc.cluster(table, "single", "none")
    with pytest.raises(ValueError, match="column 'v' has 3 values in a new row, but had 2"):
        groups.predict(library({"v": [[1.0, 2.0, 3.0]]}))
    for cells, words in (
        ([[1, 2], [3], [4, 5]], "lists of 2 values, but of 1 in row 1"),
        ([[1, 2], [], [4, 5]], "lists of 2 values, but of 0 in row 1"),
        ([["1", "2"], ["3", "4"]], "not flat lists of real numbers"),
        ([[[1], [2]], [[3], [4]]], "not flat lists of real numbers"),
    ):
        for call in (hc.pdist, lambda table: hc.cluster(table, "single", "none")):
            with pytest.raises((ValueError, TypeError), match=f"column 'v'.*{words}"):
                call(library({"v": cells}))


def test_a_column_of_embeddings_is_copied_once_and_not_widened():
    values = RNG.random((2000, 256), np.float32)
    table = pa.table({"v": pa.FixedSizeListArray.from_arrays(values.ravel(), 256)})
    options = {"max_height": 1.0, "workers": 1}
    alone = peak(lambda: hc.linkage(values, "single", **options))
    assert (
        peak(lambda: hc.cluster(table, "single", "none", **options)) < alone + 1.3 * values.nbytes
    )


ARRAYS = {
    "bfloat16": (X.astype(ml_dtypes.bfloat16), "cosine", {}),
    "float16": (X.astype("f2"), "euclidean", {}),
    "big-endian": (X.astype(">f4"), "euclidean", {}),
    "int8": ((X * 100).astype("i1"), "cityblock", {}),
    "csr": (sparse.csr_array(BITS * RNG.random(128)), "cosine", {}),
    "csc matrix": (sparse.csc_matrix(BITS * RNG.random(128)), "euclidean", {}),
    "sparse bits": (sparse.coo_array(BITS), "jaccard", {}),
    "counts": (BITS * RNG.integers(1, 4, 128), "tanimoto", {}),
    "bytes": (np.packbits(BITS, axis=1), "tanimoto", {"packed": True}),
    "words": (np.packbits(BITS, axis=1).view("u8"), "hamming", {"packed": True}),
    "lists of bytes": (pa.table({"v": list(np.packbits(BITS, axis=1))}), "dice", {"packed": True}),
}


@pytest.mark.parametrize(("rows", "metric", "arguments"), ARRAYS.values(), ids=ARRAYS)
def test_cluster_and_the_estimator_take_what_linkage_takes(rows, metric, arguments):
    Z = hc.linkage(rows, "average", metric, **arguments)
    groups = hc.cluster(rows, "average", "none", metric, **arguments).cut(3)
    labels = groups.labels.tolist()
    assert_array_equal(groups.tree.Z, Z)
    assert_array_equal(groups.medoids(), hc.medoids(rows, labels, metric, **arguments))
    assert replayed(groups, rows) == groups.predict(rows, 1e-9).tolist() == labels
    widths = hc.silhouette(rows, labels, metric, **arguments)
    assert groups.scores()["silhouette"] == pytest.approx(widths.mean())
    assert groups.summary()["size"].tolist() == np.bincount(labels).tolist()
    assert groups.stability(2)["resamples"].max() == 2
    assert "error" not in groups.sensitivity()
    model = AgglomerativeClustering(3, metric=metric, linkage="average", **arguments).fit(rows)
    assert_array_equal(model.linkage_matrix_, Z)
    assert_array_equal(model.predict(rows, 1e-9), model.labels_)


@pytest.mark.parametrize("name", ["bfloat16", "csr", "words"])
def test_the_report_takes_them(name, tmp_path):
    rows, metric, arguments = ARRAYS[name]
    hc.cluster(rows, "average", "none", metric, **arguments).cut(3).report(
        tmp_path / "r.html", checks=False
    )
    assert "cophenetic_correlation" in (tmp_path / "r.html").read_text()


def test_bfloat16_is_scaled_and_summarised_as_its_values():
    rows = ARRAYS["bfloat16"][0]
    ours, wide = (
        hc.cluster(each, "ward", "zscore", transform="sqrt").cut(3)
        for each in (rows, rows.astype(float))
    )
    assert_allclose(ours.tree.Z, wide.tree.Z)
    assert_frame_equal(ours.summary(), wide.summary())


def test_sparse_rows_are_weighed_and_summarised_as_dense_ones():
    rows = ARRAYS["csr"][0]
    options = {"features": range(5, 100), "feature_weights": {7: 9}}
    ours, dense = (
        hc.cluster(each, "ward", "none", **options).cut(3) for each in (rows, rows.toarray())
    )
    assert_allclose(ours.tree.Z, dense.tree.Z)
    assert_frame_equal(ours.summary(), dense.summary())
    assert ours.predict(rows.toarray()).tolist() == ours.labels.tolist()
    assert ours.predict(rows[3], 0).tolist() == [ours.labels[3]]


@pytest.mark.parametrize(("name", "what"), [("csr", "sparse rows"), ("words", "packed bits")])
def test_what_would_need_dense_features_says_so(name, what):
    rows, metric, arguments = ARRAYS[name]
    with pytest.raises(ValueError, match=f"{what} are clustered as they are; pass scale='none'"):
        hc.cluster(rows, "average", "zscore", metric, **arguments)
    with pytest.raises(ValueError, match=f"a heatmap cannot be had from {what}"):
        hc.cluster(rows, "average", "none", metric, **arguments).heatmap()


def test_every_bit_of_a_packed_word_counts():
    rows, metric, arguments = ARRAYS["words"]
    groups = hc.cluster(rows, "average", "none", metric, **arguments).cut(3)
    with pytest.raises(ValueError, match="not the recorded data"):
        hc.replay(groups.record(), rows ^ np.uint64(1))
    with pytest.raises(TypeError, match="packed as uint32, but the known ones as uint64"):
        groups.predict(rows.astype("u4"))
    with pytest.raises(TypeError, match="packed=True takes bits in unsigned integers"):
        hc.cluster(pd.DataFrame(rows).astype({0: "u4"}), "average", "none", metric, **arguments)
