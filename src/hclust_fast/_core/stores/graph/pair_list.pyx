"""Sorts the entries of a sparse matrix into a list of links, with each pair once.

A radix sort by the lower item and then the higher. Its first digit deals the entries into buckets
that fit a core's cache, and each bucket is finished alone. So every step can run on several
threads, and the list is the same however the pairs were given.
"""

import numpy as np

cimport numpy as cnp
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memmove, memset

from ...base.arena cimport Arena
from ...base.types cimport intp, prefetch
from .links cimport Link

cnp.import_array()

LINK = np.dtype([("ends", np.intc, 2), ("length", np.float64)])

cdef enum:
    DIGIT = 11  # bits


class Fault(Exception):
    """Two items, and the least and the greatest value that is listed for them."""


def spread_rows(cnp.ndarray[intp] starts, intp first_row):
    """The row of each entry of a compressed matrix, from where some rows start and end."""
    cdef intp last = len(starts) - 1, row, t
    cdef cnp.ndarray[int] rows = np.empty(starts[last] - starts[0], np.intc)
    cdef int* out = <int*> cnp.PyArray_DATA(rows) - starts[0]
    with nogil:
        for row in range(last):
            for t in range(starts[row], starts[row + 1]):
                out[t] = first_row + row
    return rows


def count_buckets(
    cnp.ndarray[int] rows, cnp.ndarray[int] columns, int shift, cnp.ndarray[intp] counts
):
    """An entry's bucket is its lower item, shifted right."""
    cdef intp t
    with nogil:
        for t in range(rows.shape[0]):
            counts[min(rows[t], columns[t]) >> shift] += 1


def deal(
    cnp.ndarray[int] rows, cnp.ndarray[int] columns, cnp.ndarray[double] values, int shift,
    cnp.ndarray[intp] places, cnp.ndarray links,
):
    """Write each entry at the next place of its bucket."""
    cdef Link* out = <Link*> cnp.PyArray_DATA(links)
    cdef Link* link
    cdef intp t
    cdef int lower
    with nogil:
        for t in range(rows.shape[0]):
            lower = min(rows[t], columns[t])
            link = out + places[lower >> shift]
            places[lower >> shift] += 1
            prefetch(link + 8)
            link.ends[0], link.ends[1], link.length = lower, max(rows[t], columns[t]), values[t]


cdef inline uint64_t _key(const Link* link, int item_bits) noexcept nogil:
    return <uint64_t> link.ends[0] << item_bits | link.ends[1]


cdef const Link* _sorted(
    Link* links, Link* spare, intp count, int item_bits, int key_bits
) noexcept nogil:
    """The links in order of the last `key_bits` bits of their keys, in one of the two buffers."""
    cdef intp places[1 << DIGIT]
    cdef int passes = (key_bits + DIGIT - 1) // DIGIT, width, step
    cdef intp t = 1, digit, total, mask
    while t < count and _key(links + t - 1, item_bits) <= _key(links + t, item_bits):
        t += 1
    if t >= count:
        return links
    width = (key_bits + passes - 1) // passes
    mask = (1 << width) - 1
    for step in range(passes):
        memset(places, 0, (mask + 1) * sizeof(intp))
        for t in range(count):
            places[_key(links + t, item_bits) >> step * width & mask] += 1
        total = 0
        for digit in range(mask + 1):
            places[digit], total = total, total + places[digit]
        for t in range(count):
            digit = _key(links + t, item_bits) >> step * width & mask
            memcpy(spare + places[digit], links + t, sizeof(Link))
            places[digit] += 1
        links, spare = spare, links
    return links


def finish_bucket(
    cnp.ndarray bucket, int item_bits, int shift, double absent, double noise, double rounding
):
    """Sort a bucket, move its distinct links below `absent` to its front, and count them.

    Raises Fault for a value that is off by more than `noise`, and than `rounding` times itself.
    """
    cdef Arena memory = Arena()
    cdef intp count = len(bucket), t = 0, kept = 0
    cdef Link* links = <Link*> cnp.PyArray_DATA(bucket)
    cdef Link* spare = <Link*> memory.reserve(count * sizeof(Link))
    cdef const Link* ordered
    cdef Link link
    cdef double least = 0, most = 0, ceiling = absent + max(noise, rounding * absent)
    cdef bint is_sound = True, is_diagonal
    with nogil:
        ordered = _sorted(links, spare, count, item_bits, item_bits + shift)
        while t < count and is_sound:
            link = ordered[t]
            least = most = link.length
            t += 1
            while t < count and _key(ordered + t, 32) == _key(&link, 32):
                if ordered[t].length < least or ordered[t].length != ordered[t].length:
                    least = ordered[t].length
                most = max(most, ordered[t].length)
                t += 1
            is_diagonal = link.ends[0] == link.ends[1]
            is_sound = -noise <= least and most <= (noise if is_diagonal else ceiling)
            if most != least and not most - least <= max(noise, rounding * least):
                is_sound = False
            link.length = least if least > 0 else 0
            links[kept] = link
            kept += link.length < absent and not is_diagonal
    if not is_sound:
        raise Fault(link.ends[0], link.ends[1], least, most)
    return kept


def close_gaps(cnp.ndarray links, cnp.ndarray[intp] starts, cnp.ndarray[intp] counts):
    """Move these runs of links together at the front."""
    cdef Link* front = <Link*> cnp.PyArray_DATA(links)
    cdef intp run, total = 0
    with nogil:
        for run in range(counts.shape[0]):
            if total != starts[run]:
                memmove(front + total, front + starts[run], counts[run] * sizeof(Link))
            total += counts[run]
