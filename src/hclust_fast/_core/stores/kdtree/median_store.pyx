"""The `CentreStore` for member_median: a centre is the coordinate-wise median of the members."""

from ...base.types cimport intp
from ...formulas.linkages cimport Linkage
from ...simd.kdtree_layout cimport LEAF, slot_of
from ..medians cimport Median, MedianHeaps
from .centre_store cimport CentreStore


cdef class Medians(MedianHeaps):
    """The heaps outlast each generation, and keep the clusters' first numbers."""

    cdef intp* names

    def __init__(self, points, sizes):
        super().__init__(points, sizes)
        self.names = self.sequence(self.count)

    def renumber(self, kept):
        """As `MergeLog.renumber`."""
        self.names = self.picked(self.names, kept)


cdef class MedianStore(CentreStore):
    cdef Medians medians

    def __init__(self, clusters, order, Linkage linkage, space, threads):
        super().__init__(clusters, order, linkage, space, threads)
        self.medians, self.has_batches = clusters.medians, False
        self.query_cost += 64 * self.medians.dims * self.medians.count // self.n

    cdef void merge(self, intp a, intp b, double height) noexcept nogil:
        cdef double* centre = slot_of(&self.index.tree, b)
        cdef Median median = Median(centre, centre + (self.medians.dims + 1) * LEAF, LEAF)
        self.sizes[b] += self.sizes[a]
        self.medians.merge(self.medians.names[a], self.medians.names[b], median, None)
        self.index.remove(a)
        self.index.cover(b)
        self.alive -= 1
