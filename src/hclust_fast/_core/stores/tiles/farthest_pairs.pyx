"""Complete linkage's distances of groups, from whole numbers that bound their pairs from above.

Let x be a float32 row as in bounds.pyx, x' its rounding to whole numbers, r = |x - x'| and
n = |x| + r. Take any t > 0.

1. x.y - x'.y' = (x - x').y + x'.(y - y'), which by Cauchy-Schwarz is at least -r_x n_y - n_x r_y.
2. Since 2ab <= t a^2 + b^2 / t, |x - y|^2 <= term(x) + term(y) - 2 x'.y', where
   term = |x|^2 + t n^2 + r^2 / t. This is tightest where t = r / n.
3. x'.y' is exact in integers. Another 32u n^2 in each term covers the rounding of the rows to
   float32, and of the few float32 operations of the kernel `bound_band`.
4. A pair whose bound is no more than a distance already found for its two groups is not their
   farthest. The pair with the highest bound is computed first, which leaves few others.
"""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.math cimport sqrt
from libc.stdint cimport int8_t, int32_t
from libc.string cimport memcpy

from ...base.arena cimport Arena
from ...base.types cimport intp, round_up
from ...distances.group_distances cimport GroupDistances
from ...distances.points cimport row_of
from ...formulas.linkages cimport Linkage
from ...formulas.metrics cimport Term
from ...simd.dispatch cimport filter_kernels, metric_kernels
from ...simd.filter_layout cimport (
    BAND, LARGEST_INTEGER, PAD, PANEL, Centre, FilterTask, Rounding, underflow, unit,
)

cdef enum:
    SLAB = 8 * BAND        # rows whose bounds are held at a time
    RESIDENT = 48 << 10    # float64 entries of the columns that stay in the level-2 cache
    WIDEST = 4 * PANEL     # columns at a time
    PAIRS_PER_EXACT = 4    # below this, computing all of a block's pairs in tiles is quicker


