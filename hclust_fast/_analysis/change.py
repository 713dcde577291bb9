"""The result of `Groups.without`."""

import html
from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True, repr=False, eq=False)
class Change:
    """What changes when some rows are left out. `Groups.without` makes one.

    Attributes
    ----------
    groups : Groups
        Refitted with the same choices and cut by the same rule. Labels are numbered afresh.
    merges : DataFrame
        The original merges. `status` is "stands", "changed", or "gone" if a side was left out.
    moved : DataFrame
        The rows that end up in another cluster, once new clusters are matched to the old.
    adjusted_rand : float
        The agreement of the old and the new labels of the remaining rows.

    Examples
    --------
    >>> groups = hc.cluster({"x": [0, 1, 3, 10, 11, 13]}, "single", "none").cut(2)
    >>> groups.without([5])
    Merges: 4 standing, 0 changed, 1 gone
    Clusters: 2; rows moved: 0; adjusted Rand: 1.000
    """

    groups: Any  # a Groups, whose module imports this one
    merges: pd.DataFrame
    moved: pd.DataFrame
    adjusted_rand: float

    def __repr__(self) -> str:
        counts = self.merges["status"].value_counts()
        moves = self.moved.value_counts().rename("rows").reset_index()
        return (
            f"Merges: {counts['stands']:,} standing, {counts['changed']:,} changed, "
            f"{counts['gone']:,} gone\nClusters: {self.groups.k:,}; "
            f"rows moved: {len(self.moved):,}; adjusted Rand: {self.adjusted_rand:.3f}"
        ) + (f"\n{moves.to_string(index=False, max_rows=20)}" if len(moves) else "")

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"
