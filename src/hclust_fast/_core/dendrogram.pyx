"""From merges to a linkage matrix, and from a linkage matrix to flat clusters."""

cimport numpy as cnp
from libc.math cimport floor
from libc.stdint cimport INT64_MAX, int64_t
from libc.string cimport memcpy, memset

from .basics cimport Neighbour, intp, is_nearer, neighbour, prefetch, to_bits
from .workspace cimport Workspace

cnp.import_array()


cdef enum:
    MOST_BUCKETS = 1024
    FEW = 16
    AHEAD = 16

cdef struct Tree:  # of a union-find forest over the observations
    intp link  # for a root, its cluster's number in the linkage matrix; else its parent
    intp size  # 0 unless it is a root


cdef inline intp _root(Tree* trees, intp node) noexcept nogil:
    cdef intp root = node, parent
    while trees[root].size == 0:
        root = trees[root].link
    while node != root:
        parent, trees[node].link = trees[node].link, root
        node = parent
    return root


cdef void _sort_roughly(Neighbour* items, Neighbour* spare, intp count) noexcept nogil:
    """Deal the items into buckets by their bits until each is among FEW of its place. Stable.

    Each level takes four bits or more off the keys' range, which bounds the recursion.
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
    memcpy(spare, items, count * sizeof(Neighbour))
    for i in range(count):
        ends[((to_bits(spare[i].distance) - low) >> shift) + 1] += 1
    for bucket in range(buckets):
        ends[bucket + 1] += ends[bucket]
    for i in range(count):
        bucket = (to_bits(spare[i].distance) - low) >> shift
        items[ends[bucket]] = spare[i]
        ends[bucket] += 1
    for bucket in range(buckets):
        if ends[bucket] - start > FEW:
            _sort_roughly(items + start, spare, ends[bucket] - start)
        start = ends[bucket]


cdef void _stable_sort(Neighbour* items, Neighbour* spare, intp count) noexcept nogil:
    cdef Neighbour item
    cdef intp i, place
    if count > FEW:
        _sort_roughly(items, spare, count)
    for i in range(1, count):
        item, place = items[i], i
        while place and is_nearer(item, items[place - 1]):
            items[place] = items[place - 1]
            place -= 1
        items[place] = item


cdef class Merges(Workspace):
    """The merges in the order in which a route made them."""

    def __init__(self, intp observations):
        self.observations = observations
        self.merges = <Merge*> self.reserve(observations * sizeof(Merge))
        self.names = self.sequence(observations)

    def add(self, intp a, intp b, double height):
        record(self, a, b, height)

    def renumber(self, cnp.ndarray[intp] kept):
        """From now on, cluster `i` is the one that was `kept[i]`."""
        cdef intp i
        cdef intp* names = self.indices(len(kept), 0)
        for i in range(len(kept)):
            names[i] = self.names[kept[i]]
        self.names = names

    def restart(self):
        self.count, self.names = 0, self.sequence(self.observations)

    def lift_parents(self):
        """Raise each merge to its children's heights.

        Rounding can leave a merge an ulp below its child. Between clusters of very unequal weight,
        sorting would then join a pair that is not close at all. Not for spanning trees.
        """
        cdef Workspace memory = Workspace()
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
        cdef Tree* trees = <Tree*> self.reserve(n * sizeof(Tree))
        cdef Merge* merge
        with nogil:
            for step in range(n):
                trees[step] = Tree(step, 1)
            for step in range(n - 1):
                order[step] = neighbour(self.merges[step].height, step)
            if by_height:
                _stable_sort(order, order + n, n - 1)
            for step in range(n - 1):
                if step + 3 * AHEAD < n - 1:  # three dependent cache misses, each started early
                    prefetch(self.merges + order[step + 3 * AHEAD].index)
                    merge = self.merges + order[step + 2 * AHEAD].index
                    prefetch(trees + merge.a)
                    prefetch(trees + merge.b)
                    merge = self.merges + order[step + AHEAD].index
                    prefetch(trees + (trees[merge.a].link if trees[merge.a].size == 0 else 0))
                    prefetch(trees + (trees[merge.b].link if trees[merge.b].size == 0 else 0))
                merge = self.merges + order[step].index
                a, b = _root(trees, merge.a), _root(trees, merge.b)
                row[0] = min(trees[a].link, trees[b].link)
                row[1] = max(trees[a].link, trees[b].link)
                trees[a], trees[b] = Tree(b, 0), Tree(n + step, trees[a].size + trees[b].size)
                row[2], row[3] = merge.height, trees[b].size
                row += 4
        return result


def first_fault(cnp.ndarray[double, ndim=2, mode="c"] Z):
    """What is wrong with the first bad row of a linkage matrix, or None."""
    cdef intp n = len(Z) + 1, step, side, child, total
    cdef Workspace memory = Workspace()
    cdef intp* size = memory.indices(2 * n - 1, 1)  # 0 once the node has a parent
    cdef double value
    for step in range(n - 1):
        total = 0
        for side in range(2):
            value = Z[step, side]
            if not (0 <= value < n + step and value == floor(value)):
                return (
                    f"row {step} has the child {value}, "
                    f"but a child there is a whole number from 0 to {n + step - 1}"
                )
            child = <intp> value
            if size[child] == 0:
                return f"row {step} uses the child {child} a second time"
            total += size[child]
            size[child] = 0
        if not Z[step, 2] >= 0:
            return f"row {step} has the height {Z[step, 2]}, but a height is 0 or more"
        if Z[step, 3] != total:
            return f"row {step} has the count {Z[step, 3]}, but its children hold {total}"
        size[n + step] = total
    return None


def subtree_heights(cnp.ndarray[double, ndim=2, mode="c"] Z):
    """For each merge of a valid `Z`, the greatest height of it and of all merges beneath it."""
    cdef cnp.npy_intp n = len(Z) + 1, nodes = 2 * n - 1, step
    result = cnp.PyArray_ZEROS(1, &nodes, cnp.NPY_FLOAT64, 0)
    cdef double* top = <double*> cnp.PyArray_DATA(result)
    with nogil:
        for step in range(n - 1):
            top[n + step] = max(Z[step, 2], top[<intp> Z[step, 0]], top[<intp> Z[step, 1]])
    return result[n:]


def pruned(cnp.ndarray[double, ndim=2, mode="c"] Z, cnp.ndarray[intp] leaves):
    """The tree of some distinct leaves of a valid `Z`, which are numbered in the order given."""
    cdef intp n = len(Z) + 1, kept = len(leaves), step, a, b, count = 0
    cdef cnp.npy_intp[2] shape = [kept - 1, 4]
    cdef cnp.ndarray[double, ndim=2] result = cnp.PyArray_EMPTY(2, shape, cnp.NPY_FLOAT64, 0)
    cdef Workspace memory = Workspace()
    cdef intp* node = memory.indices(2 * n - 1, -1)
    cdef double* size = memory.doubles(2 * kept, 1)
    for step in range(kept):
        node[leaves[step]] = step
    for step in range(n - 1):
        a, b = node[<intp> Z[step, 0]], node[<intp> Z[step, 1]]
        node[n + step] = max(a, b)
        if min(a, b) >= 0:
            node[n + step], size[kept + count] = kept + count, size[a] + size[b]
            result[count, 0], result[count, 1] = a, b
            result[count, 2], result[count, 3] = Z[step, 2], size[kept + count]
            count += 1
    return result


def follow_merges(
    cnp.ndarray[double, ndim=2, mode="c"] Z, cnp.ndarray[intp, ndim=2, mode="c"] labels, intp step
):
    """From the first row's labels, which `step` merges give, write each next level in turn."""
    cdef intp n = len(Z) + 1, row, i
    cdef int low, high, label
    cdef Workspace memory = Workspace()
    cdef intp* member = memory.sequence(2 * n - 1)
    cdef const intp* before
    cdef intp* after
    with nogil:
        for i in range(n - 1):
            member[n + i] = member[<intp> Z[i, 0]]
        for row in range(1, labels.shape[0]):
            before, after = &labels[row - 1, 0], &labels[row, 0]
            low, high = before[member[<intp> Z[step, 0]]], before[member[<intp> Z[step, 1]]]
            low, high, step = min(low, high), max(low, high), step + 1
            for i in range(n):  # in 32 bits, which every processor can compare in vectors
                label = before[i]
                after[i] = <unsigned int> (low if label == high else label - (label > high))


def flat_clusters(
    cnp.ndarray[double, ndim=2, mode="c"] Z,
    cnp.ndarray[cnp.uint8_t, cast=True] kept,
    intp least,
    cnp.ndarray[intp] labels,
):
    """Label the clusters that the kept merges of a valid `Z` form, by first appearance.

    Those with fewer than `least` members get -1.
    """
    cdef intp n = len(Z) + 1, step, i, clusters = 0
    cdef Workspace memory = Workspace()
    cdef intp* root = memory.sequence(2 * n - 1)
    cdef intp* label = memory.indices(2 * n - 1, -1)
    with nogil:
        for step in range(n - 2, -1, -1):
            if kept[step]:
                root[<intp> Z[step, 0]] = root[<intp> Z[step, 1]] = root[n + step]
        for i in range(n):
            if label[root[i]] < 0 and (1 if root[i] < n else Z[root[i] - n, 3]) >= least:
                label[root[i]] = clusters
                clusters += 1
            labels[i] = label[root[i]]
