"""Builds many trees: side by side if they are small, and otherwise one at a time."""

from collections.abc import Callable
from typing import Any

from ..._runtime import machine_limits
from ..._runtime.progress import Callback
from ..._runtime.thread_pool import ThreadPool
from ..space import Space

_SIDE_BY_SIDE_UP_TO = 5000  # rows; larger refits use the threads themselves

type Options = dict[str, Any]  # the `workers` and `progress` to give to `linkage`


def map_refits[Result](
    space: Space,
    task: Callable[[int, Options], Result],
    count: int,
    progress: Callback | None,
    is_tiny: bool = False,
) -> list[Result]:
    """Call `task(index, options)` for each index below `count`.

    Tiny tasks spend their time in Python, where threads only wait for each other.
    """
    choices = space.choices
    is_serial = len(space) > _SIDE_BY_SIDE_UP_TO or choices.max_memory or callable(choices.metric)
    workers = machine_limits.check_workers(choices.workers)
    workers = machine_limits.workers_for(workers, bool(is_serial) or is_tiny)
    with ThreadPool(workers) as threads:

        def stop_if_abandoned(_: float) -> None:
            if threads.is_abandoned:  # Ctrl-C itself reaches only the calling thread
                raise KeyboardInterrupt

        def run(index: int, worker: int) -> Result:
            options: Options = {"workers": choices.workers}
            if workers > 1:
                options = {"workers": 1, "progress": stop_if_abandoned}
            if progress and not worker:  # it is reported from the calling thread only
                progress(index / count)
                if is_serial:
                    options["progress"] = lambda done: progress((index + done) / count)
            return task(index, options)

        return threads.map(run, count)


def memory_left(space: Space, held: int, what: str) -> int | None:
    """Give what `max_memory` leaves to `linkage` beside so many bytes, or None if it is not set."""
    if space.choices.max_memory is None:
        return None
    if held >= (limit := machine_limits.parse_size(space.choices.max_memory)):
        raise machine_limits.too_large(what, held, limit, False, "Raise it in hc.cluster")
    return limit - held
