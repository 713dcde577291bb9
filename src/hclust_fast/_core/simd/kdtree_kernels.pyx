"""Vector kernels that search a k-d tree and compare the members of clusters.

They are compiled once per SIMD level. The search is the branch and bound of Friedman, Bentley and
Finkel (1977), begun at the item's own leaf.
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY, NAN
from libc.stdint cimport INT64_MAX, int64_t

from hclust_fast._core.base.types cimport Neighbour, from_bits, intp, lowest_one, neighbour, to_bits
from hclust_fast._core.formulas.linkages cimport Linkage, Pooling, pool, pooling_of
from hclust_fast._core.formulas.metrics cimport Finish, Term, add_term, finished
from hclust_fast._core.simd.dispatch cimport KdTreeKernels, MemberPoints
from hclust_fast._core.simd.kdtree_layout cimport (
    COMPONENT, FAN, INVERSE_SIZE, LEAF, MOST_DEPTHS, SPREAD, KdLayout, Search, Tag, slot_of,
)

cdef enum:
    DEPTH_BITS = 5

cdef int64_t[LEAF] LANE
LANE[:] = list(range(LEAF))
cdef int64_t[LEAF] BIT
BIT[:] = [2 ** lane for lane in list(range(LEAF))]


cdef inline void _apply_tags(
    Tag kind, double* sums, const double* tags, double own, intp count
) noexcept nogil:
    cdef intp lane
    if kind == INVERSE_SIZE:
        for lane in range(count):
            sums[lane] = sums[lane] / (own + tags[lane])
    elif kind == SPREAD:
        for lane in range(count):
            sums[lane] = sums[lane] + (own + tags[lane])
    elif kind == COMPONENT:
        for lane in range(count):
            sums[lane] = INFINITY if tags[lane] == own else sums[lane]


cdef inline void _scan_leaf(
    Term term, Tag kind, intp dims, const KdLayout* tree, Search* search, double tag, intp leaf
) noexcept nogil:
    cdef double sums[LEAF]
    cdef const double* values = tree.leaves + leaf * tree.leaf_size
    cdef const double* lows = values + (dims + 1) * LEAF
    cdef const double* point = search.point
    cdef intp k, lane, own = search.item - leaf * LEAF
    cdef int64_t lowest = INT64_MAX, hits = 0
    cdef double difference
    for lane in range(LEAF):
        sums[lane] = from_bits(to_bits(INFINITY) & -<int64_t> (LANE[lane] == own))
    for k in range(max(dims, 1)):
        for lane in range(LEAF):
            difference = values[k * LEAF + lane] - point[k]
            if kind != COMPONENT:
                difference += lows[k * LEAF + lane] - point[dims + k]
            sums[lane] = add_term(term, sums[lane], difference, 0, 1, 0)
    _apply_tags(kind, sums, values + dims * LEAF, tag, LEAF)
    for lane in range(FAN):  # only AVX-512 has a minimum of integers
        difference = min(sums[lane], sums[FAN + lane], sums[2 * FAN + lane], sums[3 * FAN + lane])
        lowest = min(to_bits(difference), lowest)
    if lowest >= to_bits(search.best.distance):
        search.beyond = min(search.beyond, from_bits(lowest))
    elif kind != COMPONENT and kind != INVERSE_SIZE and search.found:
        for lane in range(LEAF):
            search.found[search.found_count] = neighbour(sums[lane], leaf * LEAF + lane)
            search.found_count += sums[lane] < search.best.distance
    else:
        for lane in range(LEAF):
            hits |= BIT[lane] & -<int64_t> (to_bits(sums[lane]) == lowest)
        search.best = neighbour(from_bits(lowest), leaf * LEAF + lowest_one(hits))


cdef inline intp _push_children(
    Term term, Tag kind, intp dims, const KdLayout* tree, Search* search, double tag, intp depth,
    intp node, intp skipped, Neighbour* stack, intp height,
) noexcept nogil:
    """Stack the children that could hold a nearer item, the most promising one on top."""
    cdef double sums[FAN]
    cdef const double* boxes = tree.nodes[depth] + node * tree.node_size
    cdef const double* point = search.point
    cdef double low, difference, best = search.best.distance
    cdef int64_t lowest = INT64_MAX
    cdef intp k, lane, top = height, bottom = height
    for lane in range(FAN):
        sums[lane] = from_bits(to_bits(INFINITY) & -<int64_t> (LANE[lane] == skipped))
    for k in range(max(dims, 1)):
        low = 0 if kind == COMPONENT else point[dims + k]
        for lane in range(FAN):
            difference = max(
                (boxes[k * FAN + lane] - point[k]) - low,
                (point[k] - boxes[(dims + k) * FAN + lane]) + low,
            )
            sums[lane] = add_term(term, sums[lane], max(difference, 0.0), 0, 1, 0)
    _apply_tags(kind, sums, boxes + 2 * dims * FAN, tag, FAN)
    for lane in range(FAN):
        lowest = min(to_bits(sums[lane]), lowest)
    if lowest >= to_bits(best):
        search.beyond = min(search.beyond, from_bits(lowest))
        return height
    for lane in range(FAN):
        stack[height] = neighbour(sums[lane], (node * FAN + lane) << DEPTH_BITS | depth)
        top = height if to_bits(sums[lane]) == lowest else top
        height += sums[lane] < best
        if kind == COMPONENT:
            search.beyond = min(search.beyond, INFINITY if sums[lane] < best else sums[lane])
    if height > bottom + 1:
        stack[top], stack[height - 1] = stack[height - 1], stack[top]
    return height


cdef inline void _search_in(
    Term term, Tag kind, intp dims, const KdLayout* tree, Search* search
) noexcept nogil:
    """From the item's own leaf outward, so that the bound is tight before anything far is seen."""
    cdef Neighbour stack[MOST_DEPTHS * FAN]
    cdef const double* slot = slot_of(tree, search.item)
    cdef double tag = slot[dims * LEAF]
    cdef intp k, child = <size_t> search.item // LEAF, depth, height, below, index
    for k in range(dims):
        search.point[k] = slot[k * LEAF]
        if kind != COMPONENT:
            search.point[dims + k] = slot[(dims + 1 + k) * LEAF]
    search.beyond, search.found_count = INFINITY, 0
    search.steps += tree.depths + 1
    _scan_leaf(term, kind, dims, tree, search, tag, child)
    for depth in range(tree.depths):
        height = _push_children(
            term, kind, dims, tree, search, tag, depth, child >> 3, child & 7, stack, 0
        )
        while height:
            height -= 1
            if stack[height].distance >= search.best.distance:
                continue
            index, below = stack[height].index >> DEPTH_BITS, stack[height].index & 31
            search.steps += 1
            if below == 0:
                _scan_leaf(term, kind, dims, tree, search, tag, index)
            else:
                height = _push_children(
                    term, kind, dims, tree, search, tag, below - 1, index, -1, stack, height
                )
        child >>= 3