cdef inline intp _chunk(intp features) noexcept nogil:
    return max(min(RESIDENT // features // PANEL * PANEL, <intp> WIDEST), <intp> PANEL)


def block_bytes(intp rows, intp features):
    """A bound on the memory of one block of so many rows."""
    return (rows + 2 * WIDEST) * (features + 80) + (9 * _chunk(features) + 512) * (features + 256)


cdef class FarthestPairs(GroupDistances):
    """For a spec whose sums are squared Euclidean distances."""

    cdef const double* middle
    cdef double scale

    def __init__(self, spec, shares, starts, middle, double scale):
        super().__init__(spec, Linkage.COMPLETE, shares, starts)
        self.middle, self.scale = <double*> self.hold(middle), scale

    def pool_block(self, intp row_start, intp row_stop, intp start, intp stop):
        cdef intp height = self.group_of[row_stop - 1] + 1 - self.group_of[row_start]
        cdef intp width = self.group_of[stop - 1] + 1 - self.group_of[start]
        cdef intp credit = (row_stop - row_start) * (stop - start) // PAIRS_PER_EXACT
        cdef _Block block
        cdef bint is_done = False
        if height * width <= credit:
            sums = np.zeros((height, width))
            block = _Block(self, row_start, row_stop, start, sums)
            with nogil:
                is_done = block.run(stop, credit)
        if not is_done:
            return GroupDistances.pool_block(self, row_start, row_stop, start, stop)
        self.finish_sums(sums.reshape(-1))
        return sums


@cython.final
cdef class _Block(Arena):
    """The arrays are by place: first a chunk of columns, and from WIDEST on the block's rows."""

    cdef FarthestPairs pairs
    cdef intp features, stride, chunk, row_start, row_stop, start, width, credit
    cdef double* sums
    cdef double trade, squared_scale
    cdef FilterTask task
    cdef Rounding* roundings
    cdef int8_t* numbers
    cdef float* steps
    cdef float* terms
    cdef int32_t* corrections
    cdef float* narrowed
    cdef float* panels
    cdef float* bounds    # SLAB rows of WIDEST, and then each column's highest in a group of rows
    cdef double* converted
    cdef double* zeros
    cdef const double* exact_rows[WIDEST + SLAB]

    def __init__(self, FarthestPairs pairs, intp row_start, intp row_stop, intp start, sums):
        cdef intp d = pairs.formula.features, n = WIDEST + row_stop - row_start + BAND
        self.pairs, self.squared_scale = pairs, pairs.scale * pairs.scale
        self.row_start, self.row_stop, self.start = row_start, row_stop, start
        self.sums, self.width = <double*> cnp.PyArray_DATA(sums), sums.shape[1]
        self.features, self.stride, self.chunk = d, round_up(d, PAD), _chunk(d)
        self.roundings = <Rounding*> self.reserve(n * sizeof(Rounding))
        self.numbers = <int8_t*> self.reserve(n * self.stride)
        self.task.steps = self.steps = <float*> self.doubles(n, 0)
        self.task.terms = self.terms = <float*> self.doubles(n, 0)
        self.task.corrections = self.corrections = <int32_t*> self.indices(n, 0)
        self.task.rows = <const float**> self.reserve(n * sizeof(float*))
        self.task.dots = <float*> self.reserve(BAND * PANEL * sizeof(float))
        self.task.features = self.stride // 4
        self.narrowed = <float*> self.reserve(self.stride * sizeof(float))
        self.panels = <float*> self.reserve(self.chunk * self.stride)
        self.bounds = <float*> self.reserve((SLAB + 1) * WIDEST * sizeof(float))
        self.converted = <double*> self.reserve((self.chunk + SLAB) * self.stride * sizeof(double))
        self.zeros = self.doubles(d, 0)
        cdef intp place
        for place in range(n):  # the last row fills up the last band
            self.task.rows[place] = <float*> (self.numbers + min(place, n - BAND - 1) * self.stride)

    cdef bint run(self, intp stop, intp credit) noexcept nogil:
        """False as soon as more than `credit` pairs have been computed."""
        cdef intp rows = self.row_stop - self.row_start, first = self.start, last, row, t
        cdef double lengths = underflow(), residuals = 0
        for t in range(rows):
            self.round(WIDEST + t, self.load(0, self.row_start + t))
            lengths += self.roundings[WIDEST + t].length
            residuals += self.roundings[WIDEST + t].residual
        self.trade, self.credit = max(sqrt(residuals / lengths), 1e-3), credit
        for t in range(rows):
            self.set_term(WIDEST + t)
        while first < stop and self.credit >= 0:
            last = min(first + self.chunk, stop)
            self.pack(first, last - first)
            row = self.row_start
            while row < min(self.row_stop, last):
                self.compare(row, min(row + SLAB, self.row_stop), first, last)
                row += SLAB
            first = last
        return first == stop

    cdef inline const double* load(self, intp slot, intp point) noexcept nogil:
        return row_of(self.pairs.points, point, self.converted + slot * self.stride)

    cdef void round(self, intp place, const double* row) noexcept nogil:
        filter_kernels.narrow(
            Centre(row, self.zeros), self.pairs.middle, self.pairs.scale, self.narrowed,
            self.features,
        )
        self.roundings[place] = filter_kernels.round_row(
            self.narrowed, self.features, self.numbers + place * self.stride
        )

    cdef void set_term(self, intp place) noexcept nogil:
        cdef Rounding row = self.roundings[place]
        cdef double longest = sqrt(row.length) + sqrt(row.residual)
        self.steps[place], self.corrections[place] = row.step, -LARGEST_INTEGER * row.total
        self.terms[place] = <float> (
            row.length + (self.trade + 32 * unit()) * longest * longest + row.residual / self.trade
            + underflow()
        )

    cdef void pack(self, intp first, intp count) noexcept nogil:
        cdef intp t
        for t in range(count):
            self.exact_rows[t] = self.load(t, first + t)
            self.round(t, self.exact_rows[t])
            self.set_term(t)
        for t in range(round_up(count, PANEL) // PANEL):
            filter_kernels.pack_bytes(
                self.task.rows + t * PANEL, min(count - t * PANEL, <intp> PANEL),
                self.task.features, self.panels + t * PANEL * self.task.features,
            )

    cdef void compare(self, intp row, intp row_stop, intp first, intp last) noexcept nogil:
        """A slab of rows with the chunk of columns, group by group."""
        cdef const intp* starts = self.pairs.starts
        cdef const intp* group_of = self.pairs.group_of
        cdef float* highest = self.bounds + SLAB * WIDEST
        cdef intp t, band, group, other, top, bottom, i
        cdef double* sums
        for t in range(row_stop - row):
            self.exact_rows[WIDEST + t] = self.load(self.chunk + t, row + t)
        for t in range(round_up(last - first, PANEL) // PANEL):
            self.task.first_column = t * PANEL
            self.task.panel = self.panels + t * PANEL * self.task.features
            for band in range(round_up(row_stop - row, BAND) // BAND):
                filter_kernels.bound_band(
                    &self.task, WIDEST + row - self.row_start + band * BAND,
                    self.bounds + band * BAND * WIDEST + t * PANEL, WIDEST,
                )
        for group in range(group_of[row], group_of[row_stop - 1] + 1):
            top, bottom = max(starts[group], row) - row, min(starts[group + 1], row_stop) - row
            memcpy(highest, self.bounds + top * WIDEST, (last - first) * sizeof(float))
            for i in range(top + 1, bottom):
                for t in range(last - first):
                    highest[t] = max(highest[t], self.bounds[i * WIDEST + t])
            sums = self.sums + (group - group_of[self.row_start]) * self.width
            for other in range(max(group_of[first], group + 1), group_of[last - 1] + 1):
                self.search(
                    top, bottom, max(starts[other], first) - first,
                    min(starts[other + 1], last) - first, sums + other - group_of[self.start],
                )

    cdef inline void search(
        self, intp top, intp bottom, intp left, intp right, double* farthest
    ) noexcept nogil:
        """Step 4, for the parts of two groups that are in the slab and in the chunk."""
        cdef const float* highest = self.bounds + SLAB * WIDEST
        cdef intp j = left + _largest(highest + left, right - left, 1)
        if highest[j] <= farthest[0] * self.squared_scale:
            return
        cdef intp i = top + _largest(self.bounds + top * WIDEST + j, bottom - top, WIDEST)
        cdef double best = max(farthest[0], self.compute(i, j))
        self.bounds[i * WIDEST + j] = -1
        for j in range(left, right):
            if highest[j] > best * self.squared_scale:
                for i in range(top, bottom):
                    if self.bounds[i * WIDEST + j] > best * self.squared_scale:
                        best = max(best, self.compute(i, j))
        farthest[0] = best

    cdef inline double compute(self, intp i, intp j) noexcept nogil:
        self.credit -= 1
        return metric_kernels.sum_pair(
            Term.SQUARED_DIFFERENCE, &self.pairs.formula, self.exact_rows[WIDEST + i],
            self.exact_rows[j],
        )


cdef inline intp _largest(const float* values, intp count, intp stride) noexcept nogil:
    cdef intp t, place = 0
    cdef float largest = values[0]
    for t in range(1, count):
        place = t if values[t * stride] > largest else place
        largest = max(largest, values[t * stride])
    return place
