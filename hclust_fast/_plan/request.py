"""Reads the arguments of `linkage` and `plan` into one description of the request."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._api.pdist import read_observations
from .._core.distances.matrix import can_wrap
from .._distances.checks import are_same_names, may_be_distances
from .._distances.metrics.function import MetricFunction
from .._distances.metrics.registry import Metric, find_metric
from .._inputs.arrays import (
    Array,
    Floats,
    as_array,
    as_float64,
    as_real_array,
    finite_range,
    frame_bytes,
    is_frame,
)
from .._inputs.methods import MEMBER_MEDIAN, WARD, Method, find_method
from .._inputs.sparse import as_csr, conversion_bytes, dense_corner, is_hollow, is_sparse
from .._runtime import machine_limits
from . import costs

_WIDEST_WEIGHTS = 1e30


class Request:
    __slots__ = (
        "algorithm",
        "converted",
        "converting",
        "data",
        "max_memory",
        "may_overwrite",
        "method",
        "metric",
        "metric_args",
        "n",
        "needs_copy",
        "sizes",
        "weight_exponent",
        "weights",
        "workers",
    )

    def __init__(
        self,
        y: ArrayLike,
        method: str,
        metric: str | MetricFunction | None,
        weights: ArrayLike | None,
        algorithm: str,
        preserve_input: bool,
        workers: int | None,
        max_memory: int | float | str | None,
        metric_args: Mapping[str, Any],
    ) -> None:
        self.method = find_method(method)
        self.algorithm = algorithm if algorithm == "auto" else _check(algorithm, self.method)
        self.workers = machine_limits.check_workers(workers)
        self.max_memory = None if max_memory is None else machine_limits.parse_size(max_memory)
        self.metric_args = metric_args
        self.metric: Metric | MetricFunction | None = None  # None when `data` holds distances
        self.needs_copy = self.may_overwrite = False
        self.converting = 0  # bytes that reading a sparse y took
        if preserve_input is not True and not isinstance(preserve_input, bool | np.bool_):
            raise TypeError(f"preserve_input must be True or False, not {preserve_input!r}")

        is_precomputed = isinstance(metric, str) and metric.lower() == "precomputed"
        data: Any
        self.converted = frame_bytes(y)  # held from start to end
        if self.max_memory and self.converted > self.max_memory:
            raise MemoryError(
                f"the columns of y need {machine_limits.format_size(self.converted)} as one array, but "
                f"max_memory is {machine_limits.format_size(self.max_memory)}; raise it, or pass an "
                "array"
            )
        if callable(metric):
            data = as_array(y, "y")
        elif isinstance(metric, str) and metric.lower() == "gower":
            data = y if hasattr(y, "shape") else np.array(y, object)
        elif is_sparse(y) and not is_precomputed:
            data, self.converting = as_csr(y, "y"), conversion_bytes(y)
        else:
            data = as_real_array(y, "y")
        self.data: Array = data  # or a CSR matrix of observations
        if is_precomputed or (metric is None and data.ndim == 1):
            if metric_args:
                argument = next(iter(metric_args))
                raise TypeError(f"unexpected argument {argument!r}: y holds distances")
            if self.method is MEMBER_MEDIAN:
                raise ValueError("member_median needs observations: distances do not give medians")
            self.n, self.needs_copy = _observations_in(data), not can_wrap(data)
            self.may_overwrite = self.needs_copy or (
                not preserve_input
                and data.flags.writeable
                # Rows written back as float32 would not tie as SciPy's do.
                and (data.itemsize == 8 or self.n > costs.SCIPY_TIES_UP_TO)
            )
        else:
            if metric is None and _may_be_distances(y, data):
                raise ValueError(
                    "y looks like a distance matrix, or one of similarities; pass "
                    "metric='precomputed' for distances, or metric='euclidean' if its rows are "
                    "observations"
                )
            self._read_observations(data, metric)

        self.weights: Floats | None = None
        self.sizes: Floats | None = None  # the weights over 2**weight_exponent, at most 1
        self.weight_exponent = 0
        if weights is not None:
            self._read_weights(weights)

    def _read_weights(self, weights: ArrayLike) -> None:
        array = as_real_array(weights, "weights")
        if array.shape != (self.n,):
            raise ValueError(f"weights must have shape ({self.n},), not {array.shape}")
        self.weights = array = as_float64(array)
        smallest, largest = finite_range(array, "weights")
        if not (array > 0).all():
            row = (array <= 0).argmax()
            raise ValueError(f"weights must be above 0, but that of row {row} is {array[row]}")
        if largest > _WIDEST_WEIGHTS * smallest:
            raise ValueError(
                f"weights run from {smallest:.3g} to {largest:.3g}, "
                f"but may span a factor of {_WIDEST_WEIGHTS:g} at most"
            )
        self.weight_exponent = (math.frexp(largest)[1] + 1) // 2 * 2  # even, for Ward's root
        self.sizes = np.ldexp(array, -self.weight_exponent)
        if self.method is WARD and not self.may_overwrite:  # weights change its first distances
            self.needs_copy = self.may_overwrite = True

    def _read_observations(self, data: Array, metric: str | MetricFunction | None) -> None:
        if callable(metric):
            self.metric = metric
        else:
            self.metric = find_metric("euclidean" if metric is None else metric, self.metric_args)
        if len(data.shape) == 1:
            raise ValueError(
                f"y is 1-D, which means condensed distances, but metric is {metric!r}; leave "
                "metric out for distances, or pass y.reshape(-1, 1) for observations"
            )
        data, self.metric_args = read_observations(data, self.metric, "y", self.metric_args)
        self.data = data
        self.n, self.may_overwrite = data.shape[0], True
        if self.method.is_geometric and not _is_euclidean(self.metric, self.metric_args):
            raise ValueError(
                f"{self.method.name} linkage is defined for Euclidean distance, not for metric="
                f"{metric!r}"
                + "; to apply its formula to other distances, pass them as y"
                * (self.method is not MEMBER_MEDIAN)
            )


def _may_be_distances(y: Any, data: Array) -> bool:
    if data.ndim != 2 or data.shape[0] != data.shape[1]:
        return False
    if is_frame(y) and hasattr(y, "iloc") and are_same_names(y.index, y.columns):
        return True
    if not is_sparse(data):
        return may_be_distances(data)
    return is_hollow(data) or may_be_distances(dense_corner(data))


def _is_euclidean(metric: Metric | MetricFunction, arguments: Mapping[str, Any]) -> bool:
    return isinstance(metric, Metric) and (
        metric.name == "euclidean" or (metric.name == "minkowski" and arguments.get("p", 2) == 2)
    )


def _check(algorithm: str, method: Method) -> str:
    if algorithm not in ("chain", "queue"):
        raise ValueError(f"algorithm must be 'auto', 'chain' or 'queue', not {algorithm!r}")
    if algorithm == "chain" and not method.is_reducible:
        raise ValueError(
            f"algorithm='chain' needs a reducible linkage, which {method.name} is not; use 'queue'"
        )
    return algorithm


def _observations_in(distances: Array) -> int:
    if distances.ndim == 1:
        size = (1 + math.isqrt(1 + 8 * len(distances))) // 2
        if size * (size - 1) // 2 != len(distances):
            raise ValueError(
                f"y is 1-D, which means condensed distances, but its length {len(distances)} is "
                "not n(n-1)/2 for any n; for observations of one feature pass y.reshape(-1, 1)"
            )
        return size
    if distances.ndim != 2 or distances.shape[0] != distances.shape[1] or not len(distances):
        raise ValueError(
            f"with metric='precomputed', y must be square or condensed; got shape {distances.shape}"
        )
    return len(distances)
