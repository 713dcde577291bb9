"""What sets each cluster apart from the others, by effect size."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..._api.cells import run_starts
from ..._inputs.sparse import is_sparse
from ..fitted import Cut
from ..space import Form
from ..tables.features import read_table
from ..tables.matching import check_found, matched
from ..tables.table import Array, Table
from ..tables.text import as_index
from .checks import check_count
from .scores import means_by, overlaps

_BLOCK_CELLS = 1 << 20
_ROUNDING = 1e-14  # of a sum of squares


def describe(cut: Cut, given: Any, top: int | None) -> pd.DataFrame:
    """Compare each cluster with the rows of the others, feature by feature."""
    if cut.k < 2:
        raise ValueError(f"describe compares clusters, so it needs 2 or more, not {cut.k}")
    if given is None:
        cut.fit.space.refuse("without a table, effect sizes", *set(Form) - {Form.TABLE})
    table = cut.fit.space.table if given is None else _read(cut, given)
    found = np.full((4, cut.k, len(table.features)), np.nan)
    levels = np.full(found.shape[1:], None)
    rows = np.flatnonzero(cut.labels >= 0)
    for some, values in _blocks(table, rows):
        found[:, :, some] = _of_numbers(values, cut.labels[rows], cut.k)
    for place, name in enumerate(table.features):
        if name in table.categories:
            found[:, :, place], codes = _of_categories(table.values[:, place], cut.labels, cut.k)
            levels[:, place] = np.append(table.categories[name].to_numpy(object), np.full(1, None))[
                codes
            ]
    order = np.argsort(-abs(found[0]), axis=1, kind="stable")
    order = order if top is None else order[:, : check_count(top, "top")]
    clusters, places = np.repeat(np.arange(cut.k), order.shape[1]), order.ravel()
    index = pd.MultiIndex(
        [range(cut.k), as_index(table.features)], [clusters, places], names=["cluster", "feature"]
    )
    columns = ["effect", "mean", "others", "count"]
    frame = pd.DataFrame(found[:, clusters, places].T, index, columns).astype({"count": int})
    if table.categories:
        frame.insert(0, "level", pd.Series(levels[clusters, places], index, object))
    return frame


def _read(cut: Cut, given: Any) -> Table:
    """Read the clustered rows of a table: by label if it is pandas's, and otherwise by position."""
    if is_sparse(given):
        raise TypeError("describe needs a dense table; pass table.toarray()")
    frame, places = matched(given, cut.fit.whole.index, cut.fit.is_kept, "the table")
    check_found(places, cut.fit.space.table.index, "the table", "row")
    return read_table(frame, frame.columns.tolist(), {}).take(places)


def _blocks(table: Table, rows: Array) -> Iterator[tuple[slice, Array]]:
    step = _BLOCK_CELLS // len(rows) + 1
    for start in range(0, len(table.features), step):
        some = slice(start, start + step)
        yield some, table.values[rows, some].astype(np.float64)


def _of_numbers(values: Array, labels: Array, k: int) -> tuple[Array, ...]:
    """Give Cohen's d, the two means and the count of known values, by cluster and feature."""
    exponents = np.frexp(np.fmax.reduce(abs(values)))[1]
    values = np.ldexp(values, -exponents)  # safe to square
    origin = np.nan_to_num(np.fmin.reduce(values))  # so that a constant is exactly 0
    values -= origin
    counts = np.rint(means_by(labels, ~np.isnan(values) * 1.0, k) * np.bincount(labels)[:, None])
    means, total = means_by(labels, values, k), counts.sum(axis=0)
    with np.errstate(all="ignore"):
        sums = np.nan_to_num(means) * counts
        others = (sums.sum(axis=0) - sums) / (total - counts)
        squares = np.nansum(np.square(values - sums.sum(axis=0) / total), axis=0)
        # What is left of the sum of squares lies within the cluster and within the others.
        left = squares - (means - others) ** 2 * counts * (total - counts) / total
        effects = (means - others) / np.sqrt(abs(left) * (left > _ROUNDING * squares) / (total - 2))
    return (
        effects,
        np.ldexp(means + origin, exponents),
        np.ldexp(others + origin, exponents),
        counts,
    )


def _of_categories(codes: Array, labels: Array, k: int) -> tuple[Array, Array]:
    """Give the same with Cohen's h, for each cluster's most over-represented level; and that."""
    is_known = ~np.isnan(codes) & (labels >= 0)
    labels, codes = labels[is_known], codes[is_known].astype(np.intp)
    found, chosen = np.full((4, k), np.nan), np.full(k, -1)
    found[3] = counts = np.bincount(labels, minlength=k)
    if len(labels):
        clusters, levels, shared = overlaps(labels, codes)
        with np.errstate(invalid="ignore"):
            share = shared / counts[clusters]
            others = (np.bincount(codes)[levels] - shared) / (len(labels) - counts[clusters])
        effects = 2 * (np.arcsin(np.sqrt(share)) - np.arcsin(np.sqrt(others)))
        best = np.lexsort((-effects, clusters))[run_starts(clusters)]
        found[:3, clusters[best]] = effects[best], share[best], others[best]
        chosen[clusters[best]] = levels[best]
    return found, chosen
