"""Branch support agrees with pvclust, and with trees built one resample at a time."""

import io
import threading

import numpy as np
import pandas as pd
import pytest
from Bio import Phylo
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from r_evidence import ARRESTS, VOTES, R
from scipy import sparse

import hclust_fast as hc
from hclust_fast._analysis.evidence import resampling, support

X = np.random.default_rng(0).random((37, 70)) + np.arange(37)[:, None] % 3 * np.arange(70) / 200
GAPS = np.where(np.random.default_rng(1).random(X.shape) < 0.1, np.nan, X)


def branches(Z):
    sets = [frozenset([leaf]) for leaf in range(len(Z) + 1)]
    for left, right in Z[:, :2].astype(int):
        sets.append(sets[left] | sets[right])
    return sets[len(Z) + 1 :]


def test_it_agrees_with_pvclust_within_resampling_error():
    tree, r = hc.cluster(VOTES, "average", "none", "correlation", missing="pairwise"), R["support"]
    found, bp = tree.support(), np.array(r["counts"])[:, 5] / 1000
    assert_allclose(found["height"], r["height"])
    assert (abs(found["bp"] - bp) <= 4 * np.sqrt(2 * bp * (1 - bp) / 1000) + 0.003).all()
    is_fitted = (found["au_error"] > 0) & (np.array(r["au_error"]) > 0)
    z = ((found["au"] - r["au"]) / np.hypot(found["au_error"], r["au_error"]))[is_fitted]
    assert len(z) > 25
    assert np.sqrt((z**2).mean()) < 1.4


def test_the_same_counts_give_the_au_of_pvclust():
    r = R["support"]
    counts, ratios = np.transpose(r["counts"]), np.divide(r["sizes"], VOTES.shape[1])
    found = support.approximately_unbiased(counts, np.full(10, 1000), ratios)
    assert_allclose(found, [r["au"], r["au_error"]], atol=1e-8)


@pytest.mark.parametrize(
    ("table", "method", "metric", "options"),
    [
        (X, "ward", "euclidean", {}),
        (X * 1e200, "centroid", "euclidean", {}),
        (X, "member_median", "euclidean", {}),
        (X, "average", "sqeuclidean", {}),
        (X.astype(np.float32), "flexible", "cityblock", {"beta": -0.5}),
        (X, "average", "cosine", {}),
        (X + 1e6, "single", "correlation", {}),
        (GAPS, "average", "correlation", {"missing": "pairwise"}),
        (GAPS, "average", "nan_euclidean", {"missing": "pairwise"}),
        (X, "average", "braycurtis", {}),
        (X, "complete", "gower", {}),
        (sparse.csr_array(X), "average", "cosine", {}),
    ],
)
def test_bp_is_the_share_of_trees_that_hold_the_branch(table, method, metric, options, monkeypatch):
    monkeypatch.setattr(resampling, "_LONGEST_STEP", 12 * 70 * 600)  # of the 666 pairs
    counts = support._draw(np.random.default_rng(0), 12, 70, 70)
    monkeypatch.setattr(support, "_draw", lambda *_: counts)
    tree = hc.cluster(table, method, "none", metric, **options)
    drawn = (table[:, np.repeat(np.arange(70), each)] for each in counts)
    trees = [branches(hc.cluster(each, method, "none", metric, **options).Z) for each in drawn]
    found = tree.support(12, multiscale=False)
    assert_allclose(found["bp"], [np.mean([b in t for t in trees]) for b in branches(tree.Z)])
    assert "au" not in found


@pytest.mark.parametrize("metric", ["euclidean", "correlation", "canberra"])
def test_a_weight_goes_with_its_feature(metric):
    weights = [1e-12] * 35 + [1] * 35
    noisy = np.hstack(
        [X[::-1, :35], np.repeat([[1.0, 5], [7, 2]], [10, 27], 0).repeat(18, 1)[:, 1:]]
    )
    tree = hc.cluster(noisy, "average", "none", metric, feature_weights=weights)
    found = tree.support(20, False)
    assert found["bp"][tree.Z[-1, :2].astype(int)].tolist() == [1, 1]


@pytest.mark.parametrize("metric", ["correlation", "canberra"])
def test_the_result_depends_only_on_the_seed(metric, monkeypatch):
    monkeypatch.setattr(resampling, "_TINY", 0)
    trees = [
        hc.cluster(X, "average", "none", metric, **options)
        for options in ({"workers": 1}, {"workers": 3}, {"max_memory": "2MB"})
    ]
    first, *others = (tree.support(20) for tree in trees)
    for other in others:
        assert_frame_equal(first, other, check_exact=True)
    assert_array_equal(trees[0].support(20, False)["bp"], first["bp"])
    assert not trees[0].support(20, seed=1).equals(first)


