"""Distances from a function of two rows."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from ..._inputs.arrays import Array, Floats, as_float64, as_real_array, is_float
from ..._inputs.observations import Observations
from ..checks import noise_level, pair_at

MetricFunction = Callable[..., float]

_RESULTS_AT_A_TIME = 256  # at least


def call_for_each_pair(
    out: Array,
    data: Observations,
    function: MetricFunction,
    arguments: Mapping[str, Any],
    report: Callable[[float], None],
) -> None:
    rows, start, results = list(_read_only(data)), 0, list[Any]()
    call = partial(function, **arguments) if arguments else function
    for i, row in enumerate(rows[:-1]):
        # Not `map`, which would take the function's StopIteration for the end of the row.
        results += [call(row, other) for other in rows[i + 1 :]]
        if len(results) >= _RESULTS_AT_A_TIME or i == len(rows) - 2:
            run = out[start : start + len(results)]
            if (place := _store(results, run)) is not None:
                raise _refusal(results[place], pair_at(start + place, len(rows)), data, out)
            start += len(results)
            results.clear()
            report(start / len(out))


def caller_for_pairs(
    data: Observations, function: MetricFunction, arguments: Mapping[str, Any]
) -> Callable[[Array, Array], Floats]:
    """A function from the first and the second rows of some pairs to their checked distances."""
    rows, call = _read_only(data), partial(function, **arguments)

    def distances(firsts: Array, seconds: Array) -> Floats:
        pairs = list(zip(firsts.tolist(), seconds.tolist(), strict=True))
        results, out = [call(rows[i], rows[j]) for i, j in pairs], np.empty(len(pairs))
        place = _store(results, out)
        if place is None and (out < 0).any() and out.min() < -noise_level(out):
            place = int(out.argmin())
        if place is not None:
            raise _refusal(results[place], pairs[place], data, out)
        return out.clip(0)

    return distances


def _read_only(data: Observations) -> Array:
    values = data.values
    is_number = values.dtype.kind in "iu" or is_float(values.dtype)
    values = (as_float64(values) if is_number else values).view()
    values.flags.writeable = False
    return values


def _store(results: list[Any], out: Array) -> int | None:
    """Gives the place of the first result that is NaN or too large for `out`, if there is one."""
    found = as_real_array(results, "what the metric returns")
    if found.size != len(results):
        raise TypeError(f"the metric must return one number, but gave {results[0]!r}")
    with np.errstate(over="ignore"):
        out[:] = found = found.ravel()
    is_bad = np.isnan(found) | (np.isinf(out) & np.isfinite(found))
    return int(is_bad.argmax()) if is_bad.any() else None


def _refusal(result: Any, pair: tuple[int, int], data: Observations, out: Array) -> ValueError:
    return ValueError(
        f"the metric gave {result} for rows {pair[0]} and {pair[1]} of {data.name}, which is not "
        f"a {out.dtype} distance"
    )
