"""The tables of table.py for observations in many dimensions."""

from functools import partial

import numpy as np
from measure import cell, duration, header, once, peak_memory, race, row, same_tree, timed
from suite.datasets import load
from suite.peers import FROM_POINTS, LINKAGE, METHODS, PDIST
from threadpoolctl import threadpool_info

import hclust_fast as hc

EMBEDDINGS = ("fashion", "glosses")


def embeddings():
    """Wide observations, against the quicker of SciPy and fastcluster"""
    header("Data", "n", *METHODS)
    for data in EMBEDDINGS:
        for n in (8000, 20_000):
            X, cells = load(data, n), []
            # Both peers start with SciPy's pdist, which takes most of their time.
            y = np.ones(n * (n - 1) // 2)
            shared = once(partial(PDIST["scipy"], X, out=y))
            for method in METHODS:
                expected, fastcluster = timed(partial(LINKAGE["fastcluster"], y, method))
                peer = shared + min(fastcluster, once(partial(LINKAGE["scipy"], y, method)))
                if method == "single":
                    peer = min(peer, once(partial(FROM_POINTS["linkage_vector"], X, method)))
                check = partial(same_tree, expected=expected)
                cells.append(cell(*race(partial(hc.linkage, X, method), check=check), peer))
            row(data, f"{n:,}", *cells)


def _half_product(X, side=2048):
    out = np.empty((side, side), X.dtype)
    blocks = [X[start : start + side] for start in range(0, len(X), side)]
    for i, rows in enumerate(blocks):
        for columns in blocks[i:]:
            np.matmul(rows, columns.T, out=out[: len(rows), : len(columns)])


def product_time(X):
    """P, from up to 50,000 rows, since its tiles all take the same time."""
    _half_product(X[:10_000])
    some = X[: min(len(X), 50_000) // 2048 * 2048]
    blocks = len(some) // 2048
    return once(partial(_half_product, some)) / (blocks * (blocks + 1)) * (len(X) / 2048) ** 2


def _within(X, method, metric, max_memory):
    """The time of one run, and its peak allocation beside the plan's bound."""
    call = partial(hc.linkage, X, method, metric, max_memory=max_memory)
    peak, seconds = timed(partial(peak_memory, call))
    planned = hc.plan(X, method, metric, max_memory=max_memory).memory
    assert peak <= planned
    return seconds, f"{peak / 1e6:,.0f} of {planned / 1e6:,.0f} MB"


def product():
    """70,000 float32 rows within 4 GB, in units of P, the time of half of X X^T"""
    # OPENBLAS_CORETYPE can choose kernels of half the speed, which would flatter us.
    print("BLAS kernels:", *{pool.get("architecture", "") for pool in threadpool_info()}, "\n")
    header("Data", "P", "Method", "Time", "Memory")
    work = [(method, None) for method in ("single", "ward", "centroid", "median")]
    work += [("average", "cosine"), ("average", None), ("complete", None)]
    for data in EMBEDDINGS:
        X = load(data, 70_000).astype(np.float32)
        unit = product_time(X)
        for method, metric in work:
            seconds, memory = _within(X, method, metric, "4GB")
            time = f"{duration(seconds)}, **{seconds / unit:.2f} P**"
            row(data, duration(unit), f"{method} {metric or ''}".strip(), time, memory)


def budgets():
    """Other shapes and metrics within a budget"""
    header("Data", "n", "Method", "max_memory", "Time", "Memory")
    X = load("normal-32", 30_000)
    sides = (partial(FROM_POINTS[name], X, "ward") for name in ("hclust_fast", "linkage_vector"))
    ours, theirs = race(*sides, check=same_tree)
    row("normal-32", "30,000", "ward", "", cell(ours, theirs), "")
    (ours,) = race(partial(hc.linkage, load("normal-32", 100_000), "ward"))
    row("normal-32", "100,000", "ward", "", cell(ours, theirs * (10 / 3) ** 2), "")

    job = load("hubs-128", 6000), "average", "sqeuclidean"
    sides = partial(hc.linkage, *job, max_memory="60MB"), partial(LINKAGE["fastcluster"], *job)
    time, (_, memory) = cell(*race(*sides, check=same_tree)), _within(*job, "60MB")
    row("hubs-128", "6,000", "average sqeuclidean", "60MB", time, memory)

    for data, n, metric in (
        ("fingerprints-1024", 100_000, "jaccard"),
        ("bits-1024", 100_000, "jaccard"),
        ("documents-50000", 50_000, "cosine"),
    ):
        seconds, memory = _within(load(data, n), "average", metric, "4GB")
        row(data, f"{n:,}", f"average {metric}", "4GB", duration(seconds), memory)
