"""What the core is given: the table transformed, scaled and weighted, or ready distances."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import hclust_fast as hc

from .._api.scale import Scaled, fit_scale
from .._runtime.progress import Callback
from .choices import TRANSFORMS, Choices, Metric
from .tables.distances import naming_pairs
from .tables.table import Array, Table, plain

# The power of a feature's gap in these metrics. Stretching a column then weighs it, which keeps
# the routes that need no matrix.
_POWERS = {"euclidean": 2, "sqeuclidean": 2, "cosine": 2, "cityblock": 1, "chebyshev": 1}
_DOMAINS = {"log": "above 0", "log1p": "above -1", "sqrt": "of 0 or more"}


def transformed(table: Table, transforms: list[str]) -> Array:
    if set(transforms) <= {"none"}:
        return table.values
    values = table.values.astype(np.float64)
    with np.errstate(all="ignore"):
        for column, name in zip(values.T, transforms, strict=True):
            if function := TRANSFORMS[name]:
                column[:] = function(column)
    is_bad = ~np.isfinite(values) & ~np.isnan(table.values)
    if is_bad.any():
        place, value = table.place(is_bad)
        name = transforms[is_bad.argmax() % len(transforms)]
        raise ValueError(f"{place} is {value:g}, but {name} needs values {_DOMAINS[name]}")
    return values


@dataclass(frozen=True)
class Space:
    table: Table  # the rows that are clustered
    choices: Choices
    distances: Array | None = None  # condensed or square, for a table without features
    rows: Array | None = None  # which of the rows of `distances`, if not all

    def __len__(self) -> int:
        return len(self.table.index)

    def refit(self, rows: Array | None = None, choices: Choices | None = None) -> "Space":
        """For some of the rows, or other choices. The scaling is fitted again."""
        if rows is None:
            return Space(self.table, choices or self.choices, self.distances, self.rows)
        within = rows if self.rows is None else self.rows[rows]
        return Space(self.table.take(rows), choices or self.choices, self.distances, within)

    @cached_property
    def unscaled(self) -> Array:
        return transformed(self.table, self.choices.transforms)

    @cached_property
    def _fitted(self) -> Scaled:
        values, scales = self.unscaled, self.choices.scales
        hows: set[Any] = set(scales)
        centre, spread = np.zeros(len(scales)), np.ones(len(scales))
        if hows <= {"none"} or self.choices.metric == "gower":
            return Scaled(values, centre, spread)
        if len(hows) == 1:
            return fit_scale(values, hows.pop())
        scaled = np.empty(values.shape)
        for how in hows:
            some = np.array(scales) == how
            scaled[:, some], centre[some], spread[some] = fit_scale(values[:, some], how)
        return Scaled(scaled, centre, spread)

    @property
    def scaled(self) -> Array:
        return self._fitted.values

    def scaling(self) -> tuple[Array, Array]:
        """The centre and the spread that were fitted to each feature."""
        return self._fitted.centre, self._fitted.spread

    def weighted(self, scaled: Array) -> Array:
        power = self._power()
        if power is None or set(self.choices.weights) == {1}:
            return scaled
        stretched: Array = scaled * np.array(self.choices.weights) ** (1 / power)
        return stretched

    def _power(self) -> float | None:
        metric = self.choices.metric
        if metric == "minkowski":
            p = self.choices.metric_args.get("p", 2)
            return 1 if p == np.inf else float(p)
        return _POWERS.get(metric) if isinstance(metric, str) else None

    @cached_property
    def points(self) -> Array:
        return self.weighted(self.scaled)

    def y(self, rows: Array | None = None) -> Array:
        """For the core, as fitted to all rows."""
        if self.distances is None:
            return self.points if rows is None else self.points[rows]
        if self.rows is not None:
            rows = self.rows if rows is None else self.rows[rows]
        return self.distances if rows is None else _among(self.distances, rows)

    @property
    def metric(self) -> Metric:
        return self.choices.metric

    @cached_property
    def arguments(self) -> dict[str, Any]:
        arguments = dict(self.choices.metric_args)
        if self._power() is None and set(self.choices.weights) - {1}:
            if self.metric in (
                "haversine",
                "jensenshannon",
                "mahalanobis",
                "seuclidean",
                "spearman",
            ):
                raise ValueError(f"{self.metric} takes no feature_weights")
            arguments["w"] = self.choices.weights
        if self.metric == "gower":
            # Ordinal codes pass as numbers, which keeps the steps of unused levels.
            arguments["kinds"] = [
                "numeric" if kind == "ordinal" else kind for kind in self.table.kinds
            ]
        elif self.choices.missing == "pairwise" and self.metric != "nan_euclidean":
            arguments["missing"] = "pairwise"
        return arguments

    def link(self, workers: int | None, **options: Any) -> Array:
        """The linkage matrix. `options` are further arguments of `hc.linkage`."""
        choices = self.choices
        with self.naming_rows(), naming_pairs(self.table.index, choices.similarity):
            return hc.linkage(
                self.y(), choices.method, self.metric, workers=workers,
                max_memory=choices.max_memory, **options, **self.arguments,
            )  # fmt: skip

    def link_for_analyst(self, progress: bool | Callback = False, executor: Any = None) -> Array:
        """With the leaves in the chosen order, which the refits of a check do not need."""
        workers, is_ordered = self.choices.workers, self.choices.optimal_ordering
        return self.link(workers, optimal_ordering=is_ordered, progress=progress, executor=executor)

    @contextmanager
    def naming_rows(self, new_rows: Iterable[Any] = ()) -> Iterator[None]:
        """The core counts rows and columns; the analyst knows them by name."""

        def named(match: re.Match[str]) -> str:
            names = self.table.features if match[1] == "column" else [*self.table.index, *new_rows]
            labels = (repr(plain(names[int(place)])) for place in match.groups()[1:] if place)
            return f"{match[1]} {' and '.join(labels)} of the table"

        try:
            yield
        except ValueError as error:
            text = re.sub(r"(rows?|column) (\d+)(?: and (\d+))? of [yX]\b", named, str(error))
            raise ValueError(text.partition("; to apply its formula")[0]) from None

    @cached_property
    def coordinates(self) -> Array | None:
        """Points whose sums of squares mean something under the metric, if there are any."""
        if self.distances is not None or self.metric == "gower" or np.isnan(self.points).any():
            return None
        points: Array = np.asarray(self.points, np.float64)
        if self.metric == "correlation":
            points = points - points.mean(axis=1, keepdims=True)
        if self.metric in ("cosine", "correlation"):
            points = points / np.linalg.norm(points, axis=1, keepdims=True)
        # About a typical row, since subtracting an extreme one would round the others away.
        points = points - np.quantile(points[:: len(points) // 16 + 1], 0.5, 0, method="lower")
        return np.asarray(np.ldexp(points, -np.frexp(abs(points).max())[1]))  # safe to square


def _among(distances: Array, rows: Array) -> Array:
    if distances.ndim == 2:
        return np.asarray(distances[np.ix_(rows, rows)])
    count, parts = int((2 * len(distances)) ** 0.5) + 1, []
    for place, row in enumerate(rows):
        low, high = np.minimum(row, rows[place + 1 :]), np.maximum(row, rows[place + 1 :])
        parts.append(distances[low * (2 * count - low - 3) // 2 + high - 1])
    return np.concatenate(parts)
