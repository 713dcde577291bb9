"""Puts the rows of a table on a common scale, each by its own values."""

import numpy as np

from .._api.scale import scale
from .._inputs.arrays import blocks, largest_exponent
from .tables.table import Array

CENTRING, OF_AMOUNTS = ("center", "zscore"), ("total", "hellinger")
ROW_SCALINGS = ("none", *CENTRING, "unit", *OF_AMOUNTS)


def scaled_rows(values: Array, how: str) -> Array:
    """Scale each row by its known values. One without spread, length or total becomes zeros.

    "hellinger" is the root of each share of the total (Legendre and Gallagher, 2001).
    """
    scaled = np.empty(values.shape)
    for rows in blocks(values):
        block = values[rows].astype(np.float64)
        if how in CENTRING:
            scaled[rows] = scale(block.T, "center" if how == "center" else "zscore").T
            continue
        block = np.ldexp(block, -largest_exponent(np.nan_to_num(block), axis=1))  # safe to square
        sums = np.nansum(np.square(block) if how == "unit" else block, axis=1, keepdims=True)
        block /= np.where(sums > 0, np.sqrt(sums) if how == "unit" else sums, 1)
        scaled[rows] = np.sqrt(block) if how == "hellinger" else block
    return scaled
