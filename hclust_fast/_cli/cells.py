"""Turns columns of text into numbers, booleans or categories, and stops where that is unclear."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .._distances.checks import are_same_names
from .._inputs.arrays import Array, Floats
from .._inputs.names import shown
from .._runtime.machine_limits import workers_for
from .._runtime.thread_pool import ThreadPool
from .header import MISSING, NUMBER, Note

TEXT = pa.large_string()

_CELLS_AT_A_TIME = 1 << 18
_MOST_WORKERS = 8
_TIME = r"\d+:\d\d(:\d\d(\.\d+)?)?( ?(Z|UTC|[AP]M|[-+]\d\d:?\d*))?"
# Columns whose words all have one of these forms are not categories, unless --kind says so.
_NOT_CATEGORIES = {
    rf"(\d{{4}}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}})([T ]{_TIME})?|{_TIME}": (
        "a date or time; convert the column to numbers, pass --exclude {name}"
    ),
    r"[-+\x{2212}]?[\d.,' \xa0\x{202f}]*\d[.,]?([eE][-+]?\d+)?": (
        "which is not a plain number; pass --decimal with the file's decimal mark, remove any "
        "thousands separators"
    ),
    r"-?[$€£] ?[\d.,]*\d|-?[\d.,]*\d( ?[%€]| [\pL/°]{1,4})|-?\d+\.\d+[\pL/°]{1,4}": (
        "a number with a unit; remove the units"
    ),
}


def table_of_rows(rows: Iterable[list[str]], width: int) -> pa.Table:
    """Each row has `width` cells."""
    cells, parts = chain.from_iterable(rows), []
    while part := list(islice(cells, _CELLS_AT_A_TIME)):
        parts.append(pa.array(part, TEXT))
    return table_of_cells(pa.chunked_array(parts, TEXT), width)


def table_of_cells(cells: pa.ChunkedArray, width: int) -> pa.Table:
    """`cells` holds one row after another."""
    count = len(cells) // width
    by_column = cells.take(np.arange(len(cells)).reshape(count, width).T.ravel())
    columns = [by_column.slice(place * count, count) for place in range(width)]
    return pa.table(columns, [""] * width)


def named(cells: pa.Table, names: list[str]) -> pa.Table:
    """A header that is one name short lacks that of the row names, or the rows end in a comma."""
    if len(names) < cells.num_columns:
        is_matrix = len(names) == len(cells) and are_same_names(cells[0].to_pylist(), names)
        names = [*names, ""] if is_blank(cells[-1]).all() and not is_matrix else ["", *names]
    return cells.rename_columns(names)


def is_blank(texts: pa.ChunkedArray) -> Array:
    return np.asarray(pc.or_(pc.equal(texts, ""), pc.utf8_is_space(texts)))


def as_numbers(columns: list[pa.ChunkedArray], decimal: str) -> tuple[Floats, Array]:
    """The values, with a row for each column, and which cells are neither numbers nor missing."""
    count = len(columns[0])
    values = np.empty((len(columns), count))
    is_word = np.zeros(values.shape, bool)

    def parse_some(start: int, stop: int, worker: int) -> None:
        cells = pa.chunked_array(
            [part for each in columns[start:stop] for part in each.chunks], TEXT
        )
        found = parse_numbers(cells, decimal)
        values[start:stop].reshape(-1)[:], is_word[start:stop].reshape(-1)[:] = found

    with ThreadPool(min(workers_for(None), _MOST_WORKERS)) as threads:
        threads.split(parse_some, len(columns), _CELLS_AT_A_TIME // max(count, 1) + 1)
    return values, is_word


def parse_numbers(cells: pa.ChunkedArray, decimal: str) -> tuple[Floats, Array | bool]:
    if cells.num_chunks > 64:  # each call costs about a microsecond for each chunk
        cells = cells.combine_chunks()
    if decimal == ",":  # a point is then no part of a number
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "!"), ",", ".")
    if (values := _cast(cells)) is not None and not np.isnan(values).any():
        return values, False
    cells = pc.utf8_trim_whitespace(cells)
    is_missing = pc.is_in(cells, pa.array(MISSING, TEXT))
    if (values := _cast(pc.if_else(is_missing, None, cells))) is None:
        is_number = pc.match_substring_regex(cells, rf"^({NUMBER}|[-+]?(?i:inf|infinity))$")
        values = _cast(pc.if_else(is_number, cells, None))
    assert values is not None
    return values, np.isnan(values) & ~np.asarray(is_missing)


def _cast(cells: pa.ChunkedArray) -> Floats | None:
    try:
        pc.cast(cells[:64], pa.float64())  # failing is slow, so find out on a few
        return np.asarray(pc.cast(cells, pa.float64()))
    except pa.ArrowInvalid:
        return None


def typed(
    table: pa.Table, decimal: str, kinds: Mapping[str, str], is_matrix: bool, note: Note
) -> pd.DataFrame:
    """Numbers where a column holds them, and otherwise booleans or text."""
    names, columns = table.column_names, table.columns
    values, is_word = as_numbers(columns, decimal)
    for place in np.flatnonzero(is_word.any(axis=1)) if is_matrix else ():
        is_word[place] &= np.asarray(pc.not_equal(columns[place], "-"))  # as on a diagonal
    has_words = np.asarray(is_word.any(axis=1))
    others = {
        place: _from_words(name, columns[place], is_word[place], kinds.get(name), note)
        for place, name in enumerate(names)
        if has_words[place] or kinds.get(name) == "nominal"
    }
    frame = pd.DataFrame(values.T, copy=False)
    if others:
        frame = pd.concat([frame.drop(columns=list(others)), pd.DataFrame(others)], axis=1)
        frame = frame.sort_index(axis=1)
    return frame.set_axis(names, axis=1)


def _from_words(
    name: str, texts: pa.ChunkedArray, is_word: Array, kind: str | None, note: Note
) -> Any:
    categories = _categories(name, texts, note)
    if kind == "nominal":
        return categories
    words = pc.utf8_trim_whitespace(pc.unique(texts.filter(is_word)))
    known = np.count_nonzero(categories.notna())
    if is_word.sum() == known and _all_match(words, "(?i:true|false)"):
        return categories.str.strip().str.lower().map({"true": True, "false": False})
    causes = [cause for form, cause in _NOT_CATEGORIES.items() if _all_match(words, form)]
    if 2 * is_word.sum() <= known:
        causes.append("a word among numbers; correct it, pass --skip-rows if it is the header")
    if causes:
        option = name if re.fullmatch(r"\w{1,40}", name) else "COLUMN"
        raise ValueError(
            f"column {shown(name)}, row {is_word.argmax() + 1:,} holds {shown(words[0].as_py())}, "
            f"{causes[0].format(name=option)}, or pass --metric gower --kind {option}=nominal"
        )
    return categories


def _all_match(words: pa.Array, form: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(words, f"^({form})$")).as_py())


def _categories(name: str, texts: pa.ChunkedArray, note: Note) -> pd.Series:
    """Texts that look the same are one category, which keeps its most common spelling."""
    encoded = pc.dictionary_encode(texts.combine_chunks())
    codes, levels = np.asarray(encoded.indices), encoded.dictionary.to_pylist()
    spellings: dict[str, str | None] = dict.fromkeys(MISSING)
    for code in np.argsort(-np.bincount(codes), kind="stable").tolist():
        text = levels[code]
        levels[code] = spellings.setdefault(unicodedata.normalize("NFC", text.strip()), text)
    folded: dict[str, str] = {}
    for text in filter(None, islice(spellings.values(), 1000)):
        key = unicodedata.normalize("NFKC", text).casefold().strip().rstrip(".")
        if (like := folded.setdefault(key, text)) != text:
            note(f"in column {shown(name)}, {shown(text)} and {shown(like)} are two categories")
            break
    return pd.Series(np.array(levels, object)[codes], dtype=object)
