"""Files of pairs, embeddings and fingerprints, and the choice of outputs."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from commands import rows_of, save
from numpy.testing import assert_allclose, assert_array_equal

import hclust_fast as hc
from hclust_fast._cli import writing
from hclust_fast._cli.main import main
from hclust_fast._cli.outputs import FILES

HITS = "query\thit\tdistance\n007\tNA\t0.125\n7\t1e3\t0\nb\tNA\t0.25\nf\tf\t0\nb\t007\t0.5\n"
LABELS = [["007", "0"], ["NA", "0"], ["7", "1"], ["1e3", "1"], ["b", "0"], ["f", "2"]]
FRAME = pd.DataFrame(
    [line.split("\t") for line in HITS.splitlines()[1:]], columns=["query", "hit", "distance"]
).astype({"distance": float})
CUT = "--absent 1 --height 0.5"
PAIRS = f"--pairs query hit distance {CUT}"
X = np.random.default_rng(0).random((30, 8), np.float32)


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(content, options, name="in.tsv", outputs="labels"):
        save(content, name)
        chosen = ["--outputs", outputs] if outputs else []
        try:
            status = main([name, "--method", "average", "-o", "out", *chosen, *options.split()])
        except SystemExit as stop:
            status = stop.code
        return status, capsys.readouterr().err

    return command


def written():
    return {path.name for path in Path("out").iterdir()}


@pytest.mark.parametrize(
    ("content", "options", "name"),
    [
        (HITS, PAIRS, "in.tsv"),
        (gzip.compress(HITS.encode()), PAIRS, "in.tsv.gz"),
        ("# made by a search\n" + HITS.replace("\t", ", ").replace("\n", "\r\n"), PAIRS, "in.csv"),
        (HITS.replace("\t", ";").replace(".", ",") + ";;\n", f"{PAIRS} --decimal ,", "in.csv"),
        (HITS.replace("b\tNA", "b\tNA ").replace("f\t0", "f\t"), PAIRS, "in.tsv"),
        (HITS.partition("\n")[2], f"--no-header --pairs column0 column1 column2 {CUT}", "in.m8"),
        (FRAME.assign(note="a, b")[["note", *FRAME][::-1]].to_csv(), PAIRS, "in.csv"),
        (lambda name: FRAME.to_excel(name, index=False), PAIRS, "in.xlsx"),
        (FRAME.to_parquet, PAIRS, "in.parquet"),
        (
            lambda name: FRAME.astype({"hit": "category"}).to_parquet(name, row_group_size=2),
            PAIRS,
            "in.parquet",
        ),
        (
            FRAME.assign(distance=100 - FRAME["distance"]).to_csv(),
            f"{PAIRS} --similarity 100",
            "in.csv",
        ),
        (HITS + "NA\t007\t0.9\n", f"{PAIRS} --symmetrize min", "in.tsv"),
    ],
)
def test_a_file_of_pairs_keeps_its_names(run, content, options, name):
    assert run(content, options, name, "labels,linkage")[0] == 0
    assert rows_of("labels.csv") == [["id", "cluster"], *LABELS]
    assert np.load("out/linkage.npy")[:, 2].tolist() == [0, 0.125, 0.375, 1, 1]


def test_names_come_out_as_they_first_went_in(run):
    pairs = pa.table(
        {"query": [" a", "=1+1", "é,"], "hit": ["b ", "a", "b"], "distance": [0, 0, 1]}
    )
    assert run(lambda name: pq.write_table(pairs, name), PAIRS, "in.parquet")[0] == 0
    assert [row[0] for row in rows_of("labels.csv")[1:]] == [" a", "b ", "'=1+1", "é,"]
    numbered = pa.table(
        {"query": [2**63 + 1], "hit": ["5"], "distance": [0]},
        pa.schema({"query": "uint64", "hit": "string", "distance": "int8"}),
    )
    assert run(lambda name: pq.write_table(numbered, name), PAIRS, "in.parquet")[0] == 0
    assert rows_of("labels.csv")[1:] == [[str(2**63 + 1), "0"], ["5", "0"]]


def test_a_cut_above_the_listed_pairs_gets_a_note(run):
    for cut in ("-k 2", "--height 1"):
        assert (
            "leave 3 separate trees" in run(HITS, f"--pairs query hit distance --absent 1 {cut}")[1]
        )


def test_every_output_of_pairs(run):
    assert "most distances are unknown" in run(HITS, PAIRS, outputs="heatmap")[1]
    files = {name: FILES[name] for name in FILES if name not in ("ordered", "heatmap")}
    assert run(HITS, f"{PAIRS} --no-checks", outputs=",".join(files)) == (0, "")
    assert written() == set(files.values())
    assert rows_of("medoids.csv") == [
        ["id", "cluster", "size"],
        ["NA", "0", "3"],
        ["7", "1", "2"],
        ["f", "2", "1"],
    ]
    assert "(b:0.375,(007:0.125,NA:0.125):0.25)" in Path("out/tree.nwk").read_text()
    assert_allclose(
        pd.read_csv("out/merges.csv")[["left", "right", "height", "size"]],
        np.load("out/linkage.npy"),
    )
    groups = hc.replay(json.loads(Path("out/record.json").read_text()), FRAME)
    assert [[name, str(label)] for name, label in groups.labels.items()] == LABELS
    status, notes = run(HITS, "--pairs query hit distance --absent inf", outputs="newick")
    assert status == 0
    assert "not from this run, and left as they were: labels.csv, linkage.npy" in notes
    assert Path("out/tree.nwk").read_text().count(";\n") == 3


@pytest.mark.parametrize(
    ("content", "options", "status", "words"),
    [
        (HITS, "--pairs query hit distance -k 2", 1, "are listed; pass --absent with"),
        (HITS, "--pairs query hit distance --absent 1", 2, "pass --height, --max-height or -k"),
        (HITS, CUT, 2, "--absent needs --pairs"),
        (HITS, f"{PAIRS} --id query", 2, "--id does not go with --pairs"),
        (HITS, f"{PAIRS} --method ward", 1, "but not ward linkage"),
        (HITS, f"{PAIRS} --scale zscore", 1, "pass --scale none"),
        (HITS, f"{PAIRS} --absent 0.3", 1, "'007' and 'b' is 0.5, but --absent 0.3"),
        (HITS, f"--pairs query hit dist {CUT}", 1, "did you mean 'distance'"),
        (HITS, f"--pairs query query distance {CUT}", 1, "three different columns"),
        ("q,h,d\na,b,1\na,c,1\na,d,1\nb,c,2\n", "--metric precomputed", 1, "--pairs"),
        (HITS, f"{PAIRS} --outputs label", 2, "unknown output 'label'; did you mean 'labels'"),
        (HITS.partition("\n")[2], PAIRS, 1, "--no-header"),
        (HITS.partition("\n")[2], f"--pairs 007 NA 0.125 {CUT}", 1, "--no-header"),
        (HITS + "\t\t\n \tb\t0.5\n", PAIRS, 1, "column 'query', row 7 names no item"),
        (HITS + "f\tb\tfar\n", PAIRS, 1, "column 'distance', row 6 holds 'far'"),
        (HITS + "f\tb\t0,5\n", PAIRS, 1, "pass --decimal"),
        (HITS + "f\tb\n", PAIRS, 1, "line 7 has 2 fields"),
        (HITS + "NA\t007\t0.9\n", PAIRS, 1, "as 0.125 and as 0.9; pass --symmetrize mean, min or"),
    ],
)
def test_a_fault_of_pairs_is_one_line(run, content, options, status, words):
    found, error = run(content, options)
    assert (found, error.count("\n"), Path("out").exists()) == (status, 1, False)
    assert words in error


def embeddings(name):
    pq.write_table(
        pa.table({"key": [f"{row:03}" for row in range(30)], "text": ["a b"] * 30, "v": list(X)}),
        name,
    )


@pytest.mark.parametrize("columns", ["--features v", "--exclude text"])
def test_a_parquet_column_of_embeddings(run, columns):
    options = f"--id key {columns} --metric cosine --scale v=none -k 4 --verbose"
    status, log = run(embeddings, options, "in.parquet", "linkage,medoids,record")
    assert (status, written()) == (0, {"linkage.npy", "medoids.csv", "record.json"})
    assert "read 30 rows" in log
    assert_array_equal(np.load("out/linkage.npy"), Z := hc.linkage(X, "average", "cosine"))
    medoids = hc.medoids(X, hc.cut(Z, 4), "cosine")
    assert [row[0] for row in rows_of("medoids.csv")[1:]] == [f"{row:03}" for row in medoids]
    record = json.loads(Path("out/record.json").read_text())
    assert_array_equal(hc.replay(record, pd.read_parquet("in.parquet")).tree.Z, Z)


def test_packed_fingerprints(run):
    bits = np.random.default_rng(0).random((60, 512)) < 0.05
    packed, options = np.packbits(bits, axis=1), "--metric tanimoto -k 3"
    files = {
        "in.npy": lambda name: np.save(name, packed),
        "in.parquet": lambda name: pq.write_table(pa.table({"bits": list(packed)}), name),
    }
    for name, content in files.items():
        assert run(content, f"{options} --packed", name, "linkage,summary") == (0, "")
        assert_array_equal(np.load("out/linkage.npy"), hc.linkage(bits, "average", "jaccard"))
        assert rows_of("summary.csv")[0] == ["cluster", "size"]
        assert "pass --packed if they are" in run(content, options, name, "linkage,summary")[1]
    status, error = run(pd.DataFrame(packed).add_prefix("b").to_csv(), f"{options} --packed")
    assert status == 2
    assert "--packed needs unsigned integers, in a .npy or Parquet file" in error


@pytest.mark.parametrize(
    ("options", "status"),
    [("", 2), ("--metric cosine", 2), ("--metric jaccard", 0), ("--metric gower", 0)],
)
def test_scale_is_needed_only_where_there_is_a_choice(run, options, status):
    found, error = run("a,b\n2,0\n1,3\n0,4\n", f"{options} -k 2")
    assert (found, "--scale is needed" in error) == (status, bool(status))


def test_a_summary_that_would_outgrow_the_input_has_its_means_only_on_request(run, monkeypatch):
    monkeypatch.setattr(writing, "_MOST_MEANS", 100)
    monkeypatch.setattr(writing.Writer, "report", lambda _, path: path.touch())
    options = "--id key --features v --scale none -k 20"
    assert "without their 160 means" in run(embeddings, options, "in.parquet", None)[1]
    assert rows_of("summary.csv")[0] == ["cluster", "size"]
    run(embeddings, options, "in.parquet", "summary")
    assert len(rows_of("summary.csv")[0]) == 10


def test_a_feature_named_cluster_has_its_own_heading_in_the_summary(run):
    table = "cluster,size\n1.5,2\n2.5,3\n9.5,1\n"
    assert run(table, "--scale none -k 2", "in.csv", "summary")[0] == 0
    assert rows_of("summary.csv")[0] == ["cluster", "size", "cluster (feature)", "size (feature)"]
