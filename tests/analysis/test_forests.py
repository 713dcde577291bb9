"""A tree that stopped at `max_height` answers as the whole tree does, or says why it cannot."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from Bio import Phylo
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

import hclust_fast as hc

LINE = pd.DataFrame({"x": [0, 1, 3, 10, 11, 30]}, list("abcdef"))
X = np.random.default_rng(0).normal(size=(60, 3))


def both(method, height):
    return (hc.cluster(X, method, "zscore", max_height=limit) for limit in (height, None))


@pytest.mark.parametrize("method", ["single", "average", "ward", "centroid"])
def test_every_cut_is_that_of_the_whole_tree_or_is_refused(method):
    forest, whole = both(method, 0.9)
    assert (forest.max_height, whole.max_height) == (0.9, None)
    fewest = whole.cut(height=0.9).k
    for height in (0, 0.5, 0.9):
        found, expected = (each.cut(height=height, min_size=2) for each in (forest, whole))
        assert_series_equal(found.labels, expected.labels)
    for k in range(fewest, 61):
        assert_series_equal(forest.cut(k).labels, whole.cut(k).labels)
    assert_allclose(forest.merges()["height"], whole.Z[: 60 - fewest, 2])
    for asked in ({"k": fewest - 1}, {"height": 0.91}, {"k": 1, "min_size": 2}):
        with pytest.raises(ValueError, match=f"stopped at max_height=0.9 with {fewest} clusters"):
            forest.cut(**asked)


def test_a_height_above_the_root_refuses_nothing():
    for limit in (100, np.inf):
        tree = hc.cluster(LINE, "single", "none", max_height=limit)
        assert tree.cut(height=200).k == tree.cut(1).k == 1
        assert tree.cophenetic_correlation() > 0.9
        assert len(tree.cut(2).sensitivity()) > 6


def test_evidence_at_a_k_is_that_of_the_whole_tree():
    forest, whole = both("average", 1.5)
    k = forest.cut(height=1.5).k
    found, expected = forest.cut(k), whole.cut(k)
    assert_series_equal(found.scores(), expected.scores())
    assert_frame_equal(found.sensitivity(), expected.sensitivity())
    assert_frame_equal(found.stability(5), expected.stability(5))
    assert_frame_equal(found.influence(), expected.influence())
    assert_frame_equal(forest.suggest_k([k + 1, k + 5]), whole.suggest_k([k + 1, k + 5]))
    assert forest.suggest_k().index.min() == k
    with pytest.raises(ValueError, match="no cut at k = 2"):
        forest.suggest_k([2, k])
    with pytest.raises(ValueError, match="heights between them are unknown"):
        forest.cophenetic_correlation()


def test_evidence_at_a_height_stays_there():
    groups = hc.cluster(LINE, "single", "none", max_height=2).cut(height=2)
    sizes = groups.sensitivity()["sizes"]
    assert sizes["method", "complete"] == (2, 2, 1, 1)
    assert sizes["order", "shuffled"] == (3, 2, 1)
    assert not {"scale", "ward"} & {name for pair in sizes.index for name in pair}
    assert groups.stability(30)["jaccard"].tolist()[1:] == [1, 1]
    change = groups.without("b")
    assert change.groups.labels.tolist() == [0, -1, 1, 2, 2, 3]
    assert change.merges["status"].tolist() == ["gone", "stands", "changed"]
    assert groups.influence().index.tolist() == ["b"]


@pytest.mark.parametrize("asked", [{"height": 2}, {"k": 4}])
def test_records(asked):
    groups = hc.cluster(LINE, "single", "none", max_height=2).cut(**asked)
    again = hc.replay(json.loads(json.dumps(groups.record(), allow_nan=False)), LINE)
    assert again.tree.max_height == 2
    assert_array_equal(again.tree.Z, groups.tree.Z)


def test_newick_has_a_line_for_each_tree():
    text = hc.cluster(LINE, "single", "none", max_height=2).to_newick()
    assert sorted(text.split("\n")) == ["(c:2.0,(a:1.0,b:1.0):1.0);", "(d:1.0,e:1.0);", "f;"]
    trees = Phylo.parse(io.StringIO(text), "newick")
    assert sorted(tree.count_terminals() for tree in trees) == [1, 2, 3]


def test_the_tools_take_infinite_heights():
    Z = hc.linkage(LINE[:4], "single", max_height=2)
    assert hc.cophenet(Z).tolist() == [1, 2, np.inf, 2, np.inf, np.inf]
    assert_array_equal(hc.optimal_leaf_ordering(Z, LINE[:4])[:, 2:], Z[:, 2:])
    with pytest.raises(ValueError, match="max_height"):
        hc.cophenetic_correlation(Z, LINE[:4])


def test_a_forest_is_drawn_without_its_joins():
    ax = hc.cluster(LINE, "single", "none", max_height=2.5).plot(ax=Figure().add_subplot())
    lines = np.array(ax.collections[0].get_segments())
    is_across = lines[:, 0, 0] != lines[:, 1, 0]
    assert sorted(lines[is_across, 0, 1]) == [1, 1, 2]
    assert np.count_nonzero(lines[:, 1, 1] == 2.5) == 3
    assert ax.get_xlabel() == "6 rows in 3 trees"


def test_many_tiny_clusters_show_the_largest(tmp_path):
    x = np.append(np.arange(3000) // 2 * 10.0, [50.5] * 7)
    groups = hc.cluster(np.column_stack([x, x]), "single", "none", max_height=1).cut(height=1)
    ax = groups.plot(ax=Figure().add_subplot())
    assert ax.get_xlabel().startswith("89 rows in the largest 41 of 1,500 trees")
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["9"] + ["2"] * 40
    assert groups.heatmap(figure=Figure()).axes[0].images[0].values.shape == (3007, 2)
    assert repr(groups).split("\n")[-10].split()[:2] == ["5", "9"]
    groups.report(tmp_path / "report.html", checks=False)
    assert "<th>9 to 16</th><td>1</td><td>9</td>" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("rows", [1, 2, 6])
def test_a_forest_without_a_merge(tmp_path, rows):
    groups = hc.cluster(LINE[:rows], "average", "none", max_height=0).cut(height=0)
    groups.report(tmp_path / "report.html", checks=True)
    assert groups.k == rows
    assert groups.tree.merges().empty
    assert len(groups.without("a").merges if rows > 1 else []) == 0
