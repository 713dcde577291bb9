"""The analyst's decisions, checked and spelled out feature by feature."""

import math
import numbers
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .table import Table, check_names, plain

SCALINGS = ("none", "center", "zscore", "range", "robust")
TRANSFORMS = {"none": None, "log": np.log, "log1p": np.log1p, "sqrt": np.sqrt}
MISSING = ("error", "drop", "pairwise")
CENTRE_METHODS = ("ward", "centroid", "median", "member_median")
_METHOD_NAMES = {
    "upgma": "average",
    "wpgma": "weighted",
    "mcquitty": "weighted",
    "ward.d2": "ward",
    "upgmc": "centroid",
    "wpgmc": "median",
}
# Shifting a column would change what these metrics read in it.
UNSCALED_METRICS = (
    *("dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule"),
    *("haversine", "jensenshannon", "precomputed"),
)
_WITH_GAPS = {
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
        return lines


def metric_name(metric: Metric | None) -> Metric:
    if metric is None or callable(metric):
        return metric or "euclidean"
    if not isinstance(metric, str):
        raise TypeError(f"metric must be a name or a function of two rows, not {metric!r}")
    return {"manhattan": "cityblock"}.get(metric.lower(), metric.lower())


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
    if not isinstance(method, str):
        raise TypeError(f"method must be a name such as 'average', not {method!r}")
    method = _METHOD_NAMES.get(method.lower(), method.lower())
    _check_one_of(missing, MISSING, "missing")
    if "w" in metric_args:
        raise TypeError("pass feature_weights in place of w")
    if not isinstance(scale, Mapping):
        _check_one_of(scale, SCALINGS, "scale")
    scales = _by_feature(scale, table, "scale", None)
    transforms = _by_feature(transform or "none", table, "transform", "none")
    for name, how, change in zip(table.features, scales, transforms, strict=True):
        if how is None:
            raise ValueError(
                f"scale does not name {plain(name)!r}; give 'none' to leave it as it is"
            )
        _check_one_of(how, SCALINGS, f"the scale of {plain(name)!r}")
        _check_one_of(change, tuple(TRANSFORMS), f"the transform of {plain(name)!r}")
    if metric in UNSCALED_METRICS and set(scales or [str(scale)]) != {"none"}:
        raise ValueError(f"scaling would change what {metric} reads; pass scale='none'")
    if metric == "gower":  # which scales for itself
        scales = ["range" if kind == "numeric" else "none" for kind in table.kinds]
    if missing == "pairwise":
        if not isinstance(metric, str) or metric not in _WITH_GAPS or method in CENTRE_METHODS:
            raise ValueError(
                "missing='pairwise' needs single, complete, average or weighted linkage, and the "
                f"metric {', '.join(_WITH_GAPS)}; or pass missing='drop'"
            )
        metric = _WITH_GAPS[metric]
    weights = _read_weights(feature_weights, table)
    return Choices(
        method, metric, missing, scales, transforms, weights, metric_args, max_memory, workers
    )


def _check_one_of(value: Any, allowed: Sequence[str], what: str) -> None:
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{what} must be one of {', '.join(allowed)}; got {value!r}")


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
