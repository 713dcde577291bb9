"""Reads a file of listed pairs: the names of two items, and their distance or similarity."""

import argparse

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .._inputs.names import shown
from .._runtime.thread_pool import side_by_side
from .cells import parse_numbers
from .columns import made_distinct, resolved
from .header import Note, is_number
from .tables import as_text, without_empty


def pairs_frame(
    table: pa.Table, is_text: bool, options: argparse.Namespace, note: Note
) -> pd.DataFrame:
    """The three columns of --pairs. Names stay text, without the spaces around them."""
    labels = table.column_names
    names = made_distinct([label or f"column{place}" for place, label in enumerate(labels)])
    if is_text and options.header is None and any(map(is_number, labels)):
        if not set(options.pairs) <= set(names) or is_number(options.pairs[2]):
            raise ValueError(
                f"the header was read as {shown(', '.join(labels[:6]))}, which looks like data; "
                "pass --header if it is the header, or else --no-header, under which the columns "
                "are column0, column1 and so on"
            )
    chosen = resolved(options.pairs, names, "--pairs")
    table, numbers = table.rename_columns(names), np.arange(1, len(table) + 1)
    if is_text:
        table, numbers = without_empty(table, numbers, note)
    if not len(table):
        raise ValueError(f"{options.input} has no rows of data")
    is_whole = numbers[-1] == len(table)
    index = pd.RangeIndex(1, len(table) + 1) if is_whole else pd.Index(numbers)
    first, second, value = (table[name] for name in chosen)
    columns = side_by_side(
        lambda: _numbers(value, chosen[2], index, options) if is_text else value.to_pandas().array,
        lambda: _names(first),
        lambda: _names(second),
    )
    named = zip(chosen, [*columns[1:], columns[0]], strict=True)
    return pd.DataFrame(dict(named), index, copy=False)


def _names(column: pa.ChunkedArray) -> pd.api.extensions.ExtensionArray:
    """A blank name is missing. One such as NA is a name like any other."""
    texts = pc.utf8_trim_whitespace(as_text(column))
    if pc.min(pc.binary_length(texts)).as_py() == 0:
        texts = pc.if_else(pc.equal(texts, ""), None, texts)
    return pd.arrays.ArrowExtensionArray(texts)


def _numbers(
    cells: pa.ChunkedArray, name: str, rows: pd.Index, options: argparse.Namespace
) -> np.ndarray:
    values, is_word = parse_numbers(cells, options.decimal)
    if np.any(is_word):
        place = int(np.argmax(is_word))
        text, advice = cells[place].as_py(), ""
        if is_number(text):
            advice = "; pass --decimal with the file's decimal mark"
        raise ValueError(
            f"column {shown(name)}, row {rows[place]:,} holds {shown(text)}, but the third column "
            f"of --pairs needs numbers{advice}"
        )
    return values
