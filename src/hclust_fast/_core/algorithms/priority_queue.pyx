"""The priority queue, which always merges the closest pair and so suits every linkage.

Each cluster A has a key <= d(A, B) for every B whose pair it answers for. If the least key is still
the distance to a live neighbour, that pair is the closest of all. Otherwise the key is refreshed.

Anderberg (1973), Cluster Analysis for Applications.
Mullner (2011), Modern hierarchical, agglomerative clustering algorithms.
"""

from libc.math cimport sqrt

from ..base.arena cimport Arena
from ..base.tournament cimport leaf_count, play_all, prefetch_path, replace, runner_up
from ..base.types cimport NOBODY, UNKNOWN, Neighbour, intp, neighbour, nobody, prefetch
from .merge_log cimport MergeLog, poll, record
from .store cimport Store

cdef enum:
    FAR = 1 << 15  # beyond this many clusters, each step starts with cache misses


def run(Store store, MergeLog merges, threads=None):
    """Merge until one cluster is left or the store cannot tell which pair is the closest.

    A cluster's key is its distance to the nearest cluster whose pair it owns. A merge takes such
    pairs away and never adds one, so keys stay lower bounds and are refreshed only at the top.
    With a thread pool, the first keys are found in parallel.
    """
    cdef intp n = store.n, leaves = leaf_count(n), work = 0, a
    cdef Arena memory = Arena()
    cdef Neighbour* queue = <Neighbour*> memory.reserve(2 * leaves * sizeof(Neighbour))
    cdef Entry* entries = <Entry*> memory.reserve(n * sizeof(Entry))
    with nogil:
        if threads is not None:
            store.ask(NULL, n, queue + leaves, threads)
        for a in range(n):
            if threads is None:
                poll(merges, &work, store.query_cost)
                queue[leaves + a] = store.nearest_owned(a)
            entries[a], queue[leaves + a].index = Entry(queue[leaves + a].index, 0, 0), a
        merge_in_order(store, merges, queue, entries, 0)


cdef int merge_in_order(
    Store store, MergeLog merges, Neighbour* queue, Entry* entries, intp step
) except -1 nogil:
    """Go on after `step` merges, with each cluster's key at its leaf of the tournament."""
    cdef intp n = store.n, leaves = leaf_count(n), work = 0, top, other, a, b
    cdef Neighbour nearest
    cdef double height, highest = merges.max_height * (merges.max_height if store.squared else 1)
    for a in range(n, leaves):
        queue[leaves + a] = nobody()
    play_all(queue, leaves)
    while step < n - 1:
        poll(merges, &work, store.query_cost)
        top, height = queue[1].index, queue[1].distance
        if not height <= highest:  # or nobody has a neighbour
            merges.is_stopped = True
            break
        if n > FAR:
            store.prefetch_cluster(top)
            prefetch_path(queue, leaves, top)
            other = runner_up(queue, leaves)
            if other != NOBODY:
                prefetch(entries + other)
                store.prefetch_cluster(other)
                prefetch_path(queue, leaves, other)
        other = entries[top].nearest
        if other == UNKNOWN:
            if not store.look_further(top):
                break
        elif not is_stale(entries, top):
            a, b = min(top, other), max(top, other)
            if not store.accepts(a, b):
                break
            store.merge(a, b, height)
            record(merges, a, b, sqrt(height) if store.squared else height)
            step += 1
            entries[a].changed = entries[b].changed = step
            if store.is_spent():
                break
            replace(queue, leaves, a, nobody())
            top = b
        nearest = store.nearest_owned(top)
        entries[top].nearest, entries[top].asked = nearest.index, step
        replace(queue, leaves, top, neighbour(nearest.distance, top))
    return 0
