"""Centroid and median linkage in parallel, one narrow window of heights at a time.

These linkages are not reducible, so a mutual pair may yet be spoilt by a merge next to it. But few
of the merges below a limit that is just above the lowest height are near each other. Distances are
squared here, and keys are those of priority_queue.pyx.

1. `_refresh` finds the clusters whose nearest is below the limit, and `plan` pairs them off.
2. `_check` drops a pair if its union would be within the limit of another cluster, or near another
   planned pair. The union of a pair at height h is at least min(d(X, A), d(X, B)) - h / 4 from any
   X, so whatever is within r of it has A or B within REACH * max(r, h).
3. `merge_tangled` merges what is not planned in order of height, as the priority queue would. Once
   one of those clusters comes near a planned pair, `recall` takes that pair into the queue.
4. Nothing has come near the pairs that are still planned, so `_merge_planned` merges them at once.

The log is then out of order; linkage_matrix.pyx says how it is put right.
"""

from functools import partial
from itertools import accumulate

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, nextafter

from ..base.arena cimport Arena
from ..base.tournament cimport leaf_count, play_all, replace, runner_up
from ..base.types cimport NOBODY, Neighbour, intp, neighbour, nobody, prefetch
from .merge_log cimport MergeLog, poll, record_at
from .priority_queue cimport Entry, is_stale, merge_in_order
from .store cimport LEAST_ROOM, TASK_COST, Store

cdef enum:
    SAMPLE = 1024
    AHEAD = 4
    LEAST_LEAVES = 64  # that `runner_up` needs

cdef double REACH = 1.26  # 1 + 1 / 4, and a margin for rounding
cdef double WIDEST = 0.2, NARROWEST = 0.03  # windows, as shares of the clusters
cdef double AIM = 0.25, MOST_TANGLED = 0.45  # shares of a window's merges

cdef struct Block:
    intp start, stop  # of its clusters, and of its room in `listed`
    # It lists the clusters whose keys are below the limit, except those that follow a leader. The
    # leaders of pairs come first, and among them those of the pairs that are isolated.
    intp count, leaders, isolated
    intp planned      # isolated pairs that have not been recalled


