"""The table of features that is clustered, and the words for its columns and cells."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..._inputs.names import shown, suggestion

Array = NDArray[Any]


@dataclass(frozen=True)
class Table:
    """The features in their own units. Categories are codes, and missing values are NaN."""

    values: Array  # of any real type; or a CSR array
    index: pd.Index
    features: list[Hashable]
    kinds: list[str]
    categories: dict[Hashable, pd.Index]
    columns: Sequence[Hashable] = ()  # all that the user's table has
    blocks: Mapping[Hashable, list[str]] = field(default_factory=dict)  # by column of lists
    is_complete: bool = True  # False if a value may be missing

    def take(self, rows: Array) -> Table:
        return replace(self, values=self.values[rows], index=self.index[rows])

    def by_column(self, values: Mapping[Hashable, str]) -> dict[Hashable, str]:
        """Undo `by_feature` for each column of lists whose features all have the same value."""
        found: dict[Hashable, str] = {}
        for column in self.sources:
            own = {name: values[name] for name in self.blocks.get(column, [column])}
            first, *others = set(own.values())
            found |= own if others else {column: first}
        return found

    @cached_property
    def sources(self) -> list[Hashable]:
        """The columns that the features come from."""
        columns: dict[Hashable, Hashable] = {
            name: column for column, names in self.blocks.items() for name in names
        }
        return list(dict.fromkeys(columns.get(name, name) for name in self.features))

    def place(self, is_bad: Array) -> tuple[str, float]:
        """Name the first flagged cell, and give its value."""
        row, column = np.unravel_index(is_bad.argmax(), is_bad.shape)
        return cell(self.features[column], self.index, int(row)), float(self.values[row, column])


def plain(label: Any) -> Any:
    """Convert a label to a string or an integer, which JSON can hold."""
    label = label.item() if isinstance(label, np.number | np.bool_ | np.str_) else label
    return label if isinstance(label, str | int) else str(label)


def by_feature[Value](
    given: Mapping[Any, Value], blocks: Mapping[Hashable, list[str]]
) -> dict[Hashable, Value]:
    """Spread what is given for a column of lists over its features."""
    whole = {name: given[column] for column in blocks if column in given for name in blocks[column]}
    return {**whole, **{name: value for name, value in given.items() if name not in blocks}}


def cell(feature: Hashable, index: pd.Index, row: int) -> str:
    return f"column {shown(plain(feature))}, row {shown(plain(index[row]))}"


def check_names(names: Iterable[Hashable], known: Collection[Hashable], argument: str) -> None:
    present = set(known)
    for name in names:
        if name not in present:
            raise ValueError(
                f"{argument}= names {shown(plain(name))}, which is not among the columns; "
                + suggestion(name, map(plain, known))
            )


def check_one_of(value: Any, allowed: Collection[str], what: str) -> None:
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{what} cannot be {shown(value)}; {suggestion(value, allowed)}")


def kept(array: Array, source: Any) -> Array:
    """Copy the array against later edits of `source`, unless that is a read-only file."""
    is_fixed = isinstance(source, np.memmap) and not source.flags.writeable
    return array if is_fixed else array.copy()
