"""The dendrogram and the heatmap."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._api.linkage import linkage
from ..._api.scale import scale
from ..._runtime.extras import needs_extra
from ..evidence.scores import means_by
from ..fitted import Cut, Fit
from ..space import Form
from ..tables.table import Array
from ..tables.text import visible
from .layout import MIXED, Layout, lay_out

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
        tips = min(max(_TIPS, 3 * cut.k if cut else 0, 3 * fit.trees), _EVERY_LEAF_UP_TO)
        tips = count if count <= _EVERY_LEAF_UP_TO else tips
    elif not (isinstance(tips, int | np.integer) and 1 <= min(tips, count) <= _MOST_TIPS):
        raise ValueError(f"leaves must be a whole number from 1 to {_MOST_TIPS:,}, not {tips!r}")
    return lay_out(fit.Z, min(tips, count), cut.labels if cut else None, fit.trees)


def _draw_branches(ax: Axes, layout: Layout, is_upright: bool, ceiling: float | None) -> None:
    """Under a ceiling the layout is a forest, and a stem rises to it from each tree."""
    lines, labels = layout.branches, layout.labels
    if ceiling is not None:
        stems = [((place, height), (place, ceiling)) for place, height, _, _ in layout.roots]
        lines, labels = np.vstack([lines, stems]), np.append(labels, layout.roots[:, 2].astype(int))
    top = 1.05 * lines[..., 1].max(initial=0) or 1
    if len(layout.roots) > len(COLOURS):  # or neighbouring trees might share a colour
        labels = _from_left_to_right(labels, lines[:, 0, 0])
    colours = [COLOURS[each % len(COLOURS)] if each >= 0 else _GREY for each in labels]
    lines = lines if is_upright else lines[..., ::-1]
    width = 1.3 if layout.tips <= 100 else 0.8
    ax.add_collection(
        LineCollection(list(lines), colors=colours, capstyle="round", linewidths=width)
    )
    if is_upright:
        ax.set(xlim=(-0.5, layout.tips - 0.5), ylim=(0, top))
    else:
        ax.set(ylim=(layout.tips - 0.5, -0.5), xlim=(top, 0))


def _from_left_to_right(labels: Array, places: Array) -> Array:
    ordered = dict.fromkeys(labels[np.argsort(places, kind="stable")].tolist())
    ranks = {label: rank for rank, label in enumerate(each for each in ordered if each >= 0)}
    return np.array([ranks.get(label, MIXED) for label in labels.tolist()])


def _ceiling(fit: Fit) -> float | None:
    """Give the height at which the trees of a forest end, or None for one tree."""
    if fit.trees == 1:
        return None
    highest = fit.Z[: len(fit.space) - fit.trees, 2].max(initial=0)
    choices = fit.space.choices
    limits = [each for each in (choices.max_height, choices.reading.absent) if each is not None]
    return min(set(limits) - {np.inf}, default=1.1 * highest) or 1


def _extent(fit: Fit, layout: Layout) -> str:
    """Word what part of the tree the layout shows."""
    rows, trees = layout.sizes.sum(), len(layout.roots)
    words = f"{rows:,} rows"
    if layout.tips < rows:
        words = f"the top {layout.tips:,} branches of {words}"
    if trees < fit.trees:
        return f"{words} in the largest {trees:,} of {fit.trees:,} trees"
    return words if trees == 1 else f"{words} in {trees:,} trees"


def _name_ticks(axis: Any, names: Sequence[object], rotation: int, places: Any = None) -> None:
    """Label the ticks with the user's names, in which a dollar sign starts no formula."""
    texts = [visible(name) for name in names] if len(names) <= _MOST_NAMED else []
    texts = [text if len(text) <= 30 else text[:29] + "…" for text in texts]
    places = range(len(texts)) if places is None else places
    axis.set_ticks(places, texts, rotation=rotation, fontsize=8, parse_math=False, usetex=False)
    axis.set_tick_params(length=0)


def ends_at_the_cut(cut: Cut) -> bool:
    """Say whether the largest clusters are drawn in place of the top branches.

    Those of listed pairs crowd just below `absent`, and hide the many clusters beneath them.
    """
    is_crowded = len(cut.labels) > _EVERY_LEAF_UP_TO and 3 * cut.k > _EVERY_LEAF_UP_TO
    return cut.fit.space.form is Form.PAIRS and cut.rule.height is not None and is_crowded


