"""Short lists of neighbours. Whatever is missing from a list is at least its radius away.

A list that fills up keeps its nearest entries and lowers its radius. Any radius is correct.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY

from .basics cimport Neighbour, intp, neighbour, prefetch
from .close_pairs cimport ClosePairs
from .workspace cimport Workspace

cnp.import_array()

cdef enum:
    AHEAD = 6


cpdef intp capacity_for(intp wanted):
    """With room to spare, so that a list is not trimmed at every offer."""
    return wanted + wanted // 3 + 2


cdef class Lists(Workspace):
    def __init__(self, intp size, intp wanted, intp first=0):
        """The items before `first` want no neighbours."""
        self.size, self.first = size, first
        self.wanted, self.capacity = wanted, capacity_for(wanted)
        self.entries = <Entry*> self.reserve((size - first) * self.capacity * sizeof(Entry))
        self.counts = self.indices(size, 0)
        self.radii = np.zeros(size)
        self.radii[first:] = INFINITY
        self.radius = <double*> cnp.PyArray_DATA(self.radii)
        self.aim_for(wanted)

    def aim_for(self, intp keep):
        """How many entries a full list keeps from now on."""
        self.keep = min(keep, self.wanted)
        self.limit = capacity_for(self.keep)

    def reset(self, cnp.ndarray[intp] owners):
        cdef intp t
        for t in range(len(owners)):
            self.counts[owners[t]], self.radius[owners[t]] = 0, INFINITY

    cdef void trim(self, intp owner) noexcept nogil:
        cdef Entry* entries = list_of(self, owner)
        cdef intp count = self.counts[owner], t
        if self.is_worthless:
            count = 0
            for t in range(self.counts[owner]):
                entries[count] = entries[t]
                count += not self.is_worthless[entries[t].node]
        if count > self.keep:
            _select(entries, count, self.keep - 1)
            count = self.keep
            self.radius[owner] = min(self.radius[owner], entries[count - 1].value)
        self.counts[owner] = count

    def absorb(self, list tiles, intp start, intp stop, intp worker):
        """Add what some tiles found to the lists from `start` to `stop`."""
        cdef TileLists tile
        cdef intp place, owner, t
        cdef Entry entry
        for tile in tiles:
            with nogil:
                for place in range(tile.first, tile.size):
                    t = min(place + AHEAD, tile.size - 1)
                    if start <= tile.item[t] < stop and tile.counts[t]:
                        prefetch(list_of(self, tile.item[t]) + self.counts[tile.item[t]])
                    owner = tile.item[place]
                    if not (start <= owner < stop and tile.counts[place]):
                        continue
                    for t in range(tile.counts[place]):
                        entry = list_of(tile, place)[t]
                        if self.node_of:
                            entry.node = self.node_of[entry.node]
                        offer(self, owner, entry)
                    self.radius[owner] = min(self.radius[owner], tile.radius[place])

    def lowest(self, cnp.ndarray[intp] owners):
        """The lowest value on each of these lists, or infinity."""
        cdef cnp.ndarray[double] values = np.full(len(owners), INFINITY)
        cdef intp place, t
        for place in range(len(owners)):
            for t in range(self.counts[owners[place]]):
                values[place] = min(values[place], list_of(self, owners[place])[t].value)
        return values

    def finish(self, distances):
        """Turn every value and radius from a sum of terms into a distance."""
        cdef cnp.ndarray[double] values = np.empty(64 * self.capacity)
        cdef intp block, owner, t, count
        distances.finish_sums(self.radii)
        for block in range(0, self.size, 64):
            count = 0
            for owner in range(block, min(block + 64, self.size)):
                for t in range(self.counts[owner]):
                    values[count + t] = list_of(self, owner)[t].value
                count += self.counts[owner]
            distances.finish_sums(values[:count])
            count = 0
            for owner in range(block, min(block + 64, self.size)):
                for t in range(self.counts[owner]):
                    list_of(self, owner)[t].value = values[count + t]
                count += self.counts[owner]

    def as_close_pairs(self):
        """For lists that are exact inside their radii."""
        cdef ClosePairs close = ClosePairs.__new__(ClosePairs)
        cdef intp owner, t
        cdef Entry entry
        close.buffers.append(self.radii)
        close.size, close.radius = self.size, self.radius
        close.starts = close.indices(self.size + 1, 0)
        for owner in range(self.size):
            close.starts[owner + 1] = close.starts[owner] + self.counts[owner]
        close.lists = <Neighbour*> close.reserve(close.starts[self.size] * sizeof(Neighbour))
        for owner in range(self.size):
            for t in range(self.counts[owner]):
                entry = list_of(self, owner)[t]
                close.lists[close.starts[owner] + t] = neighbour(entry.value, entry.node)
        return close


cdef class TileLists(Lists):
    """What one tile finds, by place in the tile. See `Tile` in hclust_fast/_tile_passes.py."""

    def __init__(self, tile):
        super().__init__(len(tile.items), tile.keep, len(tile.items) - len(tile.radii))
        self.items = tile.items
        self.item = <intp*> cnp.PyArray_DATA(self.items)
        self.radii[self.first :] = tile.radii


cdef void _select(Entry* entries, intp count, intp rank) noexcept nogil:
    """Put the entry of that rank in its place, with none that is larger before it."""
    cdef intp start = 0, stop = count, below, equal, t
    cdef double pivot, a, b
    cdef Entry entry
    while stop - start > 1:
        a, b = entries[start].value, entries[stop - 1].value
        pivot = max(min(a, b), min(max(a, b), entries[(start + stop) // 2].value))
        below = start
        for t in range(start, stop):  # swaps without a branch to mispredict
            entry = entries[t]
            entries[t], entries[below] = entries[below], entry
            below += entry.value < pivot
        if rank < below:
            stop = below
            continue
        equal = below
        for t in range(below, stop):
            entry = entries[t]
            entries[t], entries[equal] = entries[equal], entry
            equal += entry.value == pivot
        if rank < equal:
            return
        start = equal
