"""Counts the steps of a k-d tree while its algorithms run, and stops them once it is losing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..._core.stores.kdtree.kdtree import KdTree
from ..._plan.run import Run
from ..._runtime.thread_pool import ThreadPool


class HandOver(Exception):
    """The fallback is the quickest way to the end."""


class Watch(ThreadPool):
    """Stands in for the run's threads, and gives each k-d tree a reserve of steps.

    A parallel step that empties the reserve is cut short. Whether it would do so does not depend on
    the order of its tasks. A loop of one thread ends by itself, as its store is then spent.
    """

    def __init__(self, run: Run, stake: float, per_merge: float) -> None:
        super().__init__(1, run.threads.progress)
        self.threads, self.merges, self.workers = run.threads, run.merges, run.threads.workers
        self.stake, self.per_merge = stake, per_merge
        self.tree: KdTree | None = None

    @contextmanager
    def following(self, tree: KdTree) -> Iterator[None]:
        self.tree, merges = tree, self.merges
        tree.give_reserve(self.stake, self.per_merge)
        try:
            yield
        finally:
            self.tree = None
        if tree.has_run_out() and not merges.is_stopped and merges.count < merges.observations - 1:
            raise HandOver

    def map[Result](self, task: Callable[[int, int], Result], count: int) -> list[Result]:
        if (tree := self.tree) is None:
            return self.threads.map(task, count)
        # An exception in a task would abandon the pool, which the fallback needs.
        results = self.threads.map(lambda *at: None if tree.has_run_out() else task(*at), count)
        if tree.has_run_out():
            raise HandOver
        return results  # type: ignore[return-value]
