"""A record of an analysis, and its replay."""

import hashlib
import json
import platform
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

import hclust_fast as hc

from ..._distances.metrics.registry import find_metric
from ..._runtime.machine_limits import check_workers
from ..choices import metric_name, read_choices
from ..fitting import kept_space
from ..groups import Groups, Rule
from ..tables.distances import read_distances
from ..tables.table import Array, Table, as_frame, plain, read_table
from ..tree import Tree
from .formats import FORMAT, current, damaged

# `cluster` once passed these on to `linkage`, so a record may hold them as the metric's arguments.
_LINKAGE_KEYWORDS = ("weights", "connectivity", "algorithm", "preserve_input")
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
        space.y(),
        choices.method,
        space.metric,
        choices.optimal_ordering,
        max_memory=choices.max_memory,
        **space.arguments,
    )
    is_whole = ~np.isnan(whole.values[~tree._is_kept]).any(axis=1) | (choices.missing != "drop")
    return {
        "format": FORMAT,
        "method": choices.method,
        "metric": choices.metric if isinstance(choices.metric, str) else None,
        "metric_args": {key: _to_json(value) for key, value in arguments.items()},
        "similarity": choices.similarity,
        "symmetrize": choices.symmetrize,
        "optimal_ordering": choices.optimal_ordering,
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
    """Repeat a recorded analysis on the same data. Other data, or damage, is a ValueError.

    If the labels differ from the recorded ones, as they can where distances tie, a warning says so.
    """
    if not isinstance(record, Mapping):
        raise TypeError("record must be the dict from record(); read a file with json.load")
    record = current(record)
    workers = check_workers(workers)
    groups, expected = _refit(record, table, workers), np.array(record["labels"])
    if different := np.count_nonzero(groups.labels.to_numpy() != expected):
        warnings.warn(
            f"the labels of {different:,} rows differ from the record's: tied distances fell "
            f"differently, or the record was edited. It was made with {record.get('versions')}",
            stacklevel=2,
        )
    return groups


@contextmanager
def _blaming_the_record() -> Iterator[None]:
    """The recorded choices worked on the recorded data, so if they fail they have been changed."""
    try:
        yield
    except (TypeError, ValueError, ArithmeticError) as error:
        raise damaged(error) from None


def _refit(record: Mapping[str, Any], table: Any, workers: int | None) -> Groups:
    """Goes round `cluster`, which may by now refuse choices that it once allowed."""
    with _blaming_the_record():
        metric = metric_name(record["metric"])
        arguments = {key: _from_json(value) for key, value in record["metric_args"].items()}
        if metric != "precomputed":
            find_metric(metric, {key: None for key in arguments if key not in _LINKAGE_KEYWORDS})
    whole, distances = _recorded_data(record, table, metric)
    if len(record["labels"]) != len(whole.index):
        raise damaged(f"it has {len(record['labels']):,} labels for {len(whole.index):,} rows")
    with _blaming_the_record():
        scale, transform, weights = (
            {
                name: entry[key]
                for name, entry in zip(whole.features, record["features"], strict=True)
            }
            for key in ("scale", "transform", "weight")
        )
        choices = read_choices(
            whole, record["method"], metric, scale or "none", transform, weights, record["missing"],
            arguments, _from_json(record["max_memory"]), workers,
        )  # fmt: skip
        added = {key: record[key] for key in ("optimal_ordering", "similarity", "symmetrize")}
        space, is_kept = kept_space(whole, replace(choices, **added), distances)
        if left_out := record["left_out_positions"]:
            stays = ~np.isin(np.arange(len(whole.index)), left_out)
            space, is_kept = space.refit(np.flatnonzero(stays[is_kept])), is_kept & stays
        return _cut(Tree(space, space.link_for_analyst(), whole, is_kept), record)


def _recorded_data(
    record: Mapping[str, Any], table: Any, metric: Any
) -> tuple[Table, Array | None]:
    distances, digest = None, record["data"]["sha256"]
    if metric == "precomputed":
        whole, distances = read_distances(table, record["similarity"], record["symmetrize"])
        is_square_frame = isinstance(table, pd.DataFrame) and table.shape == distances.shape
        if is_square_frame and _digest(whole, distances) != digest:
            # In format 1, columns were read by position whatever their names.
            distances = read_distances(table.set_axis(table.index, axis=1))[1]
    else:
        frame = as_frame(table)
        names = {plain(name): name for name in frame.columns}
        features = [names.get(entry["name"], entry["name"]) for entry in record["features"]]
        kinds = dict(zip(features, (entry["kind"] for entry in record["features"]), strict=True))
        try:
            whole = read_table(frame, features, kinds if metric == "gower" else None, source=table)
        except (TypeError, ValueError) as error:
            cause = str(error).replace("features= names", "the record names")
            raise ValueError(f"the table is not the recorded data: {cause}") from None
    if len(whole.index) != record["data"]["rows"]:
        raise ValueError(
            f"the table is not the recorded data: it has {len(whole.index):,} rows, "
            f"not {record['data']['rows']:,}"
        )
    if _digest(whole, distances) != digest:
        raise ValueError(
            "the table is not the recorded data: its values or their order differ. To get a CSV "
            "file's exact numbers from pandas, read it with float_precision='round_trip'"
        )
    return whole, distances


def _cut(tree: Tree, record: Mapping[str, Any]) -> Groups:
    rule = Rule(*(_from_json(record["cut"][key]) for key in Rule._fields))
    if (rule.k is None) == (rule.height is None):
        raise ValueError("its cut must have either a k or a height")
    labels = rule.apply(tree.Z)
    if rule.height is not None:  # a cut at a merge's own height must not hang on its last bits
        near = (rule._replace(height=rule.height * factor) for factor in (1, 1 + 1e-12, 1 - 1e-12))
        recorded = list(compress(record["labels"], tree._is_kept))
        cuts = (other.apply(tree.Z) for other in near)
        labels = next((cut for cut in cuts if np.array_equal(cut, recorded)), labels)
    return Groups(tree, rule, labels)
