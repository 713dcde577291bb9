import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from verifier import verify

import hclust_fast as hc

DATA = Path(__file__).parents[1] / "data"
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


@pytest.mark.parametrize("name", ["USArrests", "mtcars", "votes.repub"])
def test_correlations(name):
    options = {"missing": "pairwise"} if name == "votes.repub" else {}
    for metric, key in (("spearman", "spearman"), ("correlation", "pearson")):
        expected = ANSWERS[name]["distances"][key]
        assert_allclose(hc.pdist(table(name), metric, **options), expected, atol=1e-14)


def test_gaps_are_scaled_for_as_in_r():
    X, cases = table("votes.repub"), ANSWERS["votes.repub"]["cases"]
    assert_allclose(hc.pdist(X, "nan_euclidean"), cases["euclidean"]["dist"], rtol=1e-13)
    assert_allclose(hc.pdist(hc.scale(X, "zscore"), "nan_euclidean"), cases["scaled"]["dist"])
    assert_allclose(hc.pdist(X, "gower"), cases["gower"]["dist"], rtol=1e-13)


def test_gower():
    levels = table("flower")[["V5", "V6"]].apply(lambda column: [np.unique(column)]).iloc[0]
    types = {name: pd.CategoricalDtype(levels[name], ordered=True) for name in levels.index}
    types |= dict.fromkeys(["V1", "V2", "V4"], "category")
    whole, gappy = (table(name).astype(types) for name in ("flower", "flower_na"))
    answers = ANSWERS["flower"]["distances"] | {
        key: case["dist"] for key, case in ANSWERS["flower"]["cases"].items()
    }
    for key, X, options in (
        ("gower", whole, {}),
        ("gower_asymm3", whole, {"kinds": {"V3": "asymmetric"}}),
        ("gower_weighted", whole, {"w": range(1, 9)}),
        ("gower_na", gappy, {}),
        ("gower_na_asymm3", gappy, {"kinds": {"V3": "asymmetric"}}),
    ):
        assert_allclose(hc.pdist(X, "gower", **options), answers[key], rtol=1e-13)
    kinds = {"cyl": "ordinal", "gear": "ordinal", "vs": "nominal", "am": "boolean"}
    expected = ANSWERS["mtcars"]["cases"]["gower"]["dist"]
    assert_allclose(hc.pdist(table("mtcars"), "gower", kinds=kinds), expected, rtol=1e-13)


@pytest.mark.parametrize("case", [c for c in CASES.values() if not c["ties"]])
def test_scores(case):
    for method, answer in case["hclust"].items():
        if method not in ("centroid", "median"):
            Z = hc.linkage(case["dist"], method)
            correlation = hc.cophenetic_correlation(Z, case["dist"])
            assert correlation == pytest.approx(answer["cophenetic_correlation"], rel=1e-12)
            assert_allclose(hc.silhouette(case["dist"], hc.cut(Z, 3)), answer["silhouette_k3"])
