"""Timing, checking and printing for table.py and the sweep."""

import math
import time
import tracemalloc

import numpy as np

_CLEAR_MARGIN = 1.15
_MOST_REMATCHES = 4


def race(*functions, check=None, budget=1.5):
    """Each side's best time. The sides take turns, after one turn that only warms up and checks."""
    results = [function() for function in functions]
    if check:
        check(*results)
    del results
    best, start = [math.inf] * len(functions), time.perf_counter()
    while time.perf_counter() - start < budget or math.inf in best:
        for side, function in enumerate(functions):
            turn = time.perf_counter()
            # Repeats let each side run with warm caches and, where it is quick, warm pages.
            while (
                time.perf_counter() - turn < min(budget / 1.5, 5 * best[side])
                or best[side] == math.inf
            ):
                best[side] = min(best[side], once(function))
    return best


def race_to_decide(*functions, margin):
    """A short race, and more of them for as long as the noise could decide.

    `margin(times)` is above 1 where an aim is met. Near hits are run again as near misses are.
    """
    best = race(*functions, budget=0.03)
    for _ in range(_MOST_REMATCHES):
        if margin(best) > _CLEAR_MARGIN:
            break
        best = np.minimum(best, race(*functions, budget=0.1)).tolist()
    return best


def timed(function):
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def once(function):
    return timed(function)[1]


def peak_memory(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def same_tree(Z, expected):
    """Equal heights throughout, and equal merges unless some heights tie."""
    np.testing.assert_allclose(Z[:, 2], expected[:, 2], rtol=1e-9, atol=1e-12)
    heights = np.sort(expected[:, 2])
    if (np.diff(heights) > 1e-12 * heights[1:]).all():
        np.testing.assert_array_equal(Z[:, [0, 1, 3]], expected[:, [0, 1, 3]])


def duration(seconds):
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{seconds / size:.{0 if seconds >= 10 * size else 1}f} {unit}"


def cell(ours, theirs):
    return f"{duration(ours)}, **{theirs / ours:.{0 if theirs >= 10 * ours else 1}f}x**"


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names):
    row(*names)
    row(*["---"] * len(names))
