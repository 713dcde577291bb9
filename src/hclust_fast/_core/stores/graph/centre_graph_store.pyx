"""The graph store for Ward, centroid and median, whose links are as long as the centres say.

A merge changes the length of every link of its cluster. So that a hub need not measure them all, it
parks its longer arcs in shells, each about four times as full as the one inside it. A shell has a
lower bound on its heights. When the hub's centre moves by s, the height to a cluster B falls by at
most s / (w(hub) + w(B))^(1/2), since w(hub) never grows, and the bound falls with it. A shell is
measured again only once its bound is below the best arc that is not parked. A centre that wanders
gets less far than its moves add up to, so the first few hubs remember where each shell was made.

The hub answers for a parked link. The other end sees no length on it, and takes it out of the shell
when it merges.

Verlet (1967), Computer "experiments" on classical fluids, for neighbour lists with a skin.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport INT64_MAX
from libc.string cimport memcpy

from ...base.interrupts cimport poll_signals
from ...base.types cimport (
    NOBODY, Neighbour, intp, neighbour, nobody, partition_items, prefetch, scramble, to_bits,
)
from ...formulas.linkages cimport share_of
from ...simd.dispatch cimport filter_kernels
from ...simd.filter_layout cimport Centre
from ..anchored_centres cimport AnchoredCentres, CentreScratch, prefetch_centre, prefetch_names
from .graph_store cimport Arc, GraphStore

cdef enum:
    SHELLS = 12
    AHEAD = 8
    SAMPLES = 7
    ITEMS_PER_ORIGIN = 1024  # for each hub that remembers where its shells were made
    PATIENCE = 16  # long walks before a cluster parks, and again after parking has spared it none

cdef double ROUNDING = 1e-15

cdef struct Shell:
    int first
    double bound         # on the heights, which are not squared
    double inverse_size  # the least among the targets
    double first_bound   # when the hub's centre was at the origin
    double* origin       # an anchor and an offset, or NULL

cdef struct Hub:
    Shell shells[SHELLS]
    intp count    # of parked arcs, dead ones included
    intp queries  # since none was parked

cdef struct Slot:  # A hub keeps its slot through merges, since its parked links name it.
    int slot       # of the cluster that the algorithm knows by this number
    int name       # the other way round
    int hub
    int wait


cdef inline bint _is_parked_by_target(const Arc* arc) noexcept nogil:
    return to_bits(arc.length) == INT64_MAX  # which is never the nearest


cdef class CentreGraphStore(GraphStore):
    cdef AnchoredCentres centres
    cdef CentreScratch scratch
    cdef intp hub_from, link_cost, hub_count
    cdef Slot* slots
    cdef Hub* hubs
    cdef int** places  # by parked link, the field that names its arc
    cdef Neighbour* items
    cdef double* origins
    cdef intp origin_hubs

    def __init__(
        self, cnp.ndarray array, cnp.ndarray[double] sizes, AnchoredCentres centres, intp hub_from
    ):
        """A cluster with `hub_from` links, which is 2 or more, may park some.

        The links are measured, but one that is given as infinite only once an end has merged.
        """
        super().__init__(array, sizes, centres.partition.linkage, None, 0)
        cdef intp n = self.n, t, work = 0
        cdef Arc* arc
        self.squared, self.centres, self.scratch = True, centres, centres.scratch(self)
        self.hub_from, self.link_cost = hub_from, 64 * (centres.features // 16 + 1)
        self.slots = <Slot*> self.reserve(n * sizeof(Slot))
        # No arc helps to make two hubs.
        self.hubs = <Hub*> self.reserve(min(2 * self.link_count // hub_from, n) * sizeof(Hub))
        self.places = <int**> self.reserve(self.link_count * sizeof(int*))
        self.items = <Neighbour*> self.reserve(n * sizeof(Neighbour))
        self.origin_hubs = n // ITEMS_PER_ORIGIN + 1
        self.origins = <double*> self.reserve(self.origin_hubs * SHELLS * 16 * centres.features)
        with nogil:
            for t in range(n):
                self.slots[t] = Slot(t, t, NOBODY, self._patience())
            for t in range(self.link_count):
                poll_signals(&work, self.link_cost, 1 << 22)
                arc = self.arcs + 2 * t
                if arc.length < INFINITY:
                    arc[0].length = centres.distance(arc[1].target, arc[0].target, &self.scratch)
                    arc[1].length = arc[0].length

    cdef inline intp _patience(self) noexcept nogil:
        return min(<intp> PATIENCE, self.hub_from // 4)

    cdef inline intp _slot(self, intp cluster) noexcept nogil:
        return self.slots[cluster].slot if self.hub_count else cluster

    cdef inline intp _parked(self, intp slot) noexcept nogil:
        return -1 if self.slots[slot].hub == NOBODY else self.hubs[self.slots[slot].hub].count

    cdef Neighbour nearest_owned(self, intp cluster) noexcept nogil:
        cdef intp slot = self._slot(cluster), level = 0
        cdef Neighbour best = self.nearest(slot, 0)
        cdef Hub* hub = NULL
        if self.hub_count and self._parked(slot) > 0:
            hub = self.hubs + self.slots[slot].hub
            hub.queries += 1
            # From the inside, since each shell may bring an arc that spares the next.
            for level in range(SHELLS):
                if hub.shells[level].first == NOBODY:
                    continue
                if not sqrt(best.distance) <= hub.shells[level].bound:
                    self._bound_from_origin(slot, hub.shells + level)
                if not sqrt(best.distance) <= hub.shells[level].bound:
                    self._open(slot, level)
                    self.join_lists(slot, slot, 0)
                    self._measure(slot)
                    self.merge_cost += self.query_cost
                    best = self.nearest(slot, 0)
            if hub.count == 0:
                self.slots[slot].wait = self._patience() if hub.queries <= 2 else 0
                hub.queries = 0
        if self.walked >= (self.hub_from // 4 if hub and hub.count else self.hub_from):
            if self.slots[slot].wait:
                self.slots[slot].wait -= 1
            else:
                self._park_far_arcs(slot)
        if self.hub_count and best.index != NOBODY:
            best.index = self.slots[best.index].name
        return best

    cdef bint accepts(self, intp a, intp b) noexcept nogil:
        return True

    cdef void prefetch_cluster(self, intp cluster) noexcept nogil:
        prefetch(self.slots + cluster)
        GraphStore.prefetch_cluster(self, cluster)
        prefetch_names(self.centres, cluster)
        prefetch(self.centres.partition.members + cluster)

    cdef void merge(self, intp a, intp b, double height) noexcept nogil:
        self.prefetch_cluster(a)
        self.prefetch_cluster(b)
        cdef intp lost = self._slot(a), kept = self._slot(b), level
        cdef double moved = 0
        if self._parked(lost) > self._parked(kept):
            lost, kept = kept, lost
        self.slots[b].slot, self.slots[kept].name = kept, b
        self.slots[kept].wait = min(self.slots[kept].wait, self.slots[lost].wait)
        if self._parked(lost) > 0:
            for level in range(SHELLS):
                self._open(lost, level)
        if self._parked(kept) > 0:
            moved = sqrt(self.centres.squared_distance(kept, lost, &self.scratch))
            moved *= share_of(self.linkage, self.sizes[lost], self.sizes[kept])
        self.join_lists(lost, kept, height)
        self._measure(kept, lost)
        if moved > 0:
            self._lower_bounds(kept, moved)

    cdef void _measure(self, intp slot, intp taken_in=NOBODY) noexcept nogil:
        """Finish `join_lists`. The centres merge here, while the neighbours' are being fetched."""
        cdef Arc* arcs = self.arcs
        cdef Neighbour* items = self.items
        cdef intp arc = self.first[slot], count = 0, t
        while arc != NOBODY:
            if count < 4 * AHEAD:
                prefetch_names(self.centres, arcs[arc].target)
            items[count].index, count, arc = arc, count + 1, arcs[arc].next
        for t in range(min(count, <intp> 2 * AHEAD)):
            prefetch_centre(self.centres, arcs[items[t].index].target)
        if taken_in != NOBODY:
            self.centres.merge(taken_in, slot, &self.scratch)
        for t in range(count):
            if t + 4 * AHEAD < count:
                prefetch_names(self.centres, arcs[items[t + 4 * AHEAD].index].target)
            if t + 2 * AHEAD < count:
                prefetch_centre(self.centres, arcs[items[t + 2 * AHEAD].index].target)
            arc = items[t].index
            if _is_parked_by_target(arcs + arc):
                self._release(arc ^ 1, arcs[arc].target)
            self.arc_to[arcs[arc].target] = NOBODY
            arcs[arc].length = self.centres.distance(slot, arcs[arc].target, &self.scratch)
            arcs[arc ^ 1].length = arcs[arc].length
        self.merge_cost += self.link_cost * (count + 4)

    # Shells

    cdef void _lower_bounds(self, intp slot, double moved) noexcept nogil:
        cdef Shell* shell = self.hubs[self.slots[slot].hub].shells
        cdef intp level
        for level in range(SHELLS):
            if shell[level].first != NOBODY:
                shell[level].bound = self._lowered(slot, shell + level, shell[level].bound, moved)

    cdef inline double _lowered(
        self, intp slot, const Shell* shell, double bound, double moved
    ) noexcept nogil:
        cdef double own = self.centres.partition.clusters[slot].inverse_size
        cdef double fall = moved / sqrt(own + shell.inverse_size) * (1 + 1000 * ROUNDING)
        return max(bound * (1 - ROUNDING) - fall, 0.0)

    cdef void _bound_from_origin(self, intp slot, Shell* shell) noexcept nogil:
        cdef intp d = self.centres.features
        cdef double squared
        if shell.origin:
            squared = filter_kernels.squared_distance(
                self.centres.centre(slot, &self.scratch), Centre(shell.origin, shell.origin + d), d
            )
            shell.bound = max(
                shell.bound, self._lowered(slot, shell, shell.first_bound, sqrt(squared))
            )

    cdef void _open(self, intp slot, intp level) noexcept nogil:
        """Move a shell's arcs back to the hub's list, to be measured."""
        cdef Hub* hub = self.hubs + self.slots[slot].hub
        cdef intp following = hub.shells[level].first, arc
        while following != NOBODY:
            arc, following = following, self.arcs[following].next
            self.arcs[arc].next, self.first[slot] = self.first[slot], arc
            self.arcs[arc ^ 1].length = 0
            hub.count -= 1
        hub.shells[level].first = NOBODY

    cdef void _release(self, intp arc, intp slot) noexcept nogil:
        cdef intp following = self.arcs[arc].next
        self.places[arc >> 1][0] = following
        if following != NOBODY:
            self.places[following >> 1] = self.places[arc >> 1]
        self.arcs[arc].next, self.first[slot] = self.first[slot], arc
        self.hubs[self.slots[slot].hub].count -= 1

    cdef void _park_far_arcs(self, intp slot) noexcept nogil:
        cdef intp following = self.first[slot], count = 0, arc, near, level, t
        cdef intp few = self.hub_from // 8 + 1
        if self.slots[slot].hub == NOBODY:
            self.slots[slot].hub, self.hub_count = self.hub_count, self.hub_count + 1
            self._start_hub(self.hub_count - 1)
        self.first[slot] = NOBODY
        while following != NOBODY:
            arc, following = following, self.arcs[following].next
            if not self.arcs[arc].length < INFINITY:  # parked by its target, or not yet measured
                self.arcs[arc].next, self.first[slot] = self.first[slot], arc
            else:
                self.items[count], count = neighbour(self.arcs[arc].length, arc), count + 1
        self.query_cost += 64 * count
        while count > few:
            near, level = _split_off_a_quarter(self.items, count), 0
            while level < SHELLS - 1 and near >= few << 2 * level + 1:
                level += 1
            self._park(slot, level, self.items + near, count - near)
            count = near
        for t in range(count):
            arc = self.items[t].index
            self.arcs[arc].next, self.first[slot] = self.first[slot], arc

    cdef void _start_hub(self, intp number) noexcept nogil:
        cdef Hub* hub = self.hubs + number
        cdef intp level, size = 2 * self.centres.features
        hub.count = hub.queries = 0
        for level in range(SHELLS):
            hub.shells[level].first, hub.shells[level].origin = NOBODY, NULL
            if number < self.origin_hubs:
                hub.shells[level].origin = self.origins + (number * SHELLS + level) * size

    cdef void _park(self, intp slot, intp level, const Neighbour* items, intp count) noexcept nogil:
        cdef Hub* hub = self.hubs + self.slots[slot].hub
        cdef Shell* shell = hub.shells + level
        cdef double least = INFINITY
        cdef intp t, arc, d = self.centres.features
        cdef Centre centre
        if shell.first == NOBODY:
            shell.bound = shell.inverse_size = INFINITY
        else:
            self._bound_from_origin(slot, shell)
        for t in range(count):
            if t + AHEAD < count:
                prefetch(self.arcs + items[t + AHEAD].index)
                prefetch(self.places + (items[t + AHEAD].index >> 1))
            arc, least = items[t].index, min(least, items[t].distance)
            shell.inverse_size = min(
                shell.inverse_size,
                self.centres.partition.clusters[self.arcs[arc].target].inverse_size,
            )
            if shell.first != NOBODY:
                self.places[shell.first >> 1] = &self.arcs[arc].next
            self.arcs[arc].next, shell.first, self.places[arc >> 1] = shell.first, arc, &shell.first
            self.arcs[arc ^ 1].length = nobody().distance
        shell.bound, hub.count = min(shell.bound, sqrt(least)), hub.count + count
        if shell.origin:
            centre, shell.first_bound = self.centres.centre(slot, &self.scratch), shell.bound
            memcpy(shell.origin, centre.anchor, d * sizeof(double))
            memcpy(shell.origin + d, centre.offset, d * sizeof(double))


cdef intp _split_off_a_quarter(Neighbour* items, intp count) noexcept nogil:
    """Move some of the nearest to the front, and count them: at least one, and never all."""
    cdef double least = INFINITY, pivot = INFINITY, sample
    cdef intp t, below, equal
    for t in range(SAMPLES):
        sample = items[scramble(SAMPLES * count + t) % <size_t> count].distance
        least, pivot = min(least, sample), min(pivot, max(least, sample))
    below = partition_items(items, count, pivot, False)
    if 4 * below >= count:
        return below
    equal = partition_items(items + below, count - below, pivot, True)
    return min(below + equal, (count + 3) // 4)
