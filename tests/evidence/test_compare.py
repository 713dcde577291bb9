"""Two trees are compared as dendextend compares them, and drawn untangled."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from r_evidence import ARRESTS, R
from scipy.cluster.hierarchy import cophenet
from scipy.stats import pearsonr, spearmanr

import hclust_fast as hc

A = hc.cluster(ARRESTS, "average", "zscore")
B = hc.cluster(ARRESTS, "complete", "zscore", "cityblock")


def measures(both):
    return both.cophenetic, both.baker_gamma, both.robinson_foulds


def line_ends(figure):
    return np.array(figure.axes[1].collections[0].get_segments())[..., 1].astype(int)


def test_it_agrees_with_dendextend():
    expected = [R["compare"][name] for name in ("cophenetic", "baker_gamma", "robinson_foulds")]
    for a, b in ((A, B), (B.Z, A.Z), (A, B.Z)):
        assert measures(hc.compare(a, b)) == pytest.approx(expected, abs=1e-9)
    assert measures(hc.compare(A, A)) == pytest.approx((1, 1, 0))


def test_it_agrees_with_the_matrices_for_any_workers():
    X = np.random.default_rng(0).random((1100, 3))
    a, b = hc.linkage(X, "single"), hc.linkage(X, "ward")
    both, first, second = hc.compare(a, b, workers=1), cophenet(a), cophenet(b)
    assert both.cophenetic == pytest.approx(pearsonr(first, second)[0])
    assert both.baker_gamma == pytest.approx(spearmanr(first, second)[0])
    assert measures(hc.compare(a, b, workers=3)) == measures(both)


def test_trees_are_matched_by_name_and_pruned_to_the_shared_rows():
    shuffled = hc.cluster(ARRESTS[::-1], "complete", "zscore", "cityblock")
    assert measures(hc.compare(A, shuffled)) == pytest.approx(measures(hc.compare(A, B)))
    far = ARRESTS[::-1].T.assign(Atlantis=1e6).T
    both = hc.compare(*(hc.cluster(table, "average", "none") for table in (far, ARRESTS)))
    assert (both.leaves, *measures(both)) == pytest.approx((50, 1, 1, 0))


def test_the_tanglegram_joins_equal_names_with_less_tangle_than_step2side():
    figure = hc.compare(A, B).plot(figure=Figure(figsize=(9, 8)))
    left, right = ([text.get_text() for text in ax.get_yticklabels()] for ax in figure.axes[::2])
    ends = line_ends(figure)
    assert [left[i] for i in ends[:, 0]] == [right[j] for j in ends[:, 1]] == list(ARRESTS.index)
    worst = np.square(np.arange(-49, 50, 2)).sum()
    assert np.square(np.diff(ends)).sum() / worst < R["compare"]["entanglement"]


def test_the_same_large_tree_with_swapped_children_has_no_crossing():
    rng = np.random.default_rng(0)
    a = hc.linkage(rng.random((2100, 2)), "ward")
    b = np.column_stack([rng.permuted(a[:, :2], axis=1), a[:, 2:]])
    before = b.copy()
    assert not np.diff(line_ends(hc.compare(a, b).plot(figure=Figure()))).any()
    assert (b == before).all()


def test_equal_heights_have_no_correlation():
    flat = hc.linkage(np.ones(1225), "single")
    assert np.isnan(hc.compare(flat, A).cophenetic)


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (hc.linkage(np.ones(3)), "a has 50 leaves, but b has 3"),
        (hc.cluster(ARRESTS.to_numpy(), "ward", "none"), "both trees have, not 0"),
        (hc.cluster(ARRESTS.iloc[[0, 0, 1, 2]], "ward", "none"), "'Alabama' twice"),
        (hc.cluster(ARRESTS, "ward", "none", max_height=50), "b has an infinite height"),
        (np.ones((49, 4)), "not a linkage matrix"),
    ],
)
def test_what_cannot_be_compared(other, words):
    with pytest.raises(ValueError, match=words):
        hc.compare(A, other)
