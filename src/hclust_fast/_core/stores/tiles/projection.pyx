"""The linear algebra for finding a sketch's basis, without the threads that BLAS would start."""

import numpy as np

cimport numpy as cnp
from libc.math cimport sqrt
from libc.string cimport memcpy

from ...base.types cimport intp, round_up
from ...formulas.metrics cimport Formula, Term
from ...simd.dispatch cimport filter_kernels, metric_kernels
from ...simd.filter_layout cimport BAND, PANEL, pack_panel

cdef enum:
    TERMS_PER_TASK = 1 << 24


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


def products(cnp.ndarray rows, cnp.ndarray columns, threads=None):
    """`rows @ columns.T` in float32."""
    cdef Arena memory = Arena()
    cdef intp count = len(rows), width = round_up(len(columns), PANEL), d = rows.shape[1]
    cdef const float* panels = panels_of(columns, memory)
    out = np.empty((round_up(count, BAND), width), np.float32)
    cdef float* target = <float*> cnp.PyArray_DATA(out)

    def multiply(intp start, intp stop, intp worker):
        cdef Arena own = Arena()
        cdef const float* left = <float*> own.hold(rows[start:stop].astype(np.float32, order="C"))
        cdef const float* band[BAND]
        cdef float dots[BAND * PANEL]
        cdef intp t, i, r
        with nogil:
            for t in range(width // PANEL):
                for i in range(round_up(stop - start, BAND) // BAND):
                    for r in range(BAND):
                        band[r] = left + min(i * BAND + r, stop - start - 1) * d
                    filter_kernels.multiply(band, panels + t * PANEL * d, d, dots)
                    for r in range(BAND):
                        memcpy(
                            target + (start + i * BAND + r) * width + t * PANEL, dots + r * PANEL,
                            PANEL * sizeof(float),
                        )

    if threads is None:
        multiply(0, count, 0)
    else:
        threads.split(multiply, count, round_up(TERMS_PER_TASK // (width * d) + 1, 4 * BAND))
    return out[:count, : len(columns)]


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
