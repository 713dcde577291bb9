"""Reads listed pairs: the stored entries of a sparse matrix, as distances."""

import math
import numbers
from typing import Any

import numpy as np

from .._core.stores.graph import pair_list
from .._inputs.arrays import Array
from .._runtime.thread_pool import ThreadPool
from .checks import BadDistance, bad_distance, noise_level, relative_noise

_MOST = 2**30  # items, and entries
_ENTRIES_PER_TASK = 1 << 17
_ENTRIES_PER_BUCKET = 1 << 13
_MOST_TASKS = 512
_MOST_BUCKET_BITS = 11


class ListedPairs:
    """A square sparse matrix, in which every pair that has no entry has the distance `absent`.

    Only its form is checked at once, and its entries as they are sorted. Unlike in SciPy, entries
    for the same place are not added up: they list one pair again.
    """

    def __init__(self, matrix: Any, absent: object) -> None:
        if absent is None:
            raise TypeError(
                "y is sparse, so it lists only some pairs' distances; linkage and medoids take "
                "those with absent=, the distance of every other pair, and the rest needs a dense "
                "matrix"
            )
        if isinstance(absent, bool) or not isinstance(absent, numbers.Real):
            raise TypeError(f"absent must be a number, not {absent!r}")
        if not float(absent) >= 0:
            raise ValueError(f"absent must be a distance of 0 or more, or inf, not {absent}")
        if matrix.dtype.kind not in "fiub":
            raise TypeError(f"y must hold real numbers, not {matrix.dtype}")
        if matrix.ndim != 2 or not 0 < matrix.shape[0] == matrix.shape[1]:
            raise ValueError(f"listed pairs must be a square matrix; got shape {matrix.shape}")
        if matrix.format in ("bsr", "dia"):
            raise TypeError(
                f"the format {matrix.format} pads with zeros, which cannot be told from distances "
                "of 0; list the pairs in a coo_array or a csr_array"
            )
        self.absent, self.n, self.count = float(absent) + 0.0, matrix.shape[0], int(matrix.nnz)
        if max(self.n, self.count) >= _MOST:
            raise ValueError(
                f"y has {self.n:,} items and {self.count:,} entries; each must be under 2**30"
            )
        self.matrix = matrix if matrix.format in ("csr", "csc", "coo") else matrix.tocoo()

    def links(self, threads: ThreadPool) -> Array:
        """Each pair nearer than `absent` once, in order, as an array of `pair_list.LINK`."""
        links = np.empty(self.count, pair_list.LINK)
        links.resize(self.sort_into(links, threads), refcheck=False)
        return links

    def sort_into(self, links: Array, threads: ThreadPool) -> int:
        """Put those links at the front of an array with room for every entry, and count them."""
        values, bits = self.matrix.data[: self.count], (self.n - 1).bit_length()
        if self.matrix.format != "coo":
            self._check(self.matrix.indptr[0] == 0 and (np.diff(self.matrix.indptr) >= 0).all())
        step = max(_ENTRIES_PER_TASK, -(-self.count // _MOST_TASKS))
        bucket_bits = min((self.count // _ENTRIES_PER_BUCKET).bit_length(), _MOST_BUCKET_BITS)
        shift = max(bits - bucket_bits, 0)
        places = np.zeros((-(-self.count // step), ((self.n - 1) >> shift) + 1), np.intp)

        def count(start: int, stop: int, worker: int) -> None:
            pair_list.count_buckets(*self._ends(start, stop), shift, places[start // step])

        threads.split(count, self.count, step)
        starts = np.append(0, places.sum(axis=0).cumsum())
        places[:] = places.cumsum(axis=0) - places + starts[:-1]

        def deal(start: int, stop: int, worker: int) -> None:
            some = np.require(values[start:stop], np.float64, "A")
            pair_list.deal(*self._ends(start, stop), some, shift, places[start // step], links)

        threads.split(deal, self.count, step)
        limits = self.absent, noise_level(values), relative_noise(values.dtype)

        def finish(bucket: int, worker: int) -> int | pair_list.Fault:
            some = links[starts[bucket] : starts[bucket + 1]]
            try:
                return pair_list.finish_bucket(some, bits, shift, *limits)
            except pair_list.Fault as fault:  # the first is named, whichever thread finds it
                return fault.with_traceback(None)

        counts = threads.map(finish, len(starts) - 1)
        for found in counts:
            if isinstance(found, pair_list.Fault):
                raise self._explain(limits[1], *found.args)
        kept = np.array(counts, np.intp)
        pair_list.close_gaps(links, starts, kept)
        return int(kept.sum())

    def _ends(self, start: int, stop: int) -> tuple[Array, Array]:
        """The two items of each of these entries."""
        if self.matrix.format == "coo":
            rows, columns = (self._items(side[start:stop]) for side in self.matrix.coords)
            return rows, columns
        starts = self.matrix.indptr
        first, last = starts.searchsorted(np.array([start, stop - 1], starts.dtype), "right")
        bounds = starts[first - 1 : last + 1].clip(start, stop).astype(np.intp)
        columns = self._items(self.matrix.indices[start:stop])
        return pair_list.spread_rows(bounds, first - 1), columns

    def _items(self, indices: Array) -> Array:
        self._check(indices.min() >= 0 and indices.max() < self.n)
        return np.require(indices, np.intc, "A")

    def _check(self, is_sound: bool) -> None:
        if not is_sound:  # SciPy's constructors take any indices
            raise ValueError(f"y has indices that do not fit its shape {self.matrix.shape}")

    def _explain(self, noise: float, i: int, j: int, least: float, most: float) -> BadDistance:
        if i == j:
            value = most if least >= -noise else least
            message = (
                f"entry ({i}, {i}) of y is {value}, but an item is at distance 0 from itself; if "
                "these are similarities, convert them first"
            )
            return bad_distance(message, (i, i), value)
        if math.isnan(least):
            value, cause = least, "missing (NaN)"
        elif least < -noise:
            value, cause = least, f"negative ({least})"
        elif most > self.absent + noise or most == least:
            value, cause = most, f"{most}, but absent={self.absent} must be no less than any listed"
        else:
            message = (
                f"observations {i} and {j} are listed at two distances, {least} and {most}; list "
                "each pair once, or both ways round at the same distance"
            )
            return bad_distance(message, (i, j), least, most)
        message = f"the distance of observations {i} and {j} is {cause}"
        return bad_distance(message, (i, j), value, cause=cause)
