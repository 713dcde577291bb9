"""The tree of the columns of the values whose rows were clustered."""

import re
from dataclasses import replace

import numpy as np

from .choices import GivenMetric, metric_name, read_choices
from .fitted import Fit, fit_tree
from .frames import WITHOUT_VALUES, clustered_values
from .space import Space
from .tables.table import Array, Table
from .tables.text import as_index

_OF_ANY_LENGTH = ("p",)  # the arguments of a metric that hold no value for each feature
_ROWS = re.compile(r"^row(s?)(?= .* of the table)")


def column_fit(
    space: Space,
    method: str | None = None,
    metric: GivenMetric | None = None,
    is_wanted: Array | bool = True,
) -> Fit:
    """Link the wanted columns, without the nominal ones, which have no distance to a number."""
    space.refuse("a tree of the columns", *WITHOUT_VALUES)
    own, table, count = space.choices, space.table, len(space)
    is_kept = (np.array(table.kinds) != "nominal") & is_wanted
    if not is_kept.any():
        raise ValueError("a tree of the columns needs a feature that is a number")
    if metric is None and not (own.traits.is_fitted or callable(own.metric)):
        metric = own.metric  # the others were made for these features, and not for the rows
    if (metric := metric_name(metric)) == "precomputed":
        raise ValueError("the columns hold values, so their metric cannot be 'precomputed'")
    arguments = dict(own.method_args) if method in (None, own.method) else {}
    if metric == own.metric:
        arguments |= {key: own.metric_args[key] for key in _OF_ANY_LENGTH if key in own.metric_args}
    values = clustered_values(space).T
    is_complete = table.is_complete or not np.isnan(values[is_kept]).any()
    # Checked without the features, of which there may be a million, all with the same choices.
    whole = Table(values, as_index(table.features), [], [], {}, is_complete=is_complete)
    choices = read_choices(
        whole, method or own.method, metric, "none", None, None,
        "error" if is_complete else "pairwise", arguments, max_memory=own.max_memory,
        workers=own.workers, optimal_ordering=own.optimal_ordering, reading=own.reading,
        max_height=None, row_scale=None,
    )  # fmt: skip
    names, unchanged = table.index.tolist(), ["none"] * count
    kinds = ["boolean" if values.dtype == bool else "numeric"] * count
    whole = replace(whole, features=names, kinds=kinds, columns=names)
    choices = replace(choices, scales=unchanged, transforms=unchanged, weights=[1.0] * count)
    columns = Space(whole, choices).keeping(is_kept)
    if fault := columns.scaling_fault(choices):
        raise ValueError(fault)
    try:
        return fit_tree(columns, whole, is_kept)
    except ValueError as error:  # which speaks of the transposed table
        raise ValueError(_ROWS.sub(r"column\1", str(error))) from None
