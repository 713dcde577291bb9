"""Sums over the features of pairs of rows, under many resamples of the features at once.

A resample only changes how often each feature counts. So a block of terms is computed once, and
stays in the cache while every resample adds it up.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport fabs

from ..base.arena cimport Arena
from ..base.types cimport intp, set_all
from ..formulas.linkages cimport Linkage
from ..formulas.metrics cimport Term
from ..simd.dispatch cimport ROWS_AT_ONCE, PooledRow, row_kernels

cdef enum:
    PAIRS = 504  # rows of a power of two would share the cache's sets
    FEATURES = 64


def resampled_sums(
    cnp.ndarray[double, ndim=2, mode="c"] columns, cnp.ndarray[intp, ndim=2, mode="c"] pairs,
    Term term, cnp.ndarray[intp, ndim=2, mode="c"] counts,
):
    """By resample r and pair (i, j), the sum of counts[r, f] term(columns[f, i], columns[f, j]).

    `pairs` has two rows. The term is a product, a difference or a squared difference.
    """
    cdef cnp.ndarray[double, ndim=2, mode="c"] sums = np.zeros((len(counts), pairs.shape[1]))
    cdef Arena memory = Arena()
    cdef double* terms = <double*> memory.reserve(FEATURES * PAIRS * sizeof(double))
    cdef double* pooled = <double*> memory.reserve(len(counts) * PAIRS * sizeof(double))
    cdef intp start = 0, width, first, last, feature, resample, t
    with nogil:
        while start < pairs.shape[1]:
            width, first = min(pairs.shape[1] - start, <intp> PAIRS), 0
            set_all(pooled, counts.shape[0] * PAIRS, 0.0)
            while first < columns.shape[0]:
                last = min(first + FEATURES, columns.shape[0])
                for feature in range(first, last):
                    fill_terms(
                        &columns[feature, 0], &pairs[0, start], &pairs[1, start], width, term,
                        terms + (feature - first) * PAIRS,
                    )
                for resample in range(counts.shape[0]):
                    add_up(
                        terms, &counts[resample, first], last - first, width,
                        pooled + resample * PAIRS,
                    )
                first = last
            for resample in range(counts.shape[0]):
                for t in range(width):
                    sums[resample, start + t] = pooled[resample * PAIRS + t]
            start += width
    return sums


cdef void add_up(
    const double* terms, const intp* counts, intp features, intp width, double* out
) noexcept nogil:
    cdef PooledRow[FEATURES] rows
    cdef intp drawn = 0, feature
    for feature in range(features):  # without a branch, which would be mispredicted
        rows[drawn] = PooledRow(terms + feature * PAIRS, 0, counts[feature])
        drawn += counts[feature] > 0
    cdef const PooledRow* some = rows
    while drawn > 0:
        row_kernels.pool_rows(
            Linkage.AVERAGE, min(drawn, <intp> ROWS_AT_ONCE), out, some, terms, 0, width
        )
        some, drawn = some + ROWS_AT_ONCE, drawn - ROWS_AT_ONCE


cdef void fill_terms(
    const double* x, const intp* i, const intp* j, intp count, Term term, double* out
) noexcept nogil:
    cdef intp t
    cdef double difference
    for t in range(count):
        difference = fabs(x[i[t]] - x[j[t]])
        if term == Term.PRODUCT:
            out[t] = x[i[t]] * x[j[t]]
        else:
            out[t] = difference if term == Term.DIFFERENCE else difference * difference
