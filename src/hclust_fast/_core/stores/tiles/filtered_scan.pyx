"""Lists the near pairs of a tile from the lower bounds of a `Sieve`."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from ..anchored_centres cimport Desk
from ...base.types cimport intp, lowest_one, prefetch
from ...simd.dispatch cimport filter_loops
from ...simd.filter_layout cimport BAND, FEW, PANEL, Sift, pack_panel, underflow, unit
from .neighbour_lists cimport Entry, TileLists, offer
from .bounds cimport Sieve, Summary
from ...base.arena cimport Workspace

cpdef enum:
    COST_OF_DOT = 14  # one pair by itself, over one pair in a panel

cdef enum:
    RESIDENT = 128 << 10  # float32 entries of the columns that stay in the level-2 cache
    MOST_PANELS = 4
    STREAMED = 8 * BAND   # rows that meet each of those panels in turn
    MARGIN = PANEL + 3 * BAND
    WORDS = 8             # of eight columns each, in a panel

cdef double VAGUE = 1. / 512  # a bound with a slack above this share of it is made exact

cdef struct View:  # of a tile's clusters, whole or sketched
    const float** rows
    float* owns
    intp features


def sift_tile(Sieve sieve, team, tile):
    """The tile's pairs that may be inside a radius. A pure function, unless the team gives up."""
    cdef _Sifting sifting = _Sifting(sieve, tile)
    sifting.team = team
    with nogil:
        sifting.gather()
        sifting.run()
    return sifting.found.finds()


