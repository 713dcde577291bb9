# A priority queue over a fixed set of slots: a binary tree in which each node holds the nearer of
# its children. Node 1 is the root and slot s is node `leaves + s`. Ties go to the lower slot.

from .basics cimport Neighbour, intp, is_nearer


cdef inline intp leaf_count(intp slots) noexcept nogil:
    cdef intp leaves = 1
    while leaves < slots:
        leaves *= 2
    return leaves


cdef inline void _play(Neighbour* nodes, intp node) noexcept nogil:
    nodes[node] = nodes[2 * node + is_nearer(nodes[2 * node + 1], nodes[2 * node])]


cdef inline void play_all(Neighbour* nodes, intp leaves) noexcept nogil:
    """Fill in the tree above its leaves."""
    cdef intp node
    for node in range(leaves - 1, 0, -1):
        _play(nodes, node)


cdef inline void replace(Neighbour* nodes, intp leaves, intp slot, Neighbour value) noexcept nogil:
    cdef intp node = leaves + slot
    nodes[node] = value
    while node > 1:
        node >>= 1
        _play(nodes, node)
