"""Finds near pairs of centres with a float32 product, which only ever gives lower bounds.

Rows are centred, scaled by a power of two and rounded to float32. Let u = 2^-24, and let n be the
sum of two rows' squared lengths. Rounding the rows moves their squared distance by at most 4un.
Summing d products, in any order, moves twice their product by at most ((1 + u)^d - 1) n. A few more
roundings follow. `slack` times n covers all of these, and is subtracted.

A sketch of a row holds its p leading principal coordinates, and then an upper bound on the length of
the rest. By Cauchy-Schwarz, the product of two sketches bounds the product of their rows from above.
Each coordinate is off by at most `slack` times the row's length, and so the p of them by sqrt(p)
times that. Most pairs are ruled out by their sketches alone.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, expm1, ldexp, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memset

from .anchors cimport AnchoredCentres, Desk
from .basics cimport NOBODY, intp, lowest_one, round_up
from .basis cimport panels_of
from .dispatch cimport filter_loops
from .filter_layout cimport BAND, FEW, PAD, PANEL, Sift, pack_panel
from .linkages cimport is_geometric
from .lists cimport Entry, TileLists, offer
from .partition cimport lightnesses
from .workspace cimport Workspace

cnp.import_array()

cpdef enum:
    COST_OF_DOT = 9  # one pair by itself, over one pair in a panel

cdef double UNIT = ldexp(1, -24)
cdef double UNDERFLOW = ldexp(1, -90)  # more than it can cost, when the longest row is near 2^40
cdef double VAGUE = 1. / 512           # a bound with a slack above this share of it is not listed


cdef class Sieve(Workspace):
    def __init__(self, AnchoredCentres centres, middle, double scale, bint keeps_rows, team):
        """Without `keeps_rows`, each tile rounds its own rows, and there can be no sketch."""
        cdef intp n = centres.points.count
        self.centres, self.partition, self.features = centres, centres.partition, centres.features
        self.buffers.append(middle)
        self.middle, self.scale = <double*> cnp.PyArray_DATA(middle), scale
        self.stride, self.slack = round_up(self.features, PAD), expm1((self.features + 24) * UNIT)
        if keeps_rows:
            memory = np.empty(n * self.stride + PAD, np.float32)
            start = -memory.ctypes.data // 4 % PAD
            self.rows = memory[start : start + n * self.stride].reshape(n, self.stride)
            self.kept_rows, self.lengths = <float*> cnp.PyArray_DATA(self.rows), self.doubles(n, 0)
            team.split(self.keep_rows, n, (1 << 20) // self.stride + 1)

    def keep_rows(self, intp start, intp stop, intp worker):
        cdef Workspace memory = Workspace()
        cdef Desk desk = self.centres.desk(memory)
        cdef intp cluster
        with nogil:
            for cluster in range(start, stop):
                self.update(cluster, &desk)

    cdef void update(self, intp cluster, Desk* desk) noexcept nogil:
        if self.kept_rows:
            self.lengths[cluster] = filter_loops.narrow(
                self.centres.centre(cluster, desk), self.middle, self.scale,
                self.kept_rows + cluster * self.stride, self.features,
            )

    cdef double own(self, intp cluster, double length, double slack) noexcept nogil:
        """What a cluster adds to the lower bounds of its pairs."""
        cdef double own = length * (1 - slack) - UNDERFLOW
        if is_geometric(self.partition.linkage):
            return own
        return own + self.partition.clusters[cluster].spread * (1 - 8 * UNIT) * self.scale * self.scale

    cdef double from_sum(self, double total, intp a, intp b) noexcept nogil:
        return max(total, 0.0) / (self.scale * self.scale) / lightnesses(self.partition, a, b)

    cdef double lower_bound(self, intp a, intp b) noexcept nogil:
        """Needs kept rows."""
        cdef double dot = filter_loops.dot(
            self.kept_rows + a * self.stride, self.kept_rows + b * self.stride, self.features
        )
        return self.from_sum(
            self.own(a, self.lengths[a], self.slack) + self.own(b, self.lengths[b], self.slack)
            - 2 * dot, a, b,
        )

    def use_sketch(self, cnp.ndarray basis):
        """`basis` holds orthonormal rows, rounded to float32."""
        cdef intp p = len(basis), n = self.partition.size
        self.sketch_features, self.sketch_stride = p + 1, round_up(p + 1, PAD)
        self.sketch_slack = self.slack * sqrt(p)
        self.sketches = <float*> self.reserve(n * self.sketch_stride * sizeof(float))
        self.basis_panels = panels_of(basis, self)
        self.sketched_node = self.indices(n, NOBODY)

    def sketch(self, clusters, team):
        """Bring the sketches of these clusters up to date."""
        if self.sketches:
            stale = self.unsketched(clusters)
            team.split(lambda start, stop, _: self.sketch_some(stale[start:stop]), len(stale), 192)

    def unsketched(self, cnp.ndarray[intp] clusters):
        cdef cnp.ndarray[intp] stale = np.empty_like(clusters)
        cdef intp t, count = 0
        for t in range(len(clusters)):
            stale[count] = clusters[t]
            count += self.sketched_node[clusters[t]] != self.partition.node_of[clusters[t]]
        return stale[:count]

    def sketch_some(self, cnp.ndarray[intp] clusters):
        cdef const intp* listed = &clusters[0]
        cdef intp band, count = len(clusters)
        with nogil:
            for band in range(round_up(count, BAND) // BAND):
                self.sketch_band(listed + band * BAND, min(count - band * BAND, <intp> BAND))

    cdef void sketch_band(self, const intp* clusters, intp count) noexcept nogil:
        cdef const float* rows[BAND]
        cdef float dots[BAND * PANEL]
        cdef float* sketch
        cdef intp p = self.sketch_features - 1, r, k, panel
        cdef double rest
        for r in range(BAND):
            rows[r] = self.kept_rows + clusters[min(r, count - 1)] * self.stride
        for panel in range(round_up(p, PANEL) // PANEL):
            filter_loops.multiply(
                rows, self.basis_panels + panel * PANEL * self.features, self.features, dots
            )
            for r in range(count):
                sketch = self.sketches + clusters[r] * self.sketch_stride + panel * PANEL
                for k in range(min(p - panel * PANEL, <intp> PANEL)):
                    sketch[k] = dots[r * PANEL + k]
        for r in range(count):
            sketch = self.sketches + clusters[r] * self.sketch_stride
            memset(sketch + p, 0, (self.sketch_stride - p) * sizeof(float))
            rest = self.lengths[clusters[r]] * (1 + 4 * self.sketch_slack)
            sketch[p] = <float> sqrt(max(rest - filter_loops.dot(sketch, sketch, p), 0.0))
            self.sketched_node[clusters[r]] = self.partition.node_of[clusters[r]]

    def scan(self, tile):
        """The tile's pairs that are inside a radius. A pure function."""
        return _Scan(self, tile).run()


