"""The nearest-neighbour chain, which clusters under any reducible linkage in O(n) queries.

A linkage is reducible if d(A + B, C) >= min(d(A, C), d(B, C)) whenever A and B are each other's
nearest. Such a pair may be merged at once, and the rest of the chain that led to it stays valid.

Benzecri (1982) and Juan (1982), both in Les Cahiers de l'Analyse des Donnees 7.
Murtagh (1983), A survey of recent advances in hierarchical clustering algorithms.
"""

from ..base.arena cimport Arena
from ..base.types cimport UNKNOWN, Neighbour, intp, is_nearer, neighbour, nobody
from .merge_log cimport MergeLog, poll, record
from .store cimport Store

cdef enum:
    FREE
    CHAINED
    MERGED


def run(Store store, MergeLog merges, bint stays_near=False):
    """Follow nearest neighbours until two are each other's, merge those, and carry on.

    An empty chain starts again at the first cluster, as SciPy's does. With `stays_near` it starts
    at the newest, so that few merged clusters are alive at a time.
    """
    cdef Arena memory = Arena()
    # Each link holds a cluster and its distance from the link before.
    cdef Neighbour* chain = <Neighbour*> memory.reserve(store.n * sizeof(Neighbour))
    cdef intp* state = memory.indices(store.n, FREE)
    cdef intp length = 0, first_alive = 0, left = store.n, work = 0, a, b, start = 0
    cdef Neighbour tip, following
    with nogil:
        while left > 1 and not store.is_spent():
            poll(merges, &work, store.query_cost)
            if length == 0:
                while first_alive < store.n and (
                    state[first_alive] == MERGED or store.is_merged(first_alive)
                ):
                    first_alive += 1
                if first_alive == store.n:
                    merges.is_stopped = True
                    break
                if not stays_near or left == store.n or state[start] == MERGED:
                    start = first_alive
                chain[0] = neighbour(nobody().distance, start)
                state[start], length = CHAINED, 1
            tip = chain[length - 1]
            following = store.nearest(tip.index, 0)
            if not following.distance <= merges.max_height:  # or there is nobody
                following = nobody()
                if length == 1:
                    state[tip.index], length = MERGED, 0  # no merge can bring another nearer
                    continue
            if following.index == UNKNOWN and store.look_further(tip.index):
                continue
            # The link before wins a tie, or equal distances could lead round in a circle.
            if is_nearer(following, tip):
                if state[following.index] == CHAINED:
                    # Rounding has brought a merged cluster an ulp too near: drop the old links.
                    while length:
                        length -= 1
                        state[chain[length].index] = FREE
                    chain[0] = neighbour(nobody().distance, tip.index)
                    state[tip.index], length = CHAINED, 1
                chain[length] = following
                state[following.index] = CHAINED
                length += 1
            else:
                length -= 2
                a, b = min(tip.index, chain[length].index), max(tip.index, chain[length].index)
                store.merge(a, b, tip.distance)
                record(merges, a, b, tip.distance)
                state[a], state[b] = MERGED, FREE
                start, left = b, left - 1
