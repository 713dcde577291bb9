"""`cluster` and `replay`: from a table and the analyst's decisions to a tree."""

import inspect
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._api.linkage import linkage
from .._runtime.machine_limits import check_workers
from .choices import (
    GivenMetric,
    metric_name,
    metric_traits,
    read_choices,
    read_max_height,
    read_row_scale,
)
from .fitted import fit_tree, rows_to_keep
from .groups import Groups
from .records.formats import current
from .records.record import refit
from .space import Space
from .tables.distances import Reading, refuse_square_names, refuse_square_values
from .tables.features import read_table, refuse_dates_among_text
from .tables.forms import as_rows, axes_of
from .tables.ids import refuse_id_names, refuse_row_counts
from .tables.pairs import read_distances
from .tables.table import Table, check_names
from .tree import Tree


def cluster(
    table: Any,
    method: str,
    scale: str | Mapping[Any, str],
    metric: GivenMetric | None = None,
    features: Sequence[Hashable] | None = None,
    transform: str | Mapping[Any, str] | None = None,
    feature_weights: Mapping[Any, float] | Sequence[float] | None = None,
    missing: str = "error",
    *,
    row_scale: str | None = None,
    exclude: Sequence[Hashable] | None = None,
    similarity: float | None = None,
    symmetrize: str | None = None,
    pairs: Sequence[Hashable] | None = None,
    absent: float | None = None,
    max_height: float | None = None,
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
        One observation a row, dense or sparse. A column of equal-length lists is a block of
        features. With ``metric="precomputed"`` it holds distances: condensed, square, one triangle
        with the other blank or zero, or listed pairs. The diagonal may be blank.
    method : str
        A linkage; see `linkage`.
    scale : str or dict
        none, center, zscore, range or robust, for all features or for each by name.
    metric : str or callable, optional
        Euclidean by default. Only gower [1]_ takes text and categories.
    features : list, optional
        The columns to cluster on; all by default, but one that looks like an id is then refused.
    transform : str or dict, optional
        log, log2, log10, log1p or sqrt, applied before scaling.
    feature_weights : dict or list, optional
        What each feature's term in the distance is multiplied by; 1 by default.
    missing : {"error", "drop", "pairwise"}
        What a missing value leads to. "drop" labels its row -1. "pairwise" compares two rows on
        the features that both have.
    row_scale : {"center", "zscore", "unit", "total", "hellinger"}, optional
        Scales each row by its own values, after `transform` and before `scale`: to mean 0, and
        standard deviation 1; to length 1; to shares of its total; or to the roots of those [2]_.
    exclude : list, optional
        Columns to leave out.
    similarity : float, optional
        Says that the table holds similarities, and gives that of identical rows. The distance is
        this number less the similarity.
    symmetrize : {"mean", "min", "max"}, optional
        Combines the distances of a pair's two directions. Without it, a difference is an error.
    pairs : tuple of three column names, optional
        Says that each row lists two items and their value. The items are numbered by first
        appearance, row by row. A sparse matrix of distances lists pairs too, and needs no names.
    absent : float, optional
        The distance of every pair that is not listed: no less than any listed distance, or inf. It
        is needed only if a pair is missing, and serves single, complete, average and weighted
        linkage.
    max_height : float, optional
        Make only the merges up to this height, which can be far quicker. The tree is then a forest,
        and refuses a cut that would need more.
    optimal_ordering, workers, max_memory, progress, executor
        As for `linkage`. Checks do not use the executor.
    **metric_args
        The linkage's parameter if it has one, and the metric's arguments. gower's ``kinds`` is a
        dict by feature.

    Returns
    -------
    Tree
        The tree, with a copy of the table and every choice that led to it.

    Raises
    ------
    ValueError
        If a choice is unknown or conflicts with another, a value is missing or infinite, or the
        defaults would cluster an id column or a distance matrix as features.
    TypeError
        If a column holds dates, or text that the metric cannot read, or an argument is unexpected.
    MemoryError
        If the tree cannot be built within `max_memory`.

    References
    ----------
    .. [1] Gower, J. C. (1971). A general coefficient of similarity and some of its properties.
       Biometrics 27, 857-871.
    .. [2] Legendre, P. and Gallagher, E. D. (2001). Ecologically meaningful transformations for
       ordination of species data. Oecologia 129, 271-280.

    Examples
    --------
    >>> tree = cluster({"x": [1, 2, 8, 9], "y": [10, 11, 19, 20]}, "complete", "range")
    >>> tree.cut(height=0.2).labels.tolist()
    [0, 0, 1, 1]
    """
    name, distances = metric_name(metric), None
    _check_keywords(metric_args, optimal_ordering)
    reading = Reading.checked(similarity, symmetrize, pairs, absent)
    if name == "precomputed":
        if any(given is not None for given in (features, exclude, transform, feature_weights)):
            raise ValueError("distances have no features to choose, exclude, transform or weigh")
        whole, distances = read_distances(table, reading)
    elif similarity is not None or symmetrize is not None:
        raise ValueError("similarity= and symmetrize= need metric='precomputed'")
    elif reading.is_list:
        raise ValueError("pairs= and absent= need metric='precomputed'")
    else:
        kinds = metric_args.pop("kinds", {}) if metric_traits(name, {}).is_mixed else None
        whole = _read_observations(table, features, exclude, kinds, metric is not None)
    choices = read_choices(
        whole, method, name, scale, transform, feature_weights, missing, metric_args,
        max_memory=max_memory, workers=workers, optimal_ordering=bool(optimal_ordering),
        reading=reading, max_height=read_max_height(max_height),
        row_scale=read_row_scale(row_scale, whole),
    )  # fmt: skip
    is_kept = rows_to_keep(whole, missing)
    space = Space(whole, choices, distances).keeping(is_kept)
    if fault := space.scaling_fault(choices):
        raise ValueError(fault)
    return Tree(fit_tree(space, whole, is_kept, progress=progress, executor=executor))


def replay(record: Mapping[str, Any], table: Any, *, workers: int | None = None) -> Groups:
    """Repeat a recorded analysis on the same data.

    Parameters
    ----------
    record : dict
        What `Groups.record` gave, in this release or an earlier one.
    table : pandas, polars or Arrow table, or array
        The recorded data. Its index, and columns that were not features, may differ.
    workers : int, optional
        As for `linkage`.

    Returns
    -------
    Groups
        The recorded cut of the refitted tree.

    Raises
    ------
    ValueError
        If the table is not the recorded data, or the record is damaged, is of a later format or
        had a function for its metric.
    TypeError
        If `record` is not a dict.

    Warns
    -----
    UserWarning
        If the labels differ from the recorded ones, as they can where distances tie.

    Examples
    --------
    >>> table = {"x": [1, 2, 8, 9]}
    >>> record = cluster(table, "average", "none").cut(2).record()
    >>> replay(record, table).labels.tolist()
    [0, 0, 1, 1]
    """
    if not isinstance(record, Mapping):
        raise TypeError("record must be the dict from record(); read a file with json.load")
    cut = refit(current(record), table, check_workers(workers))
    if different := np.count_nonzero(cut.all_labels() != record["labels"]):
        warnings.warn(
            f"the labels differ from the record's in {different:,} of the rows: tied distances "
            "fell differently, or the record was edited. It was made with "
            f"{record.get('versions')}",
            stacklevel=2,
        )
    return Groups(Tree(cut.fit), cut)


def _check_keywords(metric_args: Mapping[str, Any], optimal_ordering: bool) -> None:
    if not isinstance(optimal_ordering, bool | np.bool_):
        raise TypeError(f"optimal_ordering must be True or False, not {optimal_ordering!r}")
    if "w" in metric_args:
        raise TypeError("pass feature_weights in place of w")
    # The scores, the refits and `predict` would all go without these.
    for key in inspect.signature(linkage).parameters.keys() & metric_args.keys():
        raise TypeError(f"unexpected argument {key!r}: hc.linkage takes it, but cluster does not")


def _read_observations(
    table: Any, features: Any, exclude: Any, kinds: Any, has_metric: bool
) -> Table:
    """Read the chosen columns. A default is refused where the table suggests another intent."""
    rows = as_rows(table)
    columns, is_frame = axes_of(rows)[1].tolist(), isinstance(rows, pd.DataFrame)
    if not isinstance(kinds, Mapping | None):
        raise TypeError("kinds must be a dict by feature")
    excluded = dict.fromkeys([] if exclude is None else _as_list(exclude))
    check_names(excluded, columns, "exclude")
    chosen = columns if features is None else _as_list(features)
    chosen = [name for name in chosen if name not in excluded]
    if not rows.shape[0] and chosen:
        raise ValueError("the table has no rows")
    if is_frame and not has_metric:
        refuse_square_names(rows, chosen)
    if is_frame and features is None:
        refuse_id_names(rows, chosen)
    whole = read_table(rows, chosen, kinds, source=table)
    refuse_dates_among_text(rows, whole)
    if not has_metric:
        refuse_square_values(whole)
    if features is None:
        refuse_row_counts(whole)
    return whole


def _as_list(names: Any) -> list[Hashable]:
    return list(names) if pd.api.types.is_list_like(names) else [names]
