"""Vector kernels that search a k-d tree and compare the members of clusters.

They are compiled once per SIMD level. The search is the branch and bound of Friedman, Bentley and
Finkel (1977), begun at the item's own leaf. Items of one leaf can search as a packet, which climbs
the tree once.
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY, NAN
from libc.stdint cimport INT64_MAX, int64_t

from hclust_fast._core.base.types cimport (
    NOBODY, Neighbour, count_ones, from_bits, intp, lowest_one, neighbour, to_bits,
)
from hclust_fast._core.formulas.linkages cimport Linkage, Pooling, pool, pooling_of
from hclust_fast._core.formulas.metrics cimport Finish, Term, add_term, finished
from hclust_fast._core.simd.dispatch cimport KdTreeKernels, MemberPoints
from hclust_fast._core.simd.kdtree_layout cimport (
    COMPONENT, FAN, INVERSE_SIZE, LEAF, MIXED, MOST_DEPTHS, SPREAD, KdLayout, Packet, Search, Tag,
    box_of, slot_of, summary_of,
)

cdef enum:
    DEPTH_BITS = 5
    FEW = 3  # dimensions
    MANY_LANES = 11  # from which all lanes of a packet scan their own leaf at once

cdef int64_t[LEAF] LANE
LANE[:] = list(range(LEAF))
cdef int64_t[LEAF] BIT
BIT[:] = [2 ** lane for lane in list(range(LEAF))]


cdef inline double _tagged(Tag kind, double total, double tag, double own) noexcept nogil:
    if kind == INVERSE_SIZE:
        return total / (own + tag)
    if kind == SPREAD:
        return total + (own + tag)
    return INFINITY if kind == COMPONENT and tag == own else total


cdef inline void _apply_tags(
    Tag kind, double* sums, const double* tags, double own, intp count
) noexcept nogil:
    cdef intp lane
    for lane in range(count):
        sums[lane] = _tagged(kind, sums[lane], tags[lane], own)


cdef inline double _infinite_if(bint condition) noexcept nogil:
    return from_bits(to_bits(INFINITY) & -<int64_t> condition)


cdef inline double _add_dimension(
    Term term, Tag kind, intp dims, double total, const double* slot, const double* point, intp k
) noexcept nogil:
    cdef double difference = slot[k * LEAF] - point[k]
    if kind != COMPONENT:
        difference += slot[(dims + 1 + k) * LEAF] - point[dims + k]
    return add_term(term, total, difference, 0, 1, 0)


cdef inline bint _is_few(intp dims) noexcept nogil:
    return 2 <= dims <= FEW


cdef inline double _in_few_dimensions(
    Term term, Tag kind, intp dims, bint is_own, const double* slot, const double* point, double tag
) noexcept nogil:
    """A whole distance without a loop, so that a loop over lanes keeps it in registers."""
    cdef double total = _add_dimension(term, kind, dims, _infinite_if(is_own), slot, point, 0)
    total = _add_dimension(term, kind, dims, total, slot, point, 1)
    if dims == 3:
        total = _add_dimension(term, kind, dims, total, slot, point, 2)
    return _tagged(kind, total, slot[dims * LEAF], tag)


cdef inline void _scan_leaf(
    Term term, Tag kind, intp dims, const KdLayout* tree, Search* search, double tag, intp leaf
) noexcept nogil:
    cdef double sums[LEAF]
    cdef const double* values = tree.leaves + leaf * tree.leaf_size
    cdef const double* point = search.point
    cdef intp k, lane, own = search.item - leaf * LEAF
    cdef int64_t lowest = INT64_MAX, hits = 0
    cdef double difference
    if _is_few(dims):
        for lane in range(LEAF):
            sums[lane] = _in_few_dimensions(
                term, kind, dims, LANE[lane] == own, values + lane, point, tag
            )
    else:
        for lane in range(LEAF):
            sums[lane] = _infinite_if(LANE[lane] == own)
        for k in range(max(dims, 1)):
            for lane in range(LEAF):
                sums[lane] = _add_dimension(term, kind, dims, sums[lane], values + lane, point, k)
        _apply_tags(kind, sums, values + dims * LEAF, tag, LEAF)
    for lane in range(FAN):  # only AVX-512 has a minimum of integers
        difference = min(sums[lane], sums[FAN + lane], sums[2 * FAN + lane], sums[3 * FAN + lane])
        lowest = min(to_bits(difference), lowest)
    if lowest >= to_bits(search.best.distance):
        search.beyond = min(search.beyond, from_bits(lowest))
    elif kind != COMPONENT and kind != INVERSE_SIZE and search.found:
        for lane in range(LEAF):
            hits |= BIT[lane] & -<int64_t> (to_bits(sums[lane]) < to_bits(search.best.distance))
        while hits:
            lane, hits = lowest_one(hits), hits & (hits - 1)
            search.found[search.found_count] = neighbour(sums[lane], leaf * LEAF + lane)
            search.found_count += 1
        if search.found_count > search.most_found:
            search.best.distance = 0
    else:
        for lane in range(LEAF):
            hits |= BIT[lane] & -<int64_t> (to_bits(sums[lane]) == lowest)
        search.best = neighbour(from_bits(lowest), leaf * LEAF + lowest_one(hits))


cdef inline double _gap(double lower, double upper, double coordinate, double low) noexcept nogil:
    return max(max((lower - coordinate) - low, (coordinate - upper) + low), 0.0)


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
        sums[lane] = _infinite_if(LANE[lane] == skipped)
    for k in range(max(dims, 1)):
        low = 0 if kind == COMPONENT else point[dims + k]
        for lane in range(FAN):
            difference = _gap(boxes[k * FAN + lane], boxes[(dims + k) * FAN + lane], point[k], low)
            sums[lane] = add_term(term, sums[lane], difference, 0, 1, 0)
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


cdef inline void _descend(
    Term term, Tag kind, intp dims, const KdLayout* tree, Search* search, double tag,
    Neighbour* stack, intp height,
) noexcept nogil:
    cdef intp index, depth
    while height:
        height -= 1
        if stack[height].distance >= search.best.distance:
            continue
        index, depth = stack[height].index >> DEPTH_BITS, stack[height].index & 31
        search.steps += 1
        if depth == 0:
            _scan_leaf(term, kind, dims, tree, search, tag, index)
        else:
            height = _push_children(
                term, kind, dims, tree, search, tag, depth - 1, index, -1, stack, height
            )


cdef inline void _place(Tag kind, intp dims, const double* slot, double* point) noexcept nogil:
    cdef intp k
    for k in range(dims):
        point[k] = slot[k * LEAF]
        if kind != COMPONENT:
            point[dims + k] = slot[(dims + 1 + k) * LEAF]


cdef inline void _search_in(
    Term term, Tag kind, intp dims, const KdLayout* tree, Search* search
) noexcept nogil:
    """From the item's own leaf outward, so that the bound is tight before anything far is seen."""
    cdef Neighbour stack[MOST_DEPTHS * FAN]
    cdef const double* slot = slot_of(tree, search.item)
    cdef double tag = slot[dims * LEAF]
    cdef intp child = <size_t> search.item // LEAF, depth, height
    if not search.is_placed:
        _place(kind, dims, slot, search.point)
    search.beyond, search.found_count = INFINITY, 0
    search.steps += tree.depths + 1
    _scan_leaf(term, kind, dims, tree, search, tag, child)
    for depth in range(tree.depths):
        height = _push_children(
            term, kind, dims, tree, search, tag, depth, child >> 3, child & 7, stack, 0
        )
        _descend(term, kind, dims, tree, search, tag, stack, height)
        child >>= 3


