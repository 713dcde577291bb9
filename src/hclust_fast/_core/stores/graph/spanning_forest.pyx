"""Single linkage on a list of links, as their minimum spanning forest.

In each round every component takes its shortest link, and the links inside a component leave the
list. That at least halves the components, whatever their degrees, and nothing is sorted. Short
links go first. They connect most items, so that most of the others leave at their first round.

Every step is parallel. The earlier of two equal links counts as the shorter, so a component's link
is the same in whichever order the threads offer them.

Boruvka (1926), O jistem problemu minimalnim.
Osipov, Sanders and Singler (2009), The Filter-Kruskal minimum spanning tree algorithm.
"""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.stdint cimport INT64_MAX

from ...algorithms.merge_log cimport Merge, MergeLog
from ...base.arena cimport Arena
from ...base.spin_pool cimport atomic_compare_exchange_strong, atomic_llong, atomic_load
from ...base.types cimport intp, prefetch, to_bits
from .links cimport Link, split

cdef enum:
    BATCH = 256  # links whose cache misses overlap
    AHEAD = 16
    SHORT = 2    # links for each item that go first
    SAMPLES = 1024
    RUN = 1 << 16    # links that one task keeps, and moves to their front as others leave
    ITEMS = 1 << 14  # or components, for one task
    PLACE_BITS = 30  # A key is a length whose last bits have made way for the place of its link.
    PLACE = (1 << PLACE_BITS) - 1


