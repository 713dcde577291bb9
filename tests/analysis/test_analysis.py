import base64
import json
import pickle
import re
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, squareform
from shapes import column
from sklearn import metrics

import hclust_fast as hc
from hclust_fast._analysis.coordinates import Coordinates
from hclust_fast._analysis.evidence import checks, scores

FILE = Path(__file__).parents[2] / "docs" / "penguins.csv"
PENGUINS = pd.read_csv(FILE)
MEASURES = list(PENGUINS.columns[2:6])
CHOICES = {"features": MEASURES, "transform": {"body_mass_g": "log"}, "missing": "drop"}
HOSTILE = "<script>alert(1)</script> $\\frac$ 企鵝"


@pytest.fixture(scope="module")
def groups():
    return hc.cluster(PENGUINS, "ward", "zscore", **CHOICES).cut(3)


def blobs(n, columns=3):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, columns)) + 9 * np.eye(3, columns)[np.arange(n) % 3]


def test_the_penguins(groups):
    summary = groups.summary().sort_values("body_mass_g", ascending=False)
    assert summary["size"].tolist() == [123, 58, 161]
    assert summary["body_mass_g"].round().tolist() == [5076, 3800, 3678]
    assert (
        groups.tree.dropped.tolist() == groups.labels.index[groups.labels < 0].tolist() == [3, 271]
    )
    assert round(groups.tree.cophenetic_correlation(), 3) == 0.830
    assert round(groups.scores()["silhouette"], 3) == 0.451
    unscaled = hc.cluster(PENGUINS, "ward", "none", features=MEASURES, missing="drop")
    assert unscaled.feature_shares().loc["body_mass_g", "share"] > 0.999
    agreement = groups.sensitivity()["adjusted_rand"].round(2)
    assert (agreement["method", "average"], agreement["scale", "range"]) == (0.94, 0.63)
    influence = groups.influence()
    assert (len(influence), round(influence["adjusted_rand"].iloc[0], 2)) == (60, 0.66)
    assert abs(hc.scale(PENGUINS[MEASURES], "zscore")[influence.index[0]]).max() < 2.5


def test_an_outlier_changes_only_the_last_merge():
    table = pd.DataFrame({"x": [0, 1, 4, 10, 100]}, list("PQRST"))
    groups = hc.cluster(table, "single", "none").cut(height=7)
    assert groups.labels.tolist() == [0, 0, 0, 0, 1]
    change = groups.without("T")
    assert change.merges["status"].tolist() == ["stands"] * 3 + ["gone"]
    assert (change.groups.labels.tolist(), len(change.moved)) == ([0, 0, 0, 0, -1], 0)
    assert groups.influence().index.tolist() == ["R"]
    assert groups.without(["R"]).moved.to_dict("index") == {"S": {"before": 0, "after": 2}}
    with pytest.raises(ValueError, match="no row 'U'"):
        groups.without(["U"])


def test_merges_and_gaps():
    tree = hc.cluster(column(0, 0, 3, 3, 3, 3), "ward", "none")
    assert_allclose(tree.merges().iloc[-1][["height", "size", "ss_increase"]], [4.898979, 6, 12])
    tree = hc.cluster(column(0, 2, 5, 30), "single", "none")
    assert_array_equal(tree.merges()["gap"], [1, 22, np.nan])
    assert tree.suggest_k()["height_gap"].to_dict() == {2: 22, 3: 1}


def test_scores_against_scikit_learn():
    X = blobs(200)
    groups = hc.cluster(X, "average", "none").cut(5)
    names = ("silhouette", "calinski_harabasz", "davies_bouldin")
    expected = [getattr(metrics, f"{name}_score")(X, groups.labels) for name in names]
    assert_allclose(groups.scores()[list(names)], expected)
    points = Coordinates(column(-1, 1, -5, 5), False, False)
    assert scores.centre_scores(points, [np.array([0, 0, 1, 1])])[0][1] == np.inf


@pytest.mark.filterwarnings("ignore:The number of unique classes")  # of scikit-learn 1.7
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation"])
def test_sums_of_squares_over_several_blocks_of_columns(metric):
    X = np.random.default_rng(0).normal(size=(50, 6000)) + np.arange(50)[:, None] % 3
    groups = hc.cluster(X, "average", "none", metric).cut(3)
    if metric != "euclidean":
        X = X - X.mean(axis=1, keepdims=True) * (metric == "correlation")
        X /= np.linalg.norm(X, axis=1, keepdims=True)
    for name in ("calinski_harabasz", "davies_bouldin"):
        assert_allclose(groups.scores()[name], getattr(metrics, f"{name}_score")(X, groups.labels))
    assert_allclose(groups.tree.feature_shares()["share"], X.var(axis=0) / X.var(axis=0).sum())
    for k in (1, 3, 150):
        a, b = np.random.default_rng(k).integers(-1, k, size=(2, 200))
        assert scores.adjusted_rand(a, b) == pytest.approx(metrics.adjusted_rand_score(a, b))


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine", "correlation", "gower"])
def test_weights_mean_scipys_w(metric):
    X, w = blobs(40, 4), [1, 0, 2.5, 0.5]
    tree = hc.cluster(X, "average", "none", metric, feature_weights=w)
    assert_allclose(tree.Z, hc.linkage(X, "average", metric, w=w))
    assert tree.feature_shares()["share"].tolist()[1] == 0


