"""Short lists of neighbours. Whatever is missing from a list is at least its radius away.

A list that fills up keeps its nearest entries and lowers its radius. Any radius is correct.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.string cimport memset

from ...base.types cimport NOBODY, Neighbour, partition_items, prefetch

cdef enum:
    AHEAD = 12

cpdef enum:
    BUCKETS = 64  # of lists, which different threads can add to
    COMPONENTS = 0
    FOREST = -1

cdef struct Finds:  # what precedes a tile's finds
    int32_t starts[BUCKETS + 2]


cdef inline intp _bucket(intp owner) noexcept nogil:
    """Lists that share cache lines share a bucket."""
    return (owner >> 6) & (BUCKETS - 1)


cpdef intp capacity_for(intp wanted):
    """With room left over, so that a list is not trimmed at every offer."""
    return wanted + wanted // 3 + 2


cdef class NeighbourLists(Arena):
    def __init__(self, intp n, intp wanted, intp first=0):
        """The items before `first` want no neighbours."""
        self.n, self.first, self.widest = n, first, INFINITY
        self.wanted, self.capacity = wanted, capacity_for(wanted)
        self.entries = <Entry*> self.reserve((n - first) * self.capacity * sizeof(Entry))
        self.counts = self.indices(n, 0)
        self.radii = np.zeros(n)
        self.radii[first:] = INFINITY
        self.radius = <double*> cnp.PyArray_DATA(self.radii)
        self.aim_for(wanted)

    def aim_for(self, intp keep):
        """How many entries a full list keeps from now on."""
        self.keep = min(keep, self.wanted)
        self.limit = 1 if self.wanted == 1 else capacity_for(self.keep)  # the first tie wins

    def reset(self, cnp.ndarray[intp] owners):
        cdef intp t
        for t in range(len(owners)):
            self.counts[owners[t]], self.radius[owners[t]] = 0, self.widest

    cdef void trim(self, intp owner) noexcept nogil:
        cdef Entry* entries = list_of(self, owner)
        cdef intp count = self.counts[owner], t
        if self.is_worthless:
            count = 0
            for t in range(self.counts[owner]):
                entries[count] = entries[t]
                count += not self.is_worthless[entries[t].node]
        if count > self.keep or count == self.limit:
            _select(entries, count, self.keep - 1)
            count = self.keep
            self.radius[owner] = min(self.radius[owner], entries[count - 1].value)
        self.counts[owner] = count

    def absorb(self, list tiles, intp start, intp stop, intp worker):
        """Add the finds of some tiles to the lists of the buckets from `start` to `stop`."""
        cdef Arena memory = Arena()
        cdef intp count = len(tiles), tile, t, end, owner
        cdef Finds** found = <Finds**> memory.reserve(count * sizeof(Finds*))
        cdef const Find* finds
        cdef Find find
        for tile in range(count):
            found[tile] = <Finds*> cnp.PyArray_DATA(tiles[tile])
        with nogil:
            for tile in range(count):
                finds, end = <Find*> (found[tile] + 1), found[tile].starts[stop]
                for t in range(found[tile].starts[start], end):
                    owner = finds[min(t + AHEAD, end - 1)].owner
                    prefetch(list_of(self, owner) + self.counts[owner])
                    find = finds[t]
                    if find.code == NOBODY:
                        self.radius[find.owner] = min(self.radius[find.owner], find.value)
                    else:
                        offer(self, find.owner, Entry(
                            find.value,
                            self.node_of[find.code >> 1] if self.node_of else find.code >> 1,
                            find.code & 1,
                        ))

    def lowest(self, cnp.ndarray[intp] owners):
        """The lowest value on each of these lists, or infinity, and its node."""
        cdef cnp.ndarray[double] values = np.full(len(owners), INFINITY)
        cdef cnp.ndarray[intp] nodes = np.full(len(owners), NOBODY, np.intp)
        cdef intp place, t
        cdef Entry entry
        for place in range(len(owners)):
            for t in range(self.counts[owners[place]]):
                entry = list_of(self, owners[place])[t]
                if entry.value < values[place]:
                    values[place], nodes[place] = entry.value, entry.node
        return values, nodes

    def finish(self, distances):
        """Turn every value and radius from a sum of terms into a distance."""
        cdef cnp.ndarray[double] values = np.empty(64 * self.capacity)
        cdef intp block, owner, t, count
        distances.finish_sums(self.radii)
        for block in range(0, self.n, 64):
            count = 0
            for owner in range(block, min(block + 64, self.n)):
                for t in range(self.counts[owner]):
                    values[count + t] = list_of(self, owner)[t].value
                count += self.counts[owner]
            distances.finish_sums(values[:count])
            count = 0
            for owner in range(block, min(block + 64, self.n)):
                for t in range(self.counts[owner]):
                    list_of(self, owner)[t].value = values[count + t]
                count += self.counts[owner]


cdef class Components(Arena):
    """The connected components of n items, by union-find (Tarjan, 1975)."""

    cdef intp n
    cdef readonly intp largest
    cdef intp* parent
    cdef intp* members  # by root

    def __init__(self, intp n):
        self.n, self.largest, self.parent, self.members = n, 1, self.sequence(n), self.indices(n, 1)

    def join(self, cnp.ndarray[intp, ndim=2] edges):
        cdef intp t, a, b
        for t in range(edges.shape[0]):
            a, b = find_root(self.parent, edges[t, 0]), find_root(self.parent, edges[t, 1])
            if self.members[a] > self.members[b]:
                a, b = b, a
            if a != b:
                self.parent[a] = b
                self.members[b] += self.members[a]
                self.largest = max(self.largest, self.members[b])

    def labels(self):
        """For each item, the root of its component."""
        cdef cnp.ndarray[intp] labels = np.empty(self.n, np.intp)
        cdef intp i
        for i in range(self.n):
            labels[i] = find_root(self.parent, i)
        return labels


cdef class TileLists(NeighbourLists):
    """The lists of a `Tile`, by place: its rows, then its columns.

    Its pairs are those of places i < j, with i below `rows` and j from `first_column` on. In place
    of a number of entries, a tile may keep the COMPONENTS or the FOREST of the pairs within radii.
    """

    def __init__(self, tile):
        rows, columns = tile.rows, tile.columns
        self.items = rows.items if rows is columns else np.concatenate((rows.items, columns.items))
        self.item, self.rows = <intp*> cnp.PyArray_DATA(self.items), len(rows.items)
        self.first_column, self.tolerance = len(self.items) - len(columns.items), tile.tolerance
        super().__init__(len(self.items), max(tile.keep, 0), self.rows * (rows.radii is None))
        self.radii[: self.rows] = 0 if rows.radii is None else rows.radii
        self.radii[self.first_column :] = 0 if columns.radii is None else columns.radii
        self.first_radius = <double*> self.hold(self.radii.copy())
        self.parent = self.sequence(self.n) if tile.keep == COMPONENTS else NULL
        self.forest = Forest(self.n) if tile.keep == FOREST else None

    cdef object finds(self):
        """What `absorb` or `Components.join` takes: one array, which is small enough to send."""
        cdef intp count = 0, place, t
        cdef cnp.ndarray[intp, ndim=2] edges
        if self.forest is not None:
            return self.forest.named(self.item)
        if self.parent:
            edges = np.empty((self.n, 2), np.intp)
            for place in range(self.n):
                edges[count, 0], edges[count, 1] = self.item[place], self.item[self.parent[place]]
                count += self.parent[place] != place
            return edges[:count].copy()
        cdef Entry entry
        cdef Finds header
        cdef int32_t* ends = header.starts + 1  # which move up as the buckets fill
        with nogil:
            memset(&header, 0, sizeof(Finds))
            for place in range(self.first, self.n):
                count = self.counts[place] + (self.radius[place] < self.first_radius[place])
                ends[_bucket(self.item[place]) + 1] += count
            for t in range(BUCKETS):
                ends[t + 1] += ends[t]
        result = np.empty((sizeof(Finds) + ends[BUCKETS] * sizeof(Find)) // sizeof(double))
        cdef Finds* out = <Finds*> cnp.PyArray_DATA(result)
        cdef Find* find
        with nogil:
            for place in range(self.first, self.n):
                find = <Find*> (out + 1) + ends[_bucket(self.item[place])]
                count = self.counts[place]
                for t in range(count):
                    entry = list_of(self, place)[t]
                    find[t] = Find(entry.value, self.item[place], 2 * entry.node + entry.is_exact)
                if self.radius[place] < self.first_radius[place]:
                    find[count] = Find(self.radius[place], self.item[place], NOBODY)
                    count += 1
                ends[_bucket(self.item[place])] += count
            out[0] = header
        return result


cdef void _select(Entry* entries, intp count, intp rank) noexcept nogil:
    """Put the entry of that rank in its place, with none that is larger before it."""
    cdef Neighbour* items = <Neighbour*> entries  # as large, and with the key in the same place
    cdef intp start = 0, stop = count, below
    cdef double pivot, a, b
    while start <= rank and stop - start > 1:
        a, b = entries[start].value, entries[stop - 1].value
        pivot = max(min(a, b), min(max(a, b), entries[(start + stop) // 2].value))
        below = start + partition_items(items + start, stop - start, pivot, False)
        if rank < below:
            stop = below
        else:
            start = below + partition_items(items + below, stop - below, pivot, True)
