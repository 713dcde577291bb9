"""The priority-queue path: always merge the closest pair of all. Right for every linkage."""

from libc.math cimport sqrt

from .basics cimport UNKNOWN, Neighbour, intp, neighbour, nobody
from .dendrogram cimport Merges, pulse, record
from .store cimport Store
from .tournament cimport leaf_count, play_all, replace
from .workspace cimport Workspace


def run(Store store, Merges merges, team=None):
    """Merge until one cluster is left or the store cannot tell which pair is the closest.

    A cluster's key is its distance to the nearest cluster whose pair it owns. A merge takes such
    pairs away and never adds one, so keys stay lower bounds and are refreshed only at the top.
    With a team, the first keys are found in parallel.
    """
    cdef intp n = store.size, leaves = leaf_count(n), step = 0, work = 0, top, other, a, b
    cdef Workspace memory = Workspace()
    cdef Neighbour* queue = <Neighbour*> memory.reserve(2 * leaves * sizeof(Neighbour))
    cdef Neighbour* nearest = <Neighbour*> memory.reserve(n * sizeof(Neighbour))
    cdef intp* asked = memory.indices(n, 0)    # the step at which `nearest` was found
    cdef intp* changed = memory.indices(n, 0)  # the step of the cluster's last merge
    cdef double height
    with nogil:
        if team is not None:
            store.ask(NULL, n, nearest, team)
        for a in range(n):
            if team is None:
                pulse(merges, &work, store.query_cost)
                nearest[a] = store.nearest_owned(a)
            queue[leaves + a] = neighbour(nearest[a].distance, a)
        for a in range(n, leaves):
            queue[leaves + a] = nobody()
        play_all(queue, leaves)
        while step < n - 1 and not store.is_spent():
            pulse(merges, &work, store.query_cost)
            top, height = queue[1].index, queue[1].distance
            other = nearest[top].index
            if other == UNKNOWN:
                break
            if changed[other] <= asked[top]:
                a, b = min(top, other), max(top, other)
                if not store.accepts(a, b):
                    break
                store.merge(a, b, height)
                record(merges, a, b, sqrt(height) if store.squared else height)
                step += 1
                changed[a] = changed[b] = step
                nearest[a] = nobody()
                replace(queue, leaves, a, nobody())
                top = b
            nearest[top], asked[top] = store.nearest_owned(top), step
            replace(queue, leaves, top, neighbour(nearest[top].distance, top))
