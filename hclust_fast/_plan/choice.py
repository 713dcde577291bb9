"""Chooses a route from a table, by the shape of a request alone, and follows or describes it."""

import bisect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .._distances.fill import UndefinedDistance, explain
from .._runtime import machine_limits
from .._runtime.thread_pool import ThreadPool
from . import costs
from .request import Request
from .run import UNSCALED, Run
from .strategy import Row, Strategy, Table


@dataclass(slots=True)
class Route:
    """The strategies in the order in which they are tried. The last never hands over."""

    strategies: tuple[Strategy, ...]
    workers: int

    def memory(self, request: Request) -> int:
        needs = (each.memory(request, request.n, self.workers) for each in self.strategies)
        return max(request.converting, *needs)

    def worker_memory(self, request: Request) -> int:
        return max(strategy.worker_memory(request) for strategy in self.strategies)

    def describe(self, request: Request) -> str:
        words = []
        for strategy in self.strategies:
            words.append(strategy.describe(request))
            if strategy is self.strategies[-1] or not strategy.hands_over_if:
                break
            tie = " or meets a tie" if request.keeps_ties else ""
            words.append(f"; or, if {strategy.hands_over_if}{tie}, ")
        return "".join(words)

    def follow(self, request: Request, threads: ThreadPool) -> Run:
        """Read the request's points, if it has any, and make its tree."""
        run = Run(request, threads)
        if request.metric is not None and request.links is None:
            run.prepare_points(self.strategies[0].needs_distinct_rows)
            if run.merges.count == request.n - 1:
                return run.finish(UNSCALED)
        return self.complete(run)

    def complete(self, run: Run) -> Run:
        """Run the strategies until one has made all the merges."""
        request, strategies = run.request, self.strategies
        try:
            for strategy in strategies:
                run.steps.append(strategy)
                fallback = (
                    None
                    if strategy is strategies[-1]
                    else strategies[strategies.index(strategy) + 1]
                )
                if units := strategy.run(run, fallback):
                    return run.finish(units)
                if fallback and run.threads.progress:
                    run.threads.note("handing over to %s", fallback.describe(request))
        except UndefinedDistance as fault:
            assert request.builtin is not None
            raise explain(fault, run.spec, request.builtin, "y", run.rows) from None
        raise AssertionError("the last strategy of a route handed over")


def choose_route(request: Request, table: Table) -> Route:
    """The result must not depend on the workers, so the strategies are fitted for one.

    Further workers get the memory that is left over.
    """
    if request.max_memory is None and (strategies := table.shortcut(request)):
        return Route(strategies, 1)
    limit = request.memory_limit(sys.maxsize)
    route = Route(_first_that_fits(request, table.rows, limit), 1)
    if not route.strategies or request.converting > limit:
        raise _refusal(request, table.rows, limit)
    if table.threads_pay(request, route.strategies[0]):
        route.workers = machine_limits.workers_for(request.workers)
        while route.workers > 1 and route.memory(request) > limit:
            route.workers -= 1
    return route


def _first_that_fits(request: Request, rows: Sequence[Row], limit: int) -> tuple[Strategy, ...]:
    for place, (strategy, pays, may_hand_over) in enumerate(rows):
        if pays(request) and strategy.applies(request):
            fallbacks: tuple[Strategy, ...] = ()
            if may_hand_over(request):
                below = [row for row in rows[place + 1 :] if row.strategy is not strategy]
                fallbacks = _first_that_fits(request, below, limit)
            if fitted := strategy.fit(request, limit, fallbacks):
                return fitted, *fallbacks
    return ()


def largest(most: int, fits: Callable[[int], bool]) -> int:
    """The largest number up to `most` that fits, or 0."""
    return bisect.bisect_left(range(1, most + 1), True, key=lambda n: not fits(n))


def _refusal(request: Request, rows: Sequence[Row], limit: int) -> MemoryError:
    tried = [row.strategy for row in rows if row.pays(request) and row.strategy.applies(request)]
    lean = [strategy.leanest(request) for strategy in tried]

    def needed(n: int, is_small: bool = False) -> int:
        allowed = [each for each in lean if not (is_small and each.needs_distinct_rows)] or lean
        least = min(strategy.memory(request, n, 1) for strategy in allowed)
        return max(least, request.converting * n // request.n)

    # Few observations must take the matrix, which may need more.
    fits = largest(request.n, lambda n: needed(n, request.keeps_ties) <= limit)
    if fits <= (request.ties_up_to if request.method.is_reducible else costs.KDTREE_FROM):
        fits = largest(request.n, lambda n: needed(n, True) <= limit)
    ways = "raise max_memory"
    if request.asked_for != "auto" and request.metric is not None:
        ways += ", or leave algorithm at 'auto'"
    elif callable(request.metric):
        ways += ", or use a built-in metric, which needs no matrix"
    elif request.pairs is not None:
        ways += ", or list fewer pairs"
    elif not request.may_overwrite:
        ways += ", or pass a writable y with preserve_input=False"
    return machine_limits.too_large(
        f"clustering {request.n:,} observations", needed(request.n, request.keeps_ties), limit,
        request.max_memory is None, f"That fits {fits:,} observations; for more, {ways}",
    )  # fmt: skip
