"""`cluster`: from a table and the analyst's decisions to a tree."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import hclust_fast as hc

from .choices import Metric, metric_name, read_choices
from .space import Space
from .table import Array, Table, as_frame, kept, read_table
from .tree import Tree


def cluster(
    table: Any,
    method: str,
    scale: str | Mapping[Any, str],
    metric: Metric | None = None,
    features: Sequence[Hashable] | None = None,
    transform: str | Mapping[Any, str] | None = None,
    feature_weights: Mapping[Any, float] | Sequence[float] | None = None,
    missing: str = "error",
    *,
    workers: int | None = None,
    max_memory: int | float | str | None = None,
    progress: bool | Callable[[float], object] = False,
    executor: Any = None,
    **metric_args: Any,
) -> Tree:
    """Transform, scale and weigh the features of a table, and build the tree of its rows.

    Parameters
    ----------
    table : pandas or polars frame, or array
        One observation a row; or distances, with ``metric="precomputed"``.
    method : str
        A linkage; see `linkage`.
    scale : str or dict
        none, center, zscore, range or robust, for all features or for each by name.
    metric : str or callable, optional
        Euclidean by default. Only gower takes text and categories.
    features : list, optional
        The columns to cluster on; all by default.
    transform : str or dict, optional
        log, log1p or sqrt, applied before scaling.
    feature_weights : dict or list, optional
        What each feature's term in the distance is multiplied by; 1 by default.
    missing : {"error", "drop", "pairwise"}
        "drop" labels a row with a gap -1. "pairwise" compares rows on the features that both have.
    workers, max_memory, progress, executor, **metric_args
        As for `linkage`. gower's ``kinds`` is a dict by feature. Checks do not use the executor.

    Examples
    --------
    >>> tree = cluster({"x": [1, 2, 8, 9], "y": [10, 11, 19, 20]}, "complete", "range")
    >>> tree.cut(height=0.2).labels.tolist()
    [0, 0, 1, 1]
    """
    name, distances = metric_name(metric), None
    if name == "precomputed":
        if any(given is not None for given in (features, transform, feature_weights)):
            raise ValueError("distances have no features to choose, transform or weigh")
        whole, distances = read_distances(table)
    else:
        frame = as_frame(table)
        features = [features] if isinstance(features, str) else features
        kinds = metric_args.pop("kinds", {}) if name == "gower" else None
        if not isinstance(kinds, Mapping | None):
            raise TypeError("kinds must be a dict by feature")
        whole = read_table(frame, list(frame.columns if features is None else features), kinds)
        whole = replace(whole, values=kept(whole.values, table))
        if not len(frame):
            raise ValueError("the table has no rows")
        if metric is None and len(frame) == len(whole.features):
            hc.plan(whole.values)  # refuses a distance matrix, which scaling would disguise
    choices = read_choices(
        whole,
        method,
        name,
        scale,
        transform,
        feature_weights,
        missing,
        metric_args,
        max_memory,
        workers,
    )
    is_kept = _rows_to_keep(whole, missing)
    space = Space(whole if is_kept.all() else whole.take(is_kept), choices, distances)
    return Tree(space, space.link(workers, progress, executor), whole, is_kept)


def read_distances(table: Any) -> tuple[Table, Array]:
    is_masked = isinstance(table, np.ma.MaskedArray)
    distances = table.astype(float).filled(np.nan) if is_masked else kept(np.asarray(table), table)
    count = hc.plan(distances, metric="precomputed").observations
    index = table.index.copy() if isinstance(table, pd.DataFrame) else pd.RangeIndex(count)
    return Table(np.empty((count, 0)), index, [], [], {}), distances


def _rows_to_keep(table: Table, missing: str) -> Array:
    is_gap = np.isnan(table.values)
    if missing == "pairwise" or not is_gap.any():
        return np.ones(len(is_gap), bool)
    is_kept: Array = ~np.asarray(is_gap.any(axis=1))
    if missing == "error":
        raise ValueError(
            f"{table.place(is_gap)[0]} is missing (rows with a gap: {np.count_nonzero(~is_kept):,}"
            "); fill it in, or pass missing='drop' or missing='pairwise'"
        )
    if not is_kept.any():
        raise ValueError(
            f"every row has a gap, the first in {table.place(is_gap)[0]}; no row is left"
        )
    return is_kept
