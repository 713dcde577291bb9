"""A cut of a tree: its labels, what the clusters are like, and how far to trust them."""

from __future__ import annotations

import html
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

import hclust_fast as hc

from .evidence import checks, scores
from .evidence.scores import SAMPLE, Sample
from .space import transformed
from .tables.table import Array, as_frame_like, read_table
from .tables.text import as_index, heading, visible

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from .evidence.without import Change
    from .tree import Tree


class Rule(NamedTuple):
    k: int | None
    height: float | None
    min_size: int | None

    def __str__(self) -> str:
        where = f"k = {self.k}" if self.height is None else f"height {self.height:g}"
        return where + (f", min_size {self.min_size}" if self.min_size else "")

    def apply(self, Z: Array) -> Array:
        """To a refitted tree, which may not have k clusters to give."""
        if self.k is None:
            return hc.cut(Z, height=self.height, min_size=self.min_size)
        for k in range(min(self.k, (len(Z) + 1) // (self.min_size or 1)), 0, -1):
            try:
                return hc.cut(Z, k, min_size=self.min_size)
            except ValueError:
                continue
        return np.full(len(Z) + 1, -1)


@dataclass(frozen=True, repr=False, eq=False)
class Groups:
    """What `Tree.cut` gives."""

    tree: Tree
    _rule: Rule
    _labels: Array  # of the clustered rows

    @property
    def k(self) -> int:
        return int(self._labels.max()) + 1

    @property
    def labels(self) -> pd.Series:
        """On the table's index. -1 marks a dropped row, or one in a cluster below `min_size`."""
        labels = np.full(len(self.tree._is_kept), -1)
        labels[self.tree._is_kept] = self._labels
        return pd.Series(labels, self.tree._whole.index, name="cluster")

    def summary(self) -> pd.DataFrame:
        """Each cluster's size, and its features in their own units: means, or modes."""
        table, labels = self.tree._space.table, self._labels
        summary = pd.DataFrame(scores.means_by(labels, table.values, self.k))
        modes = {
            place: _modes(labels, table.values[:, place], table.categories[name], self.k)
            for place, name in enumerate(table.features)
            if name in table.categories
        }
        if modes:
            summary = pd.concat([summary.drop(columns=list(modes)), pd.DataFrame(modes)], axis=1)
            summary = summary.sort_index(axis=1).copy()
        summary.insert(0, -1, np.bincount(labels + 1)[1:])
        names = ["size (feature)" if name == "size" else name for name in table.features]
        return summary.set_axis(as_index(["size", *names]), axis=1).rename_axis("cluster")

    def scores(self, *, sample: Sample = "auto") -> pd.Series:
        """Mean silhouette and Calinski-Harabasz (higher is better), and Davies-Bouldin (lower).

        Above `sample` rows, the silhouette is the mean of so many, each scored against all rows,
        and an entry says so. "auto" scores every row up to 10,000, and above that enough for a
        standard error near 0.01. None scores every row.
        """
        space = self.tree._space
        (silhouette,), scored = scores.mean_silhouettes(space, [self._labels], sample)
        harabasz, bouldin = scores.centre_scores(space.coordinates, self._labels)
        found = {"silhouette": silhouette, "calinski_harabasz": harabasz, "davies_bouldin": bouldin}
        return pd.Series(found | ({} if scored is None else {"silhouette_sample": scored}))

    def predict(self, new_rows: Any) -> pd.Series:
        """The label of each new row's nearest clustered row, under the fitted scaling."""
        space = self.tree._space
        known, choices = space.table, space.choices
        if not known.features or not isinstance(space.metric, str):
            raise ValueError("predict needs a tree of features under a built-in metric")
        frame = as_frame_like(new_rows, known)
        kinds = dict(zip(known.features, known.kinds, strict=True))
        new = read_table(frame, known.features, kinds if space.metric == "gower" else None, known)
        is_missing = np.isnan(new.values) & (choices.missing != "pairwise")
        if is_missing.any() and choices.missing == "error":
            raise ValueError(f"{new.place(is_missing)[0]} of the new rows is missing")
        is_whole = ~is_missing.any(axis=1)
        centre, spread = space.scaling()
        both = np.vstack([space.unscaled, transformed(new, choices.transforms)[is_whole]])
        labels = np.full(len(frame), -1)
        with space.naming_rows(new.index[is_whole]):
            nearest = hc.nearest(
                space.weighted((both - centre) / spread), len(space), space.metric,
                workers=choices.workers, **space.arguments,
            )  # fmt: skip
        labels[is_whole] = self._labels[nearest]
        return pd.Series(labels, frame.index, name="cluster")

    def sensitivity(self, *, sample: int | None = SAMPLE) -> pd.DataFrame:
        """Agreement with the groups under other scalings, other linkages and shuffled rows.

        All are cut at this k. Above `sample` rows, linkages are compared on a sample, and a column
        says so.
        """
        return checks.sensitivity(self, sample)

    def stability(self, resamples: int | None = None, *, seed: int = 0) -> pd.DataFrame:
        """Each cluster's Jaccard overlap with its best match, over refits on bootstrap samples.

        There are 100 by default, falling to 20 from 100,000 rows.
        """
        return checks.stability(self, resamples, seed)

    def influence(self, candidates: int | None = None) -> pd.DataFrame:
        """The rows whose removal changes the groups, the most influential first.

        Every row is tried up to 3,000. Above that, or given a number of `candidates`, half are the
        rows that stay alone longest, and half are drawn at random; a column says how many.
        """
        return checks.influence(self, candidates)

    def without(self, rows: Any) -> Change:
        """Refit without the rows of these index labels, and compare merges and groups."""
        from .evidence.without import without

        return without(self, rows)

    def record(self) -> dict[str, Any]:
        """Every choice and convention, a hash of the data and the labels, for JSON and `replay`."""
        from .records.record import record

        return record(self)

    def plot(self, *, leaves: int | None = None, ax: Axes | None = None) -> Axes:
        """The dendrogram, with the cut drawn and the clusters coloured."""
        from .plots.figures import dendrogram

        return dendrogram(self.tree, self, leaves, ax)

    def heatmap(self, *, figure: Figure | None = None) -> Figure:
        from .plots.figures import heatmap

        return heatmap(self.tree, self, figure)

    def report(self, path: str | os.PathLike[str], *, checks: bool | None = None) -> None:
        """Write one self-contained page. The checks that refit run by default on small tables."""
        from .report import write_report

        write_report(self, path, checks)

    def _facts(self) -> dict[str, str]:
        facts = self.tree._facts() | {"cut": str(self._rule), "clusters": f"{self.k:,}"}
        if small := np.count_nonzero(self._labels < 0):
            facts["too small"] = f"{small:,} rows, labelled -1"
        return facts

    def __repr__(self) -> str:
        return f"{heading('Groups', self._facts())}\n{visible(repr(self.summary()))}"

    def _repr_html_(self) -> str:
        summary = visible(self.summary().to_html(max_rows=30, max_cols=20))
        return f"<pre>{html.escape(heading('Groups', self._facts()))}</pre>{summary}"


def _modes(labels: Array, codes: Array, categories: pd.Index, groups: int) -> pd.Series:
    is_known = ~np.isnan(codes) & (labels >= 0)
    modes = np.full(groups, None)
    if is_known.any():
        clusters, found, counts = scores.overlaps(labels[is_known], codes[is_known].astype(np.intp))
        order = np.lexsort((-counts, clusters))
        present, firsts = np.unique(clusters[order], return_index=True)
        modes[present] = categories[found[order[firsts]]]
    index = as_index(modes)
    return pd.Series(index, dtype=index.dtype)
