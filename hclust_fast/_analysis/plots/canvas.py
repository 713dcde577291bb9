"""Figures whose text stays text, and the user's names on them."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..._runtime.extras import needs_extra
from ..tables.table import Array
from ..tables.text import visible

with needs_extra("analysis", "matplotlib"):
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import TextToPath

# For the user's text, in which a dollar sign starts no formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
INK, POINTS_PER_INCH = "#222222", 72
FONT, LEAST_FONT = 8.0, 5.0  # points; journals take nothing smaller than the second
LEADING = 1.1  # the room that a name needs, in sizes of its font
_LONGEST_NAME = 40
_MEASURED = 8  # of the longest texts
_DPI = 200


class TextFigure(Figure):
    """It is saved with text that can be searched and edited, and finely enough to read it."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        settings: Any = {"svg.fonttype": "none", "pdf.fonttype": 42, "ps.fonttype": 42}
        if matplotlib.rcParams["savefig.dpi"] == "figure":
            kwargs.setdefault("dpi", max(self.dpi, _DPI))
        with matplotlib.rc_context(settings):
            super().savefig(*args, **kwargs)


def new_figure(size: tuple[float, float] | None = None, layout: Any = "constrained") -> Figure:
    from matplotlib import pyplot  # which chooses a backend, and so is loaded only if needed

    return pyplot.figure(figsize=size, layout=layout, FigureClass=TextFigure)


def inches_of(part: Any) -> Array:
    """Give the width and the height of an Axes or a figure."""
    return np.asarray(part.bbox.size / part.figure.dpi)


def short(name: object) -> str:
    """Make one line of a name, or of the levels of one."""
    text = visible(", ".join(map(str, name)) if isinstance(name, tuple) else name)
    text = text.replace("\n", " ")
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"


def wrapped(text: str, inches: float) -> str:
    """Break a caption into lines of about that length."""
    return textwrap.fill(visible(text), max(int(inches * POINTS_PER_INCH / (0.6 * FONT)), 20))


def width_of(texts: Iterable[str], size: float = FONT) -> float:
    """Measure the widest text, in inches."""
    font, measure = FontProperties(size=size), TextToPath().get_text_width_height_descent
    longest = sorted(texts, key=len)[-_MEASURED:]
    widest = max((measure(text, font, False)[0] for text in longest if text), default=0)
    return 1.05 * widest / POINTS_PER_INCH


def font_for(count: float, inches: float) -> float | None:
    """Choose the size at which so many names stand side by side, or None if they cannot."""
    size = inches * POINTS_PER_INCH / count / LEADING
    return min(size, FONT) if size >= LEAST_FONT - 1e-6 else None


def room_for(count: float, size: float) -> float:
    """Give the inches in which so many names stand side by side."""
    return count * size * LEADING / POINTS_PER_INCH


def name_ticks(
    axis: Any, places: Any, names: Sequence[object] | pd.Index, size: float, rotation: int = 0
) -> None:
    texts = [short(name) for name in names]
    axis.set_ticks(places, texts, rotation=rotation, fontsize=size, **LITERAL)
    axis.set_tick_params(length=0, pad=2.5)


def spread(places: Array, step: float, end: float) -> Array:
    """Move rising places as little as keeps them `step` apart, from 0 to `end`.

    Less `step` times their rank, this is isotonic regression, by its min-max formula.
    """
    ranks = np.arange(len(places))
    sums = np.append(0, np.cumsum(places - step * ranks))
    counts = ranks + 1 - ranks[:, None]
    means = np.where(counts > 0, (sums[1:] - sums[:-1, None]) / counts.clip(1), np.inf)
    least = np.minimum.accumulate(means[:, ::-1], axis=1)[:, ::-1]
    fitted = np.where(counts > 0, least, -np.inf).max(axis=0, initial=-np.inf)
    return np.asarray(fitted.clip(step / 2, end - step * (len(places) - 0.5)) + step * ranks)
