"""For each route, a job that takes it under the default tuning. `scale` multiplies the rows."""

from functools import partial

import numpy as np
from scipy import sparse

import hclust_fast as hc


def _points(rows, columns):
    return lambda scale: np.random.default_rng(0).normal(size=(int(rows * scale), columns))


def _distances(rows):
    return lambda scale: hc.pdist(_points(rows, 8)(scale))


def _thin(scale):
    return sparse.random_array((int(3000 * scale), 4000), density=0.004, format="csr", rng=0)


def _listed(scale):
    """Random pairs for the rounds, and a hub for the heaps."""
    n, rng = int(12_000 * scale), np.random.default_rng(0)
    i = np.r_[rng.integers(n // 2, size=4 * n), np.full(n // 2, n - 1)]
    j = np.r_[rng.integers(n // 2, size=4 * n), np.arange(n // 2 - 1, n - 1)]
    return sparse.coo_array((abs(np.sin(i) - np.sin(j)) / 2, (i, j)), (n, n))


_JOBS = {  # words of the plan, the input, and the arguments
    "square": ("chain on the matrix", _distances(1000), {"method": "average"}),
    "Prim": ("Prim's spanning tree on the matrix", _distances(1900), {"method": "single"}),
    "row cache": (
        "chain on the matrix",
        _distances(3200),
        {"method": "ward", "algorithm": "chain"},
    ),
    "close pairs": ("rounds on close pairs", _distances(3600), {"method": "complete"}),
    "queue on pairs": ("queue on close pairs", _distances(3200), {"method": "centroid"}),
    "computed Prim": ("tree on rows that are computed", _points(4000, 20), {"method": "single"}),
    "computed chain": ("chain on rows that are", _points(3200, 20), {"method": "average"}),
    "untied tree": ("meets a tie", _points(2000, 3), {"method": "ward"}),
    "spanning tree": ("spanning tree on a k-d tree", _points(40_000, 3), {"method": "single"}),
    "centres": ("tree of centres", _points(30_000, 3), {"method": "ward"}),
    "moving centres": ("queue on a k-d tree", _points(30_000, 3), {"method": "median"}),
    "medians": ("queue on a k-d tree", _points(15_000, 3), {"method": "member_median"}),
    "median scans": ("scans of medians", _points(2500, 70), {"method": "member_median"}),
    "members": ("tree of members", _points(10_000, 2), {"method": "average"}),
    "farthest": ("tree of members", _points(10_000, 3), {"method": "complete"}),
    "spanning tiles": ("tree on filtered tiles", _points(4000, 70), {"method": "single"}),
    "tiles": ("rounds on filtered tiles", _points(4000, 70), {"method": "ward"}),
    "queue on tiles": (
        "queue on filtered",
        _points(3000, 70),
        {"method": "centroid", "max_memory": 7e3},
    ),
    "exact tiles": (
        "exact tiles of members",
        _points(3000, 70),
        {"method": "average", "metric": "cityblock", "max_memory": 7e3},
    ),
    "components": (
        "components within the height",
        _points(4000, 70),
        {"method": "average", "max_height": 8.3},
    ),
    "sparse": ("distance matrix", _thin, {"method": "average", "metric": "cosine"}),
    "graph": ("on the graph", _points(40_000, 3), {"method": "ward", "connectivity": True}),
    "listed pairs": (
        "rounds on the listed pairs",
        _listed,
        {"method": "average", "metric": "precomputed", "absent": 1},
    ),
    "leaf order": ("order of the leaves", _points(700, 3), {"optimal_ordering": True}),
}
JOBS = tuple(_JOBS)


def job(name, scale=1):
    words, make, options = _JOBS[name]
    y, options = make(scale), options | {"workers": 2}
    if "max_memory" in options:  # for each row
        options["max_memory"] *= len(y)
    if "connectivity" in options:
        options["connectivity"] = sparse.eye_array(len(y), k=1) + sparse.eye_array(len(y), k=200)
    assert scale != 1 or words in hc.plan(y, **options).route
    return partial(hc.linkage, y, **options)
