"""The legends of tracks, packed into columns."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.extras import needs_extra
from .canvas import FONT, LITERAL, POINTS_PER_INCH, width_of
from .tracks import MISSING_COLOUR, Track

with needs_extra("analysis", "matplotlib"):
    from matplotlib.axes import Axes
    from matplotlib.offsetbox import AnchoredOffsetbox, DrawingArea, HPacker, TextArea, VPacker
    from matplotlib.patches import Rectangle
    from matplotlib.transforms import ScaledTranslation

_SWATCH, _BETWEEN_LINES, _BETWEEN_KEYS = 8.0, 2.0, 10.0  # points
_RAMP, _SHADES = 48.0, 32


class Key(NamedTuple):
    """One legend: a title, perhaps a ramp from a low to a high value, and named colours."""

    title: str
    entries: Sequence[tuple[str, Any]]
    ramp: Any = None
    ends: tuple[str, ...] = ()

    @property
    def height(self) -> float:
        lines = len(self.entries) + bool(self.title) + bool(self.ends)
        return (lines * (1.2 * FONT + _BETWEEN_LINES) + _BETWEEN_KEYS) / POINTS_PER_INCH

    @property
    def width(self) -> float:
        beside = _SWATCH + 4
        entries = width_of(text for text, _ in self.entries) + beside / POINTS_PER_INCH
        ramp = width_of(["".join(self.ends)]) + (_RAMP + 8) / POINTS_PER_INCH if self.ends else 0
        return max(1.15 * width_of([self.title]), entries, ramp) + _BETWEEN_KEYS / POINTS_PER_INCH


MISSING_ENTRY = ("missing", MISSING_COLOUR)


def key_of(track: Track) -> Key:
    missing = [MISSING_ENTRY] * bool(np.isnan(track.values).any())
    if not track.is_numeric:
        colours = track.paint(np.arange(float(len(track.levels))))
        return Key(track.name, [*zip(track.levels, map(tuple, colours), strict=True), *missing])
    ends = tuple(f"{end:,.0f}" if 1000 <= abs(end) < 1e9 else f"{end:.4g}" for end in track.limits)
    return Key(track.name, missing, track.paint(np.linspace(*track.limits, _SHADES)), ends)


def in_columns(keys: Iterable[Key], inches: float) -> list[list[Key]]:
    """Fill one column of that height after another."""
    columns: list[list[Key]] = []
    for key in keys:
        if not columns or sum(each.height for each in columns[-1]) + key.height > inches:
            columns.append([])
        columns[-1].append(key)
    return columns


def draw_legends(ax: Axes, columns: list[list[Key]], beyond: float) -> None:
    """Hang the columns from the top of the Axes, so many inches beyond its right edge."""
    if columns:
        shift = ScaledTranslation(beyond, 0, ax.figure.dpi_scale_trans)
        stacks = [_packed(VPacker, map(_box, keys), _BETWEEN_KEYS, "left") for keys in columns]
        box = AnchoredOffsetbox(
            "upper left", child=_packed(HPacker, stacks, _BETWEEN_KEYS, "top"), pad=0, borderpad=0,
            frameon=False, bbox_to_anchor=(1, 1), bbox_transform=ax.transAxes + shift,
        )  # fmt: skip
        ax.add_artist(box).set_clip_on(False)


def _box(key: Key) -> Any:
    lines = [_text(key.title, weight="bold")] if key.title else []
    if key.ends:
        parts = [_text(key.ends[0]), _swatch(key.ramp, _RAMP), _text(key.ends[1])]
        lines.append(_packed(HPacker, parts, 3, "center"))
    for text, colour in key.entries:
        lines.append(_packed(HPacker, [_swatch([colour], _SWATCH), _text(text)], 4, "center"))
    return _packed(VPacker, lines, _BETWEEN_LINES, "left")


def _packed(packer: Any, children: Iterable[Any], between: float, align: str) -> Any:
    return packer(children=list(children), pad=0, sep=between, align=align)


def _text(text: str, **style: Any) -> TextArea:
    return TextArea(text, textprops={"size": FONT, **LITERAL, **style})


def _swatch(colours: Any, width: float) -> DrawingArea:
    area = DrawingArea(width, _SWATCH)
    for place, colour in enumerate(colours):
        # Each shade runs on beneath the next, or a viewer would show hairlines between them.
        left = place * width / len(colours)
        area.add_artist(Rectangle((left, 0), width - left, _SWATCH, facecolor=colour, linewidth=0))
    return area
