"""The tables of table.py for the largest batch jobs: stopping at a height, and new rows."""

from functools import partial

import numpy as np
from measure import duration, header, once, peak_memory, race, row, timed
from suite.datasets import load
from suite.peers import spanning_tree
from wide import product_time

import hclust_fast as hc
from hclust_fast.sklearn import AgglomerativeClustering


def _rows(X, unit, jobs):
    for method, metric, height in jobs:
        call, trees = partial(hc.linkage, X, method, metric, max_height=height), []
        peak, seconds = timed(partial(peak_memory, lambda: trees.append(call())))  # noqa: B023
        clusters = np.count_nonzero(trees[0][:, 2] == np.inf) + 1
        time = f"{duration(seconds)}, **{seconds / unit:.3f} P**"
        name = f"{method} {metric or ''}".strip()
        row(
            f"{len(X):,}",
            duration(unit),
            name,
            height or "",
            f"{clusters:,}",
            time,
            f"{peak / 1e6:,.0f} MB",
        )


def stopped():
    """300,000 embeddings of 384 columns, whole and up to a height"""
    header("n", "P", "Method", "max_height", "Clusters", "Time", "Memory")
    X = load("texts", 300_000)
    methods = ("single", "average", "complete")
    jobs = [(method, "cosine", height) for height in (0.1, 0.2) for method in methods]
    _rows(X, product_time(X), [*jobs, ("ward", None, None), ("average", "cosine", None)])


def embedded_million():
    """A million embeddings"""
    header("n", "P", "Method", "max_height", "Clusters", "Time", "Memory")
    X = load("texts", 1_000_000)
    _rows(X, product_time(X), [("average", "cosine", 0.1), ("average", "cosine", None)])


def batch():
    """Other jobs that stop at a height, and new rows"""
    header("Work", "Time", "Against", "Its time", "Ratio")

    def report(work, ours, peer, theirs):
        row(work, duration(ours), peer, duration(theirs), f"**{ours / theirs:.2f}**")

    X = load("uniform-2", 1_000_000)
    for method in ("complete", "average"):
        height = _height_for_a_tenth(X, method)
        ours, theirs = race(
            partial(hc.linkage, X, method, max_height=height),
            partial(spanning_tree, X),
        )
        report(f"1,000,000 x 2, {method}, to a tenth of the clusters", ours, "quitefastmst", theirs)

    X = load("fingerprints-1024", 200_000)
    (ours,) = race(partial(hc.linkage, X, "average", "jaccard", max_height=0.35))
    out = np.ones(10_000 * 9999 // 2, np.float32)
    (theirs,) = race(partial(hc.pdist, X[:10_000], "jaccard", out=out))
    report("200,000 fingerprints, average, to 0.35", ours, "`pdist`", theirs * 20**2)

    known, X = np.split(load("texts", 90_000), [50_000])
    model = AgglomerativeClustering(100).fit(known)

    def by_product():
        return [(part @ known.T).argmax(axis=1) for part in np.array_split(X, 40)]

    by_product()
    (ours,) = race(partial(model.predict, X))
    report("`predict`, 40,000 against 50,000 x 384", ours, "product and argmax", once(by_product))


def _height_for_a_tenth(X, method):
    """The lowest tree that is high enough tells it."""
    height = 4 / len(X) ** 0.5
    while (found := hc.linkage(X, method, max_height=height)[-len(X) // 10, 2]) == np.inf:
        height *= 1.5
    return found
