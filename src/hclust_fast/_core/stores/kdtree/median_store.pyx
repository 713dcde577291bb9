"""The `CentreStore` for member_median: a centre is the coordinate-wise median of the members.

Each coordinate of a cluster has two pairing heaps, of the values below and above its median. A
merge melds them, and then moves about as many values across as the smaller cluster holds.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t

from ...base.arena cimport Arena
from ...base.types cimport NOBODY, intp
from ...formulas.linkages cimport Linkage
from ...formulas.vector_math cimport lost_in_sum
from ...simd.kdtree_layout cimport LEAF, slot_of
from .centre_store cimport CentreStore

cdef enum:
    LOWER = 0
    UPPER = 1

cdef double EVEN = 1e-12  # halves of the weight that agree this well are equal

cdef struct Value:
    double key  # negated in a lower heap, so that every top is a minimum
    int32_t child, sibling

cdef struct Halves:
    int32_t tops[2]
    double lower_weight


cdef inline intp _meld(Value* values, intp a, intp b) noexcept nogil:
    if a == NOBODY or b == NOBODY:
        return max(a, b)
    if values[b].key < values[a].key:
        a, b = b, a
    values[b].sibling, values[a].child = values[a].child, b
    return a


cdef intp _without_top(Value* values, intp top) noexcept nogil:
    cdef intp a = values[top].child, b, following, pairs = NOBODY, result = NOBODY
    while a != NOBODY:
        b = values[a].sibling
        following = NOBODY if b == NOBODY else values[b].sibling
        a = _meld(values, a, b)
        values[a].sibling, pairs, a = pairs, a, following
    while pairs != NOBODY:
        following = values[pairs].sibling
        result, pairs = _meld(values, result, pairs), following
    return result


cdef class Medians(Arena):
    cdef intp count, dims
    cdef Value* values    # by coordinate and point
    cdef Halves* halves   # by the cluster's first number, and coordinate
    cdef double* weights  # by point
    cdef intp* names

    def __init__(self, cnp.ndarray[double, ndim=2] points, cnp.ndarray sizes not None):
        cdef intp i, k
        self.count, self.dims = points.shape[0], points.shape[1]
        self.values = <Value*> self.reserve(self.count * self.dims * sizeof(Value))
        self.halves = <Halves*> self.reserve(self.count * self.dims * sizeof(Halves))
        self.names = self.sequence(self.count)
        self.weights = <double*> self.hold(sizes)
        with nogil:
            for i in range(self.count):
                for k in range(self.dims):
                    self.values[k * self.count + i] = Value(-points[i, k], NOBODY, NOBODY)
                    self.halves[i * self.dims + k] = Halves([i, NOBODY], self.weights[i])

    def renumber(self, kept):
        """As `MergeLog.renumber`."""
        self.names = self.picked(self.names, kept)

    cdef void move_top(self, Value* values, Halves* halves, intp side) noexcept nogil:
        cdef intp top = halves.tops[side]
        halves.tops[side] = _without_top(values, top)
        values[top] = Value(-values[top].key, NOBODY, NOBODY)
        halves.tops[1 - side] = _meld(values, halves.tops[1 - side], top)
        halves.lower_weight += self.weights[top] if side == UPPER else -self.weights[top]

    cdef void merge(self, intp a, intp b, intp k, double weight, double* middle) noexcept nogil:
        """Merge one coordinate, and set the two values whose mean is its median."""
        cdef Value* values = self.values + k * self.count
        cdef Halves* halves = self.halves + self.names[b] * self.dims + k
        cdef const Halves* other = self.halves + self.names[a] * self.dims + k
        cdef int32_t* tops = halves.tops
        cdef double least = weight * (0.5 - EVEN)
        tops[LOWER] = _meld(values, tops[LOWER], other.tops[LOWER])
        tops[UPPER] = _meld(values, tops[UPPER], other.tops[UPPER])
        halves.lower_weight += other.lower_weight
        while True:
            if halves.lower_weight < least and tops[UPPER] != NOBODY:
                self.move_top(values, halves, UPPER)
            elif halves.lower_weight - self.weights[tops[LOWER]] >= least or (
                tops[UPPER] != NOBODY and -values[tops[LOWER]].key > values[tops[UPPER]].key
            ):
                self.move_top(values, halves, LOWER)
            else:
                break
        middle[0] = middle[1] = -values[tops[LOWER]].key
        if halves.lower_weight <= weight * (0.5 + EVEN):
            middle[1] = values[tops[UPPER]].key


cdef class MedianStore(CentreStore):
    cdef Medians medians

    def __init__(self, clusters, order, Linkage linkage, space, threads):
        super().__init__(clusters, order, linkage, space, threads)
        self.medians = clusters.medians
        self.query_cost += 64 * self.medians.dims * self.medians.count // self.n

    cdef void merge(self, intp a, intp b, double height) noexcept nogil:
        cdef double* centre = slot_of(&self.index.tree, b)
        cdef intp dims = self.medians.dims, k
        cdef double middle[2]
        self.sizes[b] += self.sizes[a]
        for k in range(dims):
            self.medians.merge(a, b, k, self.sizes[b], middle)
            centre[k * LEAF] = 0.5 * (middle[0] + middle[1])
            centre[(dims + 1 + k) * LEAF] = 0.5 * lost_in_sum(middle[0], middle[1])
        self.index.remove(a)
        self.index.cover(b)
        self.alive -= 1