cdef inline intp _near_children(
    Term term, Tag kind, intp dims, const KdLayout* tree, const Packet* packet, intp depth,
    intp node, intp skipped, double* beyond,
) noexcept nogil:
    """A bit for each child that is within some lane's distance of the box of the packet's leaf."""
    cdef double sums[FAN]
    cdef const double* boxes = tree.nodes[depth] + node * tree.node_size
    cdef const double* own = box_of(tree, 0, packet.leaf)
    cdef double difference, tag = own[2 * dims * FAN]
    cdef int64_t farthest = 0, hits = 0
    cdef intp k, lane
    for lane in range(FAN):
        difference = max(
            packet.distances[lane], packet.distances[FAN + lane],
            packet.distances[2 * FAN + lane], packet.distances[3 * FAN + lane],
        )
        farthest = max(to_bits(difference), farthest)
        sums[lane] = _infinite_if(LANE[lane] == skipped)
    for k in range(max(dims, 1)):
        for lane in range(FAN):
            difference = max(
                boxes[k * FAN + lane] - own[(dims + k) * FAN],
                own[k * FAN] - boxes[(dims + k) * FAN + lane],
            )
            sums[lane] = add_term(term, sums[lane], max(difference, 0.0), 0, 1, 0)
    if kind != COMPONENT or tag != MIXED:
        _apply_tags(kind, sums, boxes + 2 * dims * FAN, tag, FAN)
    for lane in range(FAN):
        hits |= BIT[lane] & -<int64_t> (to_bits(sums[lane]) < farthest)
    if kind == COMPONENT:
        for lane in range(FAN):
            beyond[lane] = min(
                beyond[lane], INFINITY if sums[lane] < from_bits(farthest) else sums[lane]
            )
    return hits


