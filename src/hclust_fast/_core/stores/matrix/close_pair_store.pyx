"""A store that merges on lists of close pairs, and reads the matrix only to confirm a neighbour.

It answers while a cluster's nearest neighbour is provably on its members' lists. That is enough to
shrink a matrix several times over before anything is written.

1. An item that is not on another's list is at least that one's radius away (`ClosePairs`).
2. The distance of two clusters pools one term for each pair of members (`distance`), and never
   falls as a term rises. So `list_candidates` bounds it from below by putting every unlisted pair
   on the radius.
3. Under a reducible linkage, `merge` applies the Lance-Williams recurrence to the radii. The result
   bounds the distance to every cluster with no listed pair.
4. Under centroid and median, all items have one radius r, and `unlisted_bound` uses d(A, B)^2 >=
   r^2 - spread(A) - the widest spread.
5. `nearest` computes candidates in the order of their bounds, until no bound is below the best
   distance. If none beats the bound of 3 or 4, it gives that bound and UNKNOWN.
"""

cimport numpy as cnp
from libc.math cimport INFINITY

from ...algorithms.store cimport Store
from ...base.types cimport NOBODY, UNKNOWN, Neighbour, intp, neighbour
from ...distances.matrix cimport Matrix, entry
from ...formulas.linkages cimport (
    Linkage, Pooling, after_merge, checked, inverse_size, is_geometric, is_reducible, pair_term,
    pool, pooled_distance, pooling_of, share_of,
)
from .close_pairs cimport ClosePairs
from .contraction cimport Groups

cdef enum:
    # Confirming a neighbour costs a cache miss for each pair of members. The queue stops for good
    # at the first cluster that is too large, so it is given more room.
    MOST_MEMBERS = 32
    MOST_MEMBERS_IN_QUEUE = 256

cdef double ROUNDING = 1e-12  # bounds are lowered by this share of what was subtracted from

cdef struct Candidate:
    intp cluster
    intp listed     # pairs of members that are on a list
    double pooled   # their distances' maximum, or how far their terms fall short of the radii's
    double bound


