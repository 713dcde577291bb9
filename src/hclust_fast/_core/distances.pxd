from .basics cimport intp
from .metrics cimport Finish, Formula, Term
from .workspace cimport Workspace

cdef struct Tiles:  # one task's buffers
    double* panels
    double* centred_panels
    double* centred_rows
    double* first
    double* second
    double* gaps
    intp start, stop     # the chunk's points
    intp width, end      # of a chunk, and of the last one
    bint has_panels, has_centred_panels
    intp product_credit  # products are given up in a task where too many cancel
    void* sink           # for `emit`
    intp fault


cdef class Distances(Workspace):
    cdef intp count
    cdef const double* points
    cdef const double* owns
    cdef const double* centre
    cdef Formula formula
    cdef Term term, second_term
    cdef Finish finish
    cdef const double* doubts
    cdef const double* originals
    cdef const double* mixing

    cdef int make_tiles(
        self, Tiles* tiles, Workspace memory, intp start, intp stop, intp entries
    ) except -1
    cdef bint next_chunk(self, Tiles* tiles) noexcept nogil
    cdef void fill_rows(self, Tiles* tiles, intp i, intp height, intp first) noexcept nogil
    cdef bint multiply(
        self, Tiles* tiles, const double** rows, intp i, intp height, intp start, intp stop
    ) noexcept nogil
    cdef void pack(self, Tiles* tiles, const double* centre, double* panels) noexcept nogil
    cdef void finish_row(
        self, Tiles* tiles, intp i, intp start, intp stop, intp shift
    ) noexcept nogil
    cdef void emit(
        self, Tiles* tiles, intp i, intp start, double* values, intp count
    ) noexcept nogil
    cdef double careful_distance(self, intp i, intp j, double* gaps) noexcept nogil
