"""Turns a sorted list of links into a row of arcs for each item, in one buffer and in parallel.

A link's forward arc leads from its lower item, and its return arc from the higher. The items are
cut into buckets whose rows fit a core's cache. A bucket's place first gets its return arcs, in the
order of the links, and then its forward arcs. Each bucket then sorts those into rows by itself.
"""

import numpy as np

cimport numpy as cnp
from libc.string cimport memcpy, memmove

from ...base.arena cimport Arena
from ...base.types cimport prefetch
from .links cimport split

cnp.import_array()

cdef enum:
    LINKS_PER_TASK = 1 << 16
    LINKS_PER_BUCKET = 1 << 13
    MOST_TASKS = 128
    MOST_BUCKETS = 1 << 10


cdef intp spread_links(
    const Link* links, intp count, const double* sizes, intp n, Arc* arcs, Row* rows, threads
) except -1:
    """Gives the length of the longest row. A row ascends by target.

    The buffer of `arcs` has 28 bytes for each link. The links lie in it, after the first 13.
    """
    cdef _Spreading work = _Spreading(count, n)
    work.links, work.sizes, work.arcs, work.rows = links, sizes, arcs, rows
    work.sources = <int*> (arcs + 2 * count)
    return work.run(threads)


cdef class _Spreading(Arena):
    cdef const Link* links
    cdef const double* sizes
    cdef Arc* arcs
    cdef Row* rows
    cdef int* sources     # by return arc
    cdef intp count, n, step, shift, buckets, first_in_wave
    cdef int* firsts      # by item: the count of the links of lower items
    cdef intp* returns    # by bucket: the count of the return arcs of lower buckets
    cdef intp* forwards   # and of their forward arcs
    cdef cnp.ndarray places  # by task and bucket, among the return arcs

    def __init__(self, intp count, intp n):
        cdef intp most_buckets = min((count + n) // LINKS_PER_BUCKET + 1, <intp> MOST_BUCKETS)
        self.count, self.n = count, n
        self.step = max(<intp> LINKS_PER_TASK, count // MOST_TASKS + 1)
        while (n - 1) >> self.shift >= most_buckets:
            self.shift += 1
        self.buckets = ((n - 1) >> self.shift) + 1
        self.firsts = <int*> self.reserve((n + 1) * sizeof(int))
        self.places = np.zeros((count // self.step + 1, self.buckets), np.intp)

    cdef intp run(self, threads) except -1:
        cdef intp item, bucket, stop = 0
        cdef char* unread
        split(threads, self._count, self.count, self.step)
        for item in range(self.links[self.count - 1].ends[0] + 1 if self.count else 0, self.n + 1):
            self.firsts[item] = self.count
        returns = np.append(0, self.places.sum(axis=0).cumsum())
        self.places[:] = self.places.cumsum(axis=0) - self.places + returns[:self.buckets]
        self.returns, self.forwards = <intp*> self.hold(returns), self.indices(self.buckets + 1, 0)
        for bucket in range(self.buckets + 1):
            self.forwards[bucket] = self.firsts[min(bucket << self.shift, self.n)]
        while stop < self.count:  # in waves that reach no link that is still to be read
            self.first_in_wave, stop = stop, self.count
            unread = <char*> (self.links + self.first_in_wave)
            while <char*> (self._forward_arc(stop - 1, self.links[stop - 1].ends[0]) + 1) > unread:
                stop = (self.first_in_wave + stop) // 2
            split(threads, self._move, stop - self.first_in_wave, LINKS_PER_TASK)
        split(threads, self._deal, self.count, self.step)
        return max(threads.map(self._sort_bucket, self.buckets))

    cdef inline Arc* _forward_arc(self, intp link, intp source) noexcept nogil:
        return self.arcs + link + self.returns[(source >> self.shift) + 1]

    def _count(self, intp start, intp stop, intp worker):
        cdef intp* counts = <intp*> cnp.PyArray_GETPTR1(self.places, start // self.step)
        cdef intp item = self.links[start - 1].ends[0] if start else -1, t
        with nogil:
            for t in range(start, stop):
                counts[self.links[t].ends[1] >> self.shift] += 1
                while item < self.links[t].ends[0]:
                    item += 1
                    self.firsts[item] = t

    def _move(self, intp start, intp stop, intp worker):
        cdef intp t
        cdef Link link
        with nogil:
            for t in range(self.first_in_wave + start, self.first_in_wave + stop):
                link = self.links[t]
                self._forward_arc(t, link.ends[0])[0] = Arc(link.ends[1], link.length)

    def _deal(self, intp start, intp stop, intp worker):
        cdef intp* places = <intp*> cnp.PyArray_GETPTR1(self.places, start // self.step)
        cdef intp item = 0, beyond = self.n, t, bucket, place
        cdef Arc arc
        with nogil:
            while beyond - item > 1:
                t = (item + beyond) // 2
                item, beyond = (t, beyond) if self.firsts[t] <= start else (item, t)
            for t in range(start, stop):
                while self.firsts[item + 1] <= t:
                    item += 1
                arc = self._forward_arc(t, item)[0]
                bucket = arc.target >> self.shift
                place, places[bucket] = places[bucket], places[bucket] + 1
                prefetch(self.arcs + self.forwards[bucket] + place + 8)
                prefetch(self.sources + place + 16)
                self.arcs[self.forwards[bucket] + place] = Arc(item, arc.length)
                self.sources[place] = arc.target

    def _sort_bucket(self, intp bucket, intp worker):
        cdef intp first = bucket << self.shift, stop = min(first + (<intp> 1 << self.shift), self.n)
        cdef intp count = self.returns[bucket + 1] - self.returns[bucket], longest = 0, item, t
        cdef intp start = self.returns[bucket] + self.forwards[bucket], forward
        cdef const int* sources = self.sources + self.returns[bucket]
        cdef Arena memory = Arena()
        cdef Arc* dealt = <Arc*> memory.reserve(count * sizeof(Arc))
        cdef Row* rows = self.rows
        with nogil:
            memcpy(dealt, self.arcs + start, count * sizeof(Arc))
            for item in range(first, stop):
                rows[item] = Row(0, self.sizes[item], 0, item)
            for t in range(count):
                rows[sources[t]].count += 1
            for item in range(first, stop):
                forward = self.firsts[item + 1] - self.firsts[item]
                rows[item].start = start = start + rows[item].count
                memmove(
                    self.arcs + start, self._forward_arc(self.firsts[item], item),
                    forward * sizeof(Arc),
                )
                rows[item].count, start = rows[item].count + forward, start + forward
                longest = max(longest, rows[item].count)
            for t in range(count - 1, -1, -1):
                rows[sources[t]].start -= 1
                self.arcs[rows[sources[t]].start] = dealt[t]
        return longest
