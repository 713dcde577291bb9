"""What the core is given: the table transformed, scaled and weighted, or ready distances."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np

from .._api.known_rows import KnownRows
from .._api.linkage import linkage
from .._api.scale import Scaled, fit_scale
from .._distances.metrics.registry import parameters_of
from .._inputs.sparse import is_sparse
from .choices import NEEDS_NO_SCALING, TRANSFORMS, Choices, GivenMetric
from .coordinates import Coordinates
from .row_scaling import CENTRING, OF_AMOUNTS, scaled_rows
from .tables.distances import naming_pairs
from .tables.pairs import among
from .tables.table import Array, Table, plain

_PLACE = re.compile(r"(rows?|column) (\d+)(?: and (\d+))? of (known and X|known|X|y)\b")
_DOMAINS = {"log1p": "above -1", "sqrt": "of 0 or more"}


class Form(StrEnum):
    """What the input is. Each value ends a sentence on what it cannot give."""

    TABLE = "a table"
    PACKED = "packed bits, whose numbers are no features; unpack them with numpy.unpackbits"
    SPARSE = "sparse rows, which would have to be made dense; pass table.toarray()"
    MATRIX = "given distances, which have no features"
    PAIRS = "listed pairs, which have no features and leave most distances unknown"


def transformed(table: Table, transforms: list[str]) -> Array:
    """Apply each feature's transform, and name the first value outside its domain."""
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
        domain = _DOMAINS.get(name, "above 0")
        raise ValueError(f"{place} is {value:g}, but {name} needs values {domain}")
    return values


def prepared(table: Table, choices: Choices) -> Array:
    """Take the steps that depend on no other row: the transforms, and the scaling of rows."""
    values, how = transformed(table, choices.transforms), choices.row_scale
    if how in OF_AMOUNTS and (fault := _negative(table, choices, values < 0)):
        raise ValueError(f"row_scale={how!r} needs values of 0 or more, but {fault}")
    return scaled_rows(values, how) if how else values


def _negative(table: Table, choices: Choices, is_negative: Array) -> str | None:
    """Name the first flagged cell, which is negative once it is transformed."""
    if not is_negative.any():
        return None
    place, value = table.place(is_negative)
    transform = choices.transforms[is_negative.argmax() % len(choices.transforms)]
    return f"{place} is {value:g}" + f", whose {transform} is negative" * (value >= 0)


