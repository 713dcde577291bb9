"""Brings a record of any format to the current one, and refuses a damaged one."""

import numbers
from collections.abc import Callable, Mapping
from typing import Any

from ..._distances.metrics.mixed import KINDS
from ..._inputs.names import shown
from ..choices import MISSING, SCALINGS, TRANSFORMS, metric_name, metric_traits
from ..row_scaling import ROW_SCALINGS

FORMAT = 2
Record = Mapping[str, Any]
Test = Callable[[Any], bool]


def current(record: Record) -> Record:
    """Migrate a record to the current format, and check each entry that `replay` reads."""
    _check(record, {"format": _is_count})
    if not 1 <= (number := record["format"]) <= FORMAT:
        raise ValueError(f"the record has format {number}, but this release reads 1 to {FORMAT}")
    _check(record, _SINCE_1)
    _check(record["cut"], _CUT, "cut.")
    _check(record["data"], {"rows": _is_count, "sha256": _is(str)}, "data.")
    for place, feature in enumerate(record["features"]):
        _check(feature, _FEATURE, f"features[{place}].")
    if record["metric"] is None:
        raise ValueError("the record's metric was a function, which a record cannot hold")
    if max(record["left_out_positions"], default=-1) >= record["data"]["rows"]:
        raise damaged("its entry 'left_out_positions' goes beyond the rows")
    if number == 1:
        record = _from_format_1(record)
    _check(record, _SINCE_2)
    return record


def damaged(cause: object) -> ValueError:
    return ValueError(f"the record is damaged: {cause}")


def _from_format_1(record: Record) -> dict[str, Any]:
    """Format 1 held a metric as it was spelled, and `optimal_ordering` among its arguments."""
    arguments, features = dict(record["metric_args"]), record["features"]
    try:
        metric = metric_name(record["metric"])
    except ValueError as error:
        raise damaged(error) from None
    is_maximum = metric_traits(metric, {}).is_maximum or arguments.get("p") == "inf"
    if is_maximum and metric != record["metric"]:
        # Under an alias, a weight only said whether its feature counted.
        features = [{**entry, "weight": float(entry["weight"] > 0)} for entry in features]
    is_ordered = bool(arguments.pop("optimal_ordering", False))
    changed = {"format": 2, "metric": metric, "metric_args": arguments, "features": features}
    added: Record = {"method_args": {}, "optimal_ordering": is_ordered}
    return {**record, **changed, **dict.fromkeys(_SINCE_2), **added}


def _check(entries: Record, tests: Mapping[str, Test], within: str = "") -> None:
    for key, test in tests.items():
        if key not in entries:
            raise ValueError(f"the record lacks its entry {within + key!r}")
        if not test(entries[key]):
            raise damaged(f"its entry {within + key!r} cannot be {shown(entries[key])}")


def _is(*kinds: type) -> Test:
    return lambda value: isinstance(value, kinds)


def _one_of(*names: str | None) -> Test:
    return lambda value: isinstance(value, str | None) and value in names


def _list_of(test: Test) -> Test:
    return lambda value: isinstance(value, list | tuple) and all(map(test, value))


def _is_count(value: Any, least: int = 0) -> bool:
    is_whole = isinstance(value, int | numbers.Integral) and not isinstance(value, bool)
    return is_whole and bool(least <= value < 2**63)


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and value == value


_SINCE_1: dict[str, Test] = {
    "method": _is(str),
    "metric": _is(str, type(None)),
    "metric_args": _is(Mapping),
    "missing": _one_of(*MISSING),
    "max_memory": _is(str, numbers.Real, type(None)),
    "features": _list_of(_is(Mapping)),
    "cut": _is(Mapping),
    "data": _is(Mapping),
    "left_out_positions": _list_of(_is_count),
    "labels": _list_of(lambda label: _is_count(label, -1)),
}
_SINCE_2: dict[str, Test] = {
    "method_args": _is(Mapping),
    "optimal_ordering": _is(bool),
    "similarity": lambda top: top is None or _is_number(top),
    "symmetrize": _is(str, type(None)),
    "pairs": lambda names: names is None or _list_of(_is(str, int))(names),
    "absent": lambda distance: distance in (None, "inf") or _is_number(distance),
    "max_height": lambda height: height is None or _is_number(height),
    "row_scale": _one_of(None, *ROW_SCALINGS),
}
_CUT: dict[str, Test] = {
    "k": lambda k: k is None or _is_count(k, 1),
    "height": lambda height: height in (None, "inf", "-inf") or _is_number(height),
    "min_size": lambda size: size is None or _is_count(size, 1),
}
_FEATURE: dict[str, Test] = {
    "name": _is(str, int),
    "kind": _one_of(*KINDS),
    "transform": _one_of(*TRANSFORMS),
    "scale": _one_of(*SCALINGS),
    "weight": _is_number,
}
