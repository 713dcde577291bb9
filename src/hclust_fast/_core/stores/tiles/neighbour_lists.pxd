from libc.stdint cimport int32_t, uint8_t

from ...base.arena cimport Arena
from ...base.types cimport find_root, intp
from .forest cimport Forest, add_edge

cdef struct Entry:  # `_select` relies on its being laid out like a Neighbour
    double value  # the distance, or a lower bound on it
    int32_t node
    int32_t is_exact

cdef struct Find:  # an entry for some list, or a lower radius
    double value
    int32_t owner
    int32_t code  # twice the item, plus one if the value is exact; NOBODY for a radius


cdef class NeighbourLists(Arena):
    cdef readonly intp n, wanted
    cdef intp first, capacity, keep, limit
    cdef Entry* entries
    cdef intp* counts
    cdef readonly object radii
    cdef double* radius
    cdef public double widest         # the radius of a list that is reset
    cdef const intp* node_of          # what `absorb` calls each item; NULL for its own number
    cdef const uint8_t* is_worthless  # by node, or NULL

    cdef void trim(self, intp owner) noexcept nogil


cdef class TileLists(NeighbourLists):
    cdef object items
    cdef const intp* item
    cdef intp rows, first_column
    cdef double tolerance
    cdef double* first_radius
    cdef intp* parent  # a union-find forest of the places, if only their components are wanted
    cdef Forest forest  # or None, unless a minimum spanning forest is wanted

    cdef object finds(self)


cdef inline Entry* list_of(NeighbourLists lists, intp owner) noexcept nogil:
    return lists.entries + (owner - lists.first) * lists.capacity


cdef inline void append(NeighbourLists lists, intp owner, Entry entry) noexcept nogil:
    list_of(lists, owner)[lists.counts[owner]] = entry
    lists.counts[owner] += 1
    if lists.counts[owner] >= lists.limit:
        lists.trim(owner)


cdef inline void offer(NeighbourLists lists, intp owner, Entry entry) noexcept nogil:
    if entry.value < lists.radius[owner]:
        append(lists, owner, entry)


cdef inline bint are_joined(TileLists tile, intp i, intp j) noexcept nogil:
    return tile.parent != NULL and find_root(tile.parent, i) == find_root(tile.parent, j)


cdef inline void add_pair(
    TileLists tile, intp i, intp j, double value, bint is_exact
) noexcept nogil:
    """Offer two places to the forest or to each other's lists, or join their components."""
    if tile.forest is not None:
        if value < max(tile.radius[i], tile.radius[j]):
            add_edge(tile.forest, i, j, value)
    elif tile.parent == NULL:
        offer(tile, i, Entry(value, tile.item[j], is_exact))
        offer(tile, j, Entry(value, tile.item[i], is_exact))
    elif value < tile.radius[i]:
        tile.parent[find_root(tile.parent, i)] = find_root(tile.parent, j)
