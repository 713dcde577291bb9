"""The filter: centres as float32 rows, whose products bound their distances from below.

Rows are centred, scaled by a power of two and rounded to float32. Let x and y be two rows of d
features, u = 2^-24 and s = |x|^2 + |y|^2, so that |x - y|^2 = s - 2 x.y.

1. Rounding the rows, in `narrow`, moves their squared distance by at most 4us.
2. Summing d products in any order, as the kernels `dot` and `multiply` do, moves 2 x.y by at most
   ((1 + u)^d - 1) s.
3. `__init__` sets slack = exp((d + 24) u) - 1. Then slack * s covers 1, 2 and the few roundings
   that follow.
4. `narrow` gives each row term(x) = (1 - slack) |x|^2, less an allowance for underflow. By 3,
   term(x) + term(y) - 2 x.y is at most the true squared distance. `lower_bound` and the kernel
   `find_band` compute this.

A sketch of a row holds its p leading principal coordinates, and then a bound on the length of the
rest. `sketch_band` applies steps 6 and 7.

5. By 2, a coordinate is off by at most slack |x|, so all p are off by a vector no longer than e
   |x|, where e = sqrt(p) slack. `use_sketch` keeps e as `sketch_slack`.
6. By 5, their squared length is off by less than 4e |x|^2. So (1 + 4e) |x|^2, less that squared
   length, is at least the squared length of the rest.
7. By 6 and Cauchy-Schwarz, the product of two sketches is at least x.y, but for the error of 5,
   which moves twice the product by less than 4es. So 4 holds for sketches, with
   sketch_term(x) = term(x) - 4e |x|^2.

Higham (2002), Accuracy and Stability of Numerical Algorithms, chapter 3.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, expm1, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memset

from ...base.types cimport round_up
from ...formulas.linkages cimport is_geometric
from ...simd.dispatch cimport filter_kernels
from ...simd.filter_layout cimport BAND, PAD, PANEL, underflow, unit
from ..partition cimport inverse_sizes
from .projection cimport panels_of


cdef class FilterBounds(Arena):
    def __init__(self, AnchoredCentres centres, middle, double scale, bint keeps_rows, threads):
        """Without `keeps_rows`, each tile rounds its own rows, and there can be no sketch."""
        cdef intp n = centres.points.count
        self.centres, self.partition, self.features = centres, centres.partition, centres.features
        self.middle = <double*> self.hold(middle)
        self.scale, self.unscale = scale, 1 / (scale * scale)
        self.stride, self.slack = round_up(self.features, PAD), expm1((self.features + 24) * unit())
        if keeps_rows:
            memory = np.empty(n * self.stride + PAD, np.float32)
            start = -memory.ctypes.data // 4 % PAD
            self.rows = memory[start : start + n * self.stride].reshape(n, self.stride)
            self.kept_rows = <float*> cnp.PyArray_DATA(self.rows)
            self.summaries = <Summary*> self.reserve(n * sizeof(Summary))
            threads.split(self._keep_rows, n, (1 << 20) // self.stride + 1)

    def _keep_rows(self, intp start, intp stop, intp worker):
        cdef Arena memory = Arena()
        cdef CentreScratch scratch = self.centres.scratch(memory)
        cdef intp i
        with nogil:
            for i in range(start, stop):
                self.summaries[i] = self.narrow(i, &scratch, self.kept_rows + i * self.stride)

    cdef Summary narrow(self, intp cluster, CentreScratch* scratch, float* out) noexcept nogil:
        if not self.partition.alive_flags[cluster]:
            memset(out, 0, self.stride * sizeof(float))
            return Summary(0, INFINITY, INFINITY, 1)
        cdef double length = filter_kernels.narrow(
            self.centres.centre(cluster, scratch), self.middle, self.scale, out, self.features
        )
        cdef double term = length * (1 - self.slack) - underflow()
        if not is_geometric(self.partition.linkage):
            term += self.partition.clusters[cluster].spread * (1 - 12 * unit()) / self.unscale
        return Summary(length, term, term, self.partition.clusters[cluster].inverse_size)

    cdef void merge(self, intp a, intp b, CentreScratch* scratch) noexcept nogil:
        self.centres.merge(a, b, scratch)
        if self.kept_rows:
            self.summaries[a].term = self.summaries[a].sketch_term = INFINITY
            self.summaries[b] = self.narrow(b, scratch, self.kept_rows + b * self.stride)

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
            self.kept_rows + a * self.stride, self.kept_rows + b * self.stride, self.features
        )
        cdef double total = <double> self.summaries[a].term + self.summaries[b].term - 2 * dot
        return max(total, 0.0) * self.unscale / inverse_sizes(self.partition, a, b)

    def use_sketch(self, cnp.ndarray basis):
        """`basis` holds orthonormal rows."""
        cdef intp p = len(basis), n = self.partition.n
        self.sketch_features, self.sketch_stride = p + 1, round_up(p + 1, PAD)
        self.sketch_slack = self.slack * sqrt(p)
        self.sketches = <float*> self.reserve(n * self.sketch_stride * sizeof(float))
        self.basis_panels = panels_of(basis, self)

    def update_sketches(self, threads):
        if self.sketches:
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
        cdef Summary* summary
        for r in range(BAND):
            rows[r] = self.kept_rows + clusters[min(r, count - 1)] * self.stride
        for panel in range(round_up(p, PANEL) // PANEL):
            filter_kernels.multiply(
                rows, self.basis_panels + panel * PANEL * self.features, self.features, dots
            )
            for r in range(count):
                sketch = self.sketches + clusters[r] * self.sketch_stride + panel * PANEL
                for k in range(min(p - panel * PANEL, <intp> PANEL)):
                    sketch[k] = dots[r * PANEL + k]
        for r in range(count):
            sketch = self.sketches + clusters[r] * self.sketch_stride
            memset(sketch + p, 0, (self.sketch_stride - p) * sizeof(float))
            summary = self.summaries + clusters[r]
            summary.sketch_term = summary.term - <float> (4 * self.sketch_slack * summary.length)
            rest = summary.length * (1 + 4 * self.sketch_slack)
            sketch[p] = <float> sqrt(max(rest - filter_kernels.dot(sketch, sketch, p), 0.0))
