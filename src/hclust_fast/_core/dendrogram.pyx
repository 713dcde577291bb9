"""From merges to a linkage matrix, and from a linkage matrix to flat clusters."""

cimport numpy as cnp
from libc.math cimport floor

from .basics cimport Neighbour, find_root, intp, is_nearer, neighbour
from .workspace cimport Workspace

cnp.import_array()


cdef Neighbour* _stable_sort(Neighbour* items, Neighbour* spare, intp count) noexcept nogil:
    """Merge sort without data-dependent branches. Gives whichever buffer holds the result."""
    cdef intp run = 1, left, right, middle, stop, out
    cdef bint takes_right
    while run < count:
        out = 0
        while out < count:
            left, middle, stop = out, min(out + run, count), min(out + 2 * run, count)
            right = middle
            while left < middle and right < stop:
                takes_right = is_nearer(items[right], items[left])
                spare[out] = items[right if takes_right else left]
                right += takes_right
                left += 1 - takes_right
                out += 1
            left = left if left < middle else right
            while out < stop:
                spare[out] = items[left]
                left += 1
                out += 1
        items, spare = spare, items
        run *= 2
    return items


cdef class Merges(Workspace):
    """The merges in the order in which a route made them."""

    def __init__(self, intp observations):
        self.observations = observations
        self.merges = <Merge*> self.reserve(observations * sizeof(Merge))
        self.names = self.sequence(observations)

    def renumber(self, cnp.ndarray[intp] kept):
        """From now on, cluster `i` is the one that was `kept[i]`."""
        cdef intp i
        cdef intp* names = self.indices(len(kept), 0)
        for i in range(len(kept)):
            names[i] = self.names[kept[i]]
        self.names = names

    def to_linkage_matrix(self, bint by_height):
        """SciPy's linkage matrix. Merges of equal height keep their order."""
        cdef intp n = self.observations, step, a, b, first, second
        if self.count != n - 1:
            raise RuntimeError(f"{self.count} merges were made for {n} observations")
        cdef cnp.npy_intp[2] shape = [n - 1, 4]
        result = cnp.PyArray_EMPTY(2, shape, cnp.NPY_FLOAT64, 0)
        cdef double* row = <double*> cnp.PyArray_DATA(result)
        cdef Neighbour* order = <Neighbour*> self.reserve(2 * n * sizeof(Neighbour))
        cdef intp* parent = self.sequence(n)
        cdef intp* node = self.sequence(n)
        cdef intp* size = self.indices(n, 1)
        cdef Merge* merge
        with nogil:
            for step in range(n - 1):
                order[step] = neighbour(self.merges[step].height, step)
            if by_height:
                order = _stable_sort(order, order + n, n - 1)
            for step in range(n - 1):
                merge = self.merges + order[step].index
                first, second = find_root(parent, merge.a), find_root(parent, merge.b)
                a = first if size[first] < size[second] else second
                b = first + second - a
                row[0], row[1] = min(node[a], node[b]), max(node[a], node[b])
                parent[a], node[b], size[b] = b, n + step, size[a] + size[b]
                row[2], row[3] = merge.height, size[b]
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


def flat_clusters(
    cnp.ndarray[double, ndim=2, mode="c"] Z,
    cnp.ndarray[cnp.uint8_t, cast=True] kept,
    cnp.ndarray[intp] labels,
):
    """Label the clusters that the kept merges of a valid `Z` form, by first appearance."""
    cdef intp n = len(Z) + 1, step, i, clusters = 0
    cdef Workspace memory = Workspace()
    cdef intp* root = memory.sequence(2 * n - 1)
    cdef intp* label = memory.indices(2 * n - 1, -1)
    with nogil:
        for step in range(n - 2, -1, -1):
            if kept[step]:
                root[<intp> Z[step, 0]] = root[<intp> Z[step, 1]] = root[n + step]
        for i in range(n):
            if label[root[i]] < 0:
                label[root[i]] = clusters
                clusters += 1
            labels[i] = label[root[i]]
