"""`cluster` on listed pairs gives the tree of their filled matrix, or says why it cannot."""

import io
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from Bio import Phylo
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal
from peak_memory import peak
from scipy import sparse
from scipy.spatial.distance import squareform
from verifier import verify

import hclust_fast as hc

NAMES = ("query", "hit", "value")
HITS = pd.DataFrame(
    [("c", "a", 0.1), ("e", "d", 0.0), ("b", "a", 0.2), ("f", "f", 0.0), ("b", "c", 0.4)],
    columns=NAMES,
)


def listed(table=HITS, method="average", **options):
    options = {"pairs": NAMES, "absent": 1} | options
    return hc.cluster(table, method, "none", "precomputed", **options)


def with_rows(*rows):
    return pd.DataFrame([*HITS.itertuples(False, None), *rows], columns=NAMES)


def random_hits(n=40, count=120):
    """With tied values and zeros, and some pairs both ways round."""
    rng = np.random.default_rng(0)
    values, (a, b) = (
        squareform(rng.integers(8, size=n * (n - 1) // 2) / 8),
        rng.integers(n, size=(2, count)),
    )
    return pd.DataFrame({"query": a * 7, "hit": b * 7, "value": values[a, b]})


def filled(hits, index, absent):
    square, (a, b) = (
        np.full((len(index),) * 2, absent),
        map(index.get_indexer, (hits["query"], hits["hit"])),
    )
    square[a, b] = square[b, a] = hits["value"]
    np.fill_diagonal(square, 0)
    return square


@pytest.mark.parametrize("method", ["single", "complete", "average", "weighted"])
@pytest.mark.parametrize("max_height", [None, 0.4])
def test_the_tree_and_its_medoids_are_those_of_the_filled_matrix(method, max_height):
    tree = listed(hits := random_hits(), method, absent=1.5, max_height=max_height)
    assert tree.index.tolist() == pd.unique(hits[["query", "hit"]].to_numpy().ravel()).tolist()
    square = filled(hits, tree.index, 1.5)
    verify(tree.Z, squareform(square), method, max_height=max_height)
    groups = tree.cut(height=0.4)
    positions = hc.medoids(square, groups.labels, "precomputed")
    assert groups.medoids().tolist() == tree.index[positions].tolist()


def in_reverse_dictionary(column):
    levels = sorted({*column, "unused"}, reverse=True)
    return pa.DictionaryArray.from_arrays([levels.index(each) for each in column], levels)


CODED = pa.table(
    {name: in_reverse_dictionary(HITS[name]) for name in NAMES[:2]} | {"value": HITS["value"]}
)


@pytest.mark.parametrize(
    "table",
    [
        HITS.astype(object),
        HITS.astype({"query": "category"}),
        HITS.to_dict("list"),
        HITS.assign(other="x")[["value", "other", "hit", "query"]].set_axis(list("vwxyz")),
        pl.DataFrame(HITS.to_dict("list")).cast({"hit": pl.Categorical}),
        pa.table(HITS),
        CODED,
        CODED.to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
def test_items_are_numbered_row_by_row_in_any_kind_of_table(table):
    tree = listed(table)
    assert tree.index.tolist() == list("caedbf")
    assert_allclose(tree.Z[:, 2], [0, 0.1, 0.3, 1, 1])
    assert pickle.loads(pickle.dumps(tree)).cut(height=0.5).medoids().tolist() == ["a", "e", "f"]


def test_long_integers_of_two_types_stay_apart():
    big = 2**62
    hits = {"query": np.array([big, big + 1]), "hit": np.array([2**63 + 1, big + 2], np.uint64)}
    assert listed(hits | {"value": [0.1, 0.2]}).index.tolist() == [big, 2**63 + 1, big + 1, big + 2]


@pytest.mark.parametrize("form", ["coo", "csr", "csc", "dok"])
def test_a_sparse_matrix_lists_pairs_with_its_zeros(form):
    G = sparse.coo_array(([0.0, 0.25, 0.5], ([0, 3, 2], [1, 2, 1])), (5, 5)).asformat(form)
    groups = listed(G, "single", pairs=None).cut(height=0.3)
    assert_array_equal(groups.tree.Z, hc.linkage(G, "single", "precomputed", absent=1))
    assert hc.replay(groups.record(), G).labels.tolist() == [0, 0, 1, 1, 2]
    G *= 0.1
    assert groups.without([4]).groups.labels.tolist() == [0, 0, 1, 1, -1]


@pytest.mark.parametrize(("how", "height"), [("mean", 15), ("min", 10), ("max", 20)])
def test_similarities_in_both_directions(how, height):
    rows = [("a", "a", 100), ("a", "b", 90), ("c", "c", None), ("b", "a", 80)]
    tree = listed(pd.DataFrame(rows, columns=NAMES), similarity=100, symmetrize=how, absent=50)
    assert tree.Z[:, 2].tolist() == [height, 50]


def test_a_list_of_every_pair_needs_no_absent_and_serves_every_linkage():
    y, (a, b) = hc.pdist(np.random.default_rng(0).random((6, 2))), np.triu_indices(6, 1)
    tree = listed({"query": a, "hit": b, "value": y}, "ward", absent=None)
    assert_array_equal(tree.Z, hc.linkage(y, "ward"))
    assert (
        hc.replay(tree.cut(2).record(), {"query": a, "hit": b, "value": y}).scores()["silhouette"]
        > 0
    )


@pytest.mark.parametrize(
    ("table", "options", "words"),
    [
        (HITS, {"absent": None}, "not all 15 pairs of the 6 items are listed; pass absent="),
        (HITS, {"absent": 0.3}, "distance of 'c' and 'b' is 0.4, but absent=0.3"),
        (HITS, {"absent": -1}, "absent= must be a distance"),
        (HITS, {"method": "ward"}, "listed pairs serve single, complete, average, weighted"),
        (HITS, {"pairs": None}, "name their three columns in pairs="),
        (HITS, {"pairs": None, "absent": None}, "if it lists pairs, name their columns"),
        (HITS, {"pairs": ("query", "hit")}, "three different columns"),
        (HITS, {"pairs": ("query", "hits", "value")}, "'hits', which is not.*'hit'"),
        (HITS, {"optimal_ordering": True}, "order.*listed pairs|listed pairs.*order"),
        (HITS, {"features": ["value"]}, "distances have no features"),
        (HITS[:0], {}, "has no rows"),
        (HITS.assign(hit=range(5)), {}, "one holds numbers and the other text"),
        (with_rows(("a", "c", 0.3)), {}, "'c' and 'a' is listed as 0.1 and as 0.3; pass symm"),
        (with_rows(("a", "d", None)), {}, "'a' and 'd' is missing"),
        (with_rows(("a", "c", None)), {"symmetrize": "min"}, "'c' and 'a' is missing"),
        (with_rows(("a", "c", -1)), {"symmetrize": "max"}, "'c' and 'a' is negative"),
        (with_rows(("a", "a", 1)), {}, "'a' to itself is 1, not 0; .* similarity=1"),
        (with_rows(("a", None, 0.5)), {}, "column 'hit', row 5 names no item"),
        (with_rows(("a", "d", "far")), {}, "column 'value', row 5 holds 'far'"),
        (sparse.eye_array(3, format="csr"), {}, "a sparse matrix needs only absent="),
    ],
)
def test_a_fault_is_named(table, options, words):
    with pytest.raises((ValueError, TypeError), match=words):
        listed(table, **options)


def test_pairs_need_the_metric_precomputed():
    with pytest.raises(ValueError, match="pairs= and absent= need metric='precomputed'"):
        hc.cluster(HITS, "single", "none", pairs=NAMES, absent=1)


def test_what_needs_features_or_every_distance_says_so():
    groups = listed().cut(height=0.5)
    tree = groups.tree
    for call in (
        groups.scores,
        groups.heatmap,
        tree.suggest_k,
        tree.cophenetic_correlation,
        tree.feature_shares,
    ):
        with pytest.raises(ValueError, match="cannot be had from listed pairs"):
            call()
    with pytest.raises(ValueError, match="predict needs a tree of features"):
        groups.predict([[0.1]])


@pytest.mark.parametrize("absent", [1, np.inf])
def test_a_record_replays_and_refuses_other_pairs(absent):
    groups = listed(absent=absent).cut(height=0.25)
    record = json.loads(json.dumps(groups.without(["d"]).groups.record(), allow_nan=False))
    assert hc.replay(record, pa.table(HITS)).labels.tolist() == [0, 0, 1, -1, 2, 3]
    for other in (
        HITS.assign(value=HITS["value"] / 2),
        HITS.assign(hit=list("adcfa")),
        HITS[["hit"]],
    ):
        with pytest.raises(ValueError, match="not the recorded data"):
            hc.replay(record, other)


def test_the_checks_are_those_of_the_filled_matrix():
    hits = random_hits().query("query < hit").drop_duplicates(["query", "hit"])
    hits["value"] = np.random.default_rng(1).random(len(hits))
    ours = listed(hits, max_height=0.6).cut(height=0.6)
    index = ours.tree.index
    square = pd.DataFrame(filled(hits, index, 1.0), index, index)
    dense = hc.cluster(square, "average", "none", "precomputed", max_height=0.6).cut(height=0.6)
    assert_series_equal(ours.labels, dense.labels)
    assert_frame_equal(ours.stability(5), dense.stability(5))
    assert_frame_equal(ours.influence(), dense.influence())
    assert_frame_equal(ours.sensitivity(), dense.sensitivity())


def test_newick_plots_and_the_report_show_the_separate_trees(tmp_path):
    texts = (listed(absent=absent).to_newick() for absent in (1, np.inf))
    whole, forest = (list(Phylo.parse(io.StringIO(text), "newick")) for text in texts)
    assert [each.count_terminals() for each in whole] == [6]
    assert sorted(each.count_terminals() for each in forest) == [1, 2, 3]
    groups = listed().cut(height=0.25)
    assert groups.plot(ax=Figure().add_subplot()).get_xlabel() == "6 rows in 3 trees"
    groups.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "1 for a pair that is not listed" in page
    assert "<th>0</th><td>2</td><td>c</td>" in page
    assert "No score can be had from listed pairs" in page


def test_a_large_tree_is_drawn_by_its_largest_clusters():
    values = np.where(np.arange(900) % 3 == 2, 0.9, 0.1)
    groups = listed({"query": range(900), "hit": range(1, 901), "value": values}).cut(height=0.6)
    words = groups.plot(ax=Figure().add_subplot()).get_xlabel()
    assert words.startswith("123 rows in the largest 41 of 301 trees")


def test_memory_follows_the_pairs():
    n = 30_000
    chain = pd.DataFrame({"query": range(n), "hit": range(1, n + 1), "value": 0.5})

    def job():
        groups = listed(chain, "single", symmetrize="mean").cut(height=0.5)
        assert groups.medoids().tolist() == [1]
        assert hc.replay(groups.record(), chain).k == 1

    assert peak(job) < 1000 * n


def test_long_integers_beside_floats_stay_apart():
    big = 2**60
    hits = {"query": [big, big + 1, 2], "hit": [1.0, 2.0, 1.0], "value": [0.1, 0.2, 0.3]}
    assert listed(hits).index.tolist() == [big, 1, big + 1, 2]


def test_a_cut_does_not_join_unrelated_items_in_silence():
    table = pd.DataFrame([("x", "y", 0.1), ("z", "w", 0.2), ("u", "v", 0.3)], columns=NAMES)
    with pytest.warns(UserWarning, match="leave 3 separate trees"):
        assert listed(table, absent=1).cut(2).k == 2
    with pytest.raises(ValueError, match="infinitely far apart, so there is no cut at k = 2"):
        listed(table, absent=np.inf).cut(2)
    assert listed(table, absent=np.inf).cut(3).labels.tolist() == [0, 0, 1, 1, 2, 2]
