"""Reads the input file. DuckDB and pandas parse it; this notices where they had to guess."""

import argparse
import glob
import json
import re
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd

Note = Callable[[str], None]

_GAPS = ("", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "#N/A")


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
            return _typed(database.from_df(_read_sheet(path, options, note)), options, ".", note)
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
        return _typed(cells, options, options.decimal, note)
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


def _unnamed(names: list[str]) -> list[str]:
    """Those that DuckDB made up from their places."""
    return [name for place, name in enumerate(names) if re.fullmatch(rf"column0*{place}|\s*", name)]


def _read_parquet(
    database: duckdb.DuckDBPyConnection, pattern: str, options: argparse.Namespace, note: Note
) -> pd.DataFrame:
    frame = database.read_parquet(pattern, hive_partitioning=False).df()
    query = "SELECT value FROM parquet_kv_metadata(?) WHERE key = 'pandas'"
    saved = [json.loads(value) for (value,) in database.execute(query, [pattern]).fetchall()]
    index = [
        name for entry in saved for name in entry.get("index_columns", ()) if name in list(frame)
    ]
    return _with_row_names(frame, index, options, note)


def _with_row_names(
    frame: pd.DataFrame, index: list[str], options: argparse.Namespace, note: Note
) -> pd.DataFrame:
    """`index` lists the columns in which a program saved its row names. They are no features."""
    names = list(frame.columns)
    if options.id is not None and options.id not in names:
        raise ValueError(
            f"--id names {options.id!r}, not one of the columns: {', '.join(names[:20])}"
        )
    column = options.id or next(iter(index), None)
    index = [name for name in index if name not in (chosen_features(options.features, names) or ())]
    if set(index) - {options.id}:
        note(f"saved row names are not clustered: {', '.join(index)}")
    if column is None:
        return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))
    ids = pd.Index(
        frame[column], name="id" if column in (*_unnamed(names), "__index_level_0__") else column
    )
    return frame.drop(columns=[*index, options.id], errors="ignore").set_axis(ids)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _typed(
    cells: duckdb.DuckDBPyRelation, options: argparse.Namespace, decimal: str, note: Note
) -> pd.DataFrame:
    """Numbers where a column holds them, and otherwise text. Ids stay as they were written."""
    names, unnamed = cells.columns, _unnamed(cells.columns)
    kinds = dict(options.kind)
    # DuckDB moves the cast of a bare column into its reader, where it raises.
    number = (
        "TRY_CAST(trim({}) AS DOUBLE)"
        if decimal == "."
        else "TRY_CAST(translate({}, ',.', '.!') AS DOUBLE)"
    )
    parsed = cells.project(", ".join(number.format(_quoted(name)) for name in names)).fetchnumpy()
    numbers = {
        name: np.ma.filled(values, np.nan)
        for name, values in zip(names, parsed.values(), strict=True)
    }
    # Text is slow to fetch, so it is fetched only where there is more than numbers.
    unclear = [
        name
        for name in names
        if np.isnan(numbers[name]).any() or name == options.id or kinds.get(name) == "nominal"
    ]
    unclear += [name for name in names[:1] if name in unnamed and name not in unclear]
    texts = pd.DataFrame(index=range(len(numbers[names[0]])))
    if unclear:
        texts = cells.project(
            ", ".join(f"coalesce(trim({_quoted(name)}), '')" for name in unclear)
        ).df()
        texts = texts.set_axis(unclear, axis=1)
    is_blank = (texts == "").to_numpy()
    names = [
        name
        for name in names
        if not (name in unnamed and name in unclear and (texts[name] == "").all())
    ]
    is_row = ~is_blank.all(axis=1) | (len(unclear) < len(numbers))
    if not is_row.any():
        raise ValueError(f"{options.input} has no rows of data")
    if not is_row.all():
        note(f"passed over {np.count_nonzero(~is_row):,} empty rows")
        texts = texts[is_row].reset_index(drop=True)
    if options.header is None:
        _check_header(
            names,
            unnamed,
            {
                name: numbers[name]
                for name in names
                if np.isfinite(numbers[name][is_row]).mean() >= 0.5
            },
            options,
        )

    _check_last_row(
        texts.iloc[-1], [values[is_row] for values in numbers.values()] if len(unclear) else []
    )
    index = [
        name
        for name in names[:1]
        if name in unnamed and options.header is not False and len(names) > 1
    ]
    wanted = chosen_features(options.features, names) or names
    columns = {}
    for name in names:
        if name == options.id or (name in index and not (options.features and name in wanted)):
            columns[name] = texts[name]
        elif name in wanted:
            values = numbers[name][is_row]
            columns[name] = (
                _column(texts[name], values, kinds.get(name)) if name in unclear else values
            )
        else:
            columns[name] = numbers[name][is_row]
    return _with_row_names(pd.DataFrame(columns, copy=False), index, options, note)