def dendrogram(fit: Fit, cut: Cut | None, leaves: int | None, ax: Axes | None) -> Axes:
    if cut and leaves is None and ends_at_the_cut(cut):
        fit = fit.up_to(cut.rule.height or 0)
    layout = _layout(fit, cut, leaves)
    ax = ax or _new_figure(DENDROGRAM_SIZE).add_subplot()
    _draw_branches(ax, layout, True, _ceiling(fit))
    words = _extent(fit, layout)
    if layout.tips > _MOST_NAMED >= len(layout.roots) > 1:
        sizes = [f"{size:,.0f}" for size in layout.roots[:, 3]]
        _name_ticks(ax.xaxis, sizes, 90, _middles(layout))
        words += ", with the size of each"
    elif layout.sizes.max() == 1:
        _name_ticks(ax.xaxis, fit.space.table.index[layout.first_rows], 90)
    else:
        _name_ticks(ax.xaxis, [f"{size:,}" for size in layout.sizes], 90)
        words += ", with their sizes" * (layout.tips <= _MOST_NAMED)
    ax.set_xlabel(words)
    ax.set_ylabel(f"height ({fit.space.choices.method} linkage)")
    ax.spines[["top", "right"]].set_visible(False)
    handles = _draw_cut(ax, cut, layout) if cut else []
    stop = fit.space.choices.max_height
    if stop is not None and stop == _ceiling(fit) and not (cut and cut.rule.height == stop):
        handles.insert(0, ax.axhline(stop, color=_GREY, ls=":", label=f"stopped at {stop:g}"))
    if handles:
        ax.legend(
            handles=handles, frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1)
        )
    return ax


def _middles(layout: Layout) -> Array:
    """Find the middle of each tree's tips."""
    ends = np.searchsorted(np.cumsum(layout.sizes), np.cumsum(layout.roots[:, 3]))
    return np.asarray((np.append(0, ends[:-1] + 1) + ends) / 2)


def _draw_cut(ax: Axes, cut: Cut, layout: Layout) -> list[Line2D]:
    """Mark the cut, and give the entries of the legend."""
    rule, heights, handles = cut.rule, cut.fit.Z[:, 2], []
    height, step = rule.height, layout.cut_step if rule.min_size else len(heights) + 1 - cut.k
    if height is None and step is not None and step < len(heights):
        above = min(heights[step], _ceiling(cut.fit) or np.inf)
        height = (above + (heights[step - 1] if step else 0)) / 2
    if height is not None:
        level = min(height, ax.get_ylim()[1] * 0.98)
        handles = [ax.axhline(level, color="#222222", ls="--", lw=1, label=f"cut at {rule}")]
    if max(cut.k, len(layout.roots)) <= len(COLOURS):
        for label, size in enumerate(cut.sizes):
            text = f"{label}: {size:,} rows"
            handles.append(Line2D([], [], color=COLOURS[label], linewidth=3, label=text))
    return handles


def heatmap(fit: Fit, cut: Cut | None, figure: Figure | None) -> Figure:
    space, layout = fit.space, _layout(fit, cut, None)
    space.refuse("a heatmap", Form.PACKED, Form.SPARSE, Form.PAIRS)
    shown = [place for place, kind in enumerate(space.table.kinds) if kind != "nominal"]
    if not shown:
        raise ValueError("a heatmap needs a feature that is a number")
    values = space.unscaled if len(shown) == len(space.table.kinds) else space.unscaled[:, shown]
    standardised, numeric = scale(values, "zscore"), len(shown)
    if numeric > _MOST_FEATURES:
        telling = _most_telling(standardised, fit, cut)
        standardised, shown = standardised[:, telling], [shown[place] for place in telling]
    cells = means_by(layout.tip_of_row, standardised, layout.tips)
    sized = np.nan_to_num(cells) * np.sqrt(layout.sizes)[:, None]
    columns = lay_out(linkage(sized.T, "average", "euclidean"), len(shown))

    figure = figure or _new_figure(HEATMAP_SIZE)
    grid = figure.add_gridspec(2, 2, width_ratios=(1, 4), height_ratios=(1, 6), wspace=0, hspace=0)
    above, beside, middle = (figure.add_subplot(grid[place]) for place in ((0, 1), (1, 0), (1, 1)))
    for ax, branches, ceiling in ((above, columns, None), (beside, layout, _ceiling(fit))):
        _draw_branches(ax, branches, ax is above, ceiling)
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
    is_whole = layout.sizes.max() == 1
    _name_ticks(middle.yaxis, fit.space.table.index[layout.first_rows] if is_whole else [], 0)
    if layout.tips < len(space):
        middle.set_ylabel(
            textwrap.fill(("" if is_whole else "means of ") + _extent(fit, layout), 55)
        )
    figure.colorbar(image, ax=middle, shrink=0.6, label="standard deviations from the mean")
    return figure


def _most_telling(standardised: Array, fit: Fit, cut: Cut | None) -> Array:
    """Pick the features with the largest sums of squares between clusters, or top branches."""
    if cut is None or cut.k < 2:
        cut = fit.cut(max(min(_TOP_BRANCHES, len(fit.space)), fit.fewest))
    means = np.nan_to_num(means_by(cut.labels, standardised, cut.k))
    between = cut.sizes @ np.square(means)
    return np.sort(np.argsort(-between, kind="stable")[:_MOST_FEATURES])
