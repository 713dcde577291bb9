"""The heat map: the cells, with a margin of names and one of tracks and branches on each side."""

import numbers
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..._inputs.names import shown
from ..._runtime.extras import needs_extra
from ..tables.table import Array
from .canvas import FONT, LEAST_FONT, LITERAL, inches_of, new_figure, room_for, width_of
from .contents import Contents
from .legends import MISSING_ENTRY, Key, draw_legends, in_columns, key_of
from .margins import Margins, Sheet
from .pixels import Cells
from .side import Side
from .tracks import MISSING_COLOUR, colour_map

with needs_extra("analysis", "matplotlib"):
    from matplotlib.axes import Axes
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

# Inches
_EDGE, _BESIDE_LEGENDS, _COLOUR_BAR = 0.12, 0.25, (1.25, 0.11)
_COLOUR_KEY = 0.62  # with the bar's title and numbers
_CELL, _LEAST_BODY, _USUAL_BODY = 0.2, (2.0, 1.2), (5.5, 5.5)
_NAMED_UP_TO = 150  # leaves, for whose names a new figure grows
_FEW_CELLS = 2000  # in which every value is meant to be read
_RULED_FROM = 0.12  # inches of a cell
_OUTLYING = 1.25  # times the span of all but the outer hundredths


@dataclass(frozen=True)
class Scale:
    """How values become colours."""

    mappable: ScalarMappable
    extend: str  # the ends beyond which there are values


def heatmap(
    shown: Contents,
    figure: Figure | None = None,
    limits: Any = None,
    cmap: Any = None,
    row_labels: Any = None,
    column_labels: Any = None,
    *,
    resizes: bool = False,
) -> Figure:
    """Draw on a figure at its own size, unless it is new or `resizes` lets it be fitted."""
    scale = _scale(shown, limits, cmap)
    beside = Margins(shown.rows, shown.row_tracks, False, row_labels, "row_labels")
    above = Margins(shown.columns, shown.column_tracks, True, column_labels, "column_labels")
    if figure is None:
        figure, resizes = new_figure(layout=None), True
    keys = [key_of(track) for track in (*shown.column_tracks, *shown.row_tracks)]
    keys = [Key("", [MISSING_ENTRY])] * bool(np.isnan(shown.cells).any()) + keys
    size = inches_of(figure)
    body = _body(shown, above, beside) if resizes else size
    # A given figure's body is what the margins leave, and the names in them depend on the body.
    for _ in range(1 if resizes else 3):
        left, top = _EDGE + beside.before, _EDGE + above.before
        right = max(beside.after(body[1], _caption(shown.rows, "rows")), above.track_names)
        caption = _caption(shown.columns, "columns", shown.remark)
        bottom = _EDGE + max(above.after(body[0], caption), beside.track_names)
        legends = in_columns(keys, max(body[1] + bottom - _EDGE - _COLOUR_KEY, 3))
        widths = [max(key.width for key in column) for column in legends]
        key_width = max(sum(widths), _COLOUR_BAR[0] + 0.15, 1.15 * width_of([shown.unit]))
        around = np.array([left + right + _BESIDE_LEGENDS + key_width + _EDGE, top + bottom])
        body = body if resizes else np.maximum(size - around, size / 4)
    if resizes:
        tallest = max((sum(key.height for key in column) for column in legends), default=0)
        size = np.maximum(body + around, (0, top + _COLOUR_KEY + tallest + _EDGE))
        figure.set_size_inches(*size)
    if isinstance(figure, Figure):  # and not a part of one
        figure.set_layout_engine("none")
    # Margins that are too large for a given figure shrink with the rest.
    sheet = Sheet(figure, np.maximum(size, body + around), (left, top), (body[0], body[1]))
    ax = sheet.axes("cells", 0, 0, *body)
    if shown.cells.size:
        Cells(ax, shown.cells, (shown.rows, shown.columns), partial(_paint, scale.mappable))
        _draw_rules(ax, shown, body)
    beside.draw(sheet, ax, _caption(shown.rows, "rows"))
    above.draw(sheet, ax, caption)
    start = body[0] + right + _BESIDE_LEGENDS
    if shown.cells.size:
        _draw_colour_bar(sheet, start, scale, shown.unit)
    holder = sheet.axes("legends", start - 0.1, _COLOUR_KEY * bool(shown.cells.size), 0.1, 0.1)
    draw_legends(holder, legends, 0)
    return figure


