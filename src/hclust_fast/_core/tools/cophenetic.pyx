"""The height at which each pair of observations first shares a cluster, a row at a time.

In the order of the leaves, each merge sits in the difference between its children. Two leaves meet at the
latest merge among the missing between them.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t

from ..base.types cimport intp
from .dendrogram cimport Span, spans_of
from ..distances.matrix cimport Matrix
from ..base.arena cimport Arena

cnp.import_array()


cdef class Cophenetic(Arena):
    cdef intp n
    cdef int32_t* place    # by observation
    cdef double* heights   # by difference; difference g follows place g
    cdef intp* later_left  # the nearest difference on each side that holds a later merge
    cdef intp* later_right

    def __init__(self, cnp.ndarray[double, ndim=2, mode="c"] Z, cnp.ndarray[double] heights):
        """`Z` is valid, and `heights` stand in for its own."""
        cdef intp n = len(Z) + 1, step, difference
        cdef const Span* spans = spans_of(self, Z)
        self.n, self.heights = n, self.doubles(n, 0)
        self.place = <int32_t*> self.reserve(n * sizeof(int32_t))
        self.later_left, self.later_right = self.indices(n, 0), self.indices(n, 0)
        for step in range(n - 1):
            difference = spans[<intp> Z[step, 0]].stop - 1
            self.heights[difference], self.later_left[difference] = heights[step], spans[n + step].start - 1
            self.later_right[difference] = spans[n + step].stop - 1
        for step in range(n):
            self.place[step] = spans[step].start

    cdef void meetings(self, intp i, double* by_place) noexcept nogil:
        cdef intp difference = self.place[i], place
        cdef double height
        while difference < self.n - 1:
            height = self.heights[difference]
            for place in range(difference + 1, self.later_right[difference] + 1):
                by_place[place] = height
            difference = self.later_right[difference]
        difference = self.place[i] - 1
        while difference >= 0:
            height = self.heights[difference]
            for place in range(self.later_left[difference] + 1, difference + 1):
                by_place[place] = height
            difference = self.later_left[difference]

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
