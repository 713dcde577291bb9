"""What `cluster`, `linkage` and the estimator take their input to be."""

import datetime as dt
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

import hclust_fast as hc
from hclust_fast.sklearn import AgglomerativeClustering

X = np.random.default_rng(0).random((8, 3))
D = squareform(pdist(X))
NAMES = list("abcdefgh")
VISITS = [2, 4, 2, 4, 2, 4]
IS_UPPER, IS_DIAGONAL = ~np.tri(8, dtype=bool), np.eye(8, dtype=bool)


def named(square):
    return pd.DataFrame(square, NAMES, NAMES)


def given(table, **options):
    return hc.cluster(table, "average", "none", "precomputed", **options)


@pytest.mark.parametrize(
    "name",
    ["CustomerID", "customerId", "customer_id", "ID", "Sample.ID", "IDNumber", "userid", "OTU IDs",
     "uuid", "Unnamed: 0", "index"],
)  # fmt: skip
def test_a_column_named_like_an_id(name):
    table = pd.DataFrame({name: [7, 3, 90, 12, 5, 6], "visits": VISITS})
    for metric in (None, "gower"):
        with pytest.raises(ValueError, match=r"set_index.*exclude=.*features="):
            hc.cluster(table, "average", "none", metric)
    for options in ({"exclude": name}, {"exclude": [name]}, {"features": ["visits"]}):
        groups = hc.cluster(table, "average", "none", **options).cut(2)
        assert groups.labels.tolist() == groups.predict(table).tolist() == [0, 1] * 3
    hc.cluster(table, "average", "none", features=[name, "visits"])


@pytest.mark.parametrize("name", ["lipid", "VALID", "Acid", "width", "idée", "IDH1", "ID2", "grid"])
def test_names_that_are_no_ids(name):
    hc.cluster({name: [7, 3, 90, 12, 5, 6], "visits": VISITS}, "average", "none")


def test_a_column_that_counts_the_rows():
    for first in (0, 1, 1001):
        table = pd.DataFrame({"no": np.arange(6) + first, "visits": VISITS})
        with pytest.raises(ValueError, match="'no' only counts the rows"):
            hc.cluster(table, "average", "none")
        hc.cluster(table.to_numpy(), "average", "none")
        hc.cluster(table.set_axis(NAMES[:6]), "average", "none")
        hc.cluster(table[["visits", "no"]], "average", "none")
        hc.cluster(pl.DataFrame(table.to_numpy()), "average", "none")
    hc.cluster({"age": range(23, 29), "pipe_id": np.arange(6) / 4}, "average", "none")


SQUARES = {
    "correlations": np.corrcoef(X),
    "covariances": np.cov(X),
    "identities": 100 - D * (1 + 0.05 * IS_UPPER),
    "upper": np.triu(D),
    "lower": np.where(IS_UPPER, np.nan, D),
    "lower similarities": np.tril(1 - D / 2),
    "asymmetric": D * (1 + 0.1 * IS_UPPER),
    "one way is uphill": D * (1 + 2 * IS_UPPER),
    "no diagonal": np.where(IS_DIAGONAL, np.nan, D),
    "correlations without a diagonal": np.corrcoef(X) - np.eye(8),
}


@pytest.mark.parametrize("case", SQUARES)
@pytest.mark.parametrize("size", [4, 8])
def test_a_square_that_may_be_distances(case, size):
    square = SQUARES[case][:size, :size]
    for call in (hc.linkage, hc.plan, lambda y: hc.cluster(y, "ward", "zscore", missing="drop")):
        with pytest.raises(ValueError, match="looks like a distance matrix"):
            call(square)
    hc.linkage(np.nan_to_num(square), metric="euclidean")


def test_sparse_similarities():
    with pytest.raises(ValueError, match="looks like a distance matrix"):
        hc.linkage(sparse.csr_array(np.corrcoef(X)))
    hc.linkage(sparse.eye_array(300))


