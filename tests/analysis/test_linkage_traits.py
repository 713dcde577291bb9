"""The interfaces learn what a linkage is from the registry, so a new entry needs no edit."""

import json

import numpy as np
import pytest

import hclust_fast as hc
from hclust_fast._analysis import space
from hclust_fast._analysis.records import record
from hclust_fast._cli import options
from hclust_fast._cli.main import main
from hclust_fast._inputs import methods
from hclust_fast.sklearn import AgglomerativeClustering

X = np.random.default_rng(0).normal(size=(30, 3))
TUNED = methods.find_method("average")._replace(
    name="tuned",
    aliases=(),
    parameter=methods.Parameter("beta", -1, 1),
    value=-0.25,
    is_common=False,
)
ANY_WARD = methods.find_method("ward")._replace(
    name="any_ward", aliases=(), needs_euclidean=False, is_common=False
)


@pytest.fixture
def calls(monkeypatch):
    """Register two linkages, and collect the linkage and the beta of every fit."""
    seen = set()

    def noting(function):
        def call(y, method, *arguments, beta=None, **keywords):
            seen.add((method, beta))
            return function(y, "average" if method == "tuned" else method, *arguments, **keywords)

        return call

    for method in (TUNED, ANY_WARD):
        monkeypatch.setitem(methods._BY_NAME, method.name, method)
    monkeypatch.setattr(options, "METHODS", (TUNED, *methods.METHODS))
    for module, name in ((space, "linkage"), (record, "plan"), (hc, "linkage")):
        monkeypatch.setattr(module, name, noting(getattr(module, name)))
    return seen


def tried(method, metric=None):
    return hc.cluster(X, method, "none", metric).cut(3).sensitivity().loc["method"].index.tolist()


def test_a_parameter_reaches_every_refit_of_its_linkage_and_nothing_else(calls, tmp_path):
    groups = hc.cluster(X, "tuned", "zscore", beta=0.5).cut(3)
    groups.report(tmp_path / "report.html")
    assert "tuned, beta = 0.5" in (tmp_path / "report.html").read_text("utf-8")
    assert "tuned, beta = 0.5" in repr(groups.without([0]).groups)
    assert groups.predict(X).equals(groups.labels)
    stored = json.loads(json.dumps(groups.record()))
    assert (stored["method_args"], stored["metric_args"]) == ({"beta": 0.5}, {})
    assert hc.replay(stored, X).labels.equals(groups.labels)
    assert {beta for method, beta in calls if method == "tuned"} == {0.5}
    assert {beta for method, beta in calls if method != "tuned"} == {None}
    for damage in ({}, {"beta": 1}, {"beta": "x"}, {"beta": 0.5, "w": [1, 1, 1]}):
        with pytest.raises(ValueError, match="the record is damaged"):
            hc.replay(stored | {"method_args": damage}, X)


def test_a_parameter_has_a_default_and_belongs_to_its_linkage(calls):
    assert hc.cluster(X, "tuned", "none").cut(2).record()["method_args"] == {"beta": -0.25}
    with pytest.raises(TypeError, match="unexpected argument 'beta'"):
        hc.cluster(X, "average", "none", beta=0.5)


def test_the_command_has_an_option_for_a_parameter(calls, tmp_path, capsys):
    np.save(tmp_path / "in.npy", X)
    common = [str(tmp_path / "in.npy"), "-o", str(tmp_path), "--scale", "none", "--beta", "-0.5"]
    assert main([*common, "--method", "tuned", "--no-checks"]) == 0
    assert calls == {("tuned", -0.5)}
    with pytest.raises(SystemExit):
        main([*common, "--method", "ward"])
    assert "--beta needs --method tuned" in capsys.readouterr().err


@pytest.mark.parametrize("beta", [None, 0.0])
def test_the_estimator_passes_beta_on(calls, beta):
    AgglomerativeClustering(linkage="tuned", beta=beta).fit(X).predict(X)
    assert calls == {("tuned", beta)}


def test_wards_formula_under_another_name(calls):
    assert "ss_increase" in hc.cluster(X, "any_ward", "none").merges()
    assert tried("any_ward") == ["single", "complete", "average", "weighted", "centroid"]


def test_which_linkages_sensitivity_tries():
    assert tried("member_median")[-2:] == ["ward", "centroid"]
    for metric in ("cityblock", "minkowski"):
        assert tried("average", metric) == ["single", "complete", "weighted"]
