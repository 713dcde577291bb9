"""For each of some query points, the nearest of the other points."""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY

from ..base.arena cimport Arena
from ..base.types cimport intp
from ..distances.pairwise cimport SCRATCH_ROWS, Distances, Tiles
from ..simd.kdtree_layout cimport Tag, tag_of
from ..stores.kdtree.kdtree cimport KdTree, nearest_within


cdef class TreeSearch(Arena):
    """The queries share one tag, so a search from one passes over the rest."""

    cdef KdTree index
    cdef const intp* order
    cdef intp queries
    cdef intp* found
    cdef readonly object nearest

    def __init__(self, points, order, intp queries, term, threads):
        """The first `queries` rows are the queries."""
        cdef intp i
        self.queries, self.nearest = queries, np.empty(queries, np.intp)
        self.index = KdTree(points, None, order, term, Tag.COMPONENT, threads)
        self.order = <intp*> self.hold(order)
        self.found = <intp*> cnp.PyArray_DATA(self.nearest)
        with nogil:
            for i in range(self.index.tree.count):
                tag_of(&self.index.tree, i)[0] = self.order[i] < queries
            self.index.summarise_tags(0)

    def search(self, intp start, intp stop, intp worker):
        cdef intp i, other
        with nogil:
            for i in range(start, stop):
                if self.order[i] < self.queries:
                    other = nearest_within(self.index, worker, i, INFINITY).index
                    self.found[self.order[i]] = self.order[other]


cdef class FullSearch(Distances):
    """The spec's first `rows` points are searched, for each of the later ones."""

    cdef double* least
    cdef intp* found

    def nearest(self, intp rows):
        """The rows, and a pair whose distance is undefined or None."""
        found = np.zeros(self.count - rows, np.intp)
        self.found = <intp*> cnp.PyArray_DATA(found) - rows
        self.least = self.doubles(self.count - rows, INFINITY) - rows
        return found, self.fill(None, 0, rows, rows, self.count)

    cdef void emit(
        self, Tiles* tiles, intp i, intp start, double* values, intp count
    ) noexcept nogil:
        cdef double* least = self.least + start
        cdef intp t
        for t in range(count):
            if not least[t] <= values[t] < INFINITY:
                if values[t] < INFINITY:
                    least[t], self.found[start + t] = values[t], i
                else:
                    self.note_fault(tiles, i, start + t)


def distances_to(spec, cnp.ndarray[intp] found, intp first):
    """From each point, starting at `first`, to the one that was found for it."""
    cdef Distances distances = Distances(spec)
    cdef double* scratch = distances.doubles(SCRATCH_ROWS * distances.formula.features, 0)
    cdef cnp.ndarray[double] values = np.empty(len(found))
    cdef const double* row
    cdef intp t
    with nogil:
        for t in range(found.shape[0]):
            row = distances.pick_up(first + t, scratch)
            values[t] = distances.between(first + t, row, found[t], scratch)
            distances.put_down(first + t, scratch)
    return values
