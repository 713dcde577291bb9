"""The metrics that count agreements."""

import numpy as np
from numpy.typing import ArrayLike

from ..._core.distances.points import Points
from ..._core.formulas.metrics import Finish, Term
from ..._inputs.arrays import Array, blocks, power_of_two_scale
from ..._inputs.observations import Observations
from ..._inputs.packed import as_words, bits_in_row
from ..._inputs.sparse import stored_numbers
from ..spec import DistanceSpec


def dice(
    data: Observations, w: ArrayLike | None = None, packed: bool | None = None
) -> DistanceSpec:
    return count_bits(Finish.DICE, data, True) if packed else boolean(Finish.DICE, data, w)


def jaccard(
    data: Observations, w: ArrayLike | None = None, packed: bool | None = None
) -> DistanceSpec:
    return count_bits(Finish.JACCARD, data, True) if packed else boolean(Finish.JACCARD, data, w)


def hamming(
    data: Observations, w: ArrayLike | None = None, packed: bool | None = None
) -> DistanceSpec:
    if packed or (w is None and is_binary(data.values)):
        return count_bits(Finish.HAMMING, data, packed)
    points, weights = data.points(w)
    total = points.features if weights is None else weights.cumsum()[-1]
    return DistanceSpec(points, Term.UNEQUAL, Finish.MEAN, weights, total=total)


def is_binary(values: Array) -> bool:
    stored = stored_numbers(values)
    parts = (stored[rows] for rows in blocks(stored))
    return stored.dtype == bool or all(((part == 0) | (part == 1)).all() for part in parts)


def boolean(finish: Finish, data: Observations, w: ArrayLike | None = None) -> DistanceSpec:
    spec = _overlaps(finish, data, w)
    spec.has_zero_diagonal = finish != Finish.RUSSELL_RAO
    return spec


def _overlaps(finish: Finish, data: Observations, w: ArrayLike | None) -> DistanceSpec:
    if w is not None:
        points, weights = data.points(w)
        assert weights is not None
        X, weights = data.dense(points) != 0, power_of_two_scale(weights, axis=0)
        # Added in the kernel's order, so that a row less its overlap with itself is exactly 0.
        point_terms, total = (X * weights).cumsum(axis=1)[:, -1].copy(), weights.cumsum()[-1]
        return DistanceSpec(
            Points(X),
            Term.PRODUCT,
            finish,
            weights,
            Term.DIFFERENCE,
            total=total,
            point_terms=point_terms,
        )
    return count_bits(finish, data)


def count_bits(finish: Finish, data: Observations, packed: bool | None = None) -> DistanceSpec:
    data.check()
    words = as_words(data.values, bool(packed))
    point_terms = np.concatenate(
        [np.bitwise_count(words[rows]).sum(axis=1, dtype=np.float64) for rows in blocks(words)]
    )
    bits, total = Points(words.view(np.float64)), bits_in_row(data.values, bool(packed))
    return DistanceSpec(bits, Term.BITS_IN_BOTH, finish, total=total, point_terms=point_terms)
