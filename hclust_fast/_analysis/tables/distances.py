"""Reads given distances or similarities, in the forms in which people keep them."""

import math
import numbers
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._api.linkage import plan
from ..._distances.checks import FLOAT32_NOISE, BadDistance, are_same_names, may_be_distances
from ..._inputs.arrays import as_real_array, is_frame
from ..._inputs.names import shown
from ..._inputs.sparse import dense_corner, is_hollow, is_sparse
from .forms import as_frame
from .table import Array, Table, cell, check_one_of, kept, plain

# Each takes the one value of a pair whose other direction is blank.
_COMBINE: dict[str, Any] = {
    "mean": lambda one, other: np.fmin(one, other) / 2 + np.fmax(one, other) / 2,
    "min": np.fmin,
    "max": np.fmax,
}


def refuse_square_names(frame: pd.DataFrame, features: Sequence[Hashable]) -> None:
    """Refuse a table whose rows are named after its features, in the index or in a column."""
    if are_same_names(frame.index, features) or _column_of_names(frame, features) is not None:
        raise _may_be_distances()


def refuse_square_values(table: Table) -> None:
    """Refuse values that may be distances or similarities, before scaling disguises them."""
    rows, columns = table.values.shape
    first = int(columns == rows + 1 > 3)  # numbers may name the items
    if is_sparse(table.values):
        is_suspect = rows == columns and (
            is_hollow(table.values) or may_be_distances(dense_corner(table.values))
        )
    else:
        is_suspect = may_be_distances(table.values[:, first:])
    if is_suspect:
        raise _may_be_distances()


def _may_be_distances() -> ValueError:
    return ValueError(
        "the table looks like a distance matrix, or one of similarities; pass metric='precomputed' "
        "if it is one (with similarity= for similarities), or metric='euclidean' if its rows are "
        "observations"
    )


def _column_of_names(frame: pd.DataFrame, features: Sequence[Hashable]) -> int | None:
    """The position of a column that holds the names of the other features."""
    if len(features) - len(frame) not in (0, 1):
        return None
    for place, (name, dtype) in enumerate(frame.dtypes.items()):
        if place == 0 or dtype.kind in "OU":
            others = [feature for feature in features if feature != name]
            if are_same_names(frame.iloc[:, place], others):
                return place
    return None


class Reading(NamedTuple):
    """How a table of distances is to be read."""

    similarity: float | None = None
    symmetrize: str | None = None
    pairs: tuple[Hashable, ...] | None = None  # the columns of the two items and of their value
    absent: float | None = None

    @classmethod
    def checked(cls, similarity: Any, symmetrize: Any, pairs: Any, absent: Any) -> Reading:
        if similarity is not None and not (_is_number(similarity) and math.isfinite(similarity)):
            raise ValueError(
                "similarity= must be the similarity of identical rows, such as 1 or 100, not "
                f"{shown(similarity)}"
            )
        if symmetrize is not None:
            check_one_of(symmetrize, _COMBINE, "symmetrize=")
        if pairs is not None:
            names = tuple(pairs) if pd.api.types.is_list_like(pairs, allow_sets=False) else ()
            if not len(names) == len(set(names)) == 3:
                raise ValueError(
                    "pairs= must name three different columns: the two items, and their value"
                )
            pairs = names
        if absent is not None and not (_is_number(absent) and absent >= 0):
            raise ValueError(
                f"absent= must be a distance of 0 or more, or inf, not {shown(absent)}"
            )
        top, absent = (None if each is None else float(each) for each in (similarity, absent))
        return cls(top, symmetrize, pairs, absent)

    @property
    def is_list(self) -> bool:
        return self.pairs is not None or self.absent is not None


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def table_of_items(index: pd.Index) -> Table:
    return Table(np.empty((len(index), 0)), index, [], [], {})


def read_matrix(table: Any, reading: Reading) -> tuple[Table, Array]:
    """A table of the rows' labels, and their square or condensed distances.

    The core judges the entries as it links them, and `naming_pairs` words what it finds.
    """
    similarity, symmetrize = reading.similarity, reading.symmetrize
    index = None
    if is_frame(table) or isinstance(table, Mapping):
        frame = _aligned(as_frame(table))
        if len(frame) > frame.shape[1]:  # before its text is blamed
            raise _not_square(*frame.shape)
        values, index = numbers_of(frame), frame.index.copy()
    else:
        values = as_real_array(table, "the table")
    if values.ndim == 2 and values.shape[0] != values.shape[1]:
        raise _not_square(*values.shape)
    count = plan(values, metric="precomputed").observations
    whole = table_of_items(pd.RangeIndex(count) if index is None else index)
    is_triangle = values.ndim == 2 and _is_triangle(values)
    has_blank = values.ndim == 2 and np.isnan(values.diagonal()).any()
    if not (is_triangle or has_blank or symmetrize or similarity is not None):
        return whole, kept(values, table)
    distances = np.array(values, np.float32 if values.dtype == np.float32 else float, order="C")
    if values.ndim == 2:
        _complete(distances, is_triangle, similarity, symmetrize)
    elif similarity is not None:
        distances = from_similarities(distances, similarity)
    return whole, distances


def _not_square(rows: int, columns: int) -> ValueError:
    return ValueError(
        f"with metric='precomputed' the table must be square, but it has {rows:,} rows and "
        f"{columns:,} columns; if it lists pairs, name their columns in pairs="
    )


