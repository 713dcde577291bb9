"""A store that keeps whole rows of Lance-Williams distances in a cache beside the matrix.

Walking down a column costs a cache miss an entry, so each column is gathered into a row once, when
its cluster is first needed. A merged cluster exists only as such a row. Older rows are not told of
it: they copy its entry when they are next used. When the cache is full, a scratch matrix takes the
oldest merged row back; a matrix that must not change is given a cache that cannot fill.

A cluster whose distances to older ones are in the matrix is a resident. Each step is one sweep over
blocks of columns, which a crew can share.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memmove, memset

from .basics cimport (
    NOBODY, Neighbour, intp, is_nearer, nobody, prefetch, remove_at, round_up, row_stride,
)
from .close_pairs cimport ClosePairs
from .crew cimport Crew
from .dispatch cimport row_loops
from .linkages cimport Linkage, is_reducible
from .matrix cimport Matrix, Place, entry, places_before
from .store cimport DEAD, Store
from .tournament cimport leaf_count, play_all, replace

cnp.import_array()

cdef enum:
    MOST_SPARE_ROWS = 64
    UNFILLED = -1

cdef struct Cluster:
    intp column
    double* row      # NULL unless it is in the cache
    intp patched     # the row knows the merges up to this one, or is UNFILLED
    intp scans       # calls of `nearest_owned`
    Neighbour* tree  # a tournament of the minima of the row's blocks, once `scans` is high

cdef struct Merged:  # what patching needs, side by side
    int32_t born, column
    double* row

cdef struct Block:
    Place* residents   # ascending
    Merged* merged     # the other live clusters, oldest first
    intp count, merged_count
    Neighbour nearest  # what the last sweep found here
    intp padding[2]    # to a cache line


def least_cache(intp size, bint is_scratch):
    """Bytes. With c merged clusters there are at most size - c columns, and c rows to keep."""
    return 8 * (8 * row_stride(size) if is_scratch else (size + MOST_SPARE_ROWS + 20) ** 2 // 4)


cdef class RowStore(Store):
    cdef Matrix matrix
    cdef Linkage linkage
    cdef ClosePairs close
    cdef Crew crew
    cdef Cluster* clusters
    cdef intp* born         # by cluster: 0, the number of the merge that made it, or DEAD
    cdef intp* made_by      # by merge
    cdef intp merges
    cdef intp written_back  # clusters born up to this merge are residents
    cdef Neighbour newest_nearest

    cdef intp width         # columns; dead ones are dropped from time to time
    cdef intp* cluster_at
    cdef intp* born_at
    cdef double* size_at
    cdef Block* blocks
    cdef Place* places
    cdef Merged* merged
    cdef intp block_bits, block_width

    cdef double* cache
    cdef intp cache_size, stride, rows_used, merged_rows
    cdef double** free_rows
    cdef intp free_count
    cdef intp* spares       # the residents that have a row, least recently used first
    cdef intp spare_count, most_spares
    cdef double* scratch_row

    cdef intp subject, partner  # of the sweep in hand
    cdef double height

    def __init__(
        self, Matrix matrix, Linkage linkage, cnp.ndarray sizes, intp cache_bytes,
        intp block_bits, Crew crew, ClosePairs close,
    ):
        """`sizes` may be None for all ones. `close`, if any, supplies the first row minima."""
        cdef intp n = matrix.size, i
        self.size = self.query_cost = self.width = n
        self.matrix, self.linkage, self.squared = matrix, linkage, not is_reducible(linkage)
        self.crew, self.close = crew, close
        self.block_bits, self.block_width = block_bits, <intp> 1 << block_bits
        self.stride = row_stride(n)
        self.clusters = <Cluster*> self.reserve(n * sizeof(Cluster))
        for i in range(n):
            self.clusters[i] = Cluster(i, NULL, UNFILLED, 0, NULL)
        self.born, self.made_by = self.indices(n, 0), self.indices(n, 0)
        self.born_at, self.cluster_at = self.indices(n, 0), self.sequence(n)
        self.size_at = self.doubles(self.stride, 1)
        if sizes is not None:
            memmove(self.size_at, cnp.PyArray_DATA(sizes), n * sizeof(double))
        self.merged = <Merged*> self.reserve(n * sizeof(Merged))
        self.blocks = <Block*> self.reserve(self.block_count() * sizeof(Block))
        self.places = <Place*> self.reserve(n * sizeof(Place))
        self.fill_blocks()
        self.spares = self.indices(MOST_SPARE_ROWS, 0)
        self.free_rows = <double**> self.reserve(n * sizeof(double*))
        self.scratch_row = self.doubles(self.stride, 0)
        self.cache_size = min(
            max(cache_bytes, <intp> least_cache(n, matrix.is_scratch)) // 8,
            (min(n, n // 2 + MOST_SPARE_ROWS) + 2) * self.stride,
        )
        self.cache = <double*> self.reserve(self.cache_size * sizeof(double))
        self.most_spares = max(min(self.cache_size // self.stride // 8, <intp> MOST_SPARE_ROWS), 2)

    def __dealloc__(self):
        cdef intp i
        for i in range(self.size if self.clusters else 0):
            free(self.clusters[i].tree)

    cdef inline intp block_count(self) noexcept nogil:
        return (self.width + self.block_width - 1) >> self.block_bits

    cdef inline Block* block_of(self, intp cluster) noexcept nogil:
        return self.blocks + (self.clusters[cluster].column >> self.block_bits)

    cdef inline bint is_newest(self, intp cluster) noexcept nogil:
        return self.born[cluster] == self.merges > 0

    cdef Neighbour nearest(self, intp cluster, intp worker) noexcept nogil:
        return self.newest_nearest if self.is_newest(cluster) else self.sweep(cluster, NOBODY)

    cdef void merge(self, intp a, intp b, double height) noexcept nogil:
        cdef intp at_a = self.clusters[a].column, at_b = self.clusters[b].column
        self.height, self.born_at[at_a] = height, DEAD
        self.newest_nearest = self.sweep(b, a)
        self.retire(a)
        self.retire(b)
        self.release_row(a)
        self.merges += 1
        self.born[a], self.made_by[self.merges] = DEAD, b
        self.born[b] = self.born_at[at_b] = self.clusters[b].patched = self.merges
        self.size_at[at_b] += self.size_at[at_a]
        self.list_merged(b)
        cdef bint is_full = (self.merged_rows + self.most_spares) * self.stride > self.cache_size
        if is_full and self.matrix.is_scratch:
            self.write_back_oldest()
        if (is_full and not self.matrix.is_scratch) or self.has_many_dead_columns():
            self.drop_dead_columns()

    # Sweeps

    cdef Neighbour sweep(self, intp subject, intp partner) noexcept nogil:
        """Bring a row up to date, merge the partner's into it if there is one, and search it."""
        cdef intp column = self.clusters[subject].column, block
        cdef Neighbour best = nobody()
        self.subject, self.partner = subject, partner
        self.provide_row(subject)
        if partner != NOBODY:
            self.provide_row(partner)
        self.born_at[column] = DEAD  # so that it does not find itself
        self.crew.run(_sweep_share, <void*> self, self.block_count() // 2)
        self.born_at[column], self.clusters[subject].patched = self.born[subject], self.merges
        for block in range(self.block_count()):
            if is_nearer(self.blocks[block].nearest, best):
                best = self.blocks[block].nearest
        return best

    cdef inline void sweep_block(self, intp block) noexcept nogil:
        cdef intp start = block * self.block_width
        cdef intp count = min(self.block_width, self.width - start)
        cdef const Cluster* subject = self.clusters + self.subject
        cdef const Cluster* partner
        self.refresh(self.subject, block)
        if self.partner != NOBODY:
            partner = self.clusters + self.partner
            self.refresh(self.partner, block)
            row_loops.merge_rows(
                self.linkage, partner.row + start, subject.row + start, self.size_at + start,
                round_up(count, 8), self.height, self.size_at[partner.column],
                self.size_at[subject.column],
            )
        self.blocks[block].nearest = self.nearest_in(subject.row, start, count, self.merges)

    cdef void refresh(self, intp cluster, intp block) noexcept nogil:
        """Fill one block of a row, or copy in the clusters made since the row was last used."""
        cdef const Cluster* state = self.clusters + cluster
        cdef const Merged* merged = self.blocks[block].merged
        cdef intp column = state.column, count = self.blocks[block].merged_count, first = count, t
        cdef double* row = state.row
        while first and merged[first - 1].born > state.patched:
            first -= 1
            prefetch(merged[first].row + column)
        if state.patched == UNFILLED:
            self.gather(cluster, block, row)
        for t in range(first, count):
            row[merged[t].column] = merged[t].row[column]

    cdef void gather(self, intp cluster, intp block, double* row) noexcept nogil:
        """A resident's distances to the residents in one block."""
        cdef const Place* places = self.blocks[block].residents
        cdef intp count = self.blocks[block].count, own = self.clusters[cluster].column
        cdef intp before = 0 if own < block * self.block_width else count, after = before, first
        if own >> self.block_bits == block:
            before = places_before(places, count, cluster)
            after = before + 1
        self.matrix.gather_column(cluster, places, before, self.squared, row)
        if self.width < self.size or after == count:
            self.matrix.gather_row(cluster, places + after, count - after, self.squared, row)
        else:  # no column has moved yet; the entries of merged clusters are overwritten next
            first, count = places[after].item, places[count - 1].item + 1 - places[after].item
            row_loops.copy_row(
                self.matrix.row(cluster, first, first + count, row + first), row + first, count,
                self.squared,
            )

    cdef inline Neighbour nearest_in(
        self, const double* row, intp start, intp count, intp latest
    ) noexcept nogil:
        cdef Neighbour found = row_loops.nearest(row + start, self.born_at + start, latest, count)
        if found.index != NOBODY:
            found.index = self.cluster_at[start + found.index]
        return found

    # Queries of the queue

    cdef Neighbour nearest_owned(self, intp cluster) noexcept nogil:
        """Owned entries only ever vanish, so a row that is asked often can keep its blocks' minima.

        Each vanished entry then costs one block and a path, which bounds the queue by n^2 log n.
        """
        if self.is_newest(cluster):
            return self.newest_nearest
        if self.merges == 0 and self.close is not None:
            return self.from_matrix(self.close.nearest_after[cluster])
        cdef Cluster* state = self.clusters + cluster
        cdef bint is_original = self.born[cluster] == 0
        cdef intp start = cluster + 1 if is_original else 0
        cdef intp stop = self.size if is_original else self.width, step = self.block_width
        cdef intp leaves = leaf_count((stop - start + step - 1) >> self.block_bits), leaf, other
        state.scans += 1
        if state.tree == NULL and state.scans > 2 and leaves > 1:
            state.tree = <Neighbour*> malloc(2 * leaves * sizeof(Neighbour))
            if state.tree != NULL:
                for leaf in range(leaves):
                    state.tree[leaves + leaf] = self.scan(cluster, start + leaf * step, stop, step)
                play_all(state.tree, leaves)
        if state.tree == NULL:
            return self.scan(cluster, start, stop, stop)
        other = state.tree[1].index
        while other != NOBODY and self.born[other] > self.born[cluster]:
            leaf = ((other if is_original else self.clusters[other].column) - start) // step
            replace(state.tree, leaves, leaf, self.scan(cluster, start + leaf * step, stop, step))
            other = state.tree[1].index
        return state.tree[1]

    cdef Neighbour scan(self, intp cluster, intp start, intp stop, intp most) noexcept nogil:
        """Part of what a cluster owns: of its matrix row if it is original, else of the columns."""
        cdef const double* row = self.clusters[cluster].row
        cdef Neighbour found
        cdef intp block
        stop = min(stop, start + most)
        if start >= stop:
            return nobody()
        if self.born[cluster] == 0:
            row = self.matrix.row(cluster, start, stop, self.scratch_row)
            found = row_loops.nearest(row, self.born + start, 0, stop - start)
            found.index += start if found.index != NOBODY else 0
            return self.from_matrix(found)
        if row == NULL:
            row = self.scratch_row
            for block in range(start >> self.block_bits, ((stop - 1) >> self.block_bits) + 1):
                self.gather(cluster, block, self.scratch_row)
        return self.nearest_in(row, start, stop - start, self.born[cluster] - 1)

    cdef inline Neighbour from_matrix(self, Neighbour found) noexcept nogil:
        if self.squared and found.index != NOBODY:
            found.distance *= found.distance
        return found

    # The cache

    cdef void provide_row(self, intp cluster) noexcept nogil:
        cdef Cluster* state = self.clusters + cluster
        if self.born[cluster] > self.written_back:
            return
        if state.row != NULL:
            self.unlist_spare(cluster)
        else:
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
        self.clusters[cluster].row, self.clusters[cluster].patched = NULL, UNFILLED

    cdef inline void unlist_spare(self, intp cluster) noexcept nogil:
        cdef intp t = self.spare_count - 1
        while self.spares[t] != cluster:
            t -= 1
        remove_at(self.spares, sizeof(intp), self.spare_count, t)
        self.spare_count -= 1

    cdef void retire(self, intp cluster) noexcept nogil:
        """Take a cluster that has a row off every list."""
        cdef Cluster* state = self.clusters + cluster
        cdef Block* block = self.block_of(cluster)
        free(state.tree)
        state.tree, state.scans = NULL, 0
        if self.born[cluster] > self.written_back:
            self.unlist_merged(cluster)
            return
        remove_at(
            block.residents, sizeof(Place), block.count,
            places_before(block.residents, block.count, cluster),
        )
        block.count -= 1
        self.unlist_spare(cluster)

    cdef void write_back_oldest(self) noexcept nogil:
        """The oldest merged row is current for every resident, as all of them are older."""
        self.written_back += 1
        while self.born[self.made_by[self.written_back]] != self.written_back:
            self.written_back += 1
        cdef intp cluster = self.made_by[self.written_back], column = self.clusters[cluster].column
        cdef Block* block = self.block_of(cluster)
        cdef intp t, before = places_before(block.residents, block.count, cluster)
        cdef double value
        self.subject = cluster
        self.crew.run(_write_back_share, <void*> self, self.block_count() // 2)
        for t in range(self.spare_count):
            value = entry(self.matrix, cluster, self.spares[t])
            self.clusters[self.spares[t]].row[column] = value * value if self.squared else value
        memmove(
            block.residents + before + 1, block.residents + before,
            (block.count - before) * sizeof(Place),
        )
        block.residents[before] = Place(cluster, column)
        block.count += 1
        self.unlist_merged(cluster)
        self.release_row(cluster)

    cdef inline void list_merged(self, intp cluster) noexcept nogil:
        cdef Block* block = self.block_of(cluster)
        cdef Cluster* state = self.clusters + cluster
        block.merged[block.merged_count] = Merged(self.born[cluster], state.column, state.row)
        block.merged_count += 1
        self.merged_rows += 1

    cdef inline void unlist_merged(self, intp cluster) noexcept nogil:
        cdef Block* block = self.block_of(cluster)
        cdef intp t = block.merged_count - 1
        while block.merged[t].born != self.born[cluster]:
            t -= 1
        remove_at(block.merged, sizeof(Merged), block.merged_count, t)
        block.merged_count -= 1
        self.merged_rows -= 1

    cdef void fill_blocks(self) noexcept nogil:
        cdef intp column, merge
        cdef Block* block
        for column in range(self.width):
            block = self.blocks + (column >> self.block_bits)
            if column & (self.block_width - 1) == 0:
                block.residents, block.count = self.places + column, 0
                block.merged, block.merged_count = self.merged + column, 0
            if self.born_at[column] <= self.written_back:
                block.residents[block.count] = Place(self.cluster_at[column], column)
                block.count += 1
        self.merged_rows = 0
        for merge in range(self.written_back + 1, self.merges + 1):
            if self.born[self.made_by[merge]] == merge:
                self.list_merged(self.made_by[merge])

    cdef inline bint has_many_dead_columns(self) noexcept nogil:
        """Whether skipping them in the merges to come outweighs repacking every cached row."""
        cdef intp dead = self.width - (self.size - self.merges)
        return 3 * dead > self.width > self.block_width // 4 and (
            self.linkage == Linkage.WARD or self.matrix.is_scratch or dead > 3 * self.merged_rows
        )

    cdef void drop_dead_columns(self) noexcept nogil:
        """Repack the cache with narrower rows. Rows only move down, so go in address order."""
        cdef intp* old_column = <intp*> self.scratch_row
        cdef intp* owner = <intp*> self.free_rows
        cdef intp width = 0, t, column, cluster, rows = 0
        cdef Cluster* state
        cdef double* row
        cdef const double* old_row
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
        self.width, self.query_cost, self.stride = width, width, row_stride(width)
        for t in range(self.rows_used):
            if owner[t] != NOBODY:
                state, row = self.clusters + owner[t], self.cache + rows * self.stride
                old_row, state.row = state.row, row
                for column in range(width):
                    row[column] = old_row[old_column[column]]
                rows += 1
        self.rows_used, self.free_count = rows, 0
        self.fill_blocks()


# A share is every n-th block, because the costly entries all lie to the left of the subject.

cdef void _sweep_share(void* store, intp share, intp shares) noexcept nogil:
    while share < (<RowStore> store).block_count():
        (<RowStore> store).sweep_block(share)
        share += shares


cdef void _write_back_share(void* store, intp share, intp shares) noexcept nogil:
    cdef intp cluster = (<RowStore> store).subject
    cdef const Block* blocks = (<RowStore> store).blocks
    while share < (<RowStore> store).block_count():
        (<RowStore> store).matrix.scatter(
            cluster, blocks[share].residents, blocks[share].count, (<RowStore> store).squared,
            (<RowStore> store).clusters[cluster].row,
        )
        share += shares
