"""The analyst's decisions, checked and spelled out feature by feature."""

import math
import numbers
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._distances.metrics.registry import METRICS, find_metric
from .._inputs.methods import find_method
from .._inputs.names import shown
from .tables.table import Array, Table, check_names, check_one_of, plain

SCALINGS = ("none", "center", "zscore", "range", "robust")
TRANSFORMS = {"none": None, "log": np.log, "log1p": np.log1p, "sqrt": np.sqrt}
MISSING = ("error", "drop", "pairwise")
# Shifting a column would change what these metrics read in it.
UNSCALED_METRICS = (
    *(metric.name for metric in METRICS if metric.is_boolean),
    *("haversine", "jensenshannon", "precomputed"),
)
_WITH_MISSING = {
    "euclidean": "nan_euclidean",
    **{name: name for name in ("nan_euclidean", "gower", "correlation", "spearman")},
}

Metric = str | Callable[..., float]


@dataclass(frozen=True)
class Choices:
    method: str
    metric: Metric
    missing: str
    scales: list[str]
    transforms: list[str]
    weights: list[float]
    metric_args: dict[str, Any]
    max_memory: int | float | str | None
    workers: int | None
    optimal_ordering: bool = False
    similarity: float | None = None
    symmetrize: str | None = None

    def describe(self, features: Sequence[Hashable]) -> dict[str, str]:
        metric = self.metric if isinstance(self.metric, str) else "a function"
        lines = {"linkage": self.method, "distance": metric}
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
        if metric == "gower":
            lines["scale"] = "range, as part of gower"
        if self.similarity is not None:
            lines["distance"] = f"{self.similarity:g} - the given similarity"
        if self.symmetrize:
            lines["distance"] += f", the {self.symmetrize} of the two directions"
        return lines


def metric_name(metric: Metric | None) -> Metric:
    if metric is None or callable(metric):
        return metric or "euclidean"
    if isinstance(metric, str) and metric.lower() == "precomputed":
        return "precomputed"
    return find_metric(metric, {}).name


def read_choices(
    table: Table,
    method: str,
    metric: Metric,
    scale: Any,
    transform: Any,
    feature_weights: Any,
    missing: str,
    metric_args: dict[str, Any],
    max_memory: int | float | str | None,
    workers: int | None,
) -> Choices:
    linkage = find_method(method)
    method = linkage.name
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
    if metric == "gower":  # which scales for itself
        scales = ["range" if kind == "numeric" else "none" for kind in table.kinds]
    if missing == "pairwise":
        if not isinstance(metric, str) or metric not in _WITH_MISSING or linkage.is_geometric:
            raise ValueError(
                "missing='pairwise' needs single, complete, average or weighted linkage, and the "
                f"metric {', '.join(_WITH_MISSING)}; or pass missing='drop'"
            )
        metric = _WITH_MISSING[metric]
    weights = _read_weights(feature_weights, table)
    return Choices(
        method, metric, missing, scales, transforms, weights, metric_args, max_memory, workers
    )


def scaling_fault(choices: Choices, table: Table, unscaled: Array) -> str | None:
    """Why the metric cannot read the transformed values under that scaling, if it cannot."""
    if choices.metric in UNSCALED_METRICS and set(choices.scales) - {"none"}:
        return _needs_no_scaling(choices.metric)
    if choices.metric != "braycurtis":
        return None
    # Its divisor, the sum of |u + v|, shrinks to nothing where the signs differ. Canberra's does
    # not, and the core refuses a negative value under jensenshannon.
    need = "braycurtis needs values of 0 or more"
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


def _needs_no_scaling(metric: Metric) -> str:
    return f"scaling would change what {metric} reads; pass scale='none'"


def _by_feature(given: Any, table: Table, argument: str, default: str | None) -> list[Any]:
    if not isinstance(given, Mapping):
        return ["none" if name in table.categories else given for name in table.features]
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