def test_shares_add_up_each_features_distances():
    table = PENGUINS.dropna()
    shares = hc.cluster(table, "average", "none", "gower").feature_shares()["share"]
    sums = np.array([hc.pdist(table[[name]], "gower").sum() for name in table])
    assert_allclose(shares, sums / sums.sum())


def test_choices_by_feature():
    X = np.exp(blobs(30))
    tree = hc.cluster(
        X, "ward", {0: "range", 1: "none", 2: "robust"}, transform={0: "sqrt", 2: "log1p"}
    )
    points = np.c_[
        hc.scale(X[:, 0] ** 0.5, "range"), X[:, 1], hc.scale(np.log1p(X[:, 2]), "robust")
    ]
    assert_allclose(tree.Z, hc.linkage(points, "ward"))


def test_other_kinds_of_table(groups):
    for table in (
        pl.read_csv(FILE, null_values="NA"),
        PENGUINS.convert_dtypes(),
        PENGUINS.astype(object),
    ):
        same = hc.cluster(table, "ward", "zscore", **CHOICES).cut(3)
        assert same.record()["data"] == groups.record()["data"]
        assert same.labels.equals(groups.labels)


def test_categories_and_missing_values():
    table = PENGUINS.assign(heavy=PENGUINS["body_mass_g"] > 4000).set_axis(range(1000, 1344))
    table["year"] = pd.Categorical(table["year"], [2006, 2007, 2008, 2009], ordered=True)
    groups = hc.cluster(table, "average", "none", "gower", missing="pairwise").cut(3)
    assert_allclose(groups.tree.Z, hc.linkage(table, "average", "gower"))
    modes = table.groupby(groups.labels)["island"].agg(lambda names: names.mode()[0])
    assert groups.summary()["island"].tolist() == modes.tolist()
    assert groups.predict(table.iloc[::-7]).equals(groups.labels.iloc[::-7])
    assert groups.predict(table.iloc[:1].assign(island="Atlantis")).tolist() == [0]
    assert hc.replay(json.loads(json.dumps(groups.record())), table).labels.equals(groups.labels)


@pytest.mark.parametrize("scale", ["none", "center", "zscore", "range", "robust"])
def test_predict_uses_the_fitted_scaling(scale):
    X = blobs(600) * [1, 100, 0.01] + 5
    groups = hc.cluster(X[:300], "ward", scale).cut(7)
    fitted = [
        np.polyfit(x, z, 1) for x, z in zip(X[:300].T, hc.scale(X[:300], scale).T, strict=True)
    ]
    points = np.column_stack([np.polyval(line, x) for line, x in zip(fitted, X.T, strict=True)])
    expected = groups.labels.to_numpy()[cdist(points, points[:300]).argmin(axis=1)]
    assert_array_equal(groups.predict(X), expected)


def test_predict_treats_missing_values_as_the_fit_did(groups):
    assert groups.predict(PENGUINS).equals(groups.labels)
    with pytest.raises(ValueError, match="column 1, row 0 of the new rows is missing"):
        hc.cluster(blobs(9), "ward", "none").cut(2).predict([[1, np.nan, 2]])


def test_clear_clusters_pass_every_check():
    groups = hc.cluster(blobs(90), "ward", "zscore").cut(3)
    assert (groups.sensitivity()["adjusted_rand"] == 1).all()
    assert (groups.stability(10)["jaccard"] == 1).all()
    assert groups.influence().empty
    noise = groups.tree.cut(9).stability(10, seed=1)
    assert noise["jaccard"].mean() < 0.9
    assert noise.equals(groups.tree.cut(9).stability(10, seed=1))


def test_a_figure_from_a_sample_says_so(groups):
    estimate = groups.tree.cophenetic_correlation(sample=200)
    assert "sample of 200 rows" in str(estimate)
    assert estimate == pytest.approx(0.83, abs=0.02)
    assert groups.scores(sample=200)["silhouette_sample"] == 200
    assert set(groups.tree.suggest_k(sample=200)["silhouette_sample"]) == {200}
    assert groups.sensitivity(sample=200).loc[("method", "average"), "rows"] == 200
    assert set(groups.influence(50)["rows_tried"]) == {50}


