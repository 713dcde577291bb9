"""The height at which each pair of observations first shares a cluster, a row at a time.

In the order of the leaves, each merge sits on the boundary between its children. Two leaves meet at
the latest merge on the boundaries between them.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t

from ..base.arena cimport Arena
from ..base.types cimport intp
from ..distances.matrix cimport Matrix
from .dendrogram cimport Span, spans_of


cdef class Cophenetic(Arena):
    cdef intp n
    cdef int32_t* place    # by observation
    cdef double* heights   # by boundary; boundary g follows place g
    cdef intp* later_left  # the nearest boundary on each side that holds a later merge
    cdef intp* later_right

    def __init__(self, cnp.ndarray[double, ndim=2, mode="c"] Z, cnp.ndarray[double] heights):
        """`Z` is valid, and `heights` stand in for its own."""
        cdef intp n = len(Z) + 1, step, boundary
        cdef const Span* spans = spans_of(self, Z)
        self.n, self.heights = n, self.doubles(n, 0)
        self.place = <int32_t*> self.reserve(n * sizeof(int32_t))
        self.later_left, self.later_right = self.indices(n, 0), self.indices(n, 0)
        for step in range(n - 1):
            boundary = spans[<intp> Z[step, 0]].stop - 1
            self.heights[boundary] = heights[step]
            self.later_left[boundary] = spans[n + step].start - 1
            self.later_right[boundary] = spans[n + step].stop - 1
        for step in range(n):
            self.place[step] = spans[step].start

    cdef void meetings(self, intp i, double* by_place) noexcept nogil:
        cdef intp boundary = self.place[i], place
        cdef double height
        while boundary < self.n - 1:
            height = self.heights[boundary]
            for place in range(boundary + 1, self.later_right[boundary] + 1):
                by_place[place] = height
            boundary = self.later_right[boundary]
        boundary = self.place[i] - 1
        while boundary >= 0:
            height = self.heights[boundary]
            for place in range(self.later_left[boundary] + 1, boundary + 1):
                by_place[place] = height
            boundary = self.later_left[boundary]

    def write(self, Matrix out, intp start, intp stop, intp worker):
        """Some rows of a float64 matrix."""
        cdef Arena memory = Arena()
        cdef double* heights = <double*> memory.reserve(self.n * sizeof(double))
        cdef const int32_t* place = self.place
        cdef double* row
        cdef intp i, j
        with nogil:
            for i in range(start, stop):
                self.meetings(i, heights)
                row = <double*> out.data + out.offsets[i]
                for j in range(i + 1, self.n):
                    row[j] = heights[place[j]]

    def moments(self, Matrix matrix, double factor, double shift, intp start, intp stop):
        """With x = entry * factor - shift in some rows: the sums of x, x^2 and x * height."""
        cdef Arena memory = Arena()
        cdef double* heights = <double*> memory.reserve(self.n * sizeof(double))
        cdef double* buffer = <double*> memory.reserve(self.n * sizeof(double))
        cdef const int32_t* place = self.place
        cdef const double* row
        cdef double x, total = 0, squares = 0, products = 0
        cdef intp i, j
        with nogil:
            for i in range(start, stop):
                self.meetings(i, heights)
                row = matrix.row(i, i + 1, self.n, buffer) - i - 1
                for j in range(i + 1, self.n):
                    x = row[j] * factor - shift
                    total, squares = total + x, squares + x * x
                    products += x * heights[place[j]]
                matrix.check_entries(row + i + 1, self.n - i - 1)
        return total, squares, products
