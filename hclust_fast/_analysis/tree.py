"""A fitted tree, and the evidence for where to cut it."""

from __future__ import annotations

import html
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

import hclust_fast as hc

from . import scores
from .groups import Groups, Rule
from .shares import feature_shares
from .space import Space
from .table import Array, Table, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Tree:
    """What `cluster` gives. Leaf i of `Z` is the row `index[i]`."""

    _space: Space
    Z: Array
    _whole: Table
    _is_kept: Array

    @property
    def index(self) -> pd.Index:
        """The rows that were clustered."""
        return self._space.table.index

    @property
    def dropped(self) -> pd.Index:
        """The rows that were left out."""
        return self._whole.index[~self._is_kept]

    def cut(
        self, k: int | None = None, *, height: float | None = None, min_size: int | None = None
    ) -> Groups:
        """Flat clusters, by the rules of `hc.cut`."""
        if any(map(pd.api.types.is_list_like, (k, height))):
            raise TypeError("a tree is cut at one k or one height; hc.cut(tree.Z, ...) takes lists")
        labels = hc.cut(self.Z, k, height=height, min_size=min_size)
        rule = Rule(k and int(k), height and float(height), min_size and int(min_size))
        return Groups(self, rule, labels)

    def merges(self) -> pd.DataFrame:
        """One row for each merge. `gap` is the rise to the next one."""
        Z, count = self.Z, len(self.index)
        columns = dict(zip(("left", "right"), Z[:, :2].T.astype(np.intp), strict=True))
        columns |= {"height": Z[:, 2], "size": Z[:, 3].astype(np.intp)}
        with np.errstate(invalid="ignore"):
            columns["gap"] = np.diff(Z[:, 2], append=np.nan)
        if self._space.choices.method == "ward":
            columns["ss_increase"] = Z[:, 2] ** 2 / 2
        return pd.DataFrame(columns, pd.RangeIndex(count, 2 * count - 1, name="node"))

    def feature_shares(self) -> pd.DataFrame:
        """Each feature's share of the distance, or of its square, summed over all pairs."""
        choices = self._space.choices
        columns = {
            "transform": choices.transforms,
            "scale": choices.scales,
            "weight": choices.weights,
        }
        index = pd.Index(self._whole.features, name="feature", tupleize_cols=False)
        return pd.DataFrame({**columns, "share": feature_shares(self._space)}, index)

    def suggest_k(
        self, ks: Iterable[int] | None = None, *, sample: int | None = scores.SAMPLE
    ) -> pd.DataFrame:
        """Evidence for each k, by default 2 to 10. Higher is better in each column.

        `height_gap` is the range of heights that give k clusters. Above `sample` rows, the
        silhouette is that of a sample, and a column says so.
        """
        count = len(self.index)
        wanted = list(range(2, min(count, 11)) if ks is None else ks)
        cuts, rows = hc.cut(self.Z, wanted).T, scores.sample_rows(count, sample)
        with np.errstate(invalid="ignore"):
            gaps = np.diff(self.Z[:, 2], prepend=0, append=np.nan)
        columns = {
            "height_gap": gaps[count - np.array(wanted, np.intp)],
            "silhouette": [scores.mean_silhouette(self._space, cut, rows) for cut in cuts],
            "calinski_harabasz": [
                scores.centre_scores(self._space.coordinates, cut)[0] for cut in cuts
            ],
        }
        table = pd.DataFrame(columns, pd.Index(wanted, name="k"))
        return table if rows is None else table.assign(silhouette_sample=len(rows))

    def cophenetic_correlation(self, *, sample: int | None = scores.SAMPLE) -> float:
        """How well the heights keep the distances. Above `sample` rows, an `Estimate`."""
        space, rows = self._space, scores.sample_rows(len(self.index), sample)
        value = hc.cophenetic_correlation(
            self.Z, space.y(rows), space.metric, leaves=rows, workers=space.choices.workers,
            **space.arguments,
        )  # fmt: skip
        return value if rows is None else scores.Estimate(value, len(rows))

    def plot(
        self,
        k: int | None = None,
        *,
        height: float | None = None,
        leaves: int | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The dendrogram, and a cut if one is given. A large tree shows only its top `leaves`."""
        from .plots import dendrogram

        groups = None if k is None and height is None else self.cut(k, height=height)
        return dendrogram(self, groups, leaves, ax)

    def heatmap(self, *, figure: Figure | None = None) -> Figure:
        """The standardised features, with rows in the tree's order and columns clustered."""
        from .plots import heatmap

        return heatmap(self, None, figure)

    def to_newick(self) -> str:
        return hc.to_newick(self.Z, self.index)

    def _without(self, is_left_out: Array) -> Tree:
        """Refitted. The flags are by row of the whole table."""
        space = self._space.refit(np.flatnonzero(~is_left_out[self._is_kept]))
        return Tree(
            space, space.link(space.choices.workers), self._whole, self._is_kept & ~is_left_out
        )

    def _facts(self) -> dict[str, str]:
        names, dropped = [str(name) for name in self._whole.features], self.dropped
        facts = {"rows": f"{len(self.index):,}"}
        if len(dropped):
            facts["dropped"] = f"{len(dropped):,} ({_some([str(plain(r)) for r in dropped[:9]])})"
        if names:
            facts["features"] = f"{len(names):,} ({_some(names)})"
        return facts | self._space.choices.describe(self._whole.features)

    def __repr__(self) -> str:
        return "\n".join(["Tree", *(f"  {key:<10}{text}" for key, text in self._facts().items())])

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def _some(names: list[str]) -> str:
    return ", ".join(names[:8]) + ", ..." * (len(names) > 8)
