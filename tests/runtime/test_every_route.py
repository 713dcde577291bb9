"""What every route promises its process: interrupts, threads, forks and memory."""

import gc
import os
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from forced_routes import EVERY_ROUTE
from jobs import JOBS, job
from numpy.testing import assert_array_equal
from verifier import METHODS

import hclust_fast as hc

IS_SANITIZED = "asan" in os.environ.get("LD_PRELOAD", "")


def in_a_new_process(code):
    """Away from the threads that other tests have left."""
    environment = os.environ | {
        "PYTHONPATH": str(Path(__file__).parents[1] / "helpers"),
        "OMP_NUM_THREADS": "1",
    }
    result = subprocess.run(
        [sys.executable, "-P", "-c", f"from jobs import *\n{code}"],
        env=environment, capture_output=True, text=True, timeout=600,
    )  # fmt: skip
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.splitlines()


@pytest.mark.parametrize("name", JOBS)
def test_eight_threads_at_once(name):
    call, start = job(name), threading.Barrier(8)
    expected = call()
    with ThreadPoolExecutor(8) as pool:
        for Z in pool.map(lambda _: (start.wait(60), call())[1], range(8)):
            assert_array_equal(Z, expected)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
@pytest.mark.parametrize("name", JOBS)
def test_an_interrupt_leaves_no_thread_and_no_harm(name):
    call, threads = job(name), set(sys._current_frames())
    expected, interrupts = call(), 0
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for delay in 1e-4 * 3.0 ** np.arange(20):  # ever later, until the job ends first
            try:
                signal.setitimer(signal.ITIMER_REAL, delay)
                Z = call()
                signal.setitimer(signal.ITIMER_REAL, 0)
                break
            except KeyboardInterrupt:
                interrupts += 1
    finally:
        signal.signal(signal.SIGALRM, before)
    assert interrupts
    assert_array_equal(Z, expected)
    # A helper that was being started when the interrupt came leaves by itself.
    deadline = time.monotonic() + 30
    while set(sys._current_frames()) - threads:
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.skipif(IS_SANITIZED, reason="AddressSanitizer's allocator can stay locked in a child")
def test_a_forked_child():
    assert in_a_new_process("""
import os, warnings
# The system may still list a helper that has ended, or was dismissed before it began.
warnings.filterwarnings("ignore", "This process .* is multi-threaded")
for name in JOBS:
    Z = (call := job(name))()
    if os.fork() == 0:
        os._exit(7 if (call() == Z).all() else 1)
    print(name, os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
""") == [f"{name} 7" for name in JOBS]


@pytest.mark.skipif(sys.platform != "linux" or IS_SANITIZED, reason="needs a cap on addresses")
def test_a_memory_cap_gives_the_tree_or_a_memory_error():
    lines = in_a_new_process("""
import os, resource
for name in JOBS:
    call, statuses = job(name), []
    for room in 20_000 * 1.5 ** np.arange(40):
        if os.fork() == 0:
            size = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
            resource.setrlimit(resource.RLIMIT_AS, (size + int(room), resource.RLIM_INFINITY))
            try:
                Z = call()
            except MemoryError:
                os._exit(8)
            resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
            # The cap lowers the default budget, and a leaner route rounds otherwise.
            os._exit(7 if np.allclose(call(), Z, 1e-12, 0) else 1)
        statuses.append(os.waitstatus_to_exitcode(os.wait()[1]))
        if statuses[-1] != 8:
            break
    print(*statuses, flush=True)
""")
    assert [line.split()[-1] for line in lines] == ["7"] * len(JOBS)
    assert sum("8" in line for line in lines) > len(JOBS) / 2  # the rest fit in what malloc holds


@pytest.mark.parametrize("name", EVERY_ROUTE)
def test_memory_is_flat_without_the_collector(force, name):
    force(name)
    X = np.random.default_rng(0).normal(size=(24, 3))

    def growth_per_call():
        before = tracemalloc.get_traced_memory()[0]
        for method in METHODS * 20:
            hc.linkage(X, method, workers=2)
        return (tracemalloc.get_traced_memory()[0] - before) / (len(METHODS) * 20)

    gc.disable()
    tracemalloc.start()
    try:
        # Python's lists of free objects fill first, in up to 2,000 calls. A leak never levels off.
        assert any(growth_per_call() < 16 for _ in range(30))
    finally:
        tracemalloc.stop()
        gc.enable()
