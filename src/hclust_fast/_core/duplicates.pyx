"""Merges identical rows, so that each route sees them as one heavier row."""

import numpy as np

cimport numpy as cnp
from libc.stdint cimport INT64_MIN, uint64_t

from .basics cimport NOBODY, intp, prefetch, scramble
from .dendrogram cimport Merges, record
from .tournament cimport leaf_count
from .workspace cimport Workspace

cnp.import_array()

cdef enum:
    BATCH = 64


def merge_duplicates(cnp.ndarray points, Merges merges):
    """Record each repeated row's merge at 0, and give every row the first that equals it.

    `points` is C-contiguous, of float64 or of packed bits.
    """
    cdef intp n = len(points), dims = points.shape[1], i, k, batch, first
    cdef const uint64_t* words = <uint64_t*> cnp.PyArray_DATA(points)
    cdef uint64_t minus_zero = INT64_MIN if points.dtype == np.float64 else 0
    cdef uint64_t mask = leaf_count(n + n // 2) - 1, slot, code
    cdef uint64_t codes[BATCH]
    cdef cnp.ndarray[intp] firsts = np.empty(n, np.intp)
    cdef Workspace memory = Workspace()
    # An entry holds a row under the high bits of its hash, which spare most comparisons.
    cdef intp* table = memory.indices(mask + 1, NOBODY)
    with nogil:
        for batch in range((n + BATCH - 1) // BATCH):
            for i in range(batch * BATCH, min((batch + 1) * BATCH, n)):
                code = 0
                for k in range(i * dims, (i + 1) * dims):
                    code = scramble(code ^ _plain(words[k], minus_zero))
                codes[i % BATCH] = code >> 1
                prefetch(table + (code >> 1 & mask))
            for i in range(batch * BATCH, min((batch + 1) * BATCH, n)):
                slot, code = codes[i % BATCH] & mask, codes[i % BATCH] & ~mask
                while table[slot] != NOBODY and not (
                    table[slot] & ~mask == code
                    and _equal(words, i * dims, (table[slot] & mask) * dims, dims, minus_zero)
                ):
                    slot = (slot + 1) & mask
                if table[slot] == NOBODY:
                    table[slot] = code | i
                first = firsts[i] = table[slot] & mask
                if first != i:
                    record(merges, i, first, 0)
    return firsts


cdef inline uint64_t _plain(uint64_t word, uint64_t minus_zero) noexcept nogil:
    return 0 if word == minus_zero else word


cdef inline bint _equal(
    const uint64_t* words, intp a, intp b, intp count, uint64_t minus_zero
) noexcept nogil:
    cdef intp k
    for k in range(count):
        if _plain(words[a + k], minus_zero) != _plain(words[b + k], minus_zero):
            return False
    return True
