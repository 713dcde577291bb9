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

from ...base.types cimport scramble, set_all
from ...formulas.metrics cimport Term
from ...simd.kdtree_layout cimport (
    COMPONENT, FAN, INVERSE_SIZE, LEAF, MIXED, Tag, box_of, slot_of, summary_of, tag_of,
)

cdef enum:
    PROBES = 16


cdef class KdTree(Arena):
    def __init__(self, centres, lows, order, Term term, Tag tag, threads):
        """Item i is row `order[i]` of `centres`. Tags start at 0; `lows` may be None."""
        cdef KdLayout* tree = &self.tree
        cdef intp worker, depth, child, k, dims = centres.shape[1]
        tree.count, tree.dims, tree.term, tree.tag = len(order), dims, term, tag
        tree.leaf_size = LEAF * ((1 if tag == COMPONENT else 2) * dims + 1)
        tree.node_size = FAN * (2 * dims + 1)
        cdef intp leaves = (tree.count + LEAF - 1) // LEAF, width = leaves
        tree.leaves = <double*> self.reserve(leaves * tree.leaf_size * sizeof(double))
        self.removed = self.indices(leaves, 0)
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
        threads.split(self._fill_leaves, leaves, 4096 // dims + 1)
        for depth in range(1, tree.depths):
            for child in range(self.widths[depth]):
                for k in range(dims):
                    _enclose(
                        box_of(tree, depth, child), dims, k,
                        box_of(tree, depth - 1, child * FAN) + k * FAN,
                        box_of(tree, depth - 1, child * FAN) + (dims + k) * FAN,
                        min(self.widths[depth - 1] - child * FAN, <intp> FAN),
                    )
        self.searches = <Search*> self.reserve(4 * threads.workers * sizeof(Search))
        for worker in range(threads.workers):
            search_of(self, worker).point = self.doubles(2 * dims + 8, 0)
            search_of(self, worker).steps = 0

    def _fill_leaves(self, intp start, intp stop, intp worker):
        cdef const KdLayout* tree = &self.tree
        cdef intp dims = tree.dims, leaf, lane, k, count, row
        cdef double* values
        cdef double* box
        with nogil:
            for leaf in range(start, stop):
                values, box = slot_of(tree, leaf * LEAF), box_of(tree, 0, leaf)
                count = min(tree.count - leaf * LEAF, <intp> LEAF)
                set_all(values + dims * LEAF, tree.leaf_size - dims * LEAF, 0)
                for lane in range(LEAF):
                    row = self.order[leaf * LEAF + min(lane, count - 1)] * dims
                    for k in range(dims):
                        values[k * LEAF + lane] = self.centres[row + k]
                        if self.lows:
                            values[(dims + 1 + k) * LEAF + lane] = self.lows[row + k]
                for k in range(dims):
                    _enclose(box, dims, k, values + k * LEAF, values + k * LEAF, count)
                    if self.lows:
                        box[k * FAN] = _below(box[k * FAN])
                        box[(dims + k) * FAN] = -_below(-box[(dims + k) * FAN])
                set_all(values + count, LEAF - count, INFINITY)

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
            grew, box[2 * dims * FAN] = tag != box[2 * dims * FAN], tag
            for k in range(dims):
                lower, upper = _below(slot[k * LEAF]), -_below(-slot[k * LEAF])
                grew |= (lower < box[k * FAN]) | (upper > box[(dims + k) * FAN])
                box[k * FAN] = min(box[k * FAN], lower)
                box[(dims + k) * FAN] = max(box[(dims + k) * FAN], upper)
            if not grew:
                return
            child //= FAN

    cdef void remove(self, intp item) noexcept nogil:
        """Send an item to infinity, and with it each box that it leaves empty."""
        cdef const KdLayout* tree = &self.tree
        cdef intp child = item // LEAF, depth, sibling
        slot_of(tree, item)[0] = INFINITY
        self.removed[child] += 1
        if self.removed[child] < min(tree.count - child * LEAF, <intp> LEAF):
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
        for depth in range(tree.depths):
            if summary_of(tree, depth, child)[0] != old:
                return
            for t in range(FAN if depth else LEAF):
                if tags[t] == old:
                    return
            self.summarise(depth, child)
            child //= FAN
            tags = summary_of(tree, depth, child * FAN)

    cdef double probe(self) noexcept nogil:
        """The mean number of leaves and nodes that a search for a nearest item visits."""
        cdef Search* search = search_of(self, 0)
        cdef intp t
        for t in range(PROBES):
            nearest_within(self, 0, scramble(t) % self.tree.count, INFINITY)
        t, search.steps = search.steps, 0
        return t / <double> PROBES


cdef inline double _below(double coordinate) noexcept nogil:
    """At or below the coordinate, whatever its low part."""
    return coordinate - fabs(coordinate) * DBL_EPSILON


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
