"""The table of table.py that sets the route that "auto" takes against all the others."""

from functools import partial
from unittest import mock

import numpy as np
from measure import header, once, race_to_decide, row
from suite.datasets import load

import hclust_fast as hc
from hclust_fast._plan import costs

_NEVER = 10**9
_NOT_COMPUTED = {"COMPUTED": dict.fromkeys(costs.COMPUTED, (0, 0, 0, 0))}
_FORCED = {  # the most columns that each serves, and the settings that lead to it
    "matrix": (_NEVER, {"TREE_FROM": _NEVER, **_NOT_COMPUTED}),
    "computed rows": (
        64,
        {
            "TREE_FROM": _NEVER,
            "COMPUTED": dict.fromkeys(costs.COMPUTED, (0, _NEVER, 64, _NEVER)),
        },
    ),
    "tree": (30, {"ALWAYS_PRUNES": 30}),
    "tiles": (
        _NEVER,
        {
            "TREE_UP_TO": 0,
            "TILES_FROM": dict.fromkeys(costs.TILES_FROM, 0),
            "MATRIX_UP_TO": dict.fromkeys(costs.MATRIX_UP_TO, 0),
            "HUBS_ON_MATRIX_UP_TO": 0,
            **_NOT_COMPUTED,
        },
    ),
}
_METHODS = ("single", "complete", "average", "ward", "centroid")
_AIM = 1.3


def _forced(settings, X, method):
    with mock.patch.dict(vars(costs), settings):
        hc.linkage(X, method)


def _against_best(X, method):
    calls = {"auto": partial(_forced, {}, X, method)}
    for name, (columns, settings) in _FORCED.items():
        if X.shape[1] <= columns:
            calls[name] = partial(_forced, settings, X, method)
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
