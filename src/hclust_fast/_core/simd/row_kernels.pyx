"""Vector kernels over one row of distances, compiled once per SIMD level.

A running minimum is kept in independent lanes, because one chain of comparisons would wait on
itself. A row's last block overlaps the one before it, which avoids a scalar tail.
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t, uint64_t

from hclust_fast._core.base.types cimport (
    Neighbour, from_bits, intp, lowest_one, neighbour, nobody, prefetch, to_bits,
)
from hclust_fast._core.formulas.linkages cimport (
    Linkage, Pooling, after_merge, is_geometric, pair_term, pool, pooled_distance, pooling_of,
)
from hclust_fast._core.simd.dispatch cimport ROWS_AT_ONCE, PooledRow, RowKernels

cdef extern from "intrinsics.h":
    enum: COMPARES_VECTORS
    enum: HAS_INTEGER_MIN
    enum: LANES "FOUR_VECTORS"

cdef enum:
    BINS = 32  # lanes whose number affects the result, so the same on every SIMD level
    BLOCK = 32  # a multiple of LANES on every SIMD level
    SHORT = 128
    WORD = 64

cdef uint64_t[WORD] BIT
BIT[:] = [2 ** lane for lane in list(range(WORD))]


cdef inline int64_t _key(const double* row, const intp* born, intp after, intp i) noexcept nogil:
    """Entries born before `after` become negative and keep their order; the rest are -1 or more."""
    return (to_bits(row[i]) & INT64_MAX) | ((born[i] - after) & INT64_MIN)


cdef inline intp _nearest_in_short(
    const double* row, const intp* born, intp after, intp count
) noexcept nogil:
    """With the index in the key's last bits, no minimum has to wait for another.

    Gives -1 if those bits would have mattered.
    """
    cdef int64_t key, best = -1, packed = -1
    cdef intp i
    for i in range(count):
        key = _key(row, born, after, i)
        best, packed = min(key, best), min(key & -SHORT | i, packed)
    i = packed & (SHORT - 1)
    return i if best < -1 and _key(row, born, after, i) == best else -1


cdef inline void _lowest_keys(
    const double* row, const intp* born, intp after, intp count, int64_t* lowest, int64_t* starts
) noexcept nogil:
    """Each lane's least key, and the start of the first block that has it."""
    cdef int64_t key
    cdef intp lane, start, block
    for lane in range(LANES):
        lowest[lane], starts[lane] = -1, 0
    for block in range((count + LANES - 1) // LANES):
        start = min(block * LANES, count - LANES)
        for lane in range(LANES):
            key = _key(row, born, after, start + lane)
            starts[lane] = start if key < lowest[lane] else starts[lane]
            lowest[lane] = min(key, lowest[lane])


cdef inline void _lowest_doubles(
    const double* row, const intp* born, intp after, intp count, int64_t* lowest, int64_t* starts
) noexcept nogil:
    """The same for finite entries, where only doubles have a minimum. Blocks are longer here."""
    cdef double[LANES] least, here
    cdef int64_t bits
    cdef intp i, lane, start, block, part
    for lane in range(LANES):
        least[lane], starts[lane] = INFINITY, 0
    for block in range(max((count + BLOCK - 1) // BLOCK, 1)):
        start = min(block * BLOCK, count - BLOCK)
        for lane in range(LANES):
            here[lane] = least[lane]
        for part in range(BLOCK // LANES):
            for lane in range(LANES):
                i = start + part * LANES + lane
                bits = to_bits(row[i]) | -<int64_t> (born[i] >= after)  # a NaN is passed over
                here[lane] = min(here[lane], from_bits(bits))
        for lane in range(LANES):
            starts[lane] = start if here[lane] < least[lane] else starts[lane]
            least[lane] = here[lane]
    for lane in range(LANES):
        lowest[lane] = to_bits(least[lane]) | (INT64_MIN if least[lane] < INFINITY else -1)


cdef Neighbour nearest(const double* row, const intp* born, intp after, intp count) noexcept nogil:
    """The first smallest entry among those with `born` below `after`."""
    cdef int64_t[LANES] lowest, starts
    cdef int64_t key, best = -1, where = INT64_MAX
    cdef intp i, lane
    if HAS_INTEGER_MIN and count <= SHORT:
        i = _nearest_in_short(row, born, after, count)
        if i >= 0:
            return neighbour(row[i], i)
    if COMPARES_VECTORS and count >= BLOCK:
        if HAS_INTEGER_MIN:
            _lowest_keys(row, born, after, count, lowest, starts)
        else:
            _lowest_doubles(row, born, after, count, lowest, starts)
        for lane in range(LANES):
            best = min(lowest[lane], best)
        for lane in range(LANES):
            where = min((starts[lane] + lane) | ((best - lowest[lane]) >> 63 & INT64_MAX), where)
        while not HAS_INTEGER_MIN and best != -1 and _key(row, born, after, where) != best:
            where += 1
    if best == -1:  # a short row, or one without a finite entry
        for i in range(count):
            key = _key(row, born, after, i)
            if key < best:
                where, best = i, key
    return nobody() if best == -1 else neighbour(from_bits(best & INT64_MAX), where)


cdef inline void _merge_rows(
    Linkage linkage, const double* a, double* b, const double* sizes, intp count,
    double between, double size_a, double size_b, double parameter,
) noexcept nogil:
    cdef intp i
    for i in range(count):
        b[i] = after_merge(linkage, a[i], b[i], between, size_a, size_b, sizes[i], parameter)


cdef void merge_rows(
    Linkage linkage, const double* a, double* b, const double* sizes, intp count,
    double between, double size_a, double size_b, double parameter,
) noexcept nogil:
    """Turn row `b` into the row of the union of two clusters.

    A constant code selects its formula at compile time, so that the loop vectorises.
    """
    if linkage == Linkage.SINGLE:
        _merge_rows(Linkage.SINGLE, a, b, sizes, count, between, size_a, size_b, parameter)
    elif linkage == Linkage.COMPLETE:
        _merge_rows(Linkage.COMPLETE, a, b, sizes, count, between, size_a, size_b, parameter)
    elif linkage == Linkage.AVERAGE:
        _merge_rows(Linkage.AVERAGE, a, b, sizes, count, between, size_a, size_b, parameter)
    elif linkage == Linkage.WEIGHTED:
        _merge_rows(Linkage.WEIGHTED, a, b, sizes, count, between, size_a, size_b, parameter)
    elif linkage == Linkage.WARD:
        _merge_rows(Linkage.WARD, a, b, sizes, count, between, size_a, size_b, parameter)
    elif linkage == Linkage.CENTROID:
        _merge_rows(Linkage.CENTROID, a, b, sizes, count, between, size_a, size_b, parameter)
    elif linkage == Linkage.MEDIAN:
        _merge_rows(Linkage.MEDIAN, a, b, sizes, count, between, size_a, size_b, parameter)
    elif linkage == Linkage.WARD_D:
        _merge_rows(Linkage.WARD_D, a, b, sizes, count, between, size_a, size_b, parameter)
    elif linkage == Linkage.FLEXIBLE:
        _merge_rows(Linkage.FLEXIBLE, a, b, sizes, count, between, size_a, size_b, parameter)
    else:  # right for any linkage, but slower
        _merge_rows(linkage, a, b, sizes, count, between, size_a, size_b, parameter)


cdef inline uint64_t _sign_if_outside(double value, double smallest, double largest) noexcept nogil:
    """Only the sign bit counts: subtractions are cheaper than 64-bit comparisons."""
    cdef uint64_t bits = to_bits(value)
    return bits | (to_bits(largest) - bits) | ((bits - to_bits(smallest)) & -bits)


cdef bint is_within(
    const double* row, intp count, double smallest, double largest, bint allow_infinity
) noexcept nogil:
    """Whether every entry is +0, from `smallest` to `largest`, or an allowed infinity."""
    cdef uint64_t signs = 0
    cdef intp i
    for i in range(count):
        signs |= _sign_if_outside(row[i], smallest, largest)
    if signs >> 63 and allow_infinity:
        signs = 0
        for i in range(count):
            signs |= _sign_if_outside(0.0 if row[i] == INFINITY else row[i], smallest, largest)
    return not signs >> 63


cdef double lower(double* best, const double* row, intp count) noexcept nogil:
    """Lower each of `best` that is not NaN to the row's entry, and give the least of them.

    `count` is a multiple of LANES.
    """
    cdef double least[LANES]
    cdef double lowered[LANES]  # stored apart, or the minima would pass through memory
    cdef intp block, lane
    for lane in range(LANES):
        least[lane] = INFINITY
    for block in range(max(count // LANES, 1)):
        for lane in range(LANES):
            lowered[lane] = min(best[block * LANES + lane], row[block * LANES + lane])
        for lane in range(LANES):
            best[block * LANES + lane], least[lane] = lowered[lane], min(least[lane], lowered[lane])
    cdef int64_t bits = INT64_MAX
    for lane in range(LANES):
        bits = min(bits, to_bits(least[lane]))
    return from_bits(bits)


cdef intp first_up_to(const double* row, double limit) noexcept nogil:
    """There must be such an entry, in a row of whole blocks of LANES."""
    cdef intp start = 0, lane
    cdef uint64_t hits = 0
    while not hits:
        for lane in range(LANES):
            hits |= BIT[lane] & -<uint64_t> (row[start + lane] <= limit)
        start += LANES
    return start - LANES + lowest_one(hits)


cdef void widen(const float* source, double* target, intp count) noexcept nogil:
    cdef intp i
    for i in range(count):
        target[i] = source[i]


cdef void copy_row(const double* source, double* target, intp count, bint squared) noexcept nogil:
    cdef intp i
    for i in range(count):
        target[i] = source[i] * source[i] if squared else source[i]


cdef void keep_three_smallest(
    const double* row, int64_t* first, int64_t* second, int64_t* third, intp count
) noexcept nogil:
    """Fold a row into the bits of each column's three smallest entries."""
    cdef int64_t bits, one, two
    cdef intp i
    for i in range(count):
        bits, one, two = to_bits(row[i]), first[i], second[i]
        first[i] = min(one, bits)
        second[i] = min(two, max(one, bits))
        third[i] = min(third[i], max(two, bits))


cdef Neighbour nearest_and_radius(
    const double* row, intp count, intp rank, double* radius
) noexcept nogil:
    """A smallest entry, and in `radius` a value that about `rank` entries lie below."""
    cdef int64_t[BINS] lowest, below
    cdef int64_t bits, bound = 0
    cdef intp i, lane, block, winner = 0
    if count == 0:
        radius[0] = INFINITY
        return nobody()
    for lane in range(BINS):
        lowest[lane] = INT64_MAX
        below[lane] = 0
    for block in range(count // BINS):
        for lane in range(BINS):
            lowest[lane] = min(to_bits(row[block * BINS + lane]), lowest[lane])
    for lane in range(count % BINS):
        lowest[lane] = min(to_bits(row[count - count % BINS + lane]), lowest[lane])
    for i in range(BINS):
        bits = lowest[i]
        winner = i if bits < lowest[winner] else winner
        for lane in range(BINS):
            below[lane] += bits < lowest[lane]
    for lane in range(BINS):
        bound = max(lowest[lane] if below[lane] <= rank else 0, bound)
    radius[0] = from_bits(min(bound, to_bits(INFINITY)))
    i = winner
    while i + BINS < count and to_bits(row[i]) != lowest[winner]:
        i += BINS
    return neighbour(row[i], i)


cdef inline intp _find_close(
    bint checks, const double* row, const double* radii, double radius, intp count, intp* found,
    double smallest, double largest,
) noexcept nogil:
    cdef uint64_t signs[8]
    cdef intp i, lane, start, block, total = 0
    cdef uint64_t hits, sign = 0
    for lane in range(8):
        signs[lane] = 0
    for block in range(count // WORD):
        start, hits = block * WORD, 0
        # This row is in cache by now, so start on the one that follows it in memory.
        for i in range(WORD // 8):
            prefetch(row + count + start + 8 * i)
            for lane in range(8):
                signs[lane] |= _sign_if_outside(row[start + 8 * i + lane], smallest, largest)
        for lane in range(WORD):
            hits |= BIT[lane] & -<uint64_t> (row[start + lane] < max(radii[start + lane], radius))
        while hits:
            found[total] = start + lowest_one(hits)
            total += 1
            hits &= hits - 1
    for lane in range(8):
        sign |= signs[lane]
    for i in range(count - count % WORD, count):
        found[total] = i
        total += row[i] < max(radii[i], radius)
        sign |= _sign_if_outside(row[i], smallest, largest)
    return ~total if checks and sign >> 63 else total


cdef intp find_close(
    const double* row, const double* radii, double radius, intp count, intp* found
) noexcept nogil:
    """List the entries that lie below `radius` or below their own entry of `radii`."""
    return _find_close(False, row, radii, radius, count, found, 0, 0)


cdef intp find_and_check(
    const double* row, const double* radii, double radius, intp count, intp* found,
    double smallest, double largest,
) noexcept nogil:
    """The same, but gives ~number if an entry is not in that range.

    Checking here is free, because the loop waits for memory.
    """
    return _find_close(True, row, radii, radius, count, found, smallest, largest)


cdef inline void _pool_rows(
    Linkage linkage, intp height, double* pooled, const PooledRow* rows,
    const double* inverse_sizes, intp start, intp stop,
) noexcept nogil:
    cdef PooledRow own[ROWS_AT_ONCE]
    cdef double value
    cdef intp i, r
    for r in range(height):
        own[r] = rows[r]
    for i in range(start, stop):
        value = pooled[i]
        for r in range(height):
            value = pool(
                linkage, value,
                pair_term(linkage, own[r].entries[i], own[r].inverse_size + inverse_sizes[i]),
                own[r].share,
            )
        pooled[i] = value


cdef inline void _pool_some(
    Linkage linkage, intp height, double* pooled, const PooledRow* rows,
    const double* inverse_sizes, intp start, intp stop,
) noexcept nogil:
    if height == 1:
        _pool_rows(linkage, 1, pooled, rows, inverse_sizes, start, stop)
    elif height == 2:
        _pool_rows(linkage, 2, pooled, rows, inverse_sizes, start, stop)
    elif height == 3:
        _pool_rows(linkage, 3, pooled, rows, inverse_sizes, start, stop)
    else:
        _pool_rows(linkage, 4, pooled, rows, inverse_sizes, start, stop)


cdef void pool_rows(
    Linkage linkage, intp height, double* pooled, const PooledRow* rows,
    const double* inverse_sizes, intp start, intp stop,
) noexcept nogil:
    """Pool some members' terms into their group's. Four rows stream twice as fast as one.

    One constant code stands for all linkages that pool alike, so that the loop vectorises.
    """
    if pooling_of(linkage) == Pooling.MINIMUM:
        _pool_some(Linkage.SINGLE, height, pooled, rows, inverse_sizes, start, stop)
    elif pooling_of(linkage) == Pooling.MAXIMUM:
        _pool_some(Linkage.COMPLETE, height, pooled, rows, inverse_sizes, start, stop)
    elif is_geometric(linkage):
        _pool_some(Linkage.WARD, height, pooled, rows, inverse_sizes, start, stop)
    elif pooling_of(linkage) == Pooling.MEAN:
        _pool_some(Linkage.AVERAGE, height, pooled, rows, inverse_sizes, start, stop)


cdef void finish_pools(
    Linkage linkage, double* row, const double* sizes, const double* spreads, intp count
) noexcept nogil:
    """Turn the pooled terms from group 0 to groups 1, 2, ... into distances."""
    cdef double size = sizes[0], spread = spreads[0]
    cdef intp i
    if linkage == Linkage.WARD:
        for i in range(count):
            row[i] = pooled_distance(
                Linkage.WARD, row[i], spread + spreads[i + 1], size, sizes[i + 1]
            )
    elif is_geometric(linkage):
        for i in range(count):
            row[i] = pooled_distance(Linkage.CENTROID, row[i], spread + spreads[i + 1], 0, 0)


cdef RowKernels kernels = RowKernels(
    nearest=nearest, merge_rows=merge_rows, is_within=is_within, lower=lower,
    first_up_to=first_up_to, widen=widen, copy_row=copy_row,
    keep_three_smallest=keep_three_smallest, nearest_and_radius=nearest_and_radius,
    find_close=find_close, find_and_check=find_and_check, pool_rows=pool_rows,
    finish_pools=finish_pools,
)
table = PyCapsule_New(&kernels, "RowKernels", NULL)
