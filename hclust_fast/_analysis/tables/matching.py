"""Matches the rows of another table, such as annotations, to the leaves of a tree."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..._inputs.names import shown
from .forms import as_frame
from .table import Array, plain


def matched(
    given: Any, index: pd.Index, is_kept: Array, argument: str
) -> tuple[pd.DataFrame, Array]:
    """Read a table, and find the row in it of each kept entry of `index`; -1 if it has none.

    What has no index of its own is matched by position, with or without the entries not kept.
    """
    if isinstance(given, pd.Series) and given.name is None:
        given = given.rename("annotation")
    elif isinstance(given, list | np.ndarray) and np.ndim(given) == 1:
        given = {"annotation": given}
    parts = given.values() if isinstance(given, Mapping) else [given]
    has_index = any(isinstance(part, pd.DataFrame | pd.Series) for part in parts)
    try:
        frame = as_frame(given)
    except TypeError, ValueError:
        raise TypeError(
            f"{argument} must be a table with a column for each thing to show, not {shown(given)}"
        ) from None
    if has_index:
        if frame.index.equals(index):
            return frame, np.flatnonzero(is_kept)
        return frame, positions(frame.index, index[is_kept], argument)
    if len(frame) == np.count_nonzero(is_kept):
        return frame, np.arange(len(frame))
    if len(frame) != len(index):
        raise ValueError(
            f"{argument} has no index, so it needs {len(index):,} rows, not {len(frame):,}"
        )
    return frame, np.flatnonzero(is_kept)


def positions(among: pd.Index, wanted: pd.Index, argument: str) -> Array:
    """Find each wanted label, or give -1. Where none is found, 7 may stand for "7"."""
    if among.equals(wanted):
        return np.arange(len(among))
    if not among.is_unique:
        raise ValueError(f"{argument} has {shown(plain(among[among.duplicated()][0]))} twice")
    found: Array = among.get_indexer(wanted)
    if (found < 0).all() and (texts := among.map(str)).is_unique:
        found = texts.get_indexer(wanted.map(str))
    if (found < 0).all():
        has = f"starts with {shown(plain(among[0]))}" if len(among) else "is empty"
        raise ValueError(
            f"{argument} goes by name, but has none such as {shown(plain(wanted[0]))}; it {has}"
        )
    return found


def annotations_of(given: Any, index: pd.Index, is_kept: Array, argument: str) -> pd.DataFrame:
    """Give a row for each leaf, which is missing where the annotations have none."""
    if given is None:
        return pd.DataFrame()
    frame, rows = matched(given, index, is_kept, argument)
    return frame.reset_index(drop=True).reindex(rows)


def check_found(found: Array, wanted: pd.Index, argument: str, what: str) -> Array:
    if (found < 0).any():
        raise ValueError(f"{argument} lacks the {what} {shown(plain(wanted[found.argmin()]))}")
    return found
