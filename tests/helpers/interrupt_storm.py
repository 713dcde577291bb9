"""Interrupts real jobs at random moments: `python -P tests/helpers/interrupt_storm.py ROUNDS`.

Each job gets a burst of signals, whose handler raises, so that later ones land while it unwinds.
"""

import faulthandler
import itertools
import os
import random
import signal
import sys
import time

import numpy as np

import hclust_fast as hc
from hclust_fast._runtime.thread_pool import ThreadPool


def storm(job, rounds):
    """The number of runs that were interrupted, and of exceptions that the handler raised."""
    job()
    start, expected = time.perf_counter(), job()
    duration, rng = time.perf_counter() - start, random.Random(0)
    errors = itertools.cycle([KeyboardInterrupt, TimeoutError, SystemExit])
    burst = interrupted = raised = 0

    def handler(*_):
        nonlocal burst, raised
        if burst:
            burst, raised = burst - 1, raised + 1
            raise next(errors)

    signal.signal(signal.SIGALRM, handler)
    for _ in range(rounds):
        faulthandler.dump_traceback_later(60, exit=True)
        try:
            try:
                burst = rng.choice([1, 2, 5])
                signal.setitimer(signal.ITIMER_REAL, rng.uniform(1e-6, duration), 3e-5)
                job()
            finally:
                burst = 0
        except KeyboardInterrupt, TimeoutError, SystemExit:
            interrupted += 1
        signal.setitimer(signal.ITIMER_REAL, 0)
    assert np.array_equal(job(), expected)
    return interrupted, raised


def short_tasks():
    """Nearly all of this job's time is the pool's own, and it notices a task that outlives it."""
    inside = set()

    def task(index, worker):
        if worker:
            inside.add(worker)
        time.sleep(0)
        inside.discard(worker)
        return index

    with ThreadPool(3) as threads:
        try:
            return [threads.map(task, 4) for _ in range(3)]
        finally:
            if inside:
                os._exit(3)


def count_threads():
    return len(os.listdir("/proc/self/task")) if sys.platform == "linux" else 0


if __name__ == "__main__":
    rounds, rng = int(sys.argv[1]), np.random.default_rng(0)
    X, wide = rng.normal(size=(6000, 4)), rng.normal(size=(4200, 70))
    faulthandler.dump_traceback_later(60, exit=True)  # which starts a thread of its own
    y, threads = hc.pdist(wide[:3200, :8], workers=1), count_threads()
    for name, job, share in (
        ("short tasks", short_tasks, 40),
        ("tree", lambda: hc.linkage(X, "ward", workers=2), 1),
        ("spin_pool", lambda: hc.linkage(y, "centroid", workers=2), 0.2),
        ("tiles", lambda: hc.linkage(wide, "ward", workers=2), 0.1),
    ):
        print(name, *storm(job, int(rounds * share)), flush=True)
    while count_threads() > threads:
        time.sleep(0.01)
    print("ended")
