"""The `Store`, which is all that a merge algorithm knows of the clusters.

A subclass must say which cluster is nearest to a given one, and merge two. The other methods let it
stop an algorithm early, or answer with less work.
"""

from ..base.types cimport nobody


cdef class Store(Arena):
    cdef Neighbour nearest(self, intp cluster, intp worker) noexcept nogil:
        """The nearest other cluster, or UNKNOWN with a lower bound on its distance.

        A store that is given a thread pool answers several workers at once.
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

    cdef bint is_spent(self) noexcept nogil:
        """True when the algorithm should stop, so that another store can take over."""
        return False

    cdef bint is_merged(self, intp cluster) noexcept nogil:
        """True for a cluster that an earlier algorithm merged away."""
        return False

    cdef bint look_further(self, intp cluster) except -1 nogil:
        """After an UNKNOWN, make the cluster's nearest known. False if the store cannot."""
        return False

    cdef void prefetch_cluster(self, intp cluster) noexcept nogil:
        """A hint that the cluster is about to be merged or asked about."""

    cdef void merge(self, intp a, intp b, double height) noexcept nogil:
        """Merge `a` into `b`, where a < b."""

    cdef void start_batch(self) noexcept nogil:
        """Until `finish_batch`, threads may merge disjoint pairs at once, and nobody asks."""

    cdef int finish_batch(self, intp merges) except -1:
        return 0

    cdef intp list_near(
        self, intp a, intp b, double radius, Neighbour* out, intp room, intp worker
    ) noexcept nogil:
        """List the clusters within the radius of the union of a <= b, maybe with one of them.

        It gives their count, or -1 if they might not fit. For the linkages of height_windows.pyx.
        """
        return -1

    cdef int ask(self, const intp* clusters, intp count, Neighbour* out, threads) except -1 nogil:
        """Set `out[c]` to the nearest of each listed c, or of the first `count` for NULL."""
        cdef intp task = TASK_COST // self.query_cost + 1
        self.asking, self.answers = clusters, out
        if count <= 2 * task:
            self.ask_range(0, count, 0)
        else:
            with gil:
                threads.split(self._ask_some, count, min(max(task, count // 32), 8 * task))
        return 0

    def _ask_some(self, intp start, intp stop, intp worker):
        with nogil:
            self.ask_range(start, stop, worker)

    cdef void ask_range(self, intp start, intp stop, intp worker) noexcept nogil:
        cdef intp t, cluster
        for t in range(start, stop):
            cluster = self.asking[t] if self.asking else t
            self.answers[cluster] = self.nearest(cluster, worker)
