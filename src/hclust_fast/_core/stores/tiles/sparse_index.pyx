"""An inverted index of all the sparse rows, for their distances to a few at a time."""

import numpy as np

cimport numpy as cnp

from ...base.arena cimport Arena
from ...base.types cimport intp
from ...distances.pairwise cimport Distances
from ...distances.sparse cimport Postings, index_chunk, reserve_postings, squares_to_chunk
from ...formulas.linkages cimport Linkage, empty_pool
from ...simd.dispatch cimport pool_row


cdef class SparseIndex(Distances):
    cdef Postings* chunks
    cdef intp width

    def __init__(self, spec, intp width):
        """Each chunk of `width` points has postings of its own."""
        super().__init__(spec)
        cdef Arena memory = Arena()
        cdef double* buffer = <double*> memory.reserve(self.formula.features * sizeof(double))
        cdef intp start, stop
        self.width = width = min(width, self.count)
        self.chunks = <Postings*> self.reserve((self.count // width + 1) * sizeof(Postings))
        for start in range(0, self.count, width):
            stop = min(start + width, self.count)
            reserve_postings(self.chunks + start // width, self, self.points, start, stop, width)
            with nogil:
                index_chunk(self.chunks + start // width, self.points, start, stop, buffer)

    def pool(
        self, Linkage linkage, cnp.ndarray[intp] rows, cnp.ndarray[double] shares,
        cnp.ndarray[intp] firsts, intp start, intp stop,
    ):
        """The distance from each group of `rows` to each point of some whole chunks."""
        cdef cnp.ndarray[double, ndim=2] block = np.full(
            (len(firsts), stop - start), empty_pool(linkage)
        )
        cdef Arena memory = Arena()
        cdef double* values = <double*> memory.reserve(self.width * sizeof(double))
        cdef double* buffer = <double*> memory.reserve(4 * self.formula.features * sizeof(double))
        cdef intp first = start, end, group, t
        with nogil:
            while first < stop:
                end, group = min(first + self.width, stop), 0
                for t in range(rows.shape[0]):
                    group += group + 1 < firsts.shape[0] and firsts[group + 1] == t
                    squares_to_chunk(
                        self.chunks + first // self.width, self.points, rows[t], first, first, end,
                        values, buffer,
                    )
                    self.finish_values(rows[t], first, values, NULL, end - first, buffer)
                    pool_row(linkage, &block[group, first - start], values, shares[t], end - first)
                first = end
        return block
