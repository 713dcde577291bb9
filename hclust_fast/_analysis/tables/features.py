"""Reads the user's table as numbers, and names whatever stands in the way."""

import numbers
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..._distances.metrics.mixed import KINDS
from ..._inputs.arrays import blocks, date_error, first_true, holds_dates, is_float
from ..._inputs.list_columns import as_block, element_names, holds_lists
from ..._inputs.names import shown
from ..._inputs.sparse import is_sparse
from .forms import Rows, axes_of
from .table import Array, Table, by_feature, cell, check_names, check_one_of, kept, plain


def read_table(
    rows: Rows,
    features: Sequence[Hashable],
    kinds: Mapping[Any, str] | None,
    like: Table | None = None,
    source: Any = None,
) -> Table:
    """Read these columns as numbers. A column of lists gives a feature for each place in them.

    Categories are refused without `kinds`, which may be empty. With `like` they get its codes.
    Given the `source` of the rows, the values are safe from later edits of it.
    """
    index, names = axes_of(rows)
    columns, features = names.tolist(), list(features)
    if not features:
        raise ValueError("the table has no columns to cluster")
    is_frame = isinstance(rows, pd.DataFrame)
    if features != columns:
        check_names(features, columns, "features")
        rows = rows[features] if is_frame else rows[:, features]
        names = rows.columns if is_frame else pd.Index(features)
    if len(set(features)) < len(features) or len(names) > len(features):
        raise ValueError(f"the column {plain(names[names.duplicated()][0])!r} comes twice")
    lists = _blocks_in(rows) if is_frame else {}
    spread = {name: element_names(name, block.shape[1]) for name, block in lists.items()}
    if lists:
        if len(features) > 1:
            rows = _with_blocks(rows, lists, spread)
        else:  # a block is a new array, and so needs no copy
            rows, source = lists[features[0]], None
        features = [feature for name in features for feature in spread.get(name, [name])]
    if kinds is not None:
        check_names(kinds := by_feature(kinds, spread), features, "kinds")
        for name, kind in kinds.items():
            check_one_of(kind, KINDS, f"the kind of {shown(plain(name))}")
    categories: dict[Hashable, pd.Index] = {}
    if (values := _as_one_array(rows, kinds)) is not None:
        values = values if source is None else kept(values, source)
        found = ["boolean" if values.dtype == bool else "numeric"] * len(features)
    else:
        if not isinstance(rows, pd.DataFrame):
            rows = pd.DataFrame(_for_pandas(rows), index, features, copy=False)
        values, found, categories = _read_columns(rows, features, kinds, like)
    return with_checked_values(
        Table(values, index.copy(), features, found, categories, columns, spread)
    )


def with_checked_values(table: Table) -> Table:
    """Refuse an infinite value, and note whether any is missing."""
    values: Any = table.values
    if not is_float(values.dtype):
        return table
    if is_sparse(values):
        if not (is_finite := np.isfinite(values.data)).all():
            row, column = (int(side[is_finite.argmin()]) for side in values.tocoo().coords)
            place = cell(table.features[column], table.index, row)
            raise ValueError(f"{place} is {values[row, column]}, which sparse rows cannot hold")
        return table
    odd = [rows for rows in blocks(values) if not np.isfinite(values[rows]).all()]
    for rows in odd:
        if (is_infinite := np.isinf(values[rows])).any():
            row, column = first_true(is_infinite)
            place = cell(table.features[column], table.index, rows.start + row)
            raise ValueError(f"{place} is infinite")
    return replace(table, is_complete=not odd) if odd or not table.is_complete else table


def _blocks_in(frame: pd.DataFrame) -> dict[Hashable, Array]:
    places = [place for place, dtype in enumerate(frame.dtypes.tolist()) if dtype.kind == "O"]
    return {
        column.name: as_block(column, f"column {shown(plain(column.name))}", frame.index)
        for column in (frame.iloc[:, place] for place in places)
        if holds_lists(column)
    }


def _with_blocks(
    frame: pd.DataFrame, lists: Mapping[Hashable, Array], names: Mapping[Hashable, list[str]]
) -> pd.DataFrame:
    """Put each block in the place of its column."""
    parts = [
        pd.DataFrame(_for_pandas(lists[name]), frame.index, names[name], copy=False)
        if name in lists
        else column
        for name, column in frame.items()
    ]
    frame = pd.concat(parts, axis=1)
    for name in frame.columns[frame.columns.duplicated()]:
        raise ValueError(f"the column {name!r} has the name of a place in a column of lists")
    return frame


def _for_pandas(values: Array) -> Array:
    if is_sparse(values):
        raise TypeError("a metric for mixed columns needs dense rows; pass table.toarray()")
    return values if values.dtype.kind in "fiub" else values.astype(np.float32)  # bfloat16


def _as_one_array(rows: Rows, kinds: Mapping[Any, str] | None) -> Any:
    """Give numbers of one type as they are, without widening them; otherwise None."""
    if kinds is not None:
        return None
    if not isinstance(rows, pd.DataFrame):
        return rows
    dtype, *others = set(rows.dtypes.tolist())
    return rows.to_numpy() if not others and _plain_kind(dtype) and dtype.itemsize <= 8 else None


