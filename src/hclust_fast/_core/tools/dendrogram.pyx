"""Walks over a linkage matrix, to check, lay out, prune or cut it."""

cimport numpy as cnp
from libc.math cimport floor

cnp.import_array()


cdef Span* spans_of(Arena memory, cnp.ndarray[double, ndim=2, mode="c"] Z) except NULL:
    """By node of a valid `Z`, the places of its leaves when each left child comes first."""
    cdef intp n = len(Z) + 1, step, left, middle
    cdef Span* spans = <Span*> memory.reserve((2 * n - 1) * sizeof(Span))
    cdef Span whole
    spans[2 * n - 2] = Span(0, n)
    for step in range(n - 2, -1, -1):
        left, whole = <intp> Z[step, 0], spans[n + step]
        middle = whole.start + (1 if left < n else <intp> Z[left - n, 3])
        spans[left], spans[<intp> Z[step, 1]] = Span(whole.start, middle), Span(middle, whole.stop)
    return spans


def first_fault(cnp.ndarray[double, ndim=2, mode="c"] Z):
    """What is wrong with the first bad row of a linkage matrix, or None."""
    cdef intp n = len(Z) + 1, step, side, child, total
    cdef Arena memory = Arena()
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
    cdef Arena memory = Arena()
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
    """From the first row's labels, which `step` merges give, write each next cut in turn."""
    cdef intp n = len(Z) + 1, row, i
    cdef int low, high, label
    cdef Arena memory = Arena()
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
    cdef Arena memory = Arena()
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
