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
from libc.stdint cimport uint64_t
from libc.string cimport memset

from ...algorithms.merge_log cimport Merge, MergeLog, poll
from ...base.arena cimport Arena
from ...base.tournament cimport leaf_count
from ...base.types cimport NOBODY, Neighbour, intp, neighbour, prefetch, scramble
from ...formulas.linkages cimport COMPLETE, Linkage, checked, share_of
from .link_rows cimport Arc, Row, spread_links
from .links cimport Link, between, split

from . import pair_list

cnp.import_array()

cdef enum:
    AHEAD = 16
    TASK = 1 << 15       # arcs
    ROWS = 1 << 13       # that one task pairs up
    CACHED = 1 << 12     # rows, which need no prefetching
    SPARE = 1 << 12      # arcs, so that a small graph is never short of room
    ROW_COST = 4         # in arcs
    LONE_COST = 48       # of a link in a merge that is made by itself, in arcs of a round
    MOST_CREDIT = 3      # rounds

cdef struct Parts:  # the old clusters that make up a new one: the lighter first, or one twice
    int first, second

cdef packed struct Fate:  # of an old cluster: all that an arc to it looks up
    unsigned int code  # 4 * its new cluster + 2 * (it is the second part) + (it is the only one)
    double share       # of that cluster's first part

cdef struct Block:  # the distances between the parts of two new clusters
    double lengths[4]
    double share
    int target
    unsigned int slot

cdef struct Gathered:  # the blocks of one new cluster
    Block* blocks        # from 1
    unsigned int* table  # their numbers, hashed by target
    unsigned int mask
    intp count

cdef struct Tally:  # of some old clusters
    intp clusters, arcs, pairs  # new ones
    intp early, read            # arcs of the pairs' lower rows, by the higher end and by their own
    intp spared                 # links that merges made one at a time would have to handle


cdef inline void _offer(Neighbour* best, intp cluster, int target, double length) noexcept nogil:
    """Ties go by a hash that both ends agree on, so that many tied pairs are mutual at once."""
    if length == best.distance and best.index != NOBODY:
        if scramble(cluster ^ target) < scramble(cluster ^ best.index):
            best.index = target
    best.index ^= (best.index ^ target) & -<intp> (length < best.distance)
    best.distance = min(best.distance, length)


