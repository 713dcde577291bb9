"""Rounds of mutual nearest neighbours on a graph whose missing links have the length `absent`.

Each cluster has a row of arcs to the clusters that are nearer than `absent`. A round merges every
mutual pair, which a reducible linkage allows, and then writes all rows anew in one parallel pass.
Arcs hold distances. Their shortfalls below `absent` would simply add up, but lose the digits of a
small distance.

All rows share one buffer. The old ones lie at one end, and the new ones are written from the other
end, in waves that reach only as far as the old ones have been read.

Sumengen and others (2021), Scaling hierarchical agglomerative clustering to billion-sized datasets.
"""

import numpy as np

cimport numpy as cnp
from libc.string cimport memset

from ...algorithms.merge_log cimport MergeLog, poll, record
from ...base.arena cimport Arena
from ...base.types cimport NOBODY, Neighbour, intp, neighbour, prefetch, scramble
from ...formulas.linkages cimport COMPLETE, Linkage, checked, share_of
from .link_rows cimport Arc, Row, spread_links
from .links cimport Link, between

from . import pair_list

cnp.import_array()

cdef enum:
    AHEAD = 16
    TASK = 1 << 15       # arcs
    SPARE = 1 << 12      # arcs, so that a small graph is never short of room
    ROW_COST = 4         # in arcs
    HEAP_COST = 48       # of moving one link in `link_heaps`, in arcs of a round
    FREE_ROUNDS = 2

cdef struct Parts:  # the old clusters that make up a new one: the lighter first, or one twice
    int first, second

cdef struct Fate:  # of an old cluster, in one word, since each arc looks one up
    unsigned int code  # 4 * its new cluster + 2 * (it is the second part) + (it is the only one)

cdef struct Block:  # the distances between the parts of two new clusters
    double lengths[4]
    int target


cdef inline void _offer(Neighbour* best, intp cluster, int target, double length) noexcept nogil:
    """Ties go by a hash that both ends agree on, so that many tied pairs are mutual at once."""
    if length == best.distance and best.index != NOBODY:
        if scramble(cluster ^ target) < scramble(cluster ^ best.index):
            best.index = target
    best.index ^= (best.index ^ target) & -<intp> (length < best.distance)
    best.distance = min(best.distance, length)


cdef inline intp _most_early(intp links) noexcept:
    return links // 2 + SPARE


