"""Upper bounds on the bytes that a built-in metric and its kernels use, were there n rows."""

import numpy as np

from .._inputs.arrays import Array
from .._inputs.observations import copied_itemsize
from .._inputs.packed import bits_in_row
from .._inputs.sparse import is_sparse, is_thin, stored_numbers
from .metrics.norms import PRODUCT_FROM_ROWS
from .metrics.registry import Metric

BYTES_PER_WORKER = 2 << 20


def _packs_bits(X: Array, metric: Metric) -> bool:
    return metric.is_boolean or (metric.packs_booleans and X.dtype == np.bool_)


def is_thin_product(X: Array, metric: Metric) -> bool:
    """Whether the distances come from a sparse product."""
    return metric.is_product and is_thin(X)


def kernel_features(X: Array, metric: Metric) -> int:
    """The length of a point as the kernels see it."""
    features = bits_in_row(X, metric.is_packed)
    return features // 64 + 1 if _packs_bits(X, metric) else features


def sparse_memory(X: Array, n: int) -> int:
    """For a converted copy of sparse rows, and for their columns as 32-bit numbers."""
    return int(32 * stored_numbers(X).size * n // X.shape[0]) if is_sparse(X) else 0


def copies_memory(X: Array, metric: Metric, n: int) -> int:
    """For the copies that the metric makes of the points."""
    features: int = X.shape[1]
    total = sparse_memory(X, n)
    if metric.copies or (n >= PRODUCT_FROM_ROWS and not is_thin_product(X, metric)):
        total += 512 * features  # for the sample that gives the middle of the points
    if metric.is_boolean or metric.packs_booleans:
        total += n * (bits_in_row(X, metric.is_packed) // 7 + 24)
    if not _packs_bits(X, metric):
        total += n * features * (8 * (metric.copies + 1) if metric.copies else copied_itemsize(X))
    return total + metric.square_copies * 8 * features**2


def kernel_memory(X: Array, metric: Metric, n: int) -> int:
    """For one worker's panels."""
    features = kernel_features(X, metric)
    if is_thin_product(X, metric):
        longest = np.sort(np.diff(X.indptr))[-2048:]  # type: ignore[attr-defined]
        entries = int(longest.sum())
        return 32 * entries + min(64 * entries, 1 << 20) + 48 * features + (1 << 17)
    return min(BYTES_PER_WORKER, 32 * n * features) + 720 * features
