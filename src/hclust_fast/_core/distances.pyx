"""Pairwise distances of points, tile by tile."""

cimport numpy as cnp
from libc.float cimport DBL_MAX, FLT_MAX
from libc.math cimport fabs, frexp, isfinite, ldexp, pow, sqrt

from .basics cimport intp, round_up
from .dispatch cimport metric_loops
from .matrix cimport Matrix
from .metrics cimport STRIP, TILE_ROWS, Finish, Formula, Term
from .workspace cimport Workspace

cnp.import_array()

cdef enum:
    CHUNK_ENTRIES = 64 << 10  # a chunk of panels stays in the level-2 cache while rows stream by
    CHUNK_MULTIPLE = 32       # of every panel width, so that the tiles are the same on all levels


cdef double* _data(object array) except? NULL:
    if array is None:
        return NULL
    if not (
        isinstance(array, cnp.ndarray) and cnp.PyArray_ISCARRAY_RO(array)
        and cnp.PyArray_ITEMSIZE(array) == 8
    ):
        raise ValueError("the distance kernels take C-contiguous arrays of 8-byte items")
    return <double*> cnp.PyArray_DATA(array)


def magnitudes(values):
    """The smallest absolute value above zero, and the largest, which is NaN if any value is."""
    cdef double smallest, largest
    cdef const double* data = _data(values)
    cdef intp count = cnp.PyArray_SIZE(values)
    with nogil:
        metric_loops.magnitudes(data, count, &smallest, &largest)
    return smallest, largest


