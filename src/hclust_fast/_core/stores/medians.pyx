"""The coordinate-wise medians of the clusters' members, for member_median.

Each coordinate of a cluster has two pairing heaps, of the values below and above its median. A
merge melds them, and then moves about as many values across as the smaller cluster holds.
"""

cimport numpy as cnp

from ..base.types cimport NOBODY, prefetch
from ..formulas.vector_math cimport lost_in_sum

cdef enum:
    LOWER = 0
    UPPER = 1

cdef enum:
    AHEAD = 4
    LEAST_PART = 32  # coordinates that are worth a thread

cdef double EVEN = 1e-12  # halves of the weight that agree this well are equal


cdef inline intp _meld(Value* values, intp dims, intp a, intp b) noexcept nogil:
    if a == NOBODY or b == NOBODY:
        return max(a, b)
    if values[b * dims].key < values[a * dims].key:
        a, b = b, a
    values[b * dims].sibling, values[a * dims].child = values[a * dims].child, b
    return a


cdef intp _without_top(Value* values, intp dims, intp top) noexcept nogil:
    cdef intp a = values[top * dims].child, b, following, pairs = NOBODY, result = NOBODY
    while a != NOBODY:
        b = values[a * dims].sibling
        following = NOBODY if b == NOBODY else values[b * dims].sibling
        a = _meld(values, dims, a, b)
        values[a * dims].sibling, pairs, a = pairs, a, following
    while pairs != NOBODY:
        following = values[pairs * dims].sibling
        result, pairs = _meld(values, dims, result, pairs), following
    return result


cdef void _merge_part(void* medians, intp part, intp parts) noexcept nogil:
    cdef intp dims = (<MedianHeaps> medians).dims, stop = dims * (part + 1) // parts, k
    for k in range(dims * part // parts, stop):
        if k + 3 * AHEAD < stop:
            (<MedianHeaps> medians).prefetch_tops(k)
        (<MedianHeaps> medians).merge_coordinate(k)


cdef class MedianHeaps(Arena):
    def __init__(self, cnp.ndarray[double, ndim=2, mode="c"] points, cnp.ndarray sizes not None):
        self.count, self.dims = points.shape[0], points.shape[1]
        self.points, self.weights = <double*> self.hold(points), <double*> self.hold(sizes)
        self.values = <Value*> self.reserve(self.count * self.dims * sizeof(Value))
        self.halves = <Halves*> self.reserve(self.count * self.dims * sizeof(Halves))
        self.totals = self.doubles(self.count, 0)

    cdef void merge(self, intp a, intp b, Median median, SpinPool pool) noexcept nogil:
        """Merge `a` into `b`, and write their median. `pool` may be None."""
        self.first, self.second, self.median = a, b, median
        if pool is None:
            _merge_part(<void*> self, 0, 1)
        else:
            pool.run(_merge_part, <void*> self, self.dims // LEAST_PART)
        self.totals[b] = self.weight_of(b) + self.weight_of(a)

    cdef inline double weight_of(self, intp cluster) noexcept nogil:
        return max(self.totals[cluster], self.weights[cluster])

    cdef inline Halves* halves_of(self, intp cluster, intp k) noexcept nogil:
        """A point gets its heaps at its first merge, which has to fetch their memory anyway."""
        cdef intp place = cluster * self.dims + k
        if self.totals[cluster] == 0:
            self.values[place] = Value(-self.points[place], NOBODY, NOBODY)
            self.halves[place] = Halves([cluster, NOBODY], self.weights[cluster])
        return self.halves + place

    cdef void prefetch_tops(self, intp k) noexcept nogil:
        """Start the first three dependent loads of later coordinates of the heavier cluster."""
        cdef intp dims = self.dims, a = self.first, b = self.second, side, depth, column, item
        cdef intp heavy = a if self.totals[a] > self.totals[b] else b
        if self.totals[heavy] == 0:
            return
        for side in range(2):
            for depth in range(3):
                column = k + (3 - depth) * AHEAD
                item = self.halves[heavy * dims + column].tops[side]
                if depth > 0 and item != NOBODY:
                    item = self.values[item * dims + column].child
                if depth > 1 and item != NOBODY:
                    item = self.values[item * dims + column].sibling
                prefetch(self.values + max(item, 0) * dims + column)

    cdef void move_top(self, Value* values, Halves* halves, intp side) noexcept nogil:
        cdef intp top = halves.tops[side], dims = self.dims
        halves.tops[side] = _without_top(values, dims, top)
        values[top * dims] = Value(-values[top * dims].key, NOBODY, NOBODY)
        halves.tops[1 - side] = _meld(values, dims, halves.tops[1 - side], top)
        halves.lower_weight += self.weights[top] if side == UPPER else -self.weights[top]

    cdef void merge_coordinate(self, intp k) noexcept nogil:
        cdef Value* values = self.values + k
        cdef Halves* halves = self.halves_of(self.second, k)
        cdef const Halves* other = self.halves_of(self.first, k)
        cdef int32_t* tops = halves.tops
        cdef intp dims = self.dims
        cdef double weight = self.weight_of(self.second) + self.weight_of(self.first)
        cdef double least = weight * (0.5 - EVEN), below, above
        tops[LOWER] = _meld(values, dims, tops[LOWER], other.tops[LOWER])
        tops[UPPER] = _meld(values, dims, tops[UPPER], other.tops[UPPER])
        halves.lower_weight += other.lower_weight
        while True:
            below = -values[tops[LOWER] * dims].key
            if halves.lower_weight < least and tops[UPPER] != NOBODY:
                self.move_top(values, halves, UPPER)
            elif halves.lower_weight - self.weights[tops[LOWER]] >= least or (
                tops[UPPER] != NOBODY and below > values[tops[UPPER] * dims].key
            ):
                self.move_top(values, halves, LOWER)
            else:
                break
        above = below
        if halves.lower_weight <= weight * (0.5 + EVEN):
            above = values[tops[UPPER] * dims].key
        self.median.highs[k * self.median.stride] = 0.5 * (below + above)
        self.median.lows[k * self.median.stride] = 0.5 * lost_in_sum(below, above)