cdef class _Scan(Workspace):
    cdef Sieve sieve
    cdef TileLists found
    cdef intp row_stop, first_column
    cdef bint is_careful
    cdef Desk desk
    cdef Sift task
    cdef View whole, sketched
    cdef double* lengths
    cdef float* lights
    cdef float* limits
    cdef float* panel
    cdef float* own_rows

    def __init__(self, Sieve sieve, tile):
        cdef intp size = len(tile.items), padded = size + PANEL + 3 * BAND
        self.sieve, self.found, self.is_careful = sieve, TileLists(tile), tile.is_careful
        self.row_stop, self.first_column = tile.rows, tile.first_column
        self.desk = sieve.centres.desk(self)
        self.lengths = <double*> self.reserve(size * sizeof(double))
        self.lights = <float*> self.reserve(4 * padded * sizeof(float))
        self.limits = self.lights + padded
        cdef const float** rows = <const float**> self.reserve(2 * padded * sizeof(float*))
        self.whole = View(rows, self.lights + 2 * padded, sieve.features)
        self.sketched = View(rows + padded, self.lights + 3 * padded, sieve.sketch_features)
        self.panel = <float*> self.reserve(PANEL * sieve.features * sizeof(float))
        if not sieve.kept_rows:
            self.own_rows = <float*> self.reserve(size * sieve.stride * sizeof(float))

    def run(self):
        with nogil:
            self.gather()
            self.sift_panels()
        return self.found

    cdef void gather(self) noexcept nogil:
        cdef intp size = self.found.size, place, cluster, stride = self.sieve.stride
        cdef double length
        for place in range(size):
            cluster = self.found.item[place]
            if self.own_rows:
                self.whole.rows[place] = self.own_rows + place * stride
                length = filter_loops.narrow(
                    self.sieve.centres.centre(cluster, &self.desk), self.sieve.middle,
                    self.sieve.scale, self.own_rows + place * stride, self.sieve.features,
                )
            else:
                self.whole.rows[place] = self.sieve.kept_rows + cluster * stride
                length = self.sieve.lengths[cluster]
            self.lengths[place] = length
            self.whole.owns[place] = <float> self.sieve.own(cluster, length, self.sieve.slack)
            self.sketched.rows[place] = self.sieve.sketches + cluster * self.sieve.sketch_stride
            self.sketched.owns[place] = <float> self.sieve.own(
                cluster, length, 4 * self.sieve.sketch_slack
            )
            self.lights[place] = <float> self.sieve.partition.clusters[cluster].lightness
            self.set_limit(place)
        for place in range(size, size + PANEL + 3 * BAND):
            self.whole.rows[place] = self.whole.rows[0]
            self.sketched.rows[place] = self.sketched.rows[0]
            self.whole.owns[place] = self.sketched.owns[place] = INFINITY
            self.lights[place] = self.limits[place] = 1

    cdef inline void set_limit(self, intp place) noexcept nogil:
        cdef double limit = self.found.radius[place] * self.sieve.scale * self.sieve.scale
        self.limits[place] = <float> (limit * (1 + 8 * UNIT) + UNDERFLOW)

    cdef void sift_panels(self) noexcept nogil:
        cdef Sift* task = &self.task
        cdef intp d = self.sieve.features, i, r, stop, checked
        # Sketches are given up in a tile where too many pairs pass them.
        cdef intp saved = d - self.sieve.sketch_features, credit = 32 * PANEL * PANEL * saved
        cdef bint by_sketch = self.sieve.sketches != NULL
        cdef uint64_t passed
        task.lights, task.limits, task.panel = self.lights, self.limits, self.panel
        task.first_column = self.first_column
        memset(task.dots, 0, sizeof(task.dots))
        while task.first_column < self.found.size:
            task.columns = min(self.found.size - task.first_column, <intp> PANEL)
            task.row_stop, i = min(self.row_stop, task.first_column + task.columns), 0
            self.look_at(self.sketched if by_sketch else self.whole)
            while (stop := filter_loops.sift(task, i)) < task.row_stop:
                checked = 0
                for r in range(min(task.row_stop - stop, <intp> BAND)):
                    passed = task.passed[r]
                    while passed:
                        self.check(stop + r, lowest_one(passed), task.dots + r * PANEL, by_sketch)
                        passed, checked = passed & passed - 1, checked + 1
                credit += (stop + BAND - i) * task.columns * saved - checked * COST_OF_DOT * d
                i = stop + BAND
                if by_sketch and credit < 0:
                    by_sketch = False
                    self.look_at(self.whole)
            task.first_column += PANEL

    cdef void look_at(self, View view) noexcept nogil:
        cdef Sift* task = &self.task
        task.rows, task.owns, task.features = view.rows, view.owns, view.features
        if task.columns >= FEW:
            pack_panel(view.rows + task.first_column, task.columns, view.features, self.panel)

    cdef inline void check(self, intp i, intp lane, const float* dots, bint by_sketch) noexcept nogil:
        cdef intp j = self.task.first_column + lane
        if j <= i or self.found.item[i] == self.found.item[j]:
            return
        cdef intp a = self.found.item[i], b = self.found.item[j]
        cdef double dot = dots[lane]
        if by_sketch:
            dot = filter_loops.dot(self.whole.rows[i], self.whole.rows[j], self.sieve.features)
        cdef double total = <double> self.whole.owns[i] + self.whole.owns[j] - 2 * dot
        if total >= <double> max(self.limits[i], self.limits[j]) * (self.lights[i] + self.lights[j]):
            return
        cdef double value = self.sieve.from_sum(total, a, b)
        if value >= max(self.found.radius[i], self.found.radius[j]):
            return
        cdef bint is_exact = (
            self.is_careful or total * VAGUE < self.sieve.slack * (self.lengths[i] + self.lengths[j])
        )
        if is_exact:
            value = self.sieve.centres.distance(a, b, &self.desk)
        offer(self.found, i, Entry(value, b, is_exact))
        offer(self.found, j, Entry(value, a, is_exact))
        self.set_limit(i)
        self.set_limit(j)
