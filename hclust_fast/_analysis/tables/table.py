"""Reads the user's table as numbers, and names whatever stands in the way."""

import numbers
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..._distances.metrics.mixed import KINDS
from ..._inputs.arrays import date_error, holds_dates
from ..._inputs.names import shown, suggestion

Array = NDArray[Any]


@dataclass(frozen=True)
class Table:
    """The features in their own units. Categories are codes, and missing values are NaN."""

    values: Array
    index: pd.Index
    features: list[Hashable]
    kinds: list[str]
    categories: dict[Hashable, pd.Index]
    columns: Sequence[Hashable] = ()  # all that the user's table has

    def take(self, rows: Array) -> Table:
        return replace(self, values=self.values[rows], index=self.index[rows])

    def place(self, is_bad: Array) -> tuple[str, float]:
        """Name the first flagged cell, and give its value."""
        row, column = np.unravel_index(is_bad.argmax(), is_bad.shape)
        return cell(self.features[column], self.index, int(row)), float(self.values[row, column])


def plain(label: Any) -> Any:
    """Convert a label to a string or an integer, which JSON can hold."""
    label = label.item() if isinstance(label, np.number | np.bool_ | np.str_) else label
    return label if isinstance(label, str | int) else str(label)


def cell(feature: Hashable, index: pd.Index, row: int) -> str:
    return f"column {shown(plain(feature))}, row {shown(plain(index[row]))}"


def as_frame(table: Any) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    if hasattr(table, "iter_columns"):  # polars, whose own conversion needs pyarrow
        return pd.DataFrame({column.name: _from_polars(column) for column in table.iter_columns()})
    if hasattr(table, "column_names") and hasattr(table, "to_pandas"):  # Arrow
        return table.to_pandas()
    if hasattr(table, "tocsr"):
        raise TypeError("cluster takes a dense table; hc.linkage takes sparse rows")
    if isinstance(table, np.ndarray):
        if table.ndim != 2:
            raise ValueError(
                f"the table has shape {table.shape}, but must be 2-D; reshape(-1, 1) one feature, "
                "or pass metric='precomputed' for distances"
            )
        table = table if table.dtype.isnative else table.astype(table.dtype.newbyteorder("="))
    elif not isinstance(table, list | tuple | Mapping | pd.Series):
        raise TypeError(f"the table must be a data frame or an array, not {type(table).__name__}")
    return pd.DataFrame(table, copy=False)


def as_frame_like(rows: Any, table: Table) -> pd.DataFrame:
    """Read new rows. Without names, they have the table's columns or just its features."""
    if isinstance(rows, pd.Series) and set(table.features) <= set(rows.index):
        return rows.to_frame().T.infer_objects()
    if isinstance(rows, np.ndarray) and rows.ndim == 1:
        rows = rows[:, None] if len(table.columns) == 1 else rows[None]
    frame = as_frame(rows)
    width, has_no_names = frame.shape[1], isinstance(frame.columns, pd.RangeIndex)
    if not (has_no_names and isinstance(rows, np.ndarray | list | tuple)):
        return frame
    fitting = [list(each) for each in (table.columns, table.features) if len(each) == width]
    if not fitting:
        raise ValueError(f"new rows need {len(table.features)} columns, not {width}")
    if fitting[0] != fitting[-1] and fitting[0] != list(frame.columns):
        raise ValueError("the features are not in the table's order, so new rows need column names")
    return frame.set_axis(fitting[0], axis=1)


def _from_polars(column: Any) -> Any:
    if type(column.dtype).__name__ == "Enum":
        return pd.Categorical(column.to_numpy(), column.dtype.categories.to_list(), ordered=True)
    values = column.to_numpy()
    return values if values.ndim == 1 else list(values)


def check_names(names: Iterable[Hashable], known: Collection[Hashable], argument: str) -> None:
    present = set(known)
    for name in names:
        if name not in present:
            raise ValueError(
                f"{argument}= names {shown(plain(name))}, which is not among the columns; "
                + suggestion(name, map(plain, known))
            )


def check_one_of(value: Any, allowed: Collection[str], what: str) -> None:
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{what} cannot be {shown(value)}; {suggestion(value, allowed)}")


def kept(array: Array, source: Any) -> Array:
    """Copy the array against later edits of `source`, unless that is a read-only file."""
    is_fixed = isinstance(source, np.memmap) and not source.flags.writeable
    return array if is_fixed else array.copy()


def read_table(
    frame: pd.DataFrame,
    features: Sequence[Hashable],
    kinds: Mapping[Any, str] | None,
    like: Table | None = None,
    source: Any = None,
) -> Table:
    """Read the features as numbers.

    Categories are refused without `kinds`, which may be empty. With `like` they get its codes.
    Given the `source` of the frame, the values are safe from later edits of it.
    """
    columns = list(frame.columns)
    check_names(features, columns, "features")
    check_names(list(kinds or ()), features, "kinds")
    for name, kind in (kinds or {}).items():
        check_one_of(kind, KINDS, f"the kind of {shown(plain(name))}")
    frame = frame if list(features) == columns else frame[list(features)]
    if frame.columns.has_duplicates:
        raise ValueError(f"the column {frame.columns[frame.columns.duplicated()][0]!r} comes twice")
    if not len(features):
        raise ValueError("the table has no columns to cluster")
    categories: dict[Hashable, pd.Index] = {}
    dtypes = list(frame.dtypes)
    found = [_plain_kind(dtype) for dtype in dtypes]
    if set(dtypes) in ({np.dtype("f4")}, {np.dtype("f8")}) and not kinds:
        values = frame.to_numpy()
        values = values if source is None else kept(values, source)
    else:
        values = np.empty(frame.shape)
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
    table = Table(values, frame.index.copy(), list(features), found, categories, columns)
    if (is_infinite := np.isinf(values)).any():
        raise ValueError(f"{table.place(is_infinite)[0]} is infinite")
    return table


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


def refuse_dates_among_text(frame: pd.DataFrame, table: Table) -> None:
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
    seen = pd.Index(column.dropna().astype(object).unique(), dtype=object)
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
