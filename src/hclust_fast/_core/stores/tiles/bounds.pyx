"""The filter: centres as float32 rows, whose products bound their distances from below.

Rows are centred, scaled by a power of two, clamped and rounded to float32. Clamping brings no two
rows farther apart, and it lets the scale ignore a few extreme ones. Let x and y be two rows of d
features, u = 2^-24 and s = |x|^2 + |y|^2, so that |x - y|^2 = s - 2 x.y.

1. Rounding the rows, in `narrow`, moves their squared distance by at most 4us.
2. Summing d products in any order, as the kernels `dot` and `multiply` do, moves 2 x.y by at most
   ((1 + u)^d - 1) s.
3. `__init__` sets slack = exp((d + 24) u) - 1. Then slack * s covers 1, 2 and the few roundings
   that follow.
4. `narrow` gives each row term(x) = (1 - slack) |x|^2, less an allowance for underflow. By 3,
   term(x) + term(y) - 2 x.y is at most the true squared distance. `lower_bound` and the kernel
   `find_band` compute this. It falls short by at most 2 slack s and twice the allowances.

A sketch of a row holds its p leading principal coordinates, and then a bound on the length of the
rest, which is spread over four more so that none stands out. `sketch_band` applies steps 6 and 7.

5. By 2, a coordinate is off by at most slack |x|, so all p are off by a vector no longer than e
   |x|, where e = sqrt(p) slack. `use_sketch` keeps e as `sketch_slack`.
6. By 5, their squared length is off by less than 4e |x|^2. So (1 + 4e) |x|^2, less that squared
   length, is at least the squared length of the rest.
7. By 6 and Cauchy-Schwarz, the product of two sketches is at least x.y, but for the error of 5,
   which moves twice the product by less than 4es. So 4 holds for sketches, with
   term(x) - 4e |x|^2 as the term.

Where the processor multiplies bytes, `round` then rounds each row v, and likewise each sketch, to
v' = step x whole numbers. Let r = |v - v'|, and take any t between 0 and 1. The bound is tightest
where t = b / a.

8. By the triangle inequality, |v_x - v_y| >= a - b, where a = |v'_x - v'_y| and b = r_x + r_y.
9. Since 2ab <= t a^2 + b^2 / t, and b^2 <= 2 r_x^2 + 2 r_y^2, this gives
   |v_x - v_y|^2 >= (1 - t) a^2 - 2 (1 / t - 1)(r_x^2 + r_y^2). The right side is negative if a < b.
10. The bound of 7 is a sum of two terms and |v_x - v_y|^2. By 9 it holds for the product
    (1 - t) v'_x.v'_y, if each term gains (1 - t) |v'|^2 - |v|^2 - 2 (1 / t - 1) r^2. That product
    is exact in integers, and another slack |v|^2 covers the roundings of its float32 factors.

`shorten` serves bounds that must be close from both sides, at half of the cost of float32.

11. It rounds x to int16, in steps of |x| / 32000, so that products fit 32 bits. That moves x by at
    most q |x|, where q = sqrt(d) / 64000, and 2 x.y by at most (2q + q^2) s. So 4 holds with a
    slack that is larger by 2.1 q.

Higham (2002), Accuracy and Stability of Numerical Algorithms, chapter 3.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, expm1, sqrt
from libc.stdint cimport int16_t, int32_t
from libc.string cimport memcpy, memset

from ...base.types cimport round_up
from ...formulas.linkages cimport is_geometric
from ...simd.dispatch cimport filter_kernels
from ...simd.filter_layout cimport BAND, LINE, PAD, PANEL, Rounding, underflow, unit, widest
from ..partition cimport inverse_sizes
from .projection cimport panels_of

cpdef enum:
    REST = 4  # coordinates of a sketch that share the length of the rest
    MOST_INTEGERS = 1 << 16  # in a row, so that a sum of products fits 32 bits

cdef double SHORT_STEPS = 32000


def has_integer_products():
    """Whether this SIMD level multiplies bytes more quickly than floats."""
    return filter_kernels.has_bytes


cdef class FilterBounds(Arena):
    def __init__(self, AnchoredCentres centres, middle, double scale, bint keeps_rows, threads):
        """Without `keeps_rows`, each tile rounds its own rows if it needs them."""
        cdef intp n = centres.points.count
        self.centres, self.partition, self.features = centres, centres.partition, centres.features
        self.middle = <double*> self.hold(middle)
        self.scale, self.unscale = scale, 1 / (scale * scale)
        self.stride, self.slack = round_up(self.features, PAD), expm1((self.features + 24) * unit())
        self.keeps_rows, self.forms[FLOATS] = keeps_rows, _form(self, self.features, 1, keeps_rows)
        if keeps_rows:
            self.summaries = <Summary*> self.reserve(n * sizeof(Summary))
            threads.split(self._keep_rows, n, (1 << 20) // self.stride + 1)

    def _keep_rows(self, intp start, intp stop, intp worker):
        cdef Arena memory = Arena()
        cdef CentreScratch scratch = self.centres.scratch(memory)
        cdef intp i
        with nogil:
            for i in range(start, stop):
                self.summaries[i] = self.narrow(i, &scratch, row_in(self, FLOATS, i))

    cdef Summary narrow(self, intp cluster, CentreScratch* scratch, float* out) noexcept nogil:
        if not self.partition.alive_flags[cluster]:
            memset(out, 0, self.stride * sizeof(float))
            return _summary(0, 1, INFINITY)
        cdef double length = filter_kernels.narrow(
            self.centres.centre(cluster, scratch), self.middle, self.scale, out, self.features
        )
        cdef double term = length * (1 - self.slack) - underflow()
        if not is_geometric(self.partition.linkage):
            term += min(
                self.partition.clusters[cluster].spread * (1 - 12 * unit()) / self.unscale,
                widest() * widest(),
            )
        return _summary(length, self.partition.clusters[cluster].inverse_size, term)

    cdef void merge(self, intp a, intp b, CentreScratch* scratch) noexcept nogil:
        self.centres.merge(a, b, scratch)
        if self.keeps_rows:
            self.summaries[a] = _summary(0, 1, INFINITY)
            self.summaries[b] = self.narrow(b, scratch, row_in(self, FLOATS, b))

    def repeat_merges(self, cnp.ndarray[int32_t, ndim=2] pairs):
        """Follow another filter of the same points."""
        cdef Arena memory = Arena()
        cdef CentreScratch scratch = self.centres.scratch(memory)
        cdef intp t
        with nogil:
            for t in range(pairs.shape[0]):
                self.merge(pairs[t, 0], pairs[t, 1], &scratch)

    cdef double lower_bound(self, intp a, intp b) noexcept nogil:
        """Needs kept rows."""
        cdef double dot = filter_kernels.dot(
            row_in(self, FLOATS, a), row_in(self, FLOATS, b), self.features
        )
        cdef const Summary* summaries = self.summaries
        cdef double total = summaries[a].terms[FLOATS] - 2 * dot + summaries[b].terms[FLOATS]
        return max(total, 0.0) * self.unscale / inverse_sizes(self.partition, a, b)

    def shorten(self, threads):
        """Replace the kept rows by int16 where those are quicker. Only `bound_block` takes them."""
        cdef double more = 2.1 * sqrt(self.features) / (2 * SHORT_STEPS)
        if filter_kernels.has_shorts:
            threads.split(lambda i, j, _: self._shorten(i, j, more), self.partition.n, 4096)
            self.slack += more
            self.forms[FLOATS].features, self.forms[FLOATS].is_integer = self.stride // 2, True

    def _shorten(self, intp start, intp stop, double more_slack):
        cdef Arena memory = Arena()
        cdef int16_t* numbers = <int16_t*> memory.reserve(2 * self.stride)
        cdef Summary* summary
        cdef float* row
        cdef double inverse
        cdef intp i, k
        with nogil:
            for i in range(start, stop):
                row, summary = row_in(self, FLOATS, i), self.summaries + i
                summary.terms[FLOATS] -= more_slack * summary.length
                # No product of two steps underflows. What a shorter row loses, 4 allows for.
                summary.steps[FLOATS] = max(sqrt(summary.length) / SHORT_STEPS, 2e-19)
                inverse = 1 / <double> summary.steps[FLOATS]
                for k in range(self.stride):
                    numbers[k] = <int16_t> (row[k] * inverse + (0.5 if row[k] > 0 else -0.5))
                memcpy(row, numbers, 2 * self.stride)

    def rows_of(self, cnp.ndarray[intp] clusters):
        """A copy of these clusters' float32 rows."""
        cdef Arena memory = Arena()
        cdef CentreScratch scratch = self.centres.scratch(memory)
        cdef cnp.ndarray[float, ndim=2] rows = np.empty((len(clusters), self.stride), np.float32)
        cdef intp t
        with nogil:
            for t in range(clusters.shape[0]):
                self.narrow(clusters[t], &scratch, &rows[t, 0])
        return rows[:, : self.features]

    def use_sketch(self, basis, double trade):
        """`basis` holds orthonormal rows, or is None for no sketches. Merging needs kept rows.

        `trade` is the t of step 9, or 0 for no whole numbers.
        """
        self.trade = trade
        if basis is not None:
            self.directions, self.sketch_slack = len(basis), self.slack * sqrt(len(basis))
            self.basis_panels = panels_of(basis, self)
            self.forms[SKETCH] = _form(self, self.directions + REST, 4 if trade else 1, True)
        if trade:
            self.forms[BYTES] = _form(self, self.features, 4, True)
        if not self.summaries:
            self.summaries = <Summary*> self.reserve(self.partition.n * sizeof(Summary))

    def update_sketches(self, threads):
        if self.directions or self.trade:
            stale = self._take_unsketched()
            threads.split(lambda i, j, _: self._sketch_some(stale[i:j]), len(stale), 192)

    def _take_unsketched(self):
        cdef intp nodes = 2 * self.partition.n - self.partition.alive, node, count = 0
        cdef cnp.ndarray[intp] stale = np.empty(nodes - self.sketched_nodes, np.intp)
        for node in range(self.sketched_nodes, nodes):
            stale[count] = self.partition.nodes[node].cluster
            count += not self.partition.is_outdated[node]
        self.sketched_nodes = nodes
        return stale[:count]

    def _sketch_some(self, cnp.ndarray[intp] clusters):
        cdef Arena memory = Arena()
        cdef CentreScratch scratch = self.centres.scratch(memory)
        cdef intp band, count = len(clusters), width = self.stride + self.directions + 3 * PANEL
        cdef float* buffer = <float*> memory.reserve(BAND * width * sizeof(float))
        cdef const intp* listed = &clusters[0]
        with nogil:
            for band in range(round_up(count, BAND) // BAND):
                self.sketch_band(
                    listed + band * BAND, min(count - band * BAND, <intp> BAND), &scratch, buffer
                )

    cdef void sketch_band(
        self, const intp* clusters, intp count, CentreScratch* scratch, float* buffer
    ) noexcept nogil:
        cdef const float* rows[BAND]
        cdef intp p = self.directions, stride = round_up(p + REST, PANEL), r, k, cluster
        cdef float* projected = buffer + BAND * self.stride
        cdef float* sketch
        cdef double rest
        cdef Summary* summary
        for r in range(BAND):
            cluster = clusters[min(r, count - 1)]
            if self.keeps_rows:
                rows[r] = row_in(self, FLOATS, cluster)
            else:
                rows[r] = buffer + r * self.stride
                self.summaries[cluster] = self.narrow(cluster, scratch, buffer + r * self.stride)
        self.project(rows, projected, stride)
        for r in range(count):
            if self.trade:
                self.round(BYTES, clusters[r], rows[r], self.features)
            if p == 0:
                continue
            sketch, summary = projected + r * stride, self.summaries + clusters[r]
            memset(sketch + p, 0, (stride - p) * sizeof(float))
            summary.terms[SKETCH] -= <float> (4 * self.sketch_slack * summary.length)
            rest = summary.length * (1 + 4 * self.sketch_slack)
            rest = sqrt(max(rest - filter_kernels.dot(sketch, sketch, p), 0.0) / <double> REST)
            for k in range(REST):
                sketch[p + k] = <float> rest
            if self.trade:
                self.round(SKETCH, clusters[r], sketch, p + REST)
            else:
                memcpy(
                    row_in(self, SKETCH, clusters[r]), sketch,
                    self.forms[SKETCH].stride * sizeof(float),
                )

    cdef void project(self, const float** rows, float* out, intp stride) noexcept nogil:
        """A band's principal coordinates."""
        cdef float dots[BAND * PANEL]
        cdef intp panel, r
        for panel in range(round_up(self.directions, PANEL) // PANEL):
            filter_kernels.multiply(
                rows, self.basis_panels + panel * PANEL * self.features, self.features, dots
            )
            for r in range(BAND):
                memcpy(out + r * stride + panel * PANEL, dots + r * PANEL, PANEL * sizeof(float))

    cdef void round(self, int form, intp cluster, const float* row, intp length) noexcept nogil:
        cdef Summary* summary = self.summaries + cluster
        cdef Rounding rounding = filter_kernels.round_row(row, length, row_in(self, form, cluster))
        cdef double loss = 2 * (1 / self.trade - 1) * rounding.residual
        loss += self.slack * rounding.length
        summary.terms[form] += (1 - self.trade) * rounding.rounded - rounding.length - loss
        if form == BYTES:
            summary.loss = loss
        summary.steps[form] = rounding.step * sqrt(1 - self.trade)


cdef Form _form(FilterBounds bounds, intp length, intp per_float, bint is_kept) except *:
    cdef intp stride = round_up(length, LINE if per_float > 1 else <intp> PAD) // per_float
    cdef void* rows = bounds.reserve(bounds.partition.n * stride * 4) if is_kept else NULL
    return Form(<float*> rows, stride, round_up(length, per_float) // per_float, per_float > 1)


cdef inline Summary _summary(float length, float inverse_size, float term) noexcept nogil:
    cdef Summary summary
    cdef int form
    summary.length, summary.inverse_size, summary.loss = length, inverse_size, 0
    for form in range(FORMS):
        summary.terms[form], summary.steps[form] = term, 1
    return summary
