"""A thread that Ctrl-C cannot leave stuck.

`threading.Thread` and `concurrent.futures` take their locks in Python code. A KeyboardInterrupt can
land in there with the lock held, and the other side then waits for ever. These parts are all in C.
"""

import _thread
import weakref
from collections.abc import Callable
from queue import SimpleQueue

Order = Callable[[], None]


class Helper:
    """Runs orders in turn, which must not raise. Raises RuntimeError if no thread can start."""

    def __init__(self) -> None:
        self._orders: SimpleQueue[Order | weakref.ref[Helper]] = SimpleQueue()
        self._running = _thread.allocate_lock()
        # The thread also ends if an interrupt skips `dismiss`.
        self._end = weakref.ref(self, self._orders.put)
        _thread.start_new_thread(_serve, (self._orders, self._end, self._running))

    def give(self, order: Order) -> None:
        self._orders.put(order)

    def dismiss(self) -> None:
        """Waits for the thread, unless it has yet to start."""
        self._orders.put(self._end)
        with self._running:
            pass


def _serve(
    orders: SimpleQueue[Order | weakref.ref[Helper]],
    end: weakref.ref[Helper],
    running: _thread.LockType,
) -> None:
    with running:
        while (order := orders.get()) is not end:
            order()
            del order  # which may hold large buffers
