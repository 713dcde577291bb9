# The memory layout of a k-d tree, shared by its builder and its search.

from ..base.types cimport Neighbour, intp
from ..formulas.metrics cimport Term

cdef enum:
    LEAF = 32
    FAN = 8
    MOST_DEPTHS = 20
    MIXED = -1

cdef enum Tag:  # what the number that each item carries means for a search
    NO_TAG
    INVERSE_SIZE  # the two items' tags divide the sum of terms
    SPREAD     # they are added to it
    COMPONENT  # items with the query's own tag are passed over

cdef struct KdLayout:
    intp count, dims, depths
    Term term
    Tag tag
    # A leaf is rows of LEAF: one for each dimension, one of tags, and except under COMPONENT one
    # more for each dimension, of what rounding took from the coordinates. A dead item is at
    # infinity.
    double* leaves
    intp leaf_size
    # A node is rows of FAN, one entry for each child: the boxes' lower corners, their upper
    # corners, and the tags most favourable to a match. Node i has children FAN * i and on.
    double* nodes[MOST_DEPTHS]
    intp node_size

cdef struct Search:
    intp item           # whose neighbours are sought
    Neighbour best      # only nearer items count; the nearest is left here
    double beyond       # if there is none: a lower bound on the distance to any item
    Neighbour* found    # unless NULL, every nearer item is listed here instead
    intp found_count
    intp most_found     # the search ends once it has listed more
    bint is_placed      # `point` is set, and stands in for the item's own position
    intp steps          # leaves and nodes visited
    double* point       # room for 2 * dims

cdef struct Packet:  # searches from several items of one leaf, with a `Search`'s fields by lane
    intp leaf
    intp lanes  # a bit for each that searches
    double distances[LEAF]
    intp nearest[LEAF]
    double beyond[LEAF]


cdef inline double* slot_of(const KdLayout* tree, intp item) noexcept nogil:
    """The item's first coordinate. The others, its tag and its low parts follow LEAF apart."""
    return tree.leaves + (<size_t> item // LEAF) * tree.leaf_size + <size_t> item % LEAF


cdef inline double* tag_of(const KdLayout* tree, intp item) noexcept nogil:
    return slot_of(tree, item) + tree.dims * LEAF


cdef inline double* box_of(const KdLayout* tree, intp depth, intp child) noexcept nogil:
    """The first of a child's numbers in its parent. The others follow FAN apart."""
    return tree.nodes[depth] + (<size_t> child // FAN) * tree.node_size + <size_t> child % FAN


cdef inline double* summary_of(const KdLayout* tree, intp depth, intp child) noexcept nogil:
    return box_of(tree, depth, child) + 2 * tree.dims * FAN
