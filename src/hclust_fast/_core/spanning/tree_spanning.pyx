"""Boruvka's rounds on a k-d tree. boruvka.pyx says why components may be known by their leaders.

The points are cut into blocks, which are regions of space. A task does what concerns only the
leaders in its own block, and lists the rest, which one thread then does in a fixed order.
"""

from functools import partial
from itertools import accumulate

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY

from ..algorithms.merge_log cimport MergeLog, record_at
from ..base.arena cimport Arena
from ..base.types cimport (
    NOBODY, Neighbour, count_ones, find_root, intp, lowest_one, neighbour, round_up,
)
from ..simd.dispatch cimport kdtree_kernels
from ..simd.kdtree_layout cimport LEAF, MIXED, KdLayout, Packet, Search, Tag, summary_of, tag_of
from ..stores.kdtree.kdtree cimport KdTree, nearest_within, search_of
from .boruvka cimport join

cdef enum:
    RECENT = 256

cdef struct Block:
    intp start, stop  # of its points, and of its room in `roots` and `listed`
    intp roots
    intp joined       # leaders that it has joined, listed from the start of its room
    intp left_over    # points or leaders, listed from the end of its room


cdef class TreeSpanning(Arena):
    """Lengths are sums of terms, without the metric's finish."""

    cdef readonly KdTree index
    cdef object threads
    cdef intp n, leaves, block_count
    cdef readonly intp components
    cdef readonly double steps_per_search
    cdef readonly object leaders  # by point
    cdef intp* leader
    cdef intp* parent         # by leader
    cdef Block* blocks
    cdef intp* roots
    cdef intp* listed
    cdef Neighbour* nearest   # by point: outside its component, or NOBODY and a lower bound
    cdef Neighbour* shortest  # by leader
    cdef intp* known          # by leaf: a bit for each point that has its nearest
    cdef double* floors       # by leaf: a lower bound on its points' edges

    def __init__(self, points, order, space, threads, intp block):
        """Point i is row `order[i]`."""
        cdef intp n = len(order), t, stop
        self.n = self.components = n
        self.threads, block = threads, round_up(block, LEAF)
        self.index = KdTree(points, None, order, space.term, Tag.COMPONENT, threads)
        self.leaves, self.block_count = (n + LEAF - 1) // LEAF, (n + block - 1) // block
        self.leaders = np.empty(n, np.intp)
        self.leader = <intp*> cnp.PyArray_DATA(self.leaders)
        self.parent = <intp*> self.reserve(n * sizeof(intp))
        self.roots = <intp*> self.reserve(n * sizeof(intp))
        self.listed = <intp*> self.reserve(n * sizeof(intp))
        self.known, self.floors = self.indices(self.leaves, 0), self.doubles(self.leaves, 0)
        self.nearest = <Neighbour*> self.reserve(n * sizeof(Neighbour))
        self.shortest = <Neighbour*> self.reserve(n * sizeof(Neighbour))
        self.blocks = <Block*> self.reserve(self.block_count * sizeof(Block))
        for t in range(self.block_count):
            stop = min((t + 1) * block, n)
            self.blocks[t] = Block(t * block, stop, stop - t * block, 0, 0)
        threads.map(self._start_block, self.block_count)
        with nogil:
            self.index.summarise_tags(1)
            self.steps_per_search = self.index.probe()

    def _start_block(self, intp index, intp worker):
        cdef const KdLayout* tree = &self.index.tree
        cdef intp start = self.blocks[index].start, stop = self.blocks[index].stop, i
        with nogil:
            for i in range(start, stop):
                tag_of(tree, i)[0] = self.leader[i] = self.parent[i] = self.roots[i] = i
                self.nearest[i] = neighbour(0, NOBODY)
                self.shortest[i] = neighbour(INFINITY, NOBODY)
            for i in range(start // LEAF, (stop + LEAF - 1) // LEAF):
                summary_of(tree, 0, i)[0] = MIXED

    def join_round(self, MergeLog merges):
        """At least halve the components. Gives the leaves and nodes that it took."""
        cdef intp before = self.index.count_steps(), first = merges.count
        cdef intp dims = self.index.tree.dims
        cdef intp task = <intp> ((1 << 14) / (self.steps_per_search * (dims + 4))) + 1
        task = min(task, max(self.leaves // 16, task // 4 + 1))
        if self.index.stake < INFINITY:  # searches that turn costly must stop soon
            task = min(task, self.leaves // 64 + 1)
        self.threads.split(self._search_some, self.leaves, task)
        self.find_shortest(False)
        steps_before = [*accumulate(self.threads.map(self._join, self.block_count), initial=first)]
        merges.count = steps_before[self.block_count]
        with nogil:
            self.join_across_blocks(merges)
        self.threads.map(partial(self._relabel, merges, steps_before), self.block_count)
        self.components -= merges.count - first
        if self.components > 1:
            self.index.summarise_tags(1)
            self.find_shortest(True)
        return self.index.count_steps() - before

    def _search_some(self, intp start, intp stop, intp worker):
        """Only a point that might beat its component's shortest known edge has to search."""
        cdef const KdLayout* tree = &self.index.tree
        cdef Neighbour recent[RECENT]  # the shortest edge that this task knows, by component
        cdef Packet packet
        cdef intp leaf, lane, lanes, only, i
        cdef double floor
        with nogil:
            for i in range(RECENT):
                recent[i].index = NOBODY
            for leaf in range(start, stop):
                only = <intp> summary_of(tree, 0, leaf)[0]
                if only != MIXED and self.floors[leaf] >= self.bound_of(only, recent)[0]:
                    continue
                lanes = 0
                for lane in range(min(self.n - leaf * LEAF, <intp> LEAF)):
                    i = leaf * LEAF + lane
                    packet.distances[lane] = self.bound_of(self.leader[i], recent)[0]
                    lanes |= <intp> (self.nearest[i].distance < packet.distances[lane]) << lane
                packet.leaf, packet.lanes = leaf, lanes & ~self.known[leaf]
                self.search_lanes(&packet, recent, worker)
                floor = INFINITY
                for i in range(leaf * LEAF, min((leaf + 1) * LEAF, self.n)):
                    floor = min(floor, self.nearest[i].distance)
                self.floors[leaf] = floor

    cdef inline double* bound_of(self, intp leader, Neighbour* recent) noexcept nogil:
        cdef Neighbour* own = recent + <size_t> leader % RECENT
        if own.index != leader:
            own[0] = neighbour(self.shortest[leader].distance, leader)
        return &own.distance

    cdef void search_lanes(self, Packet* packet, Neighbour* recent, intp worker) noexcept nogil:
        cdef Search* search = search_of(self.index, worker)
        cdef bint is_packet = count_ones(packet.lanes) >= self.index.packets_from
        cdef intp lanes = packet.lanes, lane, i
        cdef Neighbour nearest
        cdef double* bound
        if is_packet:
            kdtree_kernels.search_packet(&self.index.tree, search, packet)
        while lanes:
            lane, lanes = lowest_one(lanes), lanes & (lanes - 1)
            i = packet.leaf * LEAF + lane
            bound = self.bound_of(self.leader[i], recent)
            if is_packet:
                nearest = neighbour(packet.distances[lane], packet.nearest[lane])
                search.beyond = packet.beyond[lane]
            elif self.nearest[i].distance < bound[0]:
                nearest = nearest_within(self.index, worker, i, bound[0])
            else:
                continue
            bound[0] = min(bound[0], nearest.distance)
            if nearest.index == NOBODY:
                nearest.distance = search.beyond
            self.nearest[i] = nearest
            self.known[packet.leaf] |= <intp> (nearest.index != NOBODY) << lane

    cdef int find_shortest(self, bint has_joined) except -1:
        """Give each component the shortest of its points' known edges."""
        cdef const Block* block
        cdef intp index, t, i
        self.threads.map(partial(self._offer_edges, has_joined), self.block_count)
        with nogil:
            for index in range(self.block_count):
                block = self.blocks + index
                for t in range(block.stop - block.left_over, block.stop):
                    i = self.listed[t]
                    _offer(self.shortest + self.leader[i], self.nearest[i])
        return 0

    def _offer_edges(self, bint has_joined, intp index, intp worker):
        cdef Block* block = self.blocks + index
        cdef const Neighbour* nearest = self.nearest
        cdef const intp* leaders = self.leader
        cdef Neighbour recent[RECENT]  # the shortest edge that is listed, by component
        cdef Neighbour* own
        cdef intp start = block.start, stop = block.stop, end = stop, leaf, lanes, i, leader
        with nogil:
            for i in range(RECENT):
                recent[i].index = NOBODY
            for leaf in range(start // LEAF, (stop + LEAF - 1) // LEAF):
                if has_joined:
                    self.forget_inner_edges(leaf)
                lanes = self.known[leaf]
                while lanes:
                    i, lanes = leaf * LEAF + lowest_one(lanes), lanes & (lanes - 1)
                    leader = leaders[i]
                    if <size_t> (leader - start) < <size_t> (stop - start):
                        _offer(self.shortest + leader, nearest[i])
                        continue
                    own = recent + <size_t> leader % RECENT
                    if own.index != leader or nearest[i].distance < own.distance:
                        own[0], end = neighbour(nearest[i].distance, leader), end - 1
                        self.listed[end] = i
            block.left_over = stop - end

    cdef inline void forget_inner_edges(self, intp leaf) noexcept nogil:
        cdef intp lanes = self.known[leaf], known = lanes, lane, i, is_inner
        while lanes:
            lane, lanes = lowest_one(lanes), lanes & (lanes - 1)
            i = leaf * LEAF + lane
            is_inner = self.leader[self.nearest[i].index] == self.leader[i]
            self.nearest[i].index |= -is_inner
            known ^= is_inner << lane
        self.known[leaf] = known

    def _join(self, intp index, intp worker):
        """Join along the edges between the block's own leaders, and give their number."""
        cdef Block* block = self.blocks + index
        cdef Neighbour* shortest = self.shortest
        cdef intp* parent = self.parent
        cdef intp* listed = self.listed
        cdef intp start = block.start, stop = block.stop, joined = start, end = stop, t, root, other
        with nogil:
            for t in range(start, start + block.roots):
                root = self.roots[t]
                other = self.leader[shortest[root].index]
                if <size_t> (other - start) < <size_t> (stop - start):
                    other = parent[root] = find_root(parent, other)
                    listed[joined] = root
                    joined += other != root
                else:
                    end -= 1
                    listed[end] = root
                shortest[root].index = other
            for t in range(joined - 1, start - 1, -1):  # a parent was joined later, or not at all
                parent[listed[t]] = parent[parent[listed[t]]]
            block.joined, block.left_over = joined - start, stop - end
        return block.joined

    cdef void join_across_blocks(self, MergeLog merges) noexcept nogil:
        """Afterwards each old leader's grandparent is its new leader."""
        cdef const Block* block
        cdef intp index, t
        for index in range(self.block_count):
            block = self.blocks + index
            for t in range(block.stop - block.left_over, block.stop):
                join(self.parent, self.listed[t], self.shortest[self.listed[t]], merges)
        for index in range(self.block_count - 1, -1, -1):
            block = self.blocks + index
            for t in range(block.stop - 1, block.stop - block.left_over - 1, -1):
                self.parent[self.listed[t]] = self.parent[self.parent[self.listed[t]]]

    def _relabel(self, MergeLog merges, list steps_before, intp index, intp worker):
        """Record the block's own joins, and give its points their new leaders."""
        cdef const KdLayout* tree = &self.index.tree
        cdef Block* block = self.blocks + index
        cdef const intp* parent = self.parent
        cdef Neighbour* shortest = self.shortest
        cdef intp* roots = self.roots + block.start
        cdef intp* leaders
        cdef double* tags
        cdef intp first = steps_before[index], kept = 0, t, root, leaf, lane, only, differences
        with nogil:
            for t in range(block.joined):
                root = self.listed[block.start + t]
                record_at(merges, first + t, root, shortest[root].index, shortest[root].distance)
            for t in range(block.roots):
                root = roots[kept] = roots[t]
                shortest[root] = neighbour(INFINITY, NOBODY)
                kept += parent[root] == root
            block.roots = kept
            for leaf in range(block.start // LEAF, (block.stop + LEAF - 1) // LEAF):
                only = <intp> summary_of(tree, 0, leaf)[0]
                if only != MIXED and parent[only] == only:
                    continue
                leaders, tags = self.leader + leaf * LEAF, tag_of(tree, leaf * LEAF)
                only, differences = parent[parent[leaders[0]]], 0
                for lane in range(min(self.n - leaf * LEAF, <intp> LEAF)):
                    tags[lane] = leaders[lane] = parent[parent[leaders[lane]]]
                    differences |= leaders[lane] ^ only
                summary_of(tree, 0, leaf)[0] = <intp> MIXED if differences else only


cdef inline void _offer(Neighbour* shortest, Neighbour edge) noexcept nogil:
    """Keep the shorter edge, without a branch on the lengths, which would be mispredicted."""
    shortest.index ^= (shortest.index ^ edge.index) & -<intp> (edge.distance < shortest.distance)
    shortest.distance = min(shortest.distance, edge.distance)
