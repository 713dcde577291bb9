"""The distances from one point to the others, for a route that keeps no matrix.

The points are packed into panels once. While those stay in cache, computing a distance again is
quicker than fetching it from a column of the matrix.
"""

import numpy as np

from libc.math cimport INFINITY
from libc.string cimport memset

from ..base.types cimport round_up
from ..formulas.metrics cimport Finish, Term
from ..simd.dispatch cimport metric_kernels, row_kernels
from .pairwise cimport BUFFER_ROWS, Tiles
from .points cimport row_of

cpdef enum:
    MOST_FEATURES = 64


cdef inline void _keep(void* values, const intp* kept, intp count) noexcept nogil:
    cdef intp t
    if values:
        for t in range(count):
            (<intp*> values)[t] = (<intp*> values)[kept[t]]


cdef class PackedPoints(Distances):
    def __init__(self, spec, bint wants_squares, safe_range):
        """`wants_squares` leaves out a plain root. `safe_range` is None to skip the check."""
        super().__init__(spec.take(np.arange(len(spec.points))))  # a copy for `keep` to change
        cdef intp d = self.formula.features
        if d > MOST_FEATURES or self.is_thin:
            raise ValueError("the points are too wide for their panels to stay in cache")
        self.gives_squares = wants_squares and self.finish == Finish.ROOT and not self.error_bounds
        if self.gives_squares:
            self.finish = Finish.SUM
        self.checks = safe_range is not None
        if self.checks:
            self.smallest, self.largest = [end ** (1 + self.gives_squares) for end in safe_range]
        self.is_plain_sum = self.finish == Finish.SUM and not self.checks
        self.panels = self.doubles(round_up(self.count, ALIGNMENT) * d, 0)
        self.keep(NULL, self.count)

    cdef void keep(self, const intp* kept, intp count) noexcept nogil:
        """From now on, point t is the one that was `kept[t]`, which must ascend."""
        cdef double buffer[BUFFER_ROWS * MOST_FEATURES]
        cdef Tiles tiles
        if kept:
            _keep(<void*> self.points.pick, kept, count)
            _keep(<void*> self.point_terms, kept, count)
            _keep(<void*> self.error_bounds, kept, count)
            if self.originals is not self.points:
                _keep(<void*> self.originals.pick, kept, count)
        self.count, tiles.start, tiles.stop, tiles.buffer = count, 0, count, buffer
        self.pack(&tiles, NULL, 0, self.formula.features, self.panels)

    cdef void compute(self, intp i, intp start, intp stop, double* out) noexcept nogil:
        """Up to RUN columns from an aligned `start`. `out` has room up to the next alignment."""
        cdef double buffer[BUFFER_ROWS * MOST_FEATURES]
        cdef double second[RUN]
        cdef const double* row = row_of(self.points, i, buffer)
        cdef const double* panels = self.panels + start * self.formula.features
        cdef intp n = (stop - start - 1) // metric_kernels.panel_width + 1
        cdef bint has_second = self.second_term != Term.NO_TERM
        metric_kernels.sum_terms(self.term, &self.formula, &row, 1, panels, n, out)
        if has_second:
            metric_kernels.sum_terms(self.second_term, &self.formula, &row, 1, panels, n, second)
        if self.finish != Finish.SUM or self.error_bounds:
            self.finish_values(i, start, out, second if has_second else NULL, stop - start, buffer)
        if start <= i < stop:
            out[i - start] = 0
        if self.checks and not row_kernels.is_within(
            out, stop - start, self.smallest, self.largest, False
        ):
            self.is_suspect = True
            memset(out, 0, round_up(stop - start, ALIGNMENT) * sizeof(double))

    cdef double lower(self, intp i, double* best) noexcept nogil:
        """Lower each of `best` that is not NaN to its distance from point i, and give the least."""
        cdef double row[RUN]
        cdef double least = INFINITY
        cdef intp start = 0, stop, width = round_up(self.count, ALIGNMENT)
        if self.is_plain_sum:
            return metric_kernels.lower_to_sums(
                self.term, &self.formula, row_of(self.points, i, row), self.panels, width, best
            )
        while start < width:
            stop = min(start + RUN, width)
            memset(row + stop - start - ALIGNMENT, 0, ALIGNMENT * sizeof(double))
            self.compute(i, start, min(stop, self.count), row)
            least, start = min(least, row_kernels.lower(best + start, row, stop - start)), stop
        return least
