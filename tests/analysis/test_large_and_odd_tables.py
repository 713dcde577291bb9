"""Sampled figures, the choice of k, extreme values, wide tables and names that are not plain."""

import base64
import re
import time
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import squareform

import hclust_fast as hc
from hclust_fast._analysis.evidence import scores


def tight_groups(groups, size, noise):
    centres = np.repeat(10.0 * np.arange(groups), size)
    return (centres + noise * np.random.default_rng(0).normal(size=len(centres)))[:, None]


def with_outliers(rows):
    X = np.random.default_rng(0).normal(size=(rows, 2))
    X[-5:] += 100
    return X


def test_sampled_rows_find_their_partners():
    groups = hc.cluster(tight_groups(25_000, 2, 0.035), "single", "none").cut(25_000)
    found = groups.scores()
    assert found["silhouette"] == pytest.approx(0.996, abs=0.001)
    assert found["silhouette_sample"] == 2000


def test_a_sample_sees_a_few_outliers():
    tree = hc.cluster(with_outliers(60_000), "ward", "none")
    silhouettes = tree.suggest_k()["silhouette"]
    assert silhouettes[2] == pytest.approx(0.99, abs=0.005)
    assert silhouettes.idxmax() == tree._best_cut(None).k == 2
    assert silhouettes[5] == pytest.approx(tree.cut(5).scores()["silhouette"])


def test_the_sample_grows_until_its_standard_error_is_small(monkeypatch):
    monkeypatch.setattr(scores, "_LEAST_SCORED", 50)
    monkeypatch.setattr(scores, "SAMPLE", 1000)
    groups = hc.cluster(np.random.default_rng(0).random((20_000, 2)), "ward", "none").cut(4)
    found = groups.scores()
    assert 200 < found["silhouette_sample"] < 1000
    assert found["silhouette"] == pytest.approx(groups.scores(sample=None)["silhouette"], abs=0.03)


@pytest.mark.parametrize("metric", ["euclidean", "seuclidean", "gower", "precomputed"])
def test_the_sampled_cophenetic_correlation_sees_outliers(metric):
    X = with_outliers(5000)
    X[-5:, 1] -= 100
    tree = hc.cluster(hc.pdist(X) if metric == "precomputed" else X, "average", "none", metric)
    exact = tree.cophenetic_correlation(sample=None)
    for sample in (400, 2500):
        assert tree.cophenetic_correlation(sample=sample) == pytest.approx(exact, abs=0.015)


@pytest.mark.parametrize("form", [lambda y: y, squareform])
def test_given_distances_score_as_observations_do(form):
    X = with_outliers(300)
    given = hc.cluster(form(hc.pdist(X)), "average", "none", "precomputed").cut(3)
    pair = [g.without([3, 7]).groups for g in (given, hc.cluster(X, "average", "none").cut(3))]
    for sample in (None, 40):
        assert_allclose(*(g.tree.suggest_k(sample=sample)["silhouette"] for g in pair))


@pytest.mark.parametrize("min_size", [None, 8])
def test_one_pass_serves_every_cut(min_size):
    X = np.random.default_rng(1).normal(size=(400, 2))
    tree = hc.cluster(X, "average", "none")
    cuts = [hc.cut(tree.Z, k, min_size=min_size) for k in (7, 2, 1, 12, 7)]
    expected = [np.nanmean(hc.silhouette(X, cut)) if cut.max() else np.nan for cut in cuts]
    assert_allclose(scores.mean_silhouettes(tree._fit.space, cuts, None)[0], expected)


