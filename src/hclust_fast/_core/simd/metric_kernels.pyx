"""Vector kernels for distances, compiled once per SIMD level.

In a tile, a vector runs across points: a panel holds a few points feature by feature. Each pair's
terms are thus added in feature order, and every SIMD level gives the same sums.
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.float cimport DBL_MAX, FLT_MAX
from libc.math cimport INFINITY, fabs
from libc.stdint cimport INT64_MAX, int64_t, int8_t, uint16_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memcpy

from hclust_fast._core.base.types cimport count_ones, from_bits, intp, to_bits
from hclust_fast._core.formulas.metrics cimport (
    STRIP, Adjustment, Finish, Formula, Kind, Term, add_term, adjusted, cancels, finished,
    is_inaccurate,
)
from hclust_fast._core.simd.dispatch cimport MetricKernels

cdef extern from "intrinsics.h" nogil:
    enum: PANEL_WIDTH
    enum: LOOKS_UP_ONES
    enum: VECTOR_LANES
    const double TWO_TO_52 "0x1p52"
    ctypedef struct Ints:
        pass
    Ints load_ints(const void* address)
    Ints splat_int(int value)
    void store_ints(void* address, Ints ints)
    Ints add_common_ones(Ints counts, uint64_t word, Ints words)
    Ints add_byte_sums(Ints sums, Ints counts)
    enum: TOGETHER "(32 / PANEL_WIDTH)"  # the sums of one narrow panel would wait for each other

cdef enum:
    LANES = 16  # of a sum along the features; the same on every SIMD level
    PANEL_VECTORS = 2 * PANEL_WIDTH // VECTOR_LANES
    WORDS_PER_BYTE = 31  # whose counts, of up to eight each, fit it


cdef inline void _tile(
    Term term, bint weighted, const Formula* formula, const double** rows, const double* panel,
    double* out,
) noexcept nogil:
    """Four rows against one panel, with all sums in registers."""
    cdef double[PANEL_WIDTH] first, second, third, fourth
    cdef double weight, b, a0, a1, a2, a3, start = INFINITY if term == Term.LEAST_SUM else 0
    cdef intp k, lane
    for lane in range(PANEL_WIDTH):
        first[lane] = second[lane] = third[lane] = fourth[lane] = start
    for k in range(max(formula.features, 1)):  # or the sums would pass through memory
        weight = formula.weights[k] if weighted else 1.0
        a0, a1, a2, a3 = rows[0][k], rows[1][k], rows[2][k], rows[3][k]
        for lane in range(PANEL_WIDTH):
            b = panel[k * PANEL_WIDTH + lane]
            first[lane] = add_term(term, first[lane], a0, b, weight, 0)
            second[lane] = add_term(term, second[lane], a1, b, weight, 0)
            third[lane] = add_term(term, third[lane], a2, b, weight, 0)
            fourth[lane] = add_term(term, fourth[lane], a3, b, weight, 0)
    for lane in range(PANEL_WIDTH):
        out[lane] = first[lane]
        out[STRIP + lane] = second[lane]
        out[2 * STRIP + lane] = third[lane]
        out[3 * STRIP + lane] = fourth[lane]


cdef inline double _row(
    Term term, intp together, bint lowers, const double* weights, const Formula* formula,
    const double* row, const double* panels, intp count, double* out,
) noexcept nogil:
    """One row against a multiple of `together` panels, which is 1 or 4.

    With `lowers` there is at least one, `out` is lowered to the sums, and its least is returned.
    """
    cdef double[PANEL_WIDTH] first, second, third, fourth, least
    cdef double weight, a, p = formula.p, start = INFINITY if term == Term.LEAST_SUM else 0
    cdef intp features = max(formula.features, 1), stride = features * PANEL_WIDTH, _, k, lane
    cdef int64_t bits = INT64_MAX
    cdef const double* b
    for lane in range(PANEL_WIDTH):
        least[lane] = INFINITY
    for _ in range(max(count // together, <intp> lowers)):
        for lane in range(PANEL_WIDTH):
            first[lane] = second[lane] = third[lane] = fourth[lane] = start
        for k in range(features):
            weight, a, b = weights[k] if weights else 1.0, row[k], panels + k * PANEL_WIDTH
            for lane in range(PANEL_WIDTH):
                first[lane] = add_term(term, first[lane], a, b[lane], weight, p)
                if together > 1:
                    second[lane] = add_term(term, second[lane], a, b[stride + lane], weight, p)
                    third[lane] = add_term(term, third[lane], a, b[2 * stride + lane], weight, p)
                    fourth[lane] = add_term(term, fourth[lane], a, b[3 * stride + lane], weight, p)
        _put(first, lowers, out, least)
        if together > 1:
            _put(second, lowers, out + PANEL_WIDTH, least)
            _put(third, lowers, out + 2 * PANEL_WIDTH, least)
            _put(fourth, lowers, out + 3 * PANEL_WIDTH, least)
        panels, out = panels + together * stride, out + together * PANEL_WIDTH
    if lowers:
        for lane in range(PANEL_WIDTH):
            bits = min(bits, to_bits(least[lane]))
    return from_bits(bits)


cdef inline void _put(const double* sums, bint lowers, double* out, double* least) noexcept nogil:
    cdef double value
    cdef intp lane
    for lane in range(PANEL_WIDTH):
        out[lane] = value = min(out[lane], sums[lane]) if lowers else sums[lane]
        if lowers:
            least[lane] = min(least[lane], value)


cdef double lower_to_sums(
    Term term, const Formula* formula, const double* row, const double* panels, intp count,
    double* best,
) noexcept nogil:
    """`sum_terms` and `lower` in one, for the three plain norms and a multiple of 32 points."""
    cdef intp n = count // PANEL_WIDTH
    if term == Term.SQUARED_DIFFERENCE:
        return _row(Term.SQUARED_DIFFERENCE, TOGETHER, True, NULL, formula, row, panels, n, best)
    if term == Term.DIFFERENCE:
        return _row(Term.DIFFERENCE, TOGETHER, True, NULL, formula, row, panels, n, best)
    return _row(Term.LARGEST_DIFFERENCE, TOGETHER, True, NULL, formula, row, panels, n, best)


cdef inline void _cheap_terms(
    Term term, const Formula* formula, const double** rows, intp height, const double* panels,
    intp count, double* out,
) noexcept nogil:
    cdef intp t, stride = formula.features * PANEL_WIDTH
    if height == 1:
        t = 0 if formula.weights else count - count % TOGETHER
        _row(term, TOGETHER, False, NULL, formula, rows[0], panels, t, out)
        panels, out = panels + t * stride, out + t * PANEL_WIDTH
        _row(term, 1, False, formula.weights, formula, rows[0], panels, count - t, out)
        return
    for t in range(count):
        if formula.weights:
            _tile(term, True, formula, rows, panels + t * stride, out + t * PANEL_WIDTH)
        else:
            _tile(term, False, formula, rows, panels + t * stride, out + t * PANEL_WIDTH)


cdef inline void _costly_terms(
    Term term, const Formula* formula, const double** rows, intp height, const double* panels,
    intp count, double* out,
) noexcept nogil:
    """One row at a time, which leaves the registers to the term."""
    cdef intp row
    for row in range(height):
        _row(term, 1, False, formula.weights, formula, rows[row], panels, count, out + row * STRIP)


cdef inline void _look_up_ones(
    intp words, const uint64_t* row, const double* panel, double* out
) noexcept nogil:
    """The bits that a row has in common with each point of a panel."""
    cdef Ints counts[PANEL_VECTORS]
    cdef Ints sums[PANEL_VECTORS]
    cdef int64_t totals[PANEL_WIDTH]
    cdef intp start = 0, k, v, lane, each = VECTOR_LANES // 2
    for v in range(PANEL_VECTORS):
        sums[v] = splat_int(0)
    while start < words:
        for v in range(PANEL_VECTORS):
            counts[v] = splat_int(0)
        for k in range(start, min(start + WORDS_PER_BYTE, words)):
            for v in range(PANEL_VECTORS):
                counts[v] = add_common_ones(
                    counts[v], row[k], load_ints(panel + k * PANEL_WIDTH + v * each)
                )
        for v in range(PANEL_VECTORS):
            sums[v] = add_byte_sums(sums[v], counts[v])
        start += WORDS_PER_BYTE
    for v in range(PANEL_VECTORS):
        store_ints(totals + v * each, sums[v])
    for lane in range(PANEL_WIDTH):  # AVX2 cannot convert 64-bit integers; 2^52 takes them whole
        out[lane] = from_bits(totals[lane] | to_bits(TWO_TO_52)) - TWO_TO_52


cdef inline void _bits_in_both(
    intp words, const double** rows, intp height, const double* panels, intp count, double* out
) noexcept nogil:
    cdef int64_t sums[PANEL_WIDTH]
    cdef const uint64_t* column
    cdef uint64_t a
    cdef intp row, t, k, lane
    for t in range(count):
        for row in range(height):
            if LOOKS_UP_ONES:
                _look_up_ones(
                    words, <uint64_t*> rows[row], panels + t * words * PANEL_WIDTH,
                    out + row * STRIP + t * PANEL_WIDTH,
                )
                continue
            for lane in range(PANEL_WIDTH):
                sums[lane] = 0
            for k in range(words):
                a = (<uint64_t*> rows[row])[k]
                column = <uint64_t*> panels + (t * words + k) * PANEL_WIDTH
                for lane in range(PANEL_WIDTH):
                    sums[lane] += count_ones(a & column[lane])
            for lane in range(PANEL_WIDTH):
                out[row * STRIP + t * PANEL_WIDTH + lane] = sums[lane]


cdef void sum_terms(
    Term term, const Formula* formula, const double** rows, intp height, const double* panels,
    intp count, double* out,
) noexcept nogil:
    """The sums for some rows against `count` panels. Rows of `out` are STRIP apart.

    There is one row, or else there are TILE_ROWS of which only the first `height` matter.
    """
    if term == Term.SQUARED_DIFFERENCE:
        _cheap_terms(Term.SQUARED_DIFFERENCE, formula, rows, height, panels, count, out)
    elif term == Term.DIFFERENCE:
        _cheap_terms(Term.DIFFERENCE, formula, rows, height, panels, count, out)
    elif term == Term.CUBED_DIFFERENCE:
        _cheap_terms(Term.CUBED_DIFFERENCE, formula, rows, height, panels, count, out)
    elif term == Term.LARGEST_DIFFERENCE:
        _cheap_terms(Term.LARGEST_DIFFERENCE, formula, rows, height, panels, count, out)
    elif term == Term.UNEQUAL:
        _cheap_terms(Term.UNEQUAL, formula, rows, height, panels, count, out)
    elif term == Term.SIZE_OF_SUM:
        _cheap_terms(Term.SIZE_OF_SUM, formula, rows, height, panels, count, out)
    elif term == Term.PRODUCT:
        _cheap_terms(Term.PRODUCT, formula, rows, height, panels, count, out)
    elif term == Term.KNOWN_SQUARED_DIFFERENCE:
        _cheap_terms(Term.KNOWN_SQUARED_DIFFERENCE, formula, rows, height, panels, count, out)
    elif term == Term.LEAST_SUM:
        _cheap_terms(Term.LEAST_SUM, formula, rows, height, panels, count, out)
    elif term == Term.KNOWN:
        _cheap_terms(Term.KNOWN, formula, rows, height, panels, count, out)
    elif term == Term.CAPPED_DIFFERENCE:
        _cheap_terms(Term.CAPPED_DIFFERENCE, formula, rows, height, panels, count, out)
    elif term == Term.COMPARABLE:
        _cheap_terms(Term.COMPARABLE, formula, rows, height, panels, count, out)
    elif term == Term.RELATIVE_DIFFERENCE:
        _costly_terms(Term.RELATIVE_DIFFERENCE, formula, rows, height, panels, count, out)
    elif term == Term.POWER_OF_DIFFERENCE:
        _costly_terms(Term.POWER_OF_DIFFERENCE, formula, rows, height, panels, count, out)
    elif term == Term.LIBM_POWER_OF_DIFFERENCE:
        _costly_terms(Term.LIBM_POWER_OF_DIFFERENCE, formula, rows, height, panels, count, out)
    elif term == Term.DIVERGENCE:
        _costly_terms(Term.DIVERGENCE, formula, rows, height, panels, count, out)
    elif term == Term.LIBM_DIVERGENCE:
        _costly_terms(Term.LIBM_DIVERGENCE, formula, rows, height, panels, count, out)
    else:
        _bits_in_both(formula.features, rows, height, panels, count, out)


cdef inline double _along_features(
    Term term, const Formula* formula, const double* weights, const double* a, const double* b
) noexcept nogil:
    cdef double sums[LANES]
    cdef double total = 0, p = formula.p
    cdef intp d = formula.features, block, k, lane
    if d >= LANES:
        for lane in range(LANES):
            sums[lane] = 0
        for block in range(d // LANES):
            for lane in range(LANES):
                k = block * LANES + lane
                sums[lane] = add_term(term, sums[lane], a[k], b[k], weights[k] if weights else 1, p)
        for k in range(LANES):
            total = max(total, sums[k]) if term == Term.LARGEST_DIFFERENCE else total + sums[k]
    for k in range(d - d % LANES, d):
        total = add_term(term, total, a[k], b[k], weights[k] if weights else 1, p)
    return total


cdef inline double _pair(
    Term term, const Formula* formula, const double* a, const double* b
) noexcept nogil:
    if formula.weights:
        return _along_features(term, formula, formula.weights, a, b)
    return _along_features(term, formula, NULL, a, b)


cdef double sum_pair(
    Term term, const Formula* formula, const double* a, const double* b
) noexcept nogil:
    """The sum for one pair. Here a vector runs along the features, so it rounds otherwise."""
    cdef intp k, both = 0
    if term == Term.SQUARED_DIFFERENCE:
        return _pair(Term.SQUARED_DIFFERENCE, formula, a, b)
    if term == Term.DIFFERENCE:
        return _pair(Term.DIFFERENCE, formula, a, b)
    if term == Term.LARGEST_DIFFERENCE:
        return _pair(Term.LARGEST_DIFFERENCE, formula, a, b)
    if term == Term.UNEQUAL:
        return _pair(Term.UNEQUAL, formula, a, b)
    if term == Term.PRODUCT:
        return _pair(Term.PRODUCT, formula, a, b)
    if term == Term.RELATIVE_DIFFERENCE:
        return _pair(Term.RELATIVE_DIFFERENCE, formula, a, b)
    if term == Term.POWER_OF_DIFFERENCE:
        return _pair(Term.POWER_OF_DIFFERENCE, formula, a, b)
    if term == Term.DIVERGENCE:
        return _pair(Term.DIVERGENCE, formula, a, b)
    if term != Term.BITS_IN_BOTH:
        return _along_features(term, formula, formula.weights, a, b)
    for k in range(formula.features):
        both += count_ones((<uint64_t*> a)[k] & (<uint64_t*> b)[k])
    return both


cdef bint products_to_squares(
    double* sums, double norm, const double* norms, intp count
) noexcept nogil:
    """Turn dot products and squared lengths into squared distances. False if any cancels."""
    cdef int64_t lost = 0
    cdef intp i
    for i in range(count):
        sums[i] = (norm + norms[i]) - 2 * sums[i]
        lost |= cancels(sums[i], norm + norms[i])
    return lost == 0


cdef inline void _finish(
    Finish kind, const Formula* formula, double* first, const double* second, double row_term,
    const double* column_terms, intp count,
) noexcept nogil:
    cdef double p = formula.p, total = formula.total, other
    cdef intp i
    for i in range(count):
        # Without a second sum, the count of features true in just one row follows from the rest.
        other = second[i] if second else row_term + column_terms[i] - 2 * first[i]
        first[i] = finished(kind, first[i], other, row_term, column_terms[i], p, total)


cdef void finish(
    Finish kind, const Formula* formula, double* first, const double* second, double row_term,
    const double* column_terms, intp count,
) noexcept nogil:
    """Turn one row's sums into distances, in `first`."""
    cdef intp i
    if kind == Finish.MEAN and formula.total == 2:  # without a division
        for i in range(count):
            first[i] *= 0.5
    elif kind == Finish.MEAN:
        _finish(Finish.MEAN, formula, first, second, row_term, column_terms, count)
    elif kind == Finish.ROOT:
        _finish(Finish.ROOT, formula, first, second, row_term, column_terms, count)
    elif kind == Finish.PTH_ROOT:
        _finish(Finish.PTH_ROOT, formula, first, second, row_term, column_terms, count)
    elif kind == Finish.ARC:
        _finish(Finish.ARC, formula, first, second, row_term, column_terms, count)
    elif kind == Finish.RATIO:
        _finish(Finish.RATIO, formula, first, second, row_term, column_terms, count)
    elif kind == Finish.ROOT_OF_RATIO:
        _finish(Finish.ROOT_OF_RATIO, formula, first, second, row_term, column_terms, count)
    elif kind == Finish.COSINE:
        _finish(Finish.COSINE, formula, first, second, row_term, column_terms, count)
    elif kind == Finish.TANIMOTO:
        _finish(Finish.TANIMOTO, formula, first, second, row_term, column_terms, count)
    elif kind == Finish.HAMMING:
        _finish(Finish.HAMMING, formula, first, second, row_term, column_terms, count)
    elif kind == Finish.DICE:
        _finish(Finish.DICE, formula, first, second, row_term, column_terms, count)
    elif kind == Finish.JACCARD:
        _finish(Finish.JACCARD, formula, first, second, row_term, column_terms, count)
    elif kind == Finish.ROGERS_TANIMOTO:
        _finish(Finish.ROGERS_TANIMOTO, formula, first, second, row_term, column_terms, count)
    elif kind == Finish.RUSSELL_RAO:
        _finish(Finish.RUSSELL_RAO, formula, first, second, row_term, column_terms, count)
    elif kind == Finish.SOKAL_SNEATH:
        _finish(Finish.SOKAL_SNEATH, formula, first, second, row_term, column_terms, count)
    elif kind == Finish.YULE:
        _finish(Finish.YULE, formula, first, second, row_term, column_terms, count)


