"""A `ListStore` for complete linkage, over a square matrix of lower bounds between groups.

The store's items are groups of points, which lie group by group. The matrix never changes.

1. The highest entry between two clusters' groups bounds their distance from below. `scan` fills
   lists with such bounds, and reads only whole rows to do so.
2. By steps 4 and 11 in bounds.pyx, an entry also bounds the distance of its two groups from above.
3. So `distance` computes the pairs of the two groups with the highest entry, and then only those of
   groups whose upper bound exceeds the farthest pair so far.
"""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport uint8_t
from libc.string cimport memset

from ...base.types cimport NOBODY, UNKNOWN, intp
from ...distances.pairwise cimport Distances
from ...distances.points cimport row_of
from ...formulas.metrics cimport Term
from ...simd.dispatch cimport metric_kernels
from ...simd.filter_layout cimport underflow
from ..partition cimport Partition
from .bounds cimport FilterBounds
from .list_store cimport TOO_COSTLY, ListStore
from .neighbour_lists cimport Entry, NeighbourLists, list_of, offer

cpdef enum:
    HELD_ROWS = 16  # converted at a time

cdef struct Scratch:  # of one worker
    intp pairs      # of points, that it has computed
    intp* columns   # by group
    float* highest
    double* rows


cdef class FarthestListStore(ListStore):
    cdef Distances distances
    cdef const float* matrix
    cdef const intp* starts
    cdef double* excesses  # by group, what its points add to a lower bound to make it an upper one
    cdef double unscale
    cdef intp most_pairs, budget, workers
    cdef Scratch** scratches

    def __init__(
        self, Distances distances, FilterBounds bounds, matrix, starts, Partition partition,
        NeighbourLists lists, intp most_pairs, intp budget, intp workers,
    ):
        """One distance may compute `most_pairs` pairs of points, and all of them `budget`."""
        super().__init__(partition, lists, 1, workers)
        cdef intp n = self.n, d = bounds.features, group, point, worker
        cdef double excess
        self.distances, self.matrix = distances, <float*> self.hold(matrix)
        self.starts, self.excesses = <intp*> self.hold(starts), self.doubles(n, 0)
        self.unscale = bounds.unscale
        self.most_pairs, self.budget, self.workers = most_pairs, budget, workers
        self.query_cost = 2048 + 64 * d
        for group in range(n):
            for point in range(self.starts[group], self.starts[group + 1]):
                excess = 2 * (bounds.slack * bounds.summaries[point].length + underflow())
                self.excesses[group] = max(self.excesses[group], excess)
        self.scratches = <Scratch**> self.reserve(workers * sizeof(Scratch*))
        for worker in range(workers):
            self.scratches[worker] = <Scratch*> self.reserve(sizeof(Scratch))
            self.scratches[worker][0] = Scratch(
                0, self.indices(n, 0), <float*> self.reserve(n * sizeof(float)),
                self.doubles((HELD_ROWS + 1) * d, 0),
            )

    cdef bint is_spent(self) noexcept nogil:
        cdef intp pairs = 0, worker
        for worker in range(self.workers):
            pairs += self.scratches[worker].pairs
        return pairs > self.budget or ListStore.is_spent(self)

    cdef void join(self, intp a, intp b, double height) noexcept nogil:
        self.partition.merge(a, b, 0)

    cdef double distance(self, intp a, intp b, intp worker) noexcept nogil:
        cdef Scratch* own = self.scratches[worker]
        cdef intp count = 0, limit = own.pairs + self.most_pairs, group, t, top = NOBODY, next
        cdef double excess = 0, farthest, needed
        cdef const float* row
        if self.partition.clusters[a].members > self.partition.clusters[b].members:
            a, b = b, a
        group = self.partition.clusters[b].head
        while group != NOBODY:
            own.columns[count], excess = group, max(excess, self.excesses[group])
            group, count = self.partition.members[group].next, count + 1
        group = top = self.partition.clusters[a].head
        while group != NOBODY:
            next = self.partition.members[group].next
            own.highest[group] = _highest(self.matrix + group * self.n, own.columns, count)
            top, group = group if own.highest[group] > own.highest[top] else top, next
        t = 0
        while self.matrix[top * self.n + own.columns[t]] < own.highest[top]:
            t += 1
        own.columns[0], own.columns[t] = own.columns[t], own.columns[0]
        farthest, group = self.between(top, own.columns[0], own), self.partition.clusters[a].head
        while group != NOBODY:
            row = self.matrix + group * self.n
            needed = farthest / self.unscale - self.excesses[group]
            if own.highest[group] + excess > needed:
                for t in range(group == top, count):
                    if row[own.columns[t]] + self.excesses[own.columns[t]] > needed:
                        if own.pairs > limit:
                            return TOO_COSTLY
                        farthest = max(farthest, self.between(group, own.columns[t], own))
                        needed = farthest / self.unscale - self.excesses[group]
            group = self.partition.members[group].next
        return self.finished(farthest)

    cdef double finished(self, double value) noexcept nogil:
        """The distance for a squared one."""
        metric_kernels.finish(
            self.distances.finish, &self.distances.formula, &value, NULL, 0, &value, 1
        )
        return value

    cdef double between(self, intp group, intp other, Scratch* own) noexcept nogil:
        """The greatest squared distance between two groups. The filter's units could underflow."""
        cdef const double* rows[HELD_ROWS]
        cdef const double* row
        cdef intp d = self.distances.formula.features, first = self.starts[group], count, t, j
        cdef double farthest = 0
        while first < self.starts[group + 1]:
            count = min(self.starts[group + 1] - first, <intp> HELD_ROWS)
            for t in range(count):
                rows[t] = row_of(self.distances.points, first + t, own.rows + t * d)
            for j in range(self.starts[other], self.starts[other + 1]):
                row = row_of(self.distances.points, j, own.rows + HELD_ROWS * d)
                for t in range(count):
                    farthest = max(farthest, metric_kernels.sum_pair(
                        Term.SQUARED_DIFFERENCE, &self.distances.formula, rows[t], row
                    ))
                own.pairs += count
            first += count
        return farthest

    def scan(self, clusters, threads):
        """Renew these clusters' lists. False if the bounds leave too much to compute."""
        is_done = threads.split(
            lambda i, j, worker: self._scan_some(clusters[i:j], worker), len(clusters), 4
        )
        return all(is_done) and not self.is_spent()

    def _scan_some(self, cnp.ndarray[intp] clusters, intp worker):
        cdef intp t
        cdef bint is_done = True
        with nogil:
            for t in range(clusters.shape[0]):
                self.list_bounds(clusters[t], self.scratches[worker])
                if self.nearest(clusters[t], worker).index == UNKNOWN:
                    is_done = is_done and self.list_nearest(clusters[t], worker)
        return is_done

    cdef void list_bounds(self, intp cluster, Scratch* own) noexcept nogil:
        """Leaves the cluster's bound to each group in `own.highest`."""
        cdef intp n = self.n, group = self.partition.clusters[cluster].head, other, t
        cdef const uint8_t* is_alive = self.partition.alive_flags
        cdef Entry* entries = list_of(self.lists, cluster)
        cdef double* radius = self.lists.radius + cluster
        cdef float* highest = own.highest
        cdef const float* row
        cdef double value
        memset(highest, 0, n * sizeof(float))
        while group != NOBODY:
            row = self.matrix + group * n
            for other in range(n):
                highest[other] = max(highest[other], row[other])
            group = self.partition.members[group].next
        self.lists.counts[cluster], radius[0] = 0, INFINITY  # unfinished, until all are listed
        for other in range(n):
            if (highest[other] < radius[0]) & is_alive[other] and other != cluster:
                value = self.bound_to(other, highest, radius[0])
                offer(self.lists, cluster, Entry(value, self.partition.node_of[other], False))
        for t in range(self.lists.counts[cluster]):
            entries[t].value = self.finished(entries[t].value * self.unscale)
        radius[0] = min(self.finished(radius[0] * self.unscale), self.lists.widest)

    cdef float bound_to(self, intp other, const float* highest, double enough) noexcept nogil:
        cdef intp group = self.partition.clusters[other].head
        cdef float bound = 0
        while group != NOBODY and bound < enough:
            bound, group = max(bound, highest[group]), self.partition.members[group].next
        return bound

    cdef bint list_nearest(self, intp cluster, intp worker) noexcept nogil:
        """List only the nearest, where more bounds than a list holds lie below its distance."""
        cdef Scratch* own = self.scratches[worker]
        cdef Entry* entries = list_of(self.lists, cluster)
        cdef Entry best = Entry(self.lists.widest, NOBODY, True)
        cdef intp limit = own.pairs + self.most_pairs, other
        cdef double value
        for other in range(self.lists.counts[cluster]):
            if entries[other].is_exact and entries[other].value < best.value:
                best = entries[other]
        for other in range(self.n):
            if other == cluster or self.is_merged(other):
                continue
            value = self.bound_to(other, own.highest, INFINITY) * self.unscale
            if self.finished(value) < best.value:
                value = self.distance(cluster, other, worker)
                if value == TOO_COSTLY or own.pairs > limit:
                    return False
                if value < best.value:
                    best = Entry(value, self.partition.node_of[other], True)
        entries[0], self.lists.counts[cluster] = best, best.node != NOBODY
        self.lists.radius[cluster], self.stuck_at[cluster] = best.value, INFINITY
        return True


cdef inline float _highest(const float* row, const intp* columns, intp count) noexcept nogil:
    cdef float even = row[columns[count - 1]], odd = 0
    cdef intp t
    for t in range(count // 2):
        even, odd = max(even, row[columns[2 * t]]), max(odd, row[columns[2 * t + 1]])
    return max(even, odd)