cdef inline void _search_euclidean(Tag kind, const KdLayout* tree, Search* search) noexcept nogil:
    if tree.dims == 2:
        _search_in(Term.SQUARED_DIFFERENCE, kind, 2, tree, search)
    else:
        _search_in(Term.SQUARED_DIFFERENCE, kind, tree.dims, tree, search)


cdef inline void _search_any_norm(Tag kind, const KdLayout* tree, Search* search) noexcept nogil:
    if tree.term == Term.DIFFERENCE:
        _search_in(Term.DIFFERENCE, kind, tree.dims, tree, search)
    elif tree.term == Term.LARGEST_DIFFERENCE:
        _search_in(Term.LARGEST_DIFFERENCE, kind, tree.dims, tree, search)
    else:
        _search_euclidean(kind, tree, search)


cdef void search(const KdLayout* tree, Search* search) noexcept nogil:
    """Distances are sums of terms, without a finish, and with the tags applied."""
    if tree.tag == INVERSE_SIZE:
        _search_euclidean(INVERSE_SIZE, tree, search)
    elif tree.tag == SPREAD:
        _search_euclidean(SPREAD, tree, search)
    elif tree.tag == COMPONENT:
        _search_any_norm(COMPONENT, tree, search)
    else:
        _search_any_norm(Tag.NO_TAG, tree, search)


