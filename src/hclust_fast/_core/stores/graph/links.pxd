# A graph as a list of links. `pair_list.LINK` is the same record as a NumPy dtype.

from ...base.types cimport intp
from ...formulas.linkages cimport COMPLETE, Linkage

cdef struct Link:
    int ends[2]
    double length


cdef inline list split(threads, task, intp count, intp step):
    """`threads.split`, whose calls in Python a small graph would notice in each of its rounds."""
    return [task(0, count, 0)] if 0 < count <= step else threads.split(task, count, step)


cdef inline double between(double value, double least, double most) noexcept nogil:
    """Keeps a rounded mean within its terms, so that equal terms give that same number."""
    return min(max(value, least), most)


cdef inline double mixed(
    Linkage linkage, double first, double first_share, double second, double second_share
) noexcept nogil:
    """The distance to a cluster from the distances to two parts of it, and their shares of it."""
    if linkage == COMPLETE:
        return max(first, second)
    return between(
        first_share * first + second_share * second, min(first, second), max(first, second)
    )
