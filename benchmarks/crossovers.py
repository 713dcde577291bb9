"""The table of table.py that sets the route that "auto" takes against all the others."""

import math
from functools import partial

import numpy as np
from measure import header, once, race_to_decide, row
from suite.datasets import load

from hclust_fast._api.linkage import follow
from hclust_fast._plan.choice import choose_route
from hclust_fast._plan.request import Request
from hclust_fast._plan.strategy import Row, always
from hclust_fast._routes.computed_rows import ComputedRows
from hclust_fast._routes.kdtree.strategy import KdTree
from hclust_fast._routes.matrix import FullMatrix
from hclust_fast._routes.table import TABLE
from hclust_fast._routes.tiles.strategy import Tiles

_FORCED = {  # the most columns at which each is tried, and its rows of the table
    "matrix": (math.inf, [Row(FullMatrix())]),
    "computed rows": (64, [Row(ComputedRows(), may_hand_over=always), Row(FullMatrix())]),
    "tree": (30, [Row(KdTree())]),
    "tiles": (math.inf, [Row(Tiles())]),
}
_METHODS = ("single", "complete", "average", "ward", "centroid")
_AIM = 1.3


def _forced(rows, X, method):
    request = Request(X, method, None, {})
    follow(request, choose_route(request, TABLE._replace(rows=rows)), False, None)


def _against_best(X, method):
    calls = {"auto": partial(_forced, TABLE.rows, X, method)}
    for name, (columns, rows) in _FORCED.items():
        if X.shape[1] <= columns:
            calls[name] = partial(_forced, rows, X, method)
    first = {name: once(call) for name, call in calls.items()}
    slowest = 2 * max(first["auto"], min(list(first.values())[1:]))
    close = [name for name in calls if first[name] < slowest]
    times = race_to_decide(
        *(calls[name] for name in close), margin=lambda times: _AIM * min(times[1:]) / times[0]
    )
    ratio, best = times[0] / min(times), close[np.argmin(times)]
    return f"{ratio:.1f}" if ratio <= _AIM else f"**{ratio:.2f}** ({best})"


def routes():
    """The time of "auto" over that of the best route, which is named where "auto" is 1.3 behind"""
    header("Data", "n", *_METHODS)
    for data in ("mixture-5", "hubs-8", "normal-10", "mixture-24", "hubs-128", "mixture-200"):
        for n in (2500, 6000, 14_000):
            X = load(data, n, seed=11)
            row(data, f"{n:,}", *(_against_best(X, method) for method in _METHODS))
