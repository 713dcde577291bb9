"""A k-d tree whose items can move and die.

Items are numbered in the order of the leaves, so the k-d tree needs no pointers. A node stands for
three depths of splits, which lets one vector test eight boxes. The search, in kdtree_kernels.pyx,
skips each box that is no nearer than the best item so far.

Bentley (1975), Multidimensional binary search trees used for associative searching.
Friedman, Bentley and Finkel (1977), An algorithm for finding best matches in logarithmic expected
time.
"""

cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs
from libc.stdint cimport INT64_MAX

from ...base.types cimport prefetch, round_up, scramble, set_all
from ...formulas.metrics cimport Term
from ...simd.kdtree_layout cimport (
    COMPONENT, FAN, INVERSE_SIZE, LEAF, MIXED, Tag, box_of, slot_of, summary_of, tag_of,
)

cdef enum:
    PROBES = 16
    LEAST_PACKET = 4        # items
    MOST_PACKET_STEPS = 32  # of a search, beyond which the shared climb saves too little
    AHEAD = 3  # leaves


cdef class KdTree(Arena):
    def __init__(self, centres, lows, order, Term term, Tag tag, threads):
        """Item i is row `order[i]` of `centres`. Tags start at 0; `lows` may be None."""
        cdef KdLayout* tree = &self.tree
        cdef intp worker, child, dims = centres.shape[1]
        tree.count, tree.dims, tree.term, tree.tag = len(order), dims, term, tag
        tree.leaf_size = LEAF * ((1 if tag == COMPONENT else 2) * dims + 1)
        tree.node_size = FAN * (2 * dims + 1)
        cdef intp leaves = (tree.count + LEAF - 1) // LEAF, width = leaves
        tree.leaves = <double*> self.reserve(leaves * tree.leaf_size * sizeof(double))
        self.is_marked, self.threads = <char*> self.reserve(leaves), threads
        while width > 1 or tree.depths == 0:
            self.widths[tree.depths], width = width, (width + FAN - 1) // FAN
            tree.nodes[tree.depths] = self.doubles(width * tree.node_size, INFINITY)
            # The boxes past the end are at infinity; their tags must not make that a NaN.
            for child in range(self.widths[tree.depths], width * FAN):
                summary_of(tree, tree.depths, child)[0] = 0
            tree.depths += 1
        self.centres = <double*> cnp.PyArray_DATA(centres)
        self.lows = NULL if lows is None else <double*> cnp.PyArray_DATA(lows)
        self.order = <intp*> cnp.PyArray_DATA(order)
        self.fit_boxes(self._fill_leaves)
        self.workers, self.stake, self.most_steps = threads.workers, INFINITY, INFINITY
        self.searches = <Search*> self.reserve(4 * threads.workers * sizeof(Search))
        for worker in range(threads.workers):
            search_of(self, worker).point = self.doubles(2 * dims + 8, 0)
            search_of(self, worker).steps, search_of(self, worker).is_placed = 0, False
            search_of(self, worker).most_found = INT64_MAX

    def _fill_leaves(self, intp start, intp stop, intp worker):
        cdef const KdLayout* tree = &self.tree
        cdef intp dims = tree.dims, leaf, lane, k, count, row
        cdef double* values
        with nogil:
            for leaf in range(start, stop):
                values = slot_of(tree, leaf * LEAF)
                count = min(tree.count - leaf * LEAF, <intp> LEAF)
                set_all(values + dims * LEAF, tree.leaf_size - dims * LEAF, 0)
                for lane in range(LEAF):
                    row = self.order[min((leaf + 1) * LEAF + lane, tree.count - 1)] * dims
                    prefetch(self.centres + row)
                    row = self.order[leaf * LEAF + min(lane, count - 1)] * dims
                    for k in range(dims):
                        values[k * LEAF + lane] = self.centres[row + k]
                        if self.lows:
                            values[(dims + 1 + k) * LEAF + lane] = self.lows[row + k]
                set_all(values + count, LEAF - count, INFINITY)
                self.fit_leaf(leaf)
            self.fit_nodes(1, start, stop)

    cdef int refit(self) except -1:
        """Fit the boxes and summaries to the items, after changes that were deferred."""
        return self.fit_boxes(self._fit_marked)

    def _fit_marked(self, intp start, intp stop, intp worker):
        cdef intp leaf, line
        with nogil:
            for leaf in range(start, stop):
                if leaf + AHEAD < stop and self.is_marked[leaf + AHEAD]:
                    for line in range((self.tree.dims + 1) * LEAF // 8):
                        prefetch(slot_of(&self.tree, (leaf + AHEAD) * LEAF) + 8 * line)
                if self.is_marked[leaf]:
                    self.fit_leaf(leaf)
            self.fit_nodes(1, start, stop)

    cdef int fit_boxes(self, task) except -1:
        """Each task fits a range of leaves and the nodes just above them."""
        cdef intp depth
        self.threads.split(task, self.widths[0], round_up(1024 // self.tree.dims + 1, FAN))
        with nogil:
            for depth in range(2, self.tree.depths):
                self.fit_nodes(depth, 0, self.widths[depth - 1])
        return 0

    cdef void fit_leaf(self, intp leaf) noexcept nogil:
        """An empty box runs from infinity down to minus infinity."""
        cdef const KdLayout* tree = &self.tree
        cdef const double* values = slot_of(tree, leaf * LEAF)
        cdef double* box = box_of(tree, 0, leaf)
        cdef double[LEAF] lowers, uppers
        cdef intp dims = tree.dims, lane, k
        cdef double lower, upper
        for k in range(dims):
            for lane in range(LEAF):
                lower = values[k * LEAF + lane]
                lowers[lane] = lower if values[lane] < INFINITY else INFINITY
                uppers[lane] = -lower if values[lane] < INFINITY else INFINITY
            lower, upper = _least(lowers), -_least(uppers)
            if lower <= upper and tree.tag != COMPONENT:
                lower, upper = _below(lower), -_below(-upper)
            box[k * FAN], box[(dims + k) * FAN] = lower, upper
        self.is_marked[leaf] = False
        if self.is_deferred and tree.tag != Tag.NO_TAG:
            self.summarise(0, leaf)
        else:
            summary_of(tree, 0, leaf)[0] = 0

    cdef void fit_nodes(self, intp depth, intp start, intp stop) noexcept nogil:
        """Fit the boxes at this depth around a range of those below."""
        cdef const KdLayout* tree = &self.tree
        cdef intp dims = tree.dims, child, k
        cdef const double* boxes
        if depth == tree.depths:
            return
        for child in range(start // FAN, (stop + FAN - 1) // FAN):
            boxes = box_of(tree, depth - 1, child * FAN)
            for k in range(dims):
                _enclose(
                    box_of(tree, depth, child), dims, k, boxes + k * FAN, boxes + (dims + k) * FAN,
                    min(stop - child * FAN, <intp> FAN),
                )
            self.summarise(depth, child)

    cdef void summarise_tags(self, intp depth) noexcept nogil:
        """Call after setting tags: with depth 0, or with 1 if the leaves are summarised."""
        cdef intp child
        for depth in range(depth, self.tree.depths):
            for child in range(self.widths[depth]):
                self.summarise(depth, child)

    cdef void summarise(self, intp depth, intp child) noexcept nogil:
        cdef const KdLayout* tree = &self.tree
        cdef const double* tags = tag_of(tree, child * LEAF)
        cdef intp t, count = min(tree.count - child * LEAF, <intp> LEAF)
        if depth:
            tags = summary_of(tree, depth - 1, child * FAN)
            count = min(self.widths[depth - 1] - child * FAN, <intp> FAN)
        cdef double lowest = tags[0], highest = tags[0]
        for t in range(1, count):
            lowest, highest = min(lowest, tags[t]), max(highest, tags[t])
        summary_of(tree, depth, child)[0] = _favourable(tree.tag, lowest, highest)

    cdef void cover(self, intp item) noexcept nogil:
        """Widen the boxes above an item that has moved or has a new tag."""
        cdef const KdLayout* tree = &self.tree
        cdef const double* slot = slot_of(tree, item)
        cdef intp dims = tree.dims, depth, k, child = item // LEAF
        cdef double* box
        cdef double lower, upper, tag
        cdef bint grew
        for depth in range(tree.depths):
            box = box_of(tree, depth, child)
            tag = _favourable(tree.tag, box[2 * dims * FAN], slot[dims * LEAF])
            grew = tag != box[2 * dims * FAN]
            for k in range(dims):
                lower, upper = _below(slot[k * LEAF]), -_below(-slot[k * LEAF])
                grew |= (lower < box[k * FAN]) | (upper > box[(dims + k) * FAN])
            if not grew:
                return
            if self.is_deferred:
                self.is_marked[child] = True
                return
            box[2 * dims * FAN] = tag
            for k in range(dims):
                box[k * FAN] = min(box[k * FAN], _below(slot[k * LEAF]))
                box[(dims + k) * FAN] = max(box[(dims + k) * FAN], -_below(-slot[k * LEAF]))
            child //= FAN

    cdef void remove(self, intp item) noexcept nogil:
        """Send an item to infinity, and with it each box that it leaves empty."""
        cdef const KdLayout* tree = &self.tree
        cdef intp child = item // LEAF, depth, sibling
        slot_of(tree, item)[0] = INFINITY
        if self.is_deferred:
            self.is_marked[child] = True
            return
        for sibling in range(LEAF):
            if slot_of(tree, child * LEAF)[sibling] != INFINITY:
                return
        for depth in range(tree.depths):
            box_of(tree, depth, child)[0] = INFINITY
            child //= FAN
            for sibling in range(FAN):
                if box_of(tree, depth, child * FAN)[sibling] != INFINITY:
                    return

    cdef void lower_inverse_size(self, intp item, double inverse_size) noexcept nogil:
        """Keep the summaries tight, or a heavy cluster would search wherever a light one was."""
        cdef const KdLayout* tree = &self.tree
        cdef double old = tag_of(tree, item)[0]
        cdef const double* tags = tag_of(tree, item // LEAF * LEAF)
        cdef intp depth, t, child = item // LEAF
        tag_of(tree, item)[0] = inverse_size
        if self.is_deferred:
            self.is_marked[child] = True
            return
        for depth in range(tree.depths):
            if summary_of(tree, depth, child)[0] != old:
                return
            for t in range(FAN if depth else LEAF):
                if tags[t] == old:
                    return
            self.summarise(depth, child)
            child //= FAN
            tags = summary_of(tree, depth, child * FAN)

    def give_reserve(self, double stake, double per_merge):
        """Searches drain a reserve of steps, and merges fill it up to `stake`."""
        self.stake, self.per_merge, self.most_steps = stake, per_merge, self.count_steps() + stake

    def has_run_out(self):
        return self.count_steps() > self.most_steps

    cdef bint refill(self, intp merges) noexcept nogil:
        """False if the reserve has run out. Not while threads search."""
        if self.stake == INFINITY:
            return True
        cdef intp steps = self.count_steps()
        self.most_steps = min(self.most_steps + merges * self.per_merge, steps + self.stake)
        return steps <= self.most_steps

    cdef intp count_steps(self) noexcept nogil:
        """The leaves and nodes that all searches have visited so far."""
        cdef intp worker, total = 0
        for worker in range(self.workers):
            total += search_of(self, worker).steps
        return total

    cdef double probe(self) noexcept nogil:
        """The mean number of leaves and nodes that a search for a nearest item visits.

        It also decides whether packets pay.
        """
        cdef Search* search = search_of(self, 0)
        cdef intp t
        for t in range(PROBES):
            nearest_within(self, 0, scramble(t) % self.tree.count, INFINITY)
        t, search.steps = search.steps, 0
        self.packets_from = LEAST_PACKET if t < MOST_PACKET_STEPS * PROBES else LEAF + 1
        return t / <double> PROBES


cdef inline double _below(double coordinate) noexcept nogil:
    """At or below the coordinate, whatever its low part."""
    return coordinate - fabs(coordinate) * DBL_EPSILON


cdef inline double _least(const double* values) noexcept nogil:
    """Of a leaf's row, in an order that compilers can vectorise."""
    cdef double least[FAN]
    cdef intp lane
    for lane in range(FAN):
        least[lane] = min(
            min(values[lane], values[FAN + lane]),
            min(values[2 * FAN + lane], values[3 * FAN + lane]),
        )
    return min(
        min(min(least[0], least[4]), min(least[1], least[5])),
        min(min(least[2], least[6]), min(least[3], least[7])),
    )


cdef inline void _enclose(
    double* box, intp dims, intp k, const double* lowers, const double* uppers, intp count
) noexcept nogil:
    cdef double lower = lowers[0], upper = uppers[0]
    cdef intp t
    for t in range(1, count):
        lower, upper = min(lower, lowers[t]), max(upper, uppers[t])
    box[k * FAN], box[(dims + k) * FAN] = lower, upper


cdef inline double _favourable(Tag tag, double a, double b) noexcept nogil:
    if tag == COMPONENT:
        return a if a == b else <double> MIXED
    return max(a, b) if tag == INVERSE_SIZE else min(a, b)
