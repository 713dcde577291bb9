"""Squared distances of sparse rows, at the cost of the features that two rows share.

A row's implied entries are 0, or else the row is centred. For centred rows that are u and v plus
the fills a and b, the squared distance is |u - v|^2 - d (a - b)^2, and u and v are sparse.

Most of the products belong to a few common features, whose entries are kept as dense columns. Each
pair's products are still added in the order of the features.
"""

from libc.string cimport memset

from ..base.tournament cimport leaf_count
from ..base.types cimport prefetch
from ..formulas.linkages cimport Linkage
from ..formulas.metrics cimport cancels
from ..simd.dispatch cimport ROWS_AT_ONCE, PooledRow, metric_kernels, row_kernels
from .points cimport Stored, source_of

cdef enum:
    MOST_COLUMNS = 64
    COMMON = 8  # a column pays once one point in this many has the feature


cdef void reserve_postings(
    Postings* postings, Arena memory, Points points, intp start, intp stop, intp width
):
    """Room for the fullest chunk of `width` points from `start` to `stop`."""
    cdef intp most = 1, total = 0, j, source
    for j in range(start, stop):
        source = source_of(points, j)
        if (j - start) % width == 0:
            total = 0
        total += points.starts[source + 1] - points.starts[source]
        most = max(most, total)
    postings.mask = leaf_count(min(points.features, most)) - 1
    postings.entries = <Posting*> memory.reserve(most * sizeof(Posting))
    postings.starts = <intp*> memory.reserve((postings.mask + 2) * sizeof(intp))
    postings.lengths, postings.fills = memory.doubles(width, 0), memory.doubles(width, 0)
    postings.most_columns = min(most * COMMON // width, <intp> MOST_COLUMNS)
    postings.columns = <Column*> memory.reserve(postings.most_columns * sizeof(Column))
    cdef double* values = <double*> memory.reserve(postings.most_columns * width * sizeof(double))
    for j in range(postings.most_columns):
        postings.columns[j].values = values + j * width


cdef void index_chunk(
    Postings* postings, Points points, intp start, intp stop, double* buffer
) noexcept nogil:
    cdef intp* starts = postings.starts
    cdef intp mask = postings.mask, j, k, source, bucket
    cdef double value, length
    cdef Stored row
    memset(starts, 0, (mask + 2) * sizeof(intp))
    for j in range(start, stop):
        source = source_of(points, j)
        for k in range(points.starts[source], points.starts[source + 1]):
            starts[points.columns[k] & mask] += 1
    for bucket in range(mask + 1):
        starts[bucket + 1] += starts[bucket]
    postings.has_fills = False
    for j in range(stop - start):
        row, length = points.stored(start + j, buffer), 0
        for k in range(row.count):
            bucket, value = row.columns[k] & mask, row.values[k] - row.fill
            starts[bucket] -= 1
            postings.entries[starts[bucket]] = Posting(row.columns[k], j, value)
            length += value * value
        postings.lengths[j], postings.fills[j] = length, row.fill
        postings.has_fills |= row.fill != 0
    _spread_common_features(postings, stop - start)


cdef void _spread_common_features(Postings* postings, intp width) noexcept nogil:
    """Give a column to the middle entry's feature in each of the fullest buckets."""
    cdef const intp* starts = postings.starts
    cdef Column* column = postings.columns
    cdef intp least = width // COMMON + 2, count, bucket, t
    cdef Posting entry
    while True:
        count = 0
        for bucket in range(postings.mask + 1):
            count += starts[bucket + 1] - starts[bucket] >= least
        if count <= postings.most_columns:
            break
        least += least // 2
    for bucket in range(postings.mask + 1 if count else 0):
        if starts[bucket + 1] - starts[bucket] < least:
            continue
        column.feature = postings.entries[(starts[bucket] + starts[bucket + 1]) // 2].feature
        column.rest = starts[bucket + 1]
        memset(column.values, 0, width * sizeof(double))
        for t in range(starts[bucket + 1] - 1, starts[bucket] - 1, -1):
            entry = postings.entries[t]
            if entry.feature == column.feature:
                column.values[entry.point] = entry.value
            else:
                column.rest -= 1
                postings.entries[column.rest] = entry
        postings.entries[starts[bucket]].point = ~(column - postings.columns)
        column += 1


cdef void squares_to_chunk(
    const Postings* postings, Points points, intp i, intp start, intp first, intp stop,
    double* out, double* buffers,
) noexcept nogil:
    """Set `out[j - start]` for the chunk's points j from `first` on."""
    cdef Stored row = points.stored(i, buffers)
    cdef const Posting* entry
    cdef const Posting* end
    cdef const Column* column
    cdef PooledRow waiting[ROWS_AT_ONCE]
    cdef double value, length = 0
    cdef intp k, j, bucket, count = 0
    first, stop = first - start, stop - start
    memset(out, 0, stop * sizeof(double))
    for k in range(row.count):  # so that the cache misses overlap
        prefetch(postings.entries + postings.starts[row.columns[k] & postings.mask])
    for k in range(row.count):
        bucket, value = row.columns[k] & postings.mask, row.values[k] - row.fill
        length += value * value
        entry = postings.entries + postings.starts[bucket]
        end = postings.entries + postings.starts[bucket + 1]
        if entry < end and entry.point < 0:
            column = postings.columns + ~entry.point
            entry = postings.entries + column.rest
            if column.feature == row.columns[k]:
                waiting[count], count, entry = PooledRow(column.values, 0, value), count + 1, end
        if count == ROWS_AT_ONCE or (count and (entry < end or k == row.count - 1)):
            row_kernels.pool_rows(Linkage.AVERAGE, count, out, waiting, out, first, stop)
            count = 0
        while entry < end:
            out[entry.point] += value * entry.value * (entry.feature == row.columns[k])
            entry += 1
    if metric_kernels.products_to_squares(
        out + first, length, postings.lengths + first, stop - first
    ) and not (postings.has_fills or row.fill):
        return
    for j in range(first, stop):
        out[j] = _square(
            points, i, start + j, length + postings.lengths[j], out[j],
            row.fill - postings.fills[j], buffers,
        )


cdef void scatter(
    Points points, intp i, bint is_set, double* spread, double* buffer
) noexcept nogil:
    """Set or clear row i in d zeros, which its squared length and its fill then follow."""
    cdef Stored row = points.stored(i, buffer)
    cdef double length = 0
    cdef intp k
    for k in range(row.count):
        spread[row.columns[k]] = row.values[k] - row.fill if is_set else 0
        length += spread[row.columns[k]] * spread[row.columns[k]]
    spread[points.features], spread[points.features + 1] = length, row.fill


cdef double square_to_scattered(
    Points points, intp i, const double* spread, intp j, double* buffers
) noexcept nogil:
    cdef Stored row = points.stored(j, buffers)
    cdef double product = 0, length = 0, value
    cdef intp k, d = points.features
    for k in range(row.count):
        value = row.values[k] - row.fill
        product, length = product + value * spread[row.columns[k]], length + value * value
    length += spread[d]
    return _square(points, i, j, length, length - 2 * product, spread[d + 1] - row.fill, buffers)


cdef inline double _square(
    Points points, intp i, intp j, double lengths, double square, double fills, double* buffers
) noexcept nogil:
    """From `square`, the squared distance of the rows less their fills."""
    square -= points.features * fills * fills
    return _squared_distance(points, i, j, buffers) if cancels(square, lengths) else square


cdef double _squared_distance(Points points, intp i, intp j, double* buffers) noexcept nogil:
    """From differences. `buffers` holds two rows."""
    cdef Stored a = points.stored(i, buffers), b = points.stored(j, buffers + points.features)
    cdef intp d = points.features, s = 0, t = 0, implied = d, in_a, in_b
    cdef double difference, total = 0
    while s < a.count or t < b.count:
        in_a, in_b = a.columns[s] if s < a.count else d, b.columns[t] if t < b.count else d
        difference = a.values[s] if in_a <= in_b else a.fill
        difference -= b.values[t] if in_b <= in_a else b.fill
        total += difference * difference
        s, t, implied = s + (in_a <= in_b), t + (in_b <= in_a), implied - 1
    return total + implied * (a.fill - b.fill) * (a.fill - b.fill)
