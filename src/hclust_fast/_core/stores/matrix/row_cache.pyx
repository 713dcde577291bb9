"""Whole rows of distances, kept in a cache beside the matrix.

A merged cluster exists only as such a row. A cluster whose distances to older ones are in the
matrix is a resident. When the cache is full, a scratch matrix takes the oldest merged row back; a
matrix that must not change is given a cache that cannot fill.
"""

cimport numpy as cnp
from libc.stdlib cimport free
from libc.string cimport memmove, memset

from ...algorithms.store cimport DEAD
from ...base.types cimport NOBODY, remove_at, row_stride
from ...distances.matrix cimport entry, places_before

cdef enum:
    MOST_IDLE_ROWS = 64
    CLEARED_BY_PART = 1 << 18  # entries, which fill a huge page


def least_cache(intp n, bint is_scratch):
    """Bytes. With c merged clusters there are at most n - c columns, and c rows to keep."""
    return 8 * (8 * row_stride(n) if is_scratch else (n + MOST_IDLE_ROWS + 20) ** 2 // 4)


cdef class RowCache(Store):
    def __init__(
        self, intp n, Matrix matrix, bint squared, cnp.ndarray sizes, intp cache_bytes,
        intp block_bits, SpinPool spin_pool,
    ):
        """`sizes` may be None for all ones, and `matrix` for a subclass that computes rows."""
        cdef intp i
        self.has_scratch = matrix is not None and matrix.is_scratch
        self.n = self.query_cost = self.width = n
        self.matrix, self.squared, self.spin_pool = matrix, squared, spin_pool
        self.block_bits, self.block_width = block_bits, <intp> 1 << block_bits
        self.stride = row_stride(n)
        self.clusters = <RowState*> self.reserve(n * sizeof(RowState))
        for i in range(n):
            self.clusters[i] = RowState(i, NULL, UNFILLED, 0, NULL)
        self.born, self.made_by = self.indices(n, 0), self.indices(n, 0)
        self.born_at, self.cluster_at = self.indices(n, 0), self.sequence(n)
        self.size_at = self.doubles(self.stride, 1)
        if sizes is not None:
            memmove(self.size_at, cnp.PyArray_DATA(sizes), n * sizeof(double))
        self.merged = <Merged*> self.reserve(n * sizeof(Merged))
        self.blocks = <Block*> self.reserve(self.block_count() * sizeof(Block))
        self.places = <Place*> self.reserve(n * sizeof(Place))
        self.fill_blocks()
        self.idle = self.indices(MOST_IDLE_ROWS, 0)
        self.free_rows = <double**> self.reserve(n * sizeof(double*))
        self.scratch_row = self.doubles(self.stride, 0)
        cdef intp least = least_cache(n, self.has_scratch)
        self.cache_size = min(
            max(min(cache_bytes, 3 * n * n), least) // 8,
            (min(n, n // 2 + MOST_IDLE_ROWS) + 2) * self.stride,
        )
        self.cache = <double*> self.reserve(self.cache_size * sizeof(double))
        self.most_idle = max(min(self.cache_size // self.stride // 8, <intp> MOST_IDLE_ROWS), 2)

    def __dealloc__(self):
        cdef intp i
        if self.clusters:
            for i in range(self.n):
                free(self.clusters[i].tree)

    cdef intp block_count(self) noexcept nogil:
        return (self.width + self.block_width - 1) >> self.block_bits

    cdef Block* block_of(self, intp cluster) noexcept nogil:
        return self.blocks + (self.clusters[cluster].column >> self.block_bits)

    cdef void replace_pair(self, intp a, intp b) noexcept nogil:
        """Row `b` now holds the union of `a` and `b`."""
        cdef intp at_a = self.clusters[a].column, at_b = self.clusters[b].column
        self.retire(a)
        self.retire(b)
        self.release_row(a)
        self.merges += 1
        self.born[a], self.made_by[self.merges] = DEAD, b
        self.born[b] = self.born_at[at_b] = self.clusters[b].patched = self.merges
        self.size_at[at_b] += self.size_at[at_a]
        self.list_merged(b)
        cdef bint is_full = (self.merged_rows + self.most_idle) * self.stride > self.cache_size
        if is_full and self.has_scratch:
            self.write_back_oldest()
        elif is_full:
            self.drop_dead_columns()

    cdef void provide_row(self, intp cluster) noexcept nogil:
        cdef RowState* state = self.clusters + cluster
        if self.born[cluster] > self.written_back:
            return
        if state.row != NULL:
            self.unlist_idle(cluster)
        else:
            if self.idle_count == self.most_idle:
                self.release_row(self.idle[0])
                self.unlist_idle(self.idle[0])
            if self.free_count:
                self.free_count -= 1
                state.row = self.free_rows[self.free_count]
            else:
                state.row = self.cache + self.rows_used * self.stride
                self.rows_used += 1
                if self.rows_used * self.stride > self.cleared:
                    self.clear_up_to(self.rows_used * self.stride)
        self.idle[self.idle_count] = cluster
        self.idle_count += 1

    cdef void clear_up_to(self, intp stop) noexcept nogil:
        """Dead columns are computed with too, and stray bits could be slow denormals.

        Threads clear ahead, so that each has fresh pages of its own to wait for.
        """
        cdef intp ahead = min(self.cleared // 2, self.spin_pool.n * CLEARED_BY_PART)
        if self.spin_pool.n > 1:
            stop = max(stop, min(self.cleared + ahead, self.cache_size))
        self.step_start, self.step_stop, self.cleared = self.cleared, stop, stop
        self.spin_pool.run_long(
            _clear_part, <void*> self, (stop - self.step_start) // CLEARED_BY_PART
        )

    cdef void release_row(self, intp cluster) noexcept nogil:
        self.free_rows[self.free_count] = self.clusters[cluster].row
        self.free_count += 1
        self.clusters[cluster].row, self.clusters[cluster].patched = NULL, UNFILLED

    cdef void unlist_idle(self, intp cluster) noexcept nogil:
        cdef intp t = self.idle_count - 1
        while self.idle[t] != cluster:
            t -= 1
        remove_at(self.idle, sizeof(intp), self.idle_count, t)
        self.idle_count -= 1

    cdef void retire(self, intp cluster) noexcept nogil:
        """Take a cluster that has a row off every list."""
        cdef RowState* state = self.clusters + cluster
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
        self.unlist_idle(cluster)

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
        self.spin_pool.run(_write_back_part, <void*> self, self.block_count())
        for t in range(self.idle_count):
            value = entry(self.matrix, cluster, self.idle[t])
            self.clusters[self.idle[t]].row[column] = value * value if self.squared else value
        memmove(
            block.residents + before + 1, block.residents + before,
            (block.count - before) * sizeof(Place),
        )
        block.residents[before] = Place(cluster, column)
        block.count += 1
        self.unlist_merged(cluster)
        self.release_row(cluster)

    cdef void list_merged(self, intp cluster) noexcept nogil:
        cdef Block* block = self.block_of(cluster)
        cdef RowState* state = self.clusters + cluster
        block.merged[block.merged_count] = Merged(self.born[cluster], state.column, state.row)
        block.merged_count += 1
        self.merged_rows += 1

    cdef void unlist_merged(self, intp cluster) noexcept nogil:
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

    cdef const intp* drop_dead_columns(self) noexcept nogil:
        """Repack the cache with narrower rows, and give the columns that were kept."""
        cdef intp* old_column = <intp*> self.scratch_row
        cdef intp* owner = <intp*> self.free_rows
        cdef intp width = 0, t, column, cluster, rows = 0
        cdef RowState* state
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
            if self.born[cluster] or self.matrix is None:
                free(state.tree)
                state.tree = NULL
        self.width, self.query_cost, self.stride = width, width, row_stride(width)
        for t in range(self.rows_used):
            if owner[t] != NOBODY:
                owner[rows], rows = owner[t], rows + 1
        self.repack(rows)
        self.rows_used, self.free_count = rows, 0
        self.fill_blocks()
        return old_column

    cdef void repack(self, intp rows) noexcept nogil:
        """Rows only move down. They go in waves that end where the first unmoved one starts."""
        cdef const intp* owner = <intp*> self.free_rows
        cdef intp room
        self.step_stop = 0
        while self.step_stop < rows:
            room = (self.clusters[owner[self.step_stop]].row - self.cache) // self.stride
            self.step_start = self.step_stop
            self.step_stop = min(max(room, self.step_start + 1), rows)
            self.spin_pool.run_long(_repack_part, <void*> self, self.step_stop - self.step_start)


cdef void _repack_part(void* store, intp part, intp parts) noexcept nogil:
    cdef const intp* old_column = <intp*> (<RowCache> store).scratch_row
    cdef const intp* owner = <intp*> (<RowCache> store).free_rows
    cdef intp place = (<RowCache> store).step_start + part, width = (<RowCache> store).width, column
    cdef RowState* state
    cdef double* row
    cdef const double* old_row
    while place < (<RowCache> store).step_stop:
        state = (<RowCache> store).clusters + owner[place]
        row = (<RowCache> store).cache + place * (<RowCache> store).stride
        old_row, state.row = state.row, row
        for column in range(width):
            row[column] = old_row[old_column[column]]
        place += parts


cdef void _clear_part(void* store, intp part, intp parts) noexcept nogil:
    cdef intp start = (<RowCache> store).step_start, count = (<RowCache> store).step_stop - start
    cdef intp first = count * part // parts, last = count * (part + 1) // parts
    memset((<RowCache> store).cache + start + first, 0, (last - first) * sizeof(double))


cdef void _write_back_part(void* store, intp part, intp parts) noexcept nogil:
    cdef intp cluster = (<RowCache> store).subject
    cdef const Block* blocks = (<RowCache> store).blocks
    while part < (<RowCache> store).block_count():
        (<RowCache> store).matrix.scatter(
            cluster, blocks[part].residents, blocks[part].count, (<RowCache> store).squared,
            (<RowCache> store).clusters[cluster].row,
        )
        part += parts
