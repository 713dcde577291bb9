"""Vector kernels for the filter and for centres, compiled once per SIMD level.

stores/tiles/bounds.pyx proves the bounds that they compute.
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY, fabsf
from libc.stdint cimport int8_t, int32_t, uint8_t, uint32_t
from libc.string cimport memcpy

from hclust_fast._core.base.types cimport intp, prefetch, round_up
from hclust_fast._core.simd.dispatch cimport FilterKernels
from hclust_fast._core.simd.filter_layout cimport (
    BAND, FEW, LARGEST_INTEGER, PAD, PANEL, Centre, FilterTask, Rounding, pack_panel,
)

cdef extern from "intrinsics.h" nogil:
    enum: FILTER_LANES
    float multiply_add_float(float a, float b, float c)
    enum: TAKES_UNSIGNED
    enum: WORD_LANES
    enum: WORD_VECTORS
    ctypedef struct Words:
        pass
    Words splat_word(int32_t word)
    Words load_words(const void* address)
    void store_as_floats(float* address, Words words)
    Words add_products(Words sums, Words unsigned_bytes, Words signed_bytes)

cdef enum:
    LANES = 16  # of a sum along the features; the same on every SIMD level


cdef inline void _multiply(
    const float** rows, const float* panel, intp features, float* out
) noexcept nogil:
    """With all sums in registers."""
    cdef float[FILTER_LANES] first, second, third, fourth, fifth, sixth
    cdef float b, a0, a1, a2, a3, a4, a5
    cdef intp k, lane
    for lane in range(FILTER_LANES):
        first[lane] = second[lane] = third[lane] = fourth[lane] = fifth[lane] = sixth[lane] = 0
    for k in range(max(features, 1)):  # or the sums would pass through memory
        a0, a1, a2 = rows[0][k], rows[1][k], rows[2][k]
        a3, a4, a5 = rows[3][k], rows[4][k], rows[5][k]
        for lane in range(FILTER_LANES):
            b = panel[k * PANEL + lane]
            first[lane] = multiply_add_float(a0, b, first[lane])
            second[lane] = multiply_add_float(a1, b, second[lane])
            third[lane] = multiply_add_float(a2, b, third[lane])
            fourth[lane] = multiply_add_float(a3, b, fourth[lane])
            fifth[lane] = multiply_add_float(a4, b, fifth[lane])
            sixth[lane] = multiply_add_float(a5, b, sixth[lane])
    for lane in range(FILTER_LANES):
        out[lane] = first[lane]
        out[PANEL + lane] = second[lane]
        out[2 * PANEL + lane] = third[lane]
        out[3 * PANEL + lane] = fourth[lane]
        out[4 * PANEL + lane] = fifth[lane]
        out[5 * PANEL + lane] = sixth[lane]


cdef void multiply(
    const float** rows, const float* panel, intp features, float* out
) noexcept nogil:
    """The products of BAND rows with the PANEL columns of a panel."""
    cdef intp part
    for part in range(PANEL // FILTER_LANES):
        _multiply(rows, panel + part * FILTER_LANES, features, out + part * FILTER_LANES)


cdef float dot(const float* a, const float* b, intp features) noexcept nogil:
    """Of padded rows."""
    cdef float[PAD] even, odd
    cdef intp runs = round_up(features, PAD) // PAD, t, k, lane
    for lane in range(PAD):
        k = (runs - 1) * PAD + lane
        even[lane], odd[lane] = a[k] * b[k] * (runs % 2), 0
    for t in range(runs // 2):
        for lane in range(PAD):
            k = 2 * t * PAD + lane
            even[lane] = multiply_add_float(a[k], b[k], even[lane])
            odd[lane] = multiply_add_float(a[k + PAD], b[k + PAD], odd[lane])
    for lane in range(PAD):
        even[lane] += odd[lane]
    for lane in range(4):
        odd[lane] = (even[lane] + even[4 + lane]) + (even[8 + lane] + even[12 + lane])
    return (odd[0] + odd[1]) + (odd[2] + odd[3])


cdef inline void _multiply_bytes(FilterTask* task, intp i) noexcept nogil:
    """The exact products of a band's whole numbers with the panel's, with all sums in registers."""
    cdef Words sums[BAND][WORD_VECTORS]
    cdef Words columns[WORD_VECTORS]
    cdef const int32_t* rows[BAND]
    cdef const float* panel
    cdef float* dots = task.dots
    cdef Words word
    cdef intp part, k, r, v
    for r in range(BAND):
        rows[r] = <const int32_t*> task.rows[i + r]
    for part in range(PANEL // (WORD_LANES * WORD_VECTORS)):
        panel = task.panel + part * WORD_LANES * WORD_VECTORS
        for r in range(BAND):
            for v in range(WORD_VECTORS):
                sums[r][v] = splat_word(task.corrections[i + r] * TAKES_UNSIGNED)
        for k in range(max(task.features, 1)):  # or the sums would pass through memory
            for v in range(WORD_VECTORS):
                columns[v] = load_words(panel + k * PANEL + v * WORD_LANES)
            for r in range(BAND):
                word = splat_word(rows[r][k])
                for v in range(WORD_VECTORS):
                    sums[r][v] = add_products(sums[r][v], columns[v], word)
        for r in range(BAND):
            for v in range(WORD_VECTORS):
                store_as_floats(
                    dots + r * PANEL + (part * WORD_VECTORS + v) * WORD_LANES, sums[r][v]
                )


cdef inline float _excess(
    bint is_integer, const FilterTask* task, intp i, intp r, intp lane
) noexcept nogil:
    """Negative if the pair passes."""
    cdef intp j = task.first_column + lane
    cdef float dot = task.dots[r * PANEL + lane]
    cdef float limit = max(task.limits[i + r], task.limits[j])
    cdef float inverse_sizes = task.inverse_sizes[i + r] + task.inverse_sizes[j]
    if is_integer:
        return multiply_add_float(-limit, inverse_sizes, multiply_add_float(
            dot * task.steps[j], -2 * task.steps[i + r], task.terms[i + r] + task.terms[j]
        ))
    return ((task.terms[i + r] + task.terms[j]) - (dot + dot)) - limit * inverse_sizes


cdef inline bint _may_pass(const FilterTask* task, intp i) noexcept nogil:
    """A test of the whole band under its widest limit, which takes half of the operations."""
    cdef float limit = 0, inverse_size = 0, highest, excess
    cdef uint32_t signs = 0, bits
    cdef intp r, lane, j
    for r in range(BAND):
        limit = max(limit, task.limits[i + r])
        inverse_size = max(inverse_size, task.inverse_sizes[i + r])
    for lane in range(PANEL):
        j, highest = task.first_column + lane, -INFINITY
        for r in range(BAND):
            highest = max(highest, multiply_add_float(
                task.dots[r * PANEL + lane] * task.steps[i + r], 2 * task.steps[j],
                -task.terms[i + r],
            ))
        excess = multiply_add_float(
            -max(limit, task.limits[j]), inverse_size + task.inverse_sizes[j],
            task.terms[j] - highest,
        )
        memcpy(&bits, &excess, 4)
        signs |= bits
    return signs >> 31


cdef inline bint _mark_passes(bint is_integer, FilterTask* task, intp i) noexcept nogil:
    """Set bit r of a lane if its pair with row r passes."""
    cdef uint8_t passed[PANEL]  # apart from the task, whose arrays it might otherwise overwrite
    cdef uint32_t found = 0, rows
    cdef intp r, lane
    for lane in range(PANEL):
        rows = 0
        for r in range(BAND):
            rows |= <uint32_t> (_excess(is_integer, task, i, r, lane) < 0) << r
        passed[lane] = <uint8_t> rows
        found |= rows
    memcpy(task.passed, passed, PANEL)
    return found != 0


cdef intp find_band(FilterTask* task, intp i) noexcept nogil:
    """The first band from row `i` on in which a pair may pass, or `row_stop`."""
    cdef intp r, lane, line
    while i < task.row_stop:
        for line in range(task.lines_ahead):
            for r in range(BAND):
                prefetch(task.rows[i + 2 * BAND + r] + line * PAD)
        if task.steps:
            _multiply_bytes(task, i)
            if _may_pass(task, i) and _mark_passes(True, task, i):
                return i
        else:
            if task.columns >= FEW:
                multiply(task.rows + i, task.panel, task.features, task.dots)
            else:
                for r in range(BAND):
                    for lane in range(task.columns):
                        task.dots[r * PANEL + lane] = dot(
                            task.rows[i + r], task.rows[task.first_column + lane], task.features
                        )
            if _mark_passes(False, task, i):
                return i
        i += BAND
    return task.row_stop


cdef void bound_band(FilterTask* task, intp i, float* out, intp stride) noexcept nogil:
    """Write terms[i] + terms[j] - 2 rows[i].rows[j] for a band of whole numbers and the panel."""
    cdef const float* steps = task.steps + task.first_column
    cdef const float* terms = task.terms + task.first_column
    cdef const float* dots = task.dots
    cdef float step, term
    cdef intp r, lane
    _multiply_bytes(task, i)
    for r in range(BAND):
        step, term = -2 * task.steps[i + r], task.terms[i + r]
        for lane in range(PANEL):
            out[r * stride + lane] = multiply_add_float(
                dots[r * PANEL + lane] * steps[lane], step, term + terms[lane]
            )


cdef void pack_bytes(const float** rows, intp count, intp words, float* panel) noexcept nogil:
    """Like `pack_panel`, and with the bytes made unsigned where the instruction wants that."""
    cdef intp k
    pack_panel(rows, count, words, panel)
    for k in range(4 * PANEL * words):
        (<uint8_t*> panel)[k] += LARGEST_INTEGER * TAKES_UNSIGNED


cdef Rounding round_row(const float* row, intp features, int8_t* out) noexcept nogil:
    """Round a padded row to whole multiples of one step, and measure what that took from it."""
    cdef float highest[LANES]
    cdef double lengths[LANES]
    cdef double residuals[LANES]
    cdef intp padded = round_up(features, PAD), block, lane, k
    cdef float largest = 0, inverse = 0, step = 0, value
    cdef double difference
    cdef int32_t total = 0, squares = 0
    for lane in range(LANES):
        highest[lane] = lengths[lane] = residuals[lane] = 0
    for block in range(padded // LANES):
        for lane in range(LANES):
            highest[lane] = max(highest[lane], fabsf(row[block * LANES + lane]))
    for lane in range(LANES):
        largest = max(largest, highest[lane])
    if largest > 1e-15:  # a shorter row rounds to zero, so that no product of steps underflows
        step, inverse = largest / <float> LARGEST_INTEGER, <float> LARGEST_INTEGER / largest
    for k in range(padded):
        value = row[k] * inverse
        out[k] = <int8_t> <int32_t> (value + (<float> 0.5 if value > 0 else <float> -0.5))
    for k in range(padded):
        total, squares = total + out[k], squares + out[k] * out[k]
    for block in range(padded // LANES):
        for lane in range(LANES):
            k = block * LANES + lane
            difference = row[k] - <double> step * out[k]
            lengths[lane] += <double> row[k] * row[k]
            residuals[lane] += difference * difference
    return Rounding(
        step, total, _add_up(lengths), <double> step * step * squares, _add_up(residuals)
    )


cdef inline double _add_up(const double* sums) noexcept nogil:
    cdef double quarters[4]
    cdef intp lane
    for lane in range(4):
        quarters[lane] = (sums[lane] + sums[4 + lane]) + (sums[8 + lane] + sums[12 + lane])
    return (quarters[0] + quarters[1]) + (quarters[2] + quarters[3])


cdef double narrow(
    Centre centre, const double* middle, double scale, float* out, intp features
) noexcept nogil:
    """Write a centre as a padded float32 row, and give that row's squared length."""
    cdef double sums[LANES]
    cdef intp k, block, lane
    for k in range(features):
        out[k] = <float> (((centre.anchor[k] - middle[k]) + centre.offset[k]) * scale)
    for k in range(features, round_up(features, PAD)):
        out[k] = 0
    for lane in range(LANES):
        sums[lane] = 0
    for block in range(round_up(features, PAD) // LANES):
        for lane in range(LANES):
            sums[lane] += <double> out[block * LANES + lane] * <double> out[block * LANES + lane]
    return _add_up(sums)


cdef inline double _difference(Centre a, Centre b, intp k) noexcept nogil:
    return (b.anchor[k] - a.anchor[k]) + (b.offset[k] - a.offset[k])


cdef double squared_distance(Centre a, Centre b, intp features) noexcept nogil:
    cdef double sums[LANES]
    cdef double difference, rest = 0
    cdef intp block, lane, k
    for lane in range(LANES):
        sums[lane] = 0
    for block in range(features // LANES):
        for lane in range(LANES):
            difference = _difference(a, b, block * LANES + lane)
            sums[lane] += difference * difference
    for k in range(features - features % LANES, features):
        rest += _difference(a, b, k) * _difference(a, b, k)
    return _add_up(sums) + rest


cdef void move_towards(
    Centre start, Centre end, double share, double* out, intp features
) noexcept nogil:
    """The offset from `start`'s anchor to a share of the way to `end`."""
    cdef intp k
    for k in range(features):
        out[k] = start.offset[k] + share * _difference(start, end, k)


cdef FilterKernels kernels = FilterKernels(
    find_band=find_band, multiply=multiply, dot=dot, narrow=narrow,
    word_lanes=WORD_LANES, round_row=round_row, pack_bytes=pack_bytes, bound_band=bound_band,
    squared_distance=squared_distance, move_towards=move_towards,
)
table = PyCapsule_New(&kernels, "FilterKernels", NULL)
