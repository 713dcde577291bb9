"""The first stage of the dynamic hybrid cut, which finds the branches that have a cluster's shape.

A branch is basic until two branches that both have that shape meet in it. Its members are listed in
the order in which they joined it, and the first few are its core. Where two branches meet, one that
lacks the shape is absorbed by the other.

Langfelder, Zhang and Horvath (2008), Defining clusters from a hierarchical cluster tree,
Bioinformatics 24, and its supplement.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport sqrt

from ..base.arena cimport Arena
from ..base.interrupts cimport poll_signals
from ..base.types cimport intp
from ..distances.matrix cimport Matrix, entry
from ..distances.pairwise cimport SCRATCH_ROWS, Distances
from .dendrogram cimport Span, spans_of

cdef enum:
    PAIRS_BETWEEN_SIGNALS = 1 << 14

cdef enum Shape:
    UNTESTED
    CLUSTER
    SMALL    # it lacks only the size
    DIFFUSE  # its core is too wide, or too near to what it joins

cdef struct Branch:
    intp size
    intp first, last  # of its members; -1 unless it is basic
    intp born         # the merge that started it
    Shape shape


cdef class Branches(Arena):
    cdef Matrix matrix
    cdef Distances distances
    cdef double* scratch
    cdef Branch* branch  # by node
    cdef intp* after     # by leaf, the next member of its branch
    cdef intp least, work
    cdef double most_scatter, least_gap, lowest_split

    def __init__(
        self, source, intp least, double most_scatter, double least_gap, double lowest_split
    ):
        """`source` is a Matrix or a DistanceSpec."""
        self.least, self.most_scatter = least, most_scatter
        self.least_gap, self.lowest_split = least_gap, lowest_split
        if isinstance(source, Matrix):
            self.matrix = source
        else:
            self.distances = Distances(source)
            self.scratch = self.doubles(SCRATCH_ROWS * self.distances.formula.features, 0)

    def find(self, cnp.ndarray[double, ndim=2, mode="c"] Z, cnp.ndarray[double] tops, double top):
        """Walk up the merges of a valid `Z` whose `tops` are at most `top`.

        Gives four rows, by leaf: its cluster, counted from the left; the small branch that it is
        in; and where the clusters that it may join start and stop. -1 stands for none.
        """
        cdef intp n = len(Z) + 1, node, step, side, child
        self.branch = <Branch*> self.reserve((2 * n - 1) * sizeof(Branch))
        self.after = self.indices(n, -1)
        with nogil:
            for node in range(2 * n - 1):
                child = node if node < n else -1
                self.branch[node] = Branch(1, child, child, node, UNTESTED)
            for step in range(n - 1):
                if tops[step] <= top:
                    self.join(n + step, <intp> Z[step, 0], <intp> Z[step, 1], Z[step, 2])
                else:
                    for side in range(2):
                        self.lacks_shape(<intp> Z[step, side], top)
            self.lacks_shape(2 * n - 2, top)
        return self.by_leaf(Z)

    cdef int join(self, intp node, intp lesser, intp greater, double height) except -1 nogil:
        cdef Branch* branch = self.branch
        if branch[greater].size == branch[lesser].size == 1 or (
            branch[lesser].size > branch[greater].size
        ):
            lesser, greater = greater, lesser
        branch[node].size = branch[lesser].size + branch[greater].size
        if not self.lacks_shape(lesser, height):
            if not self.lacks_shape(greater, height):
                return 0
            lesser, greater = greater, lesser
        branch[greater].shape = UNTESTED
        if branch[greater].first >= 0:
            self.after[branch[greater].last] = branch[lesser].first
            branch[node].first, branch[node].last = branch[greater].first, branch[lesser].last
            if branch[greater].size > 1:
                branch[node].born = branch[greater].born
        return 0

    cdef bint lacks_shape(self, intp node, double height) except -1 nogil:
        """Test a branch that ends at this height. Only a basic one can fail."""
        cdef Branch* branch = self.branch + node
        cdef double scatter
        if branch.first < 0 or branch.size == 1:
            return branch.first >= 0
        scatter = self.core_scatter(branch)
        if not (scatter <= self.most_scatter and height - scatter >= self.least_gap):
            branch.shape = DIFFUSE
        elif branch.size < self.least or height < self.lowest_split:
            branch.shape = SMALL
        else:
            branch.shape = CLUSTER
        return branch.shape != CLUSTER

    cdef double core_scatter(self, const Branch* branch) except? -1 nogil:
        """The mean distance among the first m + sqrt(size - m) members, for m = least / 2 + 1."""
        cdef double base = self.least / 2.0 + 1, total = 0
        cdef intp count = branch.size, i = branch.first, j, left, _
        cdef const double* row = NULL
        if base < count:
            count = <intp> (base + sqrt(count - base))
        for left in range(count - 1, 0, -1):
            j = i
            if self.scratch:
                row = self.distances.pick_up(i, self.scratch)
            for _ in range(left):
                j = self.after[j]
                if self.scratch:
                    total += self.distances.between(i, row, j, self.scratch)
                else:
                    total += entry(self.matrix, i, j)
            if self.scratch:
                self.distances.put_down(i, self.scratch)
            i = self.after[i]
            poll_signals(&self.work, left, PAIRS_BETWEEN_SIGNALS)
        return total / (count * (count - 1) / 2.0)

    cdef by_leaf(self, cnp.ndarray[double, ndim=2, mode="c"] Z):
        cdef intp n = len(Z) + 1, node, side
        cdef const Span* spans = spans_of(self, Z)
        cdef cnp.ndarray[intp, ndim=2] found = np.full((4, 2 * n - 1), -1, np.intp)
        cdef intp* before = self.indices(n + 1, 0)  # by place, the clusters that start before it
        for node in range(n, 2 * n - 1):
            before[spans[node].start + 1] |= self.branch[node].shape == CLUSTER
        for node in range(n):
            before[node + 1] += before[node]
        for node in range(2 * n - 2, n - 1, -1):
            if self.branch[node].shape == CLUSTER:
                found[0, node] = before[spans[node].start]
            elif self.branch[node].shape == SMALL:
                found[1, node] = max(found[1, node], self.branch[node].born)
            elif self.branch[node].first < 0 and self.branch[node].size > 1:
                found[2, node], found[3, node] = before[spans[node].start], before[spans[node].stop]
            for side in range(8):
                found[side // 2, <intp> Z[node - n, side % 2]] = found[side // 2, node]
        return found[:, :n]


def matrix_means(
    Matrix matrix, cnp.ndarray[intp] rows, cnp.ndarray[intp] groups, cnp.ndarray[double] shares,
    cnp.ndarray[intp] columns,
):
    """For each group of `rows`, counted from 0, the sum of share x distance to each column."""
    cdef cnp.ndarray[double, ndim=2] means = np.zeros((groups.max() + 1, len(columns)))
    cdef intp i, j
    with nogil:
        # Each triangle is read along its own rows.
        for i in range(rows.shape[0]):
            for j in range(columns.shape[0]):
                if rows[i] < columns[j]:
                    means[groups[i], j] += shares[i] * entry(matrix, rows[i], columns[j])
        for j in range(columns.shape[0]):
            for i in range(rows.shape[0]):
                if columns[j] < rows[i]:
                    means[groups[i], j] += shares[i] * entry(matrix, rows[i], columns[j])
    return means
