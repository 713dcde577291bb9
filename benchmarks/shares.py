"""How much of a call's time on one thread more threads cannot share."""

import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, nullcontext
from os import getpid
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from measure import once

from hclust_fast._core.base.spin_pool import TimedSpinPool
from hclust_fast._routes import matrix
from hclust_fast._runtime.thread_pool import ThreadPool

_SAMPLES_PER_SECOND = 500


class Shares(NamedTuple):
    """A parallel step is a `ThreadPool.map` of two tasks or more, or one of a spinning pool.

    The latter are cut into as many parts as on a large machine, and each part is timed.
    """

    seconds: float
    outside: float  # seconds outside the parallel steps
    under_gil: float  # seconds inside them
    steps: list[list[float]]  # the seconds of each task
    spun: float  # the seconds of the longest part of each spinning step, added up

    @property
    def serial(self):
        return (self.outside + self.under_gil) / self.seconds

    def projected_gain(self, cores):
        """By Amdahl's law, with no step shorter than its longest task. Memory is taken as free."""
        in_steps = sum(max(sum(tasks) / cores, *tasks) for tasks in self.steps)
        return self.seconds / (self.outside + self.under_gil + in_steps + self.spun)


@contextmanager
def _stacks_under_gil():
    """Gives a list that ends up with each stack where py-spy found the GIL held, and its time."""
    stacks = []
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "stacks.txt")
        command = [Path(sys.executable).with_name("py-spy"), "record", "--gil", "--nonblocking"]
        command += [f"--pid={getpid()}", f"--rate={_SAMPLES_PER_SECOND}", "--format=raw"]
        with subprocess.Popen([*command, "--output", output], stdout=subprocess.PIPE) as spy:
            spy.stdout.readline()  # which says that it has started
            try:
                yield stacks
            finally:
                spy.send_signal(signal.SIGINT)
                spy.communicate()
        for line in output.read_text().splitlines():
            stack, _, samples = line.rpartition(" ")
            stacks.append((stack, int(samples) / _SAMPLES_PER_SECOND))


def shares(call):
    """`call` must ask for one worker."""
    steps, spin_pools, is_in_step = [], [], False

    def timed_task(task, index):
        start = time.perf_counter()
        result = task(index, 0)
        steps[-1].append(time.perf_counter() - start)
        return result

    def timed_map(threads, task, count):
        nonlocal is_in_step
        assert threads.workers == 1
        if count < 2 or is_in_step:
            return [task(index, 0) for index in range(count)]
        steps.append([])
        is_in_step = True
        try:
            return [timed_task(task, index) for index in range(count)]
        finally:
            is_in_step = False

    def timed_spin_pool(strategy, run, columns):
        pool = TimedSpinPool(strategy.spinning_threads(sys.maxsize, columns))
        if not is_in_step:
            spin_pools.append(pool)
        return pool

    with (
        mock.patch.object(ThreadPool, "map", timed_map),
        mock.patch.object(ThreadPool, "serving", return_value=nullcontext()),
        mock.patch.object(matrix.FullMatrix, "spin_pool", timed_spin_pool),
        _stacks_under_gil() as stacks,
    ):
        seconds = once(call)
    under_gil = sum(held for stack, held in stacks if "timed_task" in stack)
    outside = seconds - sum(map(sum, steps)) - sum(pool.seconds for pool in spin_pools)
    return Shares(seconds, outside, under_gil, steps, sum(pool.longest for pool in spin_pools))
