"""Reads new rows as the rows of a fitted table were read."""

import numbers
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..._inputs.list_columns import holds_lists
from ..._inputs.names import shown
from ..._inputs.sparse import is_sparse
from .features import read_table, with_checked_values
from .forms import as_rows
from .table import Table, plain


def read_new_rows(given: Any, known: Table, is_mixed: bool) -> Table:
    """Without names, the rows have the table's columns or just its features."""
    rows = as_rows(_as_table(given, known))
    is_frame = isinstance(rows, pd.DataFrame)
    if not is_frame or (isinstance(rows.columns, pd.RangeIndex) and not hasattr(given, "keys")):
        names = _implied_names(rows.shape[1], known, is_frame and holds_lists(rows[0]))
        if not is_frame and (is_sparse(rows) or not is_mixed):
            if names != known.features:
                places = {name: place for place, name in enumerate(names)}
                rows = rows[:, [places[name] for name in known.features]]
            return with_checked_values(
                replace(known, values=rows, index=pd.RangeIndex(rows.shape[0]))
            )
        rows = pd.DataFrame(rows).set_axis(names, axis=1)
    has_lists = any(column in rows.columns for column in known.blocks)
    kinds = dict(zip(known.features, known.kinds, strict=True)) if is_mixed else None
    new = read_table(rows, known.sources if has_lists else known.features, kinds, known)
    if new.features != known.features:
        for name in known.sources:
            widths = [len(each.blocks.get(name, [name])) for each in (new, known)]
            if new.blocks.get(name) != known.blocks.get(name):
                raise ValueError(
                    f"column {shown(plain(name))} has {widths[0]:,} values in a new row, but had "
                    f"{widths[1]:,}"
                )
    return new


def _as_table(rows: Any, known: Table) -> Any:
    """Make a table of one row, or of the values of the only column."""
    if isinstance(rows, pd.Series) and set(known.sources) <= set(rows.index):
        return rows.to_frame().T.infer_objects()
    is_one_number = len(known.columns) == len(known.features) == 1
    if isinstance(rows, list) and rows and isinstance(rows[0], numbers.Real):
        return rows if is_one_number else [rows] if known.categories else np.array([rows])
    if isinstance(rows, np.ndarray) and rows.ndim == 1 and not holds_lists(rows):
        return rows[:, None] if is_one_number else rows[None]
    return rows.reshape(1, -1) if is_sparse(rows) and rows.ndim == 1 else rows


def _implied_names(width: int, known: Table, has_lists: bool) -> list[Hashable]:
    choices = [known.columns, known.features]
    if known.blocks:
        choices = [known.sources] if has_lists else [known.features]
    fitting = [list(names) for names in choices if len(names) == width]
    if not fitting:
        raise ValueError(f"new rows need {len(choices[-1])} columns, not {width}")
    if fitting[0] != fitting[-1] and fitting[0] != list(range(width)):
        raise ValueError("the features are not in the table's order, so new rows need column names")
    return fitting[0]
