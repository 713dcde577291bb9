"""The tables of table.py for what more cores would gain, and for tables of a few dozen columns."""

from functools import partial

import numpy as np
from measure import cell, duration, header, once, race, row, same_tree, timed
from shares import shares
from suite import graphs
from suite.datasets import load
from suite.peers import FROM_POINTS

import hclust_fast as hc

_PROJECTED_CORES = 32
_CENTRES = ("ward", "centroid")


def _jobs():
    """Each route's name, its data's, the arguments after the method, and the methods."""
    yield (
        "k-d tree",
        "uniform-2, 1,000,000",
        load("uniform-2", 10**6),
        {},
        ("single", "complete", *_CENTRES),
    )
    yield "k-d tree, pooled", "uniform-3, 100,000", load("uniform-3", 100_000), {}, ("average",)
    X = load("glosses", 40_000).astype(np.float32)
    yield "Filtered tiles", "glosses, 40,000", X, {}, ("single", "complete", *_CENTRES)
    stopped = {"metric": "cosine", "max_height": 0.2}
    yield "Components", "texts, 100,000, to 0.2", load("texts", 100_000), stopped, ("average",)
    X, jaccard = load("fingerprints-1024", 40_000), {"metric": "jaccard"}
    yield "Exact tiles", "fingerprints-1024, 40,000", X, jaccard, ("single", "average")
    y = hc.pdist(load("normal-10", 20_000))
    yield "Matrix", "normal-10, 20,000, condensed", y, {}, ("single", "average", "centroid")
    listed = {"metric": "precomputed", "absent": 1}
    yield "Listed pairs", "cube, 1,000,000", graphs.cube(10**6), listed, ("single", "average")


def cores():
    """The share of one thread's time that threads cannot divide, and a projection from it"""
    header("Route", "Data", "Method", "One thread", "Two", "Serial", "Projected for 32")
    for route, data, y, options, methods in _jobs():
        for method in methods:
            call = partial(hc.linkage, y, method, **options)
            two = once(call)
            if two < 2:  # and so may have been slowed by fresh memory
                two = min(two, once(call), once(call))
            one = shares(partial(call, workers=1))
            gains = f"**{one.seconds / two:.2f}x**", f"{one.serial:.0%}"
            projected = f"{one.projected_gain(_PROJECTED_CORES):.0f}x"
            row(route, data, method, duration(one.seconds), *gains, projected)


def narrow():
    """20,000 real rows of a few dozen columns, against fastcluster's linkage_vector"""
    header("Data", *_CENTRES)
    for data in ("thumbnails-16", "thumbnails-36", "thumbnails-64"):
        X, cells = load(data, 20_000), []
        for method in _CENTRES:
            expected, theirs = timed(partial(FROM_POINTS["linkage_vector"], X, method))
            check = partial(same_tree, expected=expected)
            cells.append(cell(*race(partial(hc.linkage, X, method), check=check), theirs))
        row(data, *cells)