def _read_columns(
    frame: pd.DataFrame, features: list[Hashable], kinds: Mapping[Any, str] | None,
    like: Table | None,
) -> tuple[Array, list[str], dict[Hashable, pd.Index]]:  # fmt: skip
    """Give the values as float64, the kind of each feature, and the levels of categories."""
    categories: dict[Hashable, pd.Index] = {}
    values, found = np.empty(frame.shape), [_plain_kind(dtype) for dtype in frame.dtypes]
    if kinds:  # a column that is declared to be of another kind must be looked into
        pairs = zip(features, found, strict=True)
        found = [kind if kinds.get(name, kind) == kind else "" for name, kind in pairs]
    _copy_columns(frame, np.flatnonzero([bool(kind) for kind in found]), values)
    for place, name in enumerate(features):
        if found[place]:
            continue
        column = _with_pandas_categories(frame.iloc[:, place])
        own = _kind_of(column)
        kind = own if kinds is None else kinds.get(name, own)
        is_number, is_category = own in ("numeric", "boolean"), kind in ("nominal", "ordinal")
        if is_number and not is_category:
            dtype = "Float64" if column.dtype == object else column.dtype
            values[:, place] = column.astype(dtype).to_numpy(float, na_value=np.nan)
        elif kinds is None:
            raise _not_a_number(column)
        elif not (is_number or kind in ("nominal", own) or (like and is_category)):
            raise ValueError(
                f"column {plain(name)!r} holds text or categories, so it cannot be {kind}"
                + "; code its levels as numbers" * (kind == "ordinal")
            )
        else:
            known = like.categories[name] if like else None
            values[:, place], categories[name] = _codes(column, kind, known)
        found[place] = kind
    return values, found, categories


def _plain_kind(dtype: Any) -> str:
    """Give the kind of a column of NumPy's numbers, or "" for one that must be looked into."""
    if not isinstance(dtype, np.dtype) or dtype.kind not in "fiub":
        return ""
    return "boolean" if dtype.kind == "b" else "numeric"


def _copy_columns(frame: pd.DataFrame, places: Array, out: Array) -> None:
    """Copy a few megabytes at a time, as pandas is slow to give columns one by one."""
    step = max(2**19 // max(len(frame), 1), 1)
    for start in range(0, len(places), step):
        some = places[start : start + step]
        out[:, some] = frame.iloc[:, some].to_numpy(float)


def _with_pandas_categories(column: pd.Series) -> pd.Series:
    if not hasattr(getattr(column.dtype, "pyarrow_dtype", None), "ordered"):
        return column
    categories = column.array.__arrow_array__().to_pandas().array
    return pd.Series(categories, column.index, name=column.name)


def _kind_of(column: pd.Series) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "ordinal" if column.cat.ordered else "nominal"
    found = pd.api.types.infer_dtype(column)
    if found in ("floating", "integer", "mixed-integer-float", "decimal", "empty"):
        return "numeric"
    if found in ("string", "bytes", "mixed", "mixed-integer", "boolean"):
        return "boolean" if found == "boolean" else "nominal"
    if holds_dates(column):
        raise _date_error(column.name)
    raise TypeError(
        f"column {shown(plain(column.name))} holds {found} values; convert them to real numbers, "
        "or leave them out with exclude="
    )


def refuse_dates_among_text(frame: Rows, table: Table) -> None:
    """A column of dates with a stray word in it has been read as categories."""
    for name, levels in table.categories.items():
        if holds_dates(levels) and holds_dates(frame[name]):
            raise _date_error(name)


def _date_error(name: Hashable) -> TypeError:
    return date_error(f"column {shown(plain(name))}", " with exclude=")


def _not_a_number(column: pd.Series) -> TypeError:
    if holds_dates(column):
        return _date_error(column.name)
    texts = column.astype(object)
    is_text = texts.notna() & ~texts.map(lambda value: isinstance(value, numbers.Real))
    # A stray word among numbers is the likelier fault.
    is_word = is_text & pd.to_numeric(texts, errors="coerce").isna()
    row = int((is_word if is_word.any() else is_text).to_numpy().argmax())
    what = "the category" if isinstance(column.dtype, pd.CategoricalDtype) else "the text"
    return TypeError(
        f"{cell(column.name, column.index, row)} holds {what} {shown(plain(texts.iloc[row]))}, but "
        "the metric needs numbers; leave the column out with exclude=, convert it, or use "
        "metric='gower'"
    )


def _codes(column: pd.Series, kind: str, known: pd.Index | None) -> tuple[Array, pd.Index]:
    values = column.dropna()
    # In pandas 3.0 and earlier, `unique` ends a Python string at a NUL or a lone surrogate.
    distinct = dict.fromkeys(values) if values.dtype == object else values.astype(object).unique()
    seen = pd.Index(list(distinct), dtype=object, tupleize_cols=False)
    if known is None and kind == "ordinal":
        known = column.astype("category").cat.categories.astype(object)
    known = seen if known is None else known
    new = seen[~seen.isin(known)]
    if kind == "ordinal" and len(new):
        raise ValueError(
            f"column {plain(column.name)!r} has the new level {new[0]!r}, whose rank is unknown"
        )
    codes = pd.Index([*known, *new], dtype=object).get_indexer(column.astype(object))
    return np.where(codes < 0, np.nan, codes), known
