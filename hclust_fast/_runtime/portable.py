"""What a quadratic pass does with each of its tasks, on threads or on other machines."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from .._core.stores.partition import Partition
from .._distances.spec import Recipe

Task = TypeVar("Task")
Result = TypeVar("Result")


@dataclass(slots=True)
class Work(Generic[Task, Result]):
    """A pure function, and how another process makes the same one: `build(recipe)`.

    Tasks, results and `build` can be pickled. If the function reads a partition, another process
    keeps up with it through the function's method `repeat_merges`.
    """

    run: Callable[[Task], Result]
    recipe: Recipe
    build: Callable[[Recipe], Callable[[Task], Result]]
    partition: Partition | None = None

    @classmethod
    def of(
        cls, recipe: Recipe, build: Callable[[Recipe], Callable[[Task], Result]]
    ) -> "Work[Task, Result]":
        return cls(build(recipe), recipe, build)
