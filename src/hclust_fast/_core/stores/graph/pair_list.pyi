"""Sorts the entries of a sparse matrix into a list of links."""

from typing import Any

import numpy as np

from ...._inputs.arrays import Array, Floats

LINK: np.dtype[Any]

class Fault(Exception): ...

def spread_rows(starts: Array, first_row: int) -> Array: ...
def count_buckets(rows: Array, columns: Array, shift: int, counts: Array) -> None: ...
def deal(
    rows: Array, columns: Array, values: Floats, shift: int, places: Array, links: Array
) -> None: ...
def finish_bucket(
    bucket: Array, item_bits: int, shift: int, absent: float, noise: float, rounding: float
) -> int: ...
def close_gaps(links: Array, starts: Array, counts: Array) -> None: ...
