"""Reads a Parquet file, with the row names and the ordered categories that its writer saved."""

import argparse
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet


def read_parquet(options: argparse.Namespace) -> tuple[pa.Table, int]:
    """The table, and how many of its first columns are the index of a pandas frame."""
    try:
        with options.input.open("rb") as file:
            table = pyarrow.parquet.ParquetFile(file).read()
        saved = table.schema.pandas_metadata or {}
    except (pa.ArrowException, OSError, ValueError) as error:
        raise ValueError(f"cannot read {options.input} as Parquet: {error}") from None
    entries = {entry.get("field_name"): entry for entry in saved.get("columns", ())}
    columns = [
        (name, _as_saved(column, entries.get(name, {})))
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]
    index = []
    for level in saved.get("index_columns", ()):
        if isinstance(level, dict):  # a range, which is saved as its ends
            values = range(level["start"], level["stop"], level["step"])
            if len(values) == len(table) and (level["name"] or values != range(len(table))):
                index.append((str(level["name"] or ""), pa.array(values, pa.int64())))
        elif level in table.column_names:
            index.append((str(entries.get(level, {}).get("name") or ""), table[level]))
            columns = [column for column in columns if column[0] != level]
    names, arrays = zip(*index, *columns, strict=True) if columns else ((), ())
    return pa.table(list(arrays), list(names)), len(index)


def _as_saved(column: pa.ChunkedArray, entry: dict[str, Any]) -> pa.ChunkedArray | pa.Array:
    """Parquet keeps the levels of text only. Other categories get theirs from their values."""
    if entry.get("pandas_type") != "categorical" or pa.types.is_dictionary(column.type):
        return column
    levels = pc.unique(column).drop_null().sort()
    codes = pc.index_in(column, levels).combine_chunks()
    return pa.DictionaryArray.from_arrays(codes, levels, ordered=entry["metadata"]["ordered"])
