"""The linkage matrix that follows from a log of merges.

A stable sort by height and a union-find forest number the clusters as SciPy does (Mullner, 2011).
A long log is sorted in parallel, by a sample sort.

Where there are inversions, a merge that is lower than one of its children directly follows that
child. So a shuffled log is put in order by the greatest height at or below each merge.
"""

cimport numpy as cnp
from libc.stdint cimport INT64_MAX, int64_t
from libc.string cimport memcpy, memset

from ..base.arena cimport Arena
from ..base.buckets cimport MOST_BUCKETS, Buckets
from ..base.types cimport Neighbour, intp, is_nearer, neighbour, prefetch, scramble, to_bits
from .merge_log cimport Merge, MergeLog

cnp.import_array()

cdef enum:
    MOST_BINS = 1024
    FEW = 16
    AHEAD = 16
    TASK = 1 << 14  # merges
    SAMPLED = 8     # for each bucket

cdef struct Row:  # of the linkage matrix, before the clusters are numbered
    intp a, b
    double height, size

cdef struct Root:  # of a union-find forest over the observations
    intp link  # for a root, its cluster's number in the linkage matrix; else its parent
    intp size  # 0 unless it is a root


cdef inline intp _root(Root* forest, intp node) noexcept nogil:
    cdef intp root = node, parent
    while forest[root].size == 0:
        root = forest[root].link
    while node != root:
        parent, forest[node].link = forest[node].link, root
        node = parent
    return root


cdef void _sort_roughly(Neighbour* items, Neighbour* buffer, intp count) noexcept nogil:
    """Deal the items into bins by their bits until each is among FEW of its place. Stable.

    Each depth takes four bits or more off the keys' range, which bounds the recursion.
    """
    cdef intp ends[MOST_BINS + 1]
    cdef int64_t low = INT64_MAX, high = 0
    cdef intp i, bin, bins, shift = 0, start = 0
    for i in range(count):
        low, high = min(low, to_bits(items[i].distance)), max(high, to_bits(items[i].distance))
    if low == high:
        return
    while (high - low) >> shift >= min(2 * count, <intp> MOST_BINS):
        shift += 1
    bins = ((high - low) >> shift) + 1
    memset(ends, 0, (bins + 1) * sizeof(intp))
    memcpy(buffer, items, count * sizeof(Neighbour))
    for i in range(count):
        ends[((to_bits(buffer[i].distance) - low) >> shift) + 1] += 1
    for bin in range(bins):
        ends[bin + 1] += ends[bin]
    for i in range(count):
        bin = (to_bits(buffer[i].distance) - low) >> shift
        items[ends[bin]] = buffer[i]
        ends[bin] += 1
    for bin in range(bins):
        if ends[bin] - start > FEW:
            _sort_roughly(items + start, buffer, ends[bin] - start)
        start = ends[bin]


cdef void _stable_sort(Neighbour* items, Neighbour* buffer, intp count) noexcept nogil:
    cdef Neighbour item
    cdef intp i, place
    if count > FEW:
        _sort_roughly(items, buffer, count)
    for i in range(1, count):
        item, place = items[i], i
        while place and is_nearer(item, items[place - 1]):
            items[place] = items[place - 1]
            place -= 1
        items[place] = item


def linkage_matrix(MergeLog merges, bint by_height):
    """SciPy's linkage matrix. Merges of equal height keep their order."""
    cdef intp n = merges.observations
    if merges.count != n - 1:
        raise RuntimeError(f"{merges.count} merges were made for {n} observations")
    cdef cnp.npy_intp[2] shape = [n - 1, 4]
    result = cnp.PyArray_EMPTY(2, shape, cnp.NPY_FLOAT64, 0)
    cdef _Sorter sorter = _Sorter.__new__(_Sorter)
    sorter.merges, sorter.rows = merges, <Row*> cnp.PyArray_DATA(result)
    sorter.order = <Neighbour*> sorter.reserve(n * sizeof(Neighbour))
    sorter.forest = <Root*> sorter.order  # each part of which is free once its rows are written
    sorter.write_rows(by_height or merges.is_shuffled)
    with nogil:
        sorter.forest[n - 1] = Root(n - 1, 1)
        _number_clusters(sorter.rows, sorter.forest, n)
    return result


