"""Maps tasks over threads that last for one call."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, Self

from . import _tuning
from ._core.crew import Crew
from ._helper import Helper
from ._progress import Progress
from ._work import Result, Task, Work

if TYPE_CHECKING:
    from ._cluster import Cluster

RangeTask = Callable[[int, int, int], Result]

LONGEST_TASK = 1 << 29  # cheap terms, of which a core does about twenty a nanosecond
_ENTRIES_PER_TASK = 1 << 22


class Team:
    """The calling thread and `workers - 1` helpers.

    A pool that outlived the call would hang in a forked child. The caller takes tasks too, and sees
    Ctrl-C between them. How a job is cut into tasks never depends on `workers`.
    """

    def __init__(
        self, workers: int, progress: Progress | None = None, cluster: "Cluster | None" = None
    ) -> None:
        self.workers, self.progress, self.cluster = workers, progress, cluster
        self.is_abandoned = False  # tells a long task that nobody wants its result
        self._helpers: list[Helper] = []
        self._most_helpers = workers - 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.is_abandoned = True
        for helper in self._helpers:
            helper.dismiss()
        if self.cluster is not None:
            self.cluster.release()

    def stage(self, stop: float) -> None:
        if self.progress:
            self.progress.stage(stop)

    def report(self, fraction: float) -> None:
        if self.progress:
            self.progress(fraction)

    def _start(self, function: Callable[[int], None], helpers: int) -> None:
        """Call it with 1, 2 and so on. Where the system has no more threads, fewer will do."""
        try:
            while len(self._helpers) < min(helpers, self._most_helpers):
                self._helpers.append(Helper())
        except RuntimeError:
            self._most_helpers = len(self._helpers)
        for worker, helper in enumerate(self._helpers[:helpers], 1):
            helper.give(partial(function, worker))

    def crew_for(self, columns: int) -> Crew:
        return Crew(min(self.workers, _tuning.LARGEST_CREW) if columns >= _tuning.CREW_FROM else 1)

    @contextmanager
    def serving(self, crew: Crew) -> Iterator[None]:
        """Lend helpers to a crew, whose leader is the caller."""
        try:
            self._start(crew.serve, crew.size - 1)
            yield
        finally:
            crew.dismiss()

    def map(self, task: Callable[[int, int], Result], count: int) -> list[Result]:
        """The results of `task(index, worker)` for each index below `count`.

        The first task is always the caller's.
        """
        helpers = min(self.workers, count) - 1
        if helpers < 1:
            return [task(index, 0) for index in range(count)]
        waiting = deque((index, task) for index in range(1, count))
        results: dict[int, Result] = {}
        at_work = [threading.Lock() for _ in range(helpers)]
        errors: list[BaseException] = []

        def drain(worker: int) -> None:
            # `task` comes from the queue, or a helper that is late would keep its memory alive.
            while (turn := _next_in(waiting)) is not None:
                index, task = turn
                results[index] = task(index, worker)

        def assist(worker: int) -> None:
            with at_work[worker - 1]:
                try:
                    drain(worker)
                except BaseException as error:
                    errors.append(error)
                    waiting.clear()

        try:
            self._start(assist, helpers)
            results[0] = task(0, 0)
            drain(0)
            for lock in at_work:  # on a busy machine, a helper may not even have started
                with lock:
                    pass
            if errors:
                raise errors[0]
        except BaseException:
            self.is_abandoned = True
            waiting.clear()
            _wait_for([*at_work])
            errors.clear()  # or a cycle through the traceback would keep the job's memory
            raise
        return [results.pop(index) for index in range(count)]

    def stream(
        self, work: Work[Task, Result], tasks: Iterable[Task], count: int, cost: int, most: int
    ) -> Iterator[list[Result]]:
        """The results in order, `most` at a time, of about `count` tasks of `cost` cheap terms."""
        waiting = iter(tasks)
        if self.cluster is not None and count * cost >= _tuning.REMOTE_FROM * self.workers:
            yield from self.cluster.stream(work, waiting, count, cost)
            return
        while some := list(islice(waiting, most)):
            yield self.map(partial(_run_one, work.run, some), len(some))

    def split(self, task: RangeTask[Result], count: int, step: int) -> list[Result]:
        """The results of `task(start, stop, worker)` over `count` things, `step` at a time."""
        return self._between(task, [*range(0, count, step), count])

    def split_triangle(self, task: RangeTask[Result], rows: int) -> list[Result]:
        """Like `split`, over the rows of an upper triangle in blocks of equal area."""
        blocks = rows * rows // 2 // _ENTRIES_PER_TASK + 1
        blocks = max(blocks, min(rows // 256, 16))
        return self._between(
            task, [rows - round(rows * (1 - block / blocks) ** 0.5) for block in range(blocks + 1)]
        )

    def _between(self, task: RangeTask[Result], bounds: Sequence[int]) -> list[Result]:
        return self.map(lambda i, worker: task(bounds[i], bounds[i + 1], worker), len(bounds) - 1)


def side_by_side(*calls: Callable[[], Any]) -> list[Any]:
    """Their results. The first runs on this thread, where signals land."""
    with Team(len(calls)) as team:
        return team.map(lambda index, _: calls[index](), len(calls))


def _next_in(waiting: deque[Task]) -> Task | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def _wait_for(locks: list[AbstractContextManager[bool]]) -> None:
    """Whatever comes: tasks write to buffers that are freed as soon as the caller moves on."""
    while locks:
        with suppress(KeyboardInterrupt), locks[-1]:
            locks.pop()


def _run_one(run: Callable[[Task], Result], tasks: list[Task], index: int, worker: int) -> Result:
    return run(tasks[index])


ALONE = Team(1)
