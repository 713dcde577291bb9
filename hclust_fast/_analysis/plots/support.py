"""Writes the support of branches at the merges of a dendrogram."""

from typing import Any

import numpy as np
import pandas as pd

from ..._runtime.extras import needs_extra
from ..tables.table import Array
from .branches import Orientation
from .canvas import FONT, INK, LEAST_FONT, LITERAL, POINTS_PER_INCH, font_for, short
from .layout import Layout

with needs_extra("analysis", "matplotlib"):
    from matplotlib.axes import Axes

_COLOURS = ("#b2182b", INK)
_BACKING = {"boxstyle": "square,pad=0", "facecolor": "white", "linewidth": 0, "alpha": 0.8}
_AMONG_CHILDREN: dict[str, Any] = {"bbox": _BACKING, "zorder": 2.5}  # over lines, under texts
_ALIGN = {(0, -1): "right", (0, 1): "left", (1, -1): "top", (1, 1): "bottom"}  # by axis and way


def write_support(
    ax: Axes, Z: Array, layout: Layout, orientation: Orientation, values: pd.DataFrame,
    inches: tuple[float, float],
) -> None:  # fmt: skip
    """Write one or two columns in percent, on either side of each merge's stem.

    Where the stem is too short, they go between the merge's children. The root has none, as every
    tree holds it. `inches` measures the Axes along the leaves and along the heights.
    """
    size = min(font_for(1.3 * layout.tips, inches[0]) or LEAST_FONT, FONT - 1)
    needed = size * (1.25 if orientation == "top" else 2) / POINTS_PER_INCH / inches[1]
    needed *= layout.merges[:, 2].max(initial=0)
    parent_heights = np.full(2 * len(Z) + 1, np.nan)
    parent_heights[Z[:, :2].astype(np.intp)] = Z[:, 2:3]
    for (name, shares), side, colour in zip(values.items(), (-1, 1), _COLOURS, strict=False):
        style: dict[str, Any] = {"textcoords": "offset points", "color": colour, **LITERAL}
        for node, place, height in layout.merges:
            if node == 2 * len(Z) or np.isnan(share := shares[int(node)]):
                continue
            up = 1 if parent_heights[int(node)] - height > needed else -1
            point, (x, y) = (place, height), (side, up)
            if orientation != "top":
                point, (x, y) = (height, place), (up if orientation == "right" else -up, -side)
            ax.annotate(
                f"{100 * share:.0f}", point, (1.2 * x, 1.2 * y), ha=_ALIGN[0, x], va=_ALIGN[1, y],
                fontsize=size, **style, **(_AMONG_CHILDREN if up < 0 else {}),
            )  # fmt: skip
        key = f"{short(name or 'support')} (%)"
        above = 3 + 2 * FONT * (orientation == "left")  # where the cut's legend has this corner
        ax.annotate(key, (0, 1), (24 + 20 * side, above), "axes fraction", fontsize=FONT, **style)
