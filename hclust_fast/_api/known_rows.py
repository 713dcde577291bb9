"""Rows that are searched again and again, as by `predict`.

`nearest` checks and prepares the known rows on every call, which for a few new rows takes far
longer than their distances. So where the metric allows it, one product first rules out nearly all
known rows y for a new row x, and `nearest` decides among the rest.

1. In d columns, rounding moves the product x . y by less than s |x| |y|, for s = 2 (d + 4) eps.
2. Euclidean distance rises with |y|^2 - 2 x . y, which is thus known to within s (|x|^2 + |y|^2).
3. Cosine distance rises with -x . y / |y|, which is known to within s |x|.
4. Correlation distance is that of the centred rows x' and y', and x' . y' = x' . y. So 3 holds with
   x' and |y'|, once s is multiplied by the largest |y|^2 / |y'|^2.
"""

import numbers
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._distances.metrics.registry import Metric, find_metric
from .._inputs.arrays import Array, Floats, as_float64
from .._runtime.machine_limits import parse_size
from .nearest import nearest

_FEW = 32  # new rows
_MODERATE = (1e-24, 1e24)  # squared lengths, whose products neither vanish nor overflow in float32


def check_max_distance(limit: object) -> None:
    is_number = isinstance(limit, numbers.Real) and not isinstance(limit, bool)
    if limit is not None and not (is_number and limit >= 0):  # type: ignore[operator]
        raise ValueError(f"max_distance must be a number of 0 or more, not {limit!r}")


def labels_within(labels: Array, distances: Floats, max_distance: float | None) -> Array:
    return labels if max_distance is None else np.where(distances <= max_distance, labels, -1)


class _Filter(NamedTuple):
    """offsets - gains (x . y) is the quantity of 2 or 3, less the part of its error due to y."""

    rows: Array  # as float32 or float64
    slack: float  # s
    offsets: Floats
    gains: Floats


@dataclass(eq=False)
class KnownRows:
    """Rows that the metric has accepted before, and that do not change."""

    rows: Array  # or a sparse matrix
    metric: str
    arguments: dict[str, Any]

    def nearest(self, new: Array, workers: int | None, max_memory: Any) -> tuple[Array, Floats]:
        """The position of each new row's nearest known row, and their distance."""
        if not new.shape[0]:
            return np.empty(0, np.intp), np.empty(0)
        is_few = isinstance(new, np.ndarray) and len(new) <= _FEW
        candidates = self._candidates(new) if is_few and self._fits(len(new), max_memory) else None
        positions, distances = nearest(
            new, self.rows if candidates is None else self.rows[candidates], self.metric,
            return_distance=True, workers=workers, max_memory=max_memory, **self.arguments,
        )  # fmt: skip
        return positions if candidates is None else candidates[positions], distances

    def _fits(self, new: int, max_memory: Any) -> bool:
        copy = 0 if self.rows.dtype in ("f4", "f8") else self.rows.shape[1]
        needed = 8 * self.rows.shape[0] * (new + copy + 6)
        return max_memory is None or needed <= parse_size(max_memory)

    @cached_property
    def _traits(self) -> Metric:
        return find_metric(self.metric, self.arguments)

    @cached_property
    def _filter(self) -> _Filter | None:
        traits = self._traits
        is_plain = traits.is_product and (traits.stretch_power == 2 or traits.centres_rows)
        if not (is_plain and isinstance(self.rows, np.ndarray)):
            return None
        rows = self.rows.astype(np.promote_types(self.rows.dtype, np.float32), copy=False)
        if rows.itemsize > 8 or (squares := self._squares(rows)) is None:
            return None
        slack = 2 * (rows.shape[1] + 4) * float(np.finfo(rows.dtype).eps)
        if traits.centres_rows:
            centred = squares - rows.shape[1] * rows.mean(axis=1, dtype=float) ** 2
            if not (centred > slack * squares).all():
                return None
            slack, squares = slack * float((squares / centred).max()), centred
        if slack > 0.1:
            return None
        if traits.normalises_rows:
            return _Filter(rows, slack, np.zeros(1), 1 / np.sqrt(squares))
        return _Filter(rows, slack, squares * (1 - slack), np.full(1, 2.0))

    def _squares(self, rows: Array) -> Floats | None:
        """The squared lengths, if all are moderate."""
        with np.errstate(all="ignore"):
            squares: Floats = np.einsum("ij,ij->i", rows, rows, dtype=float, casting="unsafe")
        is_small = ~(squares > _MODERATE[0])
        if is_small.any() and (self._traits.normalises_rows or rows[is_small].any()):
            return None
        return squares if squares.max() < _MODERATE[1] else None

    def _candidates(self, new: Array) -> Array | None:
        """The known rows that may be nearest to one of the new, in order. None stands for all."""
        if self._filter is None or (squares := self._squares(new := as_float64(new))) is None:
            return None
        (rows, slack, offsets, gains), found = self._filter, []
        if self._traits.centres_rows:
            new = new - new.mean(axis=1, keepdims=True)
        for products, square in zip(new.astype(rows.dtype) @ rows.T, squares, strict=True):
            bounds = products * gains
            best = np.subtract(offsets, bounds, out=bounds).argmin()
            size = square**0.5 if self._traits.normalises_rows else square + 3 * offsets[best]
            found.append(np.flatnonzero(bounds <= bounds[best] + 2 * slack * size))
        candidates = found[0] if len(found) == 1 else np.unique(np.concatenate(found))
        return candidates if len(candidates) * rows.shape[1] < len(rows) + 2**16 else None
