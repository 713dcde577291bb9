"""Single linkage on a list of links, as their minimum spanning forest.

In each round every component takes its shortest link, and the links inside a component leave the
list. That at least halves the components, whatever their degrees, and nothing is sorted. Short
links go first. They connect most items, so that most of the others leave at their first round.

Boruvka (1926), O jistem problemu minimalnim.
Osipov, Sanders and Singler (2009), The Filter-Kruskal minimum spanning tree algorithm.
"""

import numpy as np

cimport numpy as cnp
from libc.stdint cimport int64_t

from ...algorithms.merge_log cimport MergeLog, poll, record
from ...base.arena cimport Arena
from ...base.types cimport (
    NOBODY, Neighbour, find_root, from_bits, intp, nobody, prefetch, to_bits,
)
from .links cimport Link

cdef enum:
    BATCH = 256  # links whose cache misses overlap
    AHEAD = 16
    SHORT = 2    # links for each item that go first
    SAMPLES = 1024

cdef struct Forest:
    int* component  # by item; the others are by component
    int* renumbered
    intp* parent
    Neighbour* shortest


cdef inline void _offer(Neighbour* shortest, double length, intp link) noexcept nogil:
    """The earlier link wins a tie. A branch here would often be mispredicted."""
    cdef int64_t key = to_bits(length), rival = to_bits(shortest.distance)
    shortest.index ^= (shortest.index ^ link) & -<intp> (key < rival)
    shortest.distance = from_bits(min(key, rival))


cdef intp _scan(
    Link* links, intp start, intp stop, intp kept, const int* component, Neighbour* shortest,
    double max_height,
) noexcept nogil:
    """Move a batch's links between components to place `kept`, and give the place after them."""
    cdef int[BATCH] first, second
    cdef intp t, count = 0
    cdef Link link
    for t in range(start, stop):
        link = links[t]
        first[count], second[count] = component[link.ends[0]], component[link.ends[1]]
        prefetch(shortest + second[count])
        links[kept + count] = link
        count += (first[count] != second[count]) & (link.length <= max_height)
    for t in range(count):
        _offer(shortest + first[t], links[kept + t].length, kept + t)
        _offer(shortest + second[t], links[kept + t].length, kept + t)
    return kept + count


def span_forest(cnp.ndarray array, MergeLog merges):
    """Record the forest's links, in no order. The array of links is overwritten."""
    cdef Arena memory = Arena()
    cdef intp n = merges.observations, count = len(array), front = 0, components, t
    cdef Link* links = <Link*> cnp.PyArray_DATA(array)
    cdef Forest forest = Forest(
        <int*> memory.reserve(n * sizeof(int)), <int*> memory.reserve(n * sizeof(int)),
        <intp*> memory.reserve(n * sizeof(intp)),
        <Neighbour*> memory.reserve(n * sizeof(Neighbour)),
    )
    if count > 2 * SHORT * n:
        sample = np.sort(array["length"][:: count // SAMPLES + 1])
        front = _move_to_front(links, count, sample[len(sample) * SHORT * n // count], merges)
    with nogil:
        for t in range(n):
            forest.component[t] = t
        components = _contract(forest, n, links, front, merges)
        _contract(forest, components, links + front, count - front, merges)


cdef intp _move_to_front(Link* links, intp count, double longest, MergeLog merges) except -1:
    cdef intp t, front = 0, work = 0
    cdef Link link
    with nogil:
        for t in range(count):
            poll(merges, &work, 1)
            link, links[t] = links[t], links[front]
            links[front] = link
            front += link.length <= longest
    return front


cdef intp _contract(
    Forest forest, intp components, Link* links, intp count, MergeLog merges
) except -1 nogil:
    """Join components until none of these links is between two, and count those that are left."""
    cdef intp n = merges.observations, c, a, b, t, start, kept, work = 0
    cdef int* component = forest.component
    cdef int* renumbered = forest.renumbered
    cdef intp* parent = forest.parent
    cdef Neighbour* shortest = forest.shortest
    cdef Link* link
    while count:
        for c in range(components):
            parent[c], shortest[c] = c, nobody()
        start = kept = 0
        while start < count:
            poll(merges, &work, BATCH)
            t = min(start + BATCH, count)
            kept = _scan(links, start, t, kept, component, shortest, merges.max_height)
            start = t
        count = kept
        if count == 0:
            break
        for c in range(components):
            poll(merges, &work, 8)
            if c + 2 * AHEAD < components:
                prefetch(links + shortest[c + 2 * AHEAD].index)
                link = links + max(shortest[c + AHEAD].index, 0)
                for t in range(2):
                    prefetch(parent + component[link.ends[t]])
                    prefetch(merges.names + link.ends[t])
            if shortest[c].index == NOBODY:
                continue
            link = links + shortest[c].index
            a = find_root(parent, component[link.ends[0]])
            b = find_root(parent, component[link.ends[1]])
            if a != b:
                parent[max(a, b)] = min(a, b)
                record(merges, link.ends[0], link.ends[1], link.length)
        kept = 0
        for c in range(components):  # a parent comes before its children
            renumbered[c] = kept if parent[c] == c else renumbered[parent[c]]
            kept += parent[c] == c
        for t in range(n):
            component[t] = renumbered[component[t]]
        components = kept
    return components
