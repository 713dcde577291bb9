"""Brings a table of any library to one of two forms: a pandas frame, or an array of numbers."""

import importlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..._inputs.arrays import as_array, as_float64, is_float, is_frame
from ..._inputs.list_columns import holds_lists, is_list_type
from ..._inputs.sparse import as_csr, is_sparse

Rows = Any  # a pandas frame, or a 2-D array of numbers that may be sparse


def as_rows(table: Any) -> Rows:
    """Leave an array of numbers as it is, since pandas lacks some of their types."""
    if is_sparse(table):
        return importlib.import_module("scipy.sparse").csr_array(as_csr(table, "the table"))
    if is_frame(table) or isinstance(table, Mapping | pd.Series) or holds_lists(table):
        return as_frame(table)
    if isinstance(table, list | tuple):
        if not (table and all(isinstance(row, np.ndarray) and row.ndim == 1 for row in table)):
            return as_frame(table)
    elif not (hasattr(table, "__array__") or isinstance(table, memoryview)):
        return as_frame(table)
    array = table if isinstance(table, np.memmap) else as_array(table, "the table")
    if array.ndim != 2 or not (array.dtype.kind in "iub" or is_float(array.dtype)):
        return as_frame(array)
    if array.itemsize > 8:
        return as_float64(array)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def axes_of(rows: Rows) -> list[pd.Index]:
    """Give the names of the rows and of the columns."""
    return list(rows.axes if isinstance(rows, pd.DataFrame) else map(pd.RangeIndex, rows.shape))


def as_frame(table: Any) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    if hasattr(table, "iter_columns"):  # polars, whose own conversion needs pyarrow
        return pd.DataFrame({column.name: _from_polars(column) for column in table.iter_columns()})
    if hasattr(table, "column_names") and hasattr(table, "to_pandas"):  # Arrow
        return table.to_pandas(types_mapper=_keeping_lists)
    if holds_lists(table) and not isinstance(table, pd.Series):
        if hasattr(table, "to_frame"):  # polars
            return as_frame(table.to_frame())
        is_arrow = not isinstance(table, np.ndarray)
        return pd.Series(pd.arrays.ArrowExtensionArray(table) if is_arrow else table).to_frame()
    if isinstance(table, np.ndarray):
        if table.ndim != 2:
            raise ValueError(
                f"the table has shape {table.shape}, but must be 2-D; reshape(-1, 1) one feature, "
                "or pass metric='precomputed' for distances"
            )
    elif not isinstance(table, list | tuple | Mapping | pd.Series):
        raise TypeError(f"the table must be a data frame or an array, not {type(table).__name__}")
    return pd.DataFrame(table, copy=False)


def _keeping_lists(arrow: Any) -> pd.ArrowDtype | None:
    """Spare a column of lists an object for each row."""
    return pd.ArrowDtype(arrow) if is_list_type(arrow) else None


def _from_polars(column: Any) -> Any:
    if type(column.dtype).__name__ == "Enum":
        return pd.Categorical(column.to_numpy(), column.dtype.categories.to_list(), ordered=True)
    values = column.to_numpy()
    return values if values.ndim == 1 else list(values)
