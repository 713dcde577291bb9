"""Turns a file's cells into a typed table, and stops where the file could mean two things."""

import argparse
import re
from collections.abc import Callable
from typing import Any

import duckdb
import numpy as np
import pandas as pd

Note = Callable[[str], None]

_GAPS = ("", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "#N/A")


def _unnamed(names: list[str]) -> list[str]:
    """Those that DuckDB made up from their places."""
    return [name for place, name in enumerate(names) if re.fullmatch(rf"column0*{place}|\s*", name)]


def with_row_names(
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


def _fetch(
    cells: duckdb.DuckDBPyRelation, decimal: str, as_text: set[str]
) -> tuple[dict[str, Any], pd.DataFrame]:
    """Every column as numbers. Text is slow to fetch, so only where it is wanted or they fail."""
    # DuckDB moves the cast of a bare column into its reader, where it raises.
    text = "trim({})" if decimal == "." else "translate({}, ',.', '.!')"
    casts = (f"TRY_CAST({text.format(_quoted(name))} AS DOUBLE)" for name in cells.columns)
    parsed = cells.project(", ".join(casts)).fetchnumpy().values()
    numbers = dict(zip(cells.columns, (np.ma.filled(each, np.nan) for each in parsed), strict=True))
    unclear = [name for name, each in numbers.items() if name in as_text or np.isnan(each).any()]
    if not unclear:
        return numbers, pd.DataFrame(index=range(len(numbers[cells.columns[0]])))
    texts = cells.project(", ".join(f"coalesce(trim({_quoted(name)}), '')" for name in unclear))
    return numbers, texts.df().set_axis(unclear, axis=1)


def typed(
    cells: duckdb.DuckDBPyRelation, options: argparse.Namespace, decimal: str, note: Note
) -> pd.DataFrame:
    """Numbers where a column holds them, and otherwise text. Ids stay as they were written."""
    unnamed, kinds = _unnamed(cells.columns), dict(options.kind)
    nominal = (name for name, kind in kinds.items() if kind == "nominal")
    numbers, texts = _fetch(cells, decimal, {options.id, *nominal, *unnamed[:1]})
    is_row = (texts != "").any(axis=1).to_numpy() | (texts.shape[1] < len(numbers))
    if not is_row.any():
        raise ValueError(f"{options.input} has no rows of data")
    if not is_row.all():
        note(f"passed over {np.count_nonzero(~is_row):,} empty rows")
        texts = texts[is_row].reset_index(drop=True)
        numbers = {name: values[is_row] for name, values in numbers.items()}
    for name in set(unnamed) & set(texts):
        if (texts[name] == "").all():
            del numbers[name]

    names = list(numbers)
    if options.header is None:
        numeric = {name: each for name, each in numbers.items() if np.isfinite(each).mean() >= 0.5}
        _check_header(names, unnamed, numeric, options)
    _check_last_row(texts.iloc[-1], list(numbers.values()))
    has_index = names[0] in unnamed and options.header is not False and len(names) > 1
    index = names[:1] if has_index else []
    wanted = chosen_features(options.features, names) or names[len(index) :]
    for name in (name for name in names if name in texts):
        if name in wanted and name != options.id:
            numbers[name] = _column(texts[name], numbers[name], kinds.get(name))
        else:
            numbers[name] = texts[name]
    return with_row_names(pd.DataFrame(numbers, copy=False), index, options, note)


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
