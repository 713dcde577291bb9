"""Turns the columns of a file into a frame: the rows' names as its index, and the features."""

import argparse
import re
import shlex
from itertools import islice, takewhile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .._analysis.tables import forms
from .._analysis.tables.ids import id_refusal, refuse_id_names
from .._distances.checks import are_same_names
from .._inputs.arrays import Array
from .._inputs.names import shown
from .cells import TEXT, as_numbers, is_blank, table_of_cells, typed
from .columns import listed, made_distinct, resolved
from .header import MISSING, Note, is_number

Columns = list[pa.ChunkedArray]

_SAMPLE = 100  # rows that show whether a column holds numbers
_RESPELLED = re.compile(r"^X(?=[\W\d_])|\W")  # what R adds to or changes in a column's name


def from_cells(table: pa.Table, options: argparse.Namespace, note: Note) -> pd.DataFrame:
    """For the cells of a text file or a sheet. A column with no name has the name ''."""
    names, numbers = table.column_names, np.arange(1, len(table) + 1)
    # In a triangle of distances without row names, the first or the last item has no cell at all.
    is_matrix = options.metric == "precomputed"
    if not (is_matrix and (all(names) or not any(names)) and _is_square(table, options.decimal)):
        table, numbers = without_empty(table, numbers, note)
        names = table.column_names
    if not len(table):
        raise ValueError(f"{options.input} has no rows of data")
    levels = len(list(takewhile("".__eq__, names))) if any(names) else 0
    if options.header is None:
        _check_header(table, levels, options.decimal)
    _check_last_row(table, options.decimal)
    return as_frame(table, levels, numbers, options, note)


def _is_square(table: pa.Table, decimal: str) -> bool:
    return bool(table.num_columns - _holds_words(table[0], decimal) == len(table))


def _holds_words(column: pa.ChunkedArray, decimal: str) -> bool:
    return bool(2 * as_numbers([column], decimal)[1].sum() > len(column))


def without_empty(table: pa.Table, numbers: Array, note: Note) -> tuple[pa.Table, Array]:
    """Drop the empty rows with their numbers, and the empty columns that have no name."""
    is_empty = np.ones(len(table), bool)
    for column in table.itercolumns():
        if not (is_empty := is_empty & is_blank(column)).any():
            break
    if is_empty.any():
        count, first = int(is_empty.sum()), numbers[is_empty.argmax()]
        note(
            f"passed over row {first:,}, which is empty" + f", and {count - 1:,} more" * (count > 1)
        )
        table, numbers = table.filter(~is_empty), numbers[~is_empty]
    names = table.column_names
    used = [place for place, name in enumerate(names) if name or not is_blank(table[place]).all()]
    return table if len(used) == len(names) else table.select(used), numbers


def _check_header(table: pa.Table, levels: int, decimal: str) -> None:
    """Refuse a header that has a number or a missing value above each column of numbers."""
    names, sample = table.column_names[levels:], table.slice(0, _SAMPLE)
    if not any(is_number(name) or name in MISSING for name in names):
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
    table: pa.Table, levels: int, numbers: Array | None, options: argparse.Namespace, note: Note
) -> pd.DataFrame:
    """The first `levels` columns hold the row names that a program saved, and are no features.

    Cells of text come with the `numbers` of their rows, and typed columns with None.
    """
    if not table.num_columns:
        raise ValueError(f"{options.input} has no columns")
    is_text, is_matrix = numbers is not None, options.metric == "precomputed"
    labels, columns = table.column_names, table.columns
    spelled = [label or f"column{place}" for place, label in enumerate(labels)]
    lead = levels or int(options.id is None and _starts_with_names(table, is_text, options))
    # Row names give way to a column of the same name.
    names = made_distinct(spelled[lead:] + spelled[:lead])
    names = names[len(names) - lead :] + names[: len(names) - lead]
    ids = list(range(lead))
    if options.id is not None:
        ids = [names.index(resolved([options.id], names, "--id")[0])]
    elif lead > levels and options.transpose:
        note(f"column {shown(names[0])} names the features; --id picks another")
    index = _index([columns[place] for place in ids], [labels[place] for place in ids])
    if index is None:
        is_whole = numbers is None or numbers[-1] == len(table)
        index = pd.Index(range(1, len(table) + 1) if is_whole else numbers, name="row")
    rest = [place for place in range(lead, len(names)) if place not in ids]
    reaches_rows = is_matrix or (options.transpose and (options.features or options.exclude))
    rows = _texts(columns[ids[0]]) if ids and reaches_rows else []
    if is_matrix and ids:
        for place, name in zip(rest, _as_rows([spelled[p] for p in rest], rows), strict=True):
            names[place] = spelled[place] = name
    elif is_matrix and len(rest) >= len(table):  # the rows are in the order of the columns
        rows = names[: len(table)]
        index = pd.Index(labels[: len(table)], name="id") if all(labels) else index

    chosen, is_kept = _choose(names, rest, rows, options)
    if saved := [names[place] for place in range(levels) if place not in chosen]:
        note(f"saved row names are not clustered: {', '.join(saved)}")
    table = pa.table([columns[place] for place in chosen], [spelled[place] for place in chosen])
    if not all(is_kept):
        table, index = table.filter(is_kept), index[is_kept]
    if options.transpose:
        table, index, is_text = _transposed(table, index, is_text)
        if not is_matrix and set(options.features or ()).issubset(rows):
            _check_samples(table, index, is_text, not ids and chosen[0] == 0, options.decimal)
    if not is_matrix:
        table = _with_distinct_names(table, note)
    if not is_text:
        return forms.as_frame(table).set_axis(index)
    by_column = {name: kind for name, kind in options.kind if name}
    kinds = zip(resolved(by_column, table.column_names, "--kind"), by_column.values(), strict=True)
    return typed(table, options.decimal, dict(kinds), is_matrix, note).set_axis(index)


