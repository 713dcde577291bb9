"""Distances from a function of two rows."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from ..._inputs.arrays import Array, as_float64, as_real_array
from ..._inputs.observations import Observations
from ..checks import pair_at

MetricFunction = Callable[..., float]

_RESULTS_AT_A_TIME = 256  # at least


def call_for_each_pair(
    out: Array,
    data: Observations,
    function: MetricFunction,
    arguments: Mapping[str, Any],
    report: Callable[[float], None],
) -> None:
    values = data.values
    values = (as_float64(values) if values.dtype.kind in "fiu" else values).view()
    values.flags.writeable = False
    rows, start, results = list(values), 0, list[Any]()
    call = partial(function, **arguments) if arguments else function
    for i, row in enumerate(rows[:-1]):
        # Not `map`, which would take the function's StopIteration for the end of the row.
        results += [call(row, other) for other in rows[i + 1 :]]
        if len(results) >= _RESULTS_AT_A_TIME or i == len(rows) - 2:
            _store_results(results, out, start, data)
            start += len(results)
            results.clear()
            report(start / len(out))


def _store_results(results: list[Any], out: Array, start: int, data: Observations) -> None:
    found = as_real_array(results, "what the metric returns")
    if found.size != len(results):
        raise TypeError(f"the metric must return one number, but gave {results[0]!r}")
    with np.errstate(over="ignore"):
        out[start : start + found.size] = found = found.ravel()
    is_bad = np.isnan(found) | (np.isinf(out[start : start + found.size]) & np.isfinite(found))
    if is_bad.any():
        i, j = pair_at(start + int(is_bad.argmax()), len(data.values))
        raise ValueError(
            f"the metric gave {found[is_bad][0]} for rows {i} and {j} of {data.name}, which is not "
            f"a {out.dtype} distance"
        )
