"""Checks a linkage matrix, and cuts it into flat clusters."""

import numbers

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.tools.dendrogram import first_fault, flat_clusters, follow_merges, subtree_heights
from .._inputs.arrays import Array, Floats, as_float64, as_real_array
from .._runtime import machine_limits
from .._runtime.thread_pool import ThreadPool

_MANY_LABELS = 1 << 12
_LABELS_PER_TASK = 1 << 22


def validate(Z: ArrayLike) -> None:
    """Raise a ValueError that names the first bad row, unless `Z` is a linkage matrix.

    Children may come in either order, and heights may fall or be infinite.

    Parameters
    ----------
    Z : array_like, shape (n - 1, 4)

    Raises
    ------
    ValueError
        For a child that is not a whole number, does not exist yet or is used twice, a NaN or
        negative height, or a wrong count.

    Examples
    --------
    >>> validate([[0, 1, 1.0, 2], [1, 2, 2.0, 2]])
    Traceback (most recent call last):
    ValueError: Z is not a linkage matrix: row 1 uses the child 1 a second time
    """
    read_linkage_matrix(Z)


def read_linkage_matrix(Z: ArrayLike) -> Floats:
    """`Z` in the form that the kernels may trust."""
    array = as_real_array(Z, "Z")
    if array.ndim != 2 or array.shape[1] != 4:
        raise ValueError(f"Z must have shape (n - 1, 4), not {array.shape}")
    array = as_float64(array)
    fault = first_fault(array)
    if fault is not None:
        raise ValueError(f"Z is not a linkage matrix: {fault}")
    return array


def child_sizes(Z: Floats) -> Floats:
    """Of each merge's left child in the first row, and of its right child in the second."""
    sizes: Floats = np.append(np.ones(len(Z) + 1), Z[:, 3])[Z[:, :2].astype(np.intp)]
    return sizes.T


def cut(
    Z: ArrayLike,
    k: ArrayLike | None = None,
    *,
    height: ArrayLike | None = None,
    min_size: int | None = None,
) -> NDArray[np.intp]:
    """Flat clusters, labelled from 0 in order of first appearance.

    Parameters
    ----------
    Z : array_like, shape (n - 1, 4)
        A linkage matrix.
    k : int or list of int
        Undo the last k - 1 merges, which gives exactly k clusters whatever the ties or inversions.
        Merges at infinity are ties too, so k should be no less than the clusters that `max_height`
        left.
    height : float or list of float
        Keep a merge when it and every merge beneath it are at or below this height.
    min_size : int, optional
        Smaller clusters are labelled -1, and do not count toward `k`: the cut is the coarsest with
        exactly k clusters of this size.

    Returns
    -------
    labels : ndarray, shape (n,), or one column for each entry of a list

    Raises
    ------
    TypeError
        Unless exactly one of `k` and `height` is given.
    ValueError
        If `Z` is not a linkage matrix, or no cut has `k` clusters.

    Examples
    --------
    >>> Z = [[0, 1, 1.0, 2], [2, 4, 2.0, 3], [3, 5, 4.0, 4]]
    >>> cut(Z, 2)
    array([0, 0, 0, 1])
    >>> cut(Z, height=[1.5, 4]).T
    array([[0, 0, 1, 2],
           [0, 0, 0, 0]])
    """
    if (k is None) == (height is None):
        raise TypeError("cut takes exactly one of k and height")
    Z = read_linkage_matrix(Z)
    size = len(Z) + 1
    least = 1 if min_size is None else min(check_min_size(min_size), size + 1)
    levels: Array
    if k is not None:
        counts = _read_counts(k, size)
        merges = size - counts if least == 1 else _coarsest_with(counts, Z, least, min_size)
        levels, limits = np.arange(size - 1), merges - 1
    else:
        assert height is not None
        levels, limits = subtree_heights(Z), _read_list(height, "height")
    labels = np.empty((limits.size, size), np.intp)
    if (
        labels.size >= _MANY_LABELS
        and k is not None
        and least == 1
        and limits.ndim
        and (np.diff(limits) == 1).all()
    ):
        _cut_level_by_level(Z, int(limits[0]) + 1, labels)
        return labels.T
    for limit, row in zip(limits.flat, labels, strict=True):
        flat_clusters(Z, levels <= limit, least, row)
    return labels.T if limits.ndim else labels[0]


def check_min_size(min_size: object) -> int:
    if isinstance(min_size, bool) or not isinstance(min_size, numbers.Integral):
        raise TypeError(f"min_size must be a whole number, not {min_size!r}")
    if int(min_size) < 1:
        raise ValueError(f"min_size must be at least 1, not {min_size}")
    return int(min_size)


def _cut_level_by_level(Z: Floats, merges: int, labels: Array) -> None:
    def run(start: int, stop: int, worker: int) -> None:
        flat_clusters(Z, np.arange(len(Z)) < merges + start, 1, labels[start])
        follow_merges(Z, labels[start:stop], merges + start)

    with ThreadPool(machine_limits.workers_for(None)) as threads:
        threads.split(run, len(labels), _LABELS_PER_TASK // labels.shape[1] + 8)


def _coarsest_with(counts: Array, Z: Floats, least: int, min_size: int | None) -> Array:
    """The most merges after which there are so many clusters of `least` members or more."""
    is_large: Array = np.append(np.zeros(len(Z) + 1, np.int8), Z[:, 3] >= least)
    left, right = (is_large[Z[:, side].astype(np.intp)] for side in (0, 1))
    large = np.cumsum(is_large[len(Z) + 1 :] - left - right)
    # The count moves by one at a time, so from the end it meets each new maximum in turn.
    most_from_end = np.maximum.accumulate(large[::-1])
    most = most_from_end.max(initial=0)
    if counts.max(initial=0) > most:
        raise ValueError(
            f"no cut has {counts.max()} clusters of at least {min_size} observations; "
            f"the largest k attainable is {most}"
        )
    return np.asarray(len(Z) - np.searchsorted(most_from_end, counts))


def _read_list(values: ArrayLike, name: str) -> Array:
    array = as_real_array(values, name)
    if array.ndim > 1 or array.dtype == bool:
        raise TypeError(f"{name} must be a number or a list of numbers, not {values!r}")
    if np.isnan(array).any():
        raise ValueError(f"{name} is missing (NaN)")
    return array


def _read_counts(k: ArrayLike, size: int) -> Array:
    counts = _read_list(k, "k").astype(np.float64)
    is_bad = (counts < 1) | (counts > size) | (counts != np.floor(counts))
    if is_bad.any():
        raise ValueError(f"k must be a whole number from 1 to {size}, not {counts[is_bad][0]:.15g}")
    return counts.astype(np.intp)