def _choose(
    names: list[str], default: list[int], rows: list[str], options: argparse.Namespace
) -> tuple[list[int], list[bool]]:
    """The places of the columns that --features and --exclude leave, and which `rows` they do."""
    features = listed(options.features, names + rows, "--features")
    excluded = set(listed(options.exclude, names + rows, "--exclude"))
    places = {name: place for place, name in enumerate(names)}
    chosen = [places[name] for name in features if name in places] or default
    chosen = [place for place in chosen if names[place] not in excluded]
    wanted = set(features).difference(names) or set(rows)
    if options.metric == "precomputed" and features:  # the columns keep the rows' order
        chosen, wanted = sorted(chosen), set(features)
    is_kept = [name in wanted and name not in excluded for name in rows]
    if not chosen or (rows and not any(is_kept)):
        raise ValueError(f"{options.input} has no {'row' if chosen else 'column'} left to cluster")
    return chosen, is_kept


def _as_rows(columns: list[str], rows: list[str]) -> list[str]:
    """Name a matrix's columns as its rows, undoing R's respelling; by position if none match."""
    known, by_letters = set(rows), {_RESPELLED.sub("", row): row for row in rows}
    names = [n if n in known else by_letters.get(_RESPELLED.sub("", n), n) for n in columns]
    return rows if len(rows) == len(names) and known.isdisjoint(names) else names


def _starts_with_names(table: pa.Table, is_text: bool, options: argparse.Namespace) -> bool:
    """Whether the first column names the rows of a matrix, although its corner has a name."""
    first, others = table[0], table.column_names[1:]
    if len(others) == len(table) and are_same_names(_texts(first), others):
        return True
    if options.metric != "precomputed" and not options.transpose:
        return False
    is_matrix = options.metric == "precomputed" and len(others) == len(table) and any(others)
    # With a blank last column, it may be a triangle whose empty first row is gone.
    if is_matrix and all(_texts(first)) and any(_texts(table[-1])):
        return True
    return _holds_words(first, options.decimal) if is_text else not _is_numeric(first.type)


def _is_numeric(dtype: pa.DataType) -> bool:
    return bool(pa.types.is_integer(dtype) or pa.types.is_floating(dtype))


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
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
    return [text.strip() for text in as_text(column).to_pylist()]


def _index(ids: Columns, labels: list[str]) -> pd.Index | None:
    levels = [
        pd.Index(pd.arrays.ArrowExtensionArray(as_text(column)), name=label or default)
        for column, label, default in zip(
            ids, labels, made_distinct(["id"] * len(ids)), strict=True
        )
    ]
    return pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else next(iter(levels), None)


def _transposed(table: pa.Table, index: pd.Index, is_text: bool) -> tuple[pa.Table, pd.Index, bool]:
    """The table, its index, and whether its cells are now text."""
    is_text = is_text or not all(map(_is_numeric, table.schema.types))
    columns = [
        as_text(column) if is_text else pc.cast(column, pa.float64(), safe=False)
        for column in table.columns
    ]
    cells = pa.chunked_array([part for column in columns for part in column.chunks])
    names = [" ".join(name) if isinstance(name, tuple) else str(name) for name in index]
    ids = pd.Index(table.column_names, name="id")
    return table_of_cells(cells, len(table)).rename_columns(names), ids, is_text


def _check_samples(
    table: pa.Table, samples: pd.Index, is_text: bool, may_lead: bool, decimal: str
) -> None:
    """Refuse a column of the file that describes the features. The table is already transposed."""
    columns = list(islice(table.itercolumns(), 20))
    if is_text:
        values, is_word = as_numbers(columns, decimal)
        is_prose = is_word.any(axis=0) & np.isnan(values).all(axis=0)
        if is_prose.any() and not is_word.any(axis=0).all():
            name = samples[is_prose.argmax()]
            raise ValueError(f"column {shown(name)} holds text; pass --exclude {shlex.quote(name)}")
    else:
        values = np.array([np.asarray(column) for column in columns])
    # Names that differ in their digits only, such as id_1 and id_2, are those of samples.
    is_odd = ~samples.str.replace(r"\d+", "", regex=True).duplicated(keep=False)
    refuse_id_names(pd.DataFrame(values[:, is_odd], columns=samples[is_odd]), samples[is_odd])
    if may_lead and is_odd[0] and (values[:, 0] == np.rint(values[:, 0])).all():
        raise id_refusal(samples[0], "comes first and holds whole numbers, like an id")


def _with_distinct_names(table: pa.Table, note: Note) -> pa.Table:
    names = table.column_names
    distinct = made_distinct(names)
    if changed := [(old, new) for old, new in zip(names, distinct, strict=True) if old != new]:
        old, new = map(shown, changed[0])
        note(f"{len(changed):,} features repeat a name and are renamed, such as {old} to {new}")
        return table.rename_columns(distinct)
    return table
