"""Mahalanobis distance in more columns than one uninterruptible call of LAPACK should take."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import distance

import hclust_fast as hc
from hclust_fast._distances.metrics import blocked, fitted

RNG = np.random.default_rng(0)
X = RNG.normal(size=(90, 37)) @ RNG.normal(size=(37, 37))


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(fitted, "_WIDEST_EIGH", 8)
    monkeypatch.setattr(blocked, "_TILE", 16)
    monkeypatch.setattr(blocked, "_PANEL", 8)
    monkeypatch.delattr(np.linalg, "eigh")


def test_a_fitted_covariance_in_any_units():
    expected = distance.pdist(X, "mahalanobis")
    assert_allclose(hc.pdist(X * np.logspace(-80, 80, 37), "mahalanobis"), expected, 1e-9)
    VI = np.linalg.inv(np.cov(X[:60].T))
    found = distance.cdist(X[60:], X[:60], "mahalanobis", VI=VI).argmin(axis=1)
    assert_array_equal(hc.nearest(X, 60, "mahalanobis"), found)


@pytest.mark.parametrize("rank", [0, 1, 8, 20, 37])
@pytest.mark.parametrize("noise", [0, 1e-11])
def test_a_given_matrix_of_any_rank(rank, noise):
    root = RNG.normal(size=(37, rank))
    VI = root @ root.T * (1 + noise * RNG.normal(size=(37, 37)))
    squares = hc.pdist(X, "mahalanobis", VI=VI) ** 2
    expected = distance.pdist(X @ root, "sqeuclidean") if rank else 0 * squares
    assert_allclose(squares, expected, 0, (1e-12 + 1000 * noise) * expected.max())


def test_near_rows_keep_their_digits():
    rows = np.vstack([X, X[0] + 1e-11 * X[1]])
    assert_allclose(hc.pdist(rows, "mahalanobis"), distance.pdist(rows, "mahalanobis"), 1e-9)


@pytest.mark.parametrize("rows", [X[:37], X[:20], np.column_stack([X, X @ RNG.normal(size=37)])])
def test_a_singular_covariance_is_refused(rows):
    with pytest.raises(ValueError, match="singular"):
        hc.pdist(rows, "mahalanobis")


@pytest.mark.parametrize(
    "VI",
    [
        -np.eye(37),
        1 - np.eye(37),
        np.eye(37) - 1.0001 / 37,
        np.eye(37) + 1e200 * np.eye(37, k=1),
    ],
)
def test_an_indefinite_matrix_is_refused(VI):
    with pytest.raises(ValueError, match="semi-definite"):
        hc.pdist(X, "mahalanobis", VI=VI)
