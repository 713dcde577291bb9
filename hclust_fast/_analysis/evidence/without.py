"""What changes in the tree and in the groups when some rows are left out."""

import numpy as np
import pandas as pd

from ..fitted import Cut, fit_tree
from ..tables.table import Array
from . import scores


def without(cut: Cut, rows: object) -> tuple[Cut, pd.DataFrame, pd.DataFrame, float]:
    """Refit without some rows, and give the new cut and the other fields of a `Change`."""
    fit, index = cut.fit, cut.fit.space.table.index
    is_one = not pd.api.types.is_list_like(rows) or isinstance(rows, tuple)
    is_one &= not isinstance(rows, tuple) or isinstance(index, pd.MultiIndex)
    names = pd.Index([rows] if is_one else list(rows))  # type: ignore[call-overload]
    if names.dtype == bool and index.dtype != bool:
        raise TypeError("without takes index labels, not a mask; pass table.index[mask]")
    if isinstance(index, pd.DatetimeIndex):
        names = pd.DatetimeIndex(names, tz=index.tz)
    if len(unknown := names[~names.isin(fit.whole.index)]):
        raise ValueError(f"the table has no row {unknown.tolist()[0]!r}")
    stays = ~index.isin(names)
    if not stays.any():
        raise ValueError("no row would be left")
    is_kept = fit.is_kept & ~fit.whole.index.isin(names)
    new = fit_tree(fit.space.refit(np.flatnonzero(stays)), fit.whole, is_kept, cut.rule)
    refitted = Cut(new, cut.rule, cut.rule.apply(new.space, new.Z))

    before = cut.labels[stays]
    after = scores.renamed_like(before, refitted.labels)
    moved = pd.DataFrame({"before": before, "after": after}, index[stays])[before != after]
    merges = fit.merges()[["left", "right", "size", "height"]].assign(
        **_fates(fit.made, new.made, stays)
    )
    return refitted, merges, moved, scores.adjusted_rand(before, after)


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
    """Hash the rows on each side of each merge, and put the lower hash first."""
    hashes, children = keys.tolist(), Z[:, :2].astype(np.intp)
    for left, right in zip(*children.T.tolist(), strict=True):
        hashes.append(hashes[left] ^ hashes[right])
    return np.sort(np.array(hashes, np.int64)[children], axis=1)
