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