def test_a_sample_for_refits_holds_every_cluster():
    labels = np.repeat([0, 1, 2], [5000, 3, 40])
    rows = scores.sample_of_clusters(labels, 100, None)
    assert len(rows) == 100
    assert (np.bincount(labels[rows])[1:] >= [3, 5]).all()
    assert scores.sample_of_clusters(np.arange(1000) // 2, 100, None) is None


@pytest.mark.parametrize("method", ["single", "complete", "average", "ward", "centroid"])
@pytest.mark.parametrize(("groups", "noise"), [(14, 0.1), (14, 0), (100, 0.1)])
def test_many_tight_groups_are_found(method, groups, noise):
    X = tight_groups(groups, 3, noise)
    tree = hc.cluster(X, method, "none")
    assert tree.suggest_k()["silhouette"].idxmax() == tree._best_cut(None).k == groups
    assert hc.cluster(np.vstack([X, [[-30], [-65]]]), method, "none")._best_cut(3).k == groups


@pytest.mark.parametrize("method", ["single", "average", "ward"])
def test_repeated_rows_are_not_taken_for_the_groups(method):
    X = np.rint(np.random.default_rng(0).normal(size=(2000, 2)) + np.tile([[0], [10]], (1000, 1)))
    assert hc.cluster(X, method, "none")._best_cut(None).k == 2


def test_the_best_cut_of_odd_trees():
    y = hc.pdist(tight_groups(14, 3, 0.1))
    tree = hc.cluster(np.where(y > 5, np.inf, y), "average", "none", "precomputed")
    assert tree._best_cut(None).k == 14
    for rows in (1, 2):
        tree = hc.cluster(tight_groups(rows, 1, 0), "average", "none", "euclidean")
        assert (tree._best_cut(None).k, len(tree.suggest_k())) == (1, 0)


@pytest.mark.parametrize("row", [0, 77])
@pytest.mark.parametrize("scale", ["robust", {0: "robust", 1: "center"}])
def test_one_huge_cell_does_not_move_the_fitted_scaling(row, scale):
    X = np.hstack([tight_groups(2, 50, 0.1) + 10, np.ones((100, 1))])
    X[row, 0] = -3.4028235e38
    groups = hc.cluster(X, "average", scale).cut(3)
    assert_array_equal(groups.predict(X), groups.labels)
    low, centre, high = np.percentile(X[:, 0], [25, 50, 75])
    found = [(entry["centre"], entry["spread"]) for entry in groups.record()["features"]]
    assert_allclose(found, [(centre, high - low), (1, 1)])
    assert np.isfinite(groups.scores()).all()


@pytest.mark.parametrize(
    ("character", "shown"),
    [
        ("\x01", r"\x01"),
        ("\0", r"\x00"),
        ("\r", r"\r"),
        ("\udc80", r"\udc80"),
        ("\uffff", r"\uffff"),
    ],
)
def test_unprintable_characters_stay_visible(tmp_path, character, shown):
    rows = pd.Index([f"row{character}{i}" for i in range(6)], object)
    kinds = pd.Series([f"kind{character}{i // 3}" for i in range(6)], rows, object)
    table = pd.DataFrame({"x": pd.Series([1.0, 2, 3, 8, 9, 11], rows), "kind": kinds})
    table.columns = pd.Index([f"x{character}", "kind"], object)
    groups = hc.cluster(table, "average", "none", "gower").cut(2)
    groups.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_bytes().decode()
    assert character not in page + repr(groups) + groups._repr_html_() + repr(groups.tree)
    assert f"x{shown}" in page
    assert f"kind{shown}1" in page
    assert groups.predict(table).tolist() == [0, 0, 0, 1, 1, 1]
    pictures = re.findall(r'base64,([^"]+)', page)
    assert len(pictures) == 2
    for picture in pictures:
        assert f"row{shown}4" in ElementTree.fromstring(base64.b64decode(picture)).itertext()


def test_a_wide_table_is_quick(tmp_path):
    X = np.random.default_rng(0).normal(size=(100, 40_000))
    X[:50, :100] += 9
    groups = hc.cluster(X, "ward", "robust").cut(2)
    start = time.process_time()
    assert groups.summary().shape == (2, 40_001)
    groups.report(tmp_path / "report.html")
    assert "the 2,000 that differ most" in (tmp_path / "report.html").read_text()
    assert time.process_time() - start < 15
