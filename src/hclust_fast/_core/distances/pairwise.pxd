from ..base.arena cimport Arena
from ..base.types cimport intp
from ..formulas.metrics cimport Finish, Formula, MissingRule, Term
from .points cimport Points
from .sparse cimport Postings

cdef enum:
    BUFFER_ROWS = 8
    SCRATCH_ROWS = 7  # five, and two more numbers

cdef struct Tiles:  # one task's buffers
    double* panels
    double* centred_panels
    double* rows         # that had to be converted
    double* centred_rows
    double* first
    double* second
    double* buffer        # BUFFER_ROWS rows
    Postings postings
    intp start, stop     # the chunk's points
    intp width, end      # of a chunk, and of the last one
    bint has_panels, has_centred_panels
    intp product_credit  # products are given up in a task where too many cancel
    void* sink           # for `emit`
    intp fault


cdef class Distances(Arena):
    cdef intp count
    cdef Points points, originals
    cdef bint is_thin
    cdef const double* point_terms
    cdef const double* centre
    cdef Formula formula
    cdef Term term, second_term
    cdef Finish finish
    cdef MissingRule missing
    cdef const double* error_bounds
    cdef const double* mixing

    cdef void make_tiles(self, Tiles* tiles, Arena memory, intp start, intp stop, intp entries)
    cdef bint next_chunk(self, Tiles* tiles) noexcept nogil
    cdef void fill_rows(self, Tiles* tiles, intp i, intp height, intp first) noexcept nogil
    cdef void fill_thin_row(self, Tiles* tiles, intp i, intp first) noexcept nogil
    cdef bint multiply(
        self, Tiles* tiles, const double** rows, intp i, intp height, intp start, intp stop
    ) noexcept nogil
    cdef void pack(
        self, Tiles* tiles, const double* centre, intp skipped, intp d, double* panels
    ) noexcept nogil
    cdef void finish_row(
        self, Tiles* tiles, intp i, intp start, intp stop, intp shift
    ) noexcept nogil
    cdef void emit(
        self, Tiles* tiles, intp i, intp start, double* values, intp count
    ) noexcept nogil
    cdef void finish_values(
        self, intp i, intp start, double* values, const double* second, intp count, double* buffer
    ) noexcept nogil
    cdef void note_fault(self, Tiles* tiles, intp i, intp j) noexcept nogil
    cdef const double* pick_up(self, intp i, double* scratch) noexcept nogil
    cdef void put_down(self, intp i, double* scratch) noexcept nogil
    cdef double between(self, intp i, const double* row, intp j, double* scratch) noexcept nogil
    cdef double careful_distance(self, intp i, intp j, double* buffer) noexcept nogil
