"""A store that keeps whole rows of Lance-Williams distances in a cache beside the matrix.

Walking down a column costs a cache miss an entry, so each column is gathered into a row once, when
its cluster is first needed. A merged cluster exists only as such a row. Older rows are not told of
it: they copy its entry when they are next used. When the cache is full, a scratch matrix takes the
oldest merged row back; a matrix that must not change is given a cache that cannot fill.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdlib cimport free, malloc
from libc.string cimport memmove, memset

from .basics cimport NOBODY, Neighbour, intp, nobody, prefetch, remove_at, round_up, row_stride
from .close_pairs cimport ClosePairs
from .dispatch cimport row_loops
from .linkages cimport Linkage, is_reducible
from .matrix cimport Matrix, Place, entry, every_place, places_before
from .store cimport DEAD, Store
from .tournament cimport leaf_count, play_all, replace

cnp.import_array()

cdef enum:
    MOST_SPARE_ROWS = 192
    AHEAD = 48

cdef struct Cluster:
    intp column
    double* row      # NULL unless it is in the cache
    intp patched     # the row knows the merges up to this one
    intp scans       # calls of `nearest_owned`
    Neighbour* tree  # a tournament of the minima of the row's blocks, once `scans` is high

cdef struct Merged:  # a copy of what patching needs, side by side
    intp born, column
    double* row


def least_cache(intp size, bint is_scratch):
    """Bytes. With c merged clusters there are at most size - c columns, and c rows to keep."""
    return 8 * (8 * row_stride(size) if is_scratch else (size + MOST_SPARE_ROWS + 20) ** 2 // 4)


cdef class RowStore(Store):
    cdef Matrix matrix
    cdef Linkage linkage
    cdef Cluster* clusters
    cdef intp* born             # by cluster: 0, the number of the merge that made it, or DEAD
    cdef intp merges

    cdef intp width             # columns; dead ones are dropped from time to time
    cdef intp* cluster_at       # by column
    cdef intp* born_at
    cdef double* size_at

    # Live clusters whose distances to each other are in the matrix, ascending.
    cdef Place* residents
    cdef intp resident_count
    cdef Merged* merged         # the other live clusters, oldest first
    cdef intp merged_count
    cdef intp* spares           # the residents that have a row too, least recently used first
    cdef intp spare_count, most_spares

    cdef double* cache
    cdef intp cache_size, stride, rows_used
    cdef double** free_rows
    cdef intp free_count
    cdef double* scratch_row

    cdef intp block, patience
    cdef ClosePairs close
    cdef object team
    cdef intp* loading

    def __init__(
        self, Matrix matrix, Linkage linkage, cnp.ndarray sizes, intp cache_bytes, intp block
    ):
        """`sizes` may be None for all ones. `block` is the entries per leaf of a row's tree."""
        cdef intp n = matrix.size, i
        self.size = self.query_cost = self.width = self.resident_count = n
        self.matrix, self.linkage, self.squared = matrix, linkage, not is_reducible(linkage)
        self.block, self.patience = block, block // 64 + 1
        self.stride = row_stride(n)
        self.clusters = <Cluster*> self.reserve(n * sizeof(Cluster))
        for i in range(n):
            self.clusters[i] = Cluster(i, NULL, 0, 0, NULL)
        self.born, self.born_at = self.indices(n, 0), self.indices(self.stride, DEAD)
        memset(self.born_at, 0, n * sizeof(intp))
        self.cluster_at, self.size_at = self.sequence(n), self.doubles(self.stride, 1)
        if sizes is not None:
            memmove(self.size_at, cnp.PyArray_DATA(sizes), n * sizeof(double))
        self.residents = every_place(self, n)
        self.merged = <Merged*> self.reserve(n * sizeof(Merged))
        self.spares = <intp*> self.reserve(MOST_SPARE_ROWS * sizeof(intp))
        self.free_rows = <double**> self.reserve(n * sizeof(double*))
        self.scratch_row = self.doubles(self.stride, 0)
        self.cache_size = min(
            max(cache_bytes, <intp> least_cache(n, matrix.is_scratch)) // 8,
            min(n, n // 2 + MOST_SPARE_ROWS) * self.stride + 2 * self.stride,
        )
        self.cache = <double*> self.reserve(self.cache_size * sizeof(double))
        self.most_spares = max(min(self.cache_size // self.stride // 3, MOST_SPARE_ROWS), 2)

    def __dealloc__(self):
        cdef intp i
        for i in range(self.size if self.clusters else 0):
            free(self.clusters[i].tree)

    def start_from(self, ClosePairs close):
        """Reuse the row minima of a pass over the same matrix."""
        self.close = close

    def gather_ahead(self, team):
        """Under the queue, gather the rows of the likely next merges in batches, on all workers."""
        self.team, self.foresight = team, self.most_spares // 3
        self.loading = self.indices(self.most_spares, 0)

    # Queries

    cdef Neighbour nearest(self, intp cluster, intp worker) noexcept nogil:
        cdef const double* row = self.current_row(cluster)
        return self.to_cluster(row_loops.nearest(row, self.born_at, self.merges, self.width), 0)

    cdef Neighbour nearest_owned(self, intp cluster) noexcept nogil:
        """Owned entries only ever vanish, so a row that is asked often can keep its blocks' minima.

        Each vanished entry then costs one block and a path, which bounds the queue by n^2 log n.
        """
        cdef Cluster* state = self.clusters + cluster
        cdef bint is_original = self.born[cluster] == 0
        cdef intp start = cluster + 1 if is_original else 0
        cdef intp stop = self.size if is_original else self.width
        if self.merges == 0 and self.close is not None:
            return self.from_matrix(self.close.nearest_after[cluster])
        state.scans += 1
        if state.scans <= self.patience or stop - start <= self.block:
            return self.scan(cluster, start, stop)
        cdef intp leaves = leaf_count((stop - start + self.block - 1) // self.block), leaf, other
        if state.tree == NULL:
            state.tree = <Neighbour*> malloc(2 * leaves * sizeof(Neighbour))
            if state.tree == NULL:
                return self.scan(cluster, start, stop)
            for leaf in range(leaves):
                state.tree[leaves + leaf] = self.scan_block(cluster, start, stop, leaf)
            play_all(state.tree, leaves)
        other = state.tree[1].index
        while other != NOBODY and self.born[other] > self.born[cluster]:
            leaf = ((other if is_original else self.clusters[other].column) - start) // self.block
            replace(state.tree, leaves, leaf, self.scan_block(cluster, start, stop, leaf))
            other = state.tree[1].index
        return state.tree[1]

    cdef Neighbour scan_block(self, intp cluster, intp start, intp stop, intp leaf) noexcept nogil:
        start += leaf * self.block
        return self.scan(cluster, start, min(start + self.block, stop))

    cdef Neighbour scan(self, intp cluster, intp start, intp stop) noexcept nogil:
        """Part of what a cluster owns: of its matrix row if it is original, else of the columns."""
        cdef const double* row = self.clusters[cluster].row
        cdef Neighbour found
        if start >= stop:
            return nobody()
        if self.born[cluster] == 0:
            row = self.matrix.row(cluster, start, stop, self.scratch_row)
            found = row_loops.nearest(row, self.born + start, 0, stop - start)
            found.index += start if found.index != NOBODY else 0
            return self.from_matrix(found)
        if row == NULL:
            row = self.scratch_row
            self.gather_between(
                cluster, self.residents_before(self.cluster_at[start]),
                self.residents_before(self.cluster_at[stop - 1] + 1), self.scratch_row,
            )
        found = row_loops.nearest(
            row + start, self.born_at + start, self.born[cluster] - 1, stop - start
        )
        return self.to_cluster(found, start)

    cdef inline Neighbour to_cluster(self, Neighbour found, intp start) noexcept nogil:
        if found.index != NOBODY:
            found.index = self.cluster_at[start + found.index]
        return found

    cdef inline Neighbour from_matrix(self, Neighbour found) noexcept nogil:
        if self.squared and found.index != NOBODY:
            found.distance *= found.distance
        return found

    cdef inline intp residents_before(self, intp cluster) noexcept nogil:
        return places_before(self.residents, self.resident_count, cluster)

    # Merging

    cdef void merge(self, intp a, intp b, double height) noexcept nogil:
        cdef double* row_a = self.current_row(a)
        cdef double* row_b = self.current_row(b)
        cdef intp at_a = self.clusters[a].column, at_b = self.clusters[b].column
        row_loops.merge_rows(
            self.linkage, row_a, row_b, self.size_at, round_up(self.width, 8),
            height, self.size_at[at_a], self.size_at[at_b],
        )
        row_b[at_b] = nobody().distance
        self.retire(a)
        self.retire(b)
        self.release_row(a)
        self.merges += 1
        self.born[a] = self.born_at[at_a] = DEAD
        self.born[b] = self.born_at[at_b] = self.clusters[b].patched = self.merges
        self.size_at[at_b] += self.size_at[at_a]
        self.merged[self.merged_count] = Merged(self.merges, at_b, row_b)
        self.merged_count += 1
        cdef bint is_full = (self.merged_count + self.most_spares) * self.stride > self.cache_size
        if is_full and self.matrix.is_scratch and self.merged_count > 1:
            self.write_back_oldest()
        if (is_full and not self.matrix.is_scratch) or self.has_many_dead_columns():
            self.drop_dead_columns()

    cdef inline bint has_many_dead_columns(self) noexcept nogil:
        """Whether skipping them in the merges to come outweighs repacking every cached row."""
        cdef intp dead = self.width - (self.size - self.merges)
        return 3 * dead > self.width > self.block // 4 and (
            self.linkage == Linkage.WARD or self.matrix.is_scratch or dead > 2 * self.merged_count
        )

    cdef void retire(self, intp cluster) noexcept nogil:
        """Take a cluster that has a row off every list."""
        cdef Cluster* state = self.clusters + cluster
        cdef intp t
        if state.tree != NULL:
            free(state.tree)
        state.tree, state.scans = NULL, 0
        if self.is_resident(cluster):
            t = self.residents_before(cluster)
            remove_at(self.residents, sizeof(Place), self.resident_count, t)
            self.resident_count -= 1
            self.unlist_spare(cluster)
        else:
            t = self.merged_count - 1
            while self.merged[t].column != state.column:
                t -= 1
            remove_at(self.merged, sizeof(Merged), self.merged_count, t)
            self.merged_count -= 1

    cdef inline bint is_resident(self, intp cluster) noexcept nogil:
        return self.merged_count == 0 or self.born[cluster] < self.merged[0].born

    cdef void write_back_oldest(self) noexcept nogil:
        """The oldest merged row is current for every resident, as all of them are older."""
        cdef intp column = self.merged[0].column, cluster = self.cluster_at[column], t
        cdef double value
        self.matrix.scatter(
            cluster, self.residents, self.resident_count, self.squared, self.merged[0].row
        )
        for t in range(self.spare_count):
            # Read back, so that the rounding is the same whether or not a row was gathered ahead.
            value = entry(self.matrix, cluster, self.spares[t])
            self.clusters[self.spares[t]].row[column] = value * value if self.squared else value
        t = self.residents_before(cluster)
        memmove(self.residents + t + 1, self.residents + t, (self.resident_count - t) * sizeof(Place))
        self.residents[t] = Place(cluster, column)
        self.resident_count += 1
        remove_at(self.merged, sizeof(Merged), self.merged_count, 0)
        self.merged_count -= 1
        self.release_row(cluster)

    cdef void drop_dead_columns(self) noexcept nogil:
        """Repack the cache with narrower rows. Rows only move down, so go in address order."""
        cdef intp* old_column = <intp*> self.scratch_row
        cdef intp* owner = <intp*> self.free_rows
        cdef intp width = 0, t, column, cluster, rows = 0
        cdef Cluster* state
        cdef double* row
        for t in range(self.rows_used):
            owner[t] = NOBODY
        for column in range(self.width):
            if self.born_at[column] == DEAD:
                continue
            cluster = self.cluster_at[width] = self.cluster_at[column]
            self.born_at[width], self.size_at[width] = self.born_at[column], self.size_at[column]
            state = self.clusters + cluster
            old_column[width], state.column = column, width
            width += 1
            if state.row != NULL:
                owner[(state.row - self.cache) // self.stride] = cluster
            if self.born[cluster]:
                free(state.tree)
                state.tree = NULL
        for t in range(self.merged_count):
            self.merged[t].column = owner[(self.merged[t].row - self.cache) // self.stride]
        self.width, self.query_cost, self.stride = width, width, row_stride(width)
        for t in range(self.rows_used):
            if owner[t] != NOBODY:
                state, row = self.clusters + owner[t], self.cache + rows * self.stride
                for column in range(width):
                    row[column] = state.row[old_column[column]]
                state.row = row
                rows += 1
        self.rows_used, self.free_count = rows, 0
        for t in range(self.merged_count):
            state = self.clusters + self.merged[t].column
            self.merged[t].column, self.merged[t].row = state.column, state.row
        for t in range(self.resident_count):
            self.residents[t].column = self.clusters[self.residents[t].item].column

    # The cache

    cdef inline double* current_row(self, intp cluster) noexcept nogil:
        if self.clusters[cluster].row == NULL:
            self.assign_row(cluster)
            self.gather(cluster)
        elif self.is_resident(cluster):
            self.keep_longest(cluster)
        self.patch(cluster)
        return self.clusters[cluster].row

    cdef void assign_row(self, intp cluster) noexcept nogil:
        cdef Cluster* state = self.clusters + cluster
        if self.spare_count == self.most_spares:
            self.release_row(self.spares[0])
            self.unlist_spare(self.spares[0])
        if self.free_count:
            self.free_count -= 1
            state.row = self.free_rows[self.free_count]
        else:
            # Dead columns are computed with too, and stray bits could be slow denormals.
            state.row = self.cache + self.rows_used * self.stride
            memset(state.row, 0, self.stride * sizeof(double))
            self.rows_used += 1
        self.spares[self.spare_count] = cluster
        self.spare_count += 1

    cdef inline void release_row(self, intp cluster) noexcept nogil:
        self.free_rows[self.free_count] = self.clusters[cluster].row
        self.free_count += 1
        self.clusters[cluster].row = NULL

    cdef inline void unlist_spare(self, intp cluster) noexcept nogil:
        cdef intp t = self.spare_count - 1
        while self.spares[t] != cluster:
            t -= 1
        remove_at(self.spares, sizeof(intp), self.spare_count, t)
        self.spare_count -= 1

    cdef inline void keep_longest(self, intp cluster) noexcept nogil:
        self.unlist_spare(cluster)
        self.spares[self.spare_count] = cluster
        self.spare_count += 1

    cdef inline void gather(self, intp cluster) noexcept nogil:
        cdef Cluster* state = self.clusters + cluster
        self.gather_between(cluster, 0, self.resident_count, state.row)
        state.row[state.column] = nobody().distance
        state.patched = 0

    cdef void gather_between(self, intp cluster, intp first, intp last, double* row) noexcept nogil:
        """The entries of a resident's row for the residents from `first` to before `last`."""
        cdef intp own = self.residents_before(cluster), after = max(own + 1, first), start, stop
        self.matrix.gather_column(
            cluster, self.residents + first, min(own, last) - first, self.squared, row
        )
        if self.width < self.size or after >= last:
            self.matrix.gather_row(cluster, self.residents + after, last - after, self.squared, row)
        else:
            # No column has moved yet. Entries of merged clusters are patched afterwards.
            start, stop = self.residents[after].item, self.residents[last - 1].item + 1
            row_loops.copy_row(
                self.matrix.row(cluster, start, stop, row + start), row + start, stop - start,
                self.squared,
            )

    cdef inline void patch(self, intp cluster) noexcept nogil:
        """Copy in the distances to the clusters that were made since the row was last used."""
        cdef Cluster* state = self.clusters + cluster
        cdef const Merged* merged = self.merged
        cdef double* row = state.row
        cdef intp t = self.merged_count - 1, column = state.column, patched = state.patched
        while t >= AHEAD and merged[t - AHEAD].born > patched:
            prefetch(merged[t - AHEAD].row + column)
            row[merged[t].column] = merged[t].row[column]
            t -= 1
        while t >= 0 and merged[t].born > patched:
            row[merged[t].column] = merged[t].row[column]
            t -= 1
        state.patched = self.merges

    # Gathering ahead

    cdef int anticipate(self, const Neighbour* nearest) except -1:
        cdef intp t, cluster, count = 0
        if self.resident_count <= 4 * self.most_spares:
            return 0
        urgency = np.empty(self.resident_count)
        self.rate_residents(nearest, <double*> cnp.PyArray_DATA(urgency))
        cdef cnp.ndarray[intp] chosen = np.argpartition(urgency, self.most_spares - 2)
        for t in range(self.most_spares - 2):
            cluster = self.residents[chosen[t]].item
            if self.clusters[cluster].row != NULL:
                self.keep_longest(cluster)
            else:
                self.loading[count] = cluster
                count += 1
        for t in range(count):
            self.assign_row(self.loading[t])
        self.team.split(self.gather_some, count, 4)
        return 0

    cdef void rate_residents(self, const Neighbour* nearest, double* urgency) noexcept nogil:
        """The lowest height at which each resident is known to have a partner."""
        cdef double* lowest = self.scratch_row
        cdef const double* row
        cdef intp column, other, t
        cdef double height
        for column in range(self.width):
            lowest[column] = INFINITY
        for column in range(self.width):
            other = nearest[self.cluster_at[column]].index
            if other >= 0 and self.born[other] <= self.born_at[column] != DEAD:
                height = nearest[self.cluster_at[column]].distance
                other = self.clusters[other].column
                lowest[column] = min(lowest[column], height)
                lowest[other] = min(lowest[other], height)
        # A large cluster that has just grown is likely to take in many more.
        for t in range(max(self.merged_count - self.foresight, 0), self.merged_count):
            if self.size_at[self.merged[t].column] >= 16:
                row = self.merged[t].row
                for column in range(self.width):
                    lowest[column] = min(lowest[column], row[column])
        for t in range(self.resident_count):
            urgency[t] = lowest[self.residents[t].column]

    def gather_some(self, intp start, intp stop, intp worker):
        cdef intp t
        with nogil:
            for t in range(start, stop):
                self.gather(self.loading[t])
                self.patch(self.loading[t])
