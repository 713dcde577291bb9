"""Reads a sheet of an Excel workbook as cells of text, so that it goes the way of a CSV file."""

import argparse
import datetime
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import openpyxl
import pyarrow as pa

from ..._inputs.names import shown, suggestion
from ..cells import named, table_of_rows
from ..header import Line, Note, find_header

_HEAD_LINES = 40


def read_sheet(options: argparse.Namespace, note: Note) -> pa.Table:
    rows = _saved_values(options, note)
    lines = [
        Line(number, row, " ".join(filter(None, row)))
        for number, row in enumerate(rows, 1)
        if number > (options.skip_rows or 0) and "".join(row).strip()
    ]
    lines = lines[: max(len(lines) - options.skip_footer, 0)]
    if not lines:
        raise ValueError(f"the sheet of {options.input} has no rows; see --sheet")
    used = sorted({place for line in lines for place, text in enumerate(line.fields) if text})
    for line in lines:
        line.fields[:] = [line.fields[place] if place < len(line.fields) else "" for place in used]
    header = find_header(lines[:_HEAD_LINES], len(used), options, note)
    if not (body := lines[header.first_row :]):
        raise ValueError(f"the sheet of {options.input} has no rows of data; see --sheet")
    # Empty rows stay, since they count in the numbering and may belong to a triangle.
    start = lines[header.first_row - 1].number + 1 if header.first_row else body[0].number
    filled, empty = {line.number: line.fields for line in body}, [""] * len(used)
    cells = (filled.get(number, empty) for number in range(start, body[-1].number + 1))
    return named(table_of_rows(cells, len(used)), header.names)


@contextmanager
def _damage_named(options: argparse.Namespace) -> Iterator[None]:
    """openpyxl passes on whatever its zip and XML readers raise, and warns about styles."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except MemoryError, PermissionError:
        raise
    except Exception as error:
        raise ValueError(f"cannot read {options.input} as a workbook: {error}") from None


def _cells(options: argparse.Namespace, note: Note, saved: bool) -> Iterator[tuple[Any, ...]]:
    """Row by row. A formula is there as its text or, with `saved`, as its last result."""
    with options.input.open("rb") as file:
        with _damage_named(options):
            book = openpyxl.load_workbook(file, read_only=True, data_only=saved)
            first, names = book.worksheets[0].title, [sheet.title for sheet in book.worksheets]
        if options.sheet is None and len(names) > 1:
            note(f"read the sheet {shown(first)}, the first of {len(names)}; --sheet picks another")
        if (name := options.sheet or first) not in names:
            raise ValueError(f"--sheet names {shown(name)}, not a sheet; {suggestion(name, names)}")
        with _damage_named(options):
            book[name].reset_dimensions()  # which some programs state wrongly
            yield from book[name].iter_rows()


def _saved_values(options: argparse.Namespace, note: Note) -> list[list[str]]:
    rows: list[list[str]] = []
    formulas: dict[int, list[int]] = {}
    for row in _cells(options, note, saved=False):
        if places := [place for place, cell in enumerate(row) if cell.data_type == "f"]:
            formulas[len(rows)] = places
        rows.append([_text(cell, options.decimal) for cell in row])
    if formulas:
        for number, row in enumerate(_cells(options, lambda _: None, saved=True)):
            for place in formulas.get(number, ()):
                if row[place].value is None and row[place].data_type == "n":
                    raise ValueError(
                        f"cell {row[place].coordinate} holds a formula with no saved value; open "
                        "the workbook in a spreadsheet program and save it"
                    )
                rows[number][place] = _text(row[place], options.decimal)
    return rows


def _text(cell: Any, decimal: str) -> str:
    value = cell.value
    if cell.data_type == "e":
        return "#N/A"
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)
