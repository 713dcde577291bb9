"""The tables of table.py for what every route promises its process, on the jobs of the tests."""

import signal
import sys
import time
from pathlib import Path

import numpy as np
import psutil
from measure import duration, header, row, timed

sys.path.append(str(Path(__file__).parents[1] / "tests" / "helpers"))
from forced_routes import EVERY_ROUTE
from jobs import JOBS, job
from verifier import METHODS

_SCALES = {"square": 1, "Prim": 1, "untied tree": 1, "computed Prim": 1.7, "computed chain": 2}
_SCALES |= dict.fromkeys(("spanning tree", "centres", "moving centres", "medians", "graph"), 50)
_SCALES |= {"farthest": 50, "members": 15, "spanning tiles": 20, "tiles": 15, "listed pairs": 50}
_TICK = 0.005


def _longest_wait(call):
    """The longest time in which no signal was handled, and the time of the call."""
    times = [time.perf_counter()]
    signal.signal(signal.SIGALRM, lambda *_: times.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, _TICK, _TICK)
    call()
    signal.setitimer(signal.ITIMER_REAL, 0)
    times.append(time.perf_counter())
    return np.diff(times).max(), times[-1] - times[0]


def _time_to_stop(call, delay):
    def interrupted():
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, delay)
            call()
            signal.setitimer(signal.ITIMER_REAL, 0)
        except KeyboardInterrupt:
            pass

    return timed(interrupted)[1] - delay


def interrupts():
    """The longest that Ctrl-C takes: any gap between checks, and three real interrupts"""
    header("Route", "Request", "Ctrl-C")
    for name in JOBS:
        call = job(name, _SCALES.get(name, 7))
        gap, seconds = _longest_wait(call)
        stops = (_time_to_stop(call, share * seconds) for share in (0.1, 0.3, 0.6))
        row(name, duration(seconds), duration(max(gap, *stops)))


def repeats():
    """Growth of the resident memory over 10,000 calls on 24 rows, after 1,000"""
    header("Route", "Growth")
    X = np.random.default_rng(0).normal(size=(24, 3))

    def resident_after(route, calls):
        for turn in range(calls):
            route.linkage(X, METHODS[turn % len(METHODS)], workers=2)
        return psutil.Process().memory_info().rss

    for name, route in EVERY_ROUTE.items():
        before = resident_after(route, 1000)
        row(name, f"{(resident_after(route, 10_000) - before) / 1000:.0f} kB")
