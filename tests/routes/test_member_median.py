import numpy as np
import pytest
from numpy.testing import assert_allclose
from shapes import POINTS, column
from verifier import verify_medians

import hclust_fast as hc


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
