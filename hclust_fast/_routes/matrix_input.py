"""Makes the matrix that the kernels read from given distances, with a copy only where needed."""

from dataclasses import replace

import numpy as np

from .._core.distances.matrix import Matrix
from .._core.stores.matrix.row_cache import least_cache
from .._distances import checks
from .._plan.choice import memory_limit
from .._plan.memory import copy_dtype, peak_memory
from .._plan.request import Request
from .._plan.strategy import Route
from .._runtime import machine_limits
from .._runtime.thread_pool import ThreadPool


def read_matrix(request: Request, threads: ThreadPool) -> Matrix:
    data, size = request.data, request.n
    matrix = None if request.needs_copy else Matrix(data, size, request.may_overwrite)
    if data.ndim == 2:
        checks.check_square(data, matrix, threads)
    if matrix is None:
        out = np.empty(size * (size - 1) // 2, copy_dtype(request, size))
        for start, values in checks.condensed_runs(data):
            out[start : start + len(values)] = values
        return Matrix(out, size, True)
    return matrix


def cleaned(matrix: Matrix, exponent: int, request: Request, route: Route) -> tuple[Matrix, Route]:
    """The matrix without noise and in range. One that must not change is copied."""
    pairs = matrix.n * (matrix.n - 1) // 2
    # Heights that were scaled down may overflow at the end, and an error leaves the input whole.
    if matrix.is_scratch and (exponent >= 0 or matrix.array is not request.data):
        out = matrix.array.reshape(-1)[:pairs]
    else:
        dtype = copy_dtype(request, matrix.n)
        copy = pairs * dtype().itemsize
        needed = peak_memory(request, route) - route.spare + copy + least_cache(matrix.n, True)
        limit = memory_limit(request, needed)
        if needed > limit:
            raise MemoryError(
                "y has entries that are below zero by rounding or of extreme size, and with a "
                f"cleaned copy the request needs {machine_limits.format_size(needed)}, but max_memory is "
                f"{machine_limits.format_size(limit)}; raise it, or pass preserve_input=False"
            )
        out = np.empty(pairs, dtype)
        route = replace(route, spare=max(route.spare - copy, 0))
    checks.clean(matrix, request.method, exponent, out)
    return Matrix(out, matrix.n, True), route