@dataclass(frozen=True)
class Space:
    """Some rows under some choices. Each step from the table to the points is cached."""

    table: Table  # the rows that are clustered
    choices: Choices
    distances: Any = None  # condensed, square or listed, for a table without features
    rows: Array | None = None  # which of the rows of `distances`, if not all

    def __len__(self) -> int:
        return len(self.table.index)

    @cached_property
    def form(self) -> Form:
        if self.distances is not None:
            return Form.PAIRS if is_sparse(self.distances) else Form.MATRIX
        if self.choices.traits.is_packed:
            return Form.PACKED
        return Form.SPARSE if is_sparse(self.table.values) else Form.TABLE

    def refuse(self, what: str, *forms: Form) -> None:
        """Say that something cannot be done, if the input has one of these forms."""
        if self.form in forms:
            raise ValueError(f"{what} cannot be had from {self.form}")

    def refit(self, rows: Array | None = None, choices: Choices | None = None) -> Space:
        """Make the space of some of the rows, or of other choices, with its own scaling."""
        if rows is None:
            return Space(self.table, choices or self.choices, self.distances, self.rows)
        within = rows if self.rows is None else self.rows[rows]
        return Space(self.table.take(rows), choices or self.choices, self.distances, within)

    def keeping(self, is_kept: Array) -> Space:
        """Make the space of the flagged rows, without a copy if they are all of them."""
        return self if is_kept.all() else self.refit(np.flatnonzero(is_kept))

    def unstopped(self) -> Space:
        """Make the space whose tree is whole."""
        return self.refit(None, replace(self.choices, max_height=None))

    @cached_property
    def unscaled(self) -> Array:
        return prepared(self.table, self.choices)

    @cached_property
    def scaled(self) -> Scaled:
        """The scaled values, and the centre and the spread that were fitted to each feature."""
        values, scales = self.unscaled, self.choices.scales
        hows: set[Any] = set(scales)
        centre, spread = np.zeros(len(scales)), np.ones(len(scales))
        if hows <= {"none"} or self.choices.traits.is_mixed:
            return Scaled(values, centre, spread)
        if len(hows) == 1:
            return fit_scale(values, hows.pop())
        scaled = np.empty(values.shape)
        for how in hows:
            some = np.array(scales) == how
            scaled[:, some], centre[some], spread[some] = fit_scale(values[:, some], how)
        return Scaled(scaled, centre, spread)

    def scaling_fault(self, choices: Choices) -> str | None:
        """Say why the metric cannot read the values under the scaling of `choices`, if so."""
        hows = set(choices.scales)
        if self.form in (Form.PACKED, Form.SPARSE):
            if not {*hows, *choices.transforms} - {"none"} and not choices.row_scale:
                return None
            what = "packed bits" if self.form is Form.PACKED else "sparse rows"
            others = "transform or row_scale" if choices.row_scale else "transform"
            return f"{what} are clustered as they are; pass scale='none', and no {others}"
        unscaled = self.unscaled
        if choices.traits.needs_raw_values and hows - {"none"}:
            return NEEDS_NO_SCALING.format(choices.metric)
        needs_signs = choices.traits.needs_raw_values or choices.traits.needs_non_negative
        if needs_signs and choices.row_scale in CENTRING:
            return (
                f"row_scale={choices.row_scale!r} gives negative values, which would change what "
                f"{choices.metric} reads; choose another row_scale or metric"
            )
        if not choices.traits.needs_non_negative:
            return None
        # Bray and Curtis's divisor, the sum of |u + v|, shrinks to nothing where the signs differ.
        need = f"{choices.metric} needs values of 0 or more"
        if centring := hows - {"none", "range"}:
            fault = f"scale={min(centring)!r} gives negative ones"
            return f"{need}, but {fault}; pass scale='none' or scale='range'"
        is_negative = (unscaled < 0) & (np.array(choices.scales) == "none")
        cell = _negative(self.table, choices, is_negative)
        return cell and f"{need}, but {cell}; pass scale='range', or choose another metric"

    @cached_property
    def _stretches(self) -> Array | None:
        power, weights = self.choices.traits.stretch_power, self.choices.weights
        return np.array(weights) ** (1 / power) if power and set(weights) != {1} else None

    def weighted(self, scaled: Array) -> Any:
        """Weigh the columns by stretching them, if the metric allows it.

        Unlike the metric's argument `w`, this keeps the routes that need no matrix.
        """
        if self._stretches is None:
            return scaled
        stretched: Any = scaled * self._stretches
        return stretched.tocsr() if is_sparse(stretched) else stretched

    @cached_property
    def points(self) -> Array:
        points: Array = self.weighted(self.scaled.values)
        return (
            points.astype(np.float64) if callable(self.metric) and points.dtype == bool else points
        )

    def new_points(self, new: Table) -> Any:
        """Take new rows through the steps that were fitted to these."""
        if self.form is Form.TABLE and is_sparse(new.values):
            raise TypeError("the tree is of dense rows, so new rows must be dense too")
        values = new.values if self._is_raw else prepared(new, self.choices)
        if self.scaled.values is not self.unscaled:
            values = (values - self.scaled.centre) / self.scaled.spread
        return self.weighted(values)

    @cached_property
    def _is_raw(self) -> bool:
        return set(self.choices.transforms) <= {"none"} and not self.choices.row_scale

    @cached_property
    def known_rows(self) -> KnownRows:
        assert isinstance(self.metric, str)
        return KnownRows(self.points, self.metric, self.arguments)

    def y(self, rows: Array | None = None) -> Any:
        """Give the points or the distances of some rows, under the scaling of all rows."""
        if self.distances is None:
            return self.points if rows is None else self.points[rows]
        if self.rows is not None:
            rows = self.rows if rows is None else self.rows[rows]
        return self.distances if rows is None else _among(self.distances, rows)

    @property
    def metric(self) -> GivenMetric:
        return self.choices.metric

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """The metric's keyword arguments, which every function that takes the metric is given."""
        arguments, traits = dict(self.choices.metric_args), self.choices.traits
        if not traits.stretch_power and set(self.choices.weights) - {1}:
            if isinstance(self.metric, str) and "w" not in parameters_of(traits.prepare):
                raise ValueError(f"{self.metric} takes no feature_weights")
            arguments["w"] = self.choices.weights
        if self.form is Form.PAIRS:
            arguments["absent"] = self.choices.reading.absent
        elif traits.is_mixed:
            # Ordinal codes pass as numbers, which keeps the steps of unused levels.
            kinds = self.table.kinds
            arguments["kinds"] = ["numeric" if kind == "ordinal" else kind for kind in kinds]
        elif self.choices.missing == "pairwise" and not traits.takes_missing:
            arguments["missing"] = "pairwise"
        return arguments

    def link(self, workers: int | None, **options: Any) -> Array:
        """Build the linkage matrix. `options` are further arguments of `linkage`."""
        choices = self.choices
        with self.naming_rows(), naming_pairs(self.table.index, choices.reading):
            return linkage(
                self.y(), choices.method, self.metric, workers=workers,
                max_memory=choices.max_memory, max_height=choices.max_height, **options,
                **choices.method_args, **self.arguments,
            )  # fmt: skip

    @contextmanager
    def naming_rows(self, new_rows: Iterable[Any] = ()) -> Iterator[None]:
        """Reword the core's errors, which number rows and columns, with the table's names."""

        def named(match: re.Match[str]) -> str:
            rows = [*(() if match[4] == "X" else self.table.index), *new_rows]
            names = self.table.features if match[1] == "column" else rows
            labels = (repr(plain(names[int(place)])) for place in match.group(2, 3) if place)
            return f"{match[1]} {' and '.join(labels)} of the table"

        try:
            yield
        except ValueError as error:
            text = _PLACE.sub(named, str(error))
            raise ValueError(text.partition("; to apply its formula")[0]) from None

    @cached_property
    def coordinates(self) -> Coordinates | None:
        """Points whose sums of squares mean something under the metric, if there are any."""
        traits = self.choices.traits
        if self.form is not Form.TABLE or traits.is_mixed:
            return None
        if not self.table.is_complete and np.isnan(self.points).any():
            return None
        return Coordinates(self.points, traits.centres_rows, traits.normalises_rows)


def _among(distances: Array, rows: Array) -> Any:
    """Select the distances among some rows, in the form in which they were given."""
    if is_sparse(distances):
        return among(distances, rows)
    if distances.ndim == 2:
        return distances_between(distances, rows, rows)
    parts = (_condensed(distances, row, rows[place + 1 :]) for place, row in enumerate(rows))
    return np.concatenate(list(parts))


def distances_between(distances: Array, rows: Array, columns: Array) -> Array:
    """Select a block of a matrix that is square or condensed."""
    if distances.ndim == 2:
        return np.asarray(distances[np.ix_(rows, columns)])
    if not len(distances):
        return np.zeros((len(rows), len(columns)))
    return np.where(rows[:, None] == columns, 0, _condensed(distances, rows[:, None], columns))


def _condensed(distances: Array, rows: Array, columns: Array) -> Array:
    count = int((2 * len(distances)) ** 0.5) + 1
    low, high = np.minimum(rows, columns), np.maximum(rows, columns)
    return np.asarray(distances[low * (2 * count - low - 3) // 2 + high - 1])