@cython.final
cdef class _Sifting(Workspace):
    cdef Sieve sieve
    cdef TileLists found
    cdef intp row_stop, first_column, panel_count
    cdef intp credit  # sketches are given up in a tile where too many pairs pass them
    cdef bint is_careful, by_sketch
    cdef object team
    cdef intp exact_work  # a tile that the filter cannot thin out takes long
    cdef Desk desk
    cdef Sift task
    cdef View whole, sketched
    cdef float* lengths
    cdef float* lights
    cdef float* limits
    cdef float* panels
    cdef float* own_rows

    def __init__(self, Sieve sieve, tile):
        self.sieve, self.found, self.is_careful = sieve, TileLists(tile), tile.is_careful
        self.row_stop, self.first_column = self.found.rows, self.found.first_column
        cdef intp size = self.found.size, padded = size + MARGIN, d = sieve.features
        self.desk = sieve.centres.desk(self)
        self.lights = <float*> self.reserve(5 * padded * sizeof(float))
        self.limits, self.lengths = self.lights + padded, self.lights + 2 * padded
        cdef const float** rows = <const float**> self.reserve(2 * padded * sizeof(float*))
        self.whole = View(rows, self.lights + 3 * padded, d)
        self.sketched = View(rows + padded, self.lights + 4 * padded, sieve.sketch_features)
        self.panel_count = max(min(RESIDENT // (PANEL * d), <intp> MOST_PANELS), 1)
        if size - self.first_column >= FEW:
            self.panels = <float*> self.reserve(self.panel_count * PANEL * d * sizeof(float))
        if not sieve.kept_rows:
            self.own_rows = <float*> self.reserve(size * sieve.stride * sizeof(float))
        self.by_sketch, self.credit = sieve.sketches != NULL, 32 * PANEL * PANEL * d

    cdef void gather(self) noexcept nogil:
        cdef intp size = self.found.size, stride = self.sieve.stride, place, cluster
        cdef intp sketch_stride = self.sieve.sketch_stride
        cdef const intp* items = self.found.item
        cdef const Summary* summaries = self.sieve.summaries
        cdef const float* rows = self.sieve.kept_rows
        cdef const float* sketches = self.sieve.sketches
        cdef View whole = self.whole, sketched = self.sketched
        cdef Summary summary
        for place in range(size):
            cluster = items[place]
            if rows:
                prefetch(summaries + items[min(place + 24, size - 1)])
                summary, whole.rows[place] = summaries[cluster], rows + cluster * stride
            else:
                whole.rows[place] = self.own_rows + place * stride
                summary = self.sieve.narrow(cluster, &self.desk, self.own_rows + place * stride)
            sketched.rows[place] = sketches + cluster * sketch_stride
            whole.owns[place], sketched.owns[place] = summary.own, summary.sketch_own
            self.lengths[place], self.lights[place] = summary.length, summary.lightness
            self.set_limit(place)
        for place in range(size, size + MARGIN):
            whole.rows[place], sketched.rows[place] = whole.rows[0], sketched.rows[0]
            whole.owns[place] = sketched.owns[place] = INFINITY
            self.lights[place] = self.limits[place] = 1

    cdef inline void set_limit(self, intp place) noexcept nogil:
        cdef double limit = self.found.radius[place] * self.sieve.scale * self.sieve.scale
        self.limits[place] = <float> (limit * (1 + 8 * unit()) + underflow())

    cdef int run(self) except -1 nogil:
        cdef intp first = self.first_column, stop, row, panel
        self.task.lights, self.task.limits = self.lights, self.limits
        memset(self.task.dots, 0, sizeof(self.task.dots))
        while first < self.found.size:
            stop, row = min(first + self.panel_count * PANEL, self.found.size), 0
            self.pack(first, stop)
            while row < min(self.row_stop, stop):
                for panel in range((stop - first + PANEL - 1) // PANEL):
                    self.task.panel = self.panels + panel * PANEL * self.task.features
                    self.task.first_column = first + panel * PANEL
                    self.task.columns = min(stop - self.task.first_column, <intp> PANEL)
                    self.task.lines_ahead = 0 if panel else min((self.task.features + 15) // 16, 4)
                    self.sift_rows(row)
                if self.by_sketch and self.credit < 0:
                    self.by_sketch = False
                    self.pack(first, stop)
                if self.exact_work > 1 << 25:
                    self.exact_work = 0
                    with gil:
                        PyErr_CheckSignals()
                        if self.team.is_abandoned:
                            return 0
                row += STREAMED
            first = stop
        return 0

    cdef void pack(self, intp first, intp stop) noexcept nogil:
        cdef View view = self.sketched if self.by_sketch else self.whole
        cdef float* panel = self.panels
        self.task.rows, self.task.owns, self.task.features = view.rows, view.owns, view.features
        while stop - first >= FEW:
            pack_panel(view.rows + first, min(stop - first, <intp> PANEL), view.features, panel)
            first, panel = first + PANEL, panel + PANEL * view.features

    cdef void sift_rows(self, intp i) noexcept nogil:
        cdef Sift* task = &self.task
        cdef intp d = self.sieve.features, r, word, lane
        cdef uint64_t passed[WORDS]  # little-endian
        cdef uint64_t words
        task.row_stop = min(i + STREAMED, self.row_stop, task.first_column + task.columns)
        self.credit += max(task.row_stop - i, 0) * task.columns * (d - task.features)
        while (i := filter_loops.sift(task, i)) < task.row_stop:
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
        if j <= i or a == b:
            return
        cdef double dot = dots[lane], lights = <double> self.lights[i] + self.lights[j]
        if self.by_sketch:
            dot = filter_loops.dot(self.whole.rows[i], self.whole.rows[j], self.whole.features)
            self.credit -= COST_OF_DOT * self.whole.features
        cdef double total = <double> self.whole.owns[i] + self.whole.owns[j] - 2 * dot
        if total >= max(self.limits[i], self.limits[j]) * lights:
            return
        cdef double value = max(total, 0.0) * self.sieve.unscale / lights * (1 - 2 * unit())
        if value >= max(self.found.radius[i], self.found.radius[j]):
            return
        cdef double slack = self.sieve.slack * (self.lengths[i] + self.lengths[j])
        cdef bint is_exact = self.is_careful or slack > VAGUE * total
        if is_exact:
            self.exact_work += self.whole.features
            value = self.sieve.centres.distance(a, b, &self.desk)
        offer(self.found, i, Entry(value, b, is_exact))
        offer(self.found, j, Entry(value, a, is_exact))
        self.set_limit(i)
        self.set_limit(j)