cdef inline double _pool_pairs(
    Linkage linkage, Term term, Finish finish, const MemberPoints* points, double* panel,
    const Neighbour* a, intp count_a, const Neighbour* b, intp count_b,
) noexcept nogil:
    cdef double[FAN] sums, pooled
    cdef double total = 0
    cdef const double* point
    cdef intp dims = points.dims, start, t, k, lane
    for start in range(0, count_a, 8):
        for lane in range(FAN):
            point = points.rows + a[min(start + lane, count_a - 1)].index * dims
            for k in range(dims):
                panel[k * FAN + lane] = point[k]
        for lane in range(FAN):
            pooled[lane] = 0
        for t in range(max(count_b, 1)):
            point = points.rows + b[t].index * dims
            for lane in range(FAN):
                sums[lane] = 0
            for k in range(max(dims, 1)):
                for lane in range(FAN):
                    sums[lane] = add_term(term, sums[lane], panel[k * FAN + lane], point[k], 1, 0)
            for lane in range(FAN):
                pooled[lane] = pool(
                    linkage, pooled[lane], finished(finish, sums[lane], 0, 0, 0, 0, 0),
                    b[t].distance,
                )
        for lane in range(min(count_a - start, <intp> FAN)):
            total = pool(linkage, total, pooled[lane], a[start + lane].distance)
    return total


cdef inline double _pool_any_norm(
    Linkage linkage, const MemberPoints* points, double* panel, const Neighbour* a, intp m,
    const Neighbour* b, intp n,
) noexcept nogil:
    if points.term == Term.DIFFERENCE:
        return _pool_pairs(linkage, Term.DIFFERENCE, Finish.SUM, points, panel, a, m, b, n)
    if points.term == Term.LARGEST_DIFFERENCE:
        return _pool_pairs(linkage, Term.LARGEST_DIFFERENCE, Finish.SUM, points, panel, a, m, b, n)
    if pooling_of(linkage) == Pooling.MAXIMUM:
        return _pool_pairs(linkage, Term.SQUARED_DIFFERENCE, Finish.SUM, points, panel, a, m, b, n)
    if points.finish == Finish.ARC:
        return _pool_pairs(linkage, Term.SQUARED_DIFFERENCE, Finish.ARC, points, panel, a, m, b, n)
    return _pool_pairs(linkage, Term.SQUARED_DIFFERENCE, Finish.ROOT, points, panel, a, m, b, n)


cdef double pool_pairs(
    Linkage linkage, const MemberPoints* points, double* panel, const Neighbour* a, intp count_a,
    const Neighbour* b, intp count_b,
) noexcept nogil:
    """The mean distance between two lists of members, or under complete the largest sum of terms.

    A member is a row of `points`, with its share in place of a distance. `panel` is room for eight
    points.
    """
    if count_a < count_b:
        a, b, count_a, count_b = b, a, count_b, count_a
    if pooling_of(linkage) == Pooling.MAXIMUM:
        return _pool_any_norm(Linkage.COMPLETE, points, panel, a, count_a, b, count_b)
    if pooling_of(linkage) == Pooling.MEAN:
        return _pool_any_norm(Linkage.AVERAGE, points, panel, a, count_a, b, count_b)
    return NAN


cdef KdTreeKernels kernels = KdTreeKernels(search=search, pool_pairs=pool_pairs)
table = PyCapsule_New(&kernels, "KdTreeKernels", NULL)