def _body(shown: Contents, above: Margins, beside: Margins) -> Array:
    """Size the cells of a new figure, with room for the names unless they are very many."""
    size = []
    for margins, least, usual in zip((above, beside), _LEAST_BODY, _USUAL_BODY, strict=True):
        count = len(margins.side)
        inches = min(max(count * _CELL, least), usual) if count else 0.01
        if margins.chosen is not None:
            inches = max(inches, room_for(len(margins.chosen), LEAST_FONT))
        elif count <= _NAMED_UP_TO:
            inches = max(inches, room_for(margins.side.extent, LEAST_FONT))
        size.append(inches)
    return np.full(2, max(size)) if shown.are_distances else np.array(size)


def _caption(side: Side, what: str, remark: str = "") -> str:
    """Word what the names would not tell."""
    if remark or len(side) <= _NAMED_UP_TO:
        return remark
    return f"{len(side):,} {what}" + ", averaged where they share a pixel" * (len(side) > 1000)


def _draw_rules(ax: Axes, shown: Contents, body: Array) -> None:
    """Frame each block, so that a gap shows beside pale cells; and each cell, if they are large."""
    sides = shown.columns, shown.rows
    is_ruled = min(body / [side.extent for side in sides]) >= _RULED_FROM
    rules: Any = ax.vlines, ax.hlines
    for side, other, draw in zip(sides, sides[::-1], rules, strict=True):
        places = side.blocks.ravel()
        if is_ruled:
            places = np.union1d(places, side.places(side.order) - 0.5)
        starts, stops = np.tile(other.blocks, (len(places), 1)).T
        places = places.repeat(len(other.blocks))
        draw(places, starts, stops, colors="#999999", linewidths=0.3, clip_on=False)
    ax.set(xlim=(0, shown.columns.extent), ylim=(shown.rows.extent, 0))


def _paint(mappable: ScalarMappable, values: Array) -> Array:
    return np.asarray(mappable.to_rgba(np.ma.masked_where(np.isnan(values), values)))


def _scale(shown: Contents, limits: Any, cmap: Any) -> Scale:
    """Values of both signs get a diverging map about 0. A few extremes do not set its ends."""
    known = shown.cells[np.isfinite(shown.cells)]
    least, greatest = (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)
    if limits is not None:
        low, high = _read_limits(limits)
    else:
        low, high = least, greatest
        if known.size > _FEW_CELLS:
            some = known[:: known.size // 200_000 * 2 + 1]
            inner = np.quantile(some, (0.01, 0.99))
            if 0 < _OUTLYING * np.ptp(inner) < high - low and not shown.are_distances:
                low, high = inner
        if least < 0 < greatest and low < 0 and min(-least, greatest) > 0.1 * max(-least, greatest):
            low, high = -max(-low, high), max(-low, high)
        high = high if high > low else low + (abs(low) or 1)
    if cmap is None:
        cmap = "RdBu_r" if low == -high else "YlGnBu_r" if shown.are_distances else "YlGnBu"
    colours = colour_map(cmap).with_extremes(bad=MISSING_COLOUR)
    extend = ("neither", "min", "max", "both")[int(least < low) + 2 * int(greatest > high)]
    return Scale(ScalarMappable(Normalize(low, high), colours), extend)


def _read_limits(limits: Any) -> tuple[float, float]:
    ends = list(limits) if isinstance(limits, list | tuple | np.ndarray) else []
    is_pair = len(ends) == 2 and all(isinstance(end, numbers.Real) for end in ends)
    if not (is_pair and -np.inf < ends[0] < ends[1] < np.inf):
        raise ValueError(f"limits must be two finite numbers, the lower first, not {shown(limits)}")
    return float(ends[0]), float(ends[1])


def _draw_colour_bar(sheet: Sheet, left: float, scale: Scale, unit: str) -> None:
    ax = sheet.axes("colour bar", left, 0.18, *_COLOUR_BAR)
    bar = sheet.figure.colorbar(scale.mappable, ax, orientation="horizontal", extend=scale.extend)
    bar.outline.set_linewidth(0.4)
    ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], min_n_ticks=3))
    ax.tick_params(labelsize=FONT, length=2, width=0.4, pad=1.5)
    ax.xaxis.get_offset_text().set_fontsize(FONT)
    ax.set_title(unit, loc="left", fontsize=FONT, weight="bold", pad=4, **LITERAL)
