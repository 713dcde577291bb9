"""Holds Ctrl-C back from short steps that it could leave half done."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

_SIGNALS = [kind for kind in signal.Signals if kind in signal.valid_signals()]
# The command, and many a service, raises an exception on the last two as well.
INTERRUPTS = [kind for kind in _SIGNALS if kind.name in ("SIGINT", "SIGTERM", "SIGHUP")]


@contextmanager
def handled_by(
    handler: Callable[[int, FrameType | None], object] | int, kinds: Iterable[signal.Signals]
) -> Iterator[None]:
    """Install a handler for these signals until the block ends."""
    with ExitStack() as undo:  # which goes on if a handler that it has put back raises
        for kind in kinds:
            undo.callback(signal.signal, kind, signal.getsignal(kind))
            signal.signal(kind, handler)
        yield


@contextmanager
def interrupt_deferred() -> Iterator[None]:
    """Run Python's signal handlers, any of which may raise, only when the block ends.

    It also works as a decorator.
    """
    handlers = {kind: handler for kind in _SIGNALS if callable(handler := signal.getsignal(kind))}
    arrived: dict[int, FrameType | None] = {}
    is_open = True

    def hold(kind: int, frame: FrameType | None) -> None:
        if is_open:
            arrived[kind] = frame
        else:  # an interrupt cut the restoring short, which must not silence a signal for good
            handlers[signal.Signals(kind)](kind, frame)

    is_main = threading.current_thread() is threading.main_thread()
    try:
        with handled_by(hold, handlers if is_main else ()):
            yield
    finally:
        is_open = False
        with ExitStack() as deliveries:
            for kind in handlers.keys() & arrived.keys():
                deliveries.callback(handlers[kind], kind, arrived.pop(kind))
