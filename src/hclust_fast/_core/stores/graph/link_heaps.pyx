"""Merges along the shortest link, where a merge costs only the links of the side that has fewer.

So a star takes O(n log n). Each link lies in the heap of the end that has more links, its owner,
and a tournament finds the best heap. A hash table finds the link between two clusters.

Where a missing link has the length `absent`, a merge also lengthens the other side's links, and
that is put off. A link names the two nodes of the tree that its length was true for. If such a node
now has the share s of its cluster, the length is s * length + (1 - s) * absent. That keeps the
order within the owner's heap. Growth at the other end leaves a lower bound, which is corrected when
it reaches the top.

Dhulipala, Eisenstat, Lacki, Mirrokni and Shi (2021), Hierarchical agglomerative graph clustering in
nearly-linear time.
Fredman, Sedgewick, Sleator and Tarjan (1986), The pairing heap.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.string cimport memset

from ...algorithms.merge_log cimport MergeLog, poll, record
from ...base.arena cimport Arena
from ...base.tournament cimport leaf_count, play_all, replace
from ...base.types cimport NOBODY, Neighbour, intp, is_nearer, neighbour, nobody, prefetch, scramble
from ...formulas.linkages cimport Linkage, checked, share_of
from .links cimport Link, mixed

cnp.import_array()

cdef enum:
    GONE = 2       # in place of the side that owns a link
    HUB = 64       # links. A heap of more starts sorted, which makes each pop one step.
    LINK_COST = 64

cdef struct Hooks:  # of a link
    int child, sibling, before  # in its heap. `before` is the sibling or the parent that names it.
    int next[2]                 # at each end, that cluster's next arc: 2 * link + side
    int collision               # the next link in its bucket of the hash table

cdef struct Node:  # of the tree, in a union-find forest
    double share, rest  # its share of `parent`, and 1 - share without the cancellation
    int parent
    int cluster         # for a root

cdef struct Cluster:
    double size
    int node, heap, first_arc, arc_count


cdef class LinkHeaps(Arena):
    cdef Linkage linkage
    cdef double absent
    cdef bint fills_in  # a missing link has the length `absent`; otherwise it does not count
    cdef intp n, leaves, link_count, node_count, work
    cdef Link* links    # whose ends are nodes
    cdef Hooks* hooks
    cdef unsigned char* owners
    cdef int* buckets
    cdef Node* nodes
    cdef Cluster* clusters
    cdef Neighbour* queue

    def __init__(self, cnp.ndarray array, cnp.ndarray[double] sizes, Linkage linkage, absent):
        """The links are distinct, and get overwritten. With `absent` None, a lone link stays."""
        cdef intp n = len(sizes), c
        self.linkage, self.fills_in = checked(linkage, True), absent is not None
        self.absent = absent if self.fills_in else INFINITY
        self.n, self.node_count, self.leaves, self.link_count = n, n, leaf_count(n), len(array)
        self.links = <Link*> self.hold(array)
        self.nodes = <Node*> self.reserve(2 * n * sizeof(Node))
        self.clusters = <Cluster*> self.reserve(n * sizeof(Cluster))
        self.queue = <Neighbour*> self.reserve(2 * self.leaves * sizeof(Neighbour))
        self.owners = <unsigned char*> self.reserve(self.link_count)
        for c in range(n):
            self.nodes[c] = Node(1, 0, c, c)
            self.clusters[c] = Cluster(sizes[c], c, NOBODY, NOBODY, 0)

    def run(self, MergeLog merges):
        """Merge until no link is shorter than `absent`, or within the log's `max_height`."""
        cdef intp top, other, link, work = 0
        cdef Neighbour key
        cdef Node far
        self._fill_heaps(merges)
        self._fill_table(merges)
        with nogil:
            while self.queue[1].distance <= merges.max_height:
                poll(merges, &work, self.work + LINK_COST)
                self.work, top = 0, self.queue[1].index
                key, link = self._key(top), self.clusters[top].heap
                if not is_nearer(self.queue[1], key):
                    far = self._locate(self.links[link].ends[1 - self.owners[link]])
                    other = far.cluster
                    if self.fills_in and far.rest > 0:
                        self._unheap(link, top)
                        self._place(link, self._length_now(link))
                    else:
                        if self.clusters[top].arc_count < self.clusters[other].arc_count:
                            top, other = other, top
                        record(merges, other, top, key.distance)
                        self._merge(other, top)
                        replace(self.queue, self.leaves, other, nobody())
                    key = self._key(top)
                replace(self.queue, self.leaves, top, key)

    cdef int _fill_heaps(self, MergeLog merges) except -1:
        cdef intp link, side, t, owner, work = 0
        cdef Cluster* end
        cdef cnp.ndarray[int] order = np.empty(self.link_count, np.intc)
        cdef intp in_hubs = 0, in_others = self.link_count
        with nogil:
            for link in range(self.link_count):
                poll(merges, &work, 2)
                for side in range(2):
                    self.clusters[self.links[link].ends[side]].arc_count += 1
            for link in range(self.link_count):
                poll(merges, &work, 4)
                self.owners[link] = self._busier(self.links[link].ends[0], self.links[link].ends[1])
                if self.clusters[self.links[link].ends[self.owners[link]]].arc_count > HUB:
                    order[in_hubs], in_hubs = link, in_hubs + 1
                else:
                    in_others -= 1
                    order[in_others] = link
        _sort_longest_first(order[:in_hubs], self.links)
        self.hooks = <Hooks*> self.reserve(self.link_count * sizeof(Hooks))
        with nogil:
            for t in range(self.link_count):
                poll(merges, &work, 16)
                link = order[min(t + 16, self.link_count - 1)]
                prefetch(self.links + link)
                prefetch(self.hooks + link)
                link = order[t]
                for side in range(2):
                    end = self.clusters + self.links[link].ends[side]
                    self.hooks[link].next[side], end.first_arc = end.first_arc, 2 * link + side
                owner = self.links[link].ends[self.owners[link]]
                self._push(link, owner)
            for t in range(self.leaves):
                self.queue[self.leaves + t] = self._key(t) if t < self.n else nobody()
            play_all(self.queue, self.leaves)
        return 0

    cdef int _fill_table(self, MergeLog merges) except -1:
        cdef intp link, work = 0
        self.buckets = <int*> self.reserve((self.link_count + 1) * sizeof(int))
        with nogil:
            memset(self.buckets, 0xFF, (self.link_count + 1) * sizeof(int))
            for link in range(self.link_count):
                poll(merges, &work, 4)
                self._hash(link, self.links[link].ends[0], self.links[link].ends[1])
        return 0

    # Lengths

    cdef inline Node _locate(self, intp node) noexcept nogil:
        """The node's share of its cluster, and that cluster. Halves the path on the way."""
        cdef Node found = Node(1, 0, node, NOBODY)
        cdef Node* step = self.nodes + node
        while step.parent != found.parent:
            _climb(step, self.nodes + step.parent)
            _climb(&found, step)
            step = self.nodes + found.parent
        found.cluster = step.cluster
        return found

    cdef inline double _grown(self, double length, intp node) noexcept nogil:
        """A length to a node, as a length to the node's cluster."""
        if not self.fills_in or self.nodes[node].parent == node:
            return length
        cdef Node found = self._locate(node)
        return mixed(self.linkage, length, found.share, self.absent, found.rest)

    cdef inline double _bound(self, intp link) noexcept nogil:
        """The length after the owner's growth alone, by which the heaps are ordered."""
        return self._grown(self.links[link].length, self.links[link].ends[self.owners[link]])

    cdef inline double _length_now(self, intp link) noexcept nogil:
        cdef double bound = self._bound(link)
        if bound == INFINITY:
            return bound
        return self._grown(bound, self.links[link].ends[1 - self.owners[link]])

    cdef inline bint _counts(self, double length) noexcept nogil:
        return length < self.absent or not self.fills_in

    cdef inline Neighbour _key(self, intp cluster) noexcept nogil:
        if self.clusters[cluster].heap == NOBODY:
            return nobody()
        cdef double bound = self._bound(self.clusters[cluster].heap)
        return neighbour(bound, cluster) if self._counts(bound) else nobody()

    # Pairing heaps

    cdef inline intp _meld(self, intp first, intp second) noexcept nogil:
        """The root of two heaps together. The first wins a tie."""
        if self._bound(second) < self._bound(first):
            first, second = second, first
        cdef intp sibling = self.hooks[first].child
        self.hooks[second].sibling, self.hooks[second].before = sibling, first
        if sibling != NOBODY:
            self.hooks[sibling].before = second
        self.hooks[first].child = second
        return first

    cdef inline void _push(self, intp link, intp cluster) noexcept nogil:
        cdef intp root = self.clusters[cluster].heap
        self.hooks[link].child = NOBODY
        self.clusters[cluster].heap = link if root == NOBODY else self._meld(link, root)

    cdef intp _meld_children(self, intp link) noexcept nogil:
        """In pairs from the left, and then those from the right."""
        cdef intp waiting = self.hooks[link].child, paired = NOBODY, first, second
        while waiting != NOBODY:
            first, second = waiting, self.hooks[waiting].sibling
            waiting = NOBODY if second == NOBODY else self.hooks[second].sibling
            if second != NOBODY:
                first = self._meld(first, second)
            self.hooks[first].sibling, paired = paired, first
            self.work += LINK_COST // 4
        first = paired
        if paired != NOBODY:
            paired = self.hooks[paired].sibling
        while paired != NOBODY:
            second, paired = paired, self.hooks[paired].sibling
            first = self._meld(first, second)
        return first

    cdef void _unheap(self, intp link, intp cluster) noexcept nogil:
        """Its children, which are no shorter than its parent, take its place as one heap."""
        cdef intp heir = self._meld_children(link)
        if self.clusters[cluster].heap == link:
            self.clusters[cluster].heap = heir
            return
        cdef intp before = self.hooks[link].before, sibling = self.hooks[link].sibling
        if heir != NOBODY:
            self.hooks[heir].before, self.hooks[heir].sibling = before, sibling
        if sibling != NOBODY:
            self.hooks[sibling].before = before if heir == NOBODY else heir
        if self.hooks[before].child == link:
            self.hooks[before].child = sibling if heir == NOBODY else heir
        else:
            self.hooks[before].sibling = sibling if heir == NOBODY else heir

    # The hash table

    cdef inline int* _bucket(self, uint64_t a, uint64_t b) noexcept nogil:
        cdef uint64_t fraction = scramble(min(a, b) << 32 | max(a, b)) >> 32
        return self.buckets + (fraction * self.link_count >> 32)

    cdef inline void _hash(self, intp link, intp a, intp b) noexcept nogil:
        cdef int* bucket = self._bucket(a, b)
        self.hooks[link].collision, bucket[0] = bucket[0], link

    cdef inline void _unhash(self, intp link, intp a, intp b) noexcept nogil:
        cdef int* place = self._bucket(a, b)
        while place[0] != link:
            place = &self.hooks[place[0]].collision
        place[0] = self.hooks[link].collision

    cdef inline intp _end(self, intp link, intp side) noexcept nogil:
        return self._locate(self.links[link].ends[side]).cluster

    cdef inline intp _find(self, intp a, intp b) noexcept nogil:
        cdef intp link = self._bucket(a, b)[0], end
        while link != NOBODY:
            end = self._end(link, 0)
            if (end == a or end == b) and self._end(link, 1) == a + b - end:
                break
            link = self.hooks[link].collision
        return link

    # Merging

    cdef inline bint _busier(self, intp a, intp b) noexcept nogil:
        return self.clusters[b].arc_count > self.clusters[a].arc_count

    cdef void _place(self, intp link, double length) noexcept nogil:
        """Put a link that is in no heap into one, with its present length, or drop it."""
        cdef intp a = self._end(link, 0), b = self._end(link, 1), owner
        if not self._counts(length):
            self._unhash(link, a, b)
            self.owners[link] = GONE
            return
        self.links[link].ends[0] = self.clusters[a].node
        self.links[link].ends[1] = self.clusters[b].node
        self.links[link].length, self.owners[link] = length, self._busier(a, b)
        owner = b if self.owners[link] else a
        self._push(link, owner)
        if is_nearer(neighbour(length, owner), self.queue[self.leaves + owner]):
            replace(self.queue, self.leaves, owner, neighbour(length, owner))

    cdef void _merge(self, intp small, intp large) noexcept nogil:
        """Take the small cluster's links out of their heaps, join the nodes, and put them back."""
        cdef Cluster* joined = self.clusters + large
        cdef double size = self.clusters[small].size, length, to_large
        cdef double share = share_of(self.linkage, size, joined.size)
        cdef double rest = share_of(self.linkage, joined.size, size)
        cdef intp following = self.clusters[small].first_arc, changed = NOBODY
        cdef intp link, side, other, twin, node = self.node_count
        while following != NOBODY:
            link, side = following >> 1, following & 1
            following = self.hooks[link].next[side]
            self.work += LINK_COST
            if self.owners[link] == GONE:
                continue
            other, length = self._end(link, 1 - side), self._length_now(link)
            self._unhash(link, small, other)
            if self.owners[link] != side:
                self._unheap(link, other)
            self.owners[link] = GONE
            if other == large:
                continue
            twin = self._find(large, other)
            if twin == NOBODY:
                if self.fills_in:
                    length = mixed(self.linkage, length, share, self.absent, rest)
                self._hash(link, large, other)
                self.hooks[link].next[side], joined.first_arc = joined.first_arc, 2 * link + side
                joined.arc_count += 1
                self.links[link].ends[side] = joined.node
            else:
                link, to_large = twin, self._length_now(twin)
                length = mixed(self.linkage, length, share, to_large, rest)
                self._unheap(link, self._end(link, self.owners[link]))
            self.links[link].length, self.hooks[link].sibling, changed = length, changed, link
        self.nodes[self.clusters[small].node] = Node(share, rest, node, NOBODY)
        self.nodes[joined.node] = Node(rest, share, node, NOBODY)
        self.nodes[node] = Node(1, 0, node, large)
        joined.node, joined.size, self.node_count = node, joined.size + size, node + 1
        while changed != NOBODY:
            link, changed = changed, self.hooks[changed].sibling
            self._place(link, self.links[link].length)


cdef inline void _climb(Node* node, const Node* parent) noexcept nogil:
    node.rest = parent.rest + parent.share * node.rest
    node.share, node.parent = node.share * parent.share, parent.parent


cdef int _sort_longest_first(cnp.ndarray[int] order, const Link* links) except -1:
    cdef cnp.ndarray[double] keys = np.empty(len(order))
    cdef intp t
    for t in range(len(order)):
        keys[t] = -links[order[t]].length
    order[:] = order[np.argsort(keys, kind="stable")]
    return 0
