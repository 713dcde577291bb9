"""A store that compares clusters member by member, for complete, average and weighted linkage.

The distance of two centres is a lower bound under any norm, so the k-d tree of centres names
the few clusters that are worth comparing.
"""

from functools import partial
from itertools import accumulate

import numpy as np

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX

from ...base.types cimport NOBODY, Neighbour, intp, neighbour, nobody, prefetch, scramble, set_all
from ...formulas.linkages cimport Linkage, Pooling, after_merge, pooling_of, share_of
from ...formulas.metrics cimport Term
from ...simd.dispatch cimport MemberPoints, kdtree_kernels
from ...simd.kdtree_layout cimport FAN, LEAF, KdLayout, Search, tag_of
from .centre_store cimport CentreStore
from .farthest_pair cimport farthest, move_inner_to_front
from .kdtree cimport search_of
from .member_scratch cimport MemberScratch, pool_members

cdef enum:
    AHEAD = 16
    MEMOS = 16
    PROBES = 16
    TASK_VALUES = 1 << 15  # of members, that a task copies

cdef double ROUNDING = 1e-12  # by which a bound may exceed the distance
cdef double STEPS_PER_TIE = 0.6
cdef double NEAR = 40         # a squared distance, in spreads
cdef double DROPPED = -1      # as a share

cdef struct Part:  # one of the clusters that the store started with
    intp start, count  # of its members
    intp next          # part of the same cluster
    double share       # in that cluster
    intp members       # of the cluster that it leads
    double* memo       # that cluster's known distances, negative where unknown; or NULL


