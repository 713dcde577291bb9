"""Lists the near pairs of a tile from the lower bounds of the filter.

A pair is dropped when its bound (step 4, 7 or 10 in bounds.pyx) reaches the radii of both ends. All
pairs are multiplied in the coarsest form of the rows, and those that pass go on to the finer ones.
They are listed with the first bound that is within the tile's tolerance, or with their distance.

The pairs within a clump are scanned first, on rows that are centred and scaled for it alone.
"""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from ...base.arena cimport Arena
from ...base.interrupts cimport poll_signals
from ...base.types cimport intp, lowest_one, prefetch, round_up
from ...simd.dispatch cimport filter_kernels
from ...simd.filter_layout cimport (
    BAND, FEW, PAD, PANEL, FilterTask, byte_panel_size, pack_panel, underflow, unit,
)
from ..anchored_centres cimport CentreScratch
from ..partition cimport anchor_of
from .bounds cimport BYTES, FLOATS, SKETCH, FilterBounds, Form, Summary, row_in
from .neighbour_lists cimport TileLists, add_pair, are_joined

cpdef enum:
    COST_OF_DOT = 14  # one pair by itself, over one pair in a panel
    COST_OF_DISTANCE = 42  # the same, in float64 from the points
    COST_OF_PASSING = 96  # as so many more features

cdef enum:
    RESIDENT = 128 << 10  # float32 entries of the columns that stay in the level-2 cache
    MOST_PANELS = 4
    STREAMED = 8 * BAND   # rows that meet each of those panels in turn
    MARGIN = PANEL + 3 * BAND
    WORDS = 8             # of eight columns each, in a panel
    WAITING = 16          # pairs, whose finer rows are on their way to the cache

cdef struct Candidate:
    int32_t i, j
    int32_t product  # or the bits of a float32


def scan_tile(FilterBounds bounds, clumps, threads, tile):
    """The tile's pairs that may be inside a radius. Pure, unless the call is abandoned."""
    cdef TileLists found = TileLists(tile)
    _scan_places(bounds, clumps, found, np.arange(found.n), threads)
    return found.finds()


cdef _scan_places(FilterBounds bounds, clumps, TileLists found, cnp.ndarray[intp] places, threads):
    cdef _FilteredScan scan = _FilteredScan(bounds, found, places, threads)
    cdef cnp.ndarray[uint8_t] labels, by_point
    cdef intp t
    if clumps is not None:
        labels, by_point = np.zeros(scan.n + MARGIN, np.uint8), clumps.labels
        scan.clumps = <uint8_t*> scan.hold(labels)
        for t in range(scan.n):
            labels[t] = by_point[anchor_of(bounds.partition, scan.item[t])]
        for label in np.intersect1d(labels[: scan.row_stop], labels[scan.first_column :]).tolist():
            if label:
                _scan_places(
                    FilterBounds(bounds.centres, *clumps.frames[label - 1], False, None),
                    clumps.inner[label - 1], found, places[labels[: scan.n] == label], threads,
                )
    scan.scan()


