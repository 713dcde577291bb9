"""What a heat map shows: its two sides, and the values between them."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..column_tree import column_fit
from ..fitted import Cut, Fit
from ..frames import categories_of, clustered_values
from ..row_scaling import scaled_rows
from ..space import Form, Space, distances_between
from ..tables.matching import annotations_of, check_found, matched, positions
from ..tables.table import Array
from ..tables.text import as_index
from .pixels import Block, by_lines
from .side import Side
from .tracks import Palette, Track, by_text

Clustered = Fit | Cut

_ROW_UNITS = {
    "center": "difference from the row's mean", "zscore": "row z-score",
    "unit": "value, in rows of length 1", "total": "share of the row's total",
    "hellinger": "Hellinger-transformed value",
}  # fmt: skip
_COLUMN_UNITS = {
    "center": "difference from the column's mean", "zscore": "column z-score",
    "range": "share of the column's range", "robust": "robust column z-score",
}  # fmt: skip


@dataclass(frozen=True)
class Contents:
    rows: Side
    columns: Side
    row_tracks: list[Track]
    column_tracks: list[Track]
    cells: Array  # by the lines of the sides
    unit: str
    are_distances: bool
    remark: str  # on the columns, if they are not what would be expected


class _Source(NamedTuple):
    block: Block
    columns: pd.Index
    unit: str
    is_shown: Array  # by column; nominal features are not


def contents(
    rows: Clustered,
    columns: Any = None,
    values: Any = None,
    row_annotations: Any = None,
    column_annotations: Any = None,
    annotation_colors: Any = None,
) -> Contents:
    """Check the arguments of `Tree.heatmap` that say what is drawn, and gather it."""
    fit, side, remark = rows.fit if isinstance(rows, Cut) else rows, _side(rows), ""
    columns = _unwrapped(columns)
    are_distances = fit.space.form is Form.MATRIX and values is None
    source = _clustered(fit.space) if values is None else _given(values, fit, columns)
    if columns is None or columns is True:
        columns, remark = (rows, "") if are_distances else _own_columns(fit.space)
    if not source.is_shown.any():
        source, columns = source._replace(unit=""), False
    if isinstance(columns, bool):
        across, places = Side(source.columns[source.is_shown]), np.flatnonzero(source.is_shown)
    else:
        across = side if columns is rows else _side(columns)
        places = positions(source.columns, across.names, "the table")
        check_found(places, across.names, "the table", "column")
        if len(places) < source.is_shown.sum():
            remark = f"{len(places):,} of {source.is_shown.sum():,} columns"
    cells = np.empty((len(side.lines), 0))
    if len(across):
        cells = by_lines(lambda down, some: source.block(down, places[some]), side, across)

    palette = Palette(annotation_colors)
    beside = annotations_of(row_annotations, fit.whole.index, fit.is_kept, "row_annotations")
    above = annotations_of(
        column_annotations, source.columns, np.ones(len(source.columns), bool), "column_annotations"
    )
    column_tracks = _tracks(across, above.iloc[places] if len(above) else above, palette, [])
    row_tracks = _tracks(side, beside, palette, _nominal(fit.space) if values is None else [])
    palette.check_used()
    return Contents(
        side, across, row_tracks, column_tracks, cells, source.unit, are_distances, remark
    )


def _unwrapped(columns: Any) -> Clustered | bool | None:
    """Take the data out of a `Tree` or `Groups`, whose modules import this one."""
    found = getattr(columns, "_cut", None) or getattr(columns, "_fit", columns)
    if not isinstance(found, Fit | Cut | bool | None):
        raise TypeError(
            f"columns must be a Tree, Groups or False, not {type(columns).__name__}; to choose "
            "columns, pass values="
        )
    return found


def _side(clustered: Clustered) -> Side:
    if isinstance(clustered, Cut):
        return Side(clustered.fit.space.table.index, clustered.fit, clustered.labels)
    return Side(clustered.space.table.index, clustered)


def _tracks(
    side: Side, frame: pd.DataFrame, palette: Palette, features: list[tuple[Any, Any]]
) -> list[Track]:
    """Clusters that are too many for gaps between them are a track as well."""
    own = [(name, column) for name, column in features if name not in frame.columns]
    if side.labels is not None and not side.has_blocks and np.ptp(side.labels):
        own.insert(0, ("cluster", pd.Categorical(side.labels)))
    tracks = [palette.track(name, pd.Series(column)) for name, column in own]
    return tracks + palette.tracks(frame)


def _nominal(space: Space) -> list[tuple[Any, Any]]:
    places = [place for place, kind in enumerate(space.table.kinds) if kind == "nominal"]
    found = categories_of(space, places).items()
    return [
        (
            space.table.features[place],
            column.reorder_categories(column.categories[by_text(column.categories)]),
        )
        for place, column in found
    ]


def _own_columns(space: Space) -> tuple[Fit | bool, str]:
    if space.form is not Form.TABLE or set(space.table.kinds) == {"nominal"}:
        return False, ""
    try:
        return column_fit(space), ""
    except ValueError:  # such as a constant column under correlation
        return False, f"columns in the table's order, as {space.choices.traits.name} fails on them"


def _clustered(space: Space) -> _Source:
    """Where a metric ignores the level or the length of a row, so does the picture."""
    space.refuse("a heatmap", Form.PACKED, Form.SPARSE, Form.PAIRS)
    choices, traits, table = space.choices, space.choices.traits, space.table
    if space.form is Form.MATRIX:
        block = partial(_among_given, space)
        return _Source(block, table.index, "distance", np.ones(len(space), bool))
    values, how = clustered_values(space), None
    if traits.centres_rows or traits.ranks_rows:
        how = "zscore"
    elif traits.normalises_rows:
        how = "unit"
    scales, transforms = set(choices.scales), set(choices.transforms)
    if how or (scales == {"none"} and choices.row_scale):
        unit = _ROW_UNITS[how or str(choices.row_scale)]
    elif traits.is_mixed or scales != {"none"}:
        only = "range" if traits.is_mixed else scales.pop() if len(scales) == 1 else ""
        unit = _COLUMN_UNITS.get(only, "scaled value")
    else:
        unit = "transformed value" if len(transforms) > 1 else f"{transforms.pop()} value"

    def of_values(rows: Array, columns: Array) -> Array:
        return (scaled_rows(values[rows], how) if how else values[rows])[:, columns]

    is_shown = np.array(table.kinds) != "nominal"
    return _Source(of_values, as_index(table.features), unit.removeprefix("none "), is_shown)


def _among_given(space: Space, rows: Array, columns: Array) -> Array:
    if space.rows is not None:
        rows, columns = space.rows[rows], space.rows[columns]
    return distances_between(space.distances, rows, columns)


def _given(given: Any, fit: Fit, columns: Clustered | bool | None) -> _Source:
    """Read the columns of `values` that the tree of the columns has, or without one all."""
    frame, rows = matched(given, fit.whole.index, fit.is_kept, "values")
    check_found(rows, fit.space.table.index, "values", "row")
    table = fit.space.table
    if isinstance(given, np.ndarray | list) and frame.shape[1] == len(table.features):
        frame = frame.set_axis(as_index(table.features), axis=1)
    wanted = frame.columns
    if isinstance(columns, Fit | Cut):
        wanted = _side(columns).names
    elif columns is not False and fit.space.form is Form.TABLE:
        wanted = as_index(table.features)[np.array(table.kinds) != "nominal"]
    try:
        places = check_found(positions(frame.columns, wanted, "values"), wanted, "values", "column")
    except ValueError as error:
        raise ValueError(f"{error}; to draw other columns, pass columns=False") from None
    for name, dtype in frame.dtypes.iloc[places].items():
        if not pd.api.types.is_numeric_dtype(dtype):
            raise TypeError(f"values must be numbers, but its column {name!r} holds {dtype}")
    chosen = frame.iloc[:, places].set_axis(range(len(places)), axis=1).astype(np.float64)
    if np.isinf(values := chosen.to_numpy()).any():
        raise ValueError(
            f"values is infinite in column {wanted[np.isinf(values).any(axis=0)][0]!r}"
        )
    return _Source(
        lambda down, some: values[np.ix_(rows[down], some)],
        wanted,
        "value",
        np.ones(len(wanted), bool),
    )
