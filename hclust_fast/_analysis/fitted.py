"""A fitted tree, and the evidence for where to cut it."""

from __future__ import annotations

import contextlib
import html
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

import hclust_fast as hc

from .evidence import scores
from .evidence.cophenetic import cophenetic_correlation
from .evidence.height_gaps import ks_at_largest_gaps
from .evidence.shares import feature_shares
from .groups import Groups, Rule
from .space import Space
from .tables.table import Array, Table, plain
from .tables.text import as_index, heading

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_USUAL_KS = range(2, 11)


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
        index = as_index(self._whole.features, "feature")
        return pd.DataFrame({**columns, "share": feature_shares(self._space)}, index)

    def suggest_k(
        self, ks: Iterable[int] | None = None, *, sample: scores.Sample = "auto"
    ) -> pd.DataFrame:
        """Evidence for each k: by default 2 to 10, and the k of the largest gaps in height.

        Higher is better in each column. `height_gap` is the range of heights that give k clusters.
        `sample` is as for `Groups.scores`, and a column says if the silhouette is from one.
        """
        wanted = self._candidate_ks(None) if ks is None else list(ks)
        cuts = list(hc.cut(self.Z, wanted).T)
        silhouettes, scored = scores.mean_silhouettes(self._space, cuts, sample)
        with np.errstate(invalid="ignore"):
            gaps = np.diff(self.Z[:, 2], prepend=0, append=np.nan)
        columns = {
            "height_gap": gaps[len(self.index) - np.array(wanted, np.intp)],
            "silhouette": silhouettes,
            "calinski_harabasz": [
                scores.centre_scores(self._space.coordinates, cut)[0] for cut in cuts
            ],
        }
        table = pd.DataFrame(columns, pd.Index(wanted, name="k"))
        return table if scored is None else table.assign(silhouette_sample=scored)

    def _candidate_ks(self, min_size: int | None) -> list[int]:
        """With `min_size`, a gap stands for the number of large enough clusters at it."""
        ks = ks_at_largest_gaps(self.Z[:, 2])
        if min_size is not None:
            ks = [int((np.bincount(hc.cut(self.Z, k)) >= min_size).sum()) for k in ks]
        return sorted(k for k in {*_USUAL_KS, *ks} if 1 < k < len(self.index))

    def _best_cut(self, min_size: int | None) -> Groups:
        """The candidate with the highest silhouette, or one cluster if there is none."""
        whole, cuts = self.cut(1, min_size=min_size), []
        with contextlib.suppress(ValueError):  # past the largest k attainable
            for k in self._candidate_ks(min_size):
                cuts.append(self.cut(k, min_size=min_size))
        found = scores.mean_silhouettes(self._space, [cut._labels for cut in cuts], "auto")[0]
        return whole if np.isnan(found).all() else cuts[np.nanargmax(found)]

    def cophenetic_correlation(self, *, sample: int | None = scores.SAMPLE) -> float:
        """How well the heights keep the distances. Above `sample` rows, an `Estimate`."""
        return cophenetic_correlation(self._space, self.Z, sample)

    def plot(
        self,
        k: int | None = None,
        *,
        height: float | None = None,
        leaves: int | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The dendrogram, and a cut if one is given. A large tree shows only its top `leaves`."""
        from .plots.figures import dendrogram

        groups = None if k is None and height is None else self.cut(k, height=height)
        return dendrogram(self, groups, leaves, ax)

    def heatmap(self, *, figure: Figure | None = None) -> Figure:
        """The standardised features, with rows in the tree's order and columns clustered."""
        from .plots.figures import heatmap

        return heatmap(self, None, figure)

    def to_newick(self) -> str:
        return hc.to_newick(self.Z, self.index)

    def _without(self, is_left_out: Array) -> Tree:
        """Refitted. The flags are by row of the whole table."""
        space = self._space.refit(np.flatnonzero(~is_left_out[self._is_kept]))
        return Tree(space, space.link_for_analyst(), self._whole, self._is_kept & ~is_left_out)

    def _facts(self) -> dict[str, str]:
        names, dropped = [str(name) for name in self._whole.features], self.dropped
        facts = {"rows": f"{len(self.index):,}"}
        if len(dropped):
            facts["dropped"] = f"{len(dropped):,} ({_some([str(plain(r)) for r in dropped[:9]])})"
        if names:
            facts["features"] = f"{len(names):,} ({_some(names)})"
        return facts | self._space.choices.describe(self._whole.features)

    def __repr__(self) -> str:
        return heading("Tree", self._facts())

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def _some(names: list[str]) -> str:
    return ", ".join(names[:8]) + ", ..." * (len(names) > 8)
