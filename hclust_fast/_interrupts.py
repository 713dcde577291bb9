"""Holds Ctrl-C back from short steps that it could leave half done."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import FrameType

# The command, and many a service, raises an exception on the last two as well.
INTERRUPTS = [kind for kind in signal.Signals if kind.name in ("SIGINT", "SIGTERM", "SIGHUP")]


@contextmanager
def handled_by(
    handler: Callable[[int, FrameType | None], object] | int, kinds: Iterable[signal.Signals]
) -> Iterator[None]:
    before = {kind: signal.getsignal(kind) for kind in kinds}
    try:
        for kind in before:
            signal.signal(kind, handler)
        yield
    finally:
        for kind in before:
            signal.signal(kind, before[kind])


@contextmanager
def interrupt_deferred() -> Iterator[None]:
    """Until the block ends. Also works as a decorator."""
    kinds = INTERRUPTS if threading.current_thread() is threading.main_thread() else []
    handlers = {kind: handler for kind in kinds if callable(handler := signal.getsignal(kind))}
    arrived: dict[int, FrameType | None] = {}
    try:
        with handled_by(arrived.__setitem__, handlers):
            yield
    finally:
        for kind, handler in handlers.items():
            if kind in arrived:
                handler(kind, arrived.pop(kind))
