"""Reads the input file. DuckDB, pandas or NumPy parses it."""

import argparse
import glob
import json
import re
import zipfile
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from .cells import Note, typed, with_row_names


def read_input(options: argparse.Namespace, note: Note) -> Any:
    """A frame whose index names the rows, or the array of a .npy file."""
    path: Path = options.input
    if not path.is_file():
        raise ValueError(f"{path} is not a file")
    if not path.stat().st_size:
        raise ValueError(f"{path} is empty: it has no rows")
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".npz"):
        raise ValueError(f"{suffix} files are not read; save {path} as CSV, xlsx or .npy")
    if suffix == ".npy":
        return _read_array(path, options)
    # DuckDB takes a path as a pattern, and would fetch extensions by itself.
    pattern, database = glob.escape(str(path.resolve())), duckdb.connect()
    database.execute("SET autoinstall_known_extensions = false; SET enable_progress_bar = false")
    try:
        if suffix in (".parquet", ".pq"):
            return _read_parquet(database, pattern, options, note)
        if suffix in (".xlsx", ".xlsm"):
            return typed(database.from_df(_read_sheet(path, options, note)), options, ".", note)
        settings = {
            "header": options.header is not False,
            "encoding": options.encoding,
            "skip": options.skip_rows,
            "delim": options.delimiter,
        }
        given = (
            f"{key} = {duckdb.ConstantExpression(value)}"
            for key, value in settings.items()
            if value is not None
        )
        cells = database.sql(
            f"FROM read_csv({duckdb.ConstantExpression(pattern)}, all_varchar = true, "
            f"comment = '', hive_partitioning = false, {', '.join(given)})"
        )
        return typed(cells, options, options.decimal, note)
    except duckdb.Error as error:
        raise ValueError(f"cannot read {path}: {_gist(str(error))}") from None


def _gist(message: str) -> str:
    if "sniffing" in message:
        return (
            "its lines differ in their numbers of fields or in their line ends; mend them, or pass "
            "--delimiter and --skip-rows"
        )
    if re.search("unicode|utf-8 encoded", message, re.IGNORECASE):
        return "it is not UTF-8 text; save it as that, or pass --encoding"
    lines = [line for line in message.split("Possible")[0].splitlines() if line.strip()]
    return "; ".join(lines[:3])[:300]


def _read_array(path: Path, options: argparse.Namespace) -> Any:
    try:
        array = np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError) as error:
        raise ValueError(f"cannot read {path} as an array of numbers: {error}") from None
    if options.id is not None:
        raise ValueError("a .npy file has no column for --id; choose columns with --features")
    if array.ndim == 1 and options.metric is None:
        options.metric = "precomputed"
    return array


def _read_sheet(path: Path, options: argparse.Namespace, note: Note) -> pd.DataFrame:
    """As text, so that it goes the way of a CSV file."""
    try:
        with pd.ExcelFile(path, engine="openpyxl") as book:
            sheets = book.sheet_names
            cells = pd.read_excel(
                book,
                options.sheet or 0,
                header=None,
                dtype=str,
                na_filter=False,
                skiprows=options.skip_rows,
            )
    except (ValueError, KeyError, SyntaxError, zipfile.BadZipFile) as error:
        raise ValueError(f"cannot read {path}: {error}") from None
    if len(sheets) > 1 and not options.sheet:
        note(f"read the sheet {sheets[0]!r}, the first of {len(sheets)}; --sheet picks another")
    cells = cells.fillna("#N/A")  # what pandas leaves of a cell with an error
    if options.decimal == ",":
        cells = cells.replace(r"^(\s*[-+]?\d+),(\d+\s*)$", r"\1.\2", regex=True)
    is_filled = (cells != "").to_numpy()
    if not is_filled.any():
        raise ValueError(f"the sheet of {path} is empty")
    is_title = (is_filled.sum(axis=1) <= 1) & is_filled[:, is_filled.any(axis=0).argmax()]
    is_start = is_filled.any(axis=1) & ~(is_title & (options.header is not False))
    cells = cells.iloc[(is_start if is_start.any() else is_title).argmax() :, is_filled.any(axis=0)]
    names = [f"column{place}" for place in range(cells.shape[1])]
    if options.header is not False:
        names = [text.strip() or name for text, name in zip(cells.iloc[0], names, strict=True)]
        cells = cells.iloc[1:]
    return cells.set_axis(names, axis=1).astype("string")


def _read_parquet(
    database: duckdb.DuckDBPyConnection, pattern: str, options: argparse.Namespace, note: Note
) -> pd.DataFrame:
    frame = database.read_parquet(pattern, hive_partitioning=False).df()
    query = "SELECT value FROM parquet_kv_metadata(?) WHERE key = 'pandas'"
    saved = [json.loads(value) for (value,) in database.execute(query, [pattern]).fetchall()]
    index = [
        name for entry in saved for name in entry.get("index_columns", ()) if name in list(frame)
    ]
    return with_row_names(frame, index, options, note)
