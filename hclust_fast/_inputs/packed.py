"""Rows of bits that are packed into unsigned integers, as `numpy.packbits` packs them."""

import os
import warnings
from pathlib import Path

import numpy as np

from .arrays import Array
from .sparse import dense_blocks, is_sparse

_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"
_SAMPLED_ENTRIES = 1 << 13
_ONE_BIT = 1 << np.arange(8)


def check_packing(X: Array, name: str, packed: bool | None) -> None:
    """Refuse what cannot be packed rows. If `packed` is None, warn of rows that look packed."""
    if packed and X.dtype.kind != "u":
        advice = f"pack them with numpy.packbits({name} != 0, axis=1), or leave packed out"
        if X.dtype.kind == "i":
            advice = f"if they are packed, convert {name} to the unsigned type that they fill"
        raise TypeError(
            f"packed=True takes bits in unsigned integers, but {name} holds {X.dtype}; {advice}"
        )
    if packed is None and X.dtype.kind == "u" and not is_sparse(X) and _looks_packed(X):
        warnings.warn(
            f"{name} looks like packed bits, but each of its numbers is read as one feature; pass "
            "packed=True if they are packed, or packed=False if they are not",
            skip_file_prefixes=(_PACKAGE,),
        )


def _looks_packed(X: Array) -> bool:
    """Whether a sample of the bytes has the marks of bits that are mostly 0.

    Among those, a byte with one bit set is far more common than the number just below it, which has
    many. Counts and intensities have no such peaks. Bits that are 1 half of the time have none
    either, and cannot be told from other bytes.
    """
    sample = np.ascontiguousarray(X[:: X.size // _SAMPLED_ENTRIES + 1, :_SAMPLED_ENTRIES])
    counts = np.bincount(sample.view(np.uint8).ravel(), minlength=256)
    peaks, below = counts[_ONE_BIT[4:]], counts[_ONE_BIT[4:] - 1]
    is_level = counts[_ONE_BIT].min() * 16 > counts[_ONE_BIT].max()
    return bool(is_level and peaks.sum() > 4 * below.sum() + 12)


def as_words(X: Array, is_packed: bool) -> Array:
    """Rows as bits in 64-bit words, padded with 0. Packed rows are copied only if they must be."""
    count, row_bytes = X.shape[0], X.shape[1] * X.dtype.itemsize
    if is_packed and not is_sparse(X) and row_bytes % 8 == 0 and X.flags.c_contiguous:
        words = X.view(np.uint64)
        if words.flags.aligned:
            return words
    words = np.zeros((count, -(-bits_in_row(X, is_packed) // 64)), np.uint64)
    for rows, block in dense_blocks(X):
        if is_packed:
            octets = np.ascontiguousarray(block).view(np.uint8)
        else:
            octets = np.packbits(block if block.dtype == bool else block != 0, axis=1)
        words.view(np.uint8)[rows, : octets.shape[1]] = octets
    return words


def bits_in_row(X: Array, is_packed: bool) -> int:
    return int(X.shape[1]) * (8 * X.dtype.itemsize if is_packed else 1)
