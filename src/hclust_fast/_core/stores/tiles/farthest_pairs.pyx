"""Lower bounds on complete linkage's distances of groups, from the filter's rows."""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY

from ...base.arena cimport Arena
from ...base.types cimport intp, round_up
from ...simd.dispatch cimport filter_kernels
from ...simd.filter_layout cimport BAND, PANEL, pack_panel
from .bounds cimport FLOATS, FilterBounds, row_in

cdef enum:
    SLAB = 8 * BAND      # rows whose bounds are held at a time
    CHUNK = 4 * PANEL    # columns at a time, at most
    RESIDENT = 64 << 10  # float32 entries of the columns that stay in the level-2 cache


def block_bytes(intp features):
    """A bound on what `bound_block` needs beside its result."""
    return 4 * (PANEL * features + RESIDENT) + (1 << 17)


def bound_block(
    FilterBounds bounds, cnp.ndarray[intp] groups, intp row_start, intp row_stop, intp start,
    intp stop,
):
    """For each row group and column group of a block, the highest bound of their pairs.

    The points lie group by group, and the bounds are those of step 4 or 11 in bounds.pyx.
    """
    cdef const intp* group_of = &groups[0]
    cdef intp width = group_of[stop - 1] + 1 - group_of[start], d = bounds.forms[FLOATS].features
    block = np.zeros((group_of[row_stop - 1] + 1 - group_of[row_start], width), np.float32)
    cdef float* out = <float*> cnp.PyArray_DATA(block)
    cdef intp chunk = min(max(RESIDENT // (d * PANEL), 1) * PANEL, <intp> CHUNK)
    cdef intp first = start, count, row, end, j
    cdef Arena memory = Arena()
    cdef float* panels = <float*> memory.reserve(chunk * d * sizeof(float))
    cdef float* slab = <float*> memory.reserve(SLAB * CHUNK * sizeof(float))
    cdef const float* columns[CHUNK]
    cdef float terms[2 * CHUNK]  # and then the steps
    with nogil:
        while first < stop:
            count, row = min(stop - first, chunk), row_start
            for j in range(chunk):  # the last column fills up the last panel
                end = min(first + j, stop - 1)
                columns[j] = row_in(bounds, FLOATS, end)
                terms[j] = bounds.summaries[end].terms[FLOATS]
                terms[CHUNK + j] = bounds.summaries[end].steps[FLOATS]
            for j in range(round_up(count, PANEL) // PANEL):
                pack_panel(columns + j * PANEL, PANEL, d, panels + j * PANEL * d)
            while row < min(row_stop, first + count):
                end = min(row + SLAB, row_stop)
                for j in range(round_up(count, PANEL) // PANEL):
                    _bound_panel(
                        bounds, row, end, panels + j * PANEL * d, terms + j * PANEL,
                        slab + j * PANEL,
                    )
                _pool(
                    slab, group_of + row, end - row, group_of + first, count,
                    out - group_of[row_start] * width - group_of[start], width,
                )
                row = end
            first += count
    return block


cdef void _bound_panel(
    FilterBounds bounds, intp start, intp stop, const float* panel, const float* terms, float* slab
) noexcept nogil:
    cdef const float* rows[BAND]
    cdef float dots[BAND * PANEL]
    cdef float term, step
    cdef intp r, lane
    while start < stop:
        for r in range(BAND):
            rows[r] = row_in(bounds, FLOATS, min(start + r, stop - 1))
        if bounds.forms[FLOATS].is_integer:
            filter_kernels.multiply_shorts(rows, panel, bounds.forms[FLOATS].features, dots)
        else:
            filter_kernels.multiply(rows, panel, bounds.features, dots)
        for r in range(min(stop - start, <intp> BAND)):
            term = bounds.summaries[start + r].terms[FLOATS]
            step = 2 * bounds.summaries[start + r].steps[FLOATS]
            for lane in range(PANEL):
                slab[r * CHUNK + lane] = (term + terms[lane]) - (
                    dots[r * PANEL + lane] * step * terms[CHUNK + lane]
                )
        start, slab = start + BAND, slab + BAND * CHUNK


cdef void _pool(
    float* slab, const intp* row_groups, intp rows, const intp* groups, intp columns, float* out,
    intp width,
) noexcept nogil:
    """Raise out[row group, column group] to the highest of their pairs in the slab."""
    cdef float caps[CHUNK]  # a zero starts each group afresh, with no branch to mispredict
    cdef float by_group[CHUNK]
    cdef float highest
    cdef float* row
    cdef float* pooled
    cdef intp i, j, first = groups[0]
    for j in range(columns):
        caps[j] = INFINITY if j and groups[j] == groups[j - 1] else 0
    for i in range(rows):
        row, highest = slab + i * CHUNK, 0
        if i + 1 < rows and row_groups[i + 1] == row_groups[i]:
            for j in range(columns):
                row[CHUNK + j] = max(row[CHUNK + j], row[j])
            continue
        for j in range(columns):
            highest = by_group[groups[j] - first] = max(min(highest, caps[j]), row[j])
        pooled = out + row_groups[i] * width + first
        for j in range(groups[columns - 1] + 1 - first):
            pooled[j] = max(pooled[j], by_group[j])