def test_rows_named_after_the_columns():
    frame = named(np.random.default_rng(1).random((8, 8)))
    with pytest.raises(ValueError, match="looks like a distance matrix"):
        hc.linkage(frame[NAMES[::-1]])
    with_names = frame.reset_index()
    for table, exclude in ((frame, None), (with_names, None), (with_names, "index")):
        with pytest.raises(ValueError, match="looks like a distance matrix"):
            hc.cluster(table, "average", "none", exclude=exclude)
    with pytest.raises(ValueError, match="looks like a distance matrix"):
        hc.linkage(frame.iloc[1:, :-1])
    hc.cluster(frame, "average", "none", "euclidean")
    hc.cluster(pd.DataFrame(X.T).iloc[[2, 0, 1]], "average", "none")


@pytest.mark.parametrize("size", [2, 3, 5, 8, 40, 400])
def test_ordinary_square_observations_pass(size):
    rng, shape = np.random.default_rng(size), (size, size)
    tables = [rng.normal(size=shape), rng.normal(100, 1, shape), np.eye(size), np.ones(shape)]
    tables += [
        np.arange(size**2).reshape(shape),
        rng.normal(size=shape) * 10.0 ** (np.arange(size) % 9),
    ]
    if size >= 8:
        tables += [rng.integers(1, 6, shape), rng.random(shape) < 0.5, rng.poisson(0.3, shape)]
    for table in tables:
        hc.plan(table)
        hc.cluster(pd.DataFrame(table), "average", "none")


@pytest.mark.parametrize("top", [None, 100])
@pytest.mark.parametrize("blank", [0, np.nan])
def test_any_form_of_the_same_distances(top, blank):
    full, expected = D if top is None else top - D, hc.linkage(pdist(X), "average")
    assert_allclose(given(squareform(full, checks=False), similarity=top).Z, expected)
    for is_blank in (IS_UPPER, IS_UPPER.T, IS_DIAGONAL, ~IS_UPPER, ~IS_UPPER.T):
        square = np.where(is_blank, blank, full)
        frame, before = named(square), square.copy()
        with_names = frame.reset_index()
        for table in (
            square, frame, frame[NAMES[::-1]], frame.map(lambda v: v if v == v else ""),
            frame.convert_dtypes(), with_names, pl.from_pandas(with_names), pa.table(with_names),
        ):  # fmt: skip
            tree = given(table, similarity=top)
            assert_allclose(tree.Z, expected)
            assert table is square or tree.index.tolist() == NAMES
        assert_array_equal(square, before)


@pytest.mark.parametrize(("how", "factor"), [("mean", 1.5), ("min", 1), ("max", 2)])
def test_symmetrize_combines_distances(how, factor):
    square, expected = D * (1 + IS_UPPER), hc.linkage(pdist(X) * factor, "average")
    assert_allclose(given(square, symmetrize=how).Z, expected)
    assert_allclose(given(5 - square, similarity=5, symmetrize=how).Z, expected)


@pytest.mark.parametrize(
    ("square", "options", "message"),
    [
        (D * (1 + IS_UPPER), {}, "from 'a' to 'b'.*symmetrize='mean'"),
        (1 - D / 2, {}, "'a' to itself is 1, not 0.*similarity=1"),
        (1 - D / 2, {"similarity": 100}, "'a' to itself is 1, not 100"),
        (1 + D, {"similarity": 1}, "'a' and 'b' is .* above similarity=1"),
        (-D, {}, "'a' and 'b' is negative"),
        (np.where(D[1, 2] == D, np.nan, D), {}, "'b' and 'c' is missing"),
        (np.where(D[1, 2] == D, np.nan, np.tril(D)) * np.tri(8), {}, "'b' and 'c' is missing"),
        (D, {"symmetrize": "meen"}, "did you mean 'mean'"),
        (D, {"similarity": True}, "similarity= must be"),
    ],
)
def test_bad_distances_are_named_by_label(square, options, message):
    with pytest.raises(ValueError, match=message) as caught:
        given(named(square), **options)
    assert "numpy" not in str(caught.value)


LEVELS, SIZES = ["XS", "S", "M", "L", "XL"], ["M", "XS", "XL", None, "S", "XS"]


