"""A store for member_median in many columns. Its distances are squared.

No recurrence gives a median's distances, so each merged cluster scans all that are older, through
the filter. A point has a list of its neighbours, and scans only once that runs out.

A large cluster's median hardly moves at a merge, so a scan leaves its bounds in a memo:

1. A memo's `drift` is the length of the path that its owner's median has taken.
2. `scan_part` notes for each other cluster a lower bound on its distance, plus the drift by then.
3. By the triangle inequality, that entry less the present drift is still a lower bound, until the
   other cluster merges. `merge` then sets the entry to 0.
"""

from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy

from ...algorithms.store cimport Store
from ...base.spin_pool cimport SpinPool
from ...base.types cimport NOBODY, UNKNOWN, Neighbour, intp, neighbour, nobody, remove_at
from ...distances.points cimport Points
from ...formulas.linkages cimport Linkage
from ...simd.dispatch cimport filter_kernels
from ...simd.filter_layout cimport Centre
from ..anchored_centres cimport AnchoredCentres, CentreScratch
from ..medians cimport Median, MedianHeaps
from ..partition cimport Cluster, Partition
from .bounds cimport BYTES, FLOATS, FilterBounds, Summary, row_in
from .neighbour_lists cimport Entry, NeighbourLists, list_of

cdef enum:
    LEAST_PART = 512  # clusters that are worth a thread

cdef double ROUNDING = 1e-9  # more than a memo's entries can be too high by

cdef struct Memo:
    intp owner, last_used
    double drift
    double* entries  # by cluster

cdef struct Scanner:  # one thread's
    CentreScratch scratch
    Neighbour best
    intp pairs


cdef class MedianCentres(AnchoredCentres):
    """A merged cluster's anchor is its rounded median, and its offset what the rounding took."""

    cdef MedianHeaps medians
    cdef SpinPool pool
    cdef double* anchors

    def __init__(self, points, sizes, SpinPool pool):
        super().__init__(Points(points), Partition(sizes, Linkage.CENTROID), 2)
        self.medians, self.pool = MedianHeaps(points, sizes), pool
        self.anchors = <double*> self.reserve(self.free_count * self.features * sizeof(double))

    cdef Centre load(self, intp cluster, double* rows) noexcept nogil:
        cdef intp place = self.slot_of[cluster] * self.features
        if self.slot_of[cluster] == NOBODY:
            return Centre(self.medians.points + cluster * self.features, self.zeros)
        return Centre(self.anchors + place, self.offsets + place)

    cdef void merge(self, intp a, intp b, CentreScratch* scratch) noexcept nogil:
        AnchoredCentres.merge(self, a, b, scratch)
        cdef intp place = self.slot_of[b] * self.features
        self.medians.merge(a, b, Median(self.anchors + place, self.offsets + place, 1), self.pool)


cdef void _scan_part(void* store, intp part, intp parts) noexcept nogil:
    (<MedianScanStore> store).scan_part(part, parts)


