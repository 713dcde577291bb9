"""A medoid has the least summed distance, by whichever way the sums were found or ruled out."""

import re
import signal
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from peak_memory import peak
from scipy import sparse
from scipy.spatial.distance import squareform
from shapes import POINTS, WIDE

import hclust_fast as hc
from hclust_fast._distances.medoids import clusters, given, points
from hclust_fast._distances.metrics.registry import METRICS
from hclust_fast._runtime import machine_limits


def mixed_labels(rng, n):
    """Clusters of every size from one member to half of the rows, and rows in none."""
    labels = np.unique((n ** rng.random(n) ** 3).astype(int), return_inverse=True)[1]
    return np.where(labels == labels.max(), -1, labels)


def check(found, distances, labels, weights=None):
    """Each medoid has the least sum, and no earlier member has as low a sum."""
    D = squareform(distances)
    weights = np.ones(len(D)) if weights is None else weights
    assert_array_equal(labels[found], np.arange(labels.max() + 1))
    for label, medoid in enumerate(found):
        members = np.flatnonzero(labels == label)
        sums = (D[np.ix_(members, members)].astype(np.longdouble) * weights[members]).sum(axis=1)
        own = sums[members == medoid][0]
        assert own <= sums.min() * (1 + 1e-12)
        assert not (sums[members < medoid] <= own).any()


@pytest.fixture(params=["as tuned", "small blocks and early bounds"])
def tuning(request, monkeypatch):
    if request.param != "as tuned":
        monkeypatch.setattr(clusters, "_LONGEST_SIDE", 32)
        monkeypatch.setattr(clusters, "_WIDEST_BLOCK", 50)
        for name, value in [
            ("_BOUNDS_FROM", 20),
            ("_PIVOTS", 4),
            ("_ENTRIES_AT_A_TIME", 400),
            ("_COST_OF_CENTRING", 0),
            ("_MEMBERS_PER_FEATURE", 1),
        ]:
            monkeypatch.setattr(points, name, value)


@pytest.mark.parametrize("metric", [metric.name for metric in METRICS])
def test_every_metric(tuning, metric):
    rng = np.random.default_rng(0)
    X = rng.random((400, 2)) if metric == "haversine" else rng.poisson(1.5, (400, 60)) / 3
    labels, distances = mixed_labels(rng, 400), hc.pdist(X, metric)
    check(hc.medoids(X, labels, metric), distances, labels)
    if metric not in ("seuclidean", "mahalanobis"):  # whose variances follow the weights
        weights = rng.lognormal(size=400)
        check(hc.medoids(X, labels, metric, weights=weights), distances, labels, weights)


@pytest.mark.parametrize("shape", POINTS | WIDE)
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "chebyshev", "cityblock"])
def test_every_shape_with_weights_far_apart(tuning, shape, metric):
    rng = np.random.default_rng(1)
    X, labels = (POINTS | WIDE)[shape](rng, 300), rng.integers(2, size=300)
    distances = hc.pdist(X, metric)
    for weights in (None, 10 ** rng.uniform(-12, 12, 300)):
        check(hc.medoids(X, labels, metric, weights=weights), distances, labels, weights)


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e135, 0), (1e300, 0), (1, 1e14)])
@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "sqeuclidean"])
def test_any_magnitude_and_weighted_features(tuning, scale, offset, metric):
    rng = np.random.default_rng(2)
    X, labels = rng.integers(50, size=(300, 3)), np.zeros(300, int)
    scale = scale**0.5 if metric == "sqeuclidean" else scale
    for w in (None, [1, 9, 0.01]):
        found = hc.medoids(X * scale + offset, labels, metric, w=w)
        check(found, hc.pdist(X, metric, w=w), labels)


def test_every_form_of_input(tuning):
    rng = np.random.default_rng(3)
    X = rng.integers(1, 9, (150, 400)) * (rng.random((150, 400)) < 0.03)
    labels, weights = mixed_labels(rng, 150), rng.integers(1, 5, 150)
    y = hc.pdist(X, "sqeuclidean")
    expected = hc.medoids(y, labels, weights=weights)
    check(expected, y, labels, weights)
    for form, metric in [
        (y.astype(np.float32), None),
        (y.astype(int), None),
        (squareform(y), "precomputed"),
        (X.astype(np.int8), "sqeuclidean"),
        (sparse.csr_array(X), "sqeuclidean"),
        (X, lambda u, v: (u - v) @ (u - v)),
    ]:
        assert_array_equal(hc.medoids(form, labels, metric, weights=weights), expected)


@pytest.mark.parametrize("absent", [4, 5.5, np.inf])
@pytest.mark.parametrize("density", [0, 0.1, 0.9, 1])
def test_listed_pairs_give_the_medoids_of_their_matrix(monkeypatch, absent, density):
    monkeypatch.setattr(given, "LINKS_AT_A_TIME", 500)
    rng = np.random.default_rng(7)
    labels, (i, j) = mixed_labels(rng, 120), np.triu_indices(120, 1)
    is_listed = rng.random(len(i)) < density
    y = np.where(is_listed, rng.integers(5, size=len(i)), absent)
    listed = np.flatnonzero(is_listed)
    again = listed[::3]  # both ways round
    ends = np.append(i[listed], j[again]), np.append(j[listed], i[again])
    G = sparse.coo_array((np.append(y[listed], y[again]), ends), (120, 120))
    for weights in (None, rng.lognormal(size=120)):
        found = hc.medoids(G, labels, "precomputed", absent=absent, weights=weights)
        assert_array_equal(found, hc.medoids(y, labels, weights=weights))
        check(found, np.minimum(y, 1e6), labels, weights)


