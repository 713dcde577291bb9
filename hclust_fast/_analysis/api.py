"""`cluster`: from a table and the analyst's decisions to a tree."""

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import hclust_fast as hc

from .choices import Choices, Metric, metric_name, read_choices, scaling_fault
from .space import Space
from .tables.distances import read_distances, refuse_square_names, refuse_square_values
from .tables.ids import refuse_id_names, refuse_row_counts
from .tables.table import Array, Table, as_frame, check_names, read_table, refuse_dates_among_text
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
    exclude: Sequence[Hashable] | None = None,
    similarity: float | None = None,
    symmetrize: str | None = None,
    optimal_ordering: bool = False,
    workers: int | None = None,
    max_memory: int | float | str | None = None,
    progress: bool | Callable[[float], object] = False,
    executor: Any = None,
    **metric_args: Any,
) -> Tree:
    """Transform, scale and weigh the features of a table, and build the tree of its rows.

    Parameters
    ----------
    table : pandas, polars or Arrow table, or array
        One observation a row. With ``metric="precomputed"`` it holds distances: condensed, square,
        or one triangle with the other blank or zero. The diagonal may be blank.
    method : str
        A linkage; see `linkage`.
    scale : str or dict
        none, center, zscore, range or robust, for all features or for each by name.
    metric : str or callable, optional
        Euclidean by default. Only gower takes text and categories.
    features : list, optional
        The columns to cluster on; all by default, but one that looks like an id is then refused.
    transform : str or dict, optional
        log, log1p or sqrt, applied before scaling.
    feature_weights : dict or list, optional
        What each feature's term in the distance is multiplied by; 1 by default.
    missing : {"error", "drop", "pairwise"}
        "drop" labels a row with a gap -1. "pairwise" compares rows on the features that both have.
    exclude : list, optional
        PackedPoints to leave out.
    similarity : float, optional
        Says that the table holds similarities, and gives that of identical rows. The distance is
        this number less the similarity.
    symmetrize : {"mean", "min", "max"}, optional
        Combines the distances of a pair's two directions. Without it, a difference is an error.
    optimal_ordering, workers, max_memory, progress, executor
        As for `linkage`. Checks do not use the executor.
    **metric_args
        Passed to the metric. gower's ``kinds`` is a dict by feature.

    Examples
    --------
    >>> tree = cluster({"x": [1, 2, 8, 9], "y": [10, 11, 19, 20]}, "complete", "range")
    >>> tree.cut(height=0.2).labels.tolist()
    [0, 0, 1, 1]
    """
    name, distances = metric_name(metric), None
    _check_keywords(metric_args, optimal_ordering)
    if name == "precomputed":
        if any(given is not None for given in (features, exclude, transform, feature_weights)):
            raise ValueError("distances have no features to choose, exclude, transform or weigh")
        whole, distances = read_distances(table, similarity, symmetrize)
    elif similarity is not None or symmetrize is not None:
        raise ValueError("similarity= and symmetrize= need metric='precomputed'")
    else:
        kinds = metric_args.pop("kinds", {}) if name == "gower" else None
        whole = _read_observations(table, features, exclude, kinds, metric is not None)
    choices = read_choices(
        whole, method, name, scale, transform, feature_weights, missing, metric_args, max_memory,
        workers,
    )  # fmt: skip
    choices = replace(
        choices, optimal_ordering=bool(optimal_ordering), symmetrize=symmetrize,
        similarity=None if similarity is None else float(similarity),
    )  # fmt: skip
    space, is_kept = kept_space(whole, choices, distances)
    if fault := scaling_fault(choices, space.table, space.unscaled):
        raise ValueError(fault)
    return Tree(space, space.link_for_analyst(progress, executor), whole, is_kept)


def _check_keywords(metric_args: Mapping[str, Any], optimal_ordering: bool) -> None:
    if not isinstance(optimal_ordering, bool | np.bool_):
        raise TypeError(f"optimal_ordering must be True or False, not {optimal_ordering!r}")
    if "w" in metric_args:
        raise TypeError("pass feature_weights in place of w")
    # The scores, the refits and `predict` would all go without these.
    for keyword in inspect.signature(hc.linkage).parameters.keys() & metric_args.keys():
        raise TypeError(
            f"unexpected argument {keyword!r}: hc.linkage takes it, but cluster does not"
        )


def _read_observations(
    table: Any, features: Any, exclude: Any, kinds: Any, has_metric: bool
) -> Table:
    """The chosen columns. What was left to a default must be beyond doubt."""
    frame = as_frame(table)
    if not isinstance(kinds, Mapping | None):
        raise TypeError("kinds must be a dict by feature")
    excluded = dict.fromkeys([] if exclude is None else _as_list(exclude))
    check_names(excluded, frame.columns, "exclude")
    chosen = frame.columns if features is None else _as_list(features)
    chosen = [name for name in chosen if name not in excluded]
    if not has_metric:
        refuse_square_names(frame, chosen)
    if features is None:
        refuse_id_names(frame, chosen)
    whole = read_table(frame, chosen, kinds, source=table)
    refuse_dates_among_text(frame, whole)
    if not len(frame):
        raise ValueError("the table has no rows")
    if not has_metric:
        refuse_square_values(whole)
    if features is None:
        refuse_row_counts(whole)
    return whole


def _as_list(names: Any) -> list[Hashable]:
    return list(names) if pd.api.types.is_list_like(names) else [names]


def kept_space(whole: Table, choices: Choices, distances: Array | None) -> tuple[Space, Array]:
    """The space of the rows that `missing` keeps, and which those are."""
    is_kept = _rows_to_keep(whole, choices.missing)
    return Space(whole if is_kept.all() else whole.take(is_kept), choices, distances), is_kept


def _rows_to_keep(table: Table, missing: str) -> Array:
    is_missing = np.isnan(table.values)
    if missing == "pairwise" or not is_missing.any():
        return np.ones(len(is_missing), bool)
    is_kept: Array = ~np.asarray(is_missing.any(axis=1))
    if missing == "error":
        raise ValueError(
            f"{table.place(is_missing)[0]} is missing (rows with a gap: {np.count_nonzero(~is_kept):,}"
            "); fill it in, or pass missing='drop' or missing='pairwise'"
        )
    if not is_kept.any():
        raise ValueError(
            f"every row has a gap, the first in {table.place(is_missing)[0]}; no row is left"
        )
    return is_kept
