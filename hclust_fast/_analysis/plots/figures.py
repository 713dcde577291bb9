"""The dendrogram and the heatmap."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._api.linkage import linkage
from ..._api.scale import scale
from ..._runtime.extras import needs_extra
from ..evidence.scores import means_by
from ..fitted import Cut, Fit
from ..tables.table import Array
from ..tables.text import visible
from .layout import Layout, lay_out

with needs_extra("analysis", "matplotlib"):
    from matplotlib.axes import Axes
    from matplotlib.collections import LineCollection
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

# Okabe and Ito's colours, which stay apart for colour-blind readers, and then three more.
_OKABE_ITO = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
COLOURS = (*_OKABE_ITO, "#6a3d9a", "#999933", "#882255")
_GREY = "#777777"
_EVERY_LEAF_UP_TO = 500
_TIPS = 40
_MOST_NAMED = 60
_MOST_TIPS = 20_000
_MOST_FEATURES = 2000  # in a heatmap, which has fewer pixels than that
_TOP_BRANCHES = 10
DENDROGRAM_SIZE, HEATMAP_SIZE = (9, 4.5), (9, 6.5)


def _new_figure(size: tuple[float, float]) -> Figure:
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained")


def _layout(fit: Fit, cut: Cut | None, tips: int | None) -> Layout:
    count = len(fit.space)
    if tips is None:
        tips = min(max(_TIPS, 3 * cut.k if cut else 0), _EVERY_LEAF_UP_TO)
        tips = count if count <= _EVERY_LEAF_UP_TO else tips
    elif not (isinstance(tips, int | np.integer) and 1 <= min(tips, count) <= _MOST_TIPS):
        raise ValueError(f"leaves must be a whole number from 1 to {_MOST_TIPS:,}, not {tips!r}")
    return lay_out(fit.Z, min(tips, count), cut.labels if cut else None)


def _draw_branches(ax: Axes, layout: Layout, is_upright: bool) -> None:
    colours = [COLOURS[each % len(COLOURS)] if each >= 0 else _GREY for each in layout.labels]
    lines = layout.branches if is_upright else layout.branches[..., ::-1]
    width = 1.3 if layout.tips <= 100 else 0.8
    ax.add_collection(
        LineCollection(list(lines), colors=colours, capstyle="round", linewidths=width)
    )
    top = 1.05 * layout.branches[..., 1].max(initial=0) or 1
    if is_upright:
        ax.set(xlim=(-0.5, layout.tips - 0.5), ylim=(0, top))
    else:
        ax.set(ylim=(layout.tips - 0.5, -0.5), xlim=(top, 0))


def _name_ticks(axis: Any, names: Sequence[object], rotation: int) -> None:
    """Label the ticks with the user's names, in which a dollar sign starts no formula."""
    texts = [visible(name) for name in names] if len(names) <= _MOST_NAMED else []
    texts = [text if len(text) <= 30 else text[:29] + "…" for text in texts]
    axis.set_ticks(
        range(len(texts)), texts, rotation=rotation, fontsize=8, parse_math=False, usetex=False
    )
    axis.set_tick_params(length=0)


def dendrogram(fit: Fit, cut: Cut | None, leaves: int | None, ax: Axes | None) -> Axes:
    layout, count = _layout(fit, cut, leaves), len(fit.space)
    ax = ax or _new_figure(DENDROGRAM_SIZE).add_subplot()
    _draw_branches(ax, layout, True)
    if layout.tips == count:
        _name_ticks(ax.xaxis, fit.space.table.index[layout.first_rows], 90)
        ax.set_xlabel(f"{count:,} rows")
    else:
        _name_ticks(ax.xaxis, [f"{size:,}" for size in np.bincount(layout.tip_of_row)], 90)
        sized = ", with their sizes" * (layout.tips <= _MOST_NAMED)
        ax.set_xlabel(f"the top {layout.tips:,} branches of {count:,} rows{sized}")
    ax.set_ylabel(f"height ({fit.space.choices.method} linkage)")
    ax.spines[["top", "right"]].set_visible(False)
    if cut:
        _draw_cut(ax, cut, layout)
    return ax


