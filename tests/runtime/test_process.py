"""Helper threads, importing and levels."""

import doctest
import gc
import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from forced_routes import NO_FINISH, Forced

import hclust_fast as hc
from hclust_fast._core.base.spin_pool import SpinPool
from hclust_fast._core.simd import processor
from hclust_fast._routes.kdtree import generations
from hclust_fast._routes.kdtree.strategy import KdTree
from hclust_fast._runtime.interrupts import INTERRUPTS, interrupt_deferred
from hclust_fast._runtime.thread_pool import ThreadPool, side_by_side


def python(code, **environment):
    return subprocess.run(
        [sys.executable, "-P", "-c", code],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
def test_an_interrupt_is_not_lost_when_a_tree_of_members_stops_at_a_height():
    X, tree = np.random.default_rng(3).random((9000, 2)), Forced(KdTree(NO_FINISH))
    raised, caught, start = [], [], time.perf_counter()
    tree.linkage(X, "average", max_height=2, workers=1)
    delays = np.linspace(0.3, 0.95, 10) * (time.perf_counter() - start)

    def interrupt(*_):
        raised.append(delay)
        raise TimeoutError

    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        for delay in delays:
            try:
                signal.setitimer(signal.ITIMER_REAL, delay)
                tree.linkage(X, "average", max_height=2, workers=1)
                signal.setitimer(signal.ITIMER_REAL, 0)
                time.sleep(0)  # a signal that came in the meantime lands here
            except TimeoutError:
                caught.append(delay)
    finally:
        signal.signal(signal.SIGALRM, before)
    assert caught == raised


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
@pytest.mark.parametrize("workers", [1, 2])
def test_an_interrupt_lands_inside_the_comparison_of_two_huge_clusters(monkeypatch, force, workers):
    angles = np.random.default_rng(2).uniform(0, 2 * np.pi, 200_000)
    work = []

    class Watched(generations.MemberStore):
        def stop_when(self, alive):
            self.is_last = alive == 1
            if self.is_last and len(work) == 1:
                signal.setitimer(signal.ITIMER_REAL, 0.001)
            super().stop_when(alive)

        def __del__(self):
            if self.is_last:
                work.append(self.work())

    monkeypatch.setattr(generations, "MemberStore", Watched)
    force(Forced(KdTree(NO_FINISH, last_generation=8)))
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

    with ThreadPool(2) as threads, pytest.raises(ZeroDivisionError):
        threads.map(task, 2)


def test_an_interrupted_caller_waits_for_its_helpers_before_it_unwinds():
    both, ended = threading.Barrier(2), []

    def task(index, worker):
        both.wait(30)
        if worker == 0:
            raise KeyboardInterrupt
        while not threads.is_abandoned:
            time.sleep(0.001)
        time.sleep(0.02)
        ended.append(index)

    with ThreadPool(2) as threads:
        with pytest.raises(KeyboardInterrupt):
            threads.map(task, 5)
        assert len(ended) == 1


def test_a_late_helper_does_not_keep_a_finished_tasks_memory():
    def task(index, worker):
        return worker

    alive, go_on = weakref.ref(task), threading.Event()
    with ThreadPool(2) as threads:
        threads.lend(SimpleNamespace(n=2, serve=lambda worker: go_on.wait(30), dismiss=int))
        workers = threads.map(task, 2)
        del task
        is_freed = alive() is None
        go_on.set()
    assert workers == [0, 0]
    assert is_freed


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
def test_a_storm_of_interrupts_leaves_no_helper_stuck_or_at_work():
    script = Path(__file__).parents[1] / "helpers" / "interrupt_storm.py"
    result = subprocess.run([sys.executable, "-P", script, "100"], capture_output=True, text=True)
    assert result.stdout.endswith("ended\n"), result.stderr


def test_a_team_ends_a_crew_whose_dismissal_an_interrupt_skipped():
    with ThreadPool(2) as threads:
        threads.lend(SpinPool(2))
        time.sleep(0.01)


_UNDER_GEVENT = """
{}
{}
import gevent, numpy as np

X = np.random.default_rng(0).normal(size=(6000, 8))
jobs = [(X[:, :4], "ward"), (hc.pdist(X[:3200]), "centroid"), (X, "average", "canberra")]
options = dict(workers=2, progress=lambda done: gevent.sleep(1e-4))
for job, greenlet in [(job, gevent.spawn(hc.linkage, *job, **options)) for job in jobs]:
    print((greenlet.get() == hc.linkage(*job, workers=1)).all())
"""


@pytest.mark.parametrize("order", [1, -1])
def test_a_progress_callback_may_yield_under_gevent(order):
    pytest.importorskip("gevent")
    lines = ["from gevent import monkey; monkey.patch_all()", "import hclust_fast as hc"]
    result = python(_UNDER_GEVENT.format(*lines[::order]))
    assert result.stdout == "True\n" * 3, result.stderr


@pytest.mark.parametrize("kind", [*INTERRUPTS, signal.SIGABRT])
def test_a_deferred_interrupt_lands_at_the_end_of_the_block(kind):
    before, steps = signal.signal(kind, signal.default_int_handler), []
    try:
        with pytest.raises(KeyboardInterrupt), interrupt_deferred(), interrupt_deferred():
            steps.append(signal.raise_signal(kind))
        assert steps == [None]
        assert signal.getsignal(kind) is signal.default_int_handler
    finally:
        signal.signal(kind, before)


def test_a_deferring_handler_that_is_left_in_place_swallows_nothing():
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with interrupt_deferred():
            deferring = signal.getsignal(signal.SIGTERM)
        with pytest.raises(KeyboardInterrupt):
            deferring(signal.SIGTERM, None)
    finally:
        signal.signal(signal.SIGTERM, before)


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
@pytest.mark.parametrize("error", [KeyboardInterrupt, TimeoutError, SystemExit])
def test_interrupts_do_not_end_the_wait_for_a_side_job(error):
    started, ended = threading.Event(), []

    def handler(*_):
        raise error

    def side_job():
        started.set()
        for _ in range(2):
            time.sleep(0.1)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
        ended.append(time.sleep(0.1))

    before = signal.signal(signal.SIGUSR1, handler)
    try:
        with pytest.raises(error):
            side_by_side(started.wait, side_job)
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert ended == [None]


def test_an_interrupted_check_stops_the_refit_on_its_helper(monkeypatch):
    X = np.random.default_rng(0).normal(size=(50, 3))
    groups = hc.cluster(X, "ward", "none", "euclidean", workers=2).cut(2)
    both, outcomes, linkage = threading.Barrier(2), [], hc.linkage

    def interrupted(*arguments, **options):
        both.wait(30)
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        try:
            for _ in range(3000):
                linkage(*arguments, **options)
                time.sleep(0.01)
        except KeyboardInterrupt:
            outcomes.append("stopped")
            raise

    monkeypatch.setattr("hclust_fast._analysis.space.linkage", interrupted)
    with pytest.raises(KeyboardInterrupt):
        groups.stability()
    assert outcomes == ["stopped"]


_WITHOUT_THREADS = """
import threading, numpy as np, hclust_fast as hc
from hclust_fast._runtime.thread_pool import side_by_side

y = hc.pdist(np.random.default_rng(0).normal(size=(3200, 8)))
expected = hc.linkage(y, "centroid", workers=3)
threading.stack_size(1 << 60)
print((hc.linkage(y, "centroid", workers=3) == expected).all(), side_by_side(int, str))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a stack size that fails late")
def test_the_caller_does_the_work_where_no_thread_can_start():
    assert python(_WITHOUT_THREADS).stdout == "True [0, '']\n"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_processors_features_are_those_that_linux_lists():
    flags = set(Path("/proc/cpuinfo").read_text().upper().replace("_", "").split())
    flags |= {"FMA3"} if "FMA" in flags else set()
    known = {"POPCNT", "FMA3", "AVX", "AVX2"}
    known |= {f"AVX512{part}" for part in ("F", "DQ", "BW", "VL", "VPOPCNTDQ")}
    assert processor.features() == known & flags


def test_import_loads_no_heavy_package():
    heavy = {"scipy", "pandas", "matplotlib", "asyncio"}
    code = f"import sys, hclust_fast; print({heavy} & set(sys.modules))"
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
