"""Lists the near pairs of a tile from their exact distances, under any metric."""

cimport numpy as cnp
from libc.math cimport ldexp

from ...base.types cimport intp
from ...simd.dispatch cimport row_loops
from ...distances.pairwise cimport Distances, Tiles
from ...formulas.linkages cimport Linkage, lightness
from .neighbour_lists cimport Entry, TileLists, offer

cnp.import_array()

cdef double LARGEST = ldexp(1, 992)  # leaves room to weigh distances by the sizes of clusters


cdef class Listing(Distances):
    cdef TileLists found
    cdef intp* close
    cdef double* lightness

    def __init__(self, recipe, tile, ward_sizes):
        """With `ward_sizes`, the recipe gives squared distances, and Ward's are listed."""
        self.found = TileLists(tile)
        super().__init__(recipe.take(self.found.items))
        self.close = self.indices(self.count + 1, 0)
        if ward_sizes is not None:
            self.lightness = self.doubles(self.count, 0)
            for place, size in enumerate(ward_sizes[self.found.items].tolist()):
                self.lightness[place] = lightness(Linkage.WARD, size)

    def scan(self):
        """The finds, and a pair of items whose distance is undefined or too large, or None."""
        fault = self.fill(None, 0, self.found.rows, self.found.first_column, self.count)
        return self.found.finds(), fault and tuple(self.found.items[list(fault)])

    cdef void emit(
        self, Tiles* tiles, intp i, intp start, double* values, intp count
    ) noexcept nogil:
        cdef const double* radius = self.found.radius
        cdef intp t = 0, j
        if not row_loops.is_within(values, count, 0, LARGEST, False):
            while t < count - 1 and 0 <= values[t] <= LARGEST:
                t += 1
            self.note_fault(tiles, i, start + t)
            return
        if self.lightness:
            for t in range(count):
                values[t] /= self.lightness[i] + self.lightness[start + t]
        for t in range(row_loops.find_close(values, radius + start, radius[i], count, self.close)):
            j = start + self.close[t]
            offer(self.found, i, Entry(values[j - start], self.found.item[j], True))
            offer(self.found, j, Entry(values[j - start], self.found.item[i], True))