def ordered_tables(sizes):
    frame = pd.DataFrame({"size": pd.Categorical(sizes, LEVELS, ordered=True), "x": 1.5})
    arrow = pa.Table.from_pandas(frame)
    return [
        frame, arrow, pa.concat_tables([arrow[:1], arrow[1:]]),
        arrow.to_pandas(types_mapper=pd.ArrowDtype),
        pl.DataFrame({"size": pl.Series(sizes, dtype=pl.Enum(LEVELS)), "x": 1.5}),
    ]  # fmt: skip


@pytest.mark.parametrize("form", range(5))
def test_ordered_categories_are_ordinal(form):
    table, new = ordered_tables(SIZES)[form], ordered_tables(["XL", "S"])[form]
    y = hc.pdist(np.c_[[2, 0, 4, np.nan, 1, 0], np.ones(6)], "gower")
    Z = hc.linkage(y, "complete")
    assert_allclose(hc.pdist(table, "gower"), y)
    assert_allclose(hc.linkage(table, "complete", "gower"), Z)
    assert_allclose(hc.cluster(table, "complete", "none", "gower", missing="pairwise").Z, Z)
    model = AgglomerativeClustering(linkage="complete", metric="gower")
    assert_allclose(model.fit(table).linkage_matrix_, Z)
    known, new = ordered_tables(["XS", "XL"])[form], ordered_tables(["L", "S"])[form]
    assert model.fit(known).predict(new).tolist() == [1, 0]
    assert hc.cluster(known, "single", "none", "gower").cut(2).predict(new).tolist() == [1, 0]


def dated_tables():
    days = pd.Series(pd.date_range("2020-01-01", periods=4))
    spans = days - days[0]
    for column in (
        days, days.dt.tz_localize("UTC"), days.dt.date, days.dt.time, days.dt.to_period("D"), spans,
        spans.astype(object), days.astype("timestamp[s][pyarrow]"),
        [*days.dt.date[:3], dt.datetime(2021, 1, 1)],
    ):  # fmt: skip
        yield pd.DataFrame({"when": column, "x": [1, 5, 2, 9]})
    yield pd.DataFrame({"when": [*days.dt.date[:3], "unknown"], "x": [1, 5, 2, 9]})
    for column in (days, days.dt.date, spans):
        arrow = pa.table({"when": column, "x": [1, 5, 2, 9]})
        yield from (arrow, pl.from_arrow(arrow))
    yield from (days.to_numpy("M8[ns]")[:, None], [[day, 1.0] for day in days.to_numpy()])


@pytest.mark.parametrize("table", list(dated_tables()))
@pytest.mark.parametrize("metric", ["euclidean", "gower", "hamming", lambda u, v: 1.0])
def test_dates_are_refused(table, metric):
    for call in (
        lambda: hc.pdist(table, metric),
        lambda: hc.linkage(table, "average", metric),
        lambda: hc.cluster(table, "average", "none", metric),
        lambda: AgglomerativeClustering(linkage="average", metric=metric).fit(table),
    ):
        with pytest.raises(TypeError, match="holds dates, times or durations"):
            call()


@pytest.mark.parametrize(
    ("alias", "name"), [("chebychev", "chebyshev"), ("cos", "cosine"), ("E", "euclidean")]
)
def test_an_alias_is_the_full_name(alias, name):
    short, full = (
        hc.cluster(X, method, "none", metric, feature_weights=[100, 1, 1]).cut(2)
        for method, metric in (("UPGMA", alias), ("average", name))
    )
    assert_array_equal(short.tree.Z, full.tree.Z)
    assert short.scores().equals(full.scores())
    assert short.record() == full.record()


@pytest.mark.parametrize(
    ("table", "scale", "metric", "transform"),
    [
        (X, "zscore", "jacc", None),
        (X, "range", "js", None),
        *((X, scale, "braycurtis", None) for scale in ("center", "zscore", "robust")),
        (X - 0.5, "none", "braycurtis", None),
        (X, "none", "braycurtis", "log"),
    ],
)
def test_a_scaling_that_the_metric_cannot_read(table, scale, metric, transform):
    with pytest.raises(ValueError, match="pass scale="):
        hc.cluster(table, "average", scale, metric, transform=transform)


