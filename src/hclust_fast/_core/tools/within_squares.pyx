"""The within-cluster sum of squares at every level of a tree."""

import numpy as np

cimport numpy as cnp

from ..base.arena cimport Arena
from ..base.types cimport intp


def within_squares(
    cnp.ndarray[double, ndim=2, mode="c"] Z, cnp.ndarray[double, ndim=2, mode="c"] points
):
    """After each number of the merges of a valid `Z`, from 0. The points are overwritten.

    Merging A and B adds |A| |B| / (|A| + |B|) times the squared distance of their centres.
    """
    cdef intp n = len(Z) + 1, step, a, b, feature
    cdef Arena memory = Arena()
    cdef intp* row = memory.sequence(2 * n - 1)  # that holds a node's centre
    cdef double* size = memory.doubles(n, 1)
    cdef cnp.ndarray[double] sums = np.zeros(n)
    cdef double share, difference, square
    with nogil:
        for step in range(n - 1):
            a, b = row[<intp> Z[step, 0]], row[<intp> Z[step, 1]]
            share, square = size[b] / Z[step, 3], 0
            for feature in range(points.shape[1]):
                difference = points[b, feature] - points[a, feature]
                points[a, feature] += share * difference
                square += difference * difference
            sums[step + 1] = sums[step] + size[a] * share * square
            row[n + step], size[a] = a, Z[step, 3]
    return sums