cdef inline intp _near_lanes(
    Term term, Tag kind, intp dims, const double* values, const double* box, Packet* packet
) noexcept nogil:
    """A bit for each lane that could find a nearer item in the box."""
    cdef double sums[LEAF]
    cdef double lower, upper, low
    cdef int64_t hits = 0
    cdef intp k, lane
    for lane in range(LEAF):
        sums[lane] = 0
    for k in range(max(dims, 1)):
        lower, upper = box[k * FAN], box[(dims + k) * FAN]
        for lane in range(LEAF):
            low = 0 if kind == COMPONENT else values[(dims + 1 + k) * LEAF + lane]
            low = _gap(lower, upper, values[k * LEAF + lane], low)
            sums[lane] = add_term(term, sums[lane], low, 0, 1, 0)
    _apply_tags(kind, sums, values + dims * LEAF, box[2 * dims * FAN], LEAF)
    for lane in range(LEAF):
        hits |= BIT[lane] & -<int64_t> (to_bits(sums[lane]) < to_bits(packet.distances[lane]))
    if kind == COMPONENT:
        for lane in range(LEAF):
            low = INFINITY if sums[lane] < packet.distances[lane] else sums[lane]
            packet.beyond[lane] = min(packet.beyond[lane], low)
    return hits & packet.lanes


cdef inline void _search_below(
    Term term, Tag kind, intp dims, const KdLayout* tree, Search* shared, Packet* packet,
    intp lanes, intp depth, intp child,
) noexcept nogil:
    """Each of these lanes searches one child by itself."""
    cdef Neighbour stack[MOST_DEPTHS * FAN]
    cdef const double* values = slot_of(tree, packet.leaf * LEAF)
    cdef Search search
    cdef intp lane
    cdef double point[2 * FEW]
    search.point = <double*> point if _is_few(dims) else shared.point
    search.found, search.steps = NULL, 0
    while lanes:
        lane, lanes = lowest_one(lanes), lanes & (lanes - 1)
        _place(kind, dims, values + lane, search.point)
        search.item, search.beyond = packet.leaf * LEAF + lane, packet.beyond[lane]
        search.best = neighbour(packet.distances[lane], packet.nearest[lane])
        stack[0] = neighbour(0, child << DEPTH_BITS | depth)
        _descend(term, kind, dims, tree, &search, values[dims * LEAF + lane], stack, 1)
        packet.distances[lane], packet.nearest[lane] = search.best.distance, search.best.index
        packet.beyond[lane] = search.beyond
    shared.steps += search.steps


cdef inline void _scan_own_leaf(
    Term term, Tag kind, intp dims, const double* values, Packet* packet
) noexcept nogil:
    """All lanes at once, against one item after another, which needs no minimum across lanes."""
    cdef int64_t[LEAF] least, nearest
    cdef double point[2 * FEW]
    cdef double distance, tag
    cdef int64_t alive = 0, is_nearer
    cdef bint is_own
    cdef intp lane, item, first = packet.leaf * LEAF
    for lane in range(LEAF):
        least[lane], nearest[lane] = to_bits(INFINITY), 0
        alive |= BIT[lane] & -<int64_t> (to_bits(values[lane]) != to_bits(INFINITY))
    while alive:
        item, alive = lowest_one(alive), alive & (alive - 1)
        _place(kind, dims, values + item, point)
        tag = values[dims * LEAF + item]
        for lane in range(LEAF):
            is_own = kind != COMPONENT and LANE[lane] == item  # which a component's tag rules out
            distance = _in_few_dimensions(term, kind, dims, is_own, values + lane, point, tag)
            # In bits, since GCC would turn a choice of values into a slow masked store.
            is_nearer = -<int64_t> (to_bits(distance) < least[lane])
            nearest[lane] ^= (nearest[lane] ^ item) & is_nearer
            least[lane] ^= (least[lane] ^ to_bits(distance)) & is_nearer
    for lane in range(LEAF):
        is_nearer = -<int64_t> (least[lane] < to_bits(packet.distances[lane]))
        packet.nearest[lane], packet.beyond[lane] = first + nearest[lane], from_bits(least[lane])
        packet.nearest[lane] |= ~is_nearer
        packet.distances[lane] = from_bits(min(to_bits(packet.distances[lane]), least[lane]))


