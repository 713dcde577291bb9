"""The log of the merges that a route makes.

Merges may be recorded in any order, each by one observation from either side.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY

from ..base.types cimport find_root, prefetch

cnp.import_array()

cdef enum:
    AHEAD = 16
    TASK = 1 << 15  # names


cdef class MergeLog(Arena):
    """The merges in the order in which a route made them."""

    def __init__(self, intp observations, threads):
        self.observations, self.max_height, self.threads = observations, INFINITY, threads
        self.merges = <Merge*> self.reserve(observations * sizeof(Merge))
        self.names = self.sequence(observations)

    def add(self, intp a, intp b, double height):
        record(self, a, b, height)

    def add_tree(self, cnp.ndarray[double, ndim=2] Z, cnp.ndarray[intp] leaves):
        """Add the finite merges of a sorted linkage matrix, whose leaves are these clusters."""
        cdef intp n = len(leaves), step
        cdef cnp.ndarray[intp] member = np.concatenate((leaves, leaves))  # one for each node
        for step in range(n - 1):
            if Z[step, 2] == INFINITY:
                break
            member[n + step] = member[<intp> Z[step, 1]]
            record(self, member[<intp> Z[step, 0]], member[n + step], Z[step, 2])

    def join_rest(self, double height=INFINITY):
        """Join the clusters that are left at one height, two by two to keep the top shallow."""
        cdef Arena memory = Arena()
        cdef intp n = self.observations, first = 0, last = 0, i, a, b
        cdef intp* parent = memory.sequence(n)
        cdef intp* waiting = <intp*> memory.reserve(2 * (n - self.count) * sizeof(intp))
        with nogil:
            for i in range(self.count):
                a, b = find_root(parent, self.merges[i].a), find_root(parent, self.merges[i].b)
                parent[max(a, b)] = min(a, b)  # so that every route joins them in one order
            for i in range(n):
                if parent[i] == i:
                    waiting[last] = i
                    last += 1
            while last - first > 1:
                self.merges[self.count] = Merge(waiting[first], waiting[first + 1], height)
                waiting[last] = waiting[first + 1]
                first, last, self.count = first + 2, last + 1, self.count + 1

    def renumber(self, cnp.ndarray[intp, mode="c"] kept):
        """From now on, cluster `i` is the one that was `kept[i]`."""
        if len(kept) <= TASK:
            self.names = self.picked(self.names, kept)
            return
        self.kept = <intp*> cnp.PyArray_DATA(kept)
        self.new_names = <intp*> self.reserve(len(kept) * sizeof(intp))
        self.threads.split(self._rename, len(kept), TASK)
        self.names = self.new_names

    def _rename(self, intp start, intp stop, intp worker):
        cdef const intp* names = self.names
        cdef const intp* kept = self.kept
        cdef intp* new_names = self.new_names
        cdef intp i
        with nogil:
            for i in range(start, stop):
                new_names[i] = names[kept[i]]

    def restart(self):
        self.count, self.names, self.is_shuffled = 0, self.sequence(self.observations), False

    def heights(self):
        """A copy of the heights, in the order of the merges."""
        cdef cnp.ndarray[double] heights = np.empty(self.count)
        cdef intp step
        for step in range(self.count):
            heights[step] = self.merges[step].height
        return heights

    def lift_parents(self):
        """Raise each merge to its children's heights.

        Rounding can leave a merge an ulp below its child. Between clusters of very unequal weight,
        sorting would then join a pair that is not close at all. Not for a spanning tree.
        """
        self.lift(&self.merges.height, sizeof(Merge) // sizeof(double))

    cdef int lift(self, double* heights, intp stride) except -1:
        """Write the greatest height at or below each merge."""
        cdef Arena memory = Arena()
        cdef double* top = memory.doubles(self.observations, 0)
        cdef const Merge* merges = self.merges
        cdef const Merge* merge
        cdef intp step, count = self.count
        with nogil:
            for step in range(count):
                merge = merges + min(step + 2 * AHEAD, count - 1)
                prefetch(top + merge.a)
                prefetch(top + merge.b)
                merge = merges + step
                top[merge.b] = max(merge.height, top[merge.a], top[merge.b])
                heights[step * stride] = top[merge.b]
        return 0