def chosen_features(given: list[str] | None, names: list[Any]) -> list[Any] | None:
    """A comma separates names, unless it is part of one."""
    if given is None:
        return None
    by_text = {str(name): name for name in names}
    texts = (text for item in given for text in ([item] if item in by_text else item.split(",")))
    return [by_text.get(text.strip(), text) for text in texts]


def _check_header(
    names: list[str], unnamed: list[str], numeric: dict[str, Any], options: argparse.Namespace
) -> None:
    if len(names) == 1 and options.delimiter is None and re.search("[,;\t]", names[0]):
        raise ValueError(
            f"the lines of {options.input} have different numbers of fields, so they were read as "
            "one column; mend or remove the odd ones, such as a note or a line of spaces"
        )
    if len(names) > 1 and set(names[1:]) <= set(unnamed):
        raise ValueError(
            f"the first line, {names[0]!r}, looks like a title and not like the names of the "
            "columns; pass --skip-rows with the number of lines above the header"
        )
    is_number = [
        re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?(_\d+)?|NA|NaN", name) or name in unnamed
        for name in numeric
    ]
    # pandas numbers columns that have no names. Above fractions, those numbers are no data.
    is_counting = [name for name in names if name not in unnamed] == [
        str(place) for place in range(len(names) - bool(names[0] in unnamed))
    ]
    if (
        numeric
        and all(is_number)
        and not (
            is_counting and any((np.modf(values[:99])[0] > 0).any() for values in numeric.values())
        )
    ):
        raise ValueError(
            f"the header was read as {', '.join(names[:6])}, which looks like data; pass "
            "--header if it is the header, --no-header if there is none, or --delimiter if it was "
            "split wrongly"
        )


def _check_last_row(texts: pd.Series, columns: list[Any]) -> None:
    words = [text for text in texts if re.fullmatch(r"(grand )?(totals?|sum):?", text.lower())]
    if words and any(np.isclose(np.nansum(values[:-1]), values[-1], 1e-3) for values in columns):
        raise ValueError(f"the last row, {words[0]!r}, holds the sums of the others; remove it")


def _column(texts: pd.Series, values: np.ndarray[Any, Any], kind: str | None) -> Any:
    is_gap = texts.isin(_GAPS).to_numpy()
    if kind == "nominal":
        return texts.mask(is_gap)
    is_word = np.isnan(values) & ~is_gap
    if not is_word.any():
        return values
    words, texts = texts[is_word], texts.mask(is_gap)
    if is_word.sum() == (~is_gap).sum() and words.str.lower().isin(("true", "false")).all():
        return texts.str.lower().map({"true": True, "false": False}).astype("boolean")
    where = f"column {texts.name!r}, row {is_word.argmax() + 1} holds {words.iloc[0]!r}"
    if words.str.fullmatch(r"[-+]?[\d.,' \xa0]*\d[\d.,' \xa0]*([eE][-+]?\d+)?").all():
        raise ValueError(
            f"{where}; pass --decimal with the file's decimal mark, such as --decimal ',', and "
            "remove any thousands separators"
        )
    if 2 * is_word.sum() <= (~is_gap).sum():
        raise ValueError(
            f"{where} among numbers; correct it, pass --skip-rows if it is the header, or pass "
            f"--metric gower --kind {texts.name}=nominal if these are categories"
        )
    return texts
