"""Distances from groups of points to single points, pooled without storing the points' own."""

import numpy as np

from .._core.distances.group_distances import GroupDistances
from .._core.formulas.linkages import Linkage
from .._inputs.arrays import Array, Floats
from .spec import DistanceSpec


def pool_to_points(
    spec: DistanceSpec,
    formula: Linkage,
    rows: Array,
    shares: Floats,
    firsts: Array,
    columns: Array,
    columns_from: int | None = None,
) -> Floats:
    """The distance from each group of `rows` to each of `columns`.

    Where both are runs of one list, `columns_from` is the start of `columns` less that of `rows`,
    and a point that is in both counts as 0 from itself.
    """
    count, total = len(rows), len(rows) + len(columns)
    pooling = GroupDistances(
        spec.take(np.append(rows, columns)),
        formula,
        np.append(shares, np.ones(len(columns))),
        np.append(firsts, np.arange(count, total + 1)),
    )
    pooling.twins = 0 if columns_from is None else count - columns_from
    return pooling.pool_block(0, count, count, total)
