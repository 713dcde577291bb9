"""What every strategy answers, and the table from which a route is chosen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

from .request import Request
from .run import Run, Units


@dataclass(frozen=True, slots=True)
class Strategy:
    """One way to make all the merges. Its fields are its settings, which `fit` adapts to a budget.

    Every strategy is exact wherever it applies, so the table decides only on speed.
    """

    hands_over_if: ClassVar[str] = ""  # in the words of a plan, unless it is too rare to mention
    needs_distinct_rows: ClassVar[bool] = False

    def applies(self, request: Request) -> bool:
        """Whether the linkage, the metric and the input have the traits that it needs."""
        raise NotImplementedError

    def memory(self, request: Request, n: int, workers: int) -> int:
        """An upper bound on the bytes that it uses beyond the input, were there n observations."""
        raise NotImplementedError

    def leanest(self, request: Request) -> Self:
        """The settings that need the least memory."""
        return self

    def fit(self, request: Request, limit: int, fallbacks: Sequence[Strategy]) -> Self | None:
        """The fastest settings that one worker can run within `limit` bytes, or None."""
        return self if self.memory(request, request.n, 1) <= limit else None

    def worker_memory(self, request: Request) -> int:
        """The bytes that a Dask worker needs for its passes; 0 if it has none to send."""
        return 0

    def cost(self, request: Request, n: int, dims: int) -> float:
        """The nanoseconds for each of n points, which a strategy before it has to beat."""
        raise NotImplementedError

    def describe(self, request: Request) -> str:
        raise NotImplementedError

    def run(self, run: Run, fallback: Strategy | None) -> Units | None:
        """Make the merges that are left. None hands over to `fallback`, with nothing merged."""
        raise NotImplementedError


def always(*_: object) -> bool:
    return True


def never(*_: object) -> bool:
    return False


class Row(NamedTuple):
    """A strategy, where it is worth trying, and where the rows below it stay as its fallbacks."""

    strategy: Strategy
    pays: Callable[[Request], bool] = always
    may_hand_over: Callable[[Request], bool] = never


class Table(NamedTuple):
    """The route is the first row that pays, applies and fits, followed by its fallbacks."""

    rows: Sequence[Row]
    # The route of a request so small that counting its memory would be much of its time.
    shortcut: Callable[[Request], tuple[Strategy, ...]] = lambda _: ()
    threads_pay: Callable[[Request, Strategy], bool] = always
