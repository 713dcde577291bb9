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

cdef struct Tiles:  # one task's buffers
    double* panels
    double* centred_panels
    double* centred_rows
    double* first
    double* second
    double* gaps
    intp start, stop     # the chunk's points
    bint has_panels, has_centred_panels
    intp product_credit  # products are given up in a task where too many cancel
    intp fault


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

    cdef intp count
    cdef const double* points
    cdef const double* owns
    cdef const double* centre
    cdef Formula formula
    cdef Term term, second_term
    cdef Finish finish
    cdef const double* doubts
    cdef const double* originals
    cdef const double* mixing

    def __init__(self, recipe):
        self.buffers.append(recipe)
        self.points = _data(recipe.points)
        self.count, features = recipe.points.shape
        self.formula = Formula(features, _data(recipe.weights), recipe.p, recipe.total)
        self.term, self.second_term, self.finish = recipe.term, recipe.second_term, recipe.finish
        self.owns = self.doubles(self.count, 0) if recipe.owns is None else _data(recipe.owns)
        self.centre, self.doubts = _data(recipe.centre), _data(recipe.doubts)
        self.originals = _data(recipe.points if recipe.originals is None else recipe.originals)
        self.mixing = _data(recipe.mixing)

    def fill(self, Matrix out, intp row_start, intp row_stop, intp start, intp stop):
        """Write a block's entries right of the diagonal. Gives a non-finite pair, or None."""
        cdef intp d = max(self.formula.features, 1), i
        cdef intp chunk = round_up(max(CHUNK_ENTRIES // d, 1), CHUNK_MULTIPLE)
        start = max(start, row_start + 1)
        chunk = min(chunk, round_up(max(stop - start, 1), metric_loops.panel_width))
        cdef Workspace memory = Workspace()
        cdef Tiles tiles
        tiles.panels = <double*> memory.reserve(chunk * d * sizeof(double))
        tiles.first = <double*> memory.reserve((2 * TILE_ROWS * STRIP + 2 * d) * sizeof(double))
        tiles.second = tiles.first + TILE_ROWS * STRIP
        tiles.gaps = tiles.second + TILE_ROWS * STRIP
        tiles.product_credit, tiles.fault = 0, -1
        if self.centre:
            tiles.centred_panels = <double*> memory.reserve(8 * (chunk + TILE_ROWS) * d)
            tiles.centred_rows, tiles.product_credit = tiles.centred_panels + chunk * d, 32
        with nogil:
            tiles.stop = start
            while tiles.stop < stop:
                tiles.start, tiles.stop = tiles.stop, min(tiles.stop + chunk, stop)
                tiles.has_panels = tiles.has_centred_panels = False
                i = row_start
                while i < min(row_stop, tiles.stop - 1):
                    self.fill_rows(out, &tiles, i, min(row_stop - i, TILE_ROWS))
                    i += TILE_ROWS
        return None if tiles.fault < 0 else divmod(tiles.fault, self.count)

    cdef void fill_rows(self, Matrix out, Tiles* tiles, intp i, intp height) noexcept nogil:
        """A few rows against the current chunk."""
        cdef intp d = self.formula.features, width = metric_loops.panel_width, r, j, stop, panels
        cdef const double* rows[TILE_ROWS]
        cdef const double* packed
        for r in range(TILE_ROWS):
            rows[r] = self.points + (i + min(r, height - 1)) * d
        j = tiles.start + max(i + 1 - tiles.start, 0) // width * width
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
                self.write(out, tiles, i + r, max(j, i + r + 1), stop, r * STRIP - j)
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

    cdef void write(
        self, Matrix out, Tiles* tiles, intp i, intp start, intp stop, intp shift
    ) noexcept nogil:
        """Finish row i's sums, where column j's is at `shift + j`, and store them."""
        cdef double* values = tiles.first + shift + start
        cdef intp count = stop - start, t, place = out.offsets[i] + start
        metric_loops.finish(
            self.finish, &self.formula, values,
            NULL if self.second_term == Term.NO_TERM else tiles.second + shift + start,
            self.owns[i], self.owns + start, count,
        )
        if self.doubts:
            for t in range(count):
                if not self.doubts[i] + self.doubts[start + t] < values[t] <= DBL_MAX:
                    values[t] = self.careful_distance(i, start + t, tiles.gaps)
        cdef char* target = <char*> out.data + place * (4 if out.is_float32 else 8)
        if not metric_loops.store(values, count, target, out.is_float32):
            t = 0
            while values[t] <= (FLT_MAX if out.is_float32 else DBL_MAX):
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