cdef class _Sorter(Arena):
    """The rows are scratch space until they are written."""

    cdef MergeLog merges
    cdef Row* rows
    cdef Neighbour* order  # a key and a step of the log
    cdef Root* forest
    cdef Buckets buckets
    cdef intp bucket_count
    cdef Neighbour* bounds  # the first item of each bucket

    cdef int write_rows(self, bint sorts) except -1:
        cdef intp count = self.merges.count, t, step
        cdef Neighbour* items = <Neighbour*> self.rows if sorts and count > 2 * TASK else self.order
        if self.merges.is_shuffled:
            self.merges.lift(&items.distance, sizeof(Neighbour) // sizeof(double))
        if count <= 2 * TASK:
            with nogil:
                self.set_items(items, 0, count)
                self.write(0, count, sorts)
            return 0
        if not sorts:
            self.merges.threads.split(self._write_as_logged, count, TASK)
            return 0
        self.buckets, self.bucket_count = Buckets(count), 2
        while self.bucket_count < min(count // TASK, <intp> MOST_BUCKETS):
            self.bucket_count *= 2
        cdef intp drawn = SAMPLED * self.bucket_count
        self.bounds = <Neighbour*> self.reserve(2 * drawn * sizeof(Neighbour))
        for t in range(drawn):
            step = t * (count // drawn) + scramble(t) % (count // drawn)
            self.set_items(items, step, step + 1)
            self.bounds[t] = items[step]
        _stable_sort(self.bounds, self.bounds + drawn, drawn)
        for t in range(self.bucket_count):
            self.bounds[t] = self.bounds[t * SAMPLED]
        self.merges.threads.split(self._label, count, TASK)
        self.buckets.deal(items, self.order, count, self.bucket_count, self.merges.threads)
        self.merges.threads.map(self._write_bucket, self.bucket_count)
        return 0

    cdef void set_items(self, Neighbour* items, intp start, intp stop) noexcept nogil:
        cdef const Merge* merges = self.merges.merges
        cdef bint has_keys = self.merges.is_shuffled
        cdef intp step
        for step in range(start, stop):
            items[step] = neighbour(items[step].distance if has_keys else merges[step].height, step)

    def _label(self, intp start, intp stop, intp worker):
        """Equal heights are parted by their steps, so that ties do not fill one bucket."""
        cdef Neighbour* items = <Neighbour*> self.rows
        cdef const Neighbour* bounds = self.bounds
        cdef const Neighbour* bound
        cdef unsigned char* labels = self.buckets.labels
        cdef intp step, half
        with nogil:
            self.set_items(items, start, stop)
            memset(labels + start, 0, stop - start)
            half = self.bucket_count // 2
            while half:  # one step of every binary search at a time, so that none waits
                for step in range(start, stop):
                    bound = bounds + labels[step] + half
                    labels[step] += half & -<intp> (
                        to_bits(bound.distance) - (bound.index <= step)
                        < to_bits(items[step].distance)
                    )
                half //= 2

    def _write_bucket(self, intp bucket, intp worker):
        with nogil:
            self.write(self.buckets.starts[bucket], self.buckets.starts[bucket + 1], True)

    def _write_as_logged(self, intp start, intp stop, intp worker):
        with nogil:
            self.set_items(self.order, start, stop)
            self.write(start, stop, False)

    cdef void write(self, intp start, intp stop, bint sorts) noexcept nogil:
        cdef const Merge* merges = self.merges.merges
        cdef const Merge* merge
        cdef Neighbour* order = self.order
        cdef Root* forest = self.forest
        cdef Row* rows = self.rows
        cdef intp step
        if sorts:
            _stable_sort(order + start, <Neighbour*> (rows + start), stop - start)
        for step in range(start, stop):
            prefetch(merges + order[min(step + 2 * AHEAD, stop - 1)].index)
            merge = merges + order[step].index
            rows[step], forest[step] = Row(merge.a, merge.b, merge.height, 0), Root(step, 1)


cdef void _number_clusters(Row* rows, Root* forest, intp n) noexcept nogil:
    cdef const Row* later
    cdef double* row
    cdef intp step, a, b
    for step in range(n - 1):
        if step + 3 * AHEAD < n - 1:  # two dependent cache misses, each started early
            later = rows + step + 3 * AHEAD
            prefetch(forest + later.a)
            prefetch(forest + later.b)
            b = rows[step + AHEAD].b
            prefetch(forest + (forest[b].link & -<intp> (forest[b].size == 0)))
        a, b = _root(forest, rows[step].a), _root(forest, rows[step].b)
        row = <double*> (rows + step)
        row[0] = min(forest[a].link, forest[b].link)
        row[1] = max(forest[a].link, forest[b].link)
        forest[a], forest[b] = Root(b, 0), Root(n + step, forest[a].size + forest[b].size)
        row[3] = forest[b].size
