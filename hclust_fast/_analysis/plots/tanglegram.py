"""Two trees face to face, with a line between each leaf's two places."""

from typing import Any

import numpy as np
import pandas as pd

from ..._core.tools.dendrogram import flat_clusters, pruned, subtree_heights
from ..._runtime.extras import needs_extra
from ..evidence.agreement import is_shared
from ..leaves import leaf_order
from ..tables.table import Array
from .branches import COLOURS, GREY, Orientation, draw_branches
from .canvas import FONT, LITERAL, font_for, name_ticks, new_figure, room_for, short, wrapped
from .layout import lay_out

with needs_extra("analysis", "matplotlib"):
    from matplotlib.axes import Axes
    from matplotlib.collections import LineCollection
    from matplotlib.figure import Figure

_WIDTH, _MARGINS = 9, 1.1  # inches
_NAMED_UP_TO = 200  # leaves, for whose names a new figure grows
_FINE_UP_TO = 500  # leaves; above that, dashes and the colours of twigs are only noise
_MOST_TIPS, _MOST_LINES = 1000, 5000


def tanglegram(
    trees: tuple[Array, Array], names: pd.Index, titles: tuple[str, str], figure: Figure | None
) -> Figure:
    """Draw two trees whose children are already in the wanted order."""
    count = len(names)
    room = room_for(count, FONT if count <= 60 else 5.5) if count <= _NAMED_UP_TO else 7
    figure = figure or new_figure((_WIDTH, max(room, 2) + _MARGINS))
    grid = figure.add_gridspec(1, 3, width_ratios=(3, 2, 3), wspace=0)
    left, middle, right = (figure.add_subplot(grid[place]) for place in range(3))
    size = font_for(count, figure.bbox.height / figure.dpi - _MARGINS)
    shared = is_shared(*trees), is_shared(*trees[::-1])
    labels, places = _same_subtrees(trees[0], shared[0]), []
    sides: tuple[Orientation, ...] = ("left", "right")
    for ax, side, Z, flags, title in zip((left, right), sides, trees, shared, titles, strict=True):
        order = _draw_tree(ax, side, Z, flags, labels)
        ax.set_title(short(title), fontsize=FONT + 2, **LITERAL)
        shown = order if size else order[:0]
        name_ticks(ax.yaxis, range(len(shown)), names[shown], size or FONT)
        places.append(np.argsort(order))
    left.yaxis.tick_right()
    left.tick_params(axis="y", length=0)

    rows = np.sort(np.random.default_rng(0).permutation(count)[:_MOST_LINES])
    lines = [((0, first), (1, second)) for first, second in np.transpose(places)[rows]]
    style: dict[str, Any] = {"linewidths": 1 if count <= 100 else 0.5}
    if count <= _FINE_UP_TO:
        style["colors"] = [COLOURS[each % len(COLOURS)] if each >= 0 else GREY for each in labels]
        words = (
            "Colours mark subtrees that are the same in both; dashes, branches that only one has."
        )
    else:
        style |= {"array": places[0][rows], "cmap": "viridis", "alpha": max(400 / len(rows), 0.15)}
        some = f", of which {len(rows):,} have lines" if len(rows) < count else ""
        words = f"{count:,} leaves{some}, coloured by their place on the left."
    middle.add_collection(LineCollection(lines, **style))
    middle.set(xlim=(0, 1), ylim=(count - 0.5, -0.5))
    middle.set_axis_off()
    figure.supxlabel(wrapped(words, figure.bbox.width / figure.dpi), fontsize=FONT)
    return figure


def _same_subtrees(Z: Array, shared: Array) -> Array:
    """Label the largest subtrees in which every branch is shared, from the top down.

    A tree that is too large to show them has none.
    """
    labels, marked = np.empty(len(Z) + 1, np.intp), Z.copy()
    marked[:, 2] = ~shared
    flat_clusters(
        Z, subtree_heights(marked) == 0, 2 if len(Z) < _FINE_UP_TO else len(Z) + 2, labels
    )
    in_order = labels[leaf_order(Z)]
    return np.append(np.argsort(pd.unique(in_order[in_order >= 0])), -1)[labels]


def _draw_tree(ax: Axes, side: Orientation, Z: Array, shared: Array, labels: Array) -> Array:
    """Draw as many leaves as can be told apart, each at its own place. Give their order."""
    order = leaf_order(Z)
    places = np.arange(0, len(order), len(order) // _MOST_TIPS + 1)
    if len(places) < len(order):
        layout = lay_out(pruned(Z, order[places]), len(places), labels[order[places]], 1, places)
    else:
        layout = lay_out(Z, len(order), labels)
    styles = ["solid"]
    if len(order) <= _FINE_UP_TO:
        is_solid = np.append(np.ones(len(order), bool), shared)
        nodes = np.column_stack([Z[:, :2].astype(np.intp), len(order) + np.arange(len(Z))])
        styles = np.where(is_solid[nodes.ravel()], "solid", "dashed").tolist()
    draw_branches(ax, layout, side, linestyles=styles, capstyle="butt")
    ax.set(ylim=(len(order) - 0.5, -0.5), xlabel="height")
    ax.spines[["top", "left", "right"]].set_visible(False)
    return order
