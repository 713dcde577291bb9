"""The tables of table.py for the scores, the analysis layer and the command."""

import io
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from measure import cell, duration, header, once, race, row, timed
from scipy.cluster.hierarchy import cophenet
from sklearn.metrics import silhouette_samples
from suite.datasets import load
from suite.peers import FROM_POINTS

import hclust_fast as hc

_READ_AND_LINK = """
import sys, pandas, hclust_fast
hclust_fast.linkage(pandas.read_csv(sys.argv[1]), "ward")
"""


def scores():
    """Scores and other single functions, against the nearest peer"""
    header("PortableFunction", "Peer", "Time")
    X = load("normal-10", 20_000)
    ours, theirs = partial(hc.linkage, X, "member_median"), FROM_POINTS["linkage_vector"]
    row(
        "member_median, 20,000 x 10",
        "linkage_vector's centroid",
        cell(*race(ours, partial(theirs, X, "centroid"))),
    )

    check = partial(np.testing.assert_allclose, atol=1e-10)
    X = load("normal-8", 20_000)
    labels = hc.cut(hc.linkage(X, "ward"), 5)
    sides = (partial(function, X, labels) for function in (hc.silhouette, silhouette_samples))
    row("silhouette, 20,000 x 8", "scikit-learn", cell(*race(*sides, check=check)))

    X = X[:10_000]
    y, Z = hc.pdist(X), hc.linkage(X, "average")
    times = race(partial(hc.cophenetic_correlation, Z, y), lambda: cophenet(Z, y)[0], check=check)
    row("cophenetic_correlation, 10,000 distances", "SciPy, from distances", cell(*times))


def checks():
    """Each default call on 300,000 rows under Ward, in units of the fit; one run each"""
    header("Call", "uniform-2", "flights")
    columns = []
    with tempfile.TemporaryDirectory() as folder:
        for data in ("uniform-2", "flights"):
            X = load(data, 300_000)
            (fit,) = race(partial(hc.cluster, X, "ward", "zscore"))
            calls = _calls(hc.cluster(X, "ward", "zscore").cut(5), X, Path(folder))
            columns.append([duration(fit), *(f"{once(call) / fit:.1f}" for call in calls.values())])
    for cells in zip(["cluster", *calls], *columns, strict=True):
        row(*cells)


def _calls(groups, X, folder):
    tree = groups.tree
    names = ("merges", "feature_shares", "suggest_k", "cophenetic_correlation", "to_newick")
    calls = {name: getattr(tree, name) for name in names}
    names = ("summary", "scores", "sensitivity", "stability", "influence", "record")
    calls |= {name: getattr(groups, name) for name in names}
    return calls | {
        "without": lambda: groups.without([0]),
        "predict, as many rows": lambda: groups.predict(X * 0.999),
        "plot": lambda: _draw(groups),
        "heatmap": lambda: groups.heatmap(figure=Figure()).savefig(io.BytesIO()),
        "report": lambda: groups.report(folder / "report.html"),
    }


def _draw(groups):
    groups.plot(ax=Figure().add_subplot()).figure.savefig(io.BytesIO())


def heatmaps():
    """From a table to a saved heat map of 10 x 10 inches at 100 dpi, under average linkage"""
    import seaborn  # which uses fastcluster, if that is installed
    from matplotlib import pyplot

    def ours(X):
        figure = hc.cluster(X, "average", "none", "correlation").heatmap(figure=Figure((10, 10)))
        figure.savefig(io.BytesIO(), dpi=100)

    def theirs(X):
        grid = seaborn.clustermap(X, method="average", metric="correlation", z_score=0)
        grid.savefig(io.BytesIO(), dpi=100)
        pyplot.close(grid.figure)

    header("Table", "seaborn's clustermap", "Time")
    for rows in (2000, 20_000):
        X = load("normal-100", rows)
        (time,), peer = race(partial(ours, X)), once(partial(theirs, X))
        row(f"{rows:,} x 100", duration(peer), cell(time, peer))


def reports():
    """The report with its default checks, and without them; one run each"""
    header("Table", "cluster", "report", "report, checks=False")
    cases = [("normal-8", 500, "ward"), ("normal-8", 20_000, "ward"), ("normal-8", 20_001, "ward")]
    cases += [("normal-100", 5000, "average"), ("normal-100", 20_000, "average")]
    with tempfile.TemporaryDirectory() as folder:
        for data, rows, method in [*cases, ("uniform-2", 1_000_000, "ward")]:
            tree, fit = timed(partial(hc.cluster, load(data, rows), method, "zscore"))
            report = partial(tree.cut(5).report, Path(folder) / "report.html")
            times = fit, once(report), once(partial(report, checks=False))
            row(f"{data}, {rows:,} rows, {method}", *map(duration, times))


def command():
    """A million rows of two columns, under Ward"""
    header("PortableFunction", "Time")
    X = load("uniform-2", 1_000_000)
    groups = hc.cluster(X, "ward", "zscore").cut(5)
    row("cut", duration(*race(partial(hc.cut, groups.tree.Z, 5))))
    row("plot, drawn", duration(*race(partial(_draw, groups))))
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder) / "in.csv", X, "%.17g", ",", header="x,y", comments="")
        run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        options = ["in.csv", "--method", "ward", "--scale", "zscore", "-k", "5", "-o", "out"]
        sides = (
            partial(run, [Path(sys.executable).with_name("hclust-fast"), *options]),
            partial(run, [sys.executable, "-c", _READ_AND_LINK, "in.csv"]),
        )
        ours, script = np.min([race(*sides) for _ in range(3)], axis=0)
    row("A script: pandas' read_csv, then linkage", duration(script))
    row("hclust-fast", f"{duration(ours)}, **{ours / script:.1f} times that**")
