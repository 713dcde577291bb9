"""The linear algebra for finding a sketch's basis, without the threads that BLAS would start."""

import numpy as np

cimport numpy as cnp
from libc.math cimport sqrt

from ...base.types cimport intp, round_up
from ...formulas.metrics cimport Formula, Term
from ...simd.dispatch cimport filter_kernels, metric_kernels
from ...simd.filter_layout cimport BAND, PANEL, pack_panel


def orthonormalise(cnp.ndarray[double, ndim=2, mode="c"] vectors):
    """Gram-Schmidt, in place and twice over. A row that the earlier ones span becomes zero."""
    cdef intp d = vectors.shape[1], i, j, k
    cdef Formula formula = Formula(d, NULL, 2, 1)
    cdef double before, after, overlap
    cdef double* row
    cdef const double* earlier
    with nogil:
        for i in range(vectors.shape[0]):
            row = &vectors[i, 0]
            before = metric_kernels.sum_pair(Term.PRODUCT, &formula, row, row)
            for j in range(2 * i):
                earlier = &vectors[j % i, 0]
                overlap = metric_kernels.sum_pair(Term.PRODUCT, &formula, row, earlier)
                for k in range(d):
                    row[k] -= overlap * earlier[k]
            after = metric_kernels.sum_pair(Term.PRODUCT, &formula, row, row)
            overlap = 1 / sqrt(after) if after > 1e-16 * before else 0
            for k in range(d):
                row[k] *= overlap


def products(cnp.ndarray rows, cnp.ndarray columns):
    """`rows @ columns.T` in float32."""
    cdef Arena memory = Arena()
    cdef intp count = len(rows), width = round_up(len(columns), PANEL), d = rows.shape[1]
    cdef const float* panels = panels_of(columns, memory)
    cdef cnp.ndarray[float, ndim=2] left = np.ascontiguousarray(rows, np.float32)
    cdef cnp.ndarray[float, ndim=3] out = np.empty(
        (width // PANEL, round_up(count, BAND), PANEL), np.float32
    )
    cdef const float* band[BAND]
    cdef intp t, i, r
    with nogil:
        for t in range(width // PANEL):
            for i in range(round_up(count, BAND) // BAND):
                for r in range(BAND):
                    band[r] = &left[min(i * BAND + r, count - 1), 0]
                filter_kernels.multiply(band, panels + t * PANEL * d, d, &out[t, i * BAND, 0])
    return out.transpose(1, 0, 2).reshape(-1, width)[:count, : len(columns)]


cdef float* panels_of(object array, Arena memory) except NULL:
    cdef cnp.ndarray[float, ndim=2] columns = np.ascontiguousarray(array, np.float32)
    cdef intp count = columns.shape[0], d = columns.shape[1], first, j
    cdef float* panels = <float*> memory.reserve(round_up(count, PANEL) * d * sizeof(float))
    cdef const float* rows[PANEL]
    for first in range(0, count, PANEL):
        for j in range(min(count - first, <intp> PANEL)):
            rows[j] = &columns[first + j, 0]
        pack_panel(rows, min(count - first, <intp> PANEL), d, panels + first * d)
    return panels
