"""What two trees of the same leaves share, and how to draw them face to face."""

import numpy as np

cimport numpy as cnp

from ..base.arena cimport Arena
from ..base.types cimport intp
from .dendrogram cimport Span, spans_of


cdef class BranchTable(Arena):
    """Finds a tree's branches in other trees, in linear time.

    In the order of its leaves, each branch is a span of places. No two left children stop at the
    same place, and no two of the others start at the same place.

    Day (1985), Optimal algorithms for comparing trees with labeled leaves, J. Classification 2.
    """

    cdef intp n
    cdef const Span* spans
    cdef intp* by_start  # 0, which is a leaf, where there is none
    cdef intp* by_stop

    def __init__(self, cnp.ndarray[double, ndim=2, mode="c"] Z):
        cdef intp n = len(Z) + 1, step, left, right
        self.n, self.spans = n, spans_of(self, Z)
        self.by_start, self.by_stop = self.indices(n, 0), self.indices(n + 1, 0)
        self.by_start[0] = 2 * n - 2
        for step in range(n - 1):
            left, right = <intp> Z[step, 0], <intp> Z[step, 1]
            self.by_stop[self.spans[left].stop] = left
            self.by_start[self.spans[right].start] = right

    def count(self, cnp.ndarray[double, ndim=2, mode="c"] other, cnp.ndarray[intp] counts):
        """Add 1 for each merge whose leaves are those of a merge of another valid tree."""
        cdef intp n = self.n, step, side, node
        cdef Arena memory = Arena()
        cdef Span* hulls = <Span*> memory.reserve((2 * n - 1) * sizeof(Span))
        cdef Span a, b, hull
        for node in range(n):
            hulls[node] = self.spans[node]
        for step in range(n - 1):
            a, b = hulls[<intp> other[step, 0]], hulls[<intp> other[step, 1]]
            hull = hulls[n + step] = Span(min(a.start, b.start), max(a.stop, b.stop))
            if hull.stop - hull.start == other[step, 3]:
                for side in range(2):
                    node = self.by_stop[hull.stop] if side else self.by_start[hull.start]
                    if self.spans[node].start == hull.start and self.spans[node].stop == hull.stop:
                        counts[node - n] += 1


def face(cnp.ndarray[double, ndim=2, mode="c"] Z, cnp.ndarray[intp] wanted):
    """Swap children of a valid `Z` in place, to minimise the sum of (place - wanted place)^2.

    Putting branch A before B, and not after it, lowers that sum by 2 |A| |B| times the amount by
    which B's mean wanted place exceeds A's, whatever the other swaps are. Gives each leaf's place.
    """
    cdef intp n = len(Z) + 1, step, left, right
    cdef Arena memory = Arena()
    cdef double* total = memory.doubles(2 * n - 1, 0)
    cdef double* size = memory.doubles(2 * n - 1, 1)
    cdef cnp.ndarray[intp] places = np.empty(n, np.intp)
    for step in range(n):
        total[step] = wanted[step]
    for step in range(n - 1):
        left, right = <intp> Z[step, 0], <intp> Z[step, 1]
        total[n + step], size[n + step] = total[left] + total[right], Z[step, 3]
        if total[left] * size[right] > total[right] * size[left]:
            Z[step, 0], Z[step, 1] = right, left
    cdef const Span* spans = spans_of(memory, Z)
    for step in range(n):
        places[step] = spans[step].start
    return places