cdef class MemberStore(CentreStore):
    """Under complete linkage its distances are sums of terms, without the metric's finish."""

    cdef MemberPoints points
    cdef KdLayout own_leaf  # the k-d tree without its nodes
    cdef double* shares  # of each member in its part
    cdef Part* parts
    cdef MemberScratch* scratches
    cdef intp workers, total, most_members
    cdef intp task  # clusters
    cdef double stake, per_merge, debt, step_cost
    cdef double settled  # the work before this round
    cdef bint may_be_over  # one worker has done its share of the work that is allowed
    cdef double* memos
    cdef intp memo_owners[MEMOS]
    cdef object threads, interruption
    cdef bint takes_maximum
    cdef bint is_stopped  # by an interruption, after which the answers mean nothing

    def __init__(self, clusters, cnp.ndarray[intp] order, Linkage linkage, space, threads):
        super().__init__(clusters, order, linkage, space, threads)
        cdef intp dims = self.index.tree.dims, n = len(clusters.members.shares), i, count
        cdef double* rows = <double*> self.reserve(n * dims * sizeof(double))
        self.points = MemberPoints(rows, dims, space.term, space.finish)
        self.own_leaf = self.index.tree
        self.own_leaf.depths = 0
        self.total = self.most_members = n
        self.workers, self.stake = threads.workers, INFINITY
        self.task = TASK_VALUES * self.n // (n * dims) + 1
        self.shares = <double*> self.reserve(n * sizeof(double))
        self.parts = <Part*> self.reserve(self.n * sizeof(Part))
        counts = threads.split(
            partial(self._find_parts, clusters.members.starts, order), self.n, self.task
        )
        threads.split(
            partial(self._copy_parts, clusters.members, [0, *accumulate(counts)]), self.n, self.task
        )
        self.scratches = <MemberScratch*> self.reserve(self.workers * sizeof(MemberScratch))
        for i in range(self.workers):
            self.scratches[i] = MemberScratch(
                &self.points, <Neighbour*> self.reserve(n * sizeof(Neighbour)),
                <Neighbour*> self.reserve((self.n + LEAF) * sizeof(Neighbour)),
                self.doubles(8 * dims + 8, 0), 0, 1 << 20, _is_interrupted, <void*> self,
            )
        self.threads, self.takes_maximum = threads, pooling_of(linkage) == Pooling.MAXIMUM
        if n == self.n:
            self.steps_per_search += STEPS_PER_TIE * self.probe_ties()
        count = n // self.n
        self.query_cost *= 2 + count * (1 if self.takes_maximum else 1 + count // 16)

    cdef double probe_ties(self) noexcept:
        """How many more points are as near as the nearest. A merged cluster compares them all."""
        cdef Search* search = search_of(self.index, 0)
        cdef intp t, ties = 0
        for t in range(PROBES):
            if CentreStore.nearest(self, scramble(t) % self.n, 0).index != NOBODY:
                search.best = neighbour(search.best.distance * (1 + ROUNDING), NOBODY)
                search.found = self.scratches.candidates
                kdtree_kernels.search(&self.index.tree, search)
                ties += max(search.found_count - 1, 0)
        search.steps = 0
        return ties / <double> PROBES

    def _find_parts(self, starts, order, intp start, intp stop, intp worker):
        """Note where the members lie in the last generation, and count them."""
        cdef const intp* firsts = <intp*> cnp.PyArray_DATA(starts)
        cdef const intp* old = <intp*> cnp.PyArray_DATA(order)
        cdef intp i, count, total = 0
        with nogil:
            for i in range(start, stop):
                count = firsts[old[i] + 1] - firsts[old[i]]
                self.parts[i] = Part(firsts[old[i]], count, NOBODY, 1, count, NULL)
                total += count
        return total

    def _copy_parts(self, members, list places, intp start, intp stop, intp worker):
        cdef const double* rows = <double*> cnp.PyArray_DATA(members.points)
        cdef const double* shares = <double*> cnp.PyArray_DATA(members.shares)
        cdef double* copy = <double*> self.points.rows
        cdef intp dims = self.points.dims, place = places[start // self.task], i, t, first, count
        with nogil:
            for i in range(start, stop):
                first = self.parts[min(i + AHEAD, stop - 1)].start
                prefetch(rows + first * dims)
                prefetch(shares + first)
                first, count = self.parts[i].start, self.parts[i].count
                for t in range(count):
                    self.shares[place + t] = shares[first + t]
                for t in range(count * dims):
                    copy[place * dims + t] = rows[first * dims + t]
                self.parts[i].start, place = place, place + count

    def limit(self, intp most_members, allowance, double step_cost):
        """Refuse larger clusters, and be spent once the `work` goes over the allowance.

        A round that goes over is cut short and merges nothing. Whether it would go over does not
        depend on the order of its queries.
        """
        self.most_members, self.step_cost = most_members, step_cost
        self.stake, self.per_merge, self.debt = allowance

    def keep_memos(self):
        """Let clusters that are costly to ask about remember their distances. For one worker.

        A giant that takes in one point after another would otherwise make the work cubic.
        """
        cdef intp t
        self.memos = <double*> self.reserve(MEMOS * self.n * sizeof(double))
        for t in range(MEMOS):
            self.memo_owners[t] = NOBODY
        self.query_cost = max(self.query_cost, min(self.total, 1 << 16))

    def work(self):
        """Roughly the nanoseconds of one core that the queries took, or infinity over the limit."""
        return INFINITY if self.is_over() else self.counted_work(0, self.workers)

    cdef inline double counted_work(self, intp first_worker, intp stop) noexcept nogil:
        cdef intp worker, steps = 0, pairs = 0
        for worker in range(first_worker, stop):
            steps += search_of(self.index, worker).steps
            pairs += self.scratches[worker].pairs
        return steps * self.step_cost + pairs * (0.2 + 0.06 * self.points.dims)

    cdef inline double allowed_work(self) noexcept nogil:
        cdef double saved = max(self.per_merge * (self.n - self.alive) - self.debt, 0.0)
        return self.stake + min(saved, self.settled)

    cdef inline bint is_over(self) noexcept nogil:
        return self.counted_work(0, self.workers) > self.allowed_work()

    cdef bint is_spent(self) noexcept nogil:
        """The algorithms ask this before each round, which may never cost more than the stake."""
        if self.is_over():
            return True
        self.settled = self.counted_work(0, self.workers)
        return self.alive <= self.stop_at or self.is_stopped

    cdef bint accepts(self, intp a, intp b) noexcept nogil:
        if self.may_be_over and self.is_over():
            return False
        if self.most_members >= self.total:
            return True
        return self.parts[a].members + self.parts[b].members <= self.most_members

    cdef Neighbour nearest(self, intp cluster, intp worker) noexcept nogil:
        if self.is_stopped:
            return nobody()
        # Reading the other workers' counts is slow, so it waits until it can matter.
        if self.may_be_over and self.is_over():
            return neighbour(0, NOBODY)
        cdef Neighbour best = self.compare_candidates(cluster, worker)
        if (self.workers + 1) * self.counted_work(worker, worker + 1) > self.allowed_work():
            self.may_be_over = True
        return best

    cdef Neighbour compare_candidates(self, intp cluster, intp worker) noexcept nogil:
        cdef MemberScratch* scratch = self.scratches + worker
        cdef Search* search = search_of(self.index, worker)
        cdef Neighbour best = self.first_candidate(cluster, worker)
        cdef intp first = best.index, pairs_before = scratch.pairs, t, lowest = 0, count
        cdef Neighbour* candidates = scratch.candidates
        cdef double distance, radius
        if first == NOBODY:
            return nobody()
        cdef bint are_points = self.parts[cluster].members == self.parts[first].members == 1
        if are_points and self.takes_maximum:
            return best
        self.list_members(cluster, scratch.members)
        best.distance = self.between(scratch, cluster, first, INFINITY)
        if are_points or self.is_stopped:
            return best
        radius = self.to_bound(best.distance)
        search.best, search.found = neighbour(radius, NOBODY), candidates
        kdtree_kernels.search(&self.index.tree, search)
        count = search.found_count
        for t in range(count):
            if self.is_stopped:
                break
            # The likeliest few go first, as each success rules out more of the rest.
            if t < 4:
                for lowest in range(t + 1, count):
                    if candidates[lowest].distance < candidates[t].distance:
                        candidates[t], candidates[lowest] = candidates[lowest], candidates[t]
            if candidates[t].distance < radius and candidates[t].index != first:
                distance = self.between(scratch, cluster, candidates[t].index, best.distance)
                if distance < best.distance:
                    best, radius = neighbour(distance, candidates[t].index), self.to_bound(distance)
        if self.memos and scratch.pairs - pairs_before > 8 * self.total:
            self.give_memo(cluster)
        return best

    cdef inline Neighbour first_candidate(self, intp cluster, intp worker) noexcept nogil:
        """The nearest centre. In a plane, a near one in the same leaf will do."""
        cdef Search* search = search_of(self.index, worker)
        cdef double spread = tag_of(&self.index.tree, cluster)[0]
        if spread and self.points.dims <= 2:
            search.item, search.best, search.found = cluster, neighbour(NEAR * spread, NOBODY), NULL
            kdtree_kernels.search(&self.own_leaf, search)
            if search.best.index != NOBODY:
                return search.best
        return CentreStore.nearest(self, cluster, worker)

    cdef inline double to_bound(self, double distance) noexcept nogil:
        """A distance in the units of the k-d tree. An arc is never shorter than its chord."""
        if not self.takes_maximum and self.points.term == Term.SQUARED_DIFFERENCE:
            distance *= distance
        return distance * (1 + ROUNDING)

    cdef intp list_members(self, intp part, Neighbour* out) noexcept nogil:
        cdef intp count = 0, t, start
        cdef double share
        while part != NOBODY:
            start, share = self.parts[part].start, self.parts[part].share
            for t in range(self.parts[part].count):
                out[count + t] = neighbour(share * self.shares[start + t], start + t)
            count += self.parts[part].count
            part = self.parts[part].next
        return count

    cdef double between(self, MemberScratch* scratch, intp a, intp b, double enough) noexcept nogil:
        """`a`'s members must be in the scratch. A distance from `enough` up may fall short."""
        cdef double* memo_a = self.parts[a].memo
        cdef double* memo_b = self.parts[b].memo
        if memo_a and memo_a[b] >= 0:
            return memo_a[b]
        if memo_b and memo_b[a] >= 0:
            return memo_b[a]
        cdef intp count_a = self.parts[a].members
        cdef Neighbour* others = scratch.members + count_a
        cdef intp count_b = self.list_members(b, others)
        cdef double result
        if self.takes_maximum:
            enough = INFINITY if memo_a or memo_b else enough
            result = farthest(scratch, scratch.members, count_a, others, count_b, 0, enough)
        else:
            result = pool_members(self.linkage, scratch, scratch.members, count_a, others, count_b)
        if memo_a:
            memo_a[b] = result
        if memo_b:
            memo_b[a] = result
        return result

    cdef void merge(self, intp a, intp b, double height) noexcept nogil:
        if self.memos:
            self.merge_memos(a, b)
        self.rescale(a, share_of(self.linkage, self.sizes[a], self.sizes[b]))
        self.parts[self.rescale(b, share_of(self.linkage, self.sizes[b], self.sizes[a]))].next = a
        self.parts[b].members += self.parts[a].members
        self.parts[a].members = 0
        CentreStore.merge(self, a, b, height)

    cdef inline intp rescale(self, intp part, double share) noexcept nogil:
        """Gives the cluster's last part."""
        while True:
            self.parts[part].share *= share
            if self.parts[part].next == NOBODY:
                return part
            part = self.parts[part].next

    # Memos

    cdef void give_memo(self, intp cluster) noexcept nogil:
        """A free one, or that of the smallest cluster."""
        cdef intp t, owner, slot = 0, members, fewest = INT64_MAX
        if self.parts[cluster].memo:
            return
        for t in range(MEMOS):
            owner = self.memo_owners[t]
            members = 0 if owner == NOBODY else self.parts[owner].members
            if members < fewest:
                slot, fewest = t, members
        if fewest:
            self.parts[self.memo_owners[slot]].memo = NULL
        self.memo_owners[slot], self.parts[cluster].memo = cluster, self.memos + slot * self.n
        set_all(self.parts[cluster].memo, self.n, -1)

    cdef void merge_memos(self, intp a, intp b) noexcept nogil:
        """A known distance to either side stays known, so that no pair is compared again."""
        cdef double* memo_a = self.parts[a].memo
        cdef double* memo_b = self.parts[b].memo
        cdef double* kept = memo_b if memo_b else memo_a
        cdef double* memo
        cdef intp other, t
        for t in range(MEMOS):
            other = self.memo_owners[t]
            if other == a or other == b:
                self.memo_owners[t] = b if self.parts[other].memo == kept else NOBODY
            elif other != NOBODY:
                memo = self.parts[other].memo
                memo[b] = self.to_union(other, a, b) if max(memo[a], memo[b]) >= 0 else -1
        if not kept:
            return
        for other in range(self.n):
            memo = self.parts[other].memo
            if other == a or other == b or self.parts[other].members == 0:
                continue
            if memo:
                kept[other] = memo[b]
            elif kept[other] >= 0 or (memo_a and memo_a[other] >= 0):
                kept[other] = self.to_union(other, a, b)
        self.parts[a].memo, self.parts[b].memo = NULL, kept

    cdef double to_union(self, intp other, intp a, intp b) noexcept nogil:
        self.list_members(other, self.scratches.members)
        return after_merge(
            self.linkage, self.between(self.scratches, other, a, INFINITY),
            self.between(self.scratches, other, b, INFINITY), 0, self.sizes[a], self.sizes[b], 0, 0
        )

    def raise_if_interrupted(self):
        """An algorithm that was interrupted ends as if it were done, with meaningless merges."""
        interruption, self.interruption = self.interruption, None
        if interruption is not None:
            raise interruption

    def members(self):
        """The points and their shares, live cluster by live cluster, and where each one starts.

        Under complete linkage in a plane, it leaves out most that are inside a convex hull.
        """
        counts = [(0, 0), *self.threads.split(self._count_members, self.n, self.task)]
        places = np.cumsum(counts, axis=0).tolist()
        cdef intp total = places[len(places) - 1][1]
        starts = np.empty(self.alive + 1, np.intp)
        result = np.empty((total, self.points.dims)), np.empty(total), starts
        self.threads.split(partial(self._copy_members, result, places), self.n, self.task)
        starts[self.alive] = total
        return result

    def _count_members(self, intp start, intp stop, intp worker):
        cdef MemberScratch* scratch = self.scratches + worker
        cdef bint has_hulls = self.takes_maximum and self.points.dims == 2
        cdef intp clusters = 0, total = 0, cluster, count, inner, t
        with nogil:
            for cluster in range(start, stop):
                count = self.parts[cluster].members
                if has_hulls and count > FAN and self.parts[cluster].next != NOBODY:
                    self.list_members(cluster, scratch.members)
                    inner = move_inner_to_front(self.points.rows, scratch.members, count)
                    for t in range(inner):
                        self.shares[scratch.members[t].index] = DROPPED
                    count -= inner
                clusters, total = clusters + (count > 0), total + count
        return clusters, total

    def _copy_members(self, tuple result, list places, intp start, intp stop, intp worker):
        cdef double* points = <double*> cnp.PyArray_DATA(result[0])
        cdef double* shares = <double*> cnp.PyArray_DATA(result[1])
        cdef intp* starts = <intp*> cnp.PyArray_DATA(result[2])
        cdef Neighbour* members = self.scratches[worker].members
        cdef intp dims = self.points.dims, cluster, row, place, t, k
        row, place = places[start // self.task]
        with nogil:
            for cluster in range(start, stop):
                if self.parts[cluster].members == 0:
                    continue
                starts[row], row = place, row + 1
                for t in range(self.list_members(cluster, members)):
                    if self.shares[members[t].index] != DROPPED:
                        shares[place] = members[t].distance
                        for k in range(dims):
                            points[place * dims + k] = self.points.rows[members[t].index * dims + k]
                        place += 1


cdef bint _is_interrupted(void* context) noexcept with gil:
    store = <MemberStore> context
    if store.interruption is None:
        try:
            PyErr_CheckSignals()
        except BaseException as error:
            store.interruption = error
    store.is_stopped = store.interruption is not None or store.threads.is_abandoned
    return store.is_stopped
