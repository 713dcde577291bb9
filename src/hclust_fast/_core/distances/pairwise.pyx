"""Computes the distances between points, tile by tile.

A distance is finish(sum over k of term(x_k, y_k)), with the terms and finishes of metrics.pxd. Wide
Euclidean rows use |x|^2 + |y|^2 - 2 x.y instead, except where that cancels.
"""

cimport numpy as cnp
from libc.float cimport DBL_MAX, FLT_MAX
from libc.math cimport fabs, frexp, isfinite, ldexp, pow, sqrt
from libc.string cimport memset

from ..base.types cimport round_up, set_all
from ..formulas.correlation cimport pairwise_correlation
from ..formulas.metrics cimport STRIP, TILE_ROWS, is_inaccurate
from ..simd.dispatch cimport metric_kernels
from .matrix cimport Matrix
from .points cimport part_of, prefetch_part, prefetch_point, row_of
from .sparse cimport index_chunk, reserve_postings, scatter, square_to_scattered, squares_to_chunk

cnp.import_array()

cdef enum:
    CHUNK_ENTRIES = 64 << 10  # a chunk of panels stays in the level-2 cache while rows stream by
    CHUNK_MULTIPLE = 32       # of every panel width, so that tiles are alike on all SIMD levels
    CHECKED_AT_A_TIME = 96
    THIN_CHUNK = 2048         # points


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
        metric_kernels.magnitudes(data, count, &smallest, &largest)
    return smallest, largest


