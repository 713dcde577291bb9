"""Refuses a column that names the rows, where it would be clustered as a feature."""

import re
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from ..._inputs.names import shown
from .table import Table, plain

_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])(?!Ds\b)")
# Without a break, only the word before it tells "userid" from "lipid".
_ID_WORD = re.compile(
    "identifier|uu?id|guid|(account|case|cell|client|cust|customer|device|doc|emp|employee|event|"
    "gene|item|member|movie|obj|object|order|participant|passenger|patient|person|player|product|"
    "record|respondent|row|sample|seq|session|site|station|store|student|subj|subject|tax|"
    "transaction|user)?ids?"
)
_SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|index|level_0|__index_level_\d+__", re.IGNORECASE)
_UNNAMED = re.compile(r"(column_?)?\d+")
_COUNTS_FROM = 5  # rows; fewer can be consecutive by chance


def refuse_id_names(frame: pd.DataFrame, features: Sequence[Hashable]) -> None:
    """Refuse a feature that is named like an id, unless it holds fractions or booleans."""
    wanted = set(features)
    for place, name in enumerate(frame.columns):
        if name in wanted and _is_id_name(name) and not _is_measured(frame.iloc[:, place]):
            raise _refusal(name, "looks like an id")


def refuse_row_counts(table: Table) -> None:
    """Refuse a named feature that goes up by 1 from row to row, from 0, 1, 101 or the like."""
    values = table.values
    if len(values) < _COUNTS_FROM or values.shape[1] == 1:
        return
    for place in np.flatnonzero(np.isin(values[0] % 100, (0, 1)) & (values[1] == values[0] + 1)):
        name = table.features[place]
        is_named = isinstance(name, str) and not _UNNAMED.fullmatch(name)
        if is_named and name not in table.categories and (np.diff(values[:, place]) == 1).all():
            raise _refusal(name, "only counts the rows, like an id")


def _is_id_name(name: Hashable) -> bool:
    if not isinstance(name, str):
        return False
    if _SAVED_INDEX.fullmatch(name):
        return True
    return "id" in name.lower() and any(
        _ID_WORD.fullmatch(word.lower()) for word in _WORD_BREAK.split(name)
    )


def _is_measured(column: pd.Series) -> bool:
    if pd.api.types.is_float_dtype(column):
        numbers = column.dropna().to_numpy(float)
        return bool((numbers != np.rint(numbers)).any())
    return bool(pd.api.types.is_bool_dtype(column))


def _refusal(name: Hashable, cause: str) -> ValueError:
    return ValueError(
        f"column {shown(plain(name))} {cause}; name the rows by it with set_index, leave it out "
        "with exclude=, or list the columns to cluster in features="
    )
