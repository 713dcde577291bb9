# A priority queue over a fixed set of slots: a binary tree in which each node holds the nearer of
# its children. Node 1 is the root and slot s is node `leaves + s`. Ties go to the lower slot.

from libc.stdint cimport INT64_MAX, int64_t

from .types cimport NOBODY, Neighbour, from_bits, intp, is_nearer, neighbour, prefetch, to_bits


cdef inline intp leaf_count(intp slots) noexcept nogil:
    cdef intp leaves = 1
    while leaves < slots:
        leaves *= 2
    return leaves


cdef inline void play_all(Neighbour* nodes, intp leaves) noexcept nogil:
    """Fill in the tree above its leaves."""
    cdef intp node
    for node in range(leaves - 1, 0, -1):
        nodes[node] = nodes[2 * node + is_nearer(nodes[2 * node + 1], nodes[2 * node])]


cdef inline void replace(Neighbour* nodes, intp leaves, intp slot, Neighbour value) noexcept nogil:
    """The winner so far stays in registers, and is chosen without a branch."""
    cdef intp node = leaves + slot, index = value.index, loses
    cdef int64_t key = to_bits(value.distance), rival
    nodes[node] = value
    while node > 1:
        rival = to_bits(nodes[node ^ 1].distance)
        loses = -<intp> (rival - (node & 1) < key)
        index ^= (index ^ nodes[node ^ 1].index) & loses
        key = min(key, rival)
        node >>= 1
        if nodes[node].index == index and to_bits(nodes[node].distance) == key:
            break
        nodes[node] = neighbour(from_bits(key), index)


cdef inline void prefetch_path(const Neighbour* nodes, intp leaves, intp slot) noexcept nogil:
    cdef intp node = leaves + slot
    while node > 1024:
        prefetch(nodes + node)
        node >>= 1


cdef inline intp runner_up(const Neighbour* nodes, intp leaves) noexcept nogil:
    """Likely to be the next winner: the best of the last six that the winner beat.

    Needs 64 leaves or more.
    """
    cdef intp node = (leaves + nodes[1].index) // (leaves >> 6), index = NOBODY, rival
    cdef int64_t key = INT64_MAX
    while node > 1:
        rival = to_bits(nodes[node ^ 1].distance)
        index, key = nodes[node ^ 1].index if rival < key else index, min(key, rival)
        node >>= 1
    return index
