"""Reads a file of listed pairs: the names of two items, and their distance or similarity."""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .._inputs.names import shown
from .._runtime.thread_pool import side_by_side
from .cells import TEXT, parse_numbers
from .columns import made_distinct, resolved
from .header import Note, is_number
from .tables import as_text, without_empty


def pairs_frame(
    table: pa.Table, is_text: bool, options: argparse.Namespace, note: Note
) -> pd.DataFrame:
    """The three columns of --pairs. The items' names stay text."""
    labels = table.column_names
    names = made_distinct([label or f"column{place}" for place, label in enumerate(labels)])
    is_named = set(options.pairs) <= set(names) and not is_number(options.pairs[2])
    if is_text and options.header is None and any(map(is_number, labels)) and not is_named:
        raise ValueError(
            f"the header was read as {shown(', '.join(labels[:6]))}, which looks like data; pass "
            "--header if it is the header, or else --no-header, under which the columns are "
            "column0, column1 and so on"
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
    values, *sides = side_by_side(
        lambda: _numbers(value, chosen[2], index, options) if is_text else value.to_pandas().array,
        lambda: pc.dictionary_encode(first).combine_chunks(),
        lambda: pc.dictionary_encode(second).combine_chunks(),
    )
    columns = zip(chosen, [*_as_names(sides), values], strict=True)
    return pd.DataFrame(dict(columns), index, copy=False)


def _as_names(sides: list[pa.DictionaryArray]) -> Iterator[pd.arrays.ArrowExtensionArray]:
    """Texts that differ only in the spaces around them are one name. A blank is none; NA is one."""
    parts = [part for side in sides for part in as_text(pa.chunked_array([side.dictionary])).chunks]
    names = pa.chunked_array(parts, TEXT).combine_chunks()
    if not (trimmed := pc.utf8_trim_whitespace(names)).equals(names):
        names = names.take(pc.index_in(trimmed, trimmed))
    for side in sides:
        count, codes = len(side.dictionary), side.indices
        if pc.any(is_blank := pc.equal(trimmed[:count], "")).as_py():
            codes = pc.if_else(is_blank.take(codes), None, codes)
        yield pd.arrays.ArrowExtensionArray(pa.DictionaryArray.from_arrays(codes, names[:count]))
        names, trimmed = names[count:], trimmed[count:]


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
