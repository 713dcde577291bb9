"""The tables of table.py for whole batch jobs, from a file to labels.

Clusty is the program `clusty` in PyPI's vclust. Put its folder on the PATH.
"""

import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from measure import cell, duration, header, once, race, row
from suite.datasets import load
from suite.graphs import cube

import hclust_fast as hc
from hclust_fast.sklearn import AgglomerativeClustering

_COMMAND = Path(sys.executable).with_name("hclust-fast")
_READ_AND_LINK = {
    "in.parquet": "import numpy, pandas\nX = numpy.stack(pandas.read_parquet('in.parquet')['v'])",
    "in.npy": "import numpy\nX = numpy.load('in.npy')",
}


def _program(folder, *words):
    return partial(subprocess.run, words, cwd=folder, check=True, capture_output=True)


def pairs_file():
    """Complete linkage from a TSV of 1,000,000 names in 9.8 million pairs, against Clusty"""
    clusty = shutil.which("clusty") or sys.exit("clusty is not on the PATH")
    header("Rows", "Clusty", "hclust-fast", "Clusters")
    G, names = cube(1_000_000), pa.array(f"genome_{item:07}.1" for item in range(1_000_000))
    table = pa.table({"a": names.take(G.row), "b": names.take(G.col), "d": G.data.round(6)})
    options = "--pairs a b d --absent 2 --method complete --height 1 --outputs labels -o out"
    style = pyarrow.csv.WriteOptions(delimiter="\t", quoting_style="none", quoting_header="none")
    order = np.random.default_rng(0).permutation(len(table))
    for name, rows in (("As found", table), ("Shuffled", table.take(order))):
        with tempfile.TemporaryDirectory() as folder:
            pyarrow.csv.write_csv(rows, f"{folder}/in.tsv", style)
            sides = (
                _program(folder, _COMMAND, "in.tsv", *options.split()),
                _program(folder, clusty, "--algo", "complete", "in.tsv", "out.csv", "--out-csv"),
            )
            ours, theirs = np.min([[once(side) for side in sides] for _ in range(2)], axis=0)
            # The two break ties differently.
            counts = [
                pd.read_csv(f"{folder}/{out}")["cluster"].nunique()
                for out in ("out/labels.csv", "out.csv")
            ]
        np.testing.assert_allclose(*counts, rtol=1e-4)
        row(name, duration(theirs), cell(ours, theirs), f"{counts[0]:,}")


def embeddings_file():
    """The command with --outputs labels on 30,000 x 384, against a script that reads and links"""
    header("File", "Script", "hclust-fast", "Ratio", "Default outputs", "Largest of them", "Input")
    X = load("glosses", 30_000).astype(np.float32)
    options = "--method average --metric cosine --scale none --height 0.3 -o out"
    link = "\nimport hclust_fast\nhclust_fast.linkage(X, 'average', 'cosine')"
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/in.npy", X)
        pyarrow.parquet.write_table(pa.table({"v": list(X)}), f"{folder}/in.parquet")
        for name, read in _READ_AND_LINK.items():
            command = partial(_program, folder, _COMMAND, name, *options.split())
            sides = (
                command("--outputs", "labels"),
                _program(folder, sys.executable, "-c", read + link),
            )
            ours, script = np.min([[once(side) for side in sides] for _ in range(4)], axis=0)
            times = (
                duration(script),
                duration(ours),
                f"**{ours / script:.2f}**",
                duration(once(command())),
            )
            largest = max(path.stat().st_size for path in Path(folder, "out").iterdir())
            row(
                name,
                *times,
                *(f"{size / 1e6:.1f} MB" for size in (largest, Path(folder, name).stat().st_size)),
            )


def one_row():
    """`predict` of one row of 384 columns, beside one product with the known rows"""
    header("Known rows", "Metric", "Product", "Groups", "Estimator")
    X = load("glosses", 30_001).astype(np.float32)
    for n, metric in (
        (100, "cosine"),
        (30_000, "cosine"),
        (30_000, "euclidean"),
        (30_000, "correlation"),
    ):
        known, new = X[:n], X[-1:]
        groups = hc.cluster(known, "single", "none", metric, max_height=0.1).cut(height=0.1)
        model = AgglomerativeClustering(
            None, metric=metric, linkage="single", distance_threshold=0.1, compute_full_tree=False
        ).fit(known)
        sides = (
            partial(np.matmul, known, new[0]),
            partial(groups.predict, new),
            partial(model.predict, new),
        )
        row(f"{n:,}", metric, *(f"{1000 * time:.2f} ms" for time in race(*sides, budget=0.5)))