def test_sensitivity_tries_only_what_cluster_allows():
    counts = hc.cluster(X, "average", "none", "braycurtis").cut(2).sensitivity()
    assert counts.loc["scale"].index.tolist() == ["range"]
    signed = hc.cluster(X - 0.5, "average", "range", "braycurtis").cut(2).sensitivity()
    assert "scale" not in signed.index


def test_optimal_ordering(tmp_path):
    tree = hc.cluster(X, "ward", "none", optimal_ordering=True)
    assert_array_equal(tree.Z, hc.linkage(X, "ward", optimal_ordering=True))
    assert_allclose(tree.suggest_k(), hc.cluster(X, "ward", "none").suggest_k())
    tree.plot(2, ax=Figure().add_subplot())
    tree.cut(2).report(tmp_path / "report.html")
    assert_array_equal(hc.replay(tree.cut(2).record(), X).tree.Z, tree.Z)


@pytest.mark.parametrize("keyword", ["weights", "connectivity", "algorithm", "preserve_input"])
def test_no_other_keyword_of_linkage_slips_through(keyword):
    with pytest.raises(TypeError, match=f"unexpected argument '{keyword}'"):
        hc.cluster(X, "ward", "none", **{keyword: None})


def test_float32_noise_in_float64_distances():
    assert hc.linkage([-3e-8, 0.5, 0.5])[:, 2].tolist() == [0, 0.5]
    rows = np.random.default_rng(0).normal(size=(100, 300)).astype(np.float32).repeat(2, 0)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    square = (1 - rows @ rows.T).astype(np.float64)
    assert square.min() < 0
    assert hc.linkage(square, "average", "precomputed")[:, 2].min() == 0
    for y in ([-1e-5, 0.5, 0.5], [-0.5, 1e6, 1e6], [-3e-8, 1e-7, 2e-7]):
        with pytest.raises(ValueError, match="negative"):
            hc.linkage(y)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.table])
def test_a_frames_conversion_is_lean_and_counted(library):
    frame = pd.DataFrame(np.random.default_rng(0).random((20_000, 49))).add_prefix("x")
    frame["flag"] = frame["x0"] > 0.5
    array, table = np.ascontiguousarray(frame.to_numpy(float)), library(frame)
    plain = hc.plan(array, "ward", workers=1).memory
    tracemalloc.start()
    try:
        with pytest.raises(MemoryError, match="as one array"):
            hc.linkage(table, "ward", max_memory="5MB")
        assert tracemalloc.get_traced_memory()[1] < 5e6
        assert hc.plan(table, "ward", workers=1).memory == plain + array.nbytes
        assert tracemalloc.get_traced_memory()[1] < 1.2 * array.nbytes
    finally:
        tracemalloc.stop()
    assert_array_equal(hc.pdist(table[:700]), hc.pdist(array[:700]))


@pytest.mark.parametrize(
    ("options", "nearest"),
    [
        ({"method": "avrage"}, "average"),
        ({"metric": "euclidian"}, "euclidean"),
        ({"metric": "precomputd"}, "precomputed"),
        ({"scale": "z-score"}, "zscore"),
        ({"transform": "squrt"}, "sqrt"),
        ({"missing": "dorp"}, "drop"),
        ({"features": ["Gene17"]}, "gene17"),
        ({"exclude": ["gene 17"]}, "gene17"),
        ({"metric": "gower", "kinds": {"gene1": "ordnal"}}, "ordinal"),
    ],
)
def test_the_nearest_name_is_suggested(options, nearest):
    table = pd.DataFrame(np.tile(X, 100)).add_prefix("gene")
    with pytest.raises(ValueError, match=f"^.{{,90}}did you mean '{nearest}'"):
        hc.cluster(table, **{"method": "average", "scale": "none", **options})
