"""The minimum spanning forest of a stream of edges, in linear memory.

Whenever the buffer fills, Kruskal's algorithm drops each edge that is the longest of a cycle.

Kruskal (1956), On the shortest spanning subtree of a graph and the traveling salesman problem.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY

from ...algorithms.merge_log cimport MergeLog, record
from ...base.types cimport NOBODY, find_root, partition_items, scramble

cpdef enum:
    EDGES_PER_ITEM = 8  # in the buffer

cdef enum:
    FEW = 12  # edges, which are sorted by insertion


cdef inline intp _first(Neighbour edge) noexcept nogil:
    return edge.index >> 32


cdef inline intp _second(Neighbour edge) noexcept nogil:
    return <unsigned int> edge.index


cdef class Forest(Arena):
    def __init__(self, intp n):
        self.n, self.capacity = n, EDGES_PER_ITEM * n
        self.edges = <Neighbour*> self.reserve(self.capacity * sizeof(Neighbour))
        self.parent = <intp*> self.reserve(n * sizeof(intp))

    cdef void prune(self) noexcept nogil:
        """Leave the edges of the forest, from the shortest up."""
        cdef intp count = self.count, item
        for item in range(self.n):
            self.parent[item] = item
        self.count = 0
        self.keep_in_order(self.edges, count)

    cdef void keep_in_order(self, Neighbour* edges, intp count) noexcept nogil:
        """A quicksort, which offers each edge to the forest as it reaches its place."""
        cdef intp below, equal, t, place, a, b
        cdef double pivot
        cdef Neighbour edge
        while count and self.count < self.n - 1:
            if count > FEW:
                pivot = edges[scramble(count) % count].distance
                below = partition_items(edges, count, pivot, False)
                self.keep_in_order(edges, below)
                edges, count = edges + below, count - below
                if below:
                    continue
                equal = partition_items(edges, count, pivot, True)
            else:
                equal = count
                for t in range(1, count):
                    edge, place = edges[t], t
                    while place and edges[place - 1].distance > edge.distance:
                        edges[place], place = edges[place - 1], place - 1
                    edges[place] = edge
            for t in range(equal):
                a = find_root(self.parent, _first(edges[t]))
                b = find_root(self.parent, _second(edges[t]))
                self.parent[max(a, b)], self.edges[self.count] = min(a, b), edges[t]
                self.count += a != b
            edges, count = edges + equal, count - equal

    cdef object named(self, const intp* names):
        """What `absorb` takes: the edges, with these names for their ends."""
        cdef intp t
        if self.count > self.n // 2:
            with nogil:
                self.prune()
        found = np.empty((self.count, 2), np.int64)
        cdef Neighbour* out = <Neighbour*> cnp.PyArray_DATA(found)
        for t in range(self.count):
            out[t].distance = self.edges[t].distance
            out[t].index = names[_first(self.edges[t])] << 32 | names[_second(self.edges[t])]
        return found

    def absorb(self, cnp.ndarray found):
        cdef const Neighbour* edges = <Neighbour*> cnp.PyArray_DATA(found)
        cdef intp t
        for t in range(len(found)):
            add_edge(self, _first(edges[t]), _second(edges[t]), edges[t].distance)

    def leaves(self):
        """The items as the leaves of their single linkage, and the height that parts each from the
        next. The longest edge on the path between two items is the greatest of those between them.
        """
        cdef Arena memory = Arena()
        cdef cnp.ndarray[intp] order = np.empty(self.n, np.intp)
        cdef cnp.ndarray[double] gaps = np.empty(self.n)
        cdef intp* parent = memory.sequence(self.n)  # a root is the first of its leaves
        cdef intp* last = memory.sequence(self.n)
        cdef intp* following = memory.indices(self.n, NOBODY)
        cdef double* gap_after = memory.doubles(self.n, INFINITY)
        cdef intp place = 0, t, a, b
        with nogil:
            self.prune()
            for t in range(self.count):
                a = find_root(parent, _first(self.edges[t]))
                b = find_root(parent, _second(self.edges[t]))
                a, b = min(a, b), max(a, b)
                following[last[a]], gap_after[last[a]] = b, self.edges[t].distance
                parent[b], last[a] = a, last[b]
            for a in range(self.n):
                b = a if parent[a] == a else NOBODY
                while b != NOBODY:
                    order[place], gaps[place] = b, gap_after[b]
                    place, b = place + 1, following[b]
        return order, gaps

    def record(self, MergeLog merges):
        cdef intp t
        self.prune()
        for t in range(self.count):
            record(merges, _first(self.edges[t]), _second(self.edges[t]), self.edges[t].distance)
