"""Reads the arguments of `linkage` and `plan` into one description of what is asked."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.distances.matrix import can_wrap
from .._core.formulas.linkages import Pooling
from .._distances.checks import are_same_names, may_be_distances
from .._distances.listed import ListedPairs
from .._distances.memory import copies_memory, kernel_memory
from .._distances.metrics.function import MetricFunction
from .._distances.metrics.registry import Metric, find_metric, read_observations
from .._inputs.arrays import (
    Array,
    Floats,
    as_array,
    as_float64,
    as_real_array,
    finite_range,
    frame_bytes,
    is_frame,
    resident_bytes,
)
from .._inputs.links import read_links
from .._inputs.methods import METHODS, find_method, take_parameter
from .._inputs.sparse import (
    as_csr,
    conversion_bytes,
    dense_corner,
    is_hollow,
    is_sparse,
    stored_numbers,
)
from .._runtime import machine_limits
from . import costs

_WIDEST_WEIGHTS = 1e30


class Request:
    """The checked input, the linkage and the metric, and what follows from their traits."""

    data: Array  # distances, observations, or a CSR matrix of observations
    metric: Metric | MetricFunction | None = None  # None when `data` holds distances
    builtin: Metric | None = None  # the metric, unless it is a function
    links: Array | None = None  # of a connectivity graph
    pairs: ListedPairs | None = None  # if `data` is a sparse matrix of distances
    weights: Floats | None = None
    sizes: Floats | None = None  # the weights over a power of two, at most 1
    height_exponent = 0  # the power of two by which that scales the heights down
    max_height = math.inf
    needs_copy = False
    may_overwrite = True
    converting = 0  # bytes that reading a sparse y took

    def __init__(
        self, y: ArrayLike, method: str, metric: str | MetricFunction | None,
        metric_args: dict[str, Any], weights: ArrayLike | None = None, connectivity: Any = None,
        algorithm: str = "auto", preserve_input: bool = True, workers: int | None = None,
        max_memory: int | float | str | None = None, max_height: float | None = None,
        absent: float | None = None, ties_up_to: int = costs.SCIPY_TIES_UP_TO,
    ) -> None:  # fmt: skip
        linkage = find_method(method)
        self.method = take_parameter(linkage, metric_args) if linkage.parameter else linkage
        self.asked_for, self.metric_args, self.ties_up_to = algorithm, metric_args, ties_up_to
        self.algorithm = costs.CHAIN if linkage.is_reducible else costs.QUEUE
        if algorithm != "auto":
            self._take_algorithm(algorithm)
        elif linkage.is_spanning:
            self.algorithm = costs.SPANNING
        self.workers = None if workers is None else machine_limits.check_workers(workers)
        self.max_memory = None if max_memory is None else machine_limits.parse_size(max_memory)
        if preserve_input is not True and not isinstance(preserve_input, bool | np.bool_):
            raise TypeError(f"preserve_input must be True or False, not {preserve_input!r}")

        is_array = type(y) is np.ndarray  # which spares a call on ten rows a microsecond of tests
        self.converted = 0 if is_array else frame_bytes(y)  # held from start to end
        if self.max_memory and self.converted > self.max_memory:
            what, advice = "having the columns of y as one array", "Raise it, or pass an array"
            raise machine_limits.too_large(what, self.converted, self.max_memory, False, advice)
        is_given = isinstance(metric, str) and metric.lower() == "precomputed"
        data: Any = y
        if (is_given or metric is None) and (is_array or not is_sparse(y)):
            data = as_real_array(y, "y")
            is_given = is_given or data.ndim == 1
        if absent is not None or (is_given and not is_array and is_sparse(y)):
            self._read_pairs(y, is_given, absent, connectivity)
        elif is_given:
            self._read_distances(data, preserve_input)
        else:
            self._read_observations(y, data, metric)
        self.keeps_ties = linkage.is_reducible and (
            algorithm != "auto" or self.n <= self.ties_up_to
        )
        if max_height is not None:
            self.max_height = checked_height(max_height)
        if weights is not None:
            self._read_weights(weights)
        if connectivity is not None:
            self._read_links(connectivity)

    @property
    def pools_points(self) -> bool:
        """Whether the distance of two clusters follows from their points alone."""
        if self.builtin is None or not self.method.pooling:
            return False
        return self.builtin.is_euclidean or not self.method.is_geometric

    @property
    def compares_members(self) -> bool:
        """Whether it takes more than their centres and spreads."""
        if self.method.pooling is Pooling.MEAN:
            return not (self.method.is_geometric or (self.builtin and self.builtin.is_squared))
        return self.method.pooling is Pooling.MAXIMUM

    def memory_limit(self, wanted: int) -> int:
        """The budget. The machine's limits are looked up only if `wanted` might exceed them."""
        held = resident_bytes(stored_numbers(self.data))
        return self.max_memory or machine_limits.default_memory(wanted, held)

    def check_fits(self, what: str, needed: int, advice: str) -> None:
        if needed > (limit := self.memory_limit(needed)):
            raise machine_limits.too_large(what, needed, limit, self.max_memory is None, advice)

    def copy_dtype(self, n: int) -> type[np.floating]:
        """The type of a copy of the distances, were there n observations."""
        is_short = self.metric is None and self.data.dtype.kind == "f" and self.data.itemsize <= 4
        return np.float32 if is_short and n > self.ties_up_to else np.float64

    def matrix_copy_bytes(self, n: int) -> int:
        """The size of the distances if they have to be computed or copied, and otherwise 0."""
        is_copy = self.metric is not None or self.needs_copy
        return n * (n - 1) // 2 * self.copy_dtype(n)().itemsize if is_copy else 0

    def converted_bytes(self, n: int) -> int:
        return int(self.converted * (n / self.n) ** (2 if self.metric is None else 1))

    def input_memory(self, n: int, workers: int) -> int:
        """The bytes for the copies that are made of the input, and for the metric's kernels."""
        total, X = self.converted_bytes(n), self.data
        if self.builtin is None:
            return total if self.metric is None else total + 8 * n * int(X.shape[1])
        return (
            total + copies_memory(X, self.builtin, n) + workers * kernel_memory(X, self.builtin, n)
        )

    def _take_algorithm(self, name: str) -> None:
        if name not in ("chain", "queue"):
            raise ValueError(f"algorithm must be 'auto', 'chain' or 'queue', not {name!r}")
        if name == "chain" and not self.method.is_reducible:
            raise ValueError(
                f"algorithm='chain' needs a reducible linkage, which {self.method.name} is not; "
                "use 'queue'"
            )
        self.algorithm = costs.CHAIN if name == "chain" else costs.QUEUE

    def _read_distances(self, data: Array, preserve_input: bool) -> None:
        for argument in self.metric_args:
            raise TypeError(f"unexpected argument {argument!r}: y holds distances")
        if self.method.has_median_centres:
            raise ValueError(
                f"{self.method.name} needs observations: distances do not give medians"
            )
        self.data, self.n, self.needs_copy = data, _observations_in(data), not can_wrap(data)
        self.may_overwrite = self.needs_copy or (
            not preserve_input
            and data.flags.writeable
            # Rows written back as float32 would not tie as SciPy's do.
            and (data.itemsize == 8 or self.n > self.ties_up_to)
        )

    def _read_pairs(self, y: Any, is_given: bool, absent: object, connectivity: Any) -> None:
        if not (is_given and is_sparse(y)):
            raise ValueError(
                "absent is for listed pairs, which need a SciPy sparse matrix as y and "
                "metric='precomputed'"
            )
        self.pairs = ListedPairs(y, absent)
        self.data, self.n, self.ties_up_to = self.pairs.matrix, self.pairs.n, 0
        self.converting = 0 if self.data is y else conversion_bytes(y)
        for argument in self.metric_args:
            raise TypeError(f"unexpected argument {argument!r}: y holds distances")
        if not self.method.pools_distances:
            served = ", ".join(each.name for each in METHODS if each.pools_distances)
            raise ValueError(f"listed pairs serve {served}, but not {self.method.name} linkage")
        if connectivity is not None or self.asked_for != "auto":
            what = "connectivity" if self.asked_for == "auto" else f"algorithm={self.asked_for!r}"
            raise ValueError(f"listed pairs do not go with {what}")

    def _read_observations(self, y: Any, data: Any, metric: str | MetricFunction | None) -> None:
        if callable(metric):
            self.metric, data = metric, as_array(data, "y")
        else:
            name = "euclidean" if metric is None else metric
            self.metric = self.builtin = find_metric(name, self.metric_args)
            if self.builtin.is_mixed:
                data = data if hasattr(data, "shape") else np.array(data, object)
            elif is_sparse(data):
                data, self.converting = as_csr(data, "y"), conversion_bytes(data)
            else:
                data = as_real_array(data, "y")
        if metric is None and _may_be_distances(y, data):
            raise ValueError(
                "y looks like a distance matrix, or one of similarities; pass metric='precomputed' "
                "for distances, or metric='euclidean' if its rows are observations"
            )
        if len(data.shape) == 1:
            raise ValueError(
                f"y is 1-D, which means condensed distances, but metric is {metric!r}; leave "
                "metric out for distances, or pass y.reshape(-1, 1) for observations"
            )
        self.data, self.metric_args = read_observations(data, self.metric, "y", self.metric_args)
        self.n = self.data.shape[0]
        if self.method.needs_euclidean and not (self.builtin and self.builtin.is_euclidean):
            way_out = "; to apply its formula to other distances, pass them as y"
            for other in METHODS:
                if other.formula == self.method.formula and not other.needs_euclidean:
                    way_out = f"; method={other.name!r} applies its formula to any metric"
            raise ValueError(
                f"{self.method.name} linkage is defined for Euclidean distance, not for metric="
                f"{metric!r}{'' if self.method.has_median_centres else way_out}"
            )

    def _read_weights(self, weights: ArrayLike) -> None:
        if not self.method.has_repeats:
            raise ValueError(
                f"{self.method.name} linkage takes no weights: repeated rows change its distances "
                "in a way that depends on the order of their merges"
            )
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
        exponent = (math.frexp(largest)[1] + 1) // 2 * 2  # even, for Ward's root
        self.sizes = np.ldexp(array, -exponent)
        self.height_exponent = int(exponent * self.method.size_power)
        if self.method.size_power and not self.may_overwrite:  # its first distances change
            self.needs_copy = self.may_overwrite = True

    def _read_links(self, connectivity: Any) -> None:
        method = self.method
        if self.asked_for == "chain" or method.has_median_centres or not method.pooling:
            what = "algorithm='chain'" if self.asked_for == "chain" else f"{method.name} linkage"
            raise ValueError(f"connectivity does not serve {what}")
        if method.is_geometric and not self.pools_points:
            raise ValueError(
                f"with connectivity, {method.name} linkage needs observations under the "
                "Euclidean metric"
            )
        self.links = read_links(connectivity, self.n)


