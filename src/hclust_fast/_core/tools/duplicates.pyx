"""Merges identical rows, so that each route sees them as one heavier row.

The rows are found in one pass, through a hash table with linear probing.
"""

import numpy as np

cimport numpy as cnp
from libc.stdint cimport INT64_MIN, uint64_t
from libc.string cimport memcmp

from ..algorithms.merge_log cimport MergeLog, poll, record
from ..base.arena cimport Arena
from ..base.tournament cimport leaf_count
from ..base.types cimport NOBODY, intp, prefetch, scramble
from ..distances.points cimport Points, Stored

cdef enum:
    BATCH = 64


def merge_duplicates(Points points, bint is_bits, MergeLog merges):
    """Record each repeated row's merge at 0, and give every row the first that equals it."""
    cdef intp n = points.count, dims = points.features, i, k, batch, first, work = 0
    cdef uint64_t minus_zero = 0 if is_bits else INT64_MIN
    cdef uint64_t mask = leaf_count(n + n // 2) - 1, slot, code
    cdef uint64_t codes[BATCH]
    cdef cnp.ndarray[intp] firsts = np.empty(n, np.intp)
    cdef Arena memory = Arena()
    cdef double* buffers = <double*> memory.reserve(2 * dims * sizeof(double))
    cdef uint64_t* multipliers = <uint64_t*> memory.reserve(dims * sizeof(uint64_t))
    # An entry holds a row under the high bits of its hash, which avoid most comparisons.
    cdef intp* table = memory.indices(mask + 1, NOBODY)
    with nogil:
        for k in range(dims):
            multipliers[k] = scramble(k) | 1
        for batch in range((n + BATCH - 1) // BATCH):
            poll(merges, &work, BATCH * dims)
            for i in range(batch * BATCH, min((batch + 1) * BATCH, n)):
                code = _hash(points.stored(i, buffers), multipliers, minus_zero)
                codes[i % BATCH] = code >> 1
                prefetch(table + (code >> 1 & mask))
            for i in range(batch * BATCH, min((batch + 1) * BATCH, n)):
                slot, code = codes[i % BATCH] & mask, codes[i % BATCH] & ~mask
                while table[slot] != NOBODY and not (
                    table[slot] & ~mask == code and _equal(
                        points.stored(i, buffers),
                        points.stored(table[slot] & mask, buffers + dims), minus_zero,
                    )
                ):
                    slot = (slot + 1) & mask
                if table[slot] == NOBODY:
                    table[slot] = code | i
                first = firsts[i] = table[slot] & mask
                if first != i:
                    record(merges, i, first, 0)
    return firsts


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
