"""A record of an analysis, and its replay."""

import hashlib
import json
import platform
import re
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from ..._api.linkage import plan
from ..._inputs.arrays import blocks
from ..._inputs.sparse import is_sparse
from ..choices import metric_name, metric_traits, read_choices, read_max_height, read_row_scale
from ..fitted import Cut, Fit, Rule, fit_tree, rows_to_keep
from ..space import Space
from ..tables.distances import Reading
from ..tables.features import read_table
from ..tables.forms import as_frame, as_rows, axes_of
from ..tables.pairs import read_distances
from ..tables.table import Table, plain
from .formats import FORMAT, Record, damaged

_ELEMENT = re.compile(r"\[\d+\]$")
CONVENTIONS = {
    "ward_height": "sqrt(2 x the increase in the within-cluster sum of squares)",
    "standard_deviation": "of a sample, dividing by n - 1",
    "robust_scale": "the median and the interquartile range",
    "order_of_steps": "drop rows, transform, scale rows, scale features, weigh",
    "labels": "from 0 by first appearance; -1 for a dropped row or a cluster below min_size",
}


def record(cut: Cut) -> dict[str, Any]:
    """Describe a cut, and all that led to it, in the types of strict JSON."""
    from importlib.metadata import version  # which is slow to load

    fit, space, whole, choices = cut.fit, cut.fit.space, cut.fit.whole, cut.fit.space.choices
    features = [
        {
            "name": plain(name),
            "kind": whole.kinds[place],
            "transform": choices.transforms[place],
            "scale": choices.scales[place],
            "weight": choices.weights[place],
            "centre": float(space.scaled.centre[place]),
            "spread": float(space.scaled.spread[place]),
        }
        for place, name in enumerate(whole.features)
    ]
    planned = plan(
        space.y(), choices.method, space.metric, choices.optimal_ordering,
        max_memory=choices.max_memory, max_height=choices.max_height, **choices.method_args,
        **space.arguments,
    )  # fmt: skip
    reading, left_out = choices.reading, np.flatnonzero(~fit.is_kept)
    if choices.missing == "drop":
        left_out = left_out[rows_to_keep(whole, "drop")[left_out]]
    return {
        "format": FORMAT,
        "method": choices.method,
        "method_args": dict(choices.method_args),
        "metric": choices.metric if isinstance(choices.metric, str) else None,
        "metric_args": {key: _to_json(value) for key, value in choices.metric_args.items()},
        "similarity": reading.similarity,
        "symmetrize": reading.symmetrize,
        "pairs": reading.pairs and [plain(name) for name in reading.pairs],
        "absent": _to_json(reading.absent),
        "max_height": choices.max_height,
        "optimal_ordering": choices.optimal_ordering,
        "missing": choices.missing,
        "row_scale": choices.row_scale,
        "max_memory": _to_json(choices.max_memory),
        "features": features,
        "cut": {
            key: _to_json(value)
            for key, value in cut.rule._asdict().items()
            if key != "deep_split" or cut.rule.is_dynamic
        },
        "conventions": dict(CONVENTIONS),
        "route": planned.route,
        "versions": {
            "hclust_fast": version("hclust_fast"),
            "level": planned.level,
            "python": platform.python_version(),
            "numpy": np.__version__,
            "pandas": pd.__version__,
        },
        "data": {
            "rows": len(whole.index),
            "sha256": _digest(whole, space.distances, choices.traits.is_packed),
        },
        "dropped_rows": [plain(row) for row in fit.dropped],
        "left_out_positions": left_out.tolist(),
        "labels": cut.all_labels().tolist(),
    }


def _to_json(value: Any) -> Any:
    """Convert to plain lists and numbers. Infinity becomes text, as strict JSON has none."""
    value = np.asarray(value).tolist()
    return str(value) if value in (np.inf, -np.inf) else value


def _from_json(value: Any) -> Any:
    return float(value) if value in ("inf", "-inf") else value


def _digest(table: Table, distances: Any, is_packed: bool = False) -> str:
    """Hash the features' values in row order, whatever the index, the dtypes or the library."""
    levels = [[str(level) for level in table.categories.get(name, ())] for name in table.features]
    digest = hashlib.sha256(json.dumps(levels).encode())
    values: Any = table.values if distances is None else distances
    if is_sparse(values):
        entries = values.tocoo()
        for part in (entries.shape, *entries.coords):
            digest.update(np.ascontiguousarray(part, "<i4").data)
        values = entries.data
    for rows in blocks(values):
        if is_packed:  # float64 would round 64 bits
            block = np.ascontiguousarray(values[rows], values.dtype.newbyteorder("<"))
        else:
            block = np.add(values[rows], 0.0, dtype="<f8", order="C")  # no minus zero
            block[np.isnan(block)] = np.nan
        digest.update(block.data)
    return digest.hexdigest()


@contextmanager
def _blaming_the_record() -> Iterator[None]:
    """The recorded choices worked on the recorded data, so if they fail they have been changed."""
    try:
        yield
    except (TypeError, ValueError, ArithmeticError) as error:
        raise damaged(error) from None


