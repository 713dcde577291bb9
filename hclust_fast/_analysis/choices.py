"""The analyst's decisions, checked and spelled out feature by feature."""

import math
import numbers
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._distances.metrics.registry import METRICS, Metric, find_metric
from .._inputs.methods import METHODS, find_method, take_parameter
from .._inputs.names import shown
from .._plan.request import checked_height
from .row_scaling import ROW_SCALINGS
from .tables.distances import Reading
from .tables.table import Table, by_feature, check_names, check_one_of, plain

SCALINGS = ("none", "center", "zscore", "range", "robust")
TRANSFORMS = {
    "none": None, "log": np.log, "log2": np.log2, "log10": np.log10, "log1p": np.log1p,
    "sqrt": np.sqrt,
}  # fmt: skip
MISSING = ("error", "drop", "pairwise")
NEEDS_NO_SCALING = "scaling would change what {} reads; pass scale='none'"
# `cluster` once passed these on to `linkage`, so a record may hold them as the metric's arguments.
_LINKAGE_KEYWORDS = ("weights", "connectivity", "algorithm", "preserve_input")

GivenMetric = str | Callable[..., float]


@dataclass(frozen=True)
class Choices:
    """The decisions behind a tree. The lists hold one entry for each feature."""

    method: str
    method_args: dict[str, Any]  # the linkage's parameter, if it has one
    metric: GivenMetric
    missing: str
    scales: list[str]
    transforms: list[str]
    weights: list[float]
    metric_args: dict[str, Any]
    max_memory: int | float | str | None
    workers: int | None
    optimal_ordering: bool
    reading: Reading  # of given distances
    max_height: float | None
    row_scale: str | None

    @cached_property
    def traits(self) -> Metric:
        return metric_traits(self.metric, self.metric_args)

    def describe(self, table: Table) -> dict[str, str]:
        """Word the choices for a heading, leaving out those that change nothing."""
        parameters = "".join(f", {name} = {value:g}" for name, value in self.method_args.items())
        lines = {"linkage": self.method + parameters, "distance": self.traits.name}
        for name, values, usual in (
            ("transform", self.transforms, "none"),
            ("row scale", [self.row_scale or "none"], "none"),
            ("scale", self.scales, None),
            ("weights", [f"{weight:g}" for weight in self.weights], "1"),
        ):
            if len(set(values)) > 1:
                pairs = table.by_column(dict(zip(table.features, values, strict=True))).items()
                lines[name] = ", ".join(f"{key}: {value}" for key, value in pairs if value != usual)
            elif values and values[0] != usual:
                lines[name] = values[0]
        if self.max_height is not None:
            lines["linkage"] += f", up to height {self.max_height:g}"
        if self.traits.is_mixed:
            lines["scale"] = f"range, as part of {self.metric}"
        if self.traits.is_packed:
            lines["distance"] += ", of packed bits"
        if self.reading.similarity is not None:
            lines["distance"] = f"{self.reading.similarity:g} - the given similarity"
        if self.reading.symmetrize:
            lines["distance"] += f", the {self.reading.symmetrize} of the two directions"
        if self.reading.absent is not None:
            lines["distance"] += f"; {self.reading.absent:g} for a pair that is not listed"
        return lines


def read_max_height(given: object) -> float | None:
    """Check the height at which merging stops. Infinity stops nothing, like None."""
    return None if given is None or (height := checked_height(given)) == math.inf else height


def read_row_scale(given: Any, table: Table) -> str | None:
    """Check how rows are scaled. "none" is None."""
    check_one_of("none" if given is None else given, ROW_SCALINGS, "row_scale=")
    if given in (None, "none"):
        return None
    if not table.features:
        raise ValueError("distances have no features, and so take no row_scale")
    for name in table.categories:
        raise ValueError(f"row_scale needs numbers, but {shown(plain(name))} holds categories")
    return str(given)


def metric_name(metric: GivenMetric | None) -> GivenMetric:
    """Resolve the default, an alias and the letter case. A function is returned as it is."""
    if metric is None or callable(metric):
        return metric or "euclidean"
    if isinstance(metric, str) and metric.lower() == "precomputed":
        return "precomputed"
    return find_metric(metric, {}).name


