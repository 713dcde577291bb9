"""Puts the columns of a table on a common scale."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import (
    Floats,
    as_float64,
    as_real_array,
    check_table,
    describe,
    first_true,
    largest_exponent,
)

Scaling = Literal["none", "center", "zscore", "range", "robust"]


def scale(X: ArrayLike, how: Scaling) -> Floats:
    """A float64 copy of `X` with each column shifted and scaled.

    Parameters
    ----------
    X : array_like, shape (n, d) or (n,)
        Missing values are left out of the statistics, and stay missing.
    how : str
        "none"; "center" subtracts the mean; "zscore" also divides by the sample standard
        deviation; "range" maps to [0, 1]; "robust" subtracts the median and divides by the
        interquartile range. Except under "none", a constant column becomes zeros.

    Examples
    --------
    >>> scale([[1, 10], [2, 10], [3, 10]], "zscore")
    array([[-1.,  0.],
           [ 0.,  0.],
           [ 1.,  0.]])
    """
    if not isinstance(how, str) or how not in get_args(Scaling):
        raise ValueError(f"how must be one of {', '.join(get_args(Scaling))}; got {how!r}")
    array = as_real_array(X, "X")
    table = array[:, None] if array.ndim == 1 else array
    check_table(table, "X")
    # Column by column in memory, NumPy's sums are pairwise and its loops are long.
    columns = as_float64(table.T)
    if np.isinf(columns).any():
        raise ValueError(f"{describe(first_true(np.isinf(columns.T)))} of X is infinite")
    result = np.empty(table.shape)
    has_gaps = np.isnan(columns).any(axis=1)
    result[:, ~has_gaps] = _scale_columns(columns[~has_gaps], how).T
    for column in np.flatnonzero(has_gaps):
        is_known = ~np.isnan(columns[column])
        result[:, column] = np.nan
        if is_known.any():
            result[is_known, column] = _scale_columns(columns[column, is_known][None], how)[0]
    if np.isinf(result).any():
        raise ValueError(f"{describe(first_true(np.isinf(result)))} of X overflows when scaled")
    return result.reshape(array.shape)


def _scale_columns(columns: Floats, how: Scaling) -> Floats:
    """`columns` holds one feature a row, without gaps."""
    if how == "none" or not len(columns):
        return columns
    exponents = largest_exponent(columns, axis=1)
    columns = np.ldexp(columns, -exponents)  # exact, and safe to square
    if how == "robust":
        low, centre, high = np.percentile(columns, [25, 50, 75], axis=1, keepdims=True)
        columns -= centre
        # With over half of the values equal, fall back on the mean absolute deviation.
        spread = np.where(high > low, high - low, abs(columns).mean(axis=1, keepdims=True))
    elif how == "range":
        columns -= columns.min(axis=1, keepdims=True)
        spread = columns.max(axis=1, keepdims=True)
    else:
        # The first mean takes away the offset, and the second its rounding.
        is_constant = (columns == columns[:, :1]).all(axis=1)
        columns -= columns.mean(axis=1, keepdims=True)
        columns -= columns.mean(axis=1, keepdims=True)
        columns[is_constant] = 0
        degrees = max(columns.shape[1] - 1, 1)
        spread = np.sqrt(np.square(columns).sum(axis=1, keepdims=True) / degrees)
    with np.errstate(over="ignore"):
        if how == "center":
            return np.ldexp(columns, exponents)
        return columns / np.where(spread > 0, spread, 1)