@cython.final
cdef class _FilteredScan(Arena):
    cdef FilterBounds bounds
    cdef TileLists found
    cdef const intp* place       # in the tile, of each of the scan's rows and columns
    cdef const intp* item
    cdef const uint8_t* clumps   # NULL, or the clump whose own scan has each; 0 for none
    cdef intp n, row_stop, first_column, panel_count, panel_size
    cdef int form  # in which all pairs are multiplied
    cdef intp saving, credit  # over the next finer form, which takes over if too many pairs pass
    cdef double tolerance
    cdef object threads
    cdef intp exact_work  # a tile that the filter cannot thin out takes long
    cdef CentreScratch scratch
    cdef FilterTask task
    cdef float* terms
    cdef float* lengths
    cdef float* inverse_sizes
    cdef float* limits
    cdef float* steps
    cdef float* panels
    cdef Candidate waiting[WAITING]
    cdef intp arrived, checked  # counts, which go round that buffer

    def __init__(self, FilterBounds bounds, TileLists found, places, threads):
        self.bounds, self.found, self.threads, self.n = bounds, found, threads, len(places)
        self.place, self.item = <intp*> self.hold(places), self.picked(found.item, places)
        self.tolerance = found.tolerance
        self.row_stop = places.searchsorted(found.rows)
        self.first_column = places.searchsorted(found.first_column)
        cdef intp padded = round_up(self.n + MARGIN, PAD)
        self.scratch = bounds.centres.scratch(self)
        self.task.dots = <float*> self.reserve(BAND * PANEL * sizeof(float))
        self.task.rows = <const float**> self.reserve(padded * sizeof(float*))
        self.task.terms = self.terms = <float*> self.reserve(5 * padded * sizeof(float))
        self.task.inverse_sizes = self.inverse_sizes = self.terms + padded
        self.task.limits = self.limits = self.terms + 2 * padded
        self.lengths, self.steps = self.terms + 3 * padded, self.terms + 4 * padded

    cdef int kept_from(self, int form) noexcept nogil:
        """The first form from this one on that there is. Floats can always be made."""
        while form < FLOATS and self.bounds.forms[form].rows == NULL:
            form += 1
        return form

    cdef int take_form(self, int form) except -1 nogil:
        cdef Form own = self.bounds.forms[form]
        cdef intp n = self.n, finer = self.kept_from(min(form + 1, <int> FLOATS))
        cdef float* narrowed = NULL  # the tile's rows, where the filter keeps none
        self.form, self.saving = form, self.bounds.forms[finer].features - own.features
        self.credit = 32 * PANEL * PANEL * self.bounds.forms[finer].features
        self.task.features, self.task.steps = own.features, self.steps if own.is_integer else NULL
        self.panel_size = byte_panel_size(own.features) if own.is_integer else PANEL * own.features
        self.panel_count = max(min(RESIDENT // self.panel_size, <intp> MOST_PANELS), 1)
        with gil:
            if n - self.first_column >= FEW or own.is_integer:
                self.panels = <float*> self.reserve(self.panel_count * self.panel_size * 4)
            if not own.rows:
                narrowed = <float*> self.reserve(n * own.stride * sizeof(float))
        memset(self.task.dots, 0, BAND * PANEL * sizeof(float))
        self.gather(own, narrowed)
        return 0

    cdef void gather(self, Form own, float* narrowed) noexcept nogil:
        cdef intp n = self.n, place
        cdef const intp* items = self.item
        cdef const Summary* summaries = self.bounds.summaries
        cdef const Summary* summary
        cdef const float** rows = self.task.rows
        cdef Summary made
        for place in range(n):
            if narrowed:
                rows[place], summary = narrowed + place * own.stride, &made
                made = self.bounds.narrow(items[place], &self.scratch, <float*> rows[place])
            else:
                prefetch(summaries + items[min(place + 24, n - 1)])
                rows[place] = own.rows + items[place] * own.stride
                summary = summaries + items[place]
            self.terms[place] = summary.terms[self.form]
            self.steps[place] = summary.steps[self.form]
            self.lengths[place], self.inverse_sizes[place] = summary.length, summary.inverse_size
            self.set_limit(place)
        for place in range(n, n + MARGIN):
            rows[place], self.terms[place], self.steps[place] = rows[0], INFINITY, 0
            self.inverse_sizes[place], self.limits[place] = self.inverse_sizes[0], 0

    cdef inline double radius(self, intp i) noexcept nogil:
        return self.found.radius[self.place[i]]

    cdef inline void set_limit(self, intp i) noexcept nogil:
        cdef double limit = self.radius(i) * self.bounds.scale * self.bounds.scale
        self.limits[i] = <float> (limit * (1 + 8 * unit()) + underflow())

    def scan(self):
        cdef intp first = self.first_column, stop
        with nogil:
            self.take_form(self.kept_from(SKETCH))
            while first < self.n:
                stop = min(first + self.panel_count * PANEL, self.n)
                if not self.scan_columns(first, stop, 0):
                    break
                first = stop

    cdef bint scan_columns(self, intp first, intp stop, intp row) except -1 nogil:
        """With the rows from `row` on. False if the call is abandoned."""
        cdef intp panel
        self.pack(first, stop)
        while row < min(self.row_stop, stop):
            for panel in range((stop - first + PANEL - 1) // PANEL):
                self.task.panel = self.panels + panel * self.panel_size
                self.task.first_column = first + panel * PANEL
                self.task.columns = min(stop - self.task.first_column, <intp> PANEL)
                self.task.lines_ahead = 0 if panel else min((self.task.features + 15) // 16, 6)
                self.filter_rows(row)
            row += STREAMED
            while self.checked < self.arrived:
                self.check_next()
            if poll_signals(&self.exact_work, 0, 1 << 25):
                with gil:
                    if self.threads.is_abandoned:
                        return False
            if self.form != FLOATS and self.credit < 0:
                self.take_form(self.kept_from(self.form + 1))
                while first < stop:  # in panels that are now larger
                    if not self.scan_columns(first, min(first + PANEL, stop), row):
                        return False
                    first += PANEL
                break
        return True

    cdef void pack(self, intp first, intp stop) noexcept nogil:
        cdef float* panel = self.panels
        cdef intp count
        while stop - first >= (1 if self.task.steps else <intp> FEW):
            count = min(stop - first, <intp> PANEL)
            if self.task.steps:
                filter_kernels.pack_bytes(self.task.rows + first, count, self.task.features, panel)
            else:
                pack_panel(self.task.rows + first, count, self.task.features, panel)
            first, panel = first + PANEL, panel + self.panel_size

    cdef void filter_rows(self, intp i) noexcept nogil:
        cdef FilterTask* task = &self.task
        cdef intp r, word, lane
        cdef uint64_t passed[WORDS]  # little-endian
        cdef uint64_t words
        task.row_stop = min(i + STREAMED, self.row_stop, task.first_column + task.columns)
        self.credit += max(task.row_stop - i, 0) * task.columns * self.saving
        while (i := filter_kernels.find_band(task, i)) < task.row_stop:
            words = 0
            memcpy(passed, task.passed, PANEL)
            if self.clumps:
                _drop_within_clumps(
                    <uint8_t*> passed, self.clumps + i, self.clumps + task.first_column
                )
            for word in range(WORDS):
                words |= <uint64_t> (passed[word] != 0) << word
            while words:
                word = lowest_one(words)
                lane, r = 8 * word + lowest_one(passed[word]) // 8, lowest_one(passed[word]) % 8
                if i + r < task.row_stop:
                    self.take(i + r, task.first_column + lane, task.dots + r * PANEL + lane)
                passed[word] &= passed[word] - 1
                words ^= <uint64_t> (passed[word] == 0) << word
            i += BAND

    cdef inline void take(self, intp i, intp j, const float* product) noexcept nogil:
        cdef intp a = self.item[i], b = self.item[j], line
        if j <= i or a == b:
            return
        if self.arrived - self.checked == WAITING:
            self.check_next()
        self.waiting[<size_t> self.arrived % WAITING] = Candidate(i, j, (<int32_t*> product)[0])
        self.arrived += 1
        prefetch(self.bounds.summaries + a)
        if self.form == SKETCH and self.bounds.trade:
            for line in range(min(self.bounds.forms[BYTES].stride // PAD, 16)):
                prefetch(row_in(self.bounds, BYTES, a) + line * PAD)
        elif self.form != FLOATS and self.bounds.keeps_rows and self.tolerance < self.bounds.trade:
            for line in range(min(self.bounds.stride // PAD, 24)):
                prefetch(row_in(self.bounds, FLOATS, a) + line * PAD)

    cdef void check_next(self) noexcept nogil:
        cdef Candidate pair = self.waiting[<size_t> self.checked % WAITING]
        cdef intp i = pair.i, j = pair.j, a = self.item[i], b = self.item[j]
        self.checked += 1
        if are_joined(self.found, self.place[i], self.place[j]):
            return
        if self.form <= BYTES and self.bounds.trade and self.settles_in_bytes(i, j, pair.product):
            return
        cdef double total, lengths = self.lengths[i] + self.lengths[j]
        if self.form == FLOATS:
            total = self.terms[i] - 2. * (<float*> &pair.product)[0] + self.terms[j]
        elif self.bounds.keeps_rows:
            self.credit -= COST_OF_DOT * (self.bounds.features + COST_OF_PASSING)
            total = self.bounds.summaries[a].terms[FLOATS] - 2. * filter_kernels.dot(
                row_in(self.bounds, FLOATS, a), row_in(self.bounds, FLOATS, b), self.bounds.features
            ) + self.bounds.summaries[b].terms[FLOATS]
        else:
            self.credit -= COST_OF_DISTANCE * self.bounds.features
            self.add_exact(i, j)
            return
        if not self.settles(i, j, total, self.bounds.slack * lengths):
            self.add_exact(i, j)

    cdef inline bint settles_in_bytes(self, intp i, intp j, int32_t product) noexcept nogil:
        cdef intp a = self.item[i], b = self.item[j]
        cdef intp words = self.bounds.forms[BYTES].features
        cdef const Summary* x = self.bounds.summaries + a
        cdef const Summary* y = self.bounds.summaries + b
        cdef double twice = 2. * x.steps[BYTES] * y.steps[BYTES]
        if self.form == BYTES:
            twice *= product
        else:
            self.credit -= COST_OF_DOT * (words + COST_OF_PASSING)
            twice *= filter_kernels.dot_bytes(
                row_in(self.bounds, BYTES, a), row_in(self.bounds, BYTES, b), words
            )
        cdef double total = x.terms[BYTES] - twice + y.terms[BYTES]
        return self.settles(i, j, total, self.bounds.trade * max(total, 0.0) + x.loss + y.loss)

    cdef inline bint settles(self, intp i, intp j, double total, double slack) noexcept nogil:
        """Drop or list the pair, if `total` will do: a bound that falls short by about `slack`."""
        cdef double inverse_sizes = <double> self.inverse_sizes[i] + self.inverse_sizes[j]
        if total >= max(self.limits[i], self.limits[j]) * inverse_sizes:
            return True
        if slack >= self.tolerance * total:
            return max(self.radius(i), self.radius(j)) == 0
        cdef double value = total * self.bounds.unscale / inverse_sizes * (1 - 2 * unit())
        self.add(i, j, value, False)
        return True

    cdef inline void add_exact(self, intp i, intp j) noexcept nogil:
        cdef intp a = self.item[i], b = self.item[j]
        self.exact_work += self.bounds.features
        self.add(i, j, self.bounds.centres.distance(a, b, &self.scratch), True)

    cdef inline void add(self, intp i, intp j, double value, bint is_exact) noexcept nogil:
        add_pair(self.found, self.place[i], self.place[j], value, is_exact)
        self.set_limit(i)
        self.set_limit(j)


cdef inline void _drop_within_clumps(
    uint8_t* passed, const uint8_t* of_rows, const uint8_t* of_columns
) noexcept nogil:
    cdef uint8_t clump, bit
    cdef intp r, lane
    for r in range(BAND):
        clump, bit = of_rows[r], 1 << r
        if clump:
            for lane in range(PANEL):
                passed[lane] &= ~(bit if of_columns[lane] == clump else 0)