cdef inline intp _slots_for(intp targets) noexcept nogil:
    return 2048 if targets <= 512 else leaf_count(2 * targets + 1024)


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
    cdef Tally* tallies     # by task
    cdef cnp.ndarray tables, blocks  # a row of each for every worker
    cdef intp first_in_wave

    def __init__(
        self, cnp.ndarray buffer, cnp.ndarray links, cnp.ndarray[double, mode="c"] sizes,
        Linkage linkage, double absent, MergeLog merges, threads,
    ):
        """Takes over a `buffer_for` the entries, at whose end they were sorted into `links`."""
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
        """Merge until no link is left, or a round would cost more than its merges one at a time."""
        cdef intp n = self.n, cost, credit = (self.arc_count + ROW_COST * n) // 2
        self.old_rows = <Row*> self.reserve(n * sizeof(Row))
        self.nearest = <int*> self.reserve(n * sizeof(int))
        self.heights = <double*> self.reserve(n * sizeof(double))
        self.fates = <Fate*> self.reserve(n * sizeof(Fate))
        self.parts = <Parts*> self.reserve(n * sizeof(Parts))
        self.tallies = <Tally*> self.reserve((n // ROWS + 1) * sizeof(Tally))
        split(threads, self._find_nearest, n, self._rows_per_task())
        while self.arc_count:
            cost = self.arc_count + ROW_COST * self.n
            credit = min(credit + LONE_COST * self._count_pairs(threads), MOST_CREDIT * cost) - cost
            if credit < 0:
                break
            self._pair_up(threads)
            self._rewrite(threads)
            threads.report(self.merges.count / <double> self.merges.observations)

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

    # Pairs. The new clusters are numbered and placed from the last old one down.

    cdef inline intp _partner(self, intp cluster) noexcept nogil:
        """The cluster itself if it has none, and NOBODY if no merge can bring another nearer."""
        cdef intp other = self.nearest[cluster]
        if cluster >= AHEAD:
            prefetch(self.nearest + self.nearest[cluster - AHEAD])
            prefetch(self.rows + self.nearest[cluster - AHEAD])
        if other == NOBODY:
            return NOBODY
        cdef bint fits = self.rows[cluster].count + self.rows[other].count <= self.most_merged
        return other if fits & (self.nearest[other] == cluster) else cluster

    cdef intp _count_pairs(self, threads) except -1:
        """Fill the tallies, and give what a round would spare."""
        cdef intp task, early = 0, spared = 0
        split(threads, self._tally, self.n, ROWS)
        for task in range((self.n - 1) // ROWS, -1, -1):
            if early + self.tallies[task].early > self.most_early:
                self._put_off_pairs()
                split(threads, self._tally, self.n, ROWS)
                break
            early += self.tallies[task].early - self.tallies[task].read
        for task in range((self.n - 1) // ROWS + 1):
            spared += self.tallies[task].spared
        return spared

    def _tally(self, intp start, intp stop, intp worker):
        cdef Tally tally = Tally(0, 0, 0, 0, 0, 0)
        cdef intp cluster, other, own, theirs
        with nogil:
            for cluster in range(stop - 1, start - 1, -1):
                other, own = self._partner(cluster), self.rows[cluster].count
                if other == NOBODY:
                    tally.spared += own + 1
                    continue
                theirs = self.rows[other].count * (other < cluster)
                tally.clusters += other <= cluster
                tally.arcs += (own + theirs) * (other <= cluster)
                tally.pairs += other < cluster
                tally.early += theirs
                tally.read += own * (other > cluster)
                if other < cluster:  # under complete, the links of only one side leave as well
                    tally.spared += 1 + (
                        max(own, theirs) if self.linkage == COMPLETE else min(own, theirs)
                    )
        self.tallies[start // ROWS] = tally

    cdef void _put_off_pairs(self) noexcept:
        """Leave to a later round those whose lower rows find no room before their turn."""
        cdef intp cluster, other, early = 0
        with nogil:
            for cluster in range(self.n - 1, -1, -1):
                other = self._partner(cluster)
                if other > cluster:
                    early -= self.rows[cluster].count
                elif NOBODY != other < cluster:
                    if early + self.rows[other].count <= self.most_early:
                        early += self.rows[other].count
                    else:
                        self.nearest[cluster] = cluster

    cdef int _pair_up(self, threads) except -1:
        cdef intp task, clusters = 0, arcs = 0, pairs = self.merges.count
        cdef Tally* tally
        for task in range((self.n - 1) // ROWS, -1, -1):  # each comes to hold its task's start
            tally = self.tallies + task
            tally.clusters, clusters = clusters, clusters + tally.clusters
            tally.arcs, arcs = arcs, arcs + tally.arcs
            tally.pairs, pairs = pairs, pairs + tally.pairs
        self.longest = max(split(threads, self._number, self.n, ROWS))
        self.rows, self.old_rows, self.is_low = self.old_rows, self.rows, not self.is_low
        self.n, self.arc_count, self.merges.count = clusters, arcs, pairs
        return 0

    def _number(self, intp start, intp stop, intp worker):
        """Log the pairs, and put the new rows in `old_rows`. Gives the longest's length."""
        cdef Tally at = self.tallies[start // ROWS]
        cdef const Row* old = self.rows
        cdef const intp* names = self.merges.names
        cdef intp cluster, other, light, heavy, longest = 0
        cdef double share
        cdef Row row
        with nogil:
            for cluster in range(stop - 1, start - 1, -1):
                other, row = self._partner(cluster), old[cluster]
                if other == NOBODY:
                    self.fates[cluster] = Fate(4 * self.n + 1, 0.5)
                    continue
                if other > cluster:
                    continue
                if other == cluster:
                    self.parts[at.clusters] = Parts(cluster, cluster)
                    self.fates[cluster] = Fate(4 * at.clusters + 1, 0.5)
                else:
                    self.merges.merges[at.pairs] = Merge(
                        names[old[other].name], names[row.name], self.heights[cluster]
                    )
                    light = other if old[other].size < row.size else cluster
                    heavy, at.pairs = cluster + other - light, at.pairs + 1
                    share = share_of(self.linkage, old[light].size, old[heavy].size)
                    self.parts[at.clusters] = Parts(light, heavy)
                    self.fates[light] = Fate(4 * at.clusters, share)
                    self.fates[heavy] = Fate(4 * at.clusters + 2, share)
                    row.count, row.size = row.count + old[other].count, row.size + old[other].size
                row.start = self.capacity - at.arcs - row.count if self.is_low else at.arcs
                self.old_rows[at.clusters], longest = row, max(longest, row.count)
                at.clusters, at.arcs = at.clusters + 1, at.arcs + row.count
        return longest

    # Rows

    cdef int _rewrite(self, threads) except -1:
        cdef intp stop = 0, step = self._rows_per_task(), most = min(self.longest, self.n + 1)
        if self.blocks is None or self.blocks.shape[1] < (most + 2) * <intp> sizeof(Block):
            self.blocks = self.tables = None
            self.blocks = np.empty((threads.workers, (most + 5) * sizeof(Block)), np.uint8)
            self.tables = np.zeros((threads.workers, _slots_for(most + 3)), np.uintc)
        self.arc_count = 0
        while stop < self.n:
            self.first_in_wave, stop = stop, self._end_of_wave(stop)
            self.arc_count += sum(split(threads, self._write_rows, stop - self.first_in_wave, step))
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
        cdef Gathered found
        cdef intp cluster, total = 0
        found.table = <unsigned int*> cnp.PyArray_GETPTR1(self.tables, worker)
        found.blocks = <Block*> cnp.PyArray_GETPTR1(self.blocks, worker)
        start, stop = self.first_in_wave + start, self.first_in_wave + stop
        with nogil:
            for cluster in range(start, stop):
                if self.n > CACHED and cluster + 8 < stop:
                    self._prefetch(cluster)
                found.count = 0
                found.mask = _slots_for(min(self.rows[cluster].count, self.n + 1)) - 1
                self._gather(self.parts[cluster].first, 0, &found)
                if self.parts[cluster].second != self.parts[cluster].first:
                    self._gather(self.parts[cluster].second, 2, &found)
                total += self._write_row(cluster, &found)
        return total

    cdef inline void _prefetch(self, intp cluster) noexcept nogil:
        """Three dependent cache misses, each started early: a row, its arcs and their fates."""
        cdef const Row* row
        cdef intp side, t
        for side in range(2):
            prefetch(self.old_rows + (&self.parts[cluster + 8].first)[side])
            row = self.old_rows + (&self.parts[cluster + 4].first)[side]
            for t in range(6):
                prefetch(<char*> (self.arcs + row.start) + 64 * t)
        for side in range(1 + (self.parts[cluster + 1].first != self.parts[cluster + 1].second)):
            row = self.old_rows + (&self.parts[cluster + 1].first)[side]
            for t in range(row.count):
                prefetch(self.fates + self.arcs[row.start + t].target)

    cdef inline void _gather(self, intp part, intp side, Gathered* found) noexcept nogil:
        """Enter an old row in the blocks of its new cluster. Only a collision takes a branch."""
        cdef const Arc* row = self.arcs + self.old_rows[part].start
        cdef const Fate* fates = self.fates
        cdef Block* blocks = found.blocks
        cdef unsigned int* table = found.table
        cdef double absent = self.absent
        cdef intp t, corner, place, is_new, count = found.count
        cdef unsigned int slot, mask = found.mask
        cdef Fate fate
        cdef int target
        for t in range(self.old_rows[part].count):
            fate = fates[row[t].target]
            target = blocks[0].target = fate.code >> 2  # so that an empty slot matches
            slot = <uint64_t> target * 0x9E3779B97F4A7C15ULL >> 32 & mask
            while blocks[table[slot]].target != target:
                slot = (slot + 1) & mask
            for corner in range(4):
                blocks[count + 1].lengths[corner] = absent
            blocks[count + 1].share, blocks[count + 1].target = fate.share, target
            blocks[count + 1].slot, place = slot, table[slot]
            is_new = place == 0
            count += is_new
            place += count & -is_new
            table[slot] = place
            blocks[place].lengths[side + (fate.code >> 1 & 1)] = row[t].length
            blocks[place].lengths[side + (fate.code & 3 != 0)] = row[t].length
        found.count = count

    cdef inline intp _write_row(self, intp cluster, const Gathered* found) noexcept nogil:
        """d(A, B) is the greatest of the parts' distances, or their mean by the parts' shares.

        The sum is ordered so that d(B, A) rounds alike.
        """
        cdef Arc* row = self.arcs + self.rows[cluster].start
        cdef intp side = 2 * (self.parts[cluster].first != self.parts[cluster].second)
        cdef intp t, target, kept = 0, n = self.n
        cdef const Block* blocks = found.blocks + 1
        cdef double p = self.fates[self.parts[cluster].first].share, absent = self.absent
        cdef double q, length, w, x, y, z
        cdef Neighbour best = neighbour(absent, NOBODY)
        for t in range(found.count):
            target = blocks[t].target
            found.table[blocks[t].slot] = 0
            if target >= n:
                continue
            w, x = blocks[t].lengths[0], blocks[t].lengths[1]
            y, z = blocks[t].lengths[side], blocks[t].lengths[side + 1]
            length = max(max(w, x), max(y, z))
            if self.linkage != COMPLETE:
                q = blocks[t].share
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
