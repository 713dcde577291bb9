"""Effect sizes follow Cohen's formulas, for the features and for other columns."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from r_evidence import MEASURES, PENGUINS

import hclust_fast as hc

GROUPS = hc.cluster(MEASURES, "average", "zscore", missing="drop").cut(3, min_size=5)


def sides(column, cluster):
    labels = GROUPS.labels
    return column[labels == cluster].dropna(), column[~labels.isin([cluster, -1])].dropna()


def test_numbers_get_cohens_d_and_the_largest_comes_first():
    table = MEASURES.mask(np.random.default_rng(0).random(MEASURES.shape) < 0.2) + 1e7
    found = GROUPS.describe(table)
    assert len(found) == 12
    for (cluster, name), row in found.iterrows():
        own, rest = sides(table[name], cluster)
        squares = own.var() * (len(own) - 1) + rest.var() * (len(rest) - 1)
        d = (own.mean() - rest.mean()) / np.sqrt(squares / (len(own) + len(rest) - 2))
        assert row.tolist() == pytest.approx([d, own.mean(), rest.mean(), len(own)])
    assert found["effect"].abs().groupby("cluster").is_monotonic_decreasing.all()
    assert_frame_equal(GROUPS.describe(table, top=2), found.groupby("cluster").head(2))


def test_a_category_gets_cohens_h_of_its_most_over_represented_level():
    found = GROUPS.describe(PENGUINS[["species", "island", "sex"]])
    assert len(found) == 9
    for (cluster, name), row in found.iterrows():
        shares = [side.value_counts(normalize=True) for side in sides(PENGUINS[name], cluster)]
        own, rest = pd.concat(shares, axis=1).fillna(0).T.to_numpy()
        h = 2 * np.arcsin(np.sqrt(own)) - 2 * np.arcsin(np.sqrt(rest))
        assert (row["effect"], row["mean"]) == pytest.approx((h.max(), own[h.argmax()]))
        assert shares[0][row["level"]] == pytest.approx(row["mean"])


def test_rows_are_matched_by_label_or_by_position():
    expected = GROUPS.describe()
    assert_frame_equal(GROUPS.describe(MEASURES.dropna()[::-1]), expected)
    assert_frame_equal(GROUPS.describe(MEASURES.to_dict("list")), expected)
    with pytest.raises(ValueError, match="lacks the row 0"):
        GROUPS.describe(MEASURES[1:])
    with pytest.raises(ValueError, match="needs 344 rows"):
        GROUPS.describe({"x": [1, 2]})


def test_constant_missing_perfect_and_huge_columns():
    table = {"same": [0.1] * 6, "none": [np.nan] * 6, "apart": [0.1] * 3 + [0.7] * 3}
    table |= {"x": [0, 1, 2, 10, 11, 12], "huge": np.array([0, 1, 2, 10, 11, 12]) * 1e300}
    found = hc.cluster({"x": table["x"]}, "single", "none").cut(2).describe(table)["effect"][1]
    assert found[:3].to_dict() == pytest.approx({"apart": np.inf, "x": 10, "huge": 10})
    assert found[3:].isna().all()


def test_given_distances_need_a_table_and_any_cut_two_clusters():
    tree = hc.cluster(hc.pdist([[0], [1], [5], [7]]), "single", "none", "precomputed")
    assert tree.cut(2).describe({"x": [0, 2, 4, 6]})["mean"].tolist() == [1, 5]
    with pytest.raises(ValueError, match=r"without a table.*given distances"):
        tree.cut(2).describe()
    with pytest.raises(ValueError, match="needs 2 or more"):
        tree.cut(1).describe({"x": [0, 2, 4, 6]})
