import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from verifier import verify

import hclust_fast as hc

DATA = Path(__file__).parent / "data"
ANSWERS = json.loads((DATA / "r_answers.json").read_text())
CASES = {
    f"{name}-{kind}": case for name in ANSWERS for kind, case in ANSWERS[name]["cases"].items()
}
NAMES = {"ward.D2": "ward", "mcquitty": "weighted"}


def table(name):
    return pd.read_csv(DATA / f"{name}.csv", index_col=0)


def assert_same_tree(Z, answer, method):
    merge = np.array(answer["merge"])
    assert_array_equal(Z[:, :2], np.sort(np.where(merge < 0, -merge - 1, merge + len(Z))))
    power = 2 if method in ("centroid", "median") else 1
    assert_allclose(Z[:, 2] ** power, answer["height"], rtol=1e-11)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_trees_and_cuts(route, case):
    for method, answer in case["hclust"].items():
        Z = hc.linkage(case["dist"], method)
        verify(Z, case["dist"], NAMES.get(method, method))
        if case["ties"]:
            continue
        assert_same_tree(Z, answer, method)
        for k, labels in answer["cutree_k"].items():
            assert_array_equal(hc.cut(Z, int(k)) + 1, labels)
        if method not in ("centroid", "median"):
            cut = answer["cutree_h"]
            assert_array_equal(hc.cut(Z, height=cut["h"]) + 1, cut["labels"])


@pytest.mark.parametrize("case", [c for c in CASES.values() if not c["ties"]])
def test_weights_are_rs_members_except_for_ward(route, case):
    for method, answer in case["hclust_members"].items():
        if method != "ward.D2":
            assert_same_tree(
                hc.linkage(case["dist"], method, weights=case["members"]), answer, method
            )


@pytest.mark.parametrize("name", ["USArrests", "mtcars"])
def test_distances(name):
    X, answers = table(name), ANSWERS[name]
    assert_allclose(hc.pdist(X), answers["cases"]["euclidean"]["dist"], rtol=1e-13)
    assert_allclose(hc.pdist(hc.scale(X, "zscore")), answers["cases"]["scaled"]["dist"], rtol=1e-12)
    assert_allclose(hc.pdist(X, "manhattan"), answers["distances"]["manhattan"], rtol=1e-13)
    assert_allclose(hc.pdist(X, "chebyshev"), answers["distances"]["maximum"], rtol=1e-13)
    assert_allclose(hc.pdist(X, "minkowski", p=3), answers["distances"]["minkowski3"], rtol=1e-13)
    assert_allclose(hc.pdist(X, "correlation"), answers["distances"]["pearson"], atol=1e-15)


def test_distances_that_only_one_table_suits():
    arrests, cars = ANSWERS["USArrests"], ANSWERS["mtcars"]
    assert_allclose(hc.pdist(table("USArrests"), "canberra"), arrests["distances"]["canberra"])
    assert_allclose(hc.pdist(table("mtcars")[["vs", "am"]], "jaccard"), cars["distances"]["binary"])
    assert_allclose(hc.scale(table("USArrests"), "zscore"), arrests["scaled"], rtol=1e-12)
