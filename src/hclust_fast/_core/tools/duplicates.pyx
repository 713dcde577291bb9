"""Merges identical rows, so that each route sees them as one heavier row.

The rows are hashed and dealt into buckets. Each bucket then finds its own repeats, in a table with
linear probing that stays in the cache.
"""

from functools import partial
from itertools import accumulate

import numpy as np

cimport numpy as cnp
from libc.stdint cimport INT64_MIN, uint32_t, uint64_t
from libc.string cimport memcmp

from ..algorithms.merge_log cimport MergeLog, record_at
from ..base.arena cimport Arena
from ..base.buckets cimport MOST_BUCKETS, Buckets
from ..base.interrupts cimport poll_signals
from ..base.types cimport NOBODY, Neighbour, from_bits, intp, neighbour, scramble, to_bits
from ..distances.points cimport Points, Stored, prefetch_point

cdef enum:
    TASK = 1 << 14   # rows
    ROW_COST = 16    # of a row in itself, counted in entries
    AHEAD = 8
    ALONE = -1       # in place of a row's first: no other row equals it
    REPEATED = -2    # only later rows equal it


def merge_duplicates(Points points, bint is_bits, sizes, MergeLog merges):
    """Record each repeated row's merge at 0 with the first that equals it.

    If there are any, it gives the rows that are left and their total sizes.
    """
    cdef intp n = points.count
    cdef intp entries = points.values.nnz // n if points.is_sparse else points.features
    cdef intp task = TASK * ROW_COST // (entries + ROW_COST) + 1
    cdef _Finder finder = _Finder(points, is_bits, sizes, merges)
    threads = merges.threads
    finder.bucket_count = min(n // task + 1, <intp> MOST_BUCKETS)
    threads.split(finder._hash_rows, n, task)
    finder.buckets.deal(finder.hashed, finder.dealt, n, finder.bucket_count, threads)
    repeats = sum(threads.map(finder._match_bucket, finder.bucket_count))
    if not repeats:
        return None
    rows, totals = np.empty(n - repeats, np.intp), np.empty(n - repeats)
    before = [0, *accumulate(threads.split(finder._count_repeats, n, TASK))]
    threads.split(partial(finder._record, rows, totals, before), n, TASK)
    merges.count += repeats
    return rows, totals


cdef class _Finder(Arena):
    cdef Points points
    cdef MergeLog merges
    cdef Buckets buckets
    cdef intp bucket_count
    cdef uint64_t minus_zero
    cdef uint64_t* multipliers
    cdef Neighbour* hashed  # a hash and a row. Once they are dealt, the tables take their place.
    cdef Neighbour* dealt
    cdef intp* firsts
    cdef const double* sizes
    cdef double* totals     # of the rows that are REPEATED

    def __init__(self, Points points, bint is_bits, sizes, MergeLog merges):
        cdef intp n = points.count, k
        self.points, self.merges, self.buckets = points, merges, Buckets(n)
        self.minus_zero = 0 if is_bits else INT64_MIN
        self.multipliers = <uint64_t*> self.reserve(points.features * sizeof(uint64_t))
        for k in range(points.features):
            self.multipliers[k] = scramble(k) | 1
        self.hashed = <Neighbour*> self.reserve(n * sizeof(Neighbour))
        self.dealt = <Neighbour*> self.reserve(n * sizeof(Neighbour))
        self.firsts = <intp*> self.reserve(n * sizeof(intp))
        self.totals = <double*> self.reserve(n * sizeof(double))
        if sizes is not None:
            self.sizes = <double*> self.hold(np.ascontiguousarray(sizes, np.float64))

    def _hash_rows(self, intp start, intp stop, intp worker):
        cdef Arena memory = Arena()
        cdef double* buffer = <double*> memory.reserve(self.points.features * sizeof(double))
        cdef uint64_t code
        cdef intp i
        with nogil:
            for i in range(start, stop):
                code = _hash(self.points.stored(i, buffer), self.multipliers, self.minus_zero)
                self.hashed[i], self.firsts[i] = neighbour(from_bits(code), i), ALONE
                self.buckets.labels[i] = (code >> 32) * self.bucket_count >> 32

    def _match_bucket(self, intp bucket, intp worker):
        """Gives the number of rows that repeat an earlier one."""
        cdef intp start = self.buckets.starts[bucket], stop = self.buckets.starts[bucket + 1]
        cdef intp dims = self.points.features, slots = 2 * (stop - start), slot, t, repeats = 0
        cdef Arena memory = Arena()
        cdef double* buffers = <double*> memory.reserve(2 * dims * sizeof(double))
        cdef intp* table = <intp*> self.hashed + 2 * start
        cdef const Neighbour* dealt = self.dealt
        cdef Neighbour row, other
        cdef intp work = 0
        with nogil:
            for slot in range(slots):
                table[slot] = NOBODY
            for t in range(start, stop):
                row = dealt[t]
                slot = <uint32_t> to_bits(row.distance) * <uint64_t> slots >> 32
                while table[slot] != NOBODY:
                    other = dealt[table[slot]]
                    if to_bits(other.distance) == to_bits(row.distance) and _equal(
                        self.points.stored(row.index, buffers),
                        self.points.stored(other.index, buffers + dims), self.minus_zero,
                    ):
                        prefetch_point(self.points, dealt[min(t + AHEAD, stop - 1)].index)
                        self.add_repeat(row.index, other.index)
                        repeats += 1
                        poll_signals(&work, dims, 1 << 23)  # one row's copies may fill a bucket
                        break
                    slot = slot + 1 if slot + 1 < slots else 0
                else:
                    table[slot] = t
        return repeats

    cdef inline double size_of(self, intp row) noexcept nogil:
        if self.firsts[row] == REPEATED:
            return self.totals[row]
        return self.sizes[row] if self.sizes else 1

    cdef inline void add_repeat(self, intp row, intp first) noexcept nogil:
        self.totals[first] = self.size_of(first) + (self.sizes[row] if self.sizes else 1)
        self.firsts[row], self.firsts[first] = first, REPEATED

    def _count_repeats(self, intp start, intp stop, intp worker):
        cdef intp i, count = 0
        with nogil:
            for i in range(start, stop):
                count += self.firsts[i] >= 0
        return count

    def _record(self, rows, totals, list before, intp start, intp stop, intp worker):
        cdef intp* kept = <intp*> cnp.PyArray_DATA(rows)
        cdef double* sizes = <double*> cnp.PyArray_DATA(totals)
        cdef intp repeats = before[start // TASK], i
        with nogil:
            for i in range(start, stop):
                if self.firsts[i] >= 0:
                    record_at(self.merges, self.merges.count + repeats, i, self.firsts[i], 0)
                    repeats += 1
                else:
                    kept[i - repeats], sizes[i - repeats] = i, self.size_of(i)


cdef inline uint64_t _word(Stored row, intp k, uint64_t minus_zero) noexcept nogil:
    cdef uint64_t word = (<uint64_t*> row.values)[k]
    return 0 if word == minus_zero else word


cdef inline uint64_t _hash(
    Stored row, const uint64_t* multipliers, uint64_t minus_zero
) noexcept nogil:
    """A sum, so that the features do not wait for each other."""
    cdef uint64_t code = 0, word
    cdef intp k
    for k in range(row.count):
        word = _word(row, k, minus_zero)
        code += (word ^ word >> 32) * multipliers[row.columns[k] if row.columns else k]
    return scramble(code)


cdef inline bint _equal(Stored a, Stored b, uint64_t minus_zero) noexcept nogil:
    cdef intp k
    if a.count != b.count or a.fill != b.fill:
        return False
    for k in range(a.count):
        if _word(a, k, minus_zero) != _word(b, k, minus_zero):
            return False
    return not a.columns or memcmp(a.columns, b.columns, a.count * sizeof(a.columns[0])) == 0
