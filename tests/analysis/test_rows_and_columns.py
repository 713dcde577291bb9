"""Scaled rows, the values and distances behind a tree, and the tree of its columns."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster.hierarchy import leaves_list
from scipy.spatial.distance import pdist, squareform

import hclust_fast as hc

X = np.random.default_rng(0).gamma(2, 10, (14, 5))
TABLE = pd.DataFrame(X, [f"g{row}" for row in range(14)], list("abcde"))
BY_HAND = {
    "center": lambda t: t.sub(t.mean(axis=1), axis=0),
    "zscore": lambda t: t.sub(t.mean(axis=1), axis=0).div(t.std(axis=1), axis=0),
    "unit": lambda t: t.div((t**2).sum(axis=1) ** 0.5, axis=0),
    "total": lambda t: t.div(t.sum(axis=1), axis=0),
    "hellinger": lambda t: t.div(t.sum(axis=1), axis=0) ** 0.5,
}


@pytest.mark.parametrize("how", BY_HAND)
def test_rows_are_scaled_between_the_transform_and_the_columns(how):
    tree = hc.cluster(TABLE, "average", "zscore", transform="log2", row_scale=how)
    expected = BY_HAND[how](np.log2(TABLE))
    expected = (expected - expected.mean()) / expected.std()
    pd.testing.assert_frame_equal(tree.values(), expected)
    assert_allclose(tree.Z, hc.linkage(expected, "average"))
    groups = tree.cut(4)
    assert_array_equal(groups.predict(TABLE, max_distance=1e-9), groups.labels)
    again = hc.replay(json.loads(json.dumps(groups.record())), TABLE)
    assert_array_equal(again.tree.Z, tree.Z)
    assert f"row scale {how}" in repr(again)


@pytest.mark.parametrize("how", BY_HAND)
def test_gaps_empty_rows_and_extreme_rows(how):
    table = TABLE.copy()
    table.iloc[1, 2], table.iloc[3] = np.nan, 0
    expected = BY_HAND[how](table)
    expected.iloc[3] = 0
    table.iloc[5] *= 1 if how == "center" else 1e300
    tree = hc.cluster(table, "average", "none", missing="pairwise", row_scale=how)
    pd.testing.assert_frame_equal(tree.values(), expected)


@pytest.mark.parametrize(
    ("table", "options", "words"),
    [
        (TABLE, {"row_scale": "zscores"}, "row_scale= cannot be 'zscores'"),
        (TABLE - 5, {"row_scale": "total"}, r"0 or more, but column '\w', row 'g\d+' is -"),
        (TABLE / 10, {"row_scale": "hellinger", "transform": "log10"}, "whose log10 is negative"),
        (TABLE * 0, {"transform": "log2"}, "log2 needs values above 0"),
        (TABLE, {"row_scale": "center", "metric": "braycurtis"}, "gives negative values"),
        (TABLE.assign(f="x"), {"row_scale": "unit", "metric": "gower"}, "'f' holds categories"),
        (pdist(X), {"row_scale": "unit", "metric": "precomputed"}, "take no row_scale"),
        (sparse.csr_array(X), {"row_scale": "unit"}, "no transform or row_scale"),
    ],
)
def test_refusals(table, options, words):
    with pytest.raises(ValueError, match=words):
        hc.cluster(table, "average", "none", **options)


@pytest.mark.parametrize("points", [X[:1], X, np.arange(3000.0)[:, None] ** 2])
def test_the_order_is_scipys(points):
    tree = hc.cluster(points, "single", "none", optimal_ordering=len(points) < 20)
    assert_array_equal(tree.order, leaves_list(tree.Z) if len(points) > 1 else [0])


def test_distances_of_every_form():
    square = pd.DataFrame(squareform(pdist(X)), TABLE.index, TABLE.index)
    lower = square.where(np.tri(14, k=-1, dtype=bool))
    for tree in (
        hc.cluster(TABLE, "average", "none"),
        hc.cluster(sparse.csr_array(X), "average", "none"),
        hc.cluster(pdist(X), "average", "none", "precomputed"),
        hc.cluster(lower, "average", "none", "precomputed"),
        hc.cluster(100 - square, "average", "none", "precomputed", similarity=100),
    ):
        assert_allclose(tree.distances(), square)
        fewer = tree.cut(2).without(tree.index[0]).groups.tree.distances()
        assert_allclose(fewer, square.iloc[1:, 1:])
        assert fewer.columns.equals(tree.index[1:])
    pairs = {"a": ["x", "y"], "b": ["y", "z"], "d": [0.0, 2]}
    tree = hc.cluster(pairs, "single", "none", "precomputed", pairs=tuple(pairs), absent=5)
    assert tree.distances().to_numpy().tolist() == [[0, 0, 5], [0, 0, 2], [5, 2, 0]]
    with pytest.raises(MemoryError, match="the square of 5,000 rows"):
        hc.cluster(np.arange(5000.0)[:, None], "single", "none", max_memory="50MB").distances()


def test_values_are_a_copy():
    tree = hc.cluster(TABLE, "average", "none")
    values = tree.values()
    values.iloc[0, 0] = -1
    assert tree.values().equals(TABLE)


@pytest.mark.parametrize(
    ("method", "metric", "arguments"),
    [("average", "correlation", {}), ("flexible", "minkowski", {"beta": -0.5, "p": 3})],
)
def test_the_columns_get_the_same_choices(method, metric, arguments):
    tree = hc.cluster(
        TABLE, method, "range", metric, row_scale="total", max_height=0.1, **arguments
    )
    columns, values = tree.column_tree(), tree.values().T
    assert_allclose(columns.Z, hc.linkage(values, method, metric, **arguments))
    assert_allclose(tree.column_tree("ward", "euclidean").Z, hc.linkage(values, "ward"))
    pd.testing.assert_frame_equal(columns.values(), values)
    groups = columns.cut(2)
    assert hc.replay(groups.record(), values).labels.equals(groups.labels)


def test_the_columns_of_a_mixed_table_with_gaps():
    table = TABLE.assign(kind=list("xy" * 7))
    table.iloc[0, 0] = np.nan
    tree = hc.cluster(table, "average", "none", "gower", missing="pairwise")
    assert tree.values()["kind"].tolist() == table["kind"].tolist()
    columns = tree.column_tree()
    assert columns.dropped.tolist() == ["kind"]
    ranged = hc.scale(table.iloc[:, :5], "range").T
    assert_allclose(columns.Z, hc.linkage(ranged, "average", "nan_euclidean"))


def test_a_column_without_a_distance_is_called_a_column():
    tree = hc.cluster(TABLE.assign(c=0.0), "average", "none", "cosine")
    with pytest.raises(ValueError, match=r"^column 'c' of the table is all zeros"):
        tree.column_tree()
