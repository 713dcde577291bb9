"""What heat maps and dendrograms show, read back from their Axes and their pixels."""

import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import dendrogram as scipys_dendrogram
from scipy.optimize import isotonic_regression
from scipy.spatial.distance import pdist

import hclust_fast as hc
from hclust_fast._analysis.plots.canvas import spread

X = np.random.default_rng(0).normal(size=(12, 5)) + 5 * np.arange(12)[:, None]
TABLE = pd.DataFrame(X, [f"g{row}" for row in range(12)], list("abcde"))
NOTES = pd.DataFrame({"site": list("nnssee" * 2), "depth": np.arange(12.0)}, TABLE.index)
TREE = hc.cluster(TABLE, "average", "none", "correlation")
FORMULA = r"$\nothing{$ & <b>"


def parts(clustered, size=(7, 5), **options):
    """The Axes of a drawn heat map, by their labels."""
    figure = clustered.heatmap(figure=Figure(size), **options)
    FigureCanvasAgg(figure).draw()
    return {ax.get_label(): ax for ax in figure.axes}


def texts(artist):
    return [text.get_text() for text in artist.findobj(Text) if text.get_text()]


def names(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def colour_at(ax, x, y):
    pixels = np.asarray(ax.figure.canvas.buffer_rgba())
    across, up = ax.transData.transform((x, y))
    return pixels[int(len(pixels) - up), int(across), :3].tolist()


def test_rows_under_correlation_are_standardised_and_in_order():
    cells = parts(TREE)["cells"]
    rows, columns = TREE.order.tolist(), TREE.column_tree().order.tolist()
    assert (names(cells.yaxis), names(cells.xaxis)) == (rows, columns)
    assert_allclose(cells.images[0].values, hc.scale(TABLE.loc[rows, columns].T, "zscore").T)


def test_names_tracks_branches_and_cells_line_up_across_gaps():
    groups, colours = TREE.cut(3), {"n": "red", "s": "lime", "e": "blue"}
    flags = (TABLE > 27).astype(float)
    found = parts(
        groups, values=flags[::-1], columns=TREE.column_tree().cut(2), cmap=["black", "yellow"],
        row_annotations=NOTES[::-1], annotation_colors={"site": colours},
    )  # fmt: skip
    cells = found["cells"]
    for row, y in zip(names(cells.yaxis), cells.get_yticks(), strict=True):
        expected = [255 * (NOTES.loc[row, "site"] == site) for site in "nse"]
        assert colour_at(found["row track site"], 0.5, y) == expected
        for column, x in zip(names(cells.xaxis), cells.get_xticks(), strict=True):
            assert colour_at(cells, x, y)[0] == 255 * flags.loc[row, column]
    ends = np.concatenate(found["row tree"].collections[0].get_segments())
    assert_allclose(np.sort(ends[ends[:, 0] == 0, 1]), cells.get_yticks())
    labels = groups.labels[TREE.order]
    assert_array_equal(np.diff(cells.get_yticks()) > 1.001, np.diff(labels) != 0)
    assert texts(found["row clusters"]) == [str(label) for label in labels.unique()]
    assert texts(found["legends"]) == ["site", "e", "n", "s", "depth", "0", "11"]


def test_many_rows_have_equal_heights_and_are_averaged():
    x = np.append(np.arange(15_000), 1e6 + np.arange(5000))[:, None]
    tree = hc.cluster(x + np.random.default_rng(0).random(x.shape), "ward", "none")
    odd = pd.Series(np.arange(20_000) % 2, tree.order)
    values = pd.DataFrame({"far": x[:, 0] >= 1e6, "odd": odd.sort_index()})
    image = parts(tree, values=values, columns=False, cmap="gray", limits=(0, 1))["cells"].images[0]
    far, odd = image.get_array()[:, [0, -1], 0].T / 255
    assert far.mean() == pytest.approx(0.25, abs=0.005)
    assert_allclose(odd, 0.5, atol=0.02)


def test_a_cluster_of_one_row_is_numbered_and_a_chosen_row_is_named():
    groups = hc.cluster(np.append(np.arange(3000) ** 0.5, 999)[:, None], "single", "none").cut(2)
    found = parts(groups, row_labels={3000: "outlier", 5: "five", 6: "six"})
    assert texts(found["row clusters"]) == ["1", "0"]
    assert sorted(names(found["cells"].yaxis)) == ["five", "outlier", "six"]
    boxes = [label.get_window_extent() for label in found["cells"].get_yticklabels()]
    assert np.diff([box.y0 for box in boxes]).max() < -0.8 * boxes[0].height
    assert "cluster" in texts(parts(groups.tree.cut(100))["legends"])


def test_spreading_moves_names_least():
    places = np.sort(np.random.default_rng(0).uniform(30, 50, 20))
    expected = isotonic_regression(places - np.arange(20)).x + np.arange(20)
    assert_allclose(spread(places, 1, 100), expected)
    assert_allclose(spread(np.zeros(3), 1, 100), [0.5, 1.5, 2.5])


def test_given_distances_draw_their_matrix():
    tree = hc.cluster(pdist(X), "average", "none", "precomputed")
    found = parts(tree.cut(2))
    assert_allclose(found["cells"].images[0].values, tree.distances().loc[tree.order, tree.order])
    assert texts(found["column clusters"]) == texts(found["row clusters"])
    assert_allclose(parts(tree, values=X)["cells"].images[0].values, X[tree.order])


def test_categories_and_missing_values_are_shown():
    table = NOTES.assign(depth=NOTES["depth"].mask(NOTES["depth"] == 3))
    tree = hc.cluster(table, "average", "none", "gower", missing="pairwise")
    assert texts(parts(tree)["legends"]) == ["missing", "site", "e", "n", "s"]
    alone = hc.cluster(NOTES[["site"]], "average", "none", "gower")
    assert texts(parts(alone)["legends"]) == ["site", "e", "n", "s"]
    assert texts(parts(TREE, row_annotations=NOTES["site"][:2])["legends"]) == [
        "site",
        "n",
        "missing",
    ]
    many = hc.cluster(np.arange(30.0)[:, None], "single", "none")
    found = parts(many, row_annotations={"name": [f"n{row}" for row in range(30)]})
    assert texts(found["legends"])[-1] == "14 others"


def test_dropped_rows_may_be_in_an_array_or_not():
    tree = hc.cluster(TABLE.mask(X[2, 0] == X), "average", "none", missing="drop")
    for values in (X, np.delete(X, 2, axis=0)):
        found = parts(tree, values=values, columns=False, row_annotations=values[:, 1])
        assert_allclose(found["cells"].images[0].values, TABLE.loc[tree.order])
        assert_allclose(
            found["row track annotation"].images[0].values[:, 0], TABLE["b"][tree.order]
        )


def test_columns_without_a_tree_keep_their_order_and_say_so():
    cells = parts(hc.cluster(TABLE.assign(f=1.0), "average", "none", "correlation"))["cells"]
    assert names(cells.xaxis) == list("abcdef")
    assert "table's order" in cells.get_xlabel()


@pytest.mark.parametrize("kind", ["heatmap", "plot"])
def test_text_stays_text(kind):
    table = TABLE.rename(index={"g0": FORMULA + "r"}, columns={"a": FORMULA + "c"})
    notes = {FORMULA + "t": [FORMULA + "l"] * 12}
    groups = hc.cluster(table, "ward", "none").cut(2)
    if kind == "plot":
        figure, ends = groups.plot(annotations=notes, orientation="left").figure, "rtl"
    else:
        figure, ends = groups.heatmap(row_annotations=notes), "rctl"
    figure.savefig(svg := io.BytesIO(), format="svg")
    figure.savefig(pdf := io.BytesIO(), format="pdf")
    pyplot.close(figure)
    assert {FORMULA + end for end in ends} <= set(ElementTree.fromstring(svg.getvalue()).itertext())
    assert b"/FontFile2" in pdf.getvalue()
    assert b"/Type3" not in pdf.getvalue()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"columns": ["a"]}, "columns must be a Tree, Groups or False"),
        ({"columns": TREE}, "has none such as 'g0'"),
        ({"values": TABLE[1:]}, "values lacks the row 'g0'"),
        ({"values": TABLE[["a"]]}, "lacks the column 'b'; to draw other columns"),
        ({"values": NOTES, "columns": False}, "its column 'site' holds"),
        ({"values": TABLE * np.inf}, "infinite in column 'a'"),
        ({"row_annotations": NOTES.reset_index()}, "has none such as 'g0'; it starts with 0"),
        ({"row_annotations": NOTES.iloc[[0, 0]]}, "has 'g0' twice"),
        ({"row_annotations": "site"}, "must be a table"),
        ({"column_annotations": {"x": [1, 2]}}, "needs 5 rows, not 2"),
        ({"row_annotations": NOTES, "annotation_colors": {"sight": {}}}, "'sight'.*site"),
        ({"row_annotations": NOTES, "annotation_colors": {"site": {"n": "?"}}}, "not a colour"),
        ({"limits": (2, 1)}, "the lower first"),
        ({"cmap": "plaid"}, "neither a colour map"),
        ({"row_labels": ["g99"]}, "names 'g99'"),
        ({"row_labels": "g1"}, "must be a list"),
    ],
)
def test_refusals(options, words):
    with pytest.raises((ValueError, TypeError), match=words):
        TREE.heatmap(figure=Figure(), **options)


