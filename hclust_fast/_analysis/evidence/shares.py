"""Each feature's share of the distances, summed over all pairs of rows."""

import numpy as np
import pandas as pd

from ..._distances.metrics.registry import METRICS, Metric
from ..coordinates import column_blocks
from ..space import Form, Space
from ..tables.table import Array
from ..tables.text import as_index


def feature_shares(space: Space) -> pd.DataFrame:
    """Tabulate each feature's share beside the choices that led to it."""
    choices = space.choices
    space.refuse("the shares of features", Form.SPARSE, Form.PAIRS)
    if not (metric := choices.traits).share_power:
        additive = ", ".join(each.name for each in METRICS if each.share_power)
        raise ValueError(f"only these distances are sums over features: {additive}")
    kinds = np.array(space.arguments.get("kinds", ["numeric"] * space.points.shape[1]))
    sums = np.concatenate([
        _sums_of_terms(columns, kinds[some], metric)
        for some, columns in space.coordinates or column_blocks(space.points)
    ]) * space.arguments.get("w", 1)  # fmt: skip
    columns = {"transform": choices.transforms, "scale": choices.scales, "weight": choices.weights}
    index = as_index(space.table.features, "feature")
    return pd.DataFrame({**columns, "share": sums / (sums.sum() or np.nan)}, index)


def _sums_of_terms(columns: Array, kinds: Array, metric: Metric) -> Array:
    """Sum each feature's term over all pairs. `columns` has a feature a row, and is overwritten."""
    is_known = ~np.isnan(columns)
    counts = is_known.sum(axis=1, keepdims=True)
    if metric.share_power == 2:
        columns -= columns.sum(axis=1, keepdims=True, where=is_known) / counts.clip(1)
        return np.asarray(counts[:, 0] * np.square(columns).sum(axis=1, where=is_known))
    is_boolean, is_nominal = np.isin(kinds, ("boolean", "asymmetric")), kinds == "nominal"
    columns[is_boolean] = np.sign(abs(columns[is_boolean]))
    steps = np.nan_to_num(np.diff(np.sort(columns)))  # missing values are sorted last
    below = np.arange(1.0, columns.shape[1])  # a step lies between so many values and the others
    sums: Array = (steps * below * (counts - below)).sum(axis=1)
    if metric.is_mixed:
        sums /= np.where(steps.any(axis=1), steps.sum(axis=1), 1)
    # A value differs from all those below the last step before it.
    differing = np.maximum.accumulate((steps[is_nominal] > 0) * below, axis=1)
    sums[is_nominal] = differing.sum(axis=1, where=below < counts[is_nominal])
    return sums
