"""The metrics that count agreements."""

import numpy as np
from numpy.typing import ArrayLike

from ..._core.distances.points import Points
from ..._core.formulas.metrics import Finish, Term
from ..._inputs.arrays import Array, power_of_two_scale
from ..._inputs.observations import Observations
from ..._inputs.sparse import dense_blocks
from ..spec import DistanceSpec


def hamming(data: Observations, w: ArrayLike | None = None) -> DistanceSpec:
    if w is None and all(_is_binary(block) for _, block in dense_blocks(data.values)):
        return boolean(Finish.HAMMING, data)
    points, weights = data.points(w)
    total = points.features if weights is None else weights.cumsum()[-1]
    return DistanceSpec(points, Term.UNEQUAL, Finish.MEAN, weights, total=total)


def _is_binary(values: Array) -> bool:
    return values.dtype == bool or bool(((values == 0) | (values == 1)).all())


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
    data.check()
    count, features = data.values.shape
    words = np.zeros((count, -(-features // 64)), np.uint64)
    for rows, block in dense_blocks(data.values):
        packed = np.packbits(block if block.dtype == bool else block != 0, axis=1)
        words.view(np.uint8)[rows, : packed.shape[1]] = packed
    point_terms = np.bitwise_count(words).sum(axis=1, dtype=np.float64)
    bits = Points(words.view(np.float64))
    return DistanceSpec(bits, Term.BITS_IN_BOTH, finish, total=features, point_terms=point_terms)