@pytest.mark.parametrize("orientation", ["top", "left", "right"])
def test_a_dendrogram_faces_as_scipys_does(orientation):
    ax, theirs = Figure().subplots(2)
    colours = {"site": {"n": "red", "s": "blue", "e": "blue"}}
    TREE.plot(3, ax=ax, orientation=orientation, annotations=NOTES, annotation_colors=colours)
    scipys_dendrogram(TREE.Z, ax=theirs, orientation=orientation)
    assert ax.xaxis_inverted() == theirs.xaxis_inverted()
    assert names(ax.xaxis if orientation == "top" else ax.yaxis) == TREE.order.tolist()
    is_red = ax.collections[1].get_array().reshape(12, 4)[:, 0]
    assert_array_equal(is_red, NOTES["site"][TREE.order] == "n")


def test_a_dendrogram_names_its_rows_where_they_fit():
    tree = hc.cluster(np.arange(120.0)[:, None] ** 2, "ward", "none")
    counts = [len(tree.plot(ax=Figure((wide, 3)).add_subplot()).get_xticks()) for wide in (5, 14)]
    assert counts == [0, 120]


@pytest.mark.parametrize("max_height", [None, 0.002])
def test_texts_stand_at_their_merges(max_height):
    points = np.random.default_rng(0).random((900, 1))
    tree = hc.cluster(points, "complete", "none", max_height=max_height)
    heights = tree.merges()["height"]
    ax = Figure().add_subplot()
    tree.plot(ax=ax, orientation="right", support=heights.index.to_series() / 100)
    *texts, _key = ax.texts
    assert len(texts) > 30
    assert [text.xy[0] for text in texts] == [heights[int(text.get_text())] for text in texts]