cdef class Windows(Arena):
    cdef Store store
    cdef MergeLog merges
    cdef object key_array
    cdef double* keys
    cdef Entry* entries
    cdef intp* leader  # of the cluster's planned pair, or NOBODY. A leader's nearest is the other.
    cdef intp* listed
    cdef Block* blocks
    cdef intp block, block_count, step, planned
    cdef double limit
    # The lowest key at the start is never planned. It may be an inversion that the last store left,
    # which has to be logged before any merge that ties with its child.
    cdef double lowest
    # The queue of tangled clusters, in which each that enters takes the next slot.
    cdef Neighbour* queue
    cdef intp* queued  # by slot; in `_refresh`, the clusters that the store is asked about
    cdef intp leaves, slots
    cdef double now    # the greatest key that has been at its top
    cdef Neighbour* near  # the store's answers

    def __init__(self, Store store, MergeLog merges, intp block):
        """Each task takes a block of clusters, or less if the queries are costly."""
        cdef intp n = store.n, leaves = leaf_count(max(n, <intp> LEAST_LEAVES)), t
        self.block = block = min(8 * (TASK_COST // store.query_cost + 1), block)
        self.store, self.merges, self.block_count = store, merges, (n + block - 1) // block
        self.key_array = np.empty(n)
        self.keys = <double*> cnp.PyArray_DATA(self.key_array)
        self.entries = <Entry*> self.reserve(n * sizeof(Entry))
        self.leader = <intp*> self.reserve(n * sizeof(intp))
        self.listed = <intp*> self.reserve(n * sizeof(intp))
        self.queue = <Neighbour*> self.reserve(2 * leaves * sizeof(Neighbour))
        self.queued = <intp*> self.reserve(n * sizeof(intp))
        self.near = <Neighbour*> self.reserve((n + LEAST_ROOM) * sizeof(Neighbour))
        self.blocks = <Block*> self.reserve(self.block_count * sizeof(Block))
        for t in range(self.block_count):
            self.blocks[t] = Block(t * block, min((t + 1) * block, n), 0, 0, 0, 0)

    def run(self, threads):
        """Merge until the store is spent, and give the number of merges that were made at once.

        Where most merges are tangled however narrow the window, the priority queue takes over.
        """
        cdef intp at_once = 0, first, index
        cdef double width = 2 * NARROWEST, tangled
        self.store.asking, self.store.answers = NULL, self.near
        self.lowest = min(threads.map(self._ask_all, self.block_count))
        self.store.asking = self.queued
        while self.block_count > 2 and not self.store.is_spent() and self.set_limit(width):
            threads.map(self._refresh, self.block_count)
            with nogil:
                for index in range(self.block_count):
                    self.plan(self.blocks + index, 0, self.store.n)
            self.planned, first = sum(threads.map(self._check, self.block_count)), self.step
            with nogil:
                self.merge_tangled()
            self.merge_planned(threads)
            at_once += self.planned
            # The constants keep a window of a few merges from deciding anything.
            tangled = 1 - (self.planned + 4.0) / (self.step - first + 5)
            if tangled > MOST_TANGLED and width == NARROWEST:
                break
            width = min(max(width * min(AIM / tangled, 2), NARROWEST), WIDEST)
        if not self.store.is_spent():
            with nogil:
                self.hand_over()
        return at_once

    cdef bint set_limit(self, double width) except -1:
        """From a sample of the keys. False if ties or the greatest height leave no window."""
        keys = np.sort(self.key_array[:: self.store.n // SAMPLE | 1])
        cdef intp first = keys.searchsorted(self.limit, "right"), last = keys.searchsorted(INFINITY)
        if first == last:
            return False
        self.limit = nextafter(keys[first + <intp> (width * (last - first))], INFINITY)
        last = keys.searchsorted(self.limit)
        return 3 * (last - first) < len(keys) and self.limit < self.merges.max_height

    cdef inline void set_key(self, intp cluster, Neighbour nearest) noexcept nogil:
        self.keys[cluster] = INFINITY if nearest.index == NOBODY else nearest.distance
        self.entries[cluster].nearest, self.entries[cluster].asked = nearest.index, self.step

    cdef inline void merge(self, intp a, intp b, double height, intp step) noexcept nogil:
        """Make the store's merge number `step`. The union is left with a stale key at the limit."""
        self.store.merge(a, b, height)
        record_at(self.merges, self.merges.count + step - self.step - 1, a, b, height)
        self.keys[a], self.keys[b], self.entries[b].nearest = INFINITY, self.limit, b
        self.entries[a].changed = self.entries[b].changed = step
        self.leader[a] = self.leader[b] = NOBODY

    cdef void merge_now(self, intp cluster) noexcept nogil:
        """With its nearest."""
        cdef intp other = self.entries[cluster].nearest
        self.merge(min(cluster, other), max(cluster, other), self.keys[cluster], self.step + 1)
        self.step, self.merges.count = self.step + 1, self.merges.count + 1

    cdef int hand_over(self) except -1 nogil:
        cdef Neighbour* keys = self.queue + leaf_count(self.store.n)
        cdef intp cluster
        for cluster in range(self.store.n):
            keys[cluster] = neighbour(self.keys[cluster], cluster)
            if keys[cluster].distance == INFINITY:
                keys[cluster] = nobody()
        return merge_in_order(self.store, self.merges, self.queue, self.entries, self.step)

    # Planned pairs

    def _ask_all(self, intp index, intp worker):
        cdef intp start = self.blocks[index].start, stop = self.blocks[index].stop, cluster
        cdef double lowest = INFINITY
        with nogil:
            self.store.ask_range(start, stop, worker)
            for cluster in range(start, stop):
                self.entries[cluster].changed, self.leader[cluster] = 0, NOBODY
                self.set_key(cluster, self.near[cluster])
                lowest = min(lowest, self.keys[cluster])
        return lowest

    def _refresh(self, intp index, intp worker):
        cdef Block* block = self.blocks + index
        cdef intp* listed = self.listed + block.start
        cdef const double* keys = self.keys
        cdef double limit = self.limit
        cdef intp* stale = self.queued + block.start
        cdef intp count = 0, stale_count = 0, kept = 0, cluster, t
        with nogil:
            for cluster in range(block.start, block.stop):
                listed[count] = cluster
                count += keys[cluster] < limit
            for t in range(count):
                prefetch(self.entries + listed[min(t + 4 * AHEAD, count - 1)])
                stale[stale_count] = listed[t]
                stale_count += is_stale(self.entries, listed[t])
            self.store.ask_range(block.start, block.start + stale_count, worker)
            for t in range(stale_count):
                self.set_key(stale[t], self.near[stale[t]])
            for t in range(count):
                listed[kept] = listed[t]
                kept += keys[listed[t]] < limit
            block.count, block.leaders = kept, 0
            self.plan(block, block.start, block.stop)

    cdef void plan(self, Block* block, intp start, intp stop) noexcept nogil:
        """Pair listed clusters with their nearest in a range, unless taken or of a lower key."""
        cdef intp* leader = self.leader
        cdef intp* listed = self.listed + block.start
        cdef intp leaders = block.leaders, kept = leaders, t, cluster, other
        for t in range(leaders, block.count):
            prefetch(leader + listed[min(t + 4 * AHEAD, block.count - 1)])
            cluster = listed[kept] = listed[t]
            if leader[cluster] != NOBODY:
                continue
            other = self.entries[cluster].nearest
            if start <= other < stop and leader[other] == NOBODY:
                if self.keys[other] >= self.keys[cluster] > self.lowest:
                    leader[cluster] = leader[other] = cluster
                    listed[kept], listed[leaders] = listed[leaders], cluster
                    leaders += 1
            kept += 1
        block.leaders, block.count = leaders, kept

    def _check(self, intp index, intp worker):
        cdef Block* block = self.blocks + index
        cdef intp* listed = self.listed + block.start
        cdef intp isolated = 0, t, cluster
        with nogil:
            for t in range(block.leaders):
                cluster = listed[min(t + AHEAD, block.leaders - 1)]
                self.store.prefetch_cluster(cluster)
                prefetch(self.entries + cluster)
                cluster = listed[t]
                if self.is_isolated(cluster, self.entries[cluster].nearest, worker):
                    listed[t], listed[isolated] = listed[isolated], cluster
                    isolated += 1
            block.isolated = block.planned = isolated
        return isolated

    cdef bint is_isolated(self, intp cluster, intp other, intp worker) noexcept nogil:
        cdef Neighbour near[LEAST_ROOM]
        cdef intp a = min(cluster, other), b = max(cluster, other), t
        cdef intp count = self.store.list_near(a, b, REACH * self.limit, near, LEAST_ROOM, worker)
        for t in range(count):
            if near[t].index != a and near[t].index != b:
                if near[t].distance < self.limit or self.leader[near[t].index] != NOBODY:
                    return False
        return count >= 0

    cdef int merge_planned(self, threads) except -1:
        counts = [self.blocks[index].planned for index in range(self.block_count)]
        steps_before = [*accumulate(counts, initial=self.step)]
        self.store.start_batch()
        threads.map(partial(self._merge_planned, steps_before), self.block_count)
        self.store.finish_batch(self.planned)
        self.step, self.merges.count = self.step + self.planned, self.merges.count + self.planned
        self.merges.is_shuffled = True
        threads.report(self.merges.count / <double> self.merges.observations)
        return 0

    def _merge_planned(self, list steps_before, intp index, intp worker):
        cdef const intp* listed = self.listed + self.blocks[index].start
        cdef intp count = self.blocks[index].isolated, step = steps_before[index], t, cluster, other
        with nogil:
            for t in range(count):
                self.prefetch_merge(listed[min(t + 3 * AHEAD, count - 1)])
                cluster = listed[t]
                if self.leader[cluster] == cluster:
                    other, step = self.entries[cluster].nearest, step + 1
                    self.merge(min(cluster, other), max(cluster, other), self.keys[cluster], step)

    # Tangled clusters

    cdef int merge_tangled(self) except -1 nogil:
        cdef intp first = self.step, work = 0, slot, top, other
        self.fill_queue()
        while self.queue[1].index != NOBODY:
            poll(self.merges, &work, self.store.query_cost)
            slot = runner_up(self.queue, self.leaves)
            if slot != NOBODY:
                self.prefetch_merge(self.queued[slot])
            slot = self.queue[1].index
            top, self.now = self.queued[slot], max(self.now, self.queue[1].distance)
            if self.keys[top] != self.queue[1].distance:  # it has merged from another slot
                replace(self.queue, self.leaves, slot, nobody())
                continue
            if not is_stale(self.entries, top):
                other = self.entries[top].nearest
                if self.leader[other] != NOBODY:
                    self.recall(self.leader[other])
                    continue
                self.merge_now(top)
                top = max(top, other)
            while self.look_around(top, self.entries[top].changed > first):
                pass
            self.put(slot, top)
        return 0

    cdef void fill_queue(self) noexcept nogil:
        cdef const Block* block
        cdef intp index, t
        self.leaves, self.slots, self.now = LEAST_LEAVES, 0, 0
        for t in range(2 * self.leaves):
            self.queue[t] = nobody()
        for index in range(self.block_count):
            block = self.blocks + index
            for t in range(block.start + block.leaders, block.start + block.count):
                if self.leader[self.listed[t]] == NOBODY:
                    self.enter(self.listed[t])
        for index in range(self.block_count):
            block = self.blocks + index
            for t in range(block.start + block.isolated, block.start + block.leaders):
                self.enter_pair(self.listed[t])

    cdef inline void prefetch_merge(self, intp cluster) noexcept nogil:
        prefetch(self.entries + cluster)
        prefetch(self.keys + cluster)
        prefetch(self.leader + cluster)
        prefetch(self.merges.names + cluster)
        self.store.prefetch_cluster(cluster)

    cdef void enter_pair(self, intp leader) noexcept nogil:
        cdef intp other = self.entries[leader].nearest
        self.leader[leader] = self.leader[other] = NOBODY
        self.enter(leader)
        if self.keys[other] < self.limit:
            self.enter(other)

    cdef void enter(self, intp cluster) noexcept nogil:
        cdef intp slot, leaves = self.leaves
        if self.slots == leaves:
            for slot in range(leaves):
                self.queue[2 * leaves + slot] = self.queue[leaves + slot]
                self.queue[3 * leaves + slot] = nobody()
            self.leaves *= 2
            play_all(self.queue, self.leaves)
        self.put(self.slots, cluster)
        self.slots += 1

    cdef inline void put(self, intp slot, intp cluster) noexcept nogil:
        cdef Neighbour key = neighbour(self.keys[cluster], slot)
        self.queued[slot] = cluster
        replace(self.queue, self.leaves, slot, key if key.distance < self.limit else nobody())

    cdef bint look_around(self, intp cluster, bint is_new) noexcept nogil:
        """Refresh a key as far as the limit, and recall each pair whose union could undercut it.

        True if that has made a merge, so that the cluster must look again.
        """
        cdef Neighbour* near = self.near
        cdef double radius = REACH * self.limit if is_new else self.limit
        cdef Neighbour nearest = neighbour(self.limit, cluster)
        cdef intp step = self.step, t
        cdef intp count = self.store.list_near(cluster, cluster, radius, near, LEAST_ROOM, 0)
        if count < 0:
            nearest = self.store.nearest(cluster, 0)
        for t in range(count):
            nearest = near[t] if near[t].distance < nearest.distance else nearest
        self.set_key(cluster, nearest)
        if nearest.index == cluster:
            self.entries[cluster].asked = -1  # which makes it stale
        if is_new and self.planned:
            radius = REACH * max(min(nearest.distance, self.limit), self.now)
            if count < 0:
                count = self.store.n + LEAST_ROOM
                count = self.store.list_near(cluster, cluster, radius, near, count, 0)
            for t in range(count):
                if near[t].distance < radius and self.leader[near[t].index] != NOBODY:
                    self.recall(self.leader[near[t].index])
        return self.step > step

    cdef void recall(self, intp leader) noexcept nogil:
        """A pair that the queue has already passed is merged, as it would have been."""
        self.blocks[leader // self.block].planned -= 1
        self.planned -= 1
        if self.keys[leader] < self.now:
            self.merge_now(leader)
        else:
            self.enter_pair(leader)