cdef class Distances(Workspace):
    """Computes what a `Recipe` (hclust_fast/_recipe.py) describes."""

    def __init__(self, recipe):
        self.buffers.append(recipe)
        self.points = _data(recipe.points)
        self.count, features = recipe.points.shape
        self.formula = Formula(features, _data(recipe.weights), recipe.p, recipe.total)
        self.term, self.second_term, self.finish = recipe.term, recipe.second_term, recipe.finish
        # Any readable numbers do where the finish takes none.
        self.owns = _data(recipe.points if recipe.owns is None else recipe.owns)
        self.centre, self.doubts = _data(recipe.centre), _data(recipe.doubts)
        self.originals = _data(recipe.points if recipe.originals is None else recipe.originals)
        self.mixing = _data(recipe.mixing)

    def fill(self, Matrix out, intp row_start, intp row_stop, intp start, intp stop):
        """Write a block's entries right of the diagonal. Gives a non-finite pair, or None."""
        cdef Workspace memory = Workspace()
        cdef Tiles tiles
        cdef intp i
        self.make_tiles(&tiles, memory, max(start, row_start + 1), stop, CHUNK_ENTRIES)
        tiles.sink = <void*> out
        with nogil:
            while self.next_chunk(&tiles):
                i = row_start
                while i < min(row_stop, tiles.stop - 1):
                    self.fill_rows(&tiles, i, min(row_stop - i, TILE_ROWS), i + 1)
                    i += TILE_ROWS
        return None if tiles.fault < 0 else divmod(tiles.fault, self.count)

    def finish_sums(self, cnp.ndarray[double, mode="c"] sums):
        """Apply the finish in place, for a finish that needs nothing but one sum."""
        cdef double* values = <double*> cnp.PyArray_DATA(sums)
        metric_loops.finish(self.finish, &self.formula, values, NULL, 0, values, len(sums))

    cdef int make_tiles(
        self, Tiles* tiles, Workspace memory, intp start, intp stop, intp entries
    ) except -1:
        """Buffers for the columns from `start` to `stop`, in chunks of about `entries` numbers."""
        cdef intp d = self.formula.features
        tiles.width = round_up(max(min(entries // d, stop - start), 1), CHUNK_MULTIPLE)
        tiles.stop, tiles.end, tiles.product_credit, tiles.fault = start, stop, 0, -1
        tiles.panels = <double*> memory.reserve(tiles.width * d * sizeof(double))
        tiles.first = <double*> memory.reserve((2 * TILE_ROWS * STRIP + 2 * d) * sizeof(double))
        tiles.second = tiles.first + TILE_ROWS * STRIP
        tiles.gaps = tiles.second + TILE_ROWS * STRIP
        if self.centre:
            tiles.centred_panels = <double*> memory.reserve(8 * (tiles.width + TILE_ROWS) * d)
            tiles.centred_rows, tiles.product_credit = tiles.centred_panels + tiles.width * d, 32
        return 0

    cdef bint next_chunk(self, Tiles* tiles) noexcept nogil:
        tiles.start, tiles.stop = tiles.stop, min(tiles.stop + tiles.width, tiles.end)
        tiles.has_panels = tiles.has_centred_panels = False
        return tiles.start < tiles.stop

    cdef void fill_rows(self, Tiles* tiles, intp i, intp height, intp first) noexcept nogil:
        """A few rows against the current chunk, from column `first` on."""
        cdef intp d = self.formula.features, width = metric_loops.panel_width, r, j, stop, panels
        cdef const double* rows[TILE_ROWS]
        cdef const double* packed
        for r in range(TILE_ROWS):
            rows[r] = self.points + (i + min(r, height - 1)) * d
        j = tiles.start + max(first - tiles.start, 0) // width * width
        while j < tiles.stop:
            stop = min(j + STRIP, tiles.stop)
            if not (tiles.product_credit > 0 and self.multiply(tiles, rows, i, height, j, stop)):
                if not tiles.has_panels:
                    self.pack(tiles, NULL, tiles.panels)
                    tiles.has_panels = True
                packed, panels = tiles.panels + (j - tiles.start) * d, (stop - j - 1) // width + 1
                metric_loops.sum_terms(self.term, &self.formula, rows, packed, panels, tiles.first)
                if self.second_term != Term.NO_TERM:
                    metric_loops.sum_terms(
                        self.second_term, &self.formula, rows, packed, panels, tiles.second
                    )
            for r in range(min(height, stop - 1 - i)):
                self.finish_row(tiles, i + r, max(j, first, i + r + 1), stop, r * STRIP - j)
            j = stop

    cdef bint multiply(
        self, Tiles* tiles, const double** rows, intp i, intp height, intp start, intp stop
    ) noexcept nogil:
        """Squared distances from a product of centred points. False if any of them cancels."""
        cdef intp d = self.formula.features, r, j
        cdef const double* centred[TILE_ROWS]
        cdef bint is_sound = True
        if not tiles.has_centred_panels:
            self.pack(tiles, self.centre, tiles.centred_panels)
            tiles.has_centred_panels = True
        for r in range(TILE_ROWS):
            metric_loops.subtract(rows[r], self.centre, tiles.centred_rows + r * d, d)
            centred[r] = tiles.centred_rows + r * d
        metric_loops.sum_terms(
            Term.PRODUCT, &self.formula, centred, tiles.centred_panels + (start - tiles.start) * d,
            (stop - start - 1) // metric_loops.panel_width + 1, tiles.first,
        )
        for r in range(height):
            j = max(start, i + r + 1)
            is_sound &= metric_loops.products_to_squares(
                tiles.first + r * STRIP + j - start, self.owns[i + r], self.owns + j, stop - j
            )
        tiles.product_credit += 1 if is_sound else -2
        return is_sound

    cdef void pack(self, Tiles* tiles, const double* centre, double* panels) noexcept nogil:
        """Transpose the chunk's points panel by panel. The last point fills up the last panel."""
        cdef intp d = self.formula.features, width = metric_loops.panel_width, t, k, lane, block
        cdef const double* point
        cdef double* target
        for t in range((tiles.stop - tiles.start - 1) // width + 1):
            for block in range((d + 63) // 64):
                for lane in range(width):
                    point = self.points + min(tiles.start + t * width + lane, tiles.stop - 1) * d
                    target = panels + t * width * d + lane
                    for k in range(64 * block, min(64 * block + 64, d)):
                        target[k * width] = point[k] - centre[k] if centre else point[k]

    cdef void finish_row(
        self, Tiles* tiles, intp i, intp start, intp stop, intp shift
    ) noexcept nogil:
        """Finish row i's sums, where column j's is at `shift + j`, and emit them."""
        cdef double* values = tiles.first + shift + start
        cdef intp count = stop - start, t
        metric_loops.finish(
            self.finish, &self.formula, values,
            NULL if self.second_term == Term.NO_TERM else tiles.second + shift + start,
            self.owns[i], self.owns + start, count,
        )
        if self.doubts:
            for t in range(count):
                if not self.doubts[i] + self.doubts[start + t] < values[t] <= DBL_MAX:
                    values[t] = self.careful_distance(i, start + t, tiles.gaps)
        self.emit(tiles, i, start, values, count)

    cdef void emit(
        self, Tiles* tiles, intp i, intp start, double* values, intp count
    ) noexcept nogil:
        cdef bint is_float32 = (<Matrix> tiles.sink).is_float32
        cdef intp t = 0, place = (<Matrix> tiles.sink).offsets[i] + start
        cdef char* target = <char*> (<Matrix> tiles.sink).data + place * (4 if is_float32 else 8)
        if not metric_loops.store(values, count, target, is_float32):
            while values[t] <= (FLT_MAX if is_float32 else DBL_MAX):
                t += 1
            place = i * self.count + start + t
            tiles.fault = place if tiles.fault < 0 else min(tiles.fault, place)

    cdef double careful_distance(self, intp i, intp j, double* gaps) noexcept nogil:
        """A p-norm of exact differences, scaled so that it neither overflows nor underflows."""
        cdef intp d = self.formula.features, k, column
        cdef double p = self.formula.p, largest = 0, total = 0, gap
        cdef double* mixed = gaps + d if self.mixing else gaps
        cdef int exponent
        for k in range(d):
            gaps[k] = self.originals[i * d + k] - self.originals[j * d + k]
            largest = max(largest, fabs(gaps[k]))
        if self.mixing and largest:
            largest = 0
            for column in range(d):
                mixed[column] = 0
            for k in range(d):
                for column in range(d):
                    mixed[column] += gaps[k] * self.mixing[k * d + column]
            for column in range(d):
                largest = max(largest, fabs(mixed[column]))
        if largest == 0 or not isfinite(largest):
            return largest
        if p == 2:  # a power of two keeps whole numbers exact
            frexp(largest, &exponent)
            largest = ldexp(0.5, exponent)
        for k in range(d):
            gap = fabs(mixed[k]) / largest
            gap = gap * gap if p == 2 else pow(gap, p)
            total += gap * self.formula.weights[k] if self.formula.weights else gap
        if self.finish == Finish.ROOT:
            return sqrt(total) * largest
        if self.finish == Finish.PTH_ROOT:
            return pow(total, 1 / p) * largest
        return total * largest * largest / self.formula.total
