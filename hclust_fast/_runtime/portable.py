"""What a quadratic pass does with each of its tasks, on threads or on other machines."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._core.stores.partition import Partition


@dataclass(slots=True)
class PortableFunction[Task, Result]:
    """A pure function, and how another process makes the same one: `build(spec)`.

    Tasks, results and `build` can be pickled. If the function reads a partition, another process
    keeps up with it through the function's method `repeat_merges`.
    """

    run: Callable[[Task], Result]
    spec: Any  # a `DistanceSpec`, which goes to each worker once
    build: Callable[[Any], Callable[[Task], Result]]
    partition: Partition | None = None
