"""Lists the near pairs of a tile from their exact distances, under any metric."""

from libc.math cimport ldexp

from ...base.types cimport intp
from ...distances.pairwise cimport SCRATCH_ROWS, Distances, Tiles
from ...formulas.linkages cimport Linkage, inverse_size
from ...simd.dispatch cimport row_kernels
from .neighbour_lists cimport TileLists, add_pair, are_joined

cdef double LARGEST = ldexp(1, 992)  # leaves room to weigh distances by the sizes of clusters


cdef class ExactTileScan(Distances):
    cdef TileLists found
    cdef intp* close
    cdef double* inverse_size

    def __init__(self, spec, tile, ward_sizes):
        """With `ward_sizes`, the spec gives squared distances, and Ward's are listed."""
        self.found = TileLists(tile)
        super().__init__(spec.take(self.found.items))
        self.close = self.indices(self.count + 1, 0)
        if ward_sizes is not None:
            self.inverse_size = self.doubles(self.count, 0)
            for place, size in enumerate(ward_sizes[self.found.items].tolist()):
                self.inverse_size[place] = inverse_size(Linkage.WARD, size)

    def scan(self):
        """The finds, and a pair of items whose distance is undefined or too large, or None."""
        fault = self.fill(None, 0, self.found.rows, self.found.first_column, self.count)
        return self.found.finds(), fault and tuple(self.found.items[list(fault)])

    cdef void emit(
        self, Tiles* tiles, intp i, intp start, double* values, intp count
    ) noexcept nogil:
        cdef const double* radius = self.found.radius
        cdef intp t = 0, j
        if not row_kernels.is_within(values, count, 0, LARGEST, False):
            while t < count - 1 and 0 <= values[t] <= LARGEST:
                t += 1
            self.note_fault(tiles, i, start + t)
            return
        if self.inverse_size:
            for t in range(count):
                values[t] /= self.inverse_size[i] + self.inverse_size[start + t]
        count = row_kernels.find_close(values, radius + start, radius[i], count, self.close)
        for t in range(count):
            j = start + self.close[t]
            self.add(i, j, values[j - start])

    cdef void add(self, intp i, intp j, double value) noexcept nogil:
        add_pair(self.found, i, j, value, True)


cdef class ScreenedTileScan(ExactTileScan):
    """Joins the pairs within `radius`, of those that a cheaper distance puts inside a radius."""

    cdef Distances exact
    cdef double radius
    cdef double* scratch

    def __init__(self, screen, tile, spec, double radius):
        super().__init__(screen, tile, None)
        self.exact, self.radius = Distances(spec.take(self.found.items)), radius
        self.scratch = self.doubles(SCRATCH_ROWS * self.exact.formula.features, 0)

    cdef void add(self, intp i, intp j, double value) noexcept nogil:
        if are_joined(self.found, i, j):
            return
        cdef const double* row = self.exact.pick_up(i, self.scratch)
        if self.exact.between(i, row, j, self.scratch) <= self.radius:
            add_pair(self.found, i, j, 0, True)
        self.exact.put_down(i, self.scratch)
