"""A record of an analysis, and its replay."""

import hashlib
import json
import platform
import warnings
from collections.abc import Mapping
from importlib.metadata import version
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

import hclust_fast as hc

from .fitting import cluster, read_distances
from .groups import Groups, Rule
from .table import Array, Table, as_frame, plain, read_table

FORMAT = 1
CONVENTIONS = {
    "ward_height": "sqrt(2 x the increase in the within-cluster sum of squares)",
    "standard_deviation": "of a sample, dividing by n - 1",
    "robust_scale": "the median and the interquartile range",
    "order_of_steps": "drop rows, transform, scale, weigh",
    "labels": "from 0 by first appearance; -1 for a dropped row or a cluster below min_size",
}


def record(groups: Groups) -> dict[str, Any]:
    tree = groups.tree
    space, whole = tree._space, tree._whole
    choices, arguments = space.choices, space.choices.metric_args
    centres, spreads = space.scaling() if whole.features else np.empty((2, 0))
    features = [
        {
            "name": plain(name),
            "kind": whole.kinds[place],
            "transform": choices.transforms[place],
            "scale": choices.scales[place],
            "weight": choices.weights[place],
            "centre": float(centres[place]),
            "spread": float(spreads[place]),
        }
        for place, name in enumerate(whole.features)
    ]
    plan = hc.plan(
        space.y(), choices.method, space.metric, max_memory=choices.max_memory, **space.arguments
    )
    is_whole = ~np.isnan(whole.values[~tree._is_kept]).any(axis=1) | (choices.missing != "drop")
    return {
        "format": FORMAT,
        "method": choices.method,
        "metric": choices.metric if isinstance(choices.metric, str) else None,
        "metric_args": {key: _to_json(value) for key, value in arguments.items()},
        "missing": choices.missing,
        "max_memory": _to_json(choices.max_memory),
        "features": features,
        "cut": {key: _to_json(value) for key, value in groups._rule._asdict().items()},
        "conventions": dict(CONVENTIONS),
        "route": plan.route,
        "versions": {
            "hclust_fast": version("hclust_fast"),
            "level": plan.level,
            "python": platform.python_version(),
            "numpy": np.__version__,
            "pandas": pd.__version__,
        },
        "data": {"rows": len(whole.index), "sha256": _digest(whole, space.distances)},
        "dropped_rows": [plain(row) for row in tree.dropped],
        "left_out_positions": np.flatnonzero(~tree._is_kept)[is_whole].tolist(),
        "labels": groups.labels.tolist(),
    }


def _to_json(value: Any) -> Any:
    """Strict JSON has no infinity."""
    value = np.asarray(value).tolist()
    return str(value) if value in (np.inf, -np.inf) else value


def _from_json(value: Any) -> Any:
    return float(value) if value in ("inf", "-inf") else value


def _digest(table: Table, distances: Array | None) -> str:
    """Of the features' values in row order, whatever the index, the dtypes or the library."""
    levels = [[str(level) for level in table.categories.get(name, ())] for name in table.features]
    digest = hashlib.sha256(json.dumps(levels).encode())
    values = table.values if distances is None else distances
    step = max(2**20 * len(values) // max(values.size, 1), 1)
    for start in range(0, len(values), step):
        block = np.add(values[start : start + step], 0.0, dtype="<f8", order="C")  # no minus zero
        block[np.isnan(block)] = np.nan
        digest.update(block.data)
    return digest.hexdigest()


def replay(record: Mapping[str, Any], table: Any, *, workers: int | None = None) -> Groups:
    """Repeat a recorded analysis on the same data. Other data is a ValueError.

    If the labels differ from the recorded ones, as they can where distances tie, a warning says so.
    """
    if not isinstance(record, Mapping) or "format" not in record:
        raise TypeError("record must be the dict from record(); read a file with json.load")
    if record["format"] != FORMAT:
        raise ValueError(
            f"the record has format {record['format']!r}, but this release reads {FORMAT}"
        )
    try:
        groups, expected = _refit(record, table, workers), np.array(record["labels"])
    except KeyError as error:
        raise ValueError(f"the record lacks its entry {error}") from None
    if expected.shape != groups.labels.shape:
        raise ValueError(f"the record has {len(expected):,} labels for {len(groups.labels):,} rows")
    if different := np.count_nonzero(groups.labels.to_numpy() != expected):
        warnings.warn(
            f"the labels of {different:,} rows differ from the record's: tied distances fell "
            f"differently, or the record was edited. It was made with {record.get('versions')}",
            stacklevel=2,
        )
    return groups


def _refit(record: Mapping[str, Any], table: Any, workers: int | None) -> Groups:
    metric = record["metric"]
    if metric is None:
        raise ValueError("the record's metric was a function, which a record cannot hold")
    arguments = {key: _from_json(value) for key, value in record["metric_args"].items()}
    if metric == "precomputed":
        (whole, distances), arguments["scale"] = read_distances(table), "none"
    else:
        table = as_frame(table)
        names = {plain(name): name for name in table.columns}
        features = {names.get(entry["name"], entry["name"]): entry for entry in record["features"]}
        wanted = {"scale": "scale", "transform": "transform", "feature_weights": "weight"}
        for argument, key in (wanted | ({"kinds": "kind"} if metric == "gower" else {})).items():
            arguments[argument] = {name: entry[key] for name, entry in features.items()}
        arguments["features"] = list(features)
        whole, distances = read_table(table, list(features), arguments.get("kinds")), None
    if len(whole.index) != record["data"]["rows"]:
        raise ValueError(
            f"the table is not the recorded data: it has {len(whole.index):,} rows, "
            f"not {record['data']['rows']:,}"
        )
    if _digest(whole, distances) != record["data"]["sha256"]:
        raise ValueError(
            "the table is not the recorded data: its values or their order differ. To get a CSV "
            "file's exact numbers from pandas, read it with float_precision='round_trip'"
        )
    tree = cluster(
        table, record["method"], metric=metric, missing=record["missing"], workers=workers,
        max_memory=record["max_memory"], **arguments,
    )  # fmt: skip
    rule = Rule(*(_from_json(record["cut"][key]) for key in Rule._fields))
    if left_out := record["left_out_positions"]:
        tree = tree._without(np.isin(np.arange(len(whole.index)), left_out))
    labels = rule.apply(tree.Z)
    if rule.height is not None:  # a cut at a merge's own height must not hang on its last bits
        near = (rule._replace(height=rule.height * factor) for factor in (1, 1 + 1e-12, 1 - 1e-12))
        recorded = list(compress(record["labels"], tree._is_kept))
        cuts = (other.apply(tree.Z) for other in near)
        labels = next((cut for cut in cuts if np.array_equal(cut, recorded)), labels)
    return Groups(tree, rule, labels)
