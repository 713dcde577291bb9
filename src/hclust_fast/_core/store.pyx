"""What a merge loop may ask of a store of clusters."""

from .basics cimport Neighbour, intp, nobody
from .workspace cimport Workspace


cdef class Store(Workspace):
    cdef Neighbour nearest(self, intp cluster, intp worker) noexcept nogil:
        """The nearest other cluster, or UNKNOWN with a lower bound on its distance.

        A store that runs under `rounds` answers several workers at once.
        """
        return nobody()

    cdef Neighbour nearest_owned(self, intp cluster) noexcept nogil:
        """Like `nearest`, but free to skip a pair that the other cluster answers for.

        The younger of two clusters owns their pair. Between two original ones, either may.
        """
        return self.nearest(cluster, 0)

    cdef bint accepts(self, intp a, intp b) noexcept nogil:
        """False when the store would rather leave this merge to another one."""
        return True

    cdef void merge(self, intp a, intp b, double height) noexcept nogil:
        """Merge `a` into `b`, where a < b."""
