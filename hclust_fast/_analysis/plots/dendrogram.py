"""The dendrogram, with its names, tracks and cut."""

from typing import Any, get_args

import numpy as np

from ..._runtime.extras import needs_extra
from ..evidence.support import values_of
from ..fitted import Cut, Fit
from ..space import Form
from ..tables.matching import annotations_of
from ..tables.table import Array, check_one_of
from .branches import (
    COLOURS,
    GREY,
    Orientation,
    ceiling_of,
    draw_branches,
    set_limits,
)
from .canvas import (
    FONT,
    INK,
    LEAST_FONT,
    LITERAL,
    font_for,
    inches_of,
    name_ticks,
    new_figure,
    room_for,
    width_of,
)
from .layout import Layout, lay_out
from .legends import Key, draw_legends, in_columns, key_of
from .support import write_support
from .tracks import Palette, Track

with needs_extra("analysis", "matplotlib"):
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D
    from matplotlib.ticker import AutoLocator

_EVERY_LEAF_UP_TO = 500
_TIPS = 40
_MOST_TIPS, _VECTORS_UP_TO = 20_000, 2000
_SIZED_UP_TO = 60  # trees of a forest
_WIDENS_UP_TO = 200  # leaves, for whose names a new upright figure grows
DENDROGRAM_SIZE = (9, 4.5)
_TRACK, _ALL_TRACKS = 0.16, 0.5  # inches, and a share of the Axes
_AXES_SHARE = 0.77  # of a new figure, before its layout is made


def _layout(fit: Fit, cut: Cut | None, tips: int | None) -> Layout:
    count = len(fit.space)
    if tips is None:
        tips = min(max(_TIPS, 3 * cut.k if cut else 0, 3 * fit.trees), _EVERY_LEAF_UP_TO)
        # The clusters of a dynamic cut lie at all depths, so the top branches would hide most.
        most = _MOST_TIPS if cut and cut.rule.is_dynamic else _EVERY_LEAF_UP_TO
        tips = count if count <= most else tips
    elif not (isinstance(tips, int | np.integer) and 1 <= min(tips, count) <= _MOST_TIPS):
        raise ValueError(f"leaves must be a whole number from 1 to {_MOST_TIPS:,}, not {tips!r}")
    return lay_out(fit.Z, min(tips, count), cut.labels if cut else None, fit.trees)


def _extent(fit: Fit, layout: Layout) -> str:
    """Word what part of the tree the layout shows."""
    rows, trees = layout.sizes.sum(), len(layout.roots)
    words = f"{rows:,} rows"
    if layout.tips < rows:
        words = f"the top {layout.tips:,} branches of {words}"
    if trees < fit.trees:
        return f"{words} in the largest {trees:,} of {fit.trees:,} trees"
    return words if trees == 1 else f"{words} in {trees:,} trees"


def ends_at_the_cut(cut: Cut) -> bool:
    """Say whether the largest clusters are drawn in place of the top branches.

    Those of listed pairs crowd just below `absent`, and hide the many clusters beneath them.
    """
    is_crowded = len(cut.labels) > _EVERY_LEAF_UP_TO and 3 * cut.k > _EVERY_LEAF_UP_TO
    return cut.fit.space.form is Form.PAIRS and cut.rule.height is not None and is_crowded


def dendrogram(
    fit: Fit,
    cut: Cut | None,
    leaves: int | None,
    ax: Axes | None,
    orientation: Orientation = "top",
    annotations: Any = None,
    annotation_colors: Any = None,
    support: Any = None,
) -> Axes:
    """Draw as `Tree.plot` says."""
    check_one_of(orientation, get_args(Orientation), "orientation=")
    palette = Palette(annotation_colors)
    tracks = palette.tracks(
        annotations_of(annotations, fit.whole.index, fit.is_kept, "annotations")
    )
    palette.check_used()
    values = None if support is None else values_of(fit, support)
    if cut and leaves is None and ends_at_the_cut(cut):
        fit = fit.up_to(cut.rule.height or 0)
    layout, ceiling, is_upright = _layout(fit, cut, leaves), ceiling_of(fit), orientation == "top"
    ax = ax or _new_axes(layout.tips, is_upright, len(tracks), values is not None)
    top = draw_branches(ax, layout, orientation, ceiling, rasterized=layout.tips > _VECTORS_UP_TO)
    if values is not None:
        write_support(ax, fit.Z, layout, orientation, values, _inches(ax, orientation))
    heights = ax.yaxis if is_upright else ax.xaxis
    heights.set_label_text(f"height ({fit.space.choices.method} linkage)")
    beside = {"top": "left", "left": "bottom", "right": "bottom"}[orientation]
    ax.spines[[side for side in ax.spines if side != beside]].set_visible(False)
    _draw_names(ax, fit, layout, orientation)
    if tracks:
        _draw_tracks(ax, tracks, layout, orientation, top)
        ax.spines[beside].set_bounds(0, top)
    line = ax.axhline if is_upright else ax.axvline
    handles, stop = [], fit.space.choices.max_height
    if stop is not None and stop == ceiling and not (cut and cut.rule.height == stop):
        handles.append(line(stop, color=GREY, ls=":", label=f"stopped at {stop:g}"))
    if cut and (level := _level(cut, layout)) is not None:
        label = f"cut at {cut.rule}"
        handles.append(line(min(level, 0.98 * top), color=INK, ls="--", lw=1, label=label))
    keys = [key_of(track) for track in tracks]
    if cut and 0 < max(cut.k, len(layout.roots)) <= len(COLOURS):
        sizes = [
            f"{label}: {size:,} row{'s' * int(size > 1)}" for label, size in enumerate(cut.sizes)
        ]
        keys.insert(0, Key("cluster", list(zip(sizes, COLOURS, strict=False))))
    _draw_legends(ax, handles, keys, orientation)
    return ax