cdef class ClosePairStore(Store):
    """Centroid and median need lists with one radius for all items."""

    cdef readonly Groups groups
    cdef ClosePairs close
    cdef Matrix matrix
    cdef Linkage linkage
    cdef intp* next_member        # by item; a cluster's leader heads its list
    cdef intp* members            # by cluster
    cdef double* radius           # by cluster: a lower bound on its distance to unlisted ones
    cdef double* inverse_size     # by item
    cdef double* mean_inverse     # by cluster: the mean of its members' inverse sizes
    cdef double smallest_size, widest_spread
    cdef Candidate* candidates    # by worker
    cdef intp* candidate_of       # by worker and cluster
    cdef intp credit

    def __init__(self, ClosePairs close, Linkage linkage, cnp.ndarray[double] sizes, intp workers):
        cdef intp n = close.matrix.n, i
        self.n, self.query_cost = n, 2048
        self.close, self.matrix, self.linkage = close, close.matrix, checked(linkage, True)
        self.groups = Groups(sizes)
        self.next_member, self.members = self.indices(n, NOBODY), self.indices(n, 1)
        self.radius = self.doubles(n, 0)
        self.inverse_size, self.mean_inverse = self.doubles(n, 0), self.doubles(n, 0)
        for i in range(n):
            self.radius[i] = close.radius[i]
            self.inverse_size[i] = self.mean_inverse[i] = inverse_size(linkage, sizes[i])
        self.smallest_size = sizes.min()
        self.candidates = <Candidate*> self.reserve(workers * n * sizeof(Candidate))
        self.candidate_of = self.indices(workers * n, NOBODY)
        self.credit = 8 * n

    cdef Neighbour nearest(self, intp cluster, intp worker) noexcept nogil:
        cdef Candidate* candidates = self.candidates + worker * self.n
        cdef intp count = self.list_candidates(cluster, candidates, worker), t, lowest
        cdef Neighbour best = neighbour(self.unlisted_bound(cluster), UNKNOWN)
        cdef double distance
        while count:
            lowest = 0
            for t in range(1, count):
                lowest = t if candidates[t].bound < candidates[lowest].bound else lowest
            if not _improves(candidates[lowest].bound, best):
                break
            distance = candidates[lowest].bound
            if self.members[cluster] > 1 or self.members[candidates[lowest].cluster] > 1:
                distance = self.distance(cluster, candidates[lowest].cluster)
            if _improves(distance, best):
                best = neighbour(distance, candidates[lowest].cluster)
            count -= 1
            candidates[lowest] = candidates[count]
        return best

    cdef Neighbour nearest_owned(self, intp cluster) noexcept nogil:
        self.credit -= 1
        return self.nearest(cluster, 0)

    cdef double unlisted_bound(self, intp cluster) noexcept nogil:
        cdef double radius = self.radius[cluster]
        if is_reducible(self.linkage):
            return radius
        return pooled_distance(
            self.linkage, radius * radius, self.groups.spread[cluster] + self.widest_spread, 0, 0
        )

    cdef intp list_candidates(self, intp cluster, Candidate* out, intp worker) noexcept nogil:
        """The clusters on the members' lists, each with a lower bound on its distance.

        The bound takes every unlisted pair of members to be on the radius. Between two single items
        it is the distance.
        """
        cdef intp* candidate_of = self.candidate_of + worker * self.n
        cdef Linkage linkage = self.linkage
        cdef const double* share = self.groups.share
        cdef intp member = cluster, count = 0, t, other
        cdef double radius, term, inverse_sizes, own_part = 0, other_part = 0, least = INFINITY
        cdef Neighbour pair
        cdef Candidate* candidate
        while member != NOBODY:
            radius = self.close.radius[member]
            least = min(least, radius)
            own_part += share[member] * pair_term(linkage, radius, self.inverse_size[member])
            other_part += share[member] * pair_term(linkage, radius, 1)
            for t in range(self.close.starts[member], self.close.starts[member + 1]):
                pair = self.close.lists[t]
                other = self.groups.leader[pair.index]
                if other == cluster:
                    continue
                if candidate_of[other] == NOBODY:
                    candidate_of[other] = count
                    out[count] = Candidate(other, 0, 0, pair.distance)
                    count += 1
                candidate = out + candidate_of[other]
                term = pair.distance
                if pooling_of(linkage) != Pooling.MAXIMUM:
                    inverse_sizes = self.inverse_size[member] + self.inverse_size[pair.index]
                    term = (
                        pair_term(linkage, radius, inverse_sizes)
                        - pair_term(linkage, pair.distance, inverse_sizes)
                    )
                candidate.pooled = pool(
                    linkage, candidate.pooled, term, share[member] * share[pair.index]
                )
                candidate.listed += 1
            member = self.next_member[member]
        for t in range(count):
            candidate, other = out + t, out[t].cluster
            candidate_of[other] = NOBODY
            if self.members[cluster] == 1 and self.members[other] == 1:
                continue
            if pooling_of(linkage) == Pooling.MAXIMUM:
                candidate.bound = candidate.pooled
                if candidate.listed < self.members[cluster] * self.members[other]:
                    candidate.bound = max(candidate.pooled, least)
            else:
                term = own_part
                if is_geometric(linkage):
                    term += other_part * self.mean_inverse[other]
                term = term * (1 - ROUNDING) - candidate.pooled
                candidate.bound = self.from_pool(term, cluster, other)
        return count

    cdef double distance(self, intp first, intp second) noexcept nogil:
        """Summed in one order whichever of the two asks, so that both see the same bits."""
        cdef intp a = min(first, second), b = max(first, second), i = a, j
        cdef const double* share = self.groups.share
        cdef double pooled = 0, term, inverse_sizes
        while i != NOBODY:
            j = b
            while j != NOBODY:
                inverse_sizes = self.inverse_size[i] + self.inverse_size[j]
                term = pair_term(self.linkage, entry(self.matrix, i, j), inverse_sizes)
                pooled = pool(self.linkage, pooled, term, share[i] * share[j])
                j = self.next_member[j]
            i = self.next_member[i]
        return self.from_pool(pooled, a, b)

    cdef inline double from_pool(self, double pooled, intp a, intp b) noexcept nogil:
        return pooled_distance(
            self.linkage, pooled, self.groups.spread[a] + self.groups.spread[b],
            self.groups.size[a], self.groups.size[b],
        )

    cdef bint accepts(self, intp a, intp b) noexcept nogil:
        cdef intp most = MOST_MEMBERS if is_reducible(self.linkage) else MOST_MEMBERS_IN_QUEUE
        return self.members[a] + self.members[b] <= most and self.credit >= 0

    cdef void merge(self, intp a, intp b, double height) noexcept nogil:
        cdef Linkage linkage = self.linkage
        cdef double* size = self.groups.size
        cdef double* spread = self.groups.spread
        cdef double share_a = share_of(linkage, size[a], size[b])
        cdef double share_b = share_of(linkage, size[b], size[a])
        if is_reducible(linkage):
            # Ward's distance grows with the third cluster's size, so the smallest is the worst.
            self.radius[b] = after_merge(
                linkage, self.radius[a], self.radius[b], height, size[a], size[b],
                self.smallest_size, 0,
            )
        if is_geometric(linkage):
            spread[b] = share_a * spread[a] + share_b * spread[b] + share_a * share_b * pair_term(
                linkage, height, inverse_size(linkage, size[a]) + inverse_size(linkage, size[b])
            )
            self.widest_spread = max(self.widest_spread, spread[b])
        self.mean_inverse[b] = share_a * self.mean_inverse[a] + share_b * self.mean_inverse[b]
        size[b] += size[a]
        self.members[b] += self.members[a]
        self.move_members(a, b, share_a)
        self.next_member[self.move_members(b, b, share_b)] = a
        self.credit += 8

    cdef intp move_members(self, intp member, intp leader, double share) noexcept nogil:
        """Gives the last member."""
        cdef double* shares = self.groups.share
        while True:
            self.groups.leader[member] = leader
            shares[member] *= share
            if self.next_member[member] == NOBODY:
                return member
            member = self.next_member[member]


cdef inline bint _improves(double distance, Neighbour best) noexcept nogil:
    return distance < best.distance or (distance == best.distance and best.index == UNKNOWN)
