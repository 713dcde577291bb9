"""Lists the near pairs of a tile from the lower bounds of the filter.

A pair is dropped when its bound (step 4, 7 or 10 in bounds.pyx) reaches the radii of both ends. The
others are listed with that bound, or with their distance where the bound is too vague.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from ...base.arena cimport Arena
from ...base.interrupts cimport poll_signals
from ...base.types cimport intp, lowest_one, prefetch, round_up
from ...simd.dispatch cimport filter_kernels
from ...simd.filter_layout cimport BAND, FEW, PAD, PANEL, FilterTask, pack_panel, underflow, unit
from ..anchored_centres cimport CentreScratch
from .bounds cimport FilterBounds, Summary
from .neighbour_lists cimport TileLists, add_pair, are_joined

cpdef enum:
    COST_OF_DOT = 14  # one pair by itself, over one pair in a panel
    COST_OF_DISTANCE = 42  # the same, in float64 from the points

cdef enum:
    RESIDENT = 128 << 10  # float32 entries of the columns that stay in the level-2 cache
    MOST_PANELS = 4
    STREAMED = 8 * BAND   # rows that meet each of those panels in turn
    MARGIN = PANEL + 3 * BAND
    WORDS = 8             # of eight columns each, in a panel

cdef double VAGUE = 1. / 512  # a bound with a slack above this share of it is made exact

cdef struct View:  # of a tile's clusters, whole or sketched
    const float** rows
    float* terms
    intp features


def scan_tile(FilterBounds bounds, threads, tile):
    """The tile's pairs that may be inside a radius. Pure, unless the call is abandoned."""
    cdef _FilteredScan scan = _FilteredScan(bounds, tile)
    scan.threads = threads
    with nogil:
        scan.gather()
        scan.run()
    return scan.found.finds()


