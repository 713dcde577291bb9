"""The command scales rows, reads annotations, and writes the ordered table and the heat map."""

import base64
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import rows_of, save
from numpy.testing import assert_allclose

import hclust_fast as hc
from hclust_fast._cli.annotations import read_annotations
from hclust_fast._cli.main import main
from hclust_fast._cli.options import parse

TABLE = pd.DataFrame(
    np.random.default_rng(0).gamma(2, 9, (6, 4)), ["007", "=1+1", *"cdef"], list("wxyz")
).rename_axis("gene")
COMMAND = ["in.csv", "--id", "gene", "--method", "average", "--scale", "none", "-o", "out"]


@pytest.fixture(autouse=True)
def _beside_the_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("in.csv")


def test_the_whole_job(capsys):
    save("gene,family\n007,kinase\nc,NA\nd,channel\n", "genes.csv")
    save("sample\tdose\nw\t1\nx\t2.5\ny\t\nz\t8\n", "samples.tsv")
    options = "--transform log2 --row-scale zscore -k 2 --column-k 2 --no-checks --annotations "
    options += "genes.csv --column-annotations samples.tsv --outputs ordered,heatmap,merges,report"
    assert main([*COMMAND, *options.split()]) == 0
    assert "--annotations lacks 3 of 6 names, such as '=1+1'" in capsys.readouterr().err
    tree = hc.cluster(TABLE, "average", "none", transform="log2", row_scale="zscore")
    ordered, columns = pd.read_csv("out/ordered.csv", index_col=0), tree.column_tree().order
    assert ordered.index.str.lstrip("'").tolist() == tree.order.tolist()
    assert ordered.pop("cluster").tolist() == tree.cut(2).labels[tree.order].tolist()
    assert ordered.columns.tolist() == columns.tolist()
    assert_allclose(ordered, tree.values().loc[tree.order, columns])
    named = ["007", "'=1+1", *"cdef", *[""] * 5]
    header, *merges = rows_of("merges.csv")
    assert header[-2:] == ["left_name", "right_name"]
    assert [row[-2:] for row in merges] == [[named[int(n)] for n in row[1:3]] for row in merges]
    assert b"/FontFile2" in Path("out/heatmap.pdf").read_bytes()
    page = Path("out/report.html").read_text()
    assert "in.csv: a table" in page
    picture = base64.b64decode(re.findall('base64,([^"]*)', page)[1]).decode()
    assert all(f">{word}<" in picture for word in ("kinase", "missing", "dose"))


def test_distances_need_no_cut():
    tree = hc.cluster(TABLE, "average", "none")
    tree.distances().to_csv("in.csv")
    assert main([*COMMAND, "--metric", "precomputed", "--outputs", "ordered,heatmap"]) == 0
    ordered = pd.read_csv("out/ordered.csv", index_col=0)
    assert_allclose(ordered, tree.distances().loc[tree.order, tree.order])


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet", "from_r.txt"])
def test_annotations_in_each_format(name):
    frame = pd.DataFrame({"kind": ["u", None, "7"], "age": [1.5, np.nan, 3]}, ["007", "b", "c"])
    from_r = '"kind" "age"\n"007" "u" 1.5\n"b" NA NA\n"c" "7" 3\n'
    writers = {"csv": frame.to_csv, "xlsx": frame.to_excel, "parquet": frame.to_parquet}
    save(writers.get(name.partition(".")[2], from_r), name)
    found = read_annotations(Path(name), parse(COMMAND), lambda _: None)
    assert found.to_csv() == frame.to_csv()
    assert found["age"].dtype == float


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--row-scale z", "--row-scale cannot be 'z'"),
        ("--annotations absent.csv", "absent.csv is not a file"),
        ("--annotations other.csv", "--annotations goes by name, but has none such as '007'"),
        ("--column-annotations other.csv", "--column-annotations goes by name"),
        ("--column-k 9", "--column-k must be from 1 to 4"),
        ("--annotations heatmap.pdf -o .", "cannot be replaced"),
    ],
)
def test_refusals(options, words, capsys):
    for name in ("other.csv", "heatmap.pdf"):
        save("name,kind\nq,u\nr,v\n", name)
    assert main([*COMMAND, "--outputs", "heatmap", *options.split()]) == 1
    assert words in capsys.readouterr().err
    assert not Path("out").exists()
