"""Machines that are worse than the one at hand."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from unittest import mock

import quitefastmst

from hclust_fast._runtime import simd_level


@contextmanager
def one_thread():
    before = quitefastmst.omp_get_max_threads()
    quitefastmst.omp_set_num_threads(1)
    with mock.patch.dict(os.environ, OMP_NUM_THREADS="1"):
        yield
    quitefastmst.omp_set_num_threads(before)


@contextmanager
def avx2():
    before = simd_level.current
    simd_level.use("avx2")
    yield
    simd_level.use(before)


@contextmanager
def busy_cores():
    """One spinning process for each core."""
    with ExitStack() as stack:
        for _ in range(os.cpu_count()):
            spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            stack.callback(spinner.kill)
        yield


CONDITIONS = {"one thread": one_thread, "busy cores": busy_cores}
if "avx2" in simd_level.available():
    CONDITIONS["AVX2"] = avx2