@cython.final
cdef class _FilteredScan(Arena):
    cdef FilterBounds bounds
    cdef TileLists found
    cdef intp row_stop, first_column, panel_count
    cdef intp credit  # sketches are given up in a tile where too many pairs pass them
    cdef bint is_careful, by_sketch
    cdef object threads
    cdef intp exact_work  # a tile that the filter cannot thin out takes long
    cdef CentreScratch scratch
    cdef FilterTask task
    cdef View whole, sketched
    cdef float* lengths
    cdef float* inverse_sizes
    cdef float* limits
    cdef float* steps
    cdef int32_t* corrections
    cdef float* panels
    cdef float* narrowed  # the tile's rows, where the filter keeps none

    def __init__(self, FilterBounds bounds, tile):
        self.bounds, self.found, self.is_careful = bounds, TileLists(tile), tile.is_careful
        self.row_stop, self.first_column = self.found.rows, self.found.first_column
        cdef intp n = self.found.n, padded = round_up(n + MARGIN, PAD), d = bounds.features
        self.scratch = bounds.centres.scratch(self)
        self.task.dots = <float*> self.reserve(BAND * PANEL * sizeof(float))
        self.inverse_sizes = <float*> self.reserve(7 * padded * sizeof(float))
        self.limits, self.lengths = self.inverse_sizes + padded, self.inverse_sizes + 2 * padded
        self.steps = self.inverse_sizes + 5 * padded
        self.corrections = <int32_t*> self.inverse_sizes + 6 * padded
        cdef const float** rows = <const float**> self.reserve(2 * padded * sizeof(float*))
        self.whole = View(rows, self.inverse_sizes + 3 * padded, d)
        self.sketched = View(rows + padded, self.inverse_sizes + 4 * padded, bounds.sketch_features)
        self.by_sketch, self.credit = bounds.sketches != NULL, 32 * PANEL * PANEL * d
        cdef intp width = bounds.sketch_features if bounds.is_integer else d
        self.panel_count = max(min(RESIDENT // (PANEL * width), <intp> MOST_PANELS), 1)
        if n - self.first_column >= FEW or bounds.is_integer:
            self.panels = <float*> self.reserve(self.panel_count * PANEL * d * sizeof(float))

    cdef int gather(self) except -1 nogil:
        cdef intp n = self.found.n, stride = self.bounds.stride, place, cluster
        cdef intp sketch_stride = self.bounds.sketch_stride
        cdef const intp* items = self.found.item
        cdef const Summary* summaries = self.bounds.summaries
        cdef const float* rows = self.bounds.kept_rows
        cdef const float* sketches = self.bounds.sketches
        cdef View whole = self.whole, sketched = self.sketched
        cdef Summary summary
        if not (rows != NULL or self.by_sketch):
            with gil:
                self.narrowed = <float*> self.reserve(n * stride * sizeof(float))
        for place in range(n):
            cluster = items[place]
            if self.narrowed:
                whole.rows[place] = self.narrowed + place * stride
                summary = self.bounds.narrow(cluster, &self.scratch, self.narrowed + place * stride)
            else:
                prefetch(summaries + items[min(place + 24, n - 1)])
                summary = summaries[cluster]
                whole.rows[place] = rows + cluster * stride if rows else NULL
            sketched.rows[place] = sketches + cluster * sketch_stride if sketches else NULL
            whole.terms[place], sketched.terms[place] = summary.term, summary.sketch_term
            self.lengths[place], self.inverse_sizes[place] = summary.length, summary.inverse_size
            self.steps[place], self.corrections[place] = summary.step, summary.correction
            self.set_limit(place)
        for place in range(n, n + MARGIN):
            whole.rows[place], sketched.rows[place] = whole.rows[0], sketched.rows[0]
            whole.terms[place] = sketched.terms[place] = INFINITY
            self.inverse_sizes[place], self.limits[place] = self.inverse_sizes[0], 0
            self.steps[place], self.corrections[place] = 0, 0
        return 0

    cdef inline void set_limit(self, intp place) noexcept nogil:
        cdef double limit = self.found.radius[place] * self.bounds.scale * self.bounds.scale
        self.limits[place] = <float> (limit * (1 + 8 * unit()) + underflow())

    cdef int run(self) except -1 nogil:
        cdef intp first = self.first_column, stop, row, panel
        self.task.inverse_sizes, self.task.limits = self.inverse_sizes, self.limits
        memset(self.task.dots, 0, BAND * PANEL * sizeof(float))
        while first < self.found.n:
            stop, row = min(first + self.panel_count * PANEL, self.found.n), 0
            self.pack(first, stop)
            while row < min(self.row_stop, stop):
                for panel in range((stop - first + PANEL - 1) // PANEL):
                    self.task.panel = self.panels + panel * PANEL * self.task.features
                    self.task.first_column = first + panel * PANEL
                    self.task.columns = min(stop - self.task.first_column, <intp> PANEL)
                    self.task.lines_ahead = 0 if panel else min((self.task.features + 15) // 16, 4)
                    self.filter_rows(row)
                if self.by_sketch and self.credit < 0:
                    self.by_sketch = False
                    if not self.bounds.kept_rows:
                        self.gather()
                    self.pack(first, stop)
                if poll_signals(&self.exact_work, 0, 1 << 25):
                    with gil:
                        if self.threads.is_abandoned:
                            return 0
                row += STREAMED
            first = stop
        return 0

    cdef void pack(self, intp first, intp stop) noexcept nogil:
        cdef View view = self.sketched if self.by_sketch else self.whole
        cdef float* panel = self.panels
        cdef intp count
        self.task.rows, self.task.terms, self.task.features = view.rows, view.terms, view.features
        self.task.steps = self.steps if self.by_sketch and self.bounds.is_integer else NULL
        self.task.corrections = self.corrections
        while stop - first >= (1 if self.task.steps else <intp> FEW):
            count = min(stop - first, <intp> PANEL)
            if self.task.steps:
                filter_kernels.pack_bytes(view.rows + first, count, view.features, panel)
            else:
                pack_panel(view.rows + first, count, view.features, panel)
            first, panel = first + PANEL, panel + PANEL * view.features

    cdef void filter_rows(self, intp i) noexcept nogil:
        cdef FilterTask* task = &self.task
        cdef intp d = self.bounds.features, r, word, lane
        cdef uint64_t passed[WORDS]  # little-endian
        cdef uint64_t words
        task.row_stop = min(i + STREAMED, self.row_stop, task.first_column + task.columns)
        self.credit += max(task.row_stop - i, 0) * task.columns * (d - task.features)
        while (i := filter_kernels.find_band(task, i)) < task.row_stop:
            words = 0
            memcpy(passed, task.passed, PANEL)
            for word in range(WORDS):
                words |= <uint64_t> (passed[word] != 0) << word
            while words:
                word = lowest_one(words)
                lane, r = 8 * word + lowest_one(passed[word]) // 8, lowest_one(passed[word]) % 8
                if i + r < task.row_stop:
                    self.check(i + r, lane, task.dots + r * PANEL)
                passed[word] &= passed[word] - 1
                words ^= <uint64_t> (passed[word] == 0) << word
            i += BAND

    cdef inline void check(self, intp i, intp lane, const float* dots) noexcept nogil:
        cdef intp j = self.task.first_column + lane, a = self.found.item[i], b = self.found.item[j]
        if j <= i or a == b or are_joined(self.found, i, j):
            return
        if self.whole.rows[i] == NULL:  # there are only sketches
            self.credit -= COST_OF_DISTANCE * self.whole.features
            self.add_exact(i, j)
            return
        cdef double dot = dots[lane]
        cdef double inverse_sizes = <double> self.inverse_sizes[i] + self.inverse_sizes[j]
        if self.by_sketch:
            dot = filter_kernels.dot(self.whole.rows[i], self.whole.rows[j], self.whole.features)
            self.credit -= COST_OF_DOT * self.whole.features
        cdef double total = <double> self.whole.terms[i] + self.whole.terms[j] - 2 * dot
        if total >= max(self.limits[i], self.limits[j]) * inverse_sizes:
            return
        cdef double value = max(total, 0.0) * self.bounds.unscale / inverse_sizes * (1 - 2 * unit())
        if value >= max(self.found.radius[i], self.found.radius[j]):
            return
        cdef double slack = self.bounds.slack * (self.lengths[i] + self.lengths[j])
        if self.is_careful or slack > VAGUE * total:
            self.add_exact(i, j)
        else:
            self.add(i, j, value, False)

    cdef inline void add_exact(self, intp i, intp j) noexcept nogil:
        cdef intp a = self.found.item[i], b = self.found.item[j]
        self.exact_work += self.whole.features
        self.add(i, j, self.bounds.centres.distance(a, b, &self.scratch), True)

    cdef inline void add(self, intp i, intp j, double value, bint is_exact) noexcept nogil:
        add_pair(self.found, i, j, value, is_exact)
        self.set_limit(i)
        self.set_limit(j)