def _aligned(frame: pd.DataFrame) -> pd.DataFrame:
    """With the rows' names as its index, and the columns in their order if they have the same."""
    if frame.shape[1] == len(frame) + 1:
        place = _column_of_names(frame, list(frame.columns))
        frame = frame if place is None else frame.set_index(frame.columns[place])
    rows, columns = ([str(name) for name in names] for names in frame.axes)
    places = {name: place for place, name in enumerate(columns)}
    if rows == columns or len(places) != len(columns) or sorted(rows) != sorted(columns):
        return frame
    return frame.iloc[:, [places[name] for name in rows]]


def numbers_of(frame: pd.DataFrame) -> Array:
    if all(dtype.kind in "fiubmM" for dtype in frame.dtypes):
        return as_real_array(frame, "the table")
    values = np.empty(frame.shape)
    for place, (name, column) in enumerate(frame.items()):
        if column.dtype.kind in "fiub":
            values[:, place] = column.to_numpy(float, na_value=np.nan)
            continue
        for row, value in enumerate(column):
            is_blank = not value.strip() if isinstance(value, str) else pd.isna(value) is True
            try:
                values[row, place] = np.nan if is_blank else float(value)
            except TypeError, ValueError:
                raise TypeError(
                    f"{cell(name, frame.index, row)} holds {shown(plain(value))}, but "
                    "metric='precomputed' needs numbers"
                ) from None
    return values


def _blank_sides(square: Array) -> list[bool]:
    """Whether all is blank or zero below the diagonal, and whether above it."""
    return [
        not any((abs(side[row, :row]) > 0).any() for row in range(len(side)))
        for side in (square, square.T)
    ]


def _is_triangle(square: Array) -> bool:
    """Whether each pair is given in one direction only."""
    sides = _blank_sides(square)
    if sides[0] != sides[1] or square.dtype.kind != "f":
        return sides[0] != sides[1]
    # A triangle whose rows were put in another order still gives each pair once.
    return all(
        (np.isnan(square[row, :row]) | np.isnan(square[:row, row])).all()
        for row in range(len(square))
    )


def _complete(
    square: Array, is_triangle: bool, similarity: float | None, symmetrize: str | None
) -> None:
    """Make full distances in place, a row at a time so that no second matrix is needed."""
    is_lower_blank, is_upper_blank = _blank_sides(square)
    for row in range(len(square)):
        upper, lower = square[row, row + 1 :], square[row + 1 :, row]
        if is_lower_blank != is_upper_blank:  # a zero there is no value
            upper = lower = upper if is_lower_blank else lower
        elif is_triangle:
            upper = lower = np.fmax(upper, lower)
        if similarity is not None:
            is_same = np.isclose(upper, lower, 0, FLOAT32_NOISE * abs(similarity))
            lower = from_similarities(np.where(is_same, upper, lower), similarity)
            upper = from_similarities(upper, similarity)
        if symmetrize:
            upper = lower = _COMBINE[symmetrize](upper, lower)
        square[row, row + 1 :], square[row + 1 :, row] = upper, lower
    diagonal = square.diagonal().copy()
    if similarity is not None and (abs(diagonal) > 0).any():  # all zeros stand for blanks
        diagonal = from_similarities(diagonal, similarity)
        diagonal[abs(diagonal) <= FLOAT32_NOISE * abs(similarity)] = 0
    np.fill_diagonal(square, np.where(np.isnan(diagonal), 0, diagonal))


def from_similarities(values: Array, top: float) -> Array:
    distances: Array = float(top) - values
    distances[(distances < 0) & (distances >= -FLOAT32_NOISE * abs(top))] = 0
    return distances


@contextmanager
def naming_pairs(index: pd.Index, reading: Reading) -> Iterator[None]:
    """Word a bad distance by its rows' labels, with the argument that settles it."""
    try:
        yield
    except BadDistance as fault:
        similarity = reading.similarity
        one, other = (shown(plain(index[row])) for row in fault.pair)
        what = "distance" if similarity is None else "similarity"
        given = [value if similarity is None else similarity - value for value in fault.values]
        first, *second = ("missing" if math.isnan(value) else f"{value:.12g}" for value in given)
        if second and reading.is_list:
            text = (
                f"the {what} of {one} and {other} is listed as {first} and as {second[0]}; pass "
                "symmetrize='mean', 'min' or 'max'"
            )
        elif second:
            text = (
                f"the table is not symmetric: the {what} from {one} to {other} is {first}, but the "
                f"other way it is {second[0]}; pass symmetrize='mean', 'min' or 'max'"
            )
        elif fault.pair[0] == fault.pair[1]:
            text = f"the {what} of {one} to itself is {first}, not {similarity or 0:g}; " + (
                f"if the table holds similarities, pass similarity={first}"
                if similarity is None
                else "similarity= must be the similarity of identical rows"
            )
        elif not fault.values[0] < 0:
            what = what if math.isnan(fault.values[0]) else "distance"
            text = f"the {what} of {one} and {other} is {fault.cause}"
        elif similarity is None:
            text = (
                f"the distance of {one} and {other} is {fault.cause}; if the table holds "
                "similarities, pass the highest possible one as similarity="
            )
        else:
            text = f"the similarity of {one} and {other} is {first}, above similarity={similarity}"
        raise ValueError(text) from None
