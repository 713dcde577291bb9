"""Refuses a column that names the rows, where it would be clustered as a feature."""

import re
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from ..._inputs.list_columns import as_block, holds_lists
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
            raise id_refusal(name, "looks like an id")


def refuse_row_counts(table: Table) -> None:
    """Refuse a first column that counts up from 0, 1, 101 or the like, unless rows have names."""
    name, index = table.columns[0], table.index
    if len(index) < _COUNTS_FROM or len(table.features) == 1 or table.features[0] != name:
        return
    is_named = isinstance(name, str) and not _UNNAMED.fullmatch(name)
    if is_named and name not in table.categories and _is_numbering(index):
        column = table.values[:, 0].astype(np.float64)
        if column[0] % 100 in (0, 1) and (np.diff(column) == 1).all():
            raise id_refusal(name, "only counts the rows, like an id")


def _is_numbering(index: pd.Index) -> bool:
    """Whether the index is pandas' default, or the numbers that the command gives to rows."""
    if index.name == "row":
        return bool(pd.api.types.is_integer_dtype(index))
    return index.name is None and bool(index.equals(pd.RangeIndex(len(index))))


def _is_id_name(name: Hashable) -> bool:
    if not isinstance(name, str):
        return False
    if _SAVED_INDEX.fullmatch(name):
        return True
    return "id" in name.lower() and any(
        _ID_WORD.fullmatch(word.lower()) for word in _WORD_BREAK.split(name)
    )


def _is_measured(column: pd.Series) -> bool:
    if holds_lists(column):  # such as user_id_embedding; but token_ids are whole numbers
        return as_block(column, f"column {shown(plain(column.name))}").dtype.kind not in "iu"
    if pd.api.types.is_float_dtype(column):
        numbers = column.dropna().to_numpy(float)
        return bool((numbers != np.rint(numbers)).any())
    return bool(pd.api.types.is_bool_dtype(column))


def id_refusal(name: Hashable, cause: str) -> ValueError:
    return ValueError(
        f"column {shown(plain(name))} {cause}; name the rows by it with set_index, leave it out "
        "with exclude=, or list the columns to cluster in features="
    )
