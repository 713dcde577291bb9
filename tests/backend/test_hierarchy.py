"""The stand-in for scipy.cluster.hierarchy."""

import inspect
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import scipy.cluster.hierarchy as scipys
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import squareform
from shapes import LINE, TRI
from sklearn.cluster import AgglomerativeClustering
from verifier import METHODS

import hclust_fast as hc
from hclust_fast import hierarchy

X = np.random.default_rng(0).normal(size=(40, 5))


def test_scipys_own_tests(tmp_path):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "scipy_plugin", "-p", "no:cacheprovider"]
    home = "cluster.hierarchy" if hasattr(scipys, "__path__") else "cluster"  # moved in 1.18
    command += ["--pyargs", f"scipy.{home}.tests.test_hierarchy"]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1] / "helpers")}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-5000:]


def test_names_and_signatures():
    assert set(hierarchy.__all__) == {*scipys.__all__, "ClusterWarning", "linkage_vector"}
    assert hierarchy._LINKAGE_METHODS == inspect.getmodule(scipys.to_tree)._LINKAGE_METHODS
    for name in set(scipys.__all__) - {"ClusterWarning"}:
        ours, theirs = (
            [
                (p.name, p.default)
                for p in inspect.signature(getattr(module, name)).parameters.values()
            ]
            for module in (hierarchy, scipys)
        )
        assert ours[: len(theirs)] == theirs


@pytest.mark.parametrize(
    ("y", "options"),
    [
        *((X, {"method": method}) for method in METHODS),
        (hc.pdist(X), {"method": "ward", "metric": "cosine"}),
        (X.astype(str), {}),
        (abs(X) / 3, {"metric": "Dice"}),
        (np.arange(8).reshape(4, 2) ** 2, {"metric": lambda u, v: abs(u - v).max()}),
    ],
)
def test_accepts_what_scipy_does(y, options):
    assert_allclose(hierarchy.linkage(y, **options), scipys.linkage(y, **options))


@pytest.mark.parametrize(
    ("y", "options"),
    [
        ([1, np.inf, 2], {}),
        ([], {}),
        ([[3, 4]], {}),
        (X, {"method": "upgma"}),
        (X, {"method": "ward", "metric": "cosine"}),
        (X[:5], {"metric": "precomputed"}),
        (X[None], {}),
    ],
)
def test_refuses_what_scipy_does(y, options):
    for module in (scipys, hierarchy):
        with pytest.raises(ValueError, match=r"\w"):
            module.linkage(y, **options)


def test_a_square_matrix_is_observations_with_a_warning():
    square = squareform(hc.pdist(LINE))
    with pytest.warns(hierarchy.ClusterWarning):
        assert_allclose(hierarchy.linkage(square), hc.linkage(square, metric="euclidean"))


def test_cut_tree():
    Z = hc.linkage(X, "average")
    for options in ({}, {"n_clusters": [5, 2, 0]}, {"n_clusters": 3}, {"height": Z[[20, 30], 2]}):
        assert_array_equal(hierarchy.cut_tree(Z, **options), scipys.cut_tree(Z, **options))
    assert hierarchy.cut_tree(Z, [3, 40, 3]).max(axis=0).tolist() == [2, 39, 2]
    assert hierarchy.cut_tree(hc.linkage(TRI, "centroid"), 2).T.tolist() == [[0, 0, 1]]


def test_linkage_vector_and_fclusterdata():
    assert_allclose(
        hierarchy.linkage_vector(X, "average", "minkowski", 3),
        hc.linkage(X, "average", "minkowski", p=3),
    )
    for options in (
        {"t": 1.0},
        {"t": 4, "criterion": "maxclust", "method": "ward", "metric": "cosine"},
    ):
        assert_array_equal(hierarchy.fclusterdata(X, **options), scipys.fclusterdata(X, **options))


@pytest.mark.parametrize("method", ["ward", "average"])
def test_the_patch_reaches_scikit_learn(method):
    with hc.patch_scipy(), mock.patch.object(hc, "linkage", wraps=hc.linkage) as linkage:
        AgglomerativeClustering(linkage=method).fit(X)
    assert linkage.call_count == 1


def test_patches_nest_and_are_undone():
    original = scipys.ward
    with hc.patch_scipy():
        with pytest.raises(KeyError), hc.patch_scipy():
            raise KeyError
        assert scipys.ward is hierarchy.ward
    assert scipys.ward is original