def _new_axes(tips: int, is_upright: bool, tracks: int, has_support: bool) -> Axes:
    width, height = DENDROGRAM_SIZE
    if not is_upright:
        room = room_for(min(tips, _EVERY_LEAF_UP_TO), FONT if tips <= 60 else LEAST_FONT + 1)
        return new_figure((8, max(room / _AXES_SHARE + 0.8 + bool(tracks), 3))).add_subplot()
    room = room_for(tips, LEAST_FONT + 0.5) / _AXES_SHARE if tips <= _WIDENS_UP_TO else 0
    if has_support:  # which needs more room than the names
        room, height = 1.5 * room, 1.4 * height
    return new_figure((max(width, room), height + tracks * _TRACK)).add_subplot()


def _inches(ax: Axes, orientation: Orientation) -> tuple[float, float]:
    """Measure the Axes along the leaves, and along the heights."""
    width, height = inches_of(ax)
    return (width, height) if orientation == "top" else (height, width)


def _draw_names(ax: Axes, fit: Fit, layout: Layout, orientation: Orientation) -> None:
    """Name the rows if they fit, or give the size of each branch or tree."""
    axis, inches = ax.xaxis if orientation == "top" else ax.yaxis, _inches(ax, orientation)[0]
    words, size = _extent(fit, layout), font_for(layout.tips, inches)
    places: Any = range(layout.tips)
    if size and layout.sizes.max() == 1:
        names = fit.space.table.index[layout.first_rows]
    elif layout.tips > _SIZED_UP_TO >= len(layout.roots) > 1:
        names, places = [f"{count:,.0f}" for count in layout.roots[:, 3]], _middles(layout)
        words, size = f"{words}, with the size of each", FONT
    elif size:
        names, words = [f"{count:,}" for count in layout.sizes], f"{words}, with their sizes"
    else:
        names = places = []
    if orientation == "left":
        ax.yaxis.tick_right()
        ax.yaxis.set_label_position("right")
    name_ticks(axis, places, names, size or FONT, 90 * (orientation == "top"))
    axis.set_label_text(words)


def _draw_tracks(
    ax: Axes, tracks: list[Track], layout: Layout, orientation: Orientation, top: float
) -> None:
    """The tracks lie below height 0, between the branches and their names."""
    share = min(_TRACK / _inches(ax, orientation)[1], _ALL_TRACKS / len(tracks))
    step, edges = top * share / (1 - share * len(tracks)), np.arange(layout.tips + 1) - 0.5
    middles = -step * (np.arange(len(tracks)) + 0.6)
    for track, middle in zip(tracks, middles, strict=True):
        colours = track.paint(track.typical(layout.tip_of_row, layout.tips))
        across = middle + step * np.array([-0.42, 0.42])
        if orientation == "top":
            ax.pcolormesh(edges, across, colours[None])
        else:
            ax.pcolormesh(across, edges, colours[:, None])
    set_limits(ax, orientation, (edges[0], edges[-1]), (middles[-1] - step / 2, top))
    axis, ticks = ax.yaxis if orientation == "top" else ax.xaxis, AutoLocator().tick_values(0, top)
    axis.set_ticks([tick for tick in ticks if 0 <= tick <= top])
    rotation, names = 90 * (orientation != "top"), [track.name for track in tracks]
    axis.set_ticks(middles, names, minor=True, rotation=rotation, fontsize=FONT, **LITERAL)
    axis.set_tick_params(which="minor", length=0)
    if orientation != "top":  # where the names would run into the heights
        axis.set_tick_params(which="minor", labeltop=True, labelbottom=False)


def _draw_legends(ax: Axes, lines: list[Line2D], keys: list[Key], orientation: Orientation) -> None:
    """The lines are explained above the Axes, and the colours beside it, clear of any names."""
    if lines:
        corner: Any = "lower left" if orientation == "left" else "lower right"
        ax.legend(
            handles=lines, frameon=False, fontsize=FONT, ncols=2, loc=corner,
            bbox_to_anchor=(float(orientation != "left"), 1), borderaxespad=0,
        )  # fmt: skip
    beyond = 0.15
    if orientation == "left":
        ticks = ax.get_yticklabels()
        size = float(ticks[0].get_fontsize()) if ticks else FONT
        beyond += width_of((tick.get_text() for tick in ticks), size) + 0.3
    draw_legends(ax, in_columns(keys, inches_of(ax)[1]), beyond)


def _middles(layout: Layout) -> Array:
    """Find the middle of each tree's tips."""
    ends = np.searchsorted(np.cumsum(layout.sizes), np.cumsum(layout.roots[:, 3]))
    return np.asarray((np.append(0, ends[:-1] + 1) + ends) / 2)


def _level(cut: Cut, layout: Layout) -> float | None:
    """Find the height at which to mark the cut, if there is one."""
    rule, heights = cut.rule, cut.fit.Z[:, 2]
    step = layout.cut_step if rule.min_size else len(heights) + 1 - cut.k
    if rule.height is not None or rule.is_dynamic or step is None or step >= len(heights):
        return rule.height
    above = min(heights[step], ceiling_of(cut.fit) or np.inf)
    return float(above + (heights[step - 1] if step else 0)) / 2
