"""The verifier accepts right trees and rejects wrong ones."""

import itertools

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist
from shapes import column
from verifier import METHODS, naive_linkage, verify

X = np.random.default_rng(0).normal(size=(25, 3))


@pytest.mark.parametrize("method", METHODS)
def test_accepts_scipy_and_the_naive_oracle(method):
    expected = hierarchy.linkage(X, method)
    verify(expected, pdist(X), method)
    np.testing.assert_allclose(naive_linkage(X, method), expected, rtol=1e-9)


@pytest.mark.parametrize(("method", "other"), list(itertools.permutations(METHODS, 2)))
def test_rejects_another_linkage(method, other):
    with pytest.raises(AssertionError):
        verify(hierarchy.linkage(X, other), pdist(X), method)


@pytest.mark.parametrize(
    ("Z", "complaint"),
    [
        ([[0, 1, 3, 2], [2, 3, 3, 3]], None),
        ([[1, 2, 3, 2], [0, 3, 3, 3]], None),
        ([[0, 2, 3, 2], [1, 3, 3, 3]], "but a pair is at"),
        ([[0, 1, 3, 2], [2, 3, 3.00001, 3]], "claims"),
        ([[0, 1, 3, 2], [2, 3, 3, 4]], "wrong count"),
        ([[0, 1, 3, 2], [1, 2, 3, 2]], "does not exist"),
        ([[1, 0, 3, 2], [2, 3, 3, 3]], "smaller child"),
    ],
)
def test_takes_any_tie_order_but_no_impossible_merge(Z, complaint):
    arguments = np.array(Z, float), pdist(column(4, 7, 10)), "single"
    if complaint is None:
        assert verify(*arguments) is None
    else:
        with pytest.raises(AssertionError, match=complaint):
            verify(*arguments)


def test_a_small_error_does_not_hide_behind_a_large_height():
    y = pdist(column(0, 1e-12, 2.5e-12, 1e9))
    wrong = np.array([[1, 2, 1.5e-12, 2], [0, 4, 2.5e-12, 3], [3, 5, 1e9, 4]])
    with pytest.raises(AssertionError, match="merge 0"):
        verify(wrong, y, "complete")
