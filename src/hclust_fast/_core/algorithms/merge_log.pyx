"""The log of the merges that a route makes, and the linkage matrix that follows from it.

Merges may be recorded in any order, each by one observation from either side. A stable sort by
height and a union-find forest then number the clusters as SciPy does (Mullner, 2011).
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int64_t
from libc.string cimport memcpy, memset

from ..base.types cimport Neighbour, find_root, is_nearer, neighbour, prefetch, to_bits

cnp.import_array()

cdef enum:
    MOST_BUCKETS = 1024
    FEW = 16
    AHEAD = 16

cdef struct Root:  # of a union-find forest over the observations
    intp link  # for a root, its cluster's number in the linkage matrix; else its parent
    intp size  # 0 unless it is a root


cdef inline intp _root(Root* forest, intp node) noexcept nogil:
    cdef intp root = node, parent
    while forest[root].size == 0:
        root = forest[root].link
    while node != root:
        parent, forest[node].link = forest[node].link, root
        node = parent
    return root


cdef void _sort_roughly(Neighbour* items, Neighbour* buffer, intp count) noexcept nogil:
    """Deal the items into buckets by their bits until each is among FEW of its place. Stable.

    Each depth takes four bits or more off the keys' range, which bounds the recursion.
    """
    cdef intp ends[MOST_BUCKETS + 1]
    cdef int64_t low = INT64_MAX, high = 0
    cdef intp i, bucket, buckets, shift = 0, start = 0
    for i in range(count):
        low, high = min(low, to_bits(items[i].distance)), max(high, to_bits(items[i].distance))
    if low == high:
        return
    while (high - low) >> shift >= min(2 * count, <intp> MOST_BUCKETS):
        shift += 1
    buckets = ((high - low) >> shift) + 1
    memset(ends, 0, (buckets + 1) * sizeof(intp))
    memcpy(buffer, items, count * sizeof(Neighbour))
    for i in range(count):
        ends[((to_bits(buffer[i].distance) - low) >> shift) + 1] += 1
    for bucket in range(buckets):
        ends[bucket + 1] += ends[bucket]
    for i in range(count):
        bucket = (to_bits(buffer[i].distance) - low) >> shift
        items[ends[bucket]] = buffer[i]
        ends[bucket] += 1
    for bucket in range(buckets):
        if ends[bucket] - start > FEW:
            _sort_roughly(items + start, buffer, ends[bucket] - start)
        start = ends[bucket]


cdef void _stable_sort(Neighbour* items, Neighbour* buffer, intp count) noexcept nogil:
    cdef Neighbour item
    cdef intp i, place
    if count > FEW:
        _sort_roughly(items, buffer, count)
    for i in range(1, count):
        item, place = items[i], i
        while place and is_nearer(item, items[place - 1]):
            items[place] = items[place - 1]
            place -= 1
        items[place] = item


cdef class MergeLog(Arena):
    """The merges in the order in which a route made them."""

    def __init__(self, intp observations):
        self.observations, self.max_height = observations, INFINITY
        self.merges = <Merge*> self.reserve(observations * sizeof(Merge))
        self.names = self.sequence(observations)

    def add(self, intp a, intp b, double height):
        record(self, a, b, height)

    def add_tree(self, cnp.ndarray[double, ndim=2] Z, cnp.ndarray[intp] leaves):
        """Add the finite merges of a sorted linkage matrix, whose leaves are these clusters."""
        cdef intp n = len(leaves), step
        cdef cnp.ndarray[intp] member = np.concatenate((leaves, leaves))  # one for each node
        for step in range(n - 1):
            if Z[step, 2] == INFINITY:
                break
            member[n + step] = member[<intp> Z[step, 1]]
            record(self, member[<intp> Z[step, 0]], member[n + step], Z[step, 2])

    def join_rest(self, double height=INFINITY):
        """Join the clusters that are left at one height, two by two to keep the top shallow."""
        cdef Arena memory = Arena()
        cdef intp n = self.observations, first = 0, last = 0, i, a, b
        cdef intp* parent = memory.sequence(n)
        cdef intp* waiting = <intp*> memory.reserve(2 * (n - self.count) * sizeof(intp))
        with nogil:
            for i in range(self.count):
                a, b = find_root(parent, self.merges[i].a), find_root(parent, self.merges[i].b)
                parent[max(a, b)] = min(a, b)  # so that every route joins them in one order
            for i in range(n):
                if parent[i] == i:
                    waiting[last] = i
                    last += 1
            while last - first > 1:
                self.merges[self.count] = Merge(waiting[first], waiting[first + 1], height)
                waiting[last] = waiting[first + 1]
                first, last, self.count = first + 2, last + 1, self.count + 1

    def renumber(self, kept):
        """From now on, cluster `i` is the one that was `kept[i]`."""
        self.names = self.picked(self.names, kept)

    def restart(self):
        self.count, self.names = 0, self.sequence(self.observations)

    def heights(self):
        """A copy of the heights, in the order of the merges."""
        cdef cnp.ndarray[double] heights = np.empty(self.count)
        cdef intp step
        for step in range(self.count):
            heights[step] = self.merges[step].height
        return heights

    def lift_parents(self):
        """Raise each merge to its children's heights.

        Rounding can leave a merge an ulp below its child. Between clusters of very unequal weight,
        sorting would then join a pair that is not close at all. Not for a spanning tree.
        """
        cdef Arena memory = Arena()
        cdef double* top = memory.doubles(self.observations, 0)
        cdef Merge* merge
        cdef intp step
        with nogil:
            for step in range(self.count):
                merge = self.merges + min(step + AHEAD, self.count - 1)
                prefetch(top + merge.a)
                prefetch(top + merge.b)
                merge = self.merges + step
                merge.height = top[merge.b] = max(merge.height, top[merge.a], top[merge.b])

    def to_linkage_matrix(self, bint by_height):
        """SciPy's linkage matrix. Merges of equal height keep their order."""
        cdef intp n = self.observations, step, a, b
        if self.count != n - 1:
            raise RuntimeError(f"{self.count} merges were made for {n} observations")
        cdef cnp.npy_intp[2] shape = [n - 1, 4]
        result = cnp.PyArray_EMPTY(2, shape, cnp.NPY_FLOAT64, 0)
        cdef double* row = <double*> cnp.PyArray_DATA(result)
        cdef Neighbour* order = <Neighbour*> self.reserve(2 * n * sizeof(Neighbour))
        cdef Root* forest = <Root*> self.reserve(n * sizeof(Root))
        cdef Merge* merge
        with nogil:
            for step in range(n):
                forest[step] = Root(step, 1)
            for step in range(n - 1):
                order[step] = neighbour(self.merges[step].height, step)
            if by_height:
                _stable_sort(order, order + n, n - 1)
            for step in range(n - 1):
                if step + 3 * AHEAD < n - 1:  # three dependent cache misses, each started early
                    prefetch(self.merges + order[step + 3 * AHEAD].index)
                    merge = self.merges + order[step + 2 * AHEAD].index
                    prefetch(forest + merge.a)
                    prefetch(forest + merge.b)
                    merge = self.merges + order[step + AHEAD].index
                    prefetch(forest + (forest[merge.a].link if forest[merge.a].size == 0 else 0))
                    prefetch(forest + (forest[merge.b].link if forest[merge.b].size == 0 else 0))
                merge = self.merges + order[step].index
                a, b = _root(forest, merge.a), _root(forest, merge.b)
                row[0] = min(forest[a].link, forest[b].link)
                row[1] = max(forest[a].link, forest[b].link)
                forest[a], forest[b] = Root(b, 0), Root(n + step, forest[a].size + forest[b].size)
                row[2], row[3] = merge.height, forest[b].size
                row += 4
        return result