def checked_height(height: object) -> float:
    if isinstance(height, bool) or not isinstance(height, numbers.Real):
        raise TypeError(f"max_height must be a number, not {height!r}")
    if not float(height) >= 0:
        raise ValueError(f"max_height must be 0 or more, not {height}")
    return float(height)


def _may_be_distances(y: Any, data: Array) -> bool:
    if data.ndim != 2 or data.shape[0] != data.shape[1]:
        return False
    if is_frame(y) and hasattr(y, "iloc") and are_same_names(y.index, y.columns):
        return True
    if not is_sparse(data):
        return may_be_distances(data)
    return is_hollow(data) or may_be_distances(dense_corner(data))


def _observations_in(distances: Array) -> int:
    if distances.ndim == 1:
        n = (1 + math.isqrt(1 + 8 * len(distances))) // 2
        if n * (n - 1) // 2 != len(distances):
            raise ValueError(
                f"y is 1-D, which means condensed distances, but its length {len(distances)} is "
                "not n(n-1)/2 for any n; for observations of one feature pass y.reshape(-1, 1)"
            )
        return n
    if distances.ndim != 2 or distances.shape[0] != distances.shape[1] or not len(distances):
        raise ValueError(
            f"with metric='precomputed', y must be square or condensed; got shape {distances.shape}"
        )
    return len(distances)
