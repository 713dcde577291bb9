"""Squared distances of sparse rows, at the cost of the features that two rows share.

A row's implied entries are 0, or else the row is centred. For centred rows that are u and v plus
the fills a and b, the squared distance is |u - v|^2 - d (a - b)^2, and u and v are sparse.
"""

from libc.string cimport memset

from ..base.tournament cimport leaf_count
from ..formulas.metrics cimport cancels
from .points cimport Stored, source_of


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
    for j in range(stop - start):
        row, length = points.stored(start + j, buffer), 0
        for k in range(row.count):
            bucket, value = row.columns[k] & mask, row.values[k] - row.fill
            starts[bucket] -= 1
            postings.entries[starts[bucket]] = Posting(row.columns[k], j, value)
            length += value * value
        postings.lengths[j], postings.fills[j] = length, row.fill


cdef void squares_to_chunk(
    const Postings* postings, Points points, intp i, intp start, intp first, intp stop,
    double* out, double* buffers,
) noexcept nogil:
    """Set `out[j - start]` for the chunk's points j from `first` on."""
    cdef Stored row = points.stored(i, buffers)
    cdef const Posting* entry
    cdef double value, length = 0
    cdef intp k, t, j, bucket
    memset(out, 0, (stop - start) * sizeof(double))
    for k in range(row.count):
        bucket, value = row.columns[k] & postings.mask, row.values[k] - row.fill
        length += value * value
        for t in range(postings.starts[bucket], postings.starts[bucket + 1]):
            entry = postings.entries + t
            out[entry.point] += value * entry.value * (entry.feature == row.columns[k])
    for j in range(first - start, stop - start):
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
    return _square(points, i, j, spread[d] + length, product, spread[d + 1] - row.fill, buffers)


cdef inline double _square(
    Points points, intp i, intp j, double lengths, double product, double fills, double* buffers
) noexcept nogil:
    cdef double square = (lengths - 2 * product) - points.features * fills * fills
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
