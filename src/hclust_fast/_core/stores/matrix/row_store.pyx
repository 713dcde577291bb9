"""A store that applies the Lance-Williams recurrence to cached rows.

Walking down a column costs a cache miss an entry, so each column is gathered into a row once, when
its cluster is first needed. Older rows are not told of a merge: they copy the new cluster's entry
when they are next used. Each step is one sweep over blocks of columns, which the threads of a
spinning pool can share.
"""

from libc.stdlib cimport malloc

from ...algorithms.store cimport DEAD
from ...base.tournament cimport leaf_count, play_all, replace
from ...base.types cimport NOBODY, is_nearer, nobody, prefetch, round_up
from ...distances.matrix cimport Place, places_before
from ...formulas.linkages cimport checked, recurs_on_squares
from ...simd.dispatch cimport row_kernels
from .row_cache cimport UNFILLED, Merged, RowState


cdef class RowStore(RowCache):
    def __init__(
        self, n, matrix, Linkage linkage, parameter, sizes, cache_bytes, block_bits, spin_pool,
        close,
    ):
        """`close`, if any, supplies the first row minima."""
        squared = recurs_on_squares(checked(linkage, False))
        super().__init__(n, matrix, squared, sizes, cache_bytes, block_bits, spin_pool)
        self.linkage, self.parameter, self.close = linkage, parameter, close
        self.minima = <Neighbour*> self.reserve(self.block_count() * sizeof(Neighbour))

    cdef inline bint is_newest(self, intp cluster) noexcept nogil:
        return self.born[cluster] == self.merges > 0

    cdef Neighbour nearest(self, intp cluster, intp worker) noexcept nogil:
        return self.newest_nearest if self.is_newest(cluster) else self.sweep(cluster, NOBODY)

    cdef void merge(self, intp a, intp b, double height) noexcept nogil:
        self.height, self.born_at[self.clusters[a].column] = height, DEAD
        self.newest_nearest = self.sweep(b, a)
        self.replace_pair(a, b)
        if self.has_many_dead_columns():
            self.drop_dead_columns()

    cdef bint has_many_dead_columns(self) noexcept nogil:
        """Whether skipping them in the merges to come outweighs repacking every cached row."""
        cdef intp dead = self.width - (self.n - self.merges)
        return 3 * dead > self.width > self.block_width // 4 and (
            self.linkage == Linkage.WARD or self.has_scratch or dead > 3 * self.merged_rows
        )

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
        self.spin_pool.run(_sweep_part, <void*> self, self.block_count())
        self.born_at[column], self.clusters[subject].patched = self.born[subject], self.merges
        for block in range(self.block_count()):
            if is_nearer(self.blocks[block].nearest, best):
                best = self.blocks[block].nearest
        return best

    cdef inline void sweep_block(self, intp block) noexcept nogil:
        cdef intp start = block * self.block_width
        cdef intp count = min(self.block_width, self.width - start)
        cdef const RowState* subject = self.clusters + self.subject
        cdef const RowState* partner
        self.refresh(self.subject, block)
        if self.partner != NOBODY:
            partner = self.clusters + self.partner
            self.refresh(self.partner, block)
            row_kernels.merge_rows(
                self.linkage, partner.row + start, subject.row + start, self.size_at + start,
                round_up(count, 8), self.height, self.size_at[partner.column],
                self.size_at[subject.column], self.parameter,
            )
        self.blocks[block].nearest = self.nearest_in(subject.row, start, count, self.merges + 1)

    cdef void refresh(self, intp cluster, intp block) noexcept nogil:
        """Fill one block of a row, or copy in the clusters made since the row was last used."""
        cdef const RowState* state = self.clusters + cluster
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
        if after < count:
            self.matrix.prefetch_row(cluster, places[after].item, places[count - 1].item)
        self.matrix.gather_column(cluster, places, before, self.squared, row)
        if self.width < self.n or after == count:
            self.matrix.gather_row(cluster, places + after, count - after, self.squared, row)
        else:  # no column has moved yet; the entries of merged clusters are overwritten next
            first, count = places[after].item, places[count - 1].item + 1 - places[after].item
            row_kernels.copy_row(
                self.matrix.row(cluster, first, first + count, row + first), row + first, count,
                self.squared,
            )

    cdef Neighbour nearest_in(
        self, const double* row, intp start, intp count, intp after
    ) noexcept nogil:
        cdef Neighbour found = row_kernels.nearest(row + start, self.born_at + start, after, count)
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
        cdef RowState* state = self.clusters + cluster
        cdef bint is_original = self.born[cluster] == 0
        cdef bint by_item = is_original and self.matrix is not None
        cdef intp start = (cluster if by_item else state.column) + 1 if is_original else 0
        cdef intp stop = self.n if by_item else self.width, step = self.block_width
        cdef intp blocks = (stop - start + step - 1) >> self.block_bits, leaf, other
        cdef intp leaves = leaf_count(blocks)
        cdef Neighbour best
        state.scans += 1
        if state.tree == NULL:
            best = self.scan_all(cluster, start, stop)
            if state.scans > 2 and leaves > 1:
                state.tree = <Neighbour*> malloc(2 * leaves * sizeof(Neighbour))
            if state.tree != NULL:
                for leaf in range(leaves):
                    state.tree[leaves + leaf] = self.minima[leaf] if leaf < blocks else nobody()
                play_all(state.tree, leaves)
            return best
        other = state.tree[1].index
        while other != NOBODY and self.born[other] > self.born[cluster]:
            leaf = ((other if by_item else self.clusters[other].column) - start) // step
            replace(state.tree, leaves, leaf, self.scan(cluster, start + leaf * step, stop))
            other = state.tree[1].index
        return state.tree[1]

    cdef Neighbour scan_all(self, intp cluster, intp start, intp stop) noexcept nogil:
        cdef intp blocks = (stop - start + self.block_width - 1) >> self.block_bits, block
        cdef Neighbour best = nobody()
        self.subject, self.step_start, self.step_stop = cluster, start, stop
        self.spin_pool.run(_scan_part, <void*> self, blocks // 2)
        for block in range(blocks):
            if is_nearer(self.minima[block], best):
                best = self.minima[block]
        return best

    cdef Neighbour scan(self, intp cluster, intp start, intp stop) noexcept nogil:
        """One block of what a cluster owns: of its matrix row if it is original, or of columns."""
        cdef const double* row = self.clusters[cluster].row
        stop = min(stop, start + self.block_width)
        if self.born[cluster] == 0:
            return self.scan_original(cluster, start, stop)
        if row == NULL:
            row = self.scratch_row
            self.gather(cluster, start >> self.block_bits, self.scratch_row)
        return self.nearest_in(row, start, stop - start, self.born[cluster])

    cdef Neighbour scan_original(self, intp cluster, intp start, intp stop) noexcept nogil:
        cdef const double* row = self.matrix.row(cluster, start, stop, self.scratch_row + start)
        cdef Neighbour found = row_kernels.nearest(row, self.born + start, 1, stop - start)
        found.index += start if found.index != NOBODY else 0
        return self.from_matrix(found)

    cdef inline Neighbour from_matrix(self, Neighbour found) noexcept nogil:
        if self.squared and found.index != NOBODY:
            found.distance *= found.distance
        return found


# A part is every n-th block, because the costly entries all lie to the left of the subject.

cdef void _sweep_part(void* store, intp part, intp parts) noexcept nogil:
    while part < (<RowStore> store).block_count():
        (<RowStore> store).sweep_block(part)
        part += parts


cdef void _scan_part(void* store, intp part, intp parts) noexcept nogil:
    """A run of blocks, since a row streams best from end to end."""
    cdef intp start = (<RowStore> store).step_start, stop = (<RowStore> store).step_stop
    cdef intp step = (<RowStore> store).block_width, block
    cdef intp blocks = (stop - start + step - 1) >> (<RowStore> store).block_bits
    for block in range(blocks * part // parts, blocks * (part + 1) // parts):
        (<RowStore> store).minima[block] = (<RowStore> store).scan(
            (<RowStore> store).subject, start + block * step, stop
        )
