"""Threads, forks, interrupts and importing."""

import doctest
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
    for thread in threading.enumerate()[threads:]:
        thread.join(30)
    assert threading.active_count() == threads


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


@pytest.mark.parametrize("name", ["cut", "linkage", "pdist", "plan", "scale", "validate"])
def test_docstring_examples(name):
    (example,) = doctest.DocTestFinder().find(getattr(hc, name))
    result = doctest.DocTestRunner().run(example)
    assert result.attempted
    assert not result.failed
