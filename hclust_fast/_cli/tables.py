"""Turns the columns of a file into a frame: the rows' names as its index, and the features."""

import argparse
import re
from itertools import islice, takewhile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .._analysis.tables.ids import refuse_id_names
from .._distances.checks import are_same_names
from .._inputs.names import shown
from .cells import TEXT, as_numbers, is_blank, table_of_cells, typed
from .columns import made_distinct, resolved, split_names
from .header import MISSING, Note, is_number

Columns = list[pa.ChunkedArray]

_SAMPLE = 100  # rows that show whether a column holds numbers


def from_cells(table: pa.Table, options: argparse.Namespace, note: Note) -> pd.DataFrame:
    """For the cells of a text file or a sheet. A column with no name has the name ''."""
    names = table.column_names
    # In a triangle of distances without names, the first or the last item has no cell at all.
    if options.metric != "precomputed" or any(names) or not _is_square(table, options.decimal):
        table = _without_empty(table, note)
        names = table.column_names
    if not len(table):
        raise ValueError(f"{options.input} has no rows of data")
    levels = len(list(takewhile("".__eq__, names))) if any(names) else 0
    if options.header is None:
        _check_header(table, levels, options.decimal)
    _check_last_row(table, options.decimal)
    return as_frame(table, levels, True, options, note)


def _is_square(table: pa.Table, decimal: str) -> bool:
    return bool(table.num_columns - _holds_words(table[0], decimal) == len(table))


def _holds_words(column: pa.ChunkedArray, decimal: str) -> bool:
    return bool(2 * as_numbers([column], decimal)[1].sum() > len(column))


def _without_empty(table: pa.Table, note: Note) -> pa.Table:
    """Without the empty rows, and the empty columns that have no name."""
    is_empty = np.ones(len(table), bool)
    for column in table.itercolumns():
        if not (is_empty := is_empty & is_blank(column)).any():
            break
    else:
        note(f"passed over {np.count_nonzero(is_empty):,} empty rows")
        table = table.filter(~is_empty)
    names = table.column_names
    used = [place for place, name in enumerate(names) if name or not is_blank(table[place]).all()]
    return table if len(used) == len(names) else table.select(used)


def _check_header(table: pa.Table, levels: int, decimal: str) -> None:
    """Refuse a header that has a number above each column of numbers."""
    names, sample = table.column_names[levels:], table.slice(0, _SAMPLE)
    if not any(map(is_number, names)):
        return
    # The rows of a matrix have the names of its columns, which may be numbers.
    others = table.column_names[1:]
    if len(others) == len(table) and sorted(_texts(table[0])) == sorted(others):
        return
    values, is_word = as_numbers(sample.columns, decimal)
    if levels and is_word[0].any():  # an empty corner above row names
        return
    values = values[levels:]
    tops = [names[place] for place in np.flatnonzero(np.isfinite(values).mean(axis=1) >= 0.5)]
    # pandas numbers columns that have no names. Beside its index or above fractions, so they are.
    is_counting = names == list(map(str, range(len(names))))
    if is_counting and (levels or (np.modf(values)[0] > 0).any()):
        return
    if tops and all(is_number(top) or top in MISSING for top in tops):
        raise ValueError(
            f"the header was read as {shown(', '.join(names[:6]))}, which looks like data; pass "
            "--header if it is the header, or --no-header if there is none"
        )


def _check_last_row(table: pa.Table, decimal: str) -> None:
    for column in islice(table.itercolumns(), _SAMPLE):
        if re.fullmatch(r"(grand )?(totals?|sum):?", (word := column[-1].as_py()).strip().lower()):
            values = as_numbers(table.columns, decimal)[0]
            if np.isclose(np.nansum(values[:, :-1], axis=1), values[:, -1], 1e-3).any():
                raise ValueError(
                    f"the last row, {shown(word)}, holds the sums of the others; remove it, or "
                    "pass --skip-footer 1"
                )