@pytest.mark.parametrize("form", [lambda y: y, squareform])
def test_given_distances(tmp_path, form):
    X = blobs(40)
    groups, expected = (
        hc.cluster(table, "average", "none", metric).cut(4)
        for table, metric in ((form(hc.pdist(X)), "precomputed"), (X, None))
    )
    assert groups.stability(5).equals(expected.stability(5))
    assert groups.influence().equals(expected.influence())
    assert hc.replay(groups.record(), form(hc.pdist(X))).labels.equals(expected.labels)
    groups.report(tmp_path / "report.html")
    assert "Stability" in (tmp_path / "report.html").read_text()


def test_replay(groups):
    record = json.loads(json.dumps(groups.record(), allow_nan=False))
    assert hc.replay(record, PENGUINS.drop(columns="sex")).labels.equals(groups.labels)
    for other in (PENGUINS[::-1], PENGUINS[1:], PENGUINS.replace(39.1, 39.2)):
        with pytest.raises(ValueError, match="not the recorded data"):
            hc.replay(record, other)
    with pytest.raises(ValueError, match="format 3"):
        hc.replay(record | {"format": 3}, PENGUINS)
    with pytest.warns(UserWarning, match="differ from the record's in 1 of.*tied"):
        hc.replay(record | {"labels": [1, *record["labels"][1:]]}, PENGUINS)
    fewer = groups.without([0, 5]).groups
    assert hc.replay(fewer.record(), PENGUINS).labels.equals(fewer.labels)


def test_a_stored_record_of_format_1(groups):
    record = json.loads((Path(__file__).parents[1] / "data" / "record_1.json").read_text())
    assert hc.replay(record, PENGUINS).labels.equals(groups.labels)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"features": None}, TypeError, "column 'species', row 0 holds the text 'Adelie'.*gower"),
        ({"missing": "error"}, ValueError, "column 'bill_length_mm', row 3 is missing.*'drop'"),
        ({"missing": "pairwise"}, ValueError, "needs single, complete"),
        (
            {"missing": "pairwise", "method": "single"},
            ValueError,
            "row 3 of the table has no value",
        ),
        ({"features": ["mass"]}, ValueError, "'mass', which is not among the columns"),
        ({"scale": "z"}, ValueError, "scale= cannot be 'z'"),
        ({"scale": {"body_mass_g": "range"}}, ValueError, "does not name 'bill_length_mm'"),
        ({"transform": {"year": "log"}}, ValueError, "transform= names 'year'"),
        ({"feature_weights": [1, 1, -1, 1]}, ValueError, "weight of 'flipper_length_mm'"),
        ({"metric": "jaccard", "method": "single"}, ValueError, "scale='none'"),
    ],
)
def test_bad_choices(options, error, message):
    with pytest.raises(error, match=message):
        hc.cluster(PENGUINS, **{"method": "ward", "scale": "zscore", **CHOICES, **options})


def test_bad_values_are_named_by_label():
    table = pd.DataFrame({"a": [1, np.nan, 0], "b": [2, 1, 0]}, list("xyz"))
    with pytest.raises(ValueError, match="column 'a', row 'z' is 0, but log needs"):
        hc.cluster(table, "ward", "none", transform="log", missing="drop")
    with pytest.raises(ValueError, match="row 'z' of the table is all zeros"):
        hc.cluster(table, "single", "none", "cosine", missing="drop")
    with pytest.raises(TypeError, match="row 'y' holds the text '-'"):
        hc.cluster(table.assign(a=["1", "-", "2"]), "ward", "none")
    with pytest.raises(ValueError, match="looks like a distance matrix"):
        hc.cluster(squareform([1.0, 2, 3]), "ward", "zscore")


@pytest.mark.parametrize(("cut", "level"), [({"k": 2}, 3), ({"height": 1.5}, 1.5)])
def test_the_dendrogram_shows_the_cut(cut, level):
    tree = hc.cluster(pd.DataFrame({"x": [0, 7, 1, 3]}, list("adbc")), "single", "none")
    ax = tree.cut(**cut).plot(ax=Figure().add_subplot())
    assert [label.get_text() for label in ax.get_xticklabels()] == list("dcab")
    assert ax.lines[0].get_ydata()[0] == level
    assert (
        len({tuple(colour) for colour in ax.collections[0].get_colors()}) == tree.cut(**cut).k + 1
    )


def test_a_deep_tree():
    groups = hc.cluster(np.arange(100_000.0)[:, None] ** 2, "single", "none").cut(4)
    ax = groups.plot(ax=Figure().add_subplot())
    assert "top 40 branches of 100,000 rows" in ax.get_xlabel()
    assert groups.heatmap(figure=Figure()).axes[0].get_ylabel().startswith("100,000 rows")
    assert groups.tree.to_newick().count("(") == 99_999
    assert pickle.loads(pickle.dumps(groups)).labels.equals(groups.labels)


