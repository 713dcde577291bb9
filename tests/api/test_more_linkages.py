"""Flexible, ward.D and ward.D2: on every route, and through every interface."""

import json
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from forced_routes import EVERY_ROUTE, steps_of
from numpy.testing import assert_allclose, assert_array_equal
from shapes import LINE, POINTS
from verifier import verify

import hclust_fast as hc
from hclust_fast import hierarchy
from hclust_fast._cli.main import main
from hclust_fast._core.distances.matrix import Matrix
from hclust_fast._core.formulas.linkages import Linkage
from hclust_fast._core.stores.matrix.square_store import SquareStore
from hclust_fast._core.stores.partition import Partition
from hclust_fast._routes.computed_rows import ComputedRows
from hclust_fast._routes.kdtree.strategy import KdTree
from hclust_fast._routes.matrix import FullMatrix
from hclust_fast.sklearn import AgglomerativeClustering

DATA = Path(__file__).parents[1] / "data"
ANSWERS = json.loads((DATA / "r_linkages.json").read_text())
CASES = [("flexible", {}), ("flexible", {"beta": 0.6}), ("ward.D", {}), ("ward.D2", {})]


def check(Z, y, method, arguments, weights=None):
    verify(Z, y, method.replace("ward.D2", "ward"), weights, **arguments)


@pytest.mark.parametrize("case", ANSWERS, ids=range(len(ANSWERS)))
def test_equals_r(route, case):
    X = hc.scale(pd.read_csv(DATA / f"{case['data']}.csv", index_col=0), "zscore")
    merge = np.array(case["merge"])
    children = np.sort(np.where(merge < 0, -merge - 1, merge + len(merge)))
    for y, metric in ((X, case["metric"]), (hc.pdist(X, case["metric"]), None)):
        Z = hc.linkage(y, case["method"], metric, **case["arguments"])
        assert_array_equal(Z[:, :2], children)
        assert_allclose(Z[:, 2], case["height"], rtol=1e-11)


@pytest.mark.parametrize("name", EVERY_ROUTE)
@pytest.mark.parametrize(("method", "arguments"), CASES)
def test_every_route_with_ties(each_level, name, method, arguments):
    rng, forced = np.random.default_rng(0), EVERY_ROUTE[name]
    for _, shape in zip(each_level(), cycle(["lattice", "duplicates", "hubs", "normal"])):
        X = POINTS[shape](rng, 70)
        weights = None if method == "flexible" else rng.integers(1, 5, 70)
        for metric in ("euclidean", "cityblock", "sqeuclidean"):
            Z = forced.linkage(X, method, metric, weights=weights, **arguments)
            check(Z, hc.pdist(X, metric), method, arguments, weights)


@pytest.mark.parametrize(("method", "arguments"), CASES)
@pytest.mark.parametrize("n", [2100, 3600])
def test_above_2000_rows_with_duplicates(method, arguments, n):
    X = np.random.default_rng(1).normal(size=(n, 3)).round(1)
    y = hc.pdist(X, "cityblock")
    Z, steps = steps_of(X, method, "cityblock", **arguments)
    assert set(steps) <= {ComputedRows, FullMatrix}
    check(Z if n == 2100 else hc.linkage(y, method, **arguments), y, method, arguments)


def test_how_they_relate_to_the_others():
    X = np.random.default_rng(2).normal(size=(2500, 2))
    Z, steps = steps_of(X, "ward.D2")
    assert steps == [KdTree]
    assert_array_equal(Z, hc.linkage(X, "ward"))
    assert_allclose(hc.linkage(X, "ward.D", "sqeuclidean")[:, 2], Z[:, 2] ** 2)
    assert_allclose(hc.linkage(X, "flexible", beta=0), hc.linkage(X, "weighted"))


@pytest.mark.parametrize(("method", "arguments"), CASES)
def test_every_interface(tmp_path, method, arguments):
    X = np.random.default_rng(3).normal(size=(60, 3))
    Z = hc.linkage(X, method, "cityblock", **arguments)
    assert hc.plan(X, method, "cityblock", **arguments).observations == 60
    model = AgglomerativeClustering(linkage=method, metric="l1", **arguments).fit(X)
    assert_array_equal(model.linkage_matrix_, Z)
    if not arguments:
        assert_array_equal(hierarchy.linkage_vector(X, method, "cityblock"), Z)
    np.save(tmp_path / "in.npy", X)
    options = [f"--{name}={value}" for name, value in arguments.items()]
    options += ["--method", method, "--metric", "cityblock", "--scale", "none", "-o", str(tmp_path)]
    assert main([str(tmp_path / "in.npy"), *options]) == 0
    assert_array_equal(np.load(tmp_path / "linkage.npy"), Z)
    assert "could not be made" not in (tmp_path / "report.html").read_text("utf-8")
    groups = hc.replay(json.loads((tmp_path / "record.json").read_text()), X)
    assert_array_equal(groups.tree.Z, Z)
    assert groups.predict(X).equals(groups.labels)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"method": "ward", "metric": "cosine"}, ValueError, r"method='ward\.D2' applies"),
        ({"beta": 1}, ValueError, "beta must be at least -1 and below 1"),
        ({"beta": np.nan}, ValueError, "beta must be at least"),
        ({"beta": "x"}, TypeError, "beta must be a number"),
        ({"method": "average", "beta": 0}, TypeError, "unexpected argument 'beta'"),
        ({"weights": [1, 2, 3, 4]}, ValueError, "takes no weights"),
        ({"algorithm": "chain"}, ValueError, "needs a reducible linkage"),
        ({"method": "ward.D", "connectivity": np.ones((4, 4))}, ValueError, "does not serve"),
    ],
)
def test_refusals(options, error, message):
    with pytest.raises(error, match=message):
        hc.linkage(LINE + 1, **{"method": "flexible", **options})


def test_a_store_refuses_a_code_that_it_does_not_serve():
    with pytest.raises(ValueError, match="does not serve"):
        Partition(np.ones(3), Linkage.FLEXIBLE)
    with pytest.raises(ValueError, match="does not serve"):
        SquareStore(Matrix(np.ones(3), 3, False), 99, 0, None)