def metric_traits(metric: GivenMetric, arguments: Mapping[str, Any]) -> Metric:
    """Look up a resolved metric. A function and given distances have no entry, and so no traits."""
    if callable(metric) or metric == "precomputed":
        return Metric("a function" if callable(metric) else metric, _as_it_is)
    own = {key: value for key, value in arguments.items() if key not in _LINKAGE_KEYWORDS}
    return find_metric(metric, own)


def _as_it_is(data: Any) -> Any:  # a lambda would keep a tree from being pickled
    return data


def read_choices(
    table: Table, method: str, metric: GivenMetric, scale: Any, transform: Any,
    feature_weights: Any, missing: str, arguments: Mapping[str, Any], **others: Any,
) -> Choices:  # fmt: skip
    """Check the arguments of `cluster`. `others` are fields of `Choices` that need no check here.

    `arguments` holds both the linkage's parameter and the metric's arguments.
    """
    metric_args = dict(arguments)
    linkage = take_parameter(find_method(method), metric_args)
    method_args = {linkage.parameter.name: linkage.value} if linkage.parameter else {}
    traits = metric_traits(metric, metric_args)
    check_one_of(missing, MISSING, "missing=")
    scales = _spelled_out(scale, table, "scale", SCALINGS, None)
    transforms = _spelled_out(transform or "none", table, "transform", TRANSFORMS, "none")
    if metric == "precomputed" and scale != "none":
        raise ValueError(NEEDS_NO_SCALING.format(metric))
    if traits.is_mixed:  # such a metric scales each column itself
        scales = ["range" if kind == "numeric" else "none" for kind in table.kinds]
    if missing == "pairwise":
        if not traits.with_missing or linkage.needs_euclidean:
            *methods, last = (each.name for each in METHODS if not each.needs_euclidean)
            metrics = ", ".join(each.name for each in METRICS if each.with_missing)
            raise ValueError(
                f"missing='pairwise' needs {', '.join(methods)} or {last} linkage, and the "
                f"metric {metrics}; or pass missing='drop'"
            )
        metric = traits.with_missing
    weights = _read_weights(feature_weights, table)
    return Choices(
        linkage.name, method_args, metric, missing, scales, transforms, weights, metric_args,
        **others,
    )  # fmt: skip


def _spelled_out(
    given: Any, table: Table, argument: str, allowed: Collection[str], default: str | None
) -> list[str]:
    """Check one value, or a dict, and spell it out for each feature. Categories get "none"."""
    if not isinstance(given, Mapping):
        check_one_of(given, allowed, f"{argument}=")
        return ["none" if name in table.categories else given for name in table.features]
    check_names(given := by_feature(given, table.blocks), table.features, argument)
    for name in table.features:
        value, label = given.get(name, "none" if name in table.categories else default), plain(name)
        if name in table.categories and value != "none":
            raise ValueError(f"{argument} names {label!r}, which holds categories")
        if value is None and default is None:
            raise ValueError(f"scale does not name {label!r}; give 'none' to leave it as it is")
        check_one_of(value, allowed, f"the {argument} of {shown(label)}")
    return [given.get(name, "none") for name in table.features]


def _read_weights(given: Any, table: Table) -> list[float]:
    given = {} if given is None else given.to_dict() if isinstance(given, pd.Series) else given
    if isinstance(given, Mapping):
        check_names(given := by_feature(given, table.blocks), table.features, "feature_weights")
        given = [given.get(name, 1) for name in table.features]
    if np.shape(given) != (count := len(table.features),):
        raise ValueError(f"feature_weights must be a dict, or a list of {count} numbers")
    for name, weight in zip(table.features, given, strict=True):
        if not (isinstance(weight, numbers.Real) and 0 <= float(weight) < math.inf):
            raise ValueError(f"the weight of {plain(name)!r} must be 0 or more, not {weight!r}")
    if len(given) and not any(given):
        raise ValueError("feature_weights are all 0")
    return [float(weight) for weight in given]
