"""The table of table.py that sets the route that "auto" takes against all the others."""

from functools import partial
from unittest import mock

from measure import header, once, race, row
from suite.datasets import load

import hclust_fast as hc
from hclust_fast import _tuning

_NEVER = 10**9
_NOT_COMPUTED = {"COMPUTED": dict.fromkeys(_tuning.COMPUTED, (0, 0, 0, 0))}
_FORCED = {
    "matrix": {"TREE_FROM": _NEVER, **_NOT_COMPUTED},
    "computed rows": {
        "TREE_FROM": _NEVER,
        "COMPUTED": dict.fromkeys(_tuning.COMPUTED, (0, _NEVER, 64, _NEVER)),
    },
    "tree": {"ALWAYS_PRUNES": 30},
    "tiles": {
        "TREE_UP_TO": 0,
        "TILES_FROM": dict.fromkeys(_tuning.TILES_FROM, 0),
        "MATRIX_UP_TO": 0,
        "HUBS_ON_MATRIX_UP_TO": 0,
        **_NOT_COMPUTED,
    },
}
_METHODS = ("single", "complete", "average", "ward", "centroid")


def _forced(settings, X, method):
    with mock.patch.dict(vars(_tuning), settings):
        hc.linkage(X, method)


def routes():
    """The time of "auto" over that of the best route, which is named where "auto" is 1.3 behind"""
    header("Data", "n", *_METHODS)
    for data in ("mixture-5", "hubs-8", "normal-10", "mixture-24", "hubs-128", "mixture-200"):
        for n in (2500, 6000, 14_000):
            X, cells = load(data, n, seed=7), []
            for method in _METHODS:
                calls = {name: partial(_forced, how, X, method) for name, how in _FORCED.items()}
                calls = {"auto": partial(_forced, {}, X, method)} | calls
                first = {name: once(call) for name, call in calls.items()}
                close = [
                    name for name in calls if name == "auto" or first[name] < 2 * first["auto"]
                ]
                times = race(*(calls[name] for name in close), budget=0.15)
                ratio, best = times[0] / min(times), close[times.index(min(times))]
                cells.append(f"{ratio:.1f}" if ratio <= 1.3 else f"**{ratio:.2f}** ({best})")
            row(data, f"{n:,}", *cells)
