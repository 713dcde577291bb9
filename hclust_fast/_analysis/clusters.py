"""What the clusters of a cut are like, and which of them a new row belongs to."""

from typing import Any

import numpy as np
import pandas as pd

from .._api.nearest import nearest
from .evidence import scores
from .fitted import Cut, largest
from .space import transformed
from .tables.table import Array, as_frame_like, read_table
from .tables.text import as_index

_EVERY_CLUSTER_UP_TO, _PREVIEWED = 60, 10


def preview(cut: Cut) -> tuple[dict[str, str], pd.DataFrame]:
    """Give the facts and the summary that fit a screen."""
    if cut.k <= _EVERY_CLUSTER_UP_TO:
        return cut.facts(), summary(cut)
    shown = {"clusters": f"{cut.k:,}, of which these are the largest"}
    return cut.facts() | shown, summary(cut, _PREVIEWED)


def summary(cut: Cut, most: int | None = None) -> pd.DataFrame:
    """Tabulate each cluster's size, the means of its numbers and the modes of its categories.

    Of more than `most` clusters it takes the largest, and reads only their rows.
    """
    table, labels, sizes = cut.fit.space.table, cut.labels, cut.sizes
    index = pd.Index(range(cut.k), name="cluster")
    if most is not None and cut.k > most:
        chosen, rows, labels = largest(labels, most)
        table, sizes, index = table.take(rows), sizes[chosen], index[chosen]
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
    names = ["size (feature)" if name == "size" else name for name in table.features]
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
    is_known = ~np.isnan(codes) & (labels >= 0)
    modes = np.full(groups, None)
    if is_known.any():
        clusters, found, counts = scores.overlaps(labels[is_known], codes[is_known].astype(np.intp))
        order = np.lexsort((-counts, clusters))
        present, firsts = np.unique(clusters[order], return_index=True)
        modes[present] = categories[found[order[firsts]]]
    index = as_index(modes)
    return pd.Series(index, dtype=index.dtype)


def predict(cut: Cut, new_rows: Any) -> pd.Series:
    """Give each new row the label of its nearest clustered row, under the fitted scaling."""
    space = cut.fit.space
    known, choices = space.table, space.choices
    if not known.features or not isinstance(space.metric, str):
        raise ValueError("predict needs a tree of features under a built-in metric")
    frame = as_frame_like(new_rows, known)
    kinds = dict(zip(known.features, known.kinds, strict=True))
    new = read_table(frame, known.features, kinds if choices.traits.is_mixed else None, known)
    is_missing = np.isnan(new.values) & (choices.missing != "pairwise")
    if is_missing.any() and choices.missing == "error":
        raise ValueError(f"{new.place(is_missing)[0]} of the new rows is missing")
    is_whole = ~is_missing.any(axis=1)
    _, centre, spread = space.scaled
    both = np.vstack([space.unscaled, transformed(new, choices.transforms)[is_whole]])
    labels = np.full(len(frame), -1)
    with space.naming_rows(new.index[is_whole]):
        rows = nearest(
            space.weighted((both - centre) / spread), len(space), space.metric,
            workers=choices.workers, **space.arguments,
        )  # fmt: skip
    labels[is_whole] = cut.labels[rows]
    return pd.Series(labels, frame.index, name="cluster")