def refit(record: Record, table: Any, workers: int | None) -> Cut:
    """Repeat a current record. It bypasses `cluster`, which may refuse what it once allowed."""
    with _blaming_the_record():
        metric = metric_name(record["metric"])
        reading = Reading.checked(*(_from_json(record[key]) for key in Reading._fields))
    whole, distances = _recorded_data(record, table, metric, reading)
    if len(record["labels"]) != len(whole.index):
        raise damaged(f"it has {len(record['labels']):,} labels for {len(whole.index):,} rows")
    with _blaming_the_record():
        entries = dict(zip(whole.features, record["features"], strict=True))
        scale, transform, weights = (
            {name: entry[key] for name, entry in entries.items()}
            for key in ("scale", "transform", "weight")
        )
        arguments = {key: _from_json(value) for key, value in record["metric_args"].items()}
        choices = read_choices(
            whole, record["method"], metric, scale or "none", transform, weights, record["missing"],
            {**arguments, **record["method_args"]}, max_memory=_from_json(record["max_memory"]),
            workers=workers, optimal_ordering=record["optimal_ordering"],
            reading=reading, max_height=read_max_height(record["max_height"]),
            row_scale=read_row_scale(record["row_scale"], whole),
        )  # fmt: skip
        if choices.method_args != record["method_args"]:
            raise ValueError(f"its method_args are not those of {choices.method} linkage")
        is_kept = rows_to_keep(whole, choices.missing)
        is_kept[list(record["left_out_positions"])] = False
        space = Space(whole, choices, distances).keeping(is_kept)
        if choices.row_scale and (fault := space.scaling_fault(choices)):
            raise ValueError(fault)
        rule = Rule(*(_from_json(record["cut"].get(key)) for key in Rule._fields))
        if rule.is_dynamic:
            if rule.k is not None or rule.min_size is None:
                raise ValueError("its dynamic cut must have a min_size and no k")
        elif (rule.k is None) == (rule.height is None):
            raise ValueError("its cut must have either a k or a height")
        return _cut(fit_tree(space, whole, is_kept, rule), rule, record)


def _recorded_data(record: Record, table: Any, metric: Any, reading: Reading) -> tuple[Table, Any]:
    """Read the table as the record says, and refuse it unless it is the recorded data."""
    distances, rows, digest = None, record["data"]["rows"], record["data"]["sha256"]
    if metric == "precomputed" and reading.is_list:
        with _blaming_the_table():
            if reading.pairs and not is_sparse(table):
                table = as_frame(table)
                reading = reading._replace(pairs=tuple(_columns(reading.pairs, table.columns)))
            whole, distances = read_distances(table, reading)
    elif metric == "precomputed":
        whole, distances = read_distances(table, reading)
        is_square_frame = isinstance(table, pd.DataFrame) and table.shape == distances.shape
        if is_square_frame and _digest(whole, distances) != digest:
            # In format 1, columns were read by position whatever their names.
            distances = read_distances(table.set_axis(table.index, axis=1), Reading())[1]
    else:
        given, names = as_rows(table), [entry["name"] for entry in record["features"]]
        columns, kinds = _columns(names, axes_of(given)[1]), None
        if metric_traits(metric, {}).is_mixed:
            kinds = {
                column if plain(column) == entry["name"] else entry["name"]: entry["kind"]
                for column, entry in zip(columns, record["features"], strict=True)
            }
        with _blaming_the_table():
            whole = read_table(given, list(dict.fromkeys(columns)), kinds, source=table)
        if len(whole.features) != len(names):
            raise _other_data(f"it has {len(whole.features):,} features, not {len(names):,}")
    if len(whole.index) != rows:
        raise _other_data(f"it has {len(whole.index):,} rows, not {rows:,}")
    if _digest(whole, distances, record["metric_args"].get("packed") is True) != digest:
        raise _other_data(
            "its values or their order differ. To get a CSV file's exact numbers from pandas, read "
            "it with float_precision='round_trip'"
        )
    return whole, distances


def _columns(names: Iterable[Any], columns: Iterable[Hashable]) -> list[Hashable]:
    """Find the columns of recorded names. That of "v[0]" may be the column of lists "v"."""
    by_name = {plain(column): column for column in columns}
    by_text = {str(column): column for column in by_name.values()}
    return [
        by_name[name] if name in by_name else by_text.get(_ELEMENT.sub("", str(name)), name)
        for name in names
    ]


@contextmanager
def _blaming_the_table() -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise _other_data(re.sub(r"^\w+= names", "the record names", str(error))) from None


def _other_data(cause: str) -> ValueError:
    return ValueError(f"the table is not the recorded data: {cause}")


def _cut(fit: Fit, rule: Rule, record: Record) -> Cut:
    labels = rule.apply(fit.space, fit.Z)
    # A cut at a merge's own height must not hang on its last bits.
    if rule.height is not None and not rule.is_dynamic:
        near = (rule._replace(height=rule.height * factor) for factor in (1, 1 + 1e-12, 1 - 1e-12))
        recorded = list(compress(record["labels"], fit.is_kept))
        cuts = (other.apply(fit.space, fit.Z) for other in near)
        labels = next((cut for cut in cuts if np.array_equal(cut, recorded)), labels)
    return Cut(fit, rule, labels)