cdef bint are_accurate(
    const double* values, double error_bound, const double* error_bounds, intp count
) noexcept nogil:
    cdef int64_t lost = 0
    cdef intp i
    for i in range(count):
        lost |= is_inaccurate(values[i], error_bound + error_bounds[i])
    return lost == 0


cdef bint store(const double* values, intp count, void* out, bint as_float32) noexcept nogil:
    """Copy distances out. False if any is not finite in the output's type."""
    cdef int64_t largest = to_bits(FLT_MAX if as_float32 else DBL_MAX), signs = 0
    cdef intp i
    for i in range(count):
        signs |= largest - to_bits(fabs(values[i]))
        if as_float32:
            (<float*> out)[i] = <float> values[i]
        else:
            (<double*> out)[i] = values[i]
    return signs >= 0


cdef inline double _number(Kind kind, const char* data, intp i) noexcept nogil:
    cdef uint64_t half
    cdef uint32_t bits
    cdef float single
    if kind == Kind.FLOAT64:
        return (<double*> data)[i]
    if kind == Kind.FLOAT32:
        return (<float*> data)[i]
    if kind == Kind.BYTE:
        return (<uint8_t*> data)[i]
    if kind == Kind.SIGNED_BYTE:
        return (<int8_t*> data)[i]
    if kind == Kind.TRUTH:
        return (<uint8_t*> data)[i] != 0
    if kind == Kind.BFLOAT16:  # the upper half of a float32
        bits = <uint32_t> (<uint16_t*> data)[i] << 16
        memcpy(&single, &bits, 4)
        return single
    # A finite half's bits, moved to a double's places, give its value over 2^1008.
    half = (<uint16_t*> data)[i]
    return from_bits((half & 0x8000) << 48 | (half & 0x7FFF) << 42) * from_bits(2031LL << 52)


