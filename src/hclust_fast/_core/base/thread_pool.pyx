"""A thread pool that no signal handler can leave stuck, or make return early.

Python runs signal handlers between bytecodes, even between taking a lock and entering its `with`
block. Compiled code has no bytecodes: a handler runs only inside a task or at `PyErr_CheckSignals`.
The threads and locks come from the C API, so gevent and eventlet cannot turn them into greenlets.
The GIL guards all state but a `Ticket`.
"""

from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport (
    NOWAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock,
    PyThread_release_lock, PyThread_type_lock,
)
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.stdlib cimport free, malloc

from .spin_pool cimport (
    PyThread_acquire_lock_timed, atomic_compare_exchange_strong, atomic_llong, atomic_store,
)
from .types cimport intp

cdef extern from "Python.h" nogil:
    bint Py_IsInitialized()
    const unsigned long PYTHREAD_INVALID_THREAD_ID
    int PY_LOCK_ACQUIRED
    unsigned long PyThread_start_new_thread(void (*function)(void*) noexcept nogil, void* argument)

cdef enum:
    FOREVER = -1
    SIGNAL_POLL = 20000  # microseconds


cdef class _Event:
    """An auto-reset event for one waiting thread, which checks its condition after each wait."""

    cdef PyThread_type_lock lock  # free while the event is set
    cdef bint is_set

    def __cinit__(self):
        self.lock = PyThread_allocate_lock()
        if self.lock == NULL:
            raise MemoryError
        PyThread_acquire_lock(self.lock, NOWAIT_LOCK)

    def __dealloc__(self):
        if self.lock != NULL:
            self.set()
            PyThread_free_lock(self.lock)

    cdef void set(self) noexcept:
        if not self.is_set:
            self.is_set = True
            PyThread_release_lock(self.lock)

    cdef void wait(self, long long microseconds) noexcept:
        cdef int status
        with nogil:
            status = PyThread_acquire_lock_timed(self.lock, microseconds, False)
        if status == PY_LOCK_ACQUIRED:
            self.is_set = False


cdef class _Batch:
    """The tasks of one `NativeThreadPool.run`, and a count of the threads that are in one."""

    cdef object task, error
    cdef list results
    cdef intp next_index, count, busy
    cdef _Event thread_left

    def __cinit__(self, task, intp count):
        self.task, self.results, self.thread_left = task, [None] * count, _Event()
        self.next_index, self.count = 1, count  # the first task is the caller's

    cdef void drain(self, intp worker):
        cdef intp index
        while self.next_index < self.count:
            index = self.next_index
            self.next_index += 1
            self.results[index] = self.task(index, worker)
            PyErr_CheckSignals()

    def serve(self, intp worker):
        self.busy += 1
        try:
            self.drain(worker)
        except BaseException as error:
            self.next_index = self.count
            if self.error is None:
                self.error = error
        finally:
            self.busy -= 1
            self.thread_left.set()

    cdef list lead(self):
        self.results[0] = self.task(0, 0)
        self.drain(0)
        while self.busy and self.error is None:
            self.thread_left.wait(SIGNAL_POLL)
            PyErr_CheckSignals()
        if self.error is not None:
            raise self.error
        return self.results

    cdef void finish(self) noexcept:
        """Start no more tasks, and wait for those that have started, whatever signals arrive."""
        self.next_index = self.count
        while self.busy:
            self.thread_left.wait(FOREVER)
        # A thread that comes late still holds the batch, and must not keep the call's memory.
        self.task = self.results = self.error = None


# A new thread and its dismissal race to claim this, and the loser frees it. So nobody waits for a
# thread that a busy machine has yet to start, and such a thread never touches the interpreter.
cdef struct Ticket:
    atomic_llong is_claimed
    void* thread  # a reference, which the winner owns


cdef bint _claim(Ticket* ticket) noexcept nogil:
    cdef long long expected = False
    if atomic_compare_exchange_strong(&ticket.is_claimed, &expected, True):
        return True
    free(ticket)
    return False