cdef class MedianScanStore(Store):
    """For the priority queue. Of equally near clusters, the one with the lowest number wins."""

    cdef FilterBounds bounds
    cdef MedianCentres centres
    cdef Partition partition
    cdef NeighbourLists lists
    cdef Scanner** scanners
    cdef intp* live      # the clusters, in ascending order
    cdef intp* has_list  # by cluster
    cdef Memo* memos
    cdef Memo* memo      # of the scan in hand
    cdef double* former  # room for a centre
    cdef intp memo_count, scans, workers

    def __init__(self, FilterBounds bounds, NeighbourLists lists, intp memos, intp workers):
        """`bounds` is of `MedianCentres`, and keeps its rows."""
        cdef intp n = bounds.partition.n, t
        self.bounds, self.centres, self.partition = bounds, bounds.centres, bounds.partition
        self.n, self.lists, self.memo_count, self.workers = n, lists, memos, workers
        self.query_cost = 64 * bounds.features + n * (1 + bounds.features // 256)
        self.live, self.has_list = self.sequence(n), self.indices(n, True)
        self.former = self.doubles(2 * bounds.features, 0)
        self.memos = <Memo*> self.reserve(memos * sizeof(Memo))
        for t in range(memos):
            self.memos[t] = Memo(NOBODY, 0, 0, <double*> self.reserve(n * sizeof(double)))
        self.scanners = <Scanner**> self.reserve(workers * sizeof(Scanner*))
        for t in range(workers):
            self.scanners[t] = <Scanner*> self.reserve(sizeof(Scanner))
            self.scanners[t].scratch, self.scanners[t].pairs = self.centres.scratch(self), 0

    def pairs_compared(self):
        """By the scans, through the filter or exactly."""
        return sum([self.scanners[worker].pairs for worker in range(self.workers)])

    cdef Neighbour nearest(self, intp point, intp worker) noexcept nogil:
        """Of the points that have lower numbers and are not merged, by the list alone."""
        cdef Entry* entries = list_of(self.lists, point)
        cdef Entry* lowest
        cdef double radius = self.lists.radius[point]
        cdef intp t
        while True:
            lowest = NULL
            for t in range(self.lists.counts[point]):
                if entries[t].node < point and not self.partition.is_outdated[entries[t].node]:
                    if lowest == NULL or _precedes(
                        neighbour(entries[t].value, entries[t].node),
                        neighbour(lowest.value, lowest.node),
                    ):
                        lowest = entries + t
            if lowest == NULL or lowest.value >= radius:
                return neighbour(radius, UNKNOWN)
            if lowest.is_exact:
                return neighbour(lowest.value, lowest.node)
            lowest.is_exact, lowest.value = True, self.centres.squared_distance(
                point, lowest.node, &self.scanners[worker].scratch
            )

    cdef bint look_further(self, intp point) except -1 nogil:
        self.has_list[point] = False
        return True

    cdef Neighbour nearest_owned(self, intp cluster) noexcept nogil:
        if self.has_list[cluster]:
            return self.nearest(cluster, 0)
        cdef Neighbour best = nobody()
        cdef intp t
        self.scans += 1
        self.memo = self.memo_for(cluster)
        self.memo.last_used = self.scans
        for t in range(self.workers):
            self.scanners[t].best = neighbour(INFINITY, NOBODY)
        self.centres.pool.run(_scan_part, <void*> self, self.partition.alive // LEAST_PART)
        for t in range(self.workers):
            if self.scanners[t].best.index != NOBODY:
                if best.index == NOBODY or _precedes(self.scanners[t].best, best):
                    best = self.scanners[t].best
        return best

    cdef Memo* memo_for(self, intp cluster) noexcept nogil:
        """Its own, or else the one that has gone unused for longest, cleared."""
        cdef Memo* oldest = self.memos
        cdef intp t
        for t in range(self.memo_count):
            if self.memos[t].owner == cluster:
                return self.memos + t
            if self.memos[t].last_used < oldest.last_used:
                oldest = self.memos + t
        oldest.owner, oldest.drift = cluster, 0
        for t in range(self.partition.alive):
            oldest.entries[self.live[t]] = 0
        return oldest

    cdef void scan_part(self, intp part, intp parts) noexcept nogil:
        cdef Scanner* scanner = self.scanners[part]
        cdef const intp* node_of = self.partition.node_of
        cdef const intp* live = self.live
        cdef double* entries = self.memo.entries
        cdef intp cluster = self.memo.owner, alive = self.partition.alive, t, other
        cdef double drift = self.memo.drift, reach = INFINITY, squared
        for t in range(alive * part // parts, alive * (part + 1) // parts):
            other = live[t]
            if entries[other] > reach or node_of[other] >= node_of[cluster]:
                continue
            squared = self.distance_up_to(cluster, other, scanner)
            entries[other] = max(entries[other], sqrt(squared) + drift)
            if squared < scanner.best.distance:
                scanner.best = neighbour(squared, other)
                reach = (sqrt(squared) + drift) * (1 + ROUNDING)

    cdef inline double distance_up_to(self, intp a, intp b, Scanner* scanner) noexcept nogil:
        """Their distance, or a lower bound on it that is no less than the best so far."""
        cdef const Summary* x = self.bounds.summaries + a
        cdef const Summary* y = self.bounds.summaries + b
        cdef double bound
        scanner.pairs += 1
        if self.bounds.trade:
            bound = 2. * x.steps[BYTES] * y.steps[BYTES] * filter_kernels.dot_bytes(
                row_in(self.bounds, BYTES, b), row_in(self.bounds, BYTES, a),
                self.bounds.forms[BYTES].features,
            )
            bound = (x.terms[BYTES] - bound + y.terms[BYTES]) * self.bounds.unscale
            if bound >= scanner.best.distance:
                return bound
        bound = self.bounds.lower_bound(a, b)
        if bound >= scanner.best.distance:
            return bound
        return self.centres.squared_distance(a, b, &scanner.scratch)

    cdef void merge(self, intp a, intp b, double height) noexcept nogil:
        cdef intp d = self.bounds.features, t, place = 0, step = self.partition.alive
        cdef const Cluster* clusters = self.partition.clusters
        cdef intp heavy = a if clusters[a].size > clusters[b].size else b
        cdef CentreScratch* scratch = &self.scanners[0].scratch
        cdef Centre start = self.centres.centre(heavy, scratch)
        cdef Memo* memo
        memcpy(self.former, start.anchor, d * sizeof(double))
        memcpy(self.former + d, start.offset, d * sizeof(double))
        while step > 1:  # a bisection for a's place
            place += step // 2 * (self.live[place + step // 2] <= a)
            step -= step // 2
        remove_at(self.live, sizeof(intp), self.partition.alive, place)
        self.bounds.merge(a, b, scratch)
        if self.bounds.trade:
            self.bounds.round(BYTES, b, row_in(self.bounds, FLOATS, b), d)
        self.has_list[b] = False
        for t in range(self.memo_count):
            memo = self.memos + t
            memo.entries[b] = 0
            if memo.owner == heavy:
                memo.owner = b
                memo.drift += sqrt(filter_kernels.squared_distance(
                    Centre(self.former, self.former + d), self.centres.centre(b, scratch), d
                ))
            elif memo.owner == a or memo.owner == b:
                memo.owner, memo.last_used = NOBODY, 0


cdef inline bint _precedes(Neighbour first, Neighbour second) noexcept nogil:
    if first.distance == second.distance:
        return first.index < second.index
    return first.distance < second.distance