def as_frame(
    table: pa.Table, levels: int, is_text: bool, options: argparse.Namespace, note: Note
) -> pd.DataFrame:
    """The first `levels` columns hold the row names that a program saved, and are no features."""
    if not table.num_columns:
        raise ValueError(f"{options.input} has no columns")
    labels, columns = table.column_names, table.columns
    spelled = [label or f"column{place}" for place, label in enumerate(labels)]
    # Saved row names give way to a column of the same name.
    names = made_distinct(spelled[levels:] + spelled[:levels])
    names = names[len(names) - levels :] + names[: len(names) - levels]
    if options.id is not None:
        ids = [names.index(resolved([options.id], names, "--id")[0])]
    else:
        ids = list(range(levels or _starts_with_names(table, is_text, options)))
    row_names = _texts(columns[ids[0]]) if ids and _reaches_rows(options) else []
    known = names + row_names
    features = resolved(split_names(options.features, known), known, "--features")
    excluded = set(resolved(split_names(options.exclude, known), known, "--exclude"))

    places = {name: place for place, name in enumerate(names)}
    chosen = [places[name] for name in features if name in places]
    if not chosen:
        chosen = [place for place in range(levels, len(names)) if place not in ids]
    chosen = [place for place in chosen if names[place] not in excluded]
    if not chosen:
        raise ValueError(f"{options.input} has no column left to cluster")
    if saved := [names[place] for place in range(levels) if place not in chosen]:
        note(f"saved row names are not clustered: {', '.join(saved)}")
    is_named = [labels[place] != "" for place in ids]
    index = _index([columns[place] for place in ids], len(table))
    if ids:
        defaults = made_distinct(["id"] * len(ids))
        index.names = np.where(is_named, [labels[place] for place in ids], defaults).tolist()
    table = pa.table([columns[place] for place in chosen], [spelled[place] for place in chosen])
    wanted = set(features).difference(names) or set(row_names)
    if row_names and not all(
        is_kept := [name in wanted and name not in excluded for name in row_names]
    ):
        table, index = table.filter(is_kept), index[is_kept]
    if options.transpose:
        table, index, is_text = _transposed(table, index, is_text, options)
    if options.metric != "precomputed":
        table = _with_distinct_names(table, note)
    if not is_text:
        return table.to_pandas().set_axis(index)
    by_column = [(name, kind) for name, kind in options.kind if name]
    kind_names = resolved([name for name, _ in by_column], table.column_names, "--kind")
    kinds = dict(zip(kind_names, (kind for _, kind in by_column), strict=True))
    return typed(table, options.decimal, kinds, note).set_axis(index)


def _reaches_rows(options: argparse.Namespace) -> bool:
    """Whether the file's rows are features or items, so that options may name them."""
    is_chosen = bool(options.features or options.exclude)
    return is_chosen and (options.transpose or options.metric == "precomputed")


def _starts_with_names(table: pa.Table, is_text: bool, options: argparse.Namespace) -> bool:
    """Whether the first column names the rows of a matrix, although its corner has a name."""
    first, others = table[0], table.column_names[1:]
    if len(others) == len(table) and are_same_names(_texts(first), others):
        return True
    if options.metric != "precomputed" and not options.transpose:
        return False
    if options.metric == "precomputed" and len(others) == len(table) and any(others):
        return True
    return _holds_words(first, options.decimal) if is_text else not _is_numeric(first.type)


def _is_numeric(dtype: pa.DataType) -> bool:
    return bool(pa.types.is_integer(dtype) or pa.types.is_floating(dtype))


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """As its writer would print it."""
    if pa.types.is_temporal(column.type) or pa.types.is_floating(column.type):
        texts = column.to_pandas().astype(str).to_numpy(object)
        column = pa.chunked_array([pa.array(texts, TEXT, np.asarray(column.is_null(True)))])
    try:
        return pc.fill_null(pc.cast(column, TEXT), "")
    except pa.ArrowException:  # bytes, UUIDs and lists
        texts = ("" if item is None else str(item) for item in column.to_pylist())
        return pa.chunked_array([pa.array(texts, TEXT)])


def _texts(column: pa.ChunkedArray) -> list[str]:
    return [text.strip() for text in _as_text(column).to_pylist()]


def _index(ids: Columns, count: int) -> pd.Index:
    levels = [pd.Index(pd.arrays.ArrowExtensionArray(_as_text(column))) for column in ids]
    if len(levels) > 1:
        return pd.MultiIndex.from_arrays(levels)
    return levels[0] if levels else pd.RangeIndex(1, count + 1, name="row")


def _transposed(
    table: pa.Table, index: pd.Index, is_text: bool, options: argparse.Namespace
) -> tuple[pa.Table, pd.Index, bool]:
    """The table, its index, and whether its cells are now text."""
    if isinstance(index, pd.RangeIndex) and options.features is None:
        first = table.select([0])  # which would be clustered as one more row
        frame = typed(first, options.decimal, {}, lambda _: None) if is_text else first.to_pandas()
        refuse_id_names(frame, first.column_names)
    is_text = is_text or not all(map(_is_numeric, table.schema.types))
    columns = [
        _as_text(column) if is_text else pc.cast(column, pa.float64(), safe=False)
        for column in table.columns
    ]
    cells = pa.chunked_array([part for column in columns for part in column.chunks])
    names = [" ".join(name) if isinstance(name, tuple) else str(name) for name in index]
    ids = pd.Index(table.column_names, name="id")
    return table_of_cells(cells, len(table)).rename_columns(names), ids, is_text


def _with_distinct_names(table: pa.Table, note: Note) -> pa.Table:
    names = table.column_names
    distinct = made_distinct(names)
    if changed := [(old, new) for old, new in zip(names, distinct, strict=True) if old != new]:
        old, new = map(shown, changed[0])
        note(f"{len(changed):,} features repeat a name and are renamed, such as {old} to {new}")
        return table.rename_columns(distinct)
    return table
