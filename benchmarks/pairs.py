"""The tables of table.py for listed pairs, connectivity graphs and medoids.

Clusty is run as the program `clusty` on the PATH. PyPI's vclust has it, in site-packages/bin.
"""

import re
import subprocess
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from measure import cell, duration, header, once, peak_memory, race, row, timed
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from suite import graphs
from suite.datasets import load

import hclust_fast as hc

_METHODS = ("single", "complete", "average", "weighted")


def _ours(G, method):
    return partial(hc.linkage, G, method, "precomputed", absent=1)


def _for_higra(G):
    """The graph and its lengths. It must be connected, so its parts are chained at `absent`."""
    import higra

    firsts = np.unique(connected_components(G, directed=False)[1], return_index=True)[1]
    graph = higra.UndirectedGraph(G.shape[0])
    graph.add_edges(np.r_[G.row, firsts[:-1]], np.r_[G.col, firsts[1:]])
    return graph, np.r_[G.data, np.ones(len(firsts) - 1)]


def _clusty(G):
    """The seconds that Clusty reports for its step of clustering, and its number of clusters."""
    import pyarrow as pa
    import pyarrow.csv

    with tempfile.TemporaryDirectory() as folder:
        table = pa.table({"a": G.row, "b": G.col, "distance": G.data})
        options = pyarrow.csv.WriteOptions(delimiter="\t", quoting_style="none")
        pyarrow.csv.write_csv(table, Path(folder) / "pairs.tsv", options)
        command = ["clusty", "--algo", "complete", "pairs.tsv", "labels.tsv"]
        log = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stderr
    clusters, seconds = re.search(r"clusters: (\d+)\s+time \[s\]: (\S+)", log).groups()
    return float(seconds), int(clusters)


def _single(G):
    import higra

    def check(Z, theirs):
        np.testing.assert_array_equal(Z[:, 2], theirs[1][G.shape[0] :])

    peer = partial(higra.bpt_canonical, *_for_higra(G))
    return [cell(*race(_ours(G, "single"), peer, check=check, budget=4))]


def _complete(G):
    seconds, clusters = _clusty(G)
    lone = G.shape[0] - len(np.union1d(G.row, G.col))  # which Clusty never hears of

    def check(Z):
        assert np.count_nonzero(Z[:, 2] == 1) + 1 - lone == clusters

    return [cell(*race(_ours(G, "complete"), check=check, budget=4), seconds)]


def _means(G):
    """higra averages only the listed pairs, so its tree is another."""
    import higra

    seconds = once(partial(higra.binary_partition_tree_average_linkage, *_for_higra(G)))
    return [cell(time, seconds) for time in race(*(_ours(G, m) for m in _METHODS[2:]), budget=4)]


def listed():
    """Listed pairs, against higra's bpt_canonical, Clusty's clustering and higra's average"""
    header("Graph", "Items", "Pairs", *_METHODS)
    for make, n in ((graphs.cube, 1_000_000), (graphs.glosses, 70_000)):
        G = make(n)
        row(make.__name__, f"{n:,}", f"{G.nnz:,}", *_single(G), *_complete(G), *_means(G))


def _growth_row(name, G, runs):
    cells = []
    for method in _METHODS[:3]:
        peak, seconds = timed(partial(peak_memory, _ours(G, method)))
        seconds = min([seconds, *(once(_ours(G, method)) for _ in range(runs - 1))])
        cells.append(f"{duration(seconds)}, {peak / G.nnz:.0f} B")
    row(name, f"{G.shape[0]:,}", f"{G.nnz:,}", *cells)


def listed_shapes():
    """Listed pairs: time, and peak allocation for each pair"""
    header("Graph", "Items", "Pairs", *_METHODS[:3])
    work = [(graphs.glosses, 70_000), (graphs.star, 10**6), (graphs.band, 10**6)]
    for make, n in (*work, (graphs.cube, 10**6), (graphs.cube, 10**7)):
        _growth_row(make.__name__, make(n), 1 if n > 10**6 or make is graphs.band else 3)


def hubs():
    """Connectivity with a hub or in many parts, one run each"""
    methods = ("single", "average", "ward", "centroid", "median")
    header("Graph", "Data", "n", *methods)
    work = [("star", "normal-3", n) for n in (20_000, 200_000)]
    for name, data, n in (*work, ("star", "normal-64", 10_000), ("no links", "normal-3", 5000)):
        X, graph = load(data, n), graphs.star(n) if name == "star" else sparse.eye_array(n)
        calls = [partial(hc.linkage, X, method, connectivity=graph) for method in methods]
        with warnings.catch_warnings(action="ignore"):
            cells = [duration(once(call)) for call in calls[: 4 + (n < 100_000)]]
        row(name, data, f"{n:,}", *cells, *[""] * (len(methods) - len(cells)))


def medoids():
    """Medoids of clusters of equal size"""
    header("Data", "n", "Metric", "100,000 or n/3 clusters", "3 clusters")
    work = [("normal-3", 10**6, "euclidean"), ("normal-64", 300_000, "euclidean")]
    work += [("glosses", 70_000, metric) for metric in ("cosine", "euclidean", "cityblock")]
    work += [("fingerprints-1024", 100_000, "tanimoto"), ("cube", 10**6, "precomputed")]
    for data, n, metric in work:
        y, options = (graphs.cube(n), {"absent": 1}) if data == "cube" else (load(data, n), {})
        labels = (np.arange(n) % k for k in (min(100_000, n // 3), 3))
        times = (race(partial(hc.medoids, y, each, metric, **options), budget=0) for each in labels)
        row(data, f"{n:,}", metric, *(duration(time) for (time,) in times))