def _draw_cut(ax: Axes, cut: Cut, layout: Layout) -> None:
    rule, heights, handles = cut.rule, cut.fit.Z[:, 2], []
    height, step = rule.height, layout.cut_step if rule.min_size else len(heights) + 1 - cut.k
    if height is None and step is not None and step < len(heights):
        height = (heights[step] + (heights[step - 1] if step else 0)) / 2
    if height is not None:
        level = min(height, ax.get_ylim()[1] * 0.98)
        handles = [ax.axhline(level, color="#222222", ls="--", lw=1, label=f"cut at {rule}")]
    if cut.k <= len(COLOURS):
        for label, size in enumerate(cut.sizes):
            text = f"{label}: {size:,} rows"
            handles.append(Line2D([], [], color=COLOURS[label], linewidth=3, label=text))
    if handles:
        ax.legend(
            handles=handles, frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1)
        )


def heatmap(fit: Fit, cut: Cut | None, figure: Figure | None) -> Figure:
    space, layout = fit.space, _layout(fit, cut, None)
    shown = [place for place, kind in enumerate(space.table.kinds) if kind != "nominal"]
    if not shown:
        raise ValueError("a heatmap needs a feature that is a number")
    values = space.unscaled if len(shown) == len(space.table.kinds) else space.unscaled[:, shown]
    standardised, numeric = scale(values, "zscore"), len(shown)
    if numeric > _MOST_FEATURES:
        telling = _most_telling(standardised, fit, cut)
        standardised, shown = standardised[:, telling], [shown[place] for place in telling]
    cells = means_by(layout.tip_of_row, standardised, layout.tips)
    sized = np.nan_to_num(cells) * np.sqrt(np.bincount(layout.tip_of_row))[:, None]
    columns = lay_out(linkage(sized.T, "average", "euclidean"), len(shown))

    figure = figure or _new_figure(HEATMAP_SIZE)
    grid = figure.add_gridspec(2, 2, width_ratios=(1, 4), height_ratios=(1, 6), wspace=0, hspace=0)
    above, beside, middle = (figure.add_subplot(grid[place]) for place in ((0, 1), (1, 0), (1, 1)))
    for ax, branches in ((above, columns), (beside, layout)):
        _draw_branches(ax, branches, ax is above)
        ax.set_axis_off()
    limit = min(float(abs(np.nan_to_num(cells)).max()), 3) or 1
    ordered = cells[:, columns.first_rows]
    image = middle.imshow(ordered, "RdBu_r", aspect="auto", interpolation="none")
    image.set_clim(-limit, limit)
    middle.set_facecolor("#bbbbbb")  # shows where values are missing
    middle.yaxis.tick_right()
    middle.yaxis.set_label_position("right")
    names = [space.table.features[shown[place]] for place in columns.first_rows]
    _name_ticks(middle.xaxis, names, 0 if len(names) <= 4 else 90)
    if len(shown) < numeric:
        some = f"{len(shown):,} of {numeric:,}"
        middle.set_xlabel(f"the {some} features that differ most between clusters")
    is_whole = layout.tips == len(space)
    _name_ticks(middle.yaxis, fit.space.table.index[layout.first_rows] if is_whole else [], 0)
    if not is_whole:
        middle.set_ylabel(f"means of the top {layout.tips:,} branches of {len(space):,} rows")
    figure.colorbar(image, ax=middle, shrink=0.6, label="standard deviations from the mean")
    return figure


def _most_telling(standardised: Array, fit: Fit, cut: Cut | None) -> Array:
    """Pick the features with the largest sums of squares between clusters, or top branches."""
    if cut is None or cut.k < 2:
        cut = fit.cut(min(_TOP_BRANCHES, len(fit.space)))
    means = np.nan_to_num(means_by(cut.labels, standardised, cut.k))
    between = cut.sizes @ np.square(means)
    return np.sort(np.argsort(-between, kind="stable")[:_MOST_FEATURES])
