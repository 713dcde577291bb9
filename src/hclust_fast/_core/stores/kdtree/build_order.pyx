"""Puts points in the order of a k-d tree's leaves.

Each span is split across its widest dimension (Friedman, Bentley and Finkel, 1977) by quickselect.
"""

import numpy as np

cimport numpy as cnp

from ...base.arena cimport Arena
from ...base.types cimport Neighbour, intp, partition_items, prefetch, scramble
from ...simd.kdtree_layout cimport LEAF

cdef enum:
    SAMPLE = 24
    TASK = 1 << 13  # points


def tree_order(points, threads):
    """The rows of a C-contiguous float64 array, leaf by leaf."""
    sorter = _Sorter(points)
    spans = [(0, len(points))]
    while spans:
        halves = threads.map(lambda index, worker: sorter.work_on(*spans[index]), len(spans))
        spans = [span for pair in halves for span in pair]
    return sorter.order


cdef class _Sorter(Arena):
    cdef const double* points
    cdef intp dims
    cdef Neighbour* items  # a coordinate and a row
    cdef readonly object order

    def __init__(self, cnp.ndarray points):
        cdef intp i
        self.points, self.dims = <double*> cnp.PyArray_DATA(points), points.shape[1]
        self.order = np.empty(len(points), np.intp)
        self.items = <Neighbour*> self.reserve(len(points) * sizeof(Neighbour))
        for i in range(len(points)):
            self.items[i].index = i

    def work_on(self, intp start, intp stop):
        """Split a long span once and give its parts, or finish a short one."""
        cdef intp* order = <intp*> cnp.PyArray_DATA(self.order)
        cdef intp middle = 0, i
        with nogil:
            if stop - start > TASK:
                middle = start + self.split(self.items + start, stop - start)
            else:
                self.finish(self.items + start, stop - start)
                for i in range(start, stop):
                    order[i] = self.items[i].index
        return [(start, middle), (middle, stop)] if middle else []

    cdef void finish(self, Neighbour* items, intp count) noexcept nogil:
        cdef intp left
        while count > LEAF:
            left = self.split(items, count)
            self.finish(items, left)
            items, count = items + left, count - left

    cdef intp split(self, Neighbour* items, intp count) noexcept nogil:
        """The left part gets a power of two of full leaves, which is what the tree's nodes hold."""
        cdef intp left = LEAF, dims = self.dims, i
        cdef const double* column = self.points + self.widest_dimension(items, count)
        while 2 * left < count:
            left *= 2
        for i in range(count):
            prefetch(column + items[min(i + 32, count - 1)].index * dims)
            items[i].distance = column[items[i].index * dims]
        _select(items, count, left)
        return left

    cdef intp widest_dimension(self, const Neighbour* items, intp count) noexcept nogil:
        """By a sample's variance, which a few far points sway less than they do the range."""
        cdef const double* rows[SAMPLE]
        cdef intp t, k, widest = 0, step = count // SAMPLE
        cdef double difference, total, squares, largest = 0
        if self.dims == 1:
            return 0
        for t in range(SAMPLE):
            rows[t] = self.points + items[t * step].index * self.dims
        for k in range(self.dims):
            total = squares = 0
            for t in range(SAMPLE):
                difference = rows[t][k] - rows[0][k]
                total, squares = total + difference, squares + difference * difference
            if squares - total * total / SAMPLE > largest:
                widest, largest = k, squares - total * total / SAMPLE
        return widest


cdef void _select(Neighbour* items, intp count, intp rank) noexcept nogil:
    """Move the `rank` smallest items to the front."""
    cdef double pivot
    cdef intp below
    while 0 < rank < count:
        pivot = _pivot(items, count, rank)
        below = partition_items(items, count, pivot, False)
        if below == 0:
            below = partition_items(items, count, pivot, True)
            if below >= rank:
                return
        if rank <= below:
            count = below
        else:
            items, count, rank = items + below, count - below, rank - below


cdef inline double _pivot(Neighbour* items, intp count, intp rank) noexcept nogil:
    """In a long span, aim just past the rank, so that the longer side is done with."""
    cdef Neighbour sample[256]
    cdef intp t, drawn = min(count // 32, 256), place
    cdef double a = items[count // 4].distance, b = items[count // 2].distance
    if drawn < 12:
        return max(min(a, b), min(max(a, b), items[count - 1 - count // 4].distance))
    for t in range(drawn):
        sample[t] = items[t * (count // drawn) + scramble(t) % 32]
    place = rank * drawn // count + (1 + drawn // 32) * (1 if 2 * rank < count else -1)
    place = min(max(place, 0), drawn - 1)
    _select(sample, drawn, place + 1)
    a = sample[0].distance
    for t in range(place + 1):
        a = max(a, sample[t].distance)
    return a
