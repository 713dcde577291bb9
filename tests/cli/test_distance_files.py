"""Distances and similarities, in the files in which people keep them."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from commands import CHOICES, read, rows_of, save
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import squareform

import hclust_fast as hc
from hclust_fast._cli.main import main

NAMES = ["Mus", "Rattus", "Homo", "Pan", "Bos"]
CONDENSED = np.array([2, 9, 8.5, 7, 9.5, 8, 7.5, 1, 6, 6.5])
SQUARE = pd.DataFrame(squareform(CONDENSED), NAMES, NAMES)
IS_LOWER = np.tri(5, k=-1, dtype=bool)


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(content, *options, name="in.csv"):
        save(content, name)
        return main([name, *CHOICES, "-k", "2", *options]), capsys.readouterr().err

    return command


def phylip(columns, form="{:<10}", per_line=99, names=NAMES):
    lines = ["    5"]
    for i, name in enumerate(names):
        values = [f"{value:.4f}" for value in SQUARE.to_numpy()[i, columns(i)]]
        parts = (" ".join(values[at : at + per_line]) for at in range(0, len(values), per_line))
        lines.append(form.format(name) + "\n  ".join(parts))
    return "\r\n".join(lines) + "\r\n"


FORMS = {
    "square.csv": SQUARE.to_csv,
    "corner.csv": SQUARE.rename_axis("species").to_csv,
    "corner.parquet": SQUARE.rename_axis("species").reset_index().to_parquet,
    "r.txt": SQUARE.to_csv(sep="\t", index_label=False),
    "lower.csv": SQUARE.where(IS_LOWER).to_csv,
    "upper.csv": SQUARE.where(IS_LOWER.T, 0).to_csv,
    "upper.xlsx": SQUARE.where(IS_LOWER.T).to_excel,
    "lower.xlsx": SQUARE.where(IS_LOWER).rename_axis("species").to_excel,
    "ragged.csv": re.sub(",+\n", "\n", SQUARE.where(IS_LOWER).to_csv(lineterminator="\n")),
    "hollow.csv": SQUARE.mask(np.eye(5, dtype=bool)).to_csv,
    "shuffled.csv": SQUARE[NAMES[::-1]].to_csv,
}


@pytest.mark.parametrize("name", FORMS)
def test_tables_of_distances(run, name):
    status, notes = run(FORMS[name], "--metric", "precomputed", name=name)
    assert status == 0, notes
    assert_allclose(np.load("out/linkage.npy"), hc.linkage(CONDENSED, "average"))
    assert [row[0] for row in rows_of("labels.csv")[1:]] == NAMES


@pytest.mark.parametrize("name", [name for name in FORMS if name != "ragged.csv"])
def test_without_a_metric_they_are_refused(run, name):
    status, error = run(FORMS[name], name=name)
    assert (status, error.count("\n")) == (1, 1)
    assert "--metric precomputed" in error


@pytest.mark.parametrize("labels", [range(5), range(1, 6), range(101, 106)])
@pytest.mark.parametrize("corner", [None, "item"])
def test_numbers_as_names(run, labels, corner):
    table = pd.DataFrame(SQUARE.to_numpy(), labels, labels).rename_axis(corner)
    assert run(table.to_csv, "--metric", "precomputed")[0] == 0
    assert [row[0] for row in rows_of("labels.csv")[1:]] == list(map(str, labels))


@pytest.mark.parametrize("has_names", [True, False])
@pytest.mark.parametrize("table", [SQUARE, SQUARE.where(IS_LOWER), SQUARE.where(IS_LOWER.T)])
def test_without_a_header(run, table, has_names):
    content = table.to_csv(header=False, index=has_names)
    status, notes = run(content, "--metric", "precomputed", "--no-header")
    assert status == 0, notes
    assert_allclose(np.load("out/linkage.npy"), hc.linkage(CONDENSED, "average"))


@pytest.mark.parametrize(
    "columns",
    [lambda i: slice(5), slice, lambda i: slice(i + 1), lambda i: slice(i + 1, 5)],
    ids=["square", "lower", "lower with diagonal", "upper"],
)
@pytest.mark.parametrize(
    ("form", "per_line", "names"),
    [
        ("{:<10}", 2, NAMES),
        ("{:<10}", 99, ["Seq 1", "Seq 2", "H. sapiens", "Panpaniscu", "7"]),
        ("{} ", 99, ["Mus_musculus_domesticus", "1", "2", "c", "d"]),
        ("{}\t", 99, ["Mus musculus domesticus", "Mus spretus", "a b", "c", "d"]),
    ],
)
def test_phylip(run, columns, form, per_line, names):
    frame, _ = read(phylip(columns, form, per_line, names), name="in.phy")
    assert list(frame.index) == list(frame) == names
    assert_array_equal(np.fmax(frame, frame.T.to_numpy()).fillna(0), SQUARE)


def test_phylip_through_the_command(run):
    assert run(phylip(slice), "--format", "phylip", "--exclude", "Bos", name="outfile")[0] == 0
    assert rows_of("labels.csv")[1:] == [["Mus", "0"], ["Rattus", "0"], ["Homo", "1"], ["Pan", "1"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (phylip(slice) * 2, "line 7 .* after the last of the 5 items"),
        (phylip(slice)[:-9], "line 6 .* not complete"),
        (phylip(slice).replace("8.5000", "?"), "line 5 .* where distances are due"),
        ("2 4\na ACGT\nb ACGA\n", "number of items"),
    ],
)
def test_damaged_phylip(run, content, message):
    status, error = run(content, name="in.phylip")
    assert status == 1
    assert re.search(message, error)


def test_similarities_that_differ_by_direction(run):
    identity = 100 - SQUARE - 0.5 * IS_LOWER
    assert "--similarity 100" in run(identity.to_csv, "--metric", "precomputed")[1]
    status, error = run(identity.to_csv, "--similarity", "100")
    assert (status, "--symmetrize" in error, "'Mus'" in error) == (1, True, True)
    assert run(identity.to_csv, "--similarity", "100", "--symmetrize", "mean")[0] == 0
    assert_allclose(np.load("out/linkage.npy"), hc.linkage(CONDENSED + 0.25, "average"))
    with open("out/record.json") as file:
        assert hc.replay(json.load(file), identity).labels.tolist() == [0, 0, 1, 1, 1]
