"""Draws a `Layout` on an Axes, facing any way."""

from typing import Any, Literal

import numpy as np

from ..._runtime.extras import needs_extra
from ..fitted import Fit
from ..tables.table import Array
from .layout import MIXED, Layout

with needs_extra("analysis", "matplotlib"):
    from matplotlib.axes import Axes
    from matplotlib.collections import LineCollection

Orientation = Literal["top", "left", "right"]  # where the root is, as in SciPy

# Okabe and Ito's colours, which stay apart for colour-blind readers, and then three more.
_OKABE_ITO = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
COLOURS = (*_OKABE_ITO, "#6a3d9a", "#999933", "#882255")
GREY = "#777777"


def ceiling_of(fit: Fit) -> float | None:
    """Give the height at which the trees of a forest end, or None for one tree."""
    if fit.trees == 1:
        return None
    highest = fit.Z[: len(fit.space) - fit.trees, 2].max(initial=0)
    choices = fit.space.choices
    limits = [each for each in (choices.max_height, choices.reading.absent) if each is not None]
    return min(set(limits) - {np.inf}, default=1.1 * highest) or 1


def draw_branches(
    ax: Axes, layout: Layout, orientation: Orientation, ceiling: float | None = None, **style: Any
) -> float:
    """Draw the branches in their clusters' colours, set the limits, and give the top one.

    Under a ceiling the layout is a forest, and a stem rises to it from each tree. `style` is for
    the `LineCollection`.
    """
    lines, labels = layout.branches, layout.labels
    if ceiling is not None:
        stems = [((place, height), (place, ceiling)) for place, height, _, _ in layout.roots]
        lines, labels = np.vstack([lines, stems]), np.append(labels, layout.roots[:, 2].astype(int))
    top = float(1.05 * lines[..., 1].max(initial=0)) or 1
    if len(layout.roots) > len(COLOURS):  # or neighbouring trees might share a colour
        labels = _from_left_to_right(labels, lines[:, 0, 0])
    colours = [COLOURS[each % len(COLOURS)] if each >= 0 else GREY for each in labels]
    width = 1.3 if layout.tips <= 100 else 0.8
    style = {"colors": colours, "capstyle": "round", "linewidths": width, **style}
    lines = lines if orientation == "top" else lines[..., ::-1]
    if isinstance(style["colors"], str):  # one broken line is far smaller in a vector file
        lines = np.pad(lines, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(1, -1, 2)
    ax.add_collection(LineCollection(list(lines), **style))
    set_limits(ax, orientation, (-0.5, layout.tips - 0.5), (0, top))
    return top


def set_limits(
    ax: Axes, orientation: Orientation, along: tuple[float, float], heights: tuple[float, float]
) -> None:
    """The first leaf is at the left, or at the top."""
    if orientation == "top":
        ax.set(xlim=along, ylim=heights)
    else:
        ax.set(ylim=along[::-1], xlim=heights[::-1] if orientation == "left" else heights)


def _from_left_to_right(labels: Array, places: Array) -> Array:
    ordered = dict.fromkeys(labels[np.argsort(places, kind="stable")].tolist())
    ranks = {label: rank for rank, label in enumerate(each for each in ordered if each >= 0)}
    return np.array([ranks.get(label, MIXED) for label in labels.tolist()])
