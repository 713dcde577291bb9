"""Representatives of clusters, and the labels of new rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import hclust_fast as hc
from hclust_fast._api import known_rows

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.random((50, 3)) * [1, 10, 100], [f"r{i}" for i in range(50)], list("abc"))


def test_medoids_are_central_under_the_fitted_scaling_and_skip_rows_without_a_cluster():
    table = TABLE.assign(a=TABLE["a"].mask(TABLE.index == "r0"))
    tree = hc.cluster(
        table, "average", "zscore", "cityblock", feature_weights=[4, 1, 1], missing="drop"
    )
    groups = tree.cut(height=4, min_size=3)
    points, labels = ((table[1:] - table[1:].mean()) / table[1:].std()) * [4, 1, 1], groups.labels
    assert (labels == -1).sum() > 1
    members = [points[labels[1:] == label] for label in range(groups.k)]
    expected = [each.index[cdist(each, each, "cityblock").sum(axis=0).argmin()] for each in members]
    assert groups.medoids().to_dict() == dict(enumerate(expected))


def test_medoids_under_gower_and_on_two_levels_of_names():
    index = pd.MultiIndex.from_product([["x", "y"], [1, 2]])
    table = pd.DataFrame({"size": [0, 1, 2, 50], "kind": list("aaab")}, index)
    assert hc.cluster(table, "average", "none", "gower").cut(2).medoids().tolist() == [
        ("x", 2),
        ("y", 2),
    ]


def test_max_distance_is_between_scaled_rows_and_includes_its_end():
    groups = hc.cluster({"x": [0, 10, 70, 80]}, "single", "range").cut(2)
    new = pd.DataFrame({"x": [30, 31, 80]}, list("pqr"))
    assert groups.predict(new, max_distance=0.25).to_dict() == {"p": 0, "q": -1, "r": 1}
    assert groups.predict(new, 0).tolist() == [-1, -1, 1]
    assert groups.predict(new[:0], 0).empty
    for limit in (-1, np.nan, "1", True):
        with pytest.raises(ValueError, match="max_distance must be a number of 0 or more"):
            groups.predict(new, limit)


def test_one_row_in_any_form():
    groups = hc.cluster(TABLE, "ward", "zscore").cut(50)
    row = TABLE.iloc[7]
    for given in (row, row[::-1], row.tolist(), row.to_numpy(), [row.tolist()], TABLE[7:8]):
        assert groups.predict(given, 1e-9).tolist() == [7]


SHAPES = {
    "plain": lambda X: X,
    "far away": lambda X: X + 300,
    "uneven": lambda X: X * np.geomspace(1e-2, 1e2, len(X))[:, None],
    "nearly equal": lambda X: X[:5].repeat(len(X) // 5, axis=0) + X * 1e-5,
    "huge": lambda X: X * 1e30,
}


@pytest.mark.parametrize(
    "metric", ["euclidean", "sqeuclidean", "cosine", "correlation", "spearman"]
)
@pytest.mark.parametrize("shape", SHAPES)
def test_the_filter_for_a_few_rows_never_loses_the_nearest(metric, shape):
    X = SHAPES[shape](np.random.default_rng(1).normal(size=(200, 12)))
    for dtype in ("f8", "f4", "f2", "i2") if shape == "plain" else ("f8", "f4"):
        known = (X * 50).astype(dtype)
        new = known[::20] * (1 + 1e-6 * np.random.default_rng(2).normal(size=(10, 12)))
        new[5:] = (known[:100:20].astype(float) + known[1:101:20]) / 2  # nearly a tie
        rows = known_rows.KnownRows(known, metric, {})
        found = [rows.nearest(row[None], None, None)[1][0] for row in new]
        assert_allclose(found, hc.nearest(new, known, metric, return_distance=True)[1], 1e-9)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation"])
def test_one_row_is_compared_exactly_with_few_and_the_first_of_equals_wins(metric, monkeypatch):
    X, searched = np.tile(RNG.normal(size=(150, 16)).astype("f2"), (2, 1)), []
    groups = hc.cluster(X, "single", "none", metric).cut(300)

    def nearest(new, known, *arguments, **options):
        searched.append(len(known))
        return hc.nearest(new, known, *arguments, **options)

    monkeypatch.setattr(known_rows, "nearest", nearest)
    assert_array_equal(groups.predict(X[160]), [10])
    assert searched == [2]


def test_a_new_row_that_has_no_distance_is_named():
    groups = hc.cluster(TABLE, "average", "none", "cosine").cut(2)
    with pytest.raises(ValueError, match="row 'blank' of the table is all zeros"):
        groups.predict(pd.DataFrame([[1, 2, 3], [0, 0, 0]], ["fine", "blank"], list("abc")))