def test_a_function_is_called_only_within_clusters():
    words, pairs = np.array([["a"], ["abc"], ["zz"], ["ab"], ["z"]]), []

    def gap(u, v, factor):
        pairs.append(u[0] + v[0])
        return factor * abs(len(u[0]) - len(v[0]))

    assert hc.medoids(words, [0, 0, 1, 0, 1], gap, factor=2).tolist() == [3, 2]
    assert pairs == ["aabc", "aab", "abcab", "zzz"]


def test_the_fewest_infinite_distances_win_and_then_the_finite_ones():
    D = squareform([np.inf, 1, 1, 7, 5, 1])
    assert hc.medoids(D, [0] * 4, "precomputed").tolist() == [3]
    rows = np.arange(4)[:, None]
    assert hc.medoids(rows, [0] * 4, lambda u, v: D[int(u[0]), int(v[0])]).tolist() == [3]
    assert hc.medoids([1.7e308, 1.6e308, 1.5e308], [0] * 3).tolist() == [2]


@pytest.mark.parametrize(
    ("columns", "metric", "most"),
    [(2, "euclidean", 0.06), (2, "chebyshev", 0.06), (40, "euclidean", 0.03), (40, "cosine", 0),
     (20, "cityblock", 0.01)],
)  # fmt: skip
def test_a_huge_cluster_has_few_of_its_sums_computed(monkeypatch, columns, metric, most):
    X = np.random.default_rng(4).normal(size=(20_000, columns))
    counts, sum_pairs = [], points._sum_pairs
    monkeypatch.setattr(points, "_sum_pairs", lambda *a: counts.append(a[3]) or sum_pairs(*a))
    for rows in (X, X[np.arange(20_000) % 3]):
        counts.clear()
        hc.medoids(rows, np.zeros(20_000, int), metric)
        assert sum(counts) <= most * 20_000


@pytest.mark.parametrize("clusters", [2, 3000])
@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine", "jaccard", "precomputed"])
def test_the_budget_that_an_error_names_is_enough_and_changes_nothing(clusters, metric):
    X, labels = np.random.default_rng(5).poisson(1, (6000, 50)), np.arange(6000) % clusters
    find = partial(hc.medoids, X, labels, metric, workers=4)
    if metric == "precomputed":
        G = sparse.triu(sparse.random_array((6000, 6000), density=0.01, rng=5), 1)
        find = partial(hc.medoids, G, labels, metric, workers=4, absent=1)
    with pytest.raises(MemoryError, match="finding the medoids") as error:
        find(max_memory=1000)
    needed, found = machine_limits.parse_size(re.search(r"needs (.*?B)", str(error.value))[1]), []
    assert peak(lambda: found.append(find(max_memory=needed))) <= needed < 30e6
    assert_array_equal(find(), found[0])


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer's signal")
@pytest.mark.parametrize("workers", [1, 2])
def test_an_interrupt_ends_a_job_of_minutes(workers):
    X = np.random.default_rng(6).random((300_000, 8))
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        with pytest.raises(KeyboardInterrupt):
            hc.medoids(X, np.zeros(len(X), int), "jensenshannon", workers=workers)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def test_the_smallest_inputs():
    assert hc.medoids([[1.0, 2.0]], [0], "seuclidean").tolist() == [0]
    assert hc.medoids([], [0]).tolist() == [0]
    assert hc.medoids([1.0], [-1, -1]).tolist() == []
    assert hc.medoids([1.0], np.array([1, 0], np.uint8)).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("y", "labels", "metric", "error", "words"),
    [
        ([1, 2, 3], [0, 0], None, ValueError, r"shape \(3,\)"),
        ([1, 2, 3], [1, 1, 2], None, ValueError, "no row has the label 0"),
        ([1, 2, 3], [0, 1, 10**18], None, ValueError, "no row has the label 2"),
        ([1, 2, 3], [0, -2, 0], None, ValueError, "label of row 1 is -2"),
        ([1, 2, 3], ["a", "b", "a"], None, TypeError, "whole numbers"),
        ([1, np.nan, 3], [0, 0, 1], None, ValueError, "observations 0 and 2 is missing"),
        ([1, 2, -3], [0, 0, 0], None, ValueError, "observations 1 and 2 is negative"),
        ([[1], [np.nan]], [0, 1], None, ValueError, "row 1, column 0 of y is missing"),
        ([[0], [1], [0]], [1, 0, 1], "braycurtis", ValueError, "rows 0 and 2 of y is undefined"),
        ([[0], [1], [3]], [1, 0, 1], lambda u, v: u - v, ValueError, "rows 0 and 2 of y"),
    ],
)
def test_errors_name_the_cause(y, labels, metric, error, words):
    with pytest.raises(error, match=words):
        hc.medoids(y, labels, metric)
