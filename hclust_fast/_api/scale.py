"""Puts the columns of a table on a common scale."""

from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.arrays import (
    Floats,
    as_float64,
    as_real_array,
    check_table,
    describe,
    first_true,
    largest_exponent,
)

Scaling = Literal["none", "center", "zscore", "range", "robust"]


class Scaled(NamedTuple):
    """`values` is (X - centre) / spread, to rounding. A constant column has a spread of 1."""

    values: Floats
    centre: Floats
    spread: Floats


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

    Returns
    -------
    ndarray, the shape of `X`

    Raises
    ------
    ValueError
        For an unknown `how`, an infinite value, or one that overflows when scaled.

    Examples
    --------
    >>> scale([[1, 10], [2, 10], [3, 10]], "zscore")
    array([[-1.,  0.],
           [ 0.,  0.],
           [ 1.,  0.]])
    """
    return fit_scale(X, how).values


def fit_scale(X: ArrayLike, how: Scaling) -> Scaled:
    """What `scale` gives, with the centre and the spread that it fitted to each column."""
    if not isinstance(how, str) or how not in get_args(Scaling):
        raise ValueError(f"how must be one of {', '.join(get_args(Scaling))}; got {how!r}")
    array = as_real_array(X, "X")
    table = array[:, None] if array.ndim == 1 else array
    check_table(table, "X")
    # Column by column in memory, NumPy's sums are pairwise and its loops are long.
    columns = as_float64(table.T)
    if np.isinf(columns).any():
        raise ValueError(f"{describe(first_true(np.isinf(columns.T)))} of X is infinite")
    result, is_known = np.empty(table.shape), ~np.isnan(columns)
    centre, spread, counts = np.zeros(len(columns)), np.ones(len(columns)), is_known.sum(axis=1)
    # Columns with equally many known values make a table without missing values.
    for count in np.unique(counts):
        some = counts == count
        block = columns[some]
        if count == len(table):
            block, centre[some], spread[some] = _scale_columns(block, how)
        elif count:
            known = block[is_known[some]].reshape(-1, count)
            known, centre[some], spread[some] = _scale_columns(known, how)
            block[is_known[some]] = known.ravel()
        result[:, some] = block.T
    if np.isinf(result).any():
        raise ValueError(f"{describe(first_true(np.isinf(result)))} of X overflows when scaled")
    return Scaled(result.reshape(array.shape), centre, spread)


def _scale_columns(columns: Floats, how: Scaling) -> Scaled:
    """`columns` holds one feature a row, without missing values."""
    ones = np.ones(len(columns))
    if how == "none":
        return Scaled(columns, 0 * ones, ones)
    exponents = largest_exponent(columns, axis=1)
    columns = np.ldexp(columns, -exponents)  # exact, and safe to square
    if how == "robust":
        low, centre, high = np.percentile(columns, [25, 50, 75], axis=1, keepdims=True)
        columns -= centre
        # With over half of the values equal, fall back on the mean absolute deviation.
        spread = np.where(high > low, high - low, abs(columns).mean(axis=1, keepdims=True))
    elif how == "range":
        centre = columns.min(axis=1, keepdims=True)
        columns -= centre
        spread = columns.max(axis=1, keepdims=True)
    else:
        # The first mean takes away the offset, and the second its rounding.
        is_constant = (columns == columns[:, :1]).all(axis=1)
        centre = columns.mean(axis=1, keepdims=True)
        columns -= centre
        rounding = columns.mean(axis=1, keepdims=True)
        columns -= rounding
        centre += rounding
        columns[is_constant] = 0
        degrees = max(columns.shape[1] - 1, 1)
        spread = np.sqrt(np.square(columns).sum(axis=1, keepdims=True) / degrees)
    with np.errstate(over="ignore"):
        centre = np.ldexp(centre, exponents)[:, 0]
        if how == "center":
            return Scaled(np.ldexp(columns, exponents), centre, ones)
        in_units = np.where(spread > 0, np.ldexp(spread, exponents), 1)[:, 0]
        return Scaled(columns / np.where(spread > 0, spread, 1), centre, in_units)
