import numpy as np
import pytest
from forced_routes import Forced, steps_of
from numpy.testing import assert_allclose, assert_array_equal
from shapes import POINTS, column
from verifier import verify_medians

import hclust_fast as hc
from hclust_fast._routes.kdtree.strategy import KdTree
from hclust_fast._routes.tiles import medians
from hclust_fast._routes.tiles.medians import MedianScans
from hclust_fast._routes.tiles.projection import Projection

SHORT_SCANS = Forced(MedianScans(3, block=64, memos=2, projection=Projection(integers_from=0)))


def test_an_outlier_on_a_line():
    Z = hc.linkage(column(0, 1, 4, 10, 100), "member_median")
    assert Z[:, 2].tolist() == [1, 3.5, 9, 97.5]


@pytest.mark.parametrize("shape", POINTS)
def test_each_merge_joins_the_nearest_medians(force, shape):
    force("tree to the end")
    rng = np.random.default_rng(0)
    for n in (1, 2, 3, 45):
        X, repeats = POINTS[shape](rng, n), rng.integers(1, 5, n)
        verify_medians(hc.linkage(X, "member_median", "euclidean"), X, [1] * n)
        verify_medians(
            hc.linkage(X, "member_median", "euclidean", weights=repeats / 10), X, repeats
        )


@pytest.mark.parametrize("shape", POINTS)
def test_so_does_each_merge_of_the_scans(shape):
    rng = np.random.default_rng(2)
    for n in (2, 3, 30):
        X, repeats = POINTS[shape](rng, n), rng.integers(1, 5, n)
        Z = SHORT_SCANS.linkage(X, "member_median", "euclidean", weights=repeats / 10)
        verify_medians(Z, X, repeats)


@pytest.mark.parametrize("scans", [SHORT_SCANS, Forced(MedianScans())])
def test_scans_equal_the_tree(scans):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(500, 70)) + 1e6 * rng.integers(2, size=(500, 1))
    for rows, options in ((X, {"w": rng.random(70)}), (X[:, 1:] - X[:, :1], {"max_height": 9.0})):
        expected = Forced(KdTree()).linkage(rows, "member_median", **options)
        assert_allclose(scans.linkage(rows, "member_median", **options), expected, rtol=1e-12)


def test_tied_scans_are_the_same_for_any_level_and_workers(each_level):
    X = np.random.default_rng(4).integers(3, size=(1200, 64))
    expected = Forced(MedianScans()).linkage(X, "member_median", workers=1)
    for workers, _ in enumerate(each_level(), 2):
        Z = Forced(MedianScans()).linkage(X, "member_median", workers=workers)
        assert_array_equal(Z, expected)


def test_a_giant_in_many_columns_compares_itself_with_few_points(monkeypatch):
    stores = []

    class Kept(medians.MedianScanStore):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            stores.append(self)

    monkeypatch.setattr(medians, "MedianScanStore", Kept)
    X = np.random.default_rng(5).normal(size=(2100, 80))
    assert steps_of(X, "member_median", workers=1)[1] == [MedianScans]
    assert stores[0].pairs_compared() < len(X) ** 2 / 8
    assert steps_of(X[:, :30], "member_median")[1] == [KdTree, MedianScans]


def test_scaled_columns_and_extreme_magnitudes():
    X = np.random.default_rng(1).normal(size=(3000, 3))
    expected = hc.linkage(X * [1, 2, 4], "member_median")
    assert_allclose(hc.linkage(X, "member_median", w=[1, 4, 16]), expected, rtol=1e-12)
    Z = hc.linkage(X * [1, 2, 4] * 2.0**900, "member_median")
    assert_allclose(Z, expected * [1, 1, 2.0**900, 1], rtol=1e-12)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([1.0, 2.0, 3.0], {}, "needs observations"),
        ([[0, 1], [2, 5]], {"metric": "cosine"}, "Euclidean distance"),
        ([[0, 1], [2, 5]], {"algorithm": "chain"}, "reducible"),
    ],
)
def test_refusals(y, options, message):
    with pytest.raises(ValueError, match=message):
        hc.linkage(y, "member_median", **options)
