"""The height at which each pair of observations first shares a cluster, a row at a time.

In the order of the leaves, each merge sits in the gap between its children. Two leaves meet at the
latest merge among the gaps between them.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t

from .basics cimport intp
from .matrix cimport Matrix
from .workspace cimport Workspace

cnp.import_array()


cdef class Cophenetic(Workspace):
    cdef intp size
    cdef double* heights
    cdef int32_t* place      # by observation
    cdef int32_t* gap_merge  # of the gap after each place

    def __init__(self, cnp.ndarray[double, ndim=2, mode="c"] Z, cnp.ndarray[double] heights):
        """`Z` is valid, and `heights` stand in for its own."""
        cdef intp n = len(Z) + 1, step, left, members
        cdef intp* first = self.indices(2 * n - 1, 0)
        self.size, self.heights = n, self.doubles(n, 0)
        self.place = <int32_t*> self.reserve(2 * n * sizeof(int32_t))
        self.gap_merge = self.place + n
        for step in range(n - 2, -1, -1):
            left, self.heights[step] = <intp> Z[step, 0], heights[step]
            members = 1 if left < n else <intp> Z[left - n, 3]
            first[left], first[<intp> Z[step, 1]] = first[n + step], first[n + step] + members
            self.gap_merge[first[left] + members - 1] = step
        for step in range(n):
            self.place[step] = first[step]

    cdef void meetings(self, intp i, int32_t* by_place) noexcept nogil:
        cdef const int32_t* gaps = self.gap_merge
        cdef int32_t latest = 0
        cdef intp place
        for place in range(self.place[i], self.size - 1):
            latest = by_place[place + 1] = max(latest, gaps[place])
        latest = 0
        for place in range(self.place[i] - 1, -1, -1):
            latest = by_place[place] = max(latest, gaps[place])

    def write(self, Matrix out, intp start, intp stop, intp worker):
        """Some rows of a float64 matrix."""
        cdef Workspace memory = Workspace()
        cdef int32_t* merges = <int32_t*> memory.reserve(self.size * sizeof(int32_t))
        cdef const int32_t* place = self.place
        cdef const double* heights = self.heights
        cdef double* row
        cdef intp i, j
        with nogil:
            for i in range(start, stop):
                self.meetings(i, merges)
                row = <double*> out.data + out.offsets[i]
                for j in range(i + 1, self.size):
                    row[j] = heights[merges[place[j]]]

    def moments(self, Matrix matrix, double factor, double shift, intp start, intp stop):
        """With x = entry * factor - shift in some rows: the sums of x, x^2 and x * height."""
        cdef Workspace memory = Workspace()
        cdef int32_t* merges = <int32_t*> memory.reserve(self.size * sizeof(int32_t))
        cdef double* spare = <double*> memory.reserve(self.size * sizeof(double))
        cdef const int32_t* place = self.place
        cdef const double* heights = self.heights
        cdef const double* row
        cdef double x, total = 0, squares = 0, products = 0
        cdef intp i, j
        with nogil:
            for i in range(start, stop):
                self.meetings(i, merges)
                row = matrix.row(i, i + 1, self.size, spare) - i - 1
                for j in range(i + 1, self.size):
                    x = row[j] * factor - shift
                    total, squares = total + x, squares + x * x
                    products += x * heights[merges[place[j]]]
                matrix.check_entries(row + i + 1, self.size - i - 1)
        return total, squares, products
