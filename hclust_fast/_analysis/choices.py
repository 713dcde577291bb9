"""The analyst's decisions, checked and spelled out feature by feature."""

import math
import numbers
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._distances.metrics.registry import METRICS, Metric, find_metric
from .._inputs.methods import METHODS, find_method, take_parameter
from .._inputs.names import shown
from .tables.table import Array, Table, check_names, check_one_of, plain

SCALINGS = ("none", "center", "zscore", "range", "robust")
TRANSFORMS = {"none": None, "log": np.log, "log1p": np.log1p, "sqrt": np.sqrt}
MISSING = ("error", "drop", "pairwise")
# `cluster` once passed these on to `linkage`, so a record may hold them as the metric's arguments.
_LINKAGE_KEYWORDS = ("weights", "connectivity", "algorithm", "preserve_input")

GivenMetric = str | Callable[..., float]


@dataclass(frozen=True)
class Choices:
    """The decisions behind a tree. The lists hold one entry for each feature."""

    method: str
    method_args: dict[str, float]  # the linkage's parameter, if it has one
    metric: GivenMetric
    missing: str
    scales: list[str]
    transforms: list[str]
    weights: list[float]
    metric_args: dict[str, Any]
    max_memory: int | float | str | None
    workers: int | None
    optimal_ordering: bool
    similarity: float | None
    symmetrize: str | None

    @property
    def traits(self) -> Metric:
        return metric_traits(self.metric, self.metric_args)

    def describe(self, features: Sequence[Hashable]) -> dict[str, str]:
        """Word the choices for a heading, leaving out those that change nothing."""
        parameters = "".join(f", {name} = {value:g}" for name, value in self.method_args.items())
        lines = {"linkage": self.method + parameters, "distance": self.traits.name}
        for name, values, usual in (
            ("transform", self.transforms, "none"),
            ("scale", self.scales, None),
            ("weights", [f"{weight:g}" for weight in self.weights], "1"),
        ):
            if len(set(values)) > 1:
                pairs = zip(features, values, strict=True)
                lines[name] = ", ".join(f"{key}: {value}" for key, value in pairs if value != usual)
            elif values and values[0] != usual:
                lines[name] = values[0]
        if self.traits.is_mixed:
            lines["scale"] = f"range, as part of {self.metric}"
        if self.similarity is not None:
            lines["distance"] = f"{self.similarity:g} - the given similarity"
        if self.symmetrize:
            lines["distance"] += f", the {self.symmetrize} of the two directions"
        return lines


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
        return Metric("a function" if callable(metric) else metric, lambda data: data)
    own = {key: value for key, value in arguments.items() if key not in _LINKAGE_KEYWORDS}
    return find_metric(metric, own)


def read_choices(
    table: Table, method: str, metric: GivenMetric, scale: Any, transform: Any,
    feature_weights: Any, missing: str, arguments: Mapping[str, Any], **others: Any,
) -> Choices:  # fmt: skip
    """Check the arguments of `cluster`. `others` are fields of `Choices` that need no check here.

    `arguments` holds both the linkage's parameter and the metric's arguments.
    """
    metric_args = dict(arguments)
    linkage = take_parameter(find_method(method), metric_args)
    method_args = {linkage.parameter.name: linkage.parameter.value} if linkage.parameter else {}
    traits = metric_traits(metric, metric_args)
    check_one_of(missing, MISSING, "missing=")
    if not isinstance(scale, Mapping):
        check_one_of(scale, SCALINGS, "scale=")
    if not isinstance(transform, Mapping):
        check_one_of(transform or "none", TRANSFORMS, "transform=")
    scales = _by_feature(scale, table, "scale", None)
    transforms = _by_feature(transform or "none", table, "transform", "none")
    for name, how, change in zip(table.features, scales, transforms, strict=True):
        if how is None:
            raise ValueError(
                f"scale does not name {plain(name)!r}; give 'none' to leave it as it is"
            )
        check_one_of(how, SCALINGS, f"the scale of {shown(plain(name))}")
        check_one_of(change, TRANSFORMS, f"the transform of {shown(plain(name))}")
    if metric == "precomputed" and scale != "none":
        raise ValueError(_needs_no_scaling(metric))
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


def scaling_fault(choices: Choices, table: Table, unscaled: Array) -> str | None:
    """Say why the metric cannot read the transformed values under that scaling, if it cannot."""
    if choices.traits.needs_raw_values and set(choices.scales) - {"none"}:
        return _needs_no_scaling(choices.metric)
    if not choices.traits.needs_non_negative:
        return None
    # Bray and Curtis's divisor, the sum of |u + v|, shrinks to nothing where the signs differ.
    need = f"{choices.metric} needs values of 0 or more"
    if centring := set(choices.scales) - {"none", "range"}:
        return (
            f"{need}, but scale={min(centring)!r} gives negative ones; pass scale='none' or "
            "scale='range'"
        )
    is_negative = (unscaled < 0) & (np.array(choices.scales) == "none")
    if not is_negative.any():
        return None
    place, value = table.place(is_negative)
    after = f", whose {choices.transforms[is_negative.argmax() % len(choices.scales)]} is negative"
    return (
        f"{need}, but {place} is {value:g}{after if value >= 0 else ''}; pass scale='range', or "
        "choose another metric"
    )


def _needs_no_scaling(metric: GivenMetric) -> str:
    return f"scaling would change what {metric} reads; pass scale='none'"


def _by_feature(given: Any, table: Table, argument: str, default: str | None) -> list[Any]:
    """Spell out one value, or a dict, for each feature. Categories always get "none"."""
    if not isinstance(given, Mapping):
        given, default = {}, given
    check_names(list(given), table.features, argument)
    for name in table.categories:
        if given.get(name, "none") != "none":
            raise ValueError(f"{argument} names {plain(name)!r}, which holds categories")
    return [
        "none" if name in table.categories else given.get(name, default) for name in table.features
    ]


def _read_weights(given: Any, table: Table) -> list[float]:
    given = {} if given is None else given.to_dict() if isinstance(given, pd.Series) else given
    if isinstance(given, Mapping):
        check_names(list(given), table.features, "feature_weights")
        given = [given.get(name, 1) for name in table.features]
    if np.ndim(given) != 1 or len(given) != len(table.features):
        raise ValueError(
            f"feature_weights must be a dict, or a list of {len(table.features)} numbers"
        )
    for name, weight in zip(table.features, given, strict=True):
        if not (isinstance(weight, numbers.Real) and 0 <= float(weight) < math.inf):
            raise ValueError(f"the weight of {plain(name)!r} must be 0 or more, not {weight!r}")
    if len(given) and not any(given):
        raise ValueError("feature_weights are all 0")
    return [float(weight) for weight in given]