def span_forest(cnp.ndarray array, MergeLog merges, threads):
    """Record the forest's links, in no order. The array of links is overwritten."""
    cdef intp n = merges.observations, count = len(array)
    cdef _Forest forest = _Forest(array, merges, threads)
    starts, stops = np.arange(0, count, RUN), np.arange(RUN, count + RUN, RUN)
    stops[len(stops) - 1 :] = count
    if count > 2 * SHORT * n:
        sample = np.sort(array["length"][:: count // SAMPLES + 1])
        forest.longest = sample[len(sample) * SHORT * n // count]
        fronts = np.array(split(threads, forest._move_to_front, count, RUN))
        forest.contract(starts, fronts.copy(), threads)
        starts = fronts
    forest.contract(starts, stops, threads)


@cython.final
cdef class _Forest(Arena):
    cdef MergeLog merges
    cdef Link* links
    cdef double longest  # of the links that go first
    cdef intp* starts    # by run
    cdef intp* stops
    cdef intp components
    cdef int* component  # by item; the others are by component
    cdef int* renumbered
    cdef volatile int* parent  # Any ancestor will do, so threads may shorten the paths at once.
    cdef atomic_llong* keys
    cdef intp* roots_before    # by task

    def __init__(self, cnp.ndarray array, MergeLog merges, threads):
        cdef intp n = merges.observations
        self.merges, self.links, self.components = merges, <Link*> self.hold(array), n
        self.component = <int*> self.reserve(n * sizeof(int))
        self.renumbered = <int*> self.reserve(n * sizeof(int))
        self.parent = <int*> self.reserve(n * sizeof(int))
        self.keys = <atomic_llong*> self.reserve(n * sizeof(atomic_llong))
        self.roots_before = self.indices(n // ITEMS + 1, 0)
        split(threads, self._start, n, ITEMS)

    cdef int contract(self, starts, stops, threads) except -1:
        """Join components until none of the links in these runs is between two."""
        cdef intp roots, task
        self.starts, self.stops = <intp*> self.hold(starts), <intp*> self.hold(stops)
        while any(threads.map(self._scan, len(starts))):
            roots = 0
            for task, found in enumerate(split(threads, self._hook, self.components, ITEMS)):
                self.roots_before[task], roots = roots, roots + found
            split(threads, self._record, self.components, ITEMS)
            self.merges.count += self.components - roots
            self.components = roots
            split(threads, self._rename, self.merges.observations, 4 * ITEMS)
            threads.report(self.merges.count / <double> self.merges.observations)
        return 0

    def _start(self, intp start, intp stop, intp worker):
        cdef intp item
        with nogil:
            for item in range(start, stop):
                self.component[item], (<long long*> self.keys)[item] = item, INT64_MAX

    def _move_to_front(self, intp start, intp stop, intp worker):
        cdef Link* links = self.links
        cdef intp t, front = start
        cdef Link link
        with nogil:
            for t in range(start, stop):
                link, links[t] = links[t], links[front]
                links[front] = link
                front += link.length <= self.longest
        return front

    def _scan(self, intp run, intp worker):
        """Keep and offer a run's links between components. False if there is none."""
        cdef intp start = self.starts[run], kept = start, stop = self.stops[run]
        with nogil:
            while start < stop:
                kept = self._scan_batch(start, min(start + BATCH, stop), kept)
                start += BATCH
        self.stops[run] = kept
        return kept > self.starts[run]

    cdef inline intp _scan_batch(self, intp start, intp stop, intp kept) noexcept nogil:
        cdef int[BATCH] first, second
        cdef Link* links = self.links
        cdef const int* component = self.component
        cdef double max_height = self.merges.max_height
        cdef intp t, count = 0
        cdef Link link
        for t in range(start, stop):
            link = links[t]
            first[count], second[count] = component[link.ends[0]], component[link.ends[1]]
            prefetch(self.keys + second[count])
            links[kept + count] = link
            count += (first[count] != second[count]) & (link.length <= max_height)
        for t in range(count):
            self._offer(first[t], kept + t)
            self._offer(second[t], kept + t)
        return kept + count

    cdef inline void _offer(self, intp component, intp place) noexcept nogil:
        cdef double length = self.links[place].length, rival
        cdef long long key = to_bits(length) & ~<long long> PLACE | place
        cdef long long old = atomic_load(self.keys + component)
        while key <= old | PLACE:
            if key | PLACE == old | PLACE:
                rival = self.links[old & PLACE].length
                if rival < length or (rival == length and old < key):
                    return
            if atomic_compare_exchange_strong(self.keys + component, &old, key):
                return

    cdef inline const Link* _shortest(self, intp component) noexcept nogil:
        cdef long long key = atomic_load(self.keys + component)
        return NULL if key == INT64_MAX else self.links + (key & PLACE)

    def _hook(self, intp start, intp stop, intp worker):
        """Hang each component on its nearest, and count the roots: one of each mutual pair."""
        cdef intp c, other, roots = 0
        cdef const Link* link
        with nogil:
            for c in range(start, stop):
                if c + 2 * AHEAD < stop:
                    prefetch(self._shortest(c + 2 * AHEAD))
                    if link := self._shortest(c + AHEAD):
                        prefetch(self.component + link.ends[0])
                        prefetch(self.component + link.ends[1])
                link = self._shortest(c)
                self.parent[c] = (
                    self.component[link.ends[0]] - c + self.component[link.ends[1]] if link else c
                )
            for c in range(start, stop):
                other = self.parent[c]
                if (c <= other) & (atomic_load(self.keys + c) == atomic_load(self.keys + other)):
                    self.parent[c], roots = c, roots + 1
        return roots

    def _record(self, intp start, intp stop, intp worker):
        """Number the roots, and log the links of the others."""
        cdef intp roots = self.roots_before[start // ITEMS], c
        cdef Merge* log = self.merges.merges + self.merges.count
        cdef const intp* names = self.merges.names
        cdef const Link* link
        with nogil:
            for c in range(start, stop):
                prefetch(self._shortest(min(c + 2 * AHEAD, stop - 1)))
                if link := self._shortest(min(c + AHEAD, stop - 1)):
                    prefetch(names + link.ends[0])
                    prefetch(names + link.ends[1])
                if self.parent[c] == c:
                    self.renumbered[c], roots = roots, roots + 1
                else:
                    link = self._shortest(c)
                    log[c - roots] = Merge(names[link.ends[0]], names[link.ends[1]], link.length)

    def _rename(self, intp start, intp stop, intp worker):
        cdef volatile int* parent = self.parent
        cdef intp item, c, above, top
        with nogil:
            for item in range(start, stop):
                c = self.component[item]
                above = parent[c]
                while (top := parent[above]) != above:
                    parent[c] = top
                    c, above = top, parent[top]
                self.component[item] = self.renumbered[above]
            for c in range(start, min(stop, self.components)):
                (<long long*> self.keys)[c] = INT64_MAX