@pytest.mark.parametrize("metric", ["correlation", "spearman"])
def test_a_sample_with_a_constant_row_does_not_count(metric):
    table = np.vstack([X, np.eye(70)[:1]])
    found = hc.cluster(table, "average", "none", metric).support(100, False)
    assert 45 < found["resamples"].iloc[0] < 80
    assert found["bp"].iloc[-1] == 1
    with pytest.raises(ValueError, match="undefined in every resample"):
        hc.cluster(np.eye(40), "average", "none", metric).support(5)


def test_a_forest_has_the_support_of_the_whole_tree():
    whole = hc.cluster(X, "average", "none").support(20)
    forest = hc.cluster(X, "average", "none", max_height=whole["height"].iloc[20])
    found = forest.support(20)
    assert_frame_equal(found, whole[:21])
    assert forest.to_newick(support=found).count(";") == 16
    assert len(forest.plot(support=found, ax=Figure().add_subplot()).texts) == 2 * 21 + 2


def test_progress_rises_on_the_calling_thread_and_may_stop_the_call(monkeypatch):
    monkeypatch.setattr(resampling, "_TINY", 0)
    tree, seen = hc.cluster(X, "average", "none", workers=2), []
    tree.support(300, progress=lambda done: seen.append((done, threading.current_thread())))
    assert seen == sorted(seen, key=lambda each: each[0])
    assert {thread for _, thread in seen} == {threading.current_thread()}
    assert len(seen) > 2
    with pytest.raises(ZeroDivisionError):
        tree.support(300, progress=lambda done: 0 < done < 1 and 1 / 0)


@pytest.mark.parametrize(
    ("table", "metric", "words"),
    [
        (hc.pdist(X), "precomputed", "given distances"),
        (X[:, :2], "euclidean", "3 features or more"),
        (X[:, :5], "mahalanobis", "mahalanobis is undefined"),
    ],
)
def test_what_cannot_be_resampled(table, metric, words):
    with pytest.raises(ValueError, match=words):
        hc.cluster(table, "average", "none", metric).support(5)


def test_one_row_and_two():
    assert hc.cluster(X[:1], "average", "none").support(5).empty
    assert hc.cluster(X[:2], "average", "none").support(5)["au"].tolist() == [1]
    with pytest.raises(ValueError, match="resamples must be"):
        hc.cluster(X, "average", "none").support(0)


def test_newick_names_each_branch_by_its_support():
    tree = hc.cluster(X, "average", "none")
    found = tree.support(50)
    for given, column in ((found, "au"), (found["bp"], "bp"), (found.drop(columns="au"), "bp")):
        read = Phylo.read(io.StringIO(tree.to_newick(support=given)), "newick")
        values = {
            frozenset(int(leaf.name) for leaf in clade.get_terminals()): clade.confidence
            for clade in read.get_nonterminals()
        }
        assert_allclose([values[each] for each in branches(tree.Z)], found[column], atol=1e-4)
    with pytest.raises(ValueError, match=r"shape \(36,\)"):
        hc.to_newick(tree.Z, support=[1])


@pytest.mark.parametrize("orientation", ["top", "left", "right"])
def test_the_plot_writes_percentages_at_their_merges(orientation):
    tree = hc.cluster(ARRESTS, "average", "zscore")
    some = tree.support(50).iloc[-4:]
    ax = tree.cut(2).plot(support=some, orientation=orientation, ax=Figure().add_subplot())
    written = [(text.get_text(), text.xy[orientation == "top"]) for text in ax.texts]
    for column, texts in (("au", written[:4]), ("bp", written[4:])):
        expected = [(f"{100 * row[column]:.0f}", row["height"]) for _, row in some[:3].iterrows()]
        assert texts[:3] == expected
        assert texts[3][0] == f"{column} (%)"


def test_support_of_another_tree_is_refused():
    tree, other = (hc.cluster(X, method, "none") for method in ("average", "single"))
    for given, words in (
        (other.support(2), "another tree"),
        (pd.Series([0.5]), "another tree"),
        (tree.merges(), "neither"),
        ([0.5], "what Tree.support gives"),
    ):
        with pytest.raises((TypeError, ValueError), match=words):
            tree.to_newick(support=given)


@pytest.mark.parametrize("orientation", ["top", "left", "right"])
def test_the_key_of_the_percentages_is_clear_of_the_legend(orientation):
    tree = hc.cluster(ARRESTS[:12], "average", "zscore")
    ax = tree.cut(2).plot(support=tree.support(5), orientation=orientation)
    ax.figure.draw_without_rendering()
    keys = [text.get_window_extent() for text in ax.texts if "%" in text.get_text()]
    assert len(keys) == 2
    for key in keys:
        assert not key.overlaps(ax.get_legend().get_window_extent())
        assert key.y1 <= ax.figure.bbox.y1
