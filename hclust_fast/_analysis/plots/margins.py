"""The margins of one side of a heat map: tracks, clusters and branches before it, names after."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..._inputs.names import shown
from ..._runtime.extras import needs_extra
from ..tables.table import Array, plain
from .branches import Orientation, ceiling_of, draw_branches, set_limits
from .canvas import (
    FONT,
    INK,
    LEAST_FONT,
    LITERAL,
    font_for,
    inches_of,
    name_ticks,
    room_for,
    short,
    spread,
    width_of,
    wrapped,
)
from .pixels import Cells, means, middles
from .side import Side
from .tracks import Track

with needs_extra("analysis", "matplotlib"):
    from matplotlib.axes import Axes
    from matplotlib.collections import LineCollection
    from matplotlib.figure import Figure

# Inches
_TRACK, _BETWEEN, _BAND, _LEADER, _LINE = 0.13, 0.025, 0.16, 0.22, 0.15
_ROW_BRANCHES, _COLUMN_BRANCHES = 1.0, 0.65
_MOST_CHOSEN = 1000
_ONE = Side(pd.RangeIndex(1))


@dataclass(frozen=True)
class Sheet:
    """A figure, measured in inches to the right of and below the first cell."""

    figure: Figure
    size: Array
    origin: tuple[float, float]
    body: tuple[float, float]

    def axes(self, label: str, left: float, top: float, width: float, height: float) -> Axes:
        """Add an Axes with no frame and no ticks."""
        corner = np.add(self.origin, (left, top + height)) / self.size
        width, height = np.divide((width, height), self.size)
        return self.figure.add_axes(
            (corner[0], 1 - corner[1], width, height),
            label=label,
            frameon=False,
            xticks=[],
            yticks=[],
        )


class Margins:
    """Those of the rows or, if it `is_above`, of the columns. Lengths are in inches."""

    def __init__(
        self, side: Side, tracks: list[Track], is_above: bool, labels: Any, argument: str
    ) -> None:
        self.side, self._tracks, self._is_above = side, tracks, is_above
        self._facing: Orientation = "top" if is_above else "left"
        self.chosen = _chosen(side, labels, argument) if len(side) else pd.Series()
        self._branches = _COLUMN_BRANCHES if is_above else _ROW_BRANCHES
        self._branches *= side.fit is not None and len(side) > 1

    @property
    def before(self) -> float:
        strips = len(self._tracks) * (_TRACK + _BETWEEN)
        return 2 * _BETWEEN + strips + self.side.has_blocks * (_BAND + _BETWEEN) + self._branches

    @property
    def track_names(self) -> float:
        """The room that the tracks' names take beyond the end of this side."""
        return width_of(track.name for track in self._tracks) + 0.05

    def after(self, inches: float, caption: str) -> float:
        """Give the room for the names and the caption, along a side of that length."""
        texts, size, rotation = self._names(inches)
        is_level = self._is_above and not rotation
        room = (_LINE if is_level else width_of(texts, size)) + 0.05 if len(texts) else 0
        room += _LEADER * bool(self.chosen is not None and len(texts))
        return room + _LINE * len(wrapped(caption, inches).splitlines()) + 0.05 * bool(caption)

    def _names(self, inches: float) -> tuple[pd.Series, float, int]:
        """Give the texts by leaf, their size and their rotation."""
        side, rotation = self.side, 90 * self._is_above
        if self.chosen is not None:
            return self.chosen, font_for(len(self.chosen) or 1, inches) or LEAST_FONT, rotation
        if not (size := font_for(side.extent, inches)):
            return pd.Series(), FONT, rotation
        texts = pd.Series([short(name) for name in side.names[side.order]], side.order, object)
        return texts, size, 0 if width_of(texts) + 0.08 < inches / side.extent else rotation

    def draw(self, sheet: Sheet, cells: Axes, caption: str) -> None:
        side, inches, used = self.side, sheet.body[not self._is_above], _BETWEEN
        what = "column" if self._is_above else "row"

        def strip(label: str, thickness: float) -> Axes:
            nonlocal used
            used += thickness + _BETWEEN
            box = (0, -used, inches, thickness) if self._is_above else (-used, 0, thickness, inches)
            return sheet.axes(f"{what} {label}", *box)

        for track in self._tracks[::-1]:
            self._draw_track(strip(f"track {track.name}", _TRACK), track)
        if side.has_blocks:
            self._draw_clusters(strip("clusters", _BAND), inches)
        if self._branches:
            self._draw_tree(strip("tree", self._branches - _BETWEEN), inches)
        self._draw_names(cells, inches, caption)

    def _draw_track(self, ax: Axes, track: Track) -> None:
        values, lines = track.values[self.side.order, None], self.side.lines
        values = (
            means(values, lines, np.zeros(1, int)) if track.is_numeric else middles(values, lines)
        )
        if self._is_above:
            Cells(ax, values.T, (_ONE, self.side), track.paint, track.is_numeric)
            ax.yaxis.tick_right()
            name_ticks(ax.yaxis, [0.5], [track.name], FONT)
        else:
            Cells(ax, values, (self.side, _ONE), track.paint, track.is_numeric)
            name_ticks(ax.xaxis, [0.5], [track.name], FONT, 90)

    def _draw_clusters(self, ax: Axes, inches: float) -> None:
        """Number the blocks. The number of a thin one makes its neighbours' move aside."""
        side = self.side
        assert side.labels is not None
        labels = side.labels[side.order[side.breaks[:-1]]]
        blocks, texts = side.blocks[labels >= 0], [str(label) for label in labels[labels >= 0]]
        needed = width_of(texts) + 0.03 if self._is_above else room_for(1, FONT)
        shrink = min(inches / (needed * len(texts)), 1)
        places = spread(blocks.mean(axis=1), shrink * needed * side.extent / inches, side.extent)
        span = ax.axvspan if self._is_above else ax.axhspan
        for (start, stop), place, text in zip(blocks, places, texts, strict=True):
            span(start, stop, facecolor="#e2e2e2", linewidth=0)
            x, y = (place, 0.45) if self._is_above else (0.5, place)
            ax.text(x, y, text, size=shrink * FONT, color=INK, ha="center", va="center_baseline")
        set_limits(ax, self._facing, (0, side.extent), (0, 1))

    def _draw_tree(self, ax: Axes, inches: float) -> None:
        assert self.side.fit
        layout = self.side.layout()
        width = float(np.clip(25 * inches / layout.tips, 0.3, 0.8))
        top = draw_branches(
            ax, layout, self._facing, ceiling_of(self.side.fit), colors=INK, linewidths=width
        )
        set_limits(ax, self._facing, (0, self.side.extent), (0, top))

    def _draw_names(self, ax: Axes, inches: float, caption: str) -> None:
        """Chosen names keep apart, and a line leads from each to its leaf."""
        side, axis = self.side, ax.xaxis if self._is_above else ax.yaxis
        if not self._is_above:
            ax.yaxis.tick_right()
            ax.yaxis.set_label_position("right")
            ax.set_ylim(side.extent, 0)
        texts, size, rotation = self._names(inches)
        places = own = side.places(texts.index.to_numpy(np.intp))
        if has_leaders := self.chosen is not None and len(texts) > 0:
            step = side.extent * min(room_for(1, size) / inches, 1 / len(texts))
            places = spread(own, step, side.extent)
            self._draw_leaders(ax, own, places)
        name_ticks(axis, places, texts.tolist(), size, rotation)
        axis.set_tick_params(pad=2.5 + has_leaders * _LEADER * 72)
        axis.set_label_text(wrapped(caption, inches), fontsize=FONT, **LITERAL)

    def _draw_leaders(self, ax: Axes, own: Array, places: Array) -> None:
        body = inches_of(ax)[int(self._is_above)]
        out = np.array([0, 0.2, 0.8, 1]) * _LEADER / body
        along = np.column_stack([own, own, places, places])
        if self._is_above:
            lines, transform = np.broadcast_arrays(along, -out), ax.get_xaxis_transform()
        else:
            lines, transform = np.broadcast_arrays(1 + out, along), ax.get_yaxis_transform()
        leaders = LineCollection(
            list(np.stack(lines, axis=2)),
            colors=INK,
            linewidths=0.4,
            transform=transform,
            clip_on=False,
        )
        ax.add_collection(leaders, autolim=False)


def _chosen(side: Side, given: Any, argument: str) -> pd.Series | None:
    """Give the texts of the chosen leaves, in the order drawn. None is all, if they fit."""
    if given is None:
        return None
    if given is False:
        return pd.Series()
    if given is True:
        given = side.names
    elif not pd.api.types.is_list_like(given):
        raise TypeError(
            f"{argument} must be a list or a dict of names, or False, not {shown(given)}"
        )
    is_renamed = isinstance(given, Mapping | pd.Series)
    texts = dict(given.items()) if is_renamed else {name: name for name in given}
    leaves = np.flatnonzero(side.names.isin(list(texts))) if texts else np.zeros(0, np.intp)
    if len(leaves) > _MOST_CHOSEN:
        raise ValueError(f"{argument} has {len(leaves):,} names; choose {_MOST_CHOSEN:,} or fewer")
    known = {*side.names[leaves], *(side.fit.dropped if side.fit else ())}
    for name in (name for name in texts if name not in known):
        raise ValueError(f"{argument} names {shown(plain(name))}, which is not in the heat map")
    leaves = leaves[np.argsort(side.ranks[leaves])]
    return pd.Series([short(texts[name]) for name in side.names[leaves]], leaves, object)
