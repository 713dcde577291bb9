"""Threads, forks, interrupts and importing."""

import doctest
import gc
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hclust_fast as hc
from hclust_fast import _tree_route, _tuning
from hclust_fast._team import Team

X = np.random.default_rng(0).normal(size=(3600, 8))


def python(code, **environment):
    return subprocess.run(
        [sys.executable, "-P", "-c", code],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )


def test_calls_from_several_threads():
    y, methods = hc.pdist(X), ["single", "ward", "centroid"] * 2
    expected = [hc.linkage(y, method) for method in methods]
    with ThreadPoolExecutor(6) as pool:
        assert_array_equal(list(pool.map(lambda m: hc.linkage(y, m, workers=3), methods)), expected)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child():
    result = python("""
import os, numpy as np, hclust_fast as hc
X = np.random.default_rng(0).normal(size=(2500, 8))
Z = hc.linkage(X, "centroid", workers=2)
if os.fork() == 0:
    os._exit(7 if (hc.linkage(X, "centroid", workers=2) == Z).all() else 1)
print(os.waitstatus_to_exitcode(os.wait()[1]))
""")
    assert result.stdout == "7\n"


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
@pytest.mark.parametrize(
    ("method", "algorithm"), [("ward", "auto"), ("ward", "chain"), ("centroid", "auto")]
)
@pytest.mark.parametrize("nth", [1, 3])
def test_an_interrupt_lands_and_leaves_no_thread(method, algorithm, nth):
    y = hc.pdist(np.random.default_rng(1).normal(size=(7000, 8)))
    threads, seen = threading.active_count(), []

    def handler(_, frame):
        seen.append(frame)
        if len(seen) == nth:
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
    try:
        with pytest.raises(KeyboardInterrupt):
            hc.linkage(y, method, algorithm=algorithm, workers=2)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    # A helper that was being started when the interrupt came leaves by itself.
    helpers = [thread for thread in threading.enumerate()[threads:] if thread.is_alive()]
    for thread in helpers:
        thread.join(30)
    assert not any(thread.is_alive() for thread in helpers)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
@pytest.mark.parametrize("workers", [1, 2])
def test_an_interrupt_lands_inside_the_comparison_of_two_huge_clusters(monkeypatch, workers):
    angles = np.random.default_rng(2).uniform(0, 2 * np.pi, 200_000)
    work = []

    class Watched(_tree_route.MemberStore):
        def stop_when(self, alive):
            self.is_last = alive == 1
            if self.is_last and len(work) == 1:
                signal.setitimer(signal.ITIMER_REAL, 0.001)
            super().stop_when(alive)

        def __del__(self):
            if self.is_last:
                work.append(self.work())

    monkeypatch.setattr(_tree_route, "MemberStore", Watched)
    monkeypatch.setattr(_tuning, "LAST_TREE", 8)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    hc.linkage(circle, "complete", workers=workers)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            hc.linkage(circle, "complete", workers=workers)
    finally:
        signal.signal(signal.SIGALRM, before)
    gc.collect()
    assert work[1] < work[0] / 2


def test_a_helpers_error_reaches_the_caller():
    both = threading.Barrier(2)

    def task(index, worker):
        both.wait(30)
        return 1 / (worker == 0)

    with Team(2) as team, pytest.raises(ZeroDivisionError):
        team.map(task, 2)


def test_import_loads_no_heavy_package():
    code = "import sys, hclust_fast; print({'scipy', 'pandas', 'matplotlib'} & set(sys.modules))"
    assert python(code).stdout == "set()\n"


def test_the_environment_forces_a_level():
    code = "import hclust_fast as hc; print(hc.plan([1.0]).level)"
    assert python(code, HCLUST_FAST_LEVEL="baseline").stdout == "baseline\n"
    assert "HCLUST_FAST_LEVEL is 'mmx'" in python(code, HCLUST_FAST_LEVEL="mmx").stderr


@pytest.mark.parametrize("name", [name for name in hc.__all__ if name.islower()])
def test_docstring_examples(name):
    (example,) = doctest.DocTestFinder().find(getattr(hc, name))
    result = doctest.DocTestRunner().run(example)
    assert result.attempted
    assert not result.failed