cdef void _thread_main(void* ticket) noexcept nogil:
    cdef void* thread = (<Ticket*> ticket).thread
    if _claim(<Ticket*> ticket) and Py_IsInitialized():
        _serve(thread)


cdef void _serve(void* reference) noexcept with gil:
    cdef _PoolThread thread = <_PoolThread> reference
    Py_DECREF(thread)
    thread.serve()


cdef class _PoolThread:
    """A thread that calls `serve(worker)` on each batch or spinning pool that it is given."""

    cdef intp worker
    cdef list orders
    cdef Ticket* ticket  # NULL once it is dismissed
    cdef bint is_running
    cdef _Event order_given, ended

    def __cinit__(self, intp worker):
        self.worker, self.orders, self.order_given, self.ended = worker, [], _Event(), _Event()

    cdef bint start(self) noexcept:
        cdef Ticket* ticket = <Ticket*> malloc(sizeof(Ticket))
        if ticket == NULL:
            return False
        atomic_store(&ticket.is_claimed, False)
        ticket.thread = <void*> self
        if PyThread_start_new_thread(_thread_main, ticket) == PYTHREAD_INVALID_THREAD_ID:
            free(ticket)
            return False
        Py_INCREF(self)
        self.ticket, self.is_running = ticket, True
        return True

    cdef void serve(self):
        try:
            while self.ticket != NULL:
                if self.orders:
                    self.orders.pop(0).serve(self.worker)
                else:
                    self.order_given.wait(FOREVER)
        finally:
            self.is_running = False
            self.ended.set()

    cdef void dismiss(self) noexcept:
        if self.ticket != NULL and _claim(self.ticket):
            self.is_running = False
            Py_DECREF(self)
        self.ticket = NULL
        self.order_given.set()


cdef class NativeThreadPool:
    """The calling thread and the pool's threads, which start when they are first needed.

    Where the system has no more threads, fewer will do.
    """

    cdef public bint is_abandoned  # tells a long task that nobody wants its result
    cdef intp most_threads
    cdef list threads
    cdef object spin_pool

    def __init__(self, intp most_threads):
        self.most_threads, self.threads = most_threads, []

    def __del__(self):
        self.dismiss()  # an interrupt may have skipped `__exit__`

    def run(self, task, intp count):
        """The results of `task(index, worker)` for each index below `count`, which is above 0.

        It returns or raises only when no thread is in a task.
        """
        cdef _Batch batch = _Batch(task, count)
        try:
            self.give(batch, count - 1)
            return batch.lead()
        except BaseException:
            self.is_abandoned = True
            raise
        finally:
            batch.finish()
            PyErr_CheckSignals()  # or one that came meanwhile would land in the caller's cleanup

    def lend(self, spin_pool):
        """Have threads serve a spinning pool until it is dismissed, at the latest by `__exit__`."""
        if spin_pool.n > 1:
            self.spin_pool = spin_pool
            self.give(spin_pool, spin_pool.n - 1)

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        """End the threads, and wait for them."""
        cdef _PoolThread thread
        self.dismiss()
        for thread in self.threads:
            while thread.is_running:
                thread.ended.wait(FOREVER)

    cdef void give(self, order, intp threads):
        cdef _PoolThread thread
        while len(self.threads) < min(threads, self.most_threads):
            thread = _PoolThread(len(self.threads) + 1)
            self.threads.append(thread)
            if not thread.start():
                self.threads.pop()
                self.most_threads = len(self.threads)
        for thread in self.threads[:threads]:
            thread.orders.append(order)
            thread.order_given.set()

    cdef void dismiss(self):
        cdef _PoolThread thread
        self.is_abandoned = True
        if self.spin_pool is not None:
            self.spin_pool.dismiss()
        for thread in self.threads or ():
            thread.dismiss()
