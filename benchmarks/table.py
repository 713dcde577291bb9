"""Print the side-by-side tables of docs/performance.md: python benchmarks/table.py [TABLE ...]

Where two sides compute the same thing, their results are compared before they are timed.
"""

import sys
from functools import partial

import numpy as np
from analysis import checks, command, heatmaps, reports, scores
from backend import backend, entry_points
from batch import embeddings_file, one_row, pairs_file
from cluster import dask
from cores import cores, narrow
from crossovers import routes
from measure import cell, duration, header, once, peak_memory, race, row, same_tree
from pairs import hubs, listed, listed_shapes, medoids
from robustness import interrupts, repeats
from stopped import batch, embedded_million, stopped
from suite import distances
from suite.datasets import AWKWARD, load
from suite.peers import FROM_POINTS, LINKAGE, METHODS, PDIST, has_vector_form, spanning_tree
from wide import budgets, embeddings, product

import hclust_fast as hc


def against(peer, y, method):
    sides = (partial(function, y, method) for function in (hc.linkage, peer))
    return cell(*race(*sides, check=same_tree))


def condensed():
    """Linkage on condensed distances, against fastcluster"""
    header("Data", "n", *METHODS)
    work = [(data, 20_000) for data in ("normal-10", "uniform-2", "flights")]
    work += [(data, 10_000) for data in ("hubs-128", "line-1", "duplicates-5")]
    work += [(data, n) for n in (1000, 100) for data in ("normal-10", "uniform-2")]
    for data, n in work:
        y = hc.pdist(load(data, n))
        row(data, f"{n:,}", *(against(LINKAGE["fastcluster"], y, method) for method in METHODS))


def pdist():
    """pdist, against SciPy"""
    header("Metric", "Data", "n", "Time")
    for metric, data, n in distances.WORK:
        arguments = distances.ARGUMENTS.get(metric, {})
        sides = [
            partial(function, load(data, n), metric, **arguments) for function in PDIST.values()
        ]
        times = race(*sides, check=partial(np.testing.assert_allclose, rtol=1e-9))
        row(
            " ".join([metric, *map("p={}".format, arguments.values())]),
            data,
            f"{n:,}",
            cell(*times),
        )


def memory():
    """Peak allocation beyond 20,000 observations' condensed distances, as a share of their size"""
    header("Data", "preserve_input", *METHODS)
    for data in ("normal-10", "hubs-128"):
        y = hc.pdist(load(data, 20_000))
        for preserve in (True, False):
            calls = (partial(hc.linkage, y.copy(), m, preserve_input=preserve) for m in METHODS)
            row(data, preserve, *(f"{peak_memory(call) / y.nbytes:.2f}" for call in calls))


def float32():
    """Float32 distances of 66,000 observations, whose positions pass 2**31"""
    header("Method", "Time")
    X = load("normal-3", 66_000)
    y = hc.pdist(X, dtype=np.float32)
    for method in ("single", "ward", "centroid"):
        Z, expected = hc.linkage(y, method), hc.linkage(X, method)
        np.testing.assert_allclose(np.sort(Z[:, 2]), np.sort(expected[:, 2]), rtol=1e-5)
        np.testing.assert_array_equal(hc.cut(Z, 1000), hc.cut(expected, 1000))
        row(method, duration(once(partial(hc.linkage, y, method))))


def million():
    """Observations, in units of Q, the time of quitefastmst's spanning tree"""
    methods = ("single", "complete", "ward", "centroid", "median")
    header("Data", "n", "Q", *methods)
    for data, n in (("uniform-2", 1_000_000), ("cities", 234_908), ("uniform-5", 100_000)):
        X = load(data, n)
        peer, *ours = race(
            partial(spanning_tree, X),
            *(partial(hc.linkage, X, method) for method in methods),
            check=lambda edges, Z, *_: np.testing.assert_allclose(Z[:, 2], edges, rtol=1e-9),
        )
        cells = (f"{duration(time)}, **{time / peer:.2f} Q**" for time in ours)
        row(data, f"{len(X):,}", duration(peer), *cells)


def points():
    """Observations, against fastcluster's linkage_vector or, where marked *, its linkage"""
    header("Data", "n", *METHODS)
    for data, vector_size, matrix_size in (("uniform-2", 50_000, 0), ("flights", 50_000, 30_000)):
        for n, is_vector in ((vector_size, True), (matrix_size, False))[: 1 + bool(matrix_size)]:
            X, peer = load(data, n), FROM_POINTS["linkage_vector" if is_vector else "fastcluster"]
            cells = (
                against(peer, X, m) if has_vector_form(m) == is_vector else "" for m in METHODS
            )
            row(data + "*" * (not is_vector), f"{n:,}", *cells)


def all_pairs():
    """200,000 x 3: pairs per second, against SciPy's pdist alone on 20,000 rows"""
    header("Method", "Time", "Pairs per second")
    X = load("uniform-3", 200_000)
    # Into a buffer that exists, or the time would be that of getting fresh memory.
    bare = partial(PDIST["scipy"], X[:20_000], out=np.empty(20_000 * 19_999 // 2))
    for method in ("average", "weighted"):
        ours, theirs = race(partial(hc.linkage, X, method), bare)
        row(method, duration(ours), f"{len(X) ** 2 / 2 / ours:.1e}, **{100 * theirs / ours:.1f}x**")


def awkward():
    """50,000 observations of awkward shapes, one run each"""
    header("Data", *METHODS)
    for data in AWKWARD:
        X = load(data, 50_000)
        row(data, *(duration(once(partial(hc.linkage, X, method))) for method in METHODS))


def growth():
    """Time and peak allocation without the matrix, one run each"""
    header("Method", "Data", "n", "Time", "Memory")
    work = [(method, "uniform-2", n) for method in ("single", "ward") for n in (10**6, 10**7)]
    for method, data, n in (*work, ("average", "uniform-3", 200_000)):
        call = partial(hc.linkage, load(data, n), method)
        peak = peak_memory(call)
        row(method, data, f"{n:,}", duration(once(call)), f"{peak / 1e6:,.0f} MB")


_ALL = (condensed, memory, float32, pdist, million, points, all_pairs, awkward, growth)
_ALL += (listed, listed_shapes, hubs, medoids)
_ALL += (
    embeddings,
    product,
    budgets,
    scores,
    checks,
    reports,
    heatmaps,
    command,
    entry_points,
    backend,
)
_ALL += (stopped, embedded_million, batch, pairs_file, embeddings_file, one_row)
_ALL += (cores, narrow, routes, dask, interrupts, repeats)
TABLES = {table.__name__: table for table in _ALL}

if __name__ == "__main__":
    for name in sys.argv[1:] or TABLES:
        print(f"\n{TABLES[name].__doc__}:\n")
        TABLES[name]()
