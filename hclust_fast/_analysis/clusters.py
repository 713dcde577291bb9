"""What the clusters of a cut are like, and which of them a new row belongs to."""

from typing import Any

import numpy as np
import pandas as pd

from .._api.known_rows import check_max_distance, labels_within
from .._api.medoids import medoids
from .evidence import scores
from .fitted import Cut, largest
from .space import Form
from .tables.new_rows import read_new_rows
from .tables.table import Array
from .tables.text import as_index

_EVERY_CLUSTER_UP_TO, _PREVIEWED = 60, 10


def preview(cut: Cut) -> tuple[dict[str, str], pd.DataFrame]:
    """Give the facts and the summary that fit a screen."""
    if cut.k <= _EVERY_CLUSTER_UP_TO:
        return cut.facts(), summary(cut, cut.k)
    shown = {"clusters": f"{cut.k:,}, of which these are the largest"}
    return cut.facts() | shown, summary(cut, _PREVIEWED)


def summary(cut: Cut, most: int | None = None) -> pd.DataFrame:
    """Tabulate each cluster's size, the means of its numbers and the modes of its categories.

    With `most` it is for display. It then takes only the largest clusters, and no means of sparse
    rows, which may have millions of columns.
    """
    table, labels, sizes = cut.fit.space.table, cut.labels, cut.sizes
    index = pd.Index(range(cut.k), name="cluster")
    if most is not None and cut.k > most:
        chosen, rows, labels = largest(labels, most)
        table, sizes, index = table.take(rows), sizes[chosen], index[chosen]
    if (form := cut.fit.space.form) is Form.PACKED or (form is Form.SPARSE and most is not None):
        return pd.DataFrame({"size": sizes}, index)
    found = pd.DataFrame(scores.means_by(labels, table.values, len(sizes)), copy=False)
    modes = {
        place: _modes(labels, table.values[:, place], table.categories[name], len(sizes))
        for place, name in enumerate(table.features)
        if name in table.categories
    }
    if modes:
        found = pd.concat([found.drop(columns=list(modes)), pd.DataFrame(modes)], axis=1)
        found = found.sort_index(axis=1).copy()
    found.insert(0, -1, sizes)
    names = [
        f"{name} (feature)" if name in ("size", "cluster") else name for name in table.features
    ]
    return found.set_axis(as_index(["size", *names]), axis=1).set_axis(index)


def size_counts(cut: Cut) -> pd.DataFrame:
    """Count the clusters, and their rows, in ranges of size that double."""
    powers = np.frexp(cut.sizes - 1)[1]
    counts = {"clusters": np.bincount(powers), "rows": np.bincount(powers, cut.sizes).astype(int)}
    tops = (1 << power for power in range(powers.max() + 1))
    names = [f"{top // 2 + 1:,} to {top:,}" if top > 2 else str(top) for top in tops]
    return pd.DataFrame(counts, pd.Index(names, name="size"))[counts["clusters"] > 0]


def _modes(labels: Array, codes: Array, categories: pd.Index, groups: int) -> pd.Series:
    """Find each cluster's most common category, or None where all its values are missing."""
    found, modes = scores.modes_by(labels, codes, groups), np.full(groups, None)
    modes[found >= 0] = categories[found[found >= 0]]
    index = as_index(modes)
    return pd.Series(index, dtype=index.dtype)


def medoid_rows(cut: Cut) -> Array:
    """Give the leaf of each cluster's medoid."""
    space = cut.fit.space
    with space.naming_rows():
        return medoids(
            space.y(), cut.labels, space.metric, workers=space.choices.workers,
            max_memory=space.choices.max_memory, **space.arguments,
        )  # fmt: skip


def predict(cut: Cut, new_rows: Any, max_distance: float | None) -> pd.Series:
    """Give each new row the label of its nearest clustered row, under the fitted scaling."""
    space, choices = cut.fit.space, cut.fit.space.choices
    check_max_distance(max_distance)
    if space.distances is not None or not isinstance(space.metric, str):
        raise ValueError("predict needs a tree of features under a built-in metric")
    new = read_new_rows(new_rows, space.table, choices.traits.is_mixed)
    points, rows = space.new_points(new), np.arange(len(new.index))
    if not new.is_complete and choices.missing != "pairwise":
        is_missing = np.isnan(new.values)
        if choices.missing == "error":
            raise ValueError(f"{new.place(is_missing)[0]} of the new rows is missing")
        rows = np.flatnonzero(~is_missing.any(axis=1))
        points = points[rows]
    with space.naming_rows(new.index[row] for row in rows):
        positions, distances = space.known_rows.nearest(points, choices.workers, choices.max_memory)
    labels = np.full(len(new.index), -1)
    labels[rows] = labels_within(cut.labels[positions], distances, max_distance)
    return pd.Series(labels, new.index, name="cluster", copy=False)