cdef inline intp _most_merged(intp links, intp longest_row) noexcept:
    return max(links // 8, longest_row) + SPARE


def buffer_for(intp links, intp n):
    """An array of `LINK` in which the rounds have room."""
    cdef intp arcs = 2 * links + _most_early(links) + _most_merged(links, min(links, n))
    return np.empty(arcs * sizeof(Arc) // sizeof(Link) + 1, pair_list.LINK)


cdef class LinkRounds(Arena):
    cdef Linkage linkage
    cdef double absent
    cdef MergeLog merges
    cdef Arc* arcs
    cdef intp capacity      # of the buffer, in arcs
    cdef intp most_early    # arcs that may be rewritten before their own row's turn
    cdef intp most_merged   # arcs in two rows that merge
    cdef bint is_low        # the rows lie at the low end of the buffer, and ascend
    cdef intp n, longest, arc_count
    cdef Row* rows
    cdef Row* old_rows
    cdef int* nearest
    cdef double* heights
    cdef Fate* fates
    cdef Parts* parts
    cdef double* shares     # of each new cluster's first part
    cdef cnp.ndarray places, blocks  # a row of each for every worker
    cdef intp first_in_wave

    def __init__(
        self, cnp.ndarray buffer, cnp.ndarray links, cnp.ndarray[double, mode="c"] sizes,
        Linkage linkage, double absent, MergeLog merges, threads,
    ):
        """Takes over a `buffer_for` the entries, in whose last places they were sorted to `links`."""
        cdef intp count = len(links)
        self.n, self.linkage, self.absent = len(sizes), checked(linkage, True), absent
        self.arc_count, self.is_low, self.merges = 2 * count, True, merges
        self.arcs, self.rows = <Arc*> self.hold(buffer), <Row*> self.reserve(self.n * sizeof(Row))
        self.longest = spread_links(
            <Link*> cnp.PyArray_DATA(links), count, &sizes[0], self.n, self.arcs, self.rows, threads
        )
        self.most_early, self.most_merged = _most_early(count), _most_merged(count, self.longest)
        self.capacity = self.arc_count + self.most_early + self.most_merged

    def run(self, threads):
        """Merge until no link is left, or a round costs more than its merges would in heaps."""
        cdef intp n = self.n, cost, credit, work = 0
        self.old_rows = <Row*> self.reserve(n * sizeof(Row))
        self.nearest = <int*> self.reserve(n * sizeof(int))
        self.heights = <double*> self.reserve(n * sizeof(double))
        self.shares = <double*> self.reserve(n * sizeof(double))
        self.fates = <Fate*> self.reserve(n * sizeof(Fate))
        self.parts = <Parts*> self.reserve(n * sizeof(Parts))
        self.places = np.zeros((threads.workers, n + 1), np.uintc)
        threads.split(self._find_nearest, n, self._rows_per_task())
        credit = FREE_ROUNDS * (self.arc_count + ROW_COST * n)
        while self.arc_count and credit > 0:
            cost = self.arc_count + ROW_COST * self.n
            credit = min(credit + HEAP_COST * self._pair_up(), (FREE_ROUNDS + 1) * cost) - cost
            self._rewrite(threads)
            poll(self.merges, &work, 4 * cost)

    cdef intp _rows_per_task(self) noexcept:
        return TASK * self.n // (self.arc_count + ROW_COST * self.n + 1) + 1

    def _find_nearest(self, intp start, intp stop, intp worker):
        cdef intp cluster, t
        cdef const Arc* row
        cdef Neighbour best
        with nogil:
            for cluster in range(start, stop):
                best, row = neighbour(self.absent, NOBODY), self.arcs + self.rows[cluster].start
                for t in range(self.rows[cluster].count):
                    _offer(&best, cluster, row[t].target, row[t].length)
                self._set_nearest(cluster, best)

    cdef inline void _set_nearest(self, intp cluster, Neighbour best) noexcept nogil:
        self.nearest[cluster] = best.index if best.distance <= self.merges.max_height else NOBODY
        self.heights[cluster] = best.distance

    cdef intp _pair_up(self) except -1:
        """Log the mutual pairs, and number and place the new clusters, from the last old one down.

        Gives the number of links that heaps would have moved for these merges.
        """
        cdef intp old_count = self.n, new = 0, used = 0, early = 0, moved = 0, work = 0
        cdef intp cluster, other, light, heavy
        cdef Row* old = self.rows
        cdef Row row
        self.rows, self.old_rows, self.longest = self.old_rows, old, 0
        with nogil:
            for cluster in range(old_count - 1, -1, -1):
                poll(self.merges, &work, ROW_COST)
                if cluster >= 2 * AHEAD:
                    prefetch(self.nearest + self.nearest[cluster - 2 * AHEAD])
                    prefetch(old + self.nearest[cluster - AHEAD])
                other, row = self.nearest[cluster], old[cluster]
                if other == NOBODY:  # no merge can bring another nearer
                    self.fates[cluster].code = 4 * old_count + 1
                    continue
                if other == cluster:  # it is in a pair already
                    early -= row.count
                    continue
                if (
                    other < cluster
                    and self.nearest[other] == cluster
                    and early + old[other].count <= self.most_early
                    and row.count + old[other].count <= self.most_merged
                ):
                    record(self.merges, old[other].name, row.name, self.heights[cluster])
                    light = other if old[other].size < row.size else cluster
                    heavy = cluster + other - light
                    self.parts[new] = Parts(light, heavy)
                    self.shares[new] = share_of(self.linkage, old[light].size, old[heavy].size)
                    self.fates[light].code, self.fates[heavy].code = 4 * new, 4 * new + 2
                    self.nearest[other] = other
                    early += old[other].count
                    moved += min(row.count, old[other].count) + 1
                    row.count, row.size = row.count + old[other].count, row.size + old[other].size
                else:
                    self.parts[new], self.shares[new] = Parts(cluster, cluster), 0.5
                    self.fates[cluster].code = 4 * new + 1
                row.start = self.capacity - used - row.count if self.is_low else used
                self.rows[new], self.longest = row, max(self.longest, row.count)
                new, used = new + 1, used + row.count
        self.n, self.arc_count, self.is_low = new, used, not self.is_low
        return moved

    cdef int _rewrite(self, threads) except -1:
        cdef intp stop = 0, step = self._rows_per_task()
        cdef intp needed = (min(self.longest, self.n + 1) + 1) * sizeof(Block)
        if self.blocks is None or self.blocks.shape[1] < needed:
            self.blocks = None
            self.blocks = np.empty((threads.workers, needed + 128), np.uint8)
        self.arc_count = 0
        while stop < self.n:
            self.first_in_wave, stop = stop, self._end_of_wave(stop)
            self.arc_count += sum(threads.split(self._write_rows, stop - self.first_in_wave, step))
        return 0

    cdef intp _end_of_wave(self, intp first) noexcept:
        """The first new row, after this one, that reaches an old row which has not been read."""
        cdef Row unread = self.old_rows[max(self.parts[first].first, self.parts[first].second)]
        cdef intp stop = first + 1
        while stop < self.n and (
            self.rows[stop].start + self.rows[stop].count <= unread.start
            if self.is_low
            else self.rows[stop].start >= unread.start + unread.count
        ):
            stop += 1
        return stop

    def _write_rows(self, intp start, intp stop, intp worker):
        cdef unsigned int* places = <unsigned int*> cnp.PyArray_GETPTR1(self.places, worker)
        cdef Block* blocks = <Block*> cnp.PyArray_GETPTR1(self.blocks, worker)
        cdef intp cluster, count, total = 0, line
        cdef const Row* later
        with nogil:
            for cluster in range(self.first_in_wave + start, self.first_in_wave + stop):
                if cluster + 8 < self.n:
                    prefetch(self.old_rows + self._earlier_part(cluster + 8))
                    for count in range(2):
                        later = self.old_rows + (&self.parts[cluster + 2].first)[count]
                        for line in range(5):
                            prefetch(<char*> (self.arcs + later.start) + 64 * line)
                count = self._gather(self.parts[cluster].first, 0, places, blocks, 0)
                if self.parts[cluster].second != self.parts[cluster].first:
                    count = self._gather(self.parts[cluster].second, 2, places, blocks, count)
                total += self._write_row(cluster, places, blocks, count)
        return total

    cdef inline intp _earlier_part(self, intp cluster) noexcept nogil:
        return min(self.parts[cluster].first, self.parts[cluster].second)

    cdef inline intp _gather(
        self, intp part, intp side, unsigned int* places, Block* blocks, intp count
    ) noexcept nogil:
        """Enter an old row in the blocks of its new cluster, and give their count.

        `places` holds each target's block, counted from 1. No branch depends on the data.
        """
        cdef const Arc* row = self.arcs + self.old_rows[part].start
        cdef const Fate* fates = self.fates
        cdef double absent = self.absent
        cdef intp t, corner, place, is_new
        cdef unsigned int code
        for t in range(self.old_rows[part].count):
            code = fates[row[t].target].code
            for corner in range(4):
                blocks[count].lengths[corner] = absent
            blocks[count].target = code >> 2
            place = places[code >> 2]
            is_new = place == 0
            count += is_new
            place += count & -is_new
            places[code >> 2] = place
            blocks[place - 1].lengths[side + (code >> 1 & 1)] = row[t].length
            blocks[place - 1].lengths[side + (code & 3 != 0)] = row[t].length
        return count

    cdef inline intp _write_row(
        self, intp cluster, unsigned int* places, const Block* blocks, intp count
    ) noexcept nogil:
        """d(A, B) is the greatest of the parts' distances, or their mean by the parts' shares.

        The sum is ordered so that d(B, A) rounds alike.
        """
        cdef Arc* row = self.arcs + self.rows[cluster].start
        cdef intp side = 2 * (self.parts[cluster].first != self.parts[cluster].second)
        cdef intp t, target, kept = 0, n = self.n
        cdef double p = self.shares[cluster], q, length, w, x, y, z, absent = self.absent
        cdef Neighbour best = neighbour(absent, NOBODY)
        for t in range(count):
            target = blocks[t].target
            places[target] = 0
            if target >= n:
                continue
            w, x = blocks[t].lengths[0], blocks[t].lengths[1]
            y, z = blocks[t].lengths[side], blocks[t].lengths[side + 1]
            length = max(max(w, x), max(y, z))
            if self.linkage != COMPLETE:
                q = self.shares[target]
                length = between(
                    (p * q * w + (1 - p) * (1 - q) * z) + (p * (1 - q) * x + (1 - p) * q * y),
                    min(min(w, x), min(y, z)),
                    length,
                )
            row[kept] = Arc(target, length)
            kept += (length < absent) & (target != cluster)
        for t in range(kept):
            _offer(&best, cluster, row[t].target, row[t].length)
        self.rows[cluster].count = kept
        self._set_nearest(cluster, best)
        return kept

    def remainder(self):
        """The links and the sizes of the clusters that are left, which the log now goes by.

        They are numbered breadth first, so that merging them one at a time stays in cache.
        """
        cdef cnp.ndarray[double] sizes = np.empty(self.n)
        cdef cnp.ndarray[intp] names = np.empty(self.n, np.intp)
        array = np.empty(self.arc_count // 2 + 1, pair_list.LINK)
        cdef Link* links = <Link*> cnp.PyArray_DATA(array)
        cdef int* numbers = self.nearest
        cdef int* order = <int*> self.parts
        cdef intp place, found = 0, unseen = 0, t, line, count = 0, work = 0
        cdef Row row
        cdef Arc arc
        with nogil:
            memset(numbers, 0xFF, self.n * sizeof(int))
            for place in range(self.n):
                if place == found:
                    while numbers[unseen] != NOBODY:
                        unseen += 1
                    numbers[unseen], order[found], found = found, unseen, found + 1
                row = self.rows[order[min(place + 4, found - 1)]]
                for line in range(5):
                    prefetch(<char*> (self.arcs + row.start) + 64 * line)
                row = self.rows[order[place]]
                poll(self.merges, &work, 4 * row.count + ROW_COST)
                sizes[place], names[place] = row.size, row.name
                for t in range(row.count):
                    arc = self.arcs[row.start + t]
                    if numbers[arc.target] == NOBODY:
                        numbers[arc.target], order[found], found = found, arc.target, found + 1
                        prefetch(self.rows + arc.target)
                    links[count].ends[0], links[count].ends[1] = place, numbers[arc.target]
                    links[count].length = arc.length
                    count += numbers[arc.target] > place
        self.merges.renumber(names)
        return array[:count], sizes