cdef class Distances(Arena):
    """Computes what a `DistanceSpec` describes."""

    def __init__(self, spec):
        self.buffers.append(spec)
        self.points, self.count = spec.points, len(spec.points)
        self.formula = Formula(self.points.features, _data(spec.weights), spec.p, spec.total)
        self.term, self.second_term, self.finish = spec.term, spec.second_term, spec.finish
        # Any readable numbers do where the finish takes none.
        self.point_terms = _data(spec.point_terms) or <double*> self.reserve(8 * self.count)
        self.centre, self.error_bounds = _data(spec.centre), _data(spec.error_bounds)
        self.originals = spec.points if spec.originals is None else spec.originals
        self.mixing, self.is_thin = _data(spec.mixing), spec.is_thin
        self.missing = spec.missing

    def fill(self, Matrix out, intp row_start, intp row_stop, intp start, intp stop):
        """Write a block's entries right of the diagonal. Gives a non-finite pair, or None."""
        cdef Arena memory = Arena()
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
        metric_kernels.finish(self.finish, &self.formula, values, NULL, 0, values, len(sums))

    cdef void make_tiles(self, Tiles* tiles, Arena memory, intp start, intp stop, intp entries):
        """Buffers for the columns from `start` to `stop`, in chunks of about `entries` numbers."""
        cdef intp d = self.formula.features
        cdef intp width = THIN_CHUNK if self.is_thin else entries // d
        tiles.width = round_up(max(min(width, stop - start), 1), CHUNK_MULTIPLE)
        tiles.stop, tiles.end, tiles.product_credit, tiles.fault = start, stop, 0, -1
        if self.is_thin:
            tiles.first = <double*> memory.reserve((tiles.width + 4 * d) * sizeof(double))
            tiles.buffer = tiles.first + tiles.width
            reserve_postings(&tiles.postings, memory, self.points, start, stop, tiles.width)
            return
        tiles.panels = <double*> memory.reserve(tiles.width * d * sizeof(double))
        tiles.first = <double*> memory.reserve(2 * TILE_ROWS * STRIP * sizeof(double))
        tiles.second = tiles.first + TILE_ROWS * STRIP
        tiles.rows = <double*> memory.reserve((TILE_ROWS + BUFFER_ROWS) * d * sizeof(double))
        tiles.buffer = tiles.rows + TILE_ROWS * d
        if self.centre:
            tiles.centred_panels = <double*> memory.reserve(8 * (tiles.width + TILE_ROWS) * d)
            tiles.centred_rows, tiles.product_credit = tiles.centred_panels + tiles.width * d, 32

    cdef bint next_chunk(self, Tiles* tiles) noexcept nogil:
        tiles.start, tiles.stop = tiles.stop, min(tiles.stop + tiles.width, tiles.end)
        tiles.has_panels = tiles.has_centred_panels = False
        return tiles.start < tiles.stop

    cdef void fill_rows(self, Tiles* tiles, intp i, intp height, intp first) noexcept nogil:
        """A few rows against the current chunk, from column `first` on."""
        cdef intp d = self.formula.features, width = metric_kernels.panel_width, r, j, stop, panels
        cdef const double* rows[TILE_ROWS]
        cdef const double* packed
        if self.is_thin:
            for r in range(min(height, tiles.stop - 1 - i)):
                self.fill_thin_row(tiles, i + r, max(tiles.start, first, i + r + 1))
            return
        for r in range(TILE_ROWS):
            rows[r] = row_of(self.points, i + min(r, height - 1), tiles.rows + r * d)
        j = tiles.start + max(first - tiles.start, 0) // width * width
        while j < tiles.stop:
            stop = min(j + STRIP, tiles.stop)
            if not (tiles.product_credit > 0 and self.multiply(tiles, rows, i, height, j, stop)):
                if not tiles.has_panels:
                    self.pack(tiles, NULL, 0, d, tiles.panels)
                    tiles.has_panels = True
                packed, panels = tiles.panels + (j - tiles.start) * d, (stop - j - 1) // width + 1
                metric_kernels.sum_terms(
                    self.term, &self.formula, rows, height, packed, panels, tiles.first
                )
                if self.second_term != Term.NO_TERM:
                    metric_kernels.sum_terms(
                        self.second_term, &self.formula, rows, height, packed, panels, tiles.second
                    )
            for r in range(min(height, stop - 1 - i)):
                self.finish_row(tiles, i + r, max(j, first, i + r + 1), stop, r * STRIP - j)
            j = stop

    cdef void fill_thin_row(self, Tiles* tiles, intp i, intp first) noexcept nogil:
        if not tiles.has_panels:
            index_chunk(&tiles.postings, self.points, tiles.start, tiles.stop, tiles.buffer)
            tiles.has_panels = True
        squares_to_chunk(
            &tiles.postings, self.points, i, tiles.start, first, tiles.stop, tiles.first,
            tiles.buffer,
        )
        self.finish_row(tiles, i, first, tiles.stop, -tiles.start)

    cdef bint multiply(
        self, Tiles* tiles, const double** rows, intp i, intp height, intp start, intp stop
    ) noexcept nogil:
        """Squared distances from a product of centred points. False if any of them cancels."""
        cdef intp d = self.formula.features, width = metric_kernels.panel_width, r, j, first, last
        cdef intp panels = (stop - start - 1) // width + 1
        cdef const double* centred[TILE_ROWS]
        cdef bint is_sound = True
        if not tiles.has_centred_panels:
            self.pack(tiles, self.centre, 0, d, tiles.centred_panels)
            tiles.has_centred_panels = True
        for r in range(TILE_ROWS):
            metric_kernels.subtract(rows[r], self.centre, tiles.centred_rows + r * d, d)
            centred[r] = tiles.centred_rows + r * d
        # The next rows arrive while these are multiplied.
        for r in range(TILE_ROWS):
            first, last = r * panels // TILE_ROWS, (r + 1) * panels // TILE_ROWS
            prefetch_point(self.points, min(i + TILE_ROWS + r, self.count - 1))
            metric_kernels.sum_terms(
                Term.PRODUCT, &self.formula, centred, height,
                tiles.centred_panels + (start - tiles.start + first * width) * d, last - first,
                tiles.first + first * width,
            )
        for r in range(height):
            j = max(start, i + r + 1)
            is_sound &= metric_kernels.products_to_squares(
                tiles.first + r * STRIP + j - start, self.point_terms[i + r], self.point_terms + j,
                stop - j,
            )
        tiles.product_credit += 1 if is_sound else -2
        return is_sound

    cdef void pack(
        self, Tiles* tiles, const double* centre, intp skipped, intp d, double* panels
    ) noexcept nogil:
        """Transpose d features of the chunk's points, panel by panel. The last is filled up."""
        cdef intp width = metric_kernels.panel_width, t, k, lane, first
        cdef const double* rows[BUFFER_ROWS]
        cdef double* target
        cdef double origin
        # Eight points at a time fill whole cache lines.
        for t in range(round_up(tiles.stop - tiles.start, width) // BUFFER_ROWS):
            first = t * BUFFER_ROWS
            target = panels + (first - first % width) * d + first % width
            if tiles.start + first >= tiles.stop:
                for k in range(d):
                    memset(target + k * width, 0, BUFFER_ROWS * sizeof(double))
                continue
            for lane in range(BUFFER_ROWS):
                k = min(tiles.start + first + lane, tiles.stop - 1)
                rows[lane] = part_of(self.points, k, skipped, d, tiles.buffer + lane * d)
                if d < self.formula.features and k + BUFFER_ROWS < tiles.stop:
                    prefetch_part(self.points, k + BUFFER_ROWS, skipped, d)
            for k in range(d):
                origin = centre[skipped + k] if centre else 0
                for lane in range(BUFFER_ROWS):
                    target[k * width + lane] = rows[lane][k] - origin if centre else rows[lane][k]

    cdef void finish_row(
        self, Tiles* tiles, intp i, intp start, intp stop, intp shift
    ) noexcept nogil:
        """Finish row i's sums, where column j's is at `shift + j`, and emit them."""
        cdef double* values = tiles.first + shift + start
        cdef double* second = (
            NULL if self.second_term == Term.NO_TERM else tiles.second + shift + start
        )
        self.finish_values(i, start, values, second, stop - start, tiles.buffer)
        self.emit(tiles, i, start, values, stop - start)

    cdef void finish_values(
        self, intp i, intp start, double* values, const double* second, intp count, double* buffer
    ) noexcept nogil:
        cdef intp t, first = 0, stop
        cdef const double* terms = self.point_terms
        cdef const double* errors = self.error_bounds
        metric_kernels.finish(
            self.finish, &self.formula, values, second, terms[i], terms + start, count
        )
        while errors and first < count:
            stop = min(first + CHECKED_AT_A_TIME, count)
            if not metric_kernels.are_accurate(
                values + first, errors[i], errors + start + first, stop - first
            ):
                for t in range(first, stop):
                    if is_inaccurate(values[t], errors[i] + errors[start + t]):
                        values[t] = self.careful_distance(i, start + t, buffer)
            first = stop

    cdef void emit(
        self, Tiles* tiles, intp i, intp start, double* values, intp count
    ) noexcept nogil:
        cdef bint is_float32 = (<Matrix> tiles.sink).is_float32
        cdef intp t = 0, place = (<Matrix> tiles.sink).offsets[i] + start
        cdef char* target = <char*> (<Matrix> tiles.sink).data + place * (4 if is_float32 else 8)
        if not metric_kernels.store(values, count, target, is_float32):
            while values[t] <= (FLT_MAX if is_float32 else DBL_MAX):
                t += 1
            self.note_fault(tiles, i, start + t)

    cdef void note_fault(self, Tiles* tiles, intp i, intp j) noexcept nogil:
        cdef intp place = i * self.count + j
        tiles.fault = place if tiles.fault < 0 else min(tiles.fault, place)

    cdef const double* pick_up(self, intp i, double* scratch) noexcept nogil:
        """Prepare point i for `between`. `scratch` holds SCRATCH_ROWS rows, zeros at first."""
        if not self.is_thin:
            return row_of(self.points, i, scratch)
        scatter(self.points, i, True, scratch, scratch + self.formula.features + 2)
        return scratch

    cdef void put_down(self, intp i, double* scratch) noexcept nogil:
        if self.is_thin:
            scatter(self.points, i, False, scratch, scratch + self.formula.features + 2)

    cdef double between(self, intp i, const double* row, intp j, double* scratch) noexcept nogil:
        cdef double* buffer = scratch + self.formula.features + 2
        cdef const double* other
        cdef double value, second
        cdef bint has_second = self.second_term != Term.NO_TERM
        if self.is_thin:
            value = square_to_scattered(self.points, i, row, j, buffer)
        else:
            other = row_of(self.points, j, buffer)
            value = metric_kernels.sum_pair(self.term, &self.formula, row, other)
            if has_second:
                second = metric_kernels.sum_pair(self.second_term, &self.formula, row, other)
        self.finish_values(i, j, &value, &second if has_second else NULL, 1, buffer)
        return max(value, 0.0)

    cdef double careful_distance(self, intp i, intp j, double* buffer) noexcept nogil:
        """A p-norm of exact differences, scaled so that it neither overflows nor underflows."""
        cdef intp d = self.formula.features, k, column
        cdef double p = self.formula.p, largest = 0, total = 0, difference
        cdef const double* a = row_of(self.originals, i, buffer + 2 * d)
        cdef const double* b = row_of(self.originals, j, buffer + 3 * d)
        cdef double* differences = buffer
        cdef double* mixed = differences + d if self.mixing else differences
        cdef int exponent
        if self.missing != MissingRule.NO_MISSING:
            return pairwise_correlation(a, b, d, self.missing == MissingRule.RANKS, buffer)
        if self.term == Term.LIBM_DIVERGENCE:
            return sqrt(metric_kernels.sum_pair(Term.DIVERGENCE, &self.formula, a, b))
        for k in range(d):
            differences[k] = a[k] - b[k]
            largest = max(largest, fabs(differences[k]))
        if self.mixing and largest:
            largest = 0
            set_all(mixed, d, 0)
            for k in range(d):
                for column in range(d):
                    mixed[column] += differences[k] * self.mixing[k * d + column]
            for column in range(d):
                largest = max(largest, fabs(mixed[column]))
        if largest == 0 or not isfinite(largest):
            return largest
        if p == 2:  # a power of two keeps whole numbers exact
            frexp(largest, &exponent)
            largest = ldexp(0.5, exponent)
        for k in range(d):
            difference = fabs(mixed[k]) / largest
            difference = difference * difference if p == 2 else pow(difference, p)
            total += difference * self.formula.weights[k] if self.formula.weights else difference
        if self.finish == Finish.ROOT:
            return sqrt(total) * largest
        if self.finish == Finish.PTH_ROOT:
            return pow(total, 1 / p) * largest
        return total * largest * largest / self.formula.total
