"""Reads a table of mixed column types as numbers, without importing any data-frame library."""

import numbers
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._inputs.arrays import (
    Array,
    Floats,
    as_array,
    as_float64,
    as_real_array,
    check_table,
    frame_columns,
    is_frame,
    refuse_dates,
)
from ..._inputs.list_columns import as_block, element_names, holds_lists
from ..._inputs.names import shown, suggestion

KINDS = ("numeric", "ordinal", "nominal", "boolean", "asymmetric")
Kinds = Mapping[Any, str] | Sequence[str] | None


class Column(NamedTuple):
    label: Any
    values: Array  # for categories, their positions among the levels
    kind: str | None = None
    levels: list[Any] | None = None


def encode(table: Any, name: str, kinds: Kinds) -> tuple[Floats, tuple[str, ...]]:
    """Categories become codes and missing values NaN. Also gives each column's kind."""
    if type(table) is np.ndarray and table.dtype.kind in "fiu" and kinds is None:
        check_table(table, name)
        return as_float64(table), ("numeric",) * table.shape[1]
    columns = encode_columns(table, name, kinds)
    values = np.column_stack([column.values for column in columns])
    return values, tuple(str(column.kind) for column in columns)


def encode_columns(table: Any, name: str, kinds: Kinds = None) -> list[Column]:
    """Each column as float64, with its kind and, if it holds categories, their levels."""
    columns = list(_columns(table, name))
    check_table(np.broadcast_to(0, (len(columns[0].values) if columns else 1, len(columns))), name)
    labels = [column.label for column in columns]
    if kinds is None:
        kinds = {}
    elif isinstance(kinds, str) or (not isinstance(kinds, Mapping) and len(kinds) != len(labels)):
        raise ValueError(f"kinds must be a dict by column, or a list of {len(labels)} kinds")
    if isinstance(kinds, Mapping):
        for label in kinds.keys() - set(labels):
            raise ValueError(
                f"kinds names the column {shown(label)}, which {name} does not have; "
                + suggestion(label, labels)
            )
        wanted = [kinds.get(label) for label in labels]
    else:
        wanted = list(kinds)
    return [
        _encode_column(column, name, kind) for column, kind in zip(columns, wanted, strict=True)
    ]


def encode_like(table: Any, name: str, known: Sequence[Column]) -> Floats:
    """New rows in the codes of the known columns. A new nominal level gets a code of its own."""
    encoded = []
    for column, like in zip(_columns(table, name), known, strict=True):
        items, where = column.values.tolist(), f"column {shown(like.label)} of {name}"
        if column.levels is not None:
            items = [None if _is_missing(code) else column.levels[int(code)] for code in items]
        items = [None if _is_missing(item) else item for item in items]
        if like.levels is None:
            encoded.append(as_real_array(np.array(items, object), where))
            continue
        codes, levels = _codes(items, like.levels)
        if like.kind == "ordinal" and len(levels) > len(like.levels):
            raise ValueError(
                f"{where} has the new level {shown(levels[-1])}, whose rank is unknown"
            )
        encoded.append(codes)
    return np.column_stack(encoded)


def _columns(table: Any, name: str) -> Iterator[Column]:
    if is_frame(table):
        refuse_dates(table, name)
        for label, column in frame_columns(table):
            if holds_lists(column):
                block = as_block(column, f"column {shown(label)} of {name}")
                yield from map(Column, element_names(label, block.shape[1]), block.T, strict=True)
            else:
                yield _frame_column(label, column)
        return
    # NumPy would turn the numbers of a mixed list into text.
    is_list = isinstance(table, list | tuple)
    array = as_array(table, name)
    array = np.array(table, object) if is_list and array.dtype.kind in "US" else array
    refuse_dates(array, name)
    check_table(array, name)
    yield from (Column(label, values) for label, values in enumerate(array.T))


def _frame_column(label: Any, column: Any) -> Column:
    if hasattr(column, "iloc"):  # pandas
        if hasattr(column, "cat"):
            codes = column.cat.codes.to_numpy()
            kind, levels = _kind(column.cat.ordered), column.cat.categories.tolist()
            return Column(label, np.where(codes < 0, np.nan, codes), kind, levels)
        if not hasattr(column.dtype, "pyarrow_dtype"):
            is_plain = isinstance(column.dtype, np.dtype)
            return Column(label, column.to_numpy(None if is_plain else object))
        column = column.array.__arrow_array__()
    elif hasattr(column, "to_physical"):  # polars
        if type(column.dtype).__name__ != "Enum":
            return Column(label, column.to_numpy())
        levels = column.dtype.categories.to_list()
        return Column(label, column.to_physical().to_numpy(), "ordinal", levels)
    if not hasattr(column.type, "ordered"):  # as only Arrow's dictionaries do
        return Column(label, column.to_numpy(zero_copy_only=False))
    column = column.combine_chunks() if hasattr(column, "chunks") else column
    codes, levels = column.indices.to_numpy(zero_copy_only=False), column.dictionary.to_pylist()
    if None in levels:
        codes = np.where(codes == levels.index(None), np.nan, codes)
    return Column(label, codes, _kind(column.type.ordered), levels)


def _kind(is_ordered: bool) -> str:
    return "ordinal" if is_ordered else "nominal"


def _encode_column(column: Column, name: str, kind: str | None) -> Column:
    values, where = column.values, f"column {shown(column.label)} of {name}"
    kind = kind or column.kind
    if kind is not None and kind not in KINDS:
        hint = suggestion(kind, KINDS)
        raise ValueError(
            f"the kind of {where} must be one of {', '.join(KINDS)}; got {shown(kind)}"
            + (f"; {hint}" if hint.endswith("?") else "")
        )
    if values.dtype.kind == "c":
        raise TypeError(f"{where} holds {values.dtype}; convert it to real numbers")
    if values.dtype.kind in "OUST":
        items = [None if _is_missing(item) else item for item in values.tolist()]
        known = [item for item in items if item is not None]
        is_real = [isinstance(item, numbers.Number | np.bool_) for item in known]
        if not all(is_real):
            if kind not in (None, "nominal", "boolean"):
                raise TypeError(
                    f"{where} holds {known[is_real.index(False)]!r}, so it cannot be {kind}"
                )
            codes, levels = _codes(items, [])
            return Column(column.label, codes, "nominal", levels)
        if known and all(isinstance(item, bool | np.bool_) for item in known):
            kind = kind or "boolean"
        values = as_real_array(np.array(items, object), where)
    kind = kind or ("boolean" if values.dtype == bool else "numeric")
    if kind in ("nominal", "ordinal") and column.levels is None:
        ranks = np.unique(values, return_inverse=True)[1]
        values = np.where(values == values, ranks, np.nan)
    return column._replace(values=as_float64(values), kind=kind)


def _codes(items: list[Any], levels: list[Any]) -> tuple[Floats, list[Any]]:
    """Each item's position among the levels, and those with any new ones at their end."""
    places = {level: place for place, level in enumerate(levels)}
    codes = [np.nan if item is None else places.setdefault(item, len(places)) for item in items]
    return np.array(codes, np.float64), list(places)


def _is_missing(item: object) -> bool:
    return item is None or type(item).__name__ in ("NAType", "NaTType") or item != item