@pytest.mark.parametrize(
    ("rows", "cut"),
    [
        (1, {"k": 1}),
        (2, {"k": 2}),
        (12, {"height": 0, "min_size": 2}),
        (12, {"k": 2, "min_size": 3}),
    ],
)
def test_names_stay_text_in_reports_of_any_size(tmp_path, rows, cut):
    table = pd.DataFrame(
        blobs(rows), [f"{HOSTILE}{i}" for i in range(rows)], ["a", "size", HOSTILE]
    )
    groups = hc.cluster(table.assign(kind=HOSTILE), "average", "none", "gower").cut(**cut)
    groups.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    pictures = [base64.b64decode(data).decode() for data in re.findall('base64,([^"]*)', page)]
    assert len(pictures) == 2
    for text in (page, *pictures, groups._repr_html_(), groups.tree._repr_html_()):
        assert "<script" not in text
        assert "&lt;script" in text
    assert "://" not in page
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]


def test_predict_finds_the_columns_of_an_array():
    X = blobs(30) * [1, 10, 100]
    groups = hc.cluster(X, "average", "zscore", features=[2, 0, 1]).cut(3)
    assert groups.predict(X).equals(groups.labels)
    assert groups.predict(X[1]).tolist() == [1]
    table = pd.DataFrame(X, columns=list("abc"))
    groups = hc.cluster(table, "average", "zscore", features=list("cab")).cut(3)
    assert groups.predict(table.iloc[2]).to_dict() == {2: 2}
    with pytest.raises(ValueError, match="need column names"):
        groups.predict(X)


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_the_tree_has_an_index_of_its_own(metric):
    frame = pd.DataFrame(1 - np.eye(3)).rename_axis("first")
    groups = hc.cluster(frame, "average", "none", metric).cut(2)
    frame.index.name = "later"
    assert groups.labels.index.name == "first"


def test_later_edits_do_not_reach_the_tree():
    for table, metric in ((blobs(20), None), (hc.pdist(blobs(20)), "precomputed")):
        groups = hc.cluster(table, "average", "none", metric).cut(3)
        before = groups.record()
        table *= 10
        assert groups.record() == before


def test_declared_kinds_hold_everywhere():
    levels = pd.Categorical(list("abeaab"), list("abcde"), ordered=True)
    table = pd.DataFrame(
        {"rank": [1, 1, 10, 10, 100, 100], "code": [10, 20, 10, 30, 10, 7], "level": levels}
    )
    kinds = {"rank": "ordinal", "code": "nominal", "level": "ordinal"}
    groups = hc.cluster(table, "average", "none", "gower", kinds=kinds).cut(3)
    assert_allclose(groups.tree.Z, hc.linkage(table, "average", "gower", kinds=kinds))
    assert_allclose(hc.replay(groups.record(), table).tree.Z, groups.tree.Z)
    assert groups.tree.cut(1).summary()["code"].tolist() == [10]
    assert groups.predict(table).equals(groups.labels)
    with pytest.raises(ValueError, match="new level 12"):
        groups.predict(table.assign(rank=12))


def test_odd_tables():
    table = pl.DataFrame({"a": [1.0, 2, 9], "vector": np.eye(3)})
    assert hc.cluster(table, "ward", "none", features=["a"]).cut(2).labels.tolist() == [0, 0, 1]
    with pytest.raises(ValueError, match="0 and 2 is missing"):
        hc.cluster(np.ma.masked_equal([1.0, 2, 3], 2), "average", "none", "precomputed")
    with pytest.raises(ValueError, match="must be 2-D"):
        hc.cluster(np.array([1.0, 2, 3]), "average", "none")
    rare = np.c_[blobs(12), np.eye(12, 1)]
    assert (
        0
        < hc.cluster(rare, "average", "none", "seuclidean").cut(2).stability(20)["resamples"].max()
        < 20
    )


@pytest.mark.parametrize("shift", [0, -1e-15])
@pytest.mark.parametrize("drift", [-3e-15, 3e-15])
def test_a_record_that_cuts_at_a_merges_height_survives_its_last_bits(shift, drift):
    X = np.random.default_rng(0).normal(size=(50, 2))
    tree = hc.cluster(X, "ward", "none")
    groups = tree.cut(height=tree.Z[-4, 2] * (1 + shift))
    record = groups.record()
    record["cut"]["height"] *= 1 + drift
    assert hc.replay(record, X).labels.equals(groups.labels)


def test_small_refits_run_side_by_side():
    both, space = threading.Barrier(2), hc.cluster([[0], [1]], "ward", "none", workers=2)._fit.space
    assert sorted(checks._refits(space, lambda *_: both.wait(30), range(2))) == [0, 1]