cdef inline void _search_packet_in(
    Term term, Tag kind, intp dims, const KdLayout* tree, Search* search, Packet* packet
) noexcept nogil:
    cdef const double* values = slot_of(tree, packet.leaf * LEAF)
    cdef double beyond[FAN]
    cdef double least = INFINITY
    cdef intp lane, lanes = packet.lanes, depth = 0, ancestor = packet.leaf, children = 0
    cdef intp child = packet.leaf, child_depth = 0
    for lane in range(LEAF):
        packet.distances[lane] = from_bits(
            to_bits(packet.distances[lane]) & -<int64_t> ((BIT[lane] & lanes) != 0)
        )
        packet.nearest[lane], packet.beyond[lane] = NOBODY, INFINITY
    for lane in range(FAN):
        beyond[lane] = INFINITY
    if kind == COMPONENT and summary_of(tree, 0, packet.leaf)[0] != MIXED:
        lanes = 0
    elif _is_few(dims) and count_ones(lanes) >= MANY_LANES:
        _scan_own_leaf(term, kind, dims, values, packet)
        search.steps, lanes = search.steps + count_ones(lanes), 0
    while True:  # the packet's own leaf, and then the siblings of it and of its ancestors
        _search_below(term, kind, dims, tree, search, packet, lanes, child_depth, child)
        while not children and depth < tree.depths:
            children = _near_children(
                term, kind, dims, tree, packet, depth, ancestor >> 3, ancestor & 7, beyond
            )
            child_depth, depth, ancestor = depth, depth + 1, ancestor >> 3
        if not children:
            break
        child, children = ancestor * FAN + lowest_one(children), children & (children - 1)
        lanes = _near_lanes(term, kind, dims, values, box_of(tree, child_depth, child), packet)
    search.steps += tree.depths * count_ones(packet.lanes)
    if kind == COMPONENT:
        for lane in range(FAN):
            least = min(least, beyond[lane])
        for lane in range(LEAF):
            packet.beyond[lane] = min(packet.beyond[lane], least)


cdef inline void _search_with(
    Term term, Tag kind, intp dims, const KdLayout* tree, Search* search, Packet* packet,
    bint is_packet,
) noexcept nogil:
    if is_packet:
        _search_packet_in(term, kind, dims, tree, search, packet)
    else:
        _search_in(term, kind, dims, tree, search)


cdef inline void _search_euclidean(
    Tag kind, const KdLayout* tree, Search* search, Packet* packet, bint is_packet
) noexcept nogil:
    if tree.dims == 2:
        _search_with(Term.SQUARED_DIFFERENCE, kind, 2, tree, search, packet, is_packet)
    elif tree.dims == 3:
        _search_with(Term.SQUARED_DIFFERENCE, kind, 3, tree, search, packet, is_packet)
    else:
        _search_with(Term.SQUARED_DIFFERENCE, kind, tree.dims, tree, search, packet, is_packet)


cdef inline void _search_any_norm(
    Tag kind, const KdLayout* tree, Search* search, Packet* packet, bint is_packet
) noexcept nogil:
    if tree.term == Term.DIFFERENCE:
        _search_with(Term.DIFFERENCE, kind, tree.dims, tree, search, packet, is_packet)
    elif tree.term == Term.LARGEST_DIFFERENCE:
        _search_with(Term.LARGEST_DIFFERENCE, kind, tree.dims, tree, search, packet, is_packet)
    else:
        _search_euclidean(kind, tree, search, packet, is_packet)


cdef inline void _search_any_tag(
    const KdLayout* tree, Search* search, Packet* packet, bint is_packet
) noexcept nogil:
    if tree.tag == INVERSE_SIZE:
        _search_euclidean(INVERSE_SIZE, tree, search, packet, is_packet)
    elif tree.tag == SPREAD:
        _search_euclidean(SPREAD, tree, search, packet, is_packet)
    elif tree.tag == COMPONENT:
        _search_any_norm(COMPONENT, tree, search, packet, is_packet)
    else:
        _search_any_norm(Tag.NO_TAG, tree, search, packet, is_packet)


cdef void search(const KdLayout* tree, Search* search) noexcept nogil:
    """Distances are sums of terms, without a finish, and with the tags applied."""
    _search_any_tag(tree, search, NULL, False)


cdef void search_packet(const KdLayout* tree, Search* search, Packet* packet) noexcept nogil:
    """The lanes' distances start as their bounds. `search` lends its room and counts the steps."""
    _search_any_tag(tree, search, packet, True)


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


cdef KdTreeKernels kernels = KdTreeKernels(
    search=search, pool_pairs=pool_pairs, search_packet=search_packet
)
table = PyCapsule_New(&kernels, "KdTreeKernels", NULL)
