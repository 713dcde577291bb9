"""What changes in the tree and in the groups when some rows are left out."""

import html
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..groups import Groups
from ..tables.table import Array
from . import scores


@dataclass(frozen=True, repr=False, eq=False)
class Change:
    """What `Groups.without` gives."""

    groups: Groups
    """Refitted with the same choices and cut by the same rule. Labels are numbered afresh."""
    merges: pd.DataFrame
    """The original merges. `status` is "stands", "changed", or "gone" if a side was left out."""
    moved: pd.DataFrame
    """The rows that end up in another cluster, once new clusters are matched to the old."""
    adjusted_rand: float

    def _heading(self) -> str:
        counts = self.merges["status"].value_counts()
        return (
            f"MergeLog: {counts['stands']:,} standing, {counts['changed']:,} changed, "
            f"{counts['gone']:,} gone\nClusters: {self.groups.k:,}; "
            f"rows moved: {len(self.moved):,}; adjusted Rand: {self.adjusted_rand:.3f}"
        )

    def __repr__(self) -> str:
        moves = self.moved.value_counts().rename("rows").reset_index()
        return self._heading() + (
            f"\n{moves.to_string(index=False, max_rows=20)}" * bool(len(moves))
        )

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def without(groups: Groups, rows: object) -> Change:
    tree = groups.tree
    is_one = not pd.api.types.is_list_like(rows) or isinstance(rows, tuple)
    is_one &= not isinstance(rows, tuple) or isinstance(tree.index, pd.MultiIndex)
    names = pd.Index([rows] if is_one else list(rows))  # type: ignore[call-overload]
    if names.dtype == bool and tree.index.dtype != bool:
        raise TypeError("without takes index labels, not a mask; pass table.index[mask]")
    if isinstance(tree.index, pd.DatetimeIndex):
        names = pd.DatetimeIndex(names, tz=tree.index.tz)
    if len(unknown := names[~names.isin(tree._whole.index)]):
        raise ValueError(f"the table has no row {unknown.tolist()[0]!r}")
    stays = ~tree.index.isin(names)
    if not stays.any():
        raise ValueError("no row would be left")
    new = tree._without(tree._whole.index.isin(names))
    refitted = Groups(new, groups._rule, groups._rule.apply(new.Z))

    before = groups._labels[stays]
    after = scores.renamed_like(before, refitted._labels)
    moved = pd.DataFrame({"before": before, "after": after}, new.index)[before != after]
    merges = tree.merges()[["left", "right", "size", "height"]].assign(
        **_fates(tree.Z, new.Z, stays)
    )
    return Change(refitted, merges, moved, scores.adjusted_rand(before, after))


def _fates(old: Array, new: Array, stays: Array) -> dict[str, object]:
    """A merge stands if the new tree joins the same two sets of remaining rows."""
    keys = np.random.default_rng(0).integers(1, 2**63, len(stays), np.uint64) * stays
    old_sides, new_sides = _sides(old, keys), _sides(new, keys[stays])
    heights = pd.Series(new[:, 2], pd.MultiIndex.from_arrays(new_sides.T))
    new_height = heights.reindex(pd.MultiIndex.from_arrays(old_sides.T)).to_numpy()
    codes = np.where(old_sides[:, 0] == 0, 2, np.isnan(new_height))
    status = pd.Categorical.from_codes(codes, ["stands", "changed", "gone"])
    return {"status": status, "new_height": new_height}


def _sides(Z: Array, keys: Array) -> Array:
    """For each merge, a hash of each side's rows, the lower first."""
    hashes, children = keys.tolist(), Z[:, :2].astype(np.intp)
    for left, right in zip(*children.T.tolist(), strict=True):
        hashes.append(hashes[left] ^ hashes[right])
    return np.sort(np.array(hashes, np.int64)[children], axis=1)
