"""Finds the order of a dendrogram's leaves with the shortest path through them.

Let M(i, j) be the shortest path from leaf i to leaf j through all leaves of their lowest common
cluster. With k in the child that holds i, and l in the other,

    M(i, j) = min over k and l of M(i, k) + d(k, l) + M(l, j),

which is two min-plus products. A square array holds M above its diagonal and d below, with the
leaves in the dendrogram's given order.

Bar-Joseph, Gifford and Jaakkola (2001), Fast optimal leaf ordering for hierarchical clustering.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY

from ..base.arena cimport Arena
from ..base.types cimport intp, round_up
from ..distances.matrix cimport Matrix
from ..formulas.metrics cimport STRIP, TILE_ROWS, Formula, Term
from ..simd.dispatch cimport metric_kernels
from .dendrogram cimport Span, spans_of

cpdef enum:
    BAND = 192  # rows in a task

cdef enum:
    DEPTH = 128    # terms at a time
    COLUMNS = 192  # a multiple of every panel width
    TILE = 32

cdef struct Block:
    double* data
    intp down, across  # strides

cdef struct Buffers:
    double* rows
    double* panels
    double* sums


cdef void _min_plus(
    Block a, Block b, Block out, intp rows, intp depth, intp columns, Buffers buffers
) noexcept nogil:
    """out[i, j] = the least a[i, k] + b[k, j]. Rows of `out` are contiguous."""
    cdef intp width = metric_kernels.panel_width, i, j, k, r, first = 0, left, count
    cdef Formula formula = Formula(0, NULL, 0, 0)
    cdef const double* band[TILE_ROWS]
    cdef double* target
    cdef double least
    if min(rows, columns) < TILE_ROWS or rows * depth * columns < 1024:
        for i in range(rows):
            for j in range(columns):
                least = INFINITY
                for k in range(depth):
                    least = min(
                        least, a.data[i * a.down + k * a.across] + b.data[k * b.down + j * b.across]
                    )
                out.data[i * out.down + j] = least
        return
    while first < depth:
        formula.features, left = min(depth - first, <intp> DEPTH), 0
        for i in range(rows):
            for k in range(formula.features):
                buffers.rows[i * DEPTH + k] = a.data[i * a.down + (first + k) * a.across]
        while left < columns:
            count = min(columns - left, <intp> COLUMNS)
            for j in range(round_up(count, width)):
                target = buffers.panels + (j - j % width) * formula.features + j % width
                r = first * b.down + (left + min(j, count - 1)) * b.across
                for k in range(formula.features):
                    target[k * width] = b.data[r + k * b.down]
            for i in range((rows + TILE_ROWS - 1) // TILE_ROWS):
                for r in range(TILE_ROWS):
                    band[r] = buffers.rows + min(i * TILE_ROWS + r, rows - 1) * DEPTH
                metric_kernels.sum_terms(
                    Term.LEAST_SUM, &formula, band, TILE_ROWS, buffers.panels,
                    (count - 1) // width + 1, buffers.sums,
                )
                for r in range(min(rows - i * TILE_ROWS, <intp> TILE_ROWS)):
                    target = out.data + (i * TILE_ROWS + r) * out.down + left
                    for j in range(count):
                        least = buffers.sums[r * STRIP + j]
                        target[j] = min(least, target[j]) if first else least
            left += COLUMNS
        first += DEPTH


cdef class Ordering(Arena):
    cdef intp n
    cdef readonly object leaves  # in the given order
    cdef intp* place             # by observation
    cdef intp* children
    cdef Span* spans             # by node
    cdef double* paths

    def __init__(self, cnp.ndarray[double, ndim=2, mode="c"] Z, cnp.ndarray square):
        """`Z` is valid, and `square` holds zeros."""
        cdef intp n = len(Z) + 1, step
        self.n, self.paths = n, <double*> self.hold(square)
        self.children, self.place = self.indices(2 * n, 0), self.indices(n, 0)
        self.spans = spans_of(self, Z)
        for step in range(2 * n - 2):
            self.children[step] = <intp> Z[step // 2, step % 2]
        cdef cnp.ndarray[intp] leaves = np.empty(n, np.intp)
        for step in range(n):
            self.place[step], leaves[self.spans[step].start] = self.spans[step].start, step
        self.leaves = leaves

    def copy_rows(self, Matrix matrix, intp start, intp stop, intp worker):
        """Check some rows of distances, and put each on one side of the diagonal."""
        cdef Arena memory = Arena()
        cdef double* buffer = <double*> memory.reserve(self.n * sizeof(double))
        cdef const double* row
        cdef double* target
        cdef intp i, j
        with nogil:
            for i in range(start, stop):
                row = matrix.row(i, i + 1, self.n, buffer)
                target = self.paths + self.place[i] * self.n
                matrix.check_entries(row, self.n - i - 1)
                for j in range(i + 1, self.n):
                    target[self.place[j]] = row[j - i - 1]

    def fold_down(self, intp start, intp stop, intp worker):
        """Bring the distances of some rows below the diagonal."""
        cdef intp n = self.n, tile, i, j
        with nogil:
            for tile in range(stop // TILE + 1):
                for i in range(start, stop):
                    for j in range(tile * TILE, min((tile + 1) * TILE, i)):
                        self.paths[i * n + j] += self.paths[j * n + i]

    cdef inline Span half(self, intp node, intp side) noexcept nogil:
        """A path through a cluster ends in opposite halves. A leaf is both halves of itself."""
        if node >= self.n:
            node = self.children[2 * (node - self.n) + side]
        return self.spans[node]

    cdef inline Block paths_between(self, intp row, intp column) noexcept nogil:
        if row <= column:
            return Block(self.paths + row * self.n + column, self.n, 1)
        return Block(self.paths + column * self.n + row, 1, self.n)

    def solve(self, cnp.ndarray[intp] steps, intp start, intp stop):
        """These merges' paths that begin from `start` to `stop` places into the left child."""
        cdef Arena memory = Arena()
        cdef intp t, widest = 0, tallest = 0, step, first, last, rows
        cdef intp columns = min(round_up(self.n, 32), <intp> COLUMNS)
        cdef Span left, right
        for t in range(len(steps)):
            left, right = self.half(self.n + steps[t], 0), self.half(self.n + steps[t], 1)
            rows = min(left.stop - left.start, <intp> BAND)
            tallest, widest = max(tallest, rows), max(widest, rows * (right.stop - right.start))
        cdef double* partial = <double*> memory.reserve(widest * sizeof(double))
        cdef Buffers buffers = Buffers(
            <double*> memory.reserve(tallest * DEPTH * sizeof(double)),
            <double*> memory.reserve(columns * DEPTH * sizeof(double)),
            <double*> memory.reserve(TILE_ROWS * STRIP * sizeof(double)),
        )
        with nogil:
            for t in range(steps.shape[0]):
                step = steps[t]
                left = self.half(self.n + step, 0)
                first, last = left.start + start, min(left.start + stop, left.stop)
                while first < last:
                    self.solve_band(step, Span(first, min(first + BAND, last)), partial, buffers)
                    first += BAND

    cdef void solve_band(
        self, intp step, Span band, double* partial, Buffers buffers
    ) noexcept nogil:
        cdef intp n = self.n, left = self.children[2 * step], right = self.children[2 * step + 1]
        cdef Span whole = self.spans[right], ends, turns
        cdef intp width = whole.stop - whole.start, side
        for side in range(1 + (left >= n)):  # through the left child, and across to the right one
            ends, turns = self.half(left, side), self.half(left, 1 - side)
            ends = Span(max(ends.start, band.start), min(ends.stop, band.stop))
            if ends.start < ends.stop:
                _min_plus(
                    self.paths_between(ends.start, turns.start),
                    Block(self.paths + whole.start * n + turns.start, 1, n),
                    Block(partial + (ends.start - band.start) * width, width, 1),
                    ends.stop - ends.start, turns.stop - turns.start, width, buffers,
                )
        for side in range(1 + (right >= n)):
            ends, turns = self.half(right, side), self.half(right, 1 - side)
            _min_plus(
                Block(partial + turns.start - whole.start, width, 1),
                self.paths_between(turns.start, ends.start),
                self.paths_between(band.start, ends.start),
                band.stop - band.start, turns.stop - turns.start, ends.stop - ends.start, buffers,
            )

    cdef inline Span opposite(self, intp node, intp end) noexcept nogil:
        return self.half(node, end < self.half(node, 0).stop)

    def swaps(self):
        """Which merges are the other way round on the best path. The root is not."""
        cdef intp n = self.n, step, left, right, first, last, i, j, inner_left, inner_right
        cdef cnp.ndarray[cnp.uint8_t, cast=True] is_swapped = np.zeros(n - 1, bool)
        cdef Arena memory = Arena()
        cdef Span* ends = <Span*> memory.reserve((2 * n - 1) * sizeof(Span))  # first and last place
        cdef double* before = memory.doubles(n, 0)
        cdef Span rows = self.half(2 * n - 2, 0), columns = self.half(2 * n - 2, 1)
        cdef double length, after, least = INFINITY
        with nogil:
            ends[2 * n - 2] = Span(0, n - 1)
            for i in range(rows.start, rows.stop):
                for j in range(columns.start, columns.stop):
                    if self.paths[i * n + j] < least:
                        least, ends[2 * n - 2] = self.paths[i * n + j], Span(i, j)
            for step in range(n - 2, -1, -1):
                left, right = self.children[2 * step], self.children[2 * step + 1]
                is_swapped[step] = ends[n + step].start > ends[n + step].stop
                first = min(ends[n + step].start, ends[n + step].stop)
                last = max(ends[n + step].start, ends[n + step].stop)
                rows, columns = self.opposite(left, first), self.opposite(right, last)
                least, inner_left, inner_right = INFINITY, rows.start, columns.start
                for i in range(rows.start, rows.stop):
                    before[i] = self.paths_between(first, i).data[0]
                for j in range(columns.start, columns.stop):
                    after = self.paths_between(j, last).data[0]
                    for i in range(rows.start, rows.stop):
                        length = (before[i] + self.paths[j * n + i]) + after
                        if length < least:
                            least, inner_left, inner_right = length, i, j
                if is_swapped[step]:
                    ends[left], ends[right] = Span(inner_left, first), Span(last, inner_right)
                else:
                    ends[left], ends[right] = Span(first, inner_left), Span(inner_right, last)
        return is_swapped
