"""Maps tasks over threads that last for one call."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from .._core.base.spin_pool import SpinPool
from .._core.base.thread_pool import NativeThreadPool
from .portable import PortableFunction
from .progress import Progress

if TYPE_CHECKING:
    from .dask_dispatch import DaskDispatcher

type RangeTask[Result] = Callable[[int, int, int], Result]

LONGEST_TASK = 1 << 29  # cheap terms, of which a core does about twenty a nanosecond
_ENTRIES_PER_TASK = 1 << 22


class ThreadPool(NativeThreadPool):
    """The calling thread and `workers - 1` more.

    A pool that outlived the call would hang in a forked child. The caller takes tasks too, and sees
    Ctrl-C between them. How work is cut into tasks never depends on `workers`.
    """

    def __init__(
        self,
        workers: int,
        progress: Progress | None = None,
        dispatcher: DaskDispatcher | None = None,
    ) -> None:
        super().__init__(workers - 1)
        self.workers, self.progress, self.dispatcher = workers, progress, dispatcher

    def stage(self, stop: float, name: str = "") -> None:
        if self.progress:
            self.progress.stage(stop, name)

    def note(self, message: str, *values: object) -> None:
        if self.progress:
            self.progress.note(message, *values)

    def report(self, fraction: float) -> None:
        if self.progress:
            self.progress(fraction)

    @contextmanager
    def serving(self, spin_pool: SpinPool) -> Iterator[None]:
        """Lend threads to a spinning pool, whose leader is the caller."""
        try:
            self.lend(spin_pool)
            yield
        finally:
            spin_pool.dismiss()

    def map[Result](self, task: Callable[[int, int], Result], count: int) -> list[Result]:
        """The results of `task(index, worker)` for each index below `count`.

        The first task is always the caller's.
        """
        if self.workers < 2 or count < 2:
            return [task(index, 0) for index in range(count)]
        return self.run(task, count)

    def stream[Task, Result](
        self,
        work: PortableFunction[Task, Result],
        tasks: Iterable[Task],
        count: int,
        cost: int,
        most: int,
    ) -> Iterator[list[Result]]:
        """The results in order, `most` at a time, of about `count` tasks of `cost` cheap terms."""
        waiting = iter(tasks)
        if self.dispatcher is not None and self.dispatcher.pays(count * cost // self.workers):
            yield from self.dispatcher.stream(work, waiting, count, cost)
            return
        while some := list(islice(waiting, most)):
            yield self.map(partial(_run_one, work.run, some), len(some))

    def split[Result](self, task: RangeTask[Result], count: int, step: int) -> list[Result]:
        """The results of `task(start, stop, worker)` over `count` things, `step` at a time."""
        if 0 < count <= step:
            return [task(0, count, 0)]
        return self._between(task, [*range(0, count, step), count])

    def split_triangle[Result](self, task: RangeTask[Result], rows: int) -> list[Result]:
        """Like `split`, over the rows of an upper triangle in blocks of equal area."""
        blocks = rows * rows // 2 // _ENTRIES_PER_TASK + 1
        blocks = max(blocks, min(rows // 256, 16))
        return self._between(
            task, [rows - round(rows * (1 - block / blocks) ** 0.5) for block in range(blocks + 1)]
        )

    def _between[Result](self, task: RangeTask[Result], bounds: Sequence[int]) -> list[Result]:
        return self.map(lambda i, worker: task(bounds[i], bounds[i + 1], worker), len(bounds) - 1)


def side_by_side(*calls: Callable[[], Any]) -> list[Any]:
    """Their results. The first runs on this thread, where signals land."""
    with ThreadPool(len(calls)) as threads:
        return threads.map(lambda index, _: calls[index](), len(calls))


def _run_one[Task, Result](
    run: Callable[[Task], Result], tasks: list[Task], index: int, worker: int
) -> Result:
    return run(tasks[index])


ALONE = ThreadPool(1)
