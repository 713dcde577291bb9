"""Vector kernels for the filter and for centres, compiled once per SIMD level.

stores/tiles/bounds.pyx proves the bounds that they compute. Products of bytes are exact on every
level, although without VNNI x86 adds them up in 16 bits:

1. A rounded row holds whole numbers from -90 to 90. x86 wants one side unsigned, so they are stored
   with 90 added. Two products of 180 and 90 do not saturate.
2. A panel holds the numbers themselves. Before each segment it holds -90 times their sums, with
   which the sums of products start. Modulo 2^16 that takes out what step 1 added.
3. One 16-bit sum covers 48 features: the first two of every four in a segment, or the other two.
   `round_row` keeps their length below 177 before rounding, and so below 181 after it. By
   Cauchy-Schwarz the true sum is then less than 2^15 in size, so step 2 gives it exactly.
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY, fabsf, sqrtf
from libc.stdint cimport int8_t, int32_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from hclust_fast._core.base.types cimport intp, prefetch, round_up
from hclust_fast._core.simd.dispatch cimport FilterKernels
from hclust_fast._core.simd.filter_layout cimport (
    BAND, FEW, LINE, PAD, PANEL, Centre, FilterTask, Rounding, pack_panel, widest,
)

cdef extern from "intrinsics.h" nogil:
    enum: MULTIPLIES_BYTES
    enum: MULTIPLIES_SHORTS
    enum: TAKES_UNSIGNED
    enum: HAS_SHORT_SUMS
    enum: VECTOR_LANES
    enum: ROW_VECTORS
    ctypedef struct Floats:
        pass
    ctypedef struct Ints:
        pass
    ctypedef struct Words:
        pass
    float multiply_add_float(float a, float b, float c)
    Floats load_floats(const float* address)
    Floats splat_float(float value)
    Floats add_float_products(Floats sums, Floats a, Floats b)
    Floats as_floats(Ints ints)
    void store_floats(float* address, Floats floats)
    Ints load_ints(const void* address)
    Ints splat_int(int32_t value)
    Ints add_ints(Ints a, Ints b)
    Ints add_short_products(Ints sums, Ints a, Ints b)
    Ints as_ints(Words words)
    Ints widened(Words sums)
    void store_ints(void* address, Ints ints)
    Words as_words(Ints ints)
    Words add_byte_products(Words sums, Ints unsigned_bytes, Ints signed_bytes)

ctypedef fused Sums:  # of the products of floats, of int16 and of bytes
    Floats
    Ints
    Words

cdef enum:
    LANES = 16  # of a sum along the features; the same on every SIMD level
    PART = VECTOR_LANES * ROW_VECTORS  # the columns of a panel whose sums fit the registers
    LARGEST = 90
    LONGEST = 177
    SEGMENT = 24  # words of four bytes


cdef inline void _add_products(
    Sums* sums, const float** rows, const float* panel, intp start, intp count
) noexcept nogil:
    """Of BAND rows, from their word `start` on, with one part of a panel."""
    cdef const float* column
    cdef const float* word
    cdef intp k, r, v, t
    for k in range(max(count, 1)):  # or the sums would pass through memory
        for r in range(BAND):
            for v in range(ROW_VECTORS):
                t, word = r * ROW_VECTORS + v, rows[r] + start + k
                column = panel + k * PANEL + v * VECTOR_LANES
                if Sums is Floats:
                    sums[t] = add_float_products(sums[t], splat_float(word[0]), load_floats(column))
                elif Sums is Ints:
                    sums[t] = add_short_products(sums[t], _splat_word(word), load_ints(column))
                else:
                    sums[t] = add_byte_products(sums[t], _splat_word(word), load_ints(column))


cdef inline Ints _splat_word(const float* word) noexcept nogil:
    return splat_int((<const int32_t*> word)[0])


cdef inline void _multiply(
    Sums zero, const float** rows, const float* panel, intp words, float* out
) noexcept nogil:
    cdef Sums sums[BAND * ROW_VECTORS]
    cdef float* place
    cdef intp part, r, v
    for part in range(PANEL // PART):
        for r in range(BAND):
            for v in range(ROW_VECTORS):
                sums[r * ROW_VECTORS + v] = zero
        _add_products(&sums[0], rows, panel + part * PART, 0, words)
        for r in range(BAND):
            for v in range(ROW_VECTORS):
                place = out + r * PANEL + part * PART + v * VECTOR_LANES
                if Sums is Floats:
                    store_floats(place, sums[r * ROW_VECTORS + v])
                elif Sums is Ints:
                    store_floats(place, as_floats(sums[r * ROW_VECTORS + v]))


cdef void multiply(const float** rows, const float* panel, intp words, float* out) noexcept nogil:
    """The products of BAND rows with the PANEL columns of a panel."""
    _multiply(splat_float(0), rows, panel, words, out)


cdef void multiply_shorts(
    const float** rows, const float* panel, intp words, float* out
) noexcept nogil:
    """The same where each word holds two int16."""
    _multiply(splat_int(0), rows, panel, words, out)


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


cdef inline intp _segment(intp words) noexcept nogil:
    return SEGMENT if HAS_SHORT_SUMS else words


cdef inline Ints _bias() noexcept nogil:
    return splat_int(0x01010101 * LARGEST * TAKES_UNSIGNED)


cdef inline void _multiply_segment(
    const float** rows, const float* panel, intp start, intp count, float* dots
) noexcept nogil:
    """Add the products of `count` words of bytes to `dots`."""
    cdef Words sums[BAND * ROW_VECTORS]
    cdef Ints total
    cdef float* out
    cdef intp r, v
    for r in range(BAND):
        for v in range(ROW_VECTORS):
            sums[r * ROW_VECTORS + v] = as_words(load_ints(panel + v * VECTOR_LANES))
    _add_products(&sums[0], rows, panel + PANEL, start, count)
    for r in range(BAND):
        for v in range(ROW_VECTORS):
            out, total = dots + r * PANEL + v * VECTOR_LANES, widened(sums[r * ROW_VECTORS + v])
            store_ints(out, add_ints(total, load_ints(out)) if start else total)


cdef inline void _multiply_bytes(FilterTask* task, intp i) noexcept nogil:
    """The exact products of a band's whole numbers with the panel's."""
    cdef const float* rows[BAND]
    cdef const float* panel
    cdef float* dots
    cdef intp words = task.features, part, r, start
    for r in range(BAND):
        rows[r] = task.rows[i + r]
    for part in range(round_up(task.columns, PART) // PART):
        panel, dots, start = task.panel + part * PART, task.dots + part * PART, _segment(words)
        _multiply_segment(rows, panel, 0, min(start, words), dots)
        while start < words:
            panel += (SEGMENT + 1) * PANEL
            _multiply_segment(rows, panel, start, min(words - start, <intp> SEGMENT), dots)
            start += SEGMENT


cdef int32_t dot_bytes(const float* a, const float* b, intp words) noexcept nogil:
    """Of two rounded rows."""
    cdef int8_t numbers[4 * VECTOR_LANES]
    cdef int32_t lanes[2][VECTOR_LANES]
    cdef Ints products = splat_int(0), biases = products, column
    cdef Words zero = as_words(products)
    cdef intp t, lane
    cdef int32_t total = 0
    for t in range(round_up(words, VECTOR_LANES) // VECTOR_LANES):
        for lane in range(4 * VECTOR_LANES):
            numbers[lane] = (<uint8_t*> b)[4 * VECTOR_LANES * t + lane] - LARGEST * TAKES_UNSIGNED
        column = load_ints(numbers)
        biases = add_ints(biases, widened(add_byte_products(zero, _bias(), column)))
        products = add_ints(
            products, widened(add_byte_products(zero, load_ints(a + VECTOR_LANES * t), column))
        )
    store_ints(lanes[0], products)
    store_ints(lanes[1], biases)
    for lane in range(VECTOR_LANES):
        total += lanes[0][lane] - lanes[1][lane]
    return total


cdef inline float _product(const FilterTask* task, intp r, intp lane) noexcept nogil:
    return <float> (<int32_t*> task.dots)[r * PANEL + lane]


cdef inline float _excess(
    bint is_integer, const FilterTask* task, intp i, intp r, intp lane
) noexcept nogil:
    """Negative if the pair passes."""
    cdef intp j = task.first_column + lane
    cdef float dot = _product(task, r, lane) if is_integer else task.dots[r * PANEL + lane]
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
                _product(task, r, lane) * task.steps[i + r], 2 * task.steps[j], -task.terms[i + r],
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


cdef void pack_bytes(const float** rows, intp count, intp words, float* panel) noexcept nogil:
    """Like `pack_panel`, and with step 2."""
    cdef const float* parts[PANEL]
    cdef int8_t negated[4 * PANEL]
    cdef int8_t* numbers
    cdef float* out
    cdef intp start = 0, length, k, lane, v
    while start < words:
        length = min(words - start, _segment(words))
        for lane in range(count):
            parts[lane] = rows[lane] + start
        pack_panel(parts, count, length, panel + PANEL)
        memset(panel, 0, PANEL * sizeof(float))
        for k in range(length * TAKES_UNSIGNED):
            numbers = <int8_t*> (panel + (k + 1) * PANEL)
            for lane in range(4 * PANEL):
                numbers[lane] -= LARGEST
                negated[lane] = -numbers[lane]
            for v in range(PANEL // VECTOR_LANES):
                out = panel + v * VECTOR_LANES
                store_ints(out, as_ints(add_byte_products(
                    as_words(load_ints(out)), _bias(), load_ints(negated + 4 * v * VECTOR_LANES)
                )))
        start, panel = start + length, panel + (length + 1) * PANEL


cdef inline float _step(const float* row, intp blocks) noexcept nogil:
    """The finest that steps 1 and 3 allow."""
    cdef float highest[LANES]
    cdef float squares[LANES]
    cdef float halves[4]
    cdef float largest = 0, longest = 0, value
    cdef intp each = 4 * SEGMENT // LANES, segment, block, lane
    for lane in range(LANES):
        highest[lane] = 0
    for segment in range(round_up(blocks, each) // each):
        for lane in range(LANES):
            squares[lane] = 0
        for block in range(segment * each, min(segment * each + each, blocks)):
            for lane in range(LANES):
                value = row[block * LANES + lane]
                highest[lane] = max(highest[lane], fabsf(value))
                squares[lane] += value * value
        for lane in range(4):
            halves[lane] = (squares[lane] + squares[4 + lane]) + (
                squares[8 + lane] + squares[12 + lane]
            )
        longest = max(longest, max(halves[0] + halves[1], halves[2] + halves[3]))
    for lane in range(LANES):
        largest = max(largest, highest[lane])
    if largest <= 1e-15:  # such a row rounds to zero, so that no product of steps underflows
        return 0
    return max(largest / <float> LARGEST, sqrtf(longest) / <float> LONGEST)


cdef Rounding round_row(const float* row, intp features, float* rounded) noexcept nogil:
    """Round a padded row to whole multiples of one step, and measure what that took from it."""
    cdef double lengths[LANES]
    cdef double residuals[LANES]
    cdef int8_t* out = <int8_t*> rounded
    cdef intp padded = round_up(features, PAD), block, lane, k
    cdef float step = _step(row, padded // LANES), inverse = 1 / step if step else 0, value
    cdef double difference
    cdef int32_t squares = 0
    for lane in range(LANES):
        lengths[lane] = residuals[lane] = 0
    memset(out + padded, 0, round_up(features, LINE) - padded)
    for k in range(padded):
        value = row[k] * inverse
        out[k] = <int8_t> <int32_t> (value + (<float> 0.5 if value > 0 else <float> -0.5))
    for k in range(padded):
        squares += out[k] * out[k]
    for block in range(padded // LANES):
        for lane in range(LANES):
            k = block * LANES + lane
            difference = row[k] - <double> step * out[k]
            lengths[lane] += <double> row[k] * row[k]
            residuals[lane] += difference * difference
    for k in range(round_up(features, LINE)):
        out[k] += LARGEST * TAKES_UNSIGNED
    return Rounding(step, _add_up(lengths), <double> step * step * squares, _add_up(residuals))


cdef inline double _add_up(const double* sums) noexcept nogil:
    cdef double quarters[4]
    cdef intp lane
    for lane in range(4):
        quarters[lane] = (sums[lane] + sums[4 + lane]) + (sums[8 + lane] + sums[12 + lane])
    return (quarters[0] + quarters[1]) + (quarters[2] + quarters[3])


cdef double narrow(
    Centre centre, const double* middle, double scale, float* out, intp features
) noexcept nogil:
    """Write a centre as a clamped and padded float32 row, and give that row's squared length."""
    cdef double sums[LANES]
    cdef double value
    cdef intp k, block, lane
    for k in range(features):
        value = ((centre.anchor[k] - middle[k]) + centre.offset[k]) * scale
        out[k] = <float> min(max(value, -widest()), widest())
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
    multiply_shorts=multiply_shorts, has_shorts=MULTIPLIES_SHORTS, has_bytes=MULTIPLIES_BYTES,
    round_row=round_row, pack_bytes=pack_bytes, dot_bytes=dot_bytes,
    squared_distance=squared_distance, move_towards=move_towards,
)
table = PyCapsule_New(&kernels, "FilterKernels", NULL)
