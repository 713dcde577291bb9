import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from shapes import LINE
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import hclust_fast as hc
from hclust_fast.sklearn import AgglomerativeClustering

X = np.random.default_rng(0).normal(size=(80, 4))


@parametrize_with_checks([AgglomerativeClustering(), AgglomerativeClustering(linkage="average")])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (X, {"n_clusters": 4}),
        (X, {"linkage": "complete", "metric": "l1"}),
        (X, {"n_clusters": None, "distance_threshold": 3}),
        (X, {"n_clusters": 5, "connectivity": lambda X: kneighbors_graph(X, 6)}),
        (cdist(X, X), {"linkage": "average", "metric": "precomputed"}),
        (LINE, {"linkage": "single", "n_clusters": None, "distance_threshold": 2}),
    ],
)
def test_equals_scikit_learn(data, options):
    ours = AgglomerativeClustering(**options).fit(data)
    theirs = cluster.AgglomerativeClustering(**options, compute_distances=True).fit(data)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1
    assert_array_equal(ours.children_, np.sort(theirs.children_))
    assert_allclose(ours.distances_, theirs.distances_)
    for name in ("n_clusters_", "n_leaves_", "n_connected_components_", "n_features_in_"):
        assert getattr(ours, name) == getattr(theirs, name)
    assert_array_equal(ours.predict(data), ours.labels_)


def test_labels_do_not_depend_on_row_order():
    model = make_pipeline(StandardScaler(), AgglomerativeClustering(5, linkage="member_median"))
    assert_array_equal(model.fit_predict(X[::-1])[::-1], model.fit_predict(X))


@pytest.mark.parametrize(
    ("data", "metric"), [(LINE, "euclidean"), (cdist(LINE, LINE), "precomputed")]
)
def test_a_row_of_weight_zero_is_labelled_but_is_no_leaf(data, metric):
    model = AgglomerativeClustering(linkage="average", metric=metric).fit(
        data, sample_weight=[3, 1, 1, 0]
    )
    assert model.labels_.tolist() == [0, 0, 1, 1]
    assert_allclose(model.linkage_matrix_, hc.linkage(LINE[:3], "average", weights=[3, 1, 1]))


def test_mixed_columns():
    table = pd.DataFrame({"size": [1, 2, np.nan, 9], "kind": list("aabb")})
    model = AgglomerativeClustering(linkage="average", metric="gower").fit(table)
    assert model.labels_.tolist() == model.predict(table).tolist() == [0, 0, 1, 1]


def test_a_frames_categories_hold_for_predict_and_zero_weights():
    table = pd.DataFrame({"c": pd.Categorical([1, 50, 2]), "x": [0, 1, 0.8]})
    model = AgglomerativeClustering(linkage="average", metric="gower")
    assert model.fit(table[:2]).predict(table[2:]).tolist() == [1]
    levels = pd.Categorical(["lo", "mid", "hi", "lo"], ["lo", "mid", "hi"], ordered=True)
    table = pd.DataFrame({"c": levels, "x": [0, 0.1, 0.2, 1]})
    assert_allclose(model.fit(table, sample_weight=[1, 1, 1, 0]).distances_, [0.5, 0.75])


@pytest.mark.parametrize("metric", [lambda X: cdist(X, X), lambda u, v: np.linalg.norm(u - v)])
def test_both_kinds_of_callable(metric):
    model = AgglomerativeClustering(3, linkage="average", metric=metric).fit(X)
    assert_allclose(model.linkage_matrix_, hc.linkage(X, "average"))
    assert_array_equal(model.predict(X[:9]), model.labels_[:9])


@pytest.mark.parametrize("threshold", [0, 1, 2, 2.5, np.inf])
def test_it_stops_below_the_threshold(threshold):
    options = {"n_clusters": None, "linkage": "single", "distance_threshold": threshold}
    whole = AgglomerativeClustering(**options).fit(LINE)
    stopped = AgglomerativeClustering(**options, compute_full_tree=False).fit(LINE)
    assert_array_equal(stopped.labels_, whole.labels_)
    expected = np.where(whole.distances_ < threshold, whole.distances_, np.inf)
    assert_array_equal(stopped.distances_, expected)


@pytest.mark.parametrize(
    "metric", ["euclidean", "l1", "gower", "precomputed", lambda u, v: abs(u - v).sum()]
)
def test_predict_says_that_a_far_row_is_new(metric):
    known, new = np.array([[0], [0.125], [0.875], [1]]), np.array([[0.375], [0.5], [1]])
    if metric == "precomputed":
        known, new = abs(known - known.T), abs(new - known.T)
    model = AgglomerativeClustering(metric=metric, linkage="average").fit(known)
    assert model.predict(new, max_distance=0.25).tolist() == [0, -1, 1]
    with pytest.raises(ValueError, match="max_distance must be a number of 0 or more"):
        model.predict(new, max_distance=-1)


def test_progress_is_reported_and_is_no_part_of_the_cache_key(tmp_path):
    X, first, second = np.random.default_rng(0).random((50, 2)), [], []
    for seen in (first, second):
        AgglomerativeClustering(memory=str(tmp_path), progress=seen.append).fit(X)
    assert (first[0], first[-1], second) == (0, 1, [])
