"""Short lists of neighbours. Whatever is missing from a list is at least its radius away.

A list that fills up keeps its nearest entries and lowers its radius. Any radius is correct.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY

from ...base.types cimport NOBODY, Neighbour, partition_items, prefetch

cdef enum:
    AHEAD = 12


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
        """Add the finds of some tiles to the lists from `start` to `stop`."""
        cdef const Find* finds
        cdef Find find
        cdef intp count, t, owner
        for tile in tiles:
            finds, count = <Find*> cnp.PyArray_DATA(tile), tile.nbytes // sizeof(Find)
            with nogil:
                for t in range(count):
                    owner = finds[min(t + AHEAD, count - 1)].owner
                    if start <= owner < stop:
                        prefetch(list_of(self, owner) + self.counts[owner])
                    find = finds[t]
                    if not start <= find.owner < stop:
                        continue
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

    Its pairs are those of places i < j, with i below `rows` and j from `first_column` on. A tile
    that keeps no entries wants only the components of the pairs within its one radius.
    """

    def __init__(self, tile):
        rows, columns = tile.rows, tile.columns
        self.items = rows.items if rows is columns else np.concatenate((rows.items, columns.items))
        self.item, self.rows = <intp*> cnp.PyArray_DATA(self.items), len(rows.items)
        self.first_column = len(self.items) - len(columns.items)
        super().__init__(len(self.items), tile.keep, self.rows if rows.radii is None else 0)
        self.radii[: self.rows] = 0 if rows.radii is None else rows.radii
        self.radii[self.first_column :] = 0 if columns.radii is None else columns.radii
        self.first_radius = <double*> self.hold(self.radii.copy())
        if tile.keep == 0:
            self.parent = self.sequence(self.n)

    cdef object finds(self):
        """What `absorb` or `Components.join` takes: one array, which is small enough to send."""
        cdef intp count = 0, place, t
        cdef cnp.ndarray[intp, ndim=2] edges
        if self.parent:
            edges = np.empty((self.n, 2), np.intp)
            for place in range(self.n):
                edges[count, 0], edges[count, 1] = self.item[place], self.item[self.parent[place]]
                count += self.parent[place] != place
            return edges[:count].copy()
        cdef Entry entry
        for place in range(self.first, self.n):
            count += self.counts[place] + (self.radius[place] < self.first_radius[place])
        result = np.empty(count * sizeof(Find) // sizeof(double))
        cdef Find* find = <Find*> cnp.PyArray_DATA(result)
        with nogil:
            for place in range(self.first, self.n):
                for t in range(self.counts[place]):
                    entry = list_of(self, place)[t]
                    find[t] = Find(entry.value, self.item[place], 2 * entry.node + entry.is_exact)
                find += self.counts[place]
                if self.radius[place] < self.first_radius[place]:
                    find[0] = Find(self.radius[place], self.item[place], NOBODY)
                    find += 1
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
