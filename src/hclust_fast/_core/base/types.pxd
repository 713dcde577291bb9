# Types and small functions that every module shares.

from libc.stdint cimport INT64_MAX, int64_t, uint64_t
from libc.string cimport memcpy, memmove

ctypedef Py_ssize_t intp

cdef extern from "intrinsics.h" nogil:
    void prefetch(const void* address)
    int count_ones(uint64_t word)
    int lowest_one(uint64_t word)
    double multiply_add(double a, double b, double c)

cdef enum:
    NOBODY = -1   # there is no cluster left to compare with
    UNKNOWN = -2  # the store has only a lower bound on the distance

cdef struct Neighbour:
    double distance
    intp index


# Non-negative doubles sort like their bits. Compilers vectorise an integer minimum, which they
# may not do for floats, and INT64_MAX is a "nothing here" that sorts after a real infinity.
cdef inline int64_t to_bits(double value) noexcept nogil:
    cdef int64_t bits
    memcpy(&bits, &value, 8)
    return bits


cdef inline double from_bits(int64_t bits) noexcept nogil:
    cdef double value
    memcpy(&value, &bits, 8)
    return value


cdef inline Neighbour neighbour(double distance, intp index) noexcept nogil:
    return Neighbour(distance, index)


cdef inline Neighbour nobody() noexcept nogil:
    return neighbour(from_bits(INT64_MAX), NOBODY)


cdef inline bint is_nearer(Neighbour first, Neighbour second) noexcept nogil:
    return to_bits(first.distance) < to_bits(second.distance)


cdef inline intp partition_items(
    Neighbour* items, intp count, double pivot, bint or_equal
) noexcept nogil:
    """Move the items below the pivot to the front, and count them. No branch is mispredicted."""
    cdef Neighbour* boundary = items
    cdef Neighbour item
    cdef intp i
    for i in range(count):
        item, items[i] = items[i], boundary[0]
        boundary[0] = item
        boundary += item.distance <= pivot if or_equal else item.distance < pivot
    return boundary - items


cdef inline intp round_up(intp count, intp multiple) noexcept nogil:
    return (count + multiple - 1) // multiple * multiple


cdef inline intp row_stride(intp columns) noexcept nogil:
    """An odd number of cache lines, so that a column does not fall in one cache set."""
    return round_up(columns, 8) | 8


cdef inline double* set_all(double* values, intp count, double value) noexcept nogil:
    cdef intp i
    for i in range(count):
        values[i] = value
    return values


cdef inline void remove_at(void* items, intp item_size, intp count, intp index) noexcept nogil:
    cdef char* hole = <char*> items + index * item_size
    if index + 1 < count:
        memmove(hole, hole + item_size, (count - index - 1) * item_size)


cdef inline intp find_root(intp* parent, intp node) noexcept nogil:
    """The root of `node` in a union-find forest, halving the path on the way."""
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


cdef inline uint64_t scramble(uint64_t value) noexcept nogil:
    """A fixed hash, for samples that are the same on every run."""
    value = (value + 1) * 0x9E3779B97F4A7C15ULL
    value = (value ^ (value >> 32)) * 0xD6E8FEB86659FD93ULL
    return value ^ (value >> 32)
