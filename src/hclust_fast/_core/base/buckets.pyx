"""A parallel counting sort, which deals items into buckets that threads can then take singly."""

from libc.string cimport memcpy, memset

cdef enum:
    LEAST_CHUNK = 1 << 14
    MOST_CHUNKS = 256


cdef class Buckets(Arena):
    def __init__(self, intp most_items):
        cdef intp chunks = min(most_items // LEAST_CHUNK + 1, <intp> MOST_CHUNKS)
        self.labels = <uint8_t*> self.reserve(most_items)
        self.places = <intp*> self.reserve(chunks * MOST_BUCKETS * sizeof(intp))

    cdef int deal(
        self, const Neighbour* items, Neighbour* out, intp count, intp buckets, threads
    ) except -1:
        """Copy the items to `out`, bucket by bucket. Those of one bucket keep their order."""
        cdef intp bucket, chunk, place = 0
        cdef intp* tally
        self.items, self.out, self.buckets = items, out, buckets
        self.chunk = max(count // MOST_CHUNKS + 1, <intp> LEAST_CHUNK)
        threads.split(self._tally, count, self.chunk)
        for bucket in range(buckets):
            self.starts[bucket] = place
            for chunk in range((count + self.chunk - 1) // self.chunk):
                tally = self.places + chunk * buckets + bucket
                tally[0], place = place, place + tally[0]
        self.starts[buckets] = count
        threads.split(self._scatter, count, self.chunk)
        return 0

    def _tally(self, intp start, intp stop, intp worker):
        cdef intp tallies[MOST_BUCKETS]
        cdef const uint8_t* labels = self.labels
        cdef intp i, size = self.buckets * sizeof(intp)
        with nogil:
            memset(tallies, 0, size)
            for i in range(start, stop):
                tallies[labels[i]] += 1
            memcpy(self.places + start // self.chunk * self.buckets, tallies, size)

    def _scatter(self, intp start, intp stop, intp worker):
        cdef Neighbour* places[MOST_BUCKETS]
        cdef const Neighbour* items = self.items
        cdef const uint8_t* labels = self.labels
        cdef Neighbour* place
        cdef intp i
        with nogil:
            for i in range(self.buckets):
                places[i] = self.out + self.places[start // self.chunk * self.buckets + i]
            for i in range(start, stop):
                place = places[labels[i]]
                places[labels[i]] = place + 1
                place[0] = items[i]
