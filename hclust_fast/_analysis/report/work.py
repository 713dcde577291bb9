"""Sizes the report's checks by counted work, so that the page never depends on a clock.

The unit is about a nanosecond of one core. benchmarks/analysis.py measures what comes of it.
"""

import bisect
import math
from dataclasses import dataclass
from functools import cached_property

from ..._inputs.methods import find_method
from ..._inputs.sparse import stored_numbers
from ..space import Form, Space

_LEAST_BUDGET, _FITS = 2.5e9, 2  # the checks together get this much, or so many fits
_PER_CALL, _PER_ROW, _PER_CELL, _PER_LISTED_PAIR = 1.2e6, 400, 25, 300
_PER_TERM, _PER_COSTLY_TERM, _PER_FUNCTION_CALL = 0.08, 1.0, 3000
_PER_MERGED_PAIR, _PER_COPIED_PAIR = 7, 15
# A row of a k-d tree costs the first times the second to the power of the columns.
_KDTREE_ROW, _KDTREE_GROWTH, _KDTREE_COLUMNS, _OF_MEMBERS = 500, 1.65, 16, 5


@dataclass(frozen=True)
class Work:
    space: Space

    @cached_property
    def width(self) -> float:
        """The numbers that are stored for each row."""
        space = self.space
        if space.form is Form.MATRIX:
            return 0
        held = space.distances if space.form is Form.PAIRS else space.table.values
        return float(stored_numbers(held).size / len(space))

    @cached_property
    def distance(self) -> float:
        """The work of one distance."""
        traits = self.space.choices.traits
        if callable(self.space.metric):
            return _PER_FUNCTION_CALL
        if self.space.form is Form.MATRIX:
            return _PER_COPIED_PAIR
        is_costly = traits.is_costly or traits.is_mixed or self.space.form is Form.SPARSE
        is_costly |= not self.space.table.is_complete and self.space.choices.missing == "pairwise"
        return 0.5 + self.width * (_PER_COSTLY_TERM if is_costly else _PER_TERM)

    @cached_property
    def _cell(self) -> float:
        """The work of scaling one value. Quartiles take as long again as the rest."""
        choices = self.space.choices
        return _PER_CELL * (1 + ("robust" in choices.scales) + bool(choices.row_scale))

    def fit(self, rows: int, *, of_any_linkage: bool = False) -> float:
        """Count the work of scaling and linking so many of the rows."""
        choices = self.space.choices
        linear = _PER_CALL + rows * (_PER_ROW + self.width * self._cell)
        if self.space.form is Form.PAIRS:
            return linear + rows * self.width * _PER_LISTED_PAIR
        linking = rows * rows / 2 * (self.distance + _PER_MERGED_PAIR)
        if choices.traits.is_norm and self.width <= _KDTREE_COLUMNS:
            method = find_method(choices.method)
            has_members = of_any_linkage or (method.pools_distances and not method.is_spanning)
            each = _KDTREE_ROW * _KDTREE_GROWTH**self.width * (_OF_MEMBERS if has_members else 1)
            if method.is_common or method.needs_euclidean:
                linking = min(linking, rows * each)
        return linear + linking

    @cached_property
    def budget(self) -> float:
        """What all the checks may take. Half of a fit is counted, as real data often halves it."""
        return max(_LEAST_BUDGET, _FITS * self.fit(len(self.space)) / 2)

    def refits(self, share: float, rows: int, *, of_any_linkage: bool = False) -> int:
        """Count the fits of so many rows that a share of the budget pays for."""
        return int(share * self.budget / self.fit(rows, of_any_linkage=of_any_linkage))

    def rows_for(self, share: float, refits: int, *, of_any_linkage: bool = False) -> int:
        """Find the most rows that a share of the budget can refit so many times."""
        sizes = range(1, len(self.space) + 1)
        return bisect.bisect_left(
            sizes,
            True,
            key=lambda rows: self.refits(share, rows, of_any_linkage=of_any_linkage) < refits,
        )

    def scored_rows(self, share: float, cuts: int) -> int:
        """Count the rows whose distances to all others can be summed under so many cuts."""
        return int(share * self.budget / (len(self.space) * (self.distance + 0.25 * cuts)))

    def paired_rows(self, share: float) -> int:
        """Count the rows all of whose pairs can be visited."""
        return math.isqrt(int(2 * share * self.budget / (self.distance + 2)))
