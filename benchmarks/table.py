"""Print the side-by-side tables of docs/performance.md: python benchmarks/table.py [TABLE ...]

Every cell checks that the two results agree before it counts.
"""

import sys
import time
import tracemalloc
from functools import partial

import numpy as np
from suite import distances
from suite.datasets import load
from suite.peers import LINKAGE, LINKAGE_VECTOR, METHODS, PDIST

import hclust_fast as hc


def race(ours, theirs, check):
    """Each side's best time. They take turns, and each has had one turn that does not count."""
    check(ours(), theirs())
    best, start = [np.inf, np.inf], time.perf_counter()
    while time.perf_counter() - start < 1.5:
        for side, function in enumerate((ours, theirs)):
            turn = time.perf_counter()
            # Repeats let each side run with warm caches and, where it is quick, warm pages.
            while time.perf_counter() - turn < min(0.8, 5 * best[side]):
                before = time.perf_counter()
                function()
                best[side] = min(best[side], time.perf_counter() - before)
    return best


def same_tree(Z, expected):
    """Equal heights throughout, and equal merges unless some heights tie."""
    np.testing.assert_allclose(Z[:, 2], expected[:, 2], rtol=1e-9, atol=1e-14)
    if (np.diff(np.sort(expected[:, 2])) > 1e-12 * np.sort(expected[1:, 2])).all():
        np.testing.assert_array_equal(Z[:, [0, 1, 3]], expected[:, [0, 1, 3]])


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.{0 if seconds >= 10 * size else 1}f} {unit}"
    return "under 1 µs"


def cell(ours, theirs):
    return f"{duration(ours)}, **{theirs / ours:.{0 if theirs >= 10 * ours else 1}f}x**"


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names):
    row(*names)
    row(*["---"] * len(names))


def condensed():
    """Linkage on condensed distances, against fastcluster"""
    header("Data", "n", *METHODS)
    work = [(data, 20_000) for data in ("normal-10", "uniform-2", "flights")]
    work += [(data, 10_000) for data in ("hubs-128", "line-1", "duplicates-5")]
    work += [(data, n) for n in (1000, 100) for data in ("normal-10", "uniform-2")]
    for data, n in work:
        y = hc.pdist(load(data, n))
        sides = [LINKAGE["hclust_fast"], LINKAGE["fastcluster"]]
        times = (race(*(partial(f, y, method) for f in sides), same_tree) for method in METHODS)
        row(data, f"{n:,}", *(cell(*pair) for pair in times))


def pdist():
    """pdist, against SciPy"""
    header("Metric", "Data", "n", "Time")
    for metric, data, n in distances.WORK:
        arguments = distances.ARGUMENTS.get(metric, {})
        sides = [
            partial(function, load(data, n), metric, **arguments) for function in PDIST.values()
        ]
        times = race(*sides, partial(np.testing.assert_allclose, rtol=1e-9))
        row(
            " ".join([metric, *map("p={}".format, arguments.values())]),
            data,
            f"{n:,}",
            cell(*times),
        )


def peak_memory(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def memory():
    """Peak allocation beyond 20,000 observations' condensed distances, as a share of their size"""
    header("Data", "preserve_input", *METHODS)
    for data in ("normal-10", "hubs-128"):
        y = hc.pdist(load(data, 20_000))
        for preserve in (True, False):
            calls = (partial(hc.linkage, y.copy(), m, preserve_input=preserve) for m in METHODS)
            row(data, preserve, *(f"{peak_memory(call) / y.nbytes:.2f}" for call in calls))


def large():
    """Float32 distances of 66,000 observations, whose positions pass 2**31"""
    header("Method", "Time")
    X = load("normal-3", 66_000)
    y = hc.pdist(X, dtype=np.float32)
    for method in ("single", "ward", "centroid"):
        start = time.perf_counter()
        Z = hc.linkage(y, method)
        elapsed = time.perf_counter() - start
        expected = LINKAGE_VECTOR(X, method)
        np.testing.assert_allclose(np.sort(Z[:, 2]), np.sort(expected[:, 2]), rtol=1e-5)
        np.testing.assert_array_equal(hc.cut(Z, 1000), hc.cut(expected, 1000))
        row(method, duration(elapsed))


TABLES = {table.__name__: table for table in (condensed, pdist, memory, large)}

if __name__ == "__main__":
    for name in sys.argv[1:] or TABLES:
        print(f"\n{TABLES[name].__doc__}:\n")
        TABLES[name]()