cdef inline void _convert(
    Kind kind, const char* data, const Adjustment* adjustment, double* out, intp count
) noexcept nogil:
    cdef Adjustment by
    cdef intp i
    if adjustment:
        by = adjustment[0]
        for i in range(count):
            out[i] = adjusted(&by, _number(kind, data, i))
    else:
        for i in range(count):
            out[i] = _number(kind, data, i)


cdef void convert(
    Kind kind, const char* data, const Adjustment* adjustment, double* out, intp count
) noexcept nogil:
    if kind == Kind.FLOAT64:
        _convert(Kind.FLOAT64, data, adjustment, out, count)
    elif kind == Kind.FLOAT32:
        _convert(Kind.FLOAT32, data, adjustment, out, count)
    elif kind == Kind.FLOAT16:
        _convert(Kind.FLOAT16, data, adjustment, out, count)
    elif kind == Kind.BFLOAT16:
        _convert(Kind.BFLOAT16, data, adjustment, out, count)
    elif kind == Kind.BYTE:
        _convert(Kind.BYTE, data, adjustment, out, count)
    elif kind == Kind.SIGNED_BYTE:
        _convert(Kind.SIGNED_BYTE, data, adjustment, out, count)
    else:
        _convert(Kind.TRUTH, data, adjustment, out, count)


cdef void subtract(const double* row, const double* centre, double* out, intp count) noexcept nogil:
    cdef intp i
    for i in range(count):
        out[i] = row[i] - centre[i]


cdef void magnitudes(
    const double* values, intp count, double* smallest, double* largest
) noexcept nogil:
    """The smallest absolute value above zero, and the largest, which is NaN if any value is."""
    cdef int64_t bits, low = INT64_MAX, high = 0
    cdef intp i
    for i in range(count):
        bits = to_bits(values[i]) & INT64_MAX
        low = min((bits - 1) & INT64_MAX, low)
        high = max(bits, high)
    smallest[0], largest[0] = from_bits(low + 1) if high else 1.0, from_bits(high)


cdef MetricKernels kernels = MetricKernels(
    panel_width=PANEL_WIDTH, sum_terms=sum_terms, lower_to_sums=lower_to_sums,
    products_to_squares=products_to_squares, finish=finish, are_accurate=are_accurate, store=store,
    sum_pair=sum_pair, convert=convert, subtract=subtract, magnitudes=magnitudes,
)
table = PyCapsule_New(&kernels, "MetricKernels", NULL)
