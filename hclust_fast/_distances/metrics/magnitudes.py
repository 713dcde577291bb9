"""Where the points lie, and powers of two that bring them into range."""

import math
from dataclasses import replace

import numpy as np

from ..._core.distances.points import Points
from ..._inputs.arrays import Floats
from ..._inputs.observations import Observations
from ..spec import DistanceSpec


def middle(points: Points) -> Floats:
    """Medians of a sample, which ignore outliers and keep whole numbers whole."""
    sample = points.take(np.arange(0, len(points), len(points) // 15 or 1)).dense()
    centre: Floats = np.sort(sample, axis=0)[len(sample) // 2].copy()
    return centre


def power_of_two(target: int, largest: Floats | float) -> Floats:
    """What brings `largest` just below 2**target, or as near as a float can."""
    factor: Floats = np.ldexp(1.0, (target - np.frexp(largest)[1]).clip(-1022, 1023))
    return factor


def largest_in_rows(points: Points) -> Floats:
    return np.maximum(points.highest(), -points.lowest())


def rows_near_one(data: Observations, points: Points) -> Points:
    """For metrics that a row's own factor does not change."""
    if not data.is_extreme:
        return points
    return points.adjust(factor=power_of_two(0, largest_in_rows(points)))


def clear_of_limits(data: Observations, points: Points) -> Points:
    """For ratios, which a common factor does not change."""
    if not data.is_extreme:
        return points
    return points.adjust(factor=power_of_two(960, largest_in_rows(points).max()))


def rescaled(spec: DistanceSpec, target: int) -> tuple[DistanceSpec, int]:
    """For a norm, with weighted coordinates below 2**target; and the power of two that it took."""
    stretch = 0 if spec.weights is None else max(math.frexp(spec.weights.max())[1] // 2, 0)
    factor = float(power_of_two(target - stretch, largest_in_rows(spec.points).max()))
    points = spec.points.adjust(factor=factor)
    return replace(spec, points=points, error_bounds=None, centre=None), math.frexp(factor)[1] - 1


def with_weights_folded_in(spec: DistanceSpec) -> Points:
    """Points whose plain squared distances are the spec's weighted ones."""
    if spec.weights is None:
        return spec.points
    return Points(spec.points.dense() * np.sqrt(spec.weights))


def filter_frame(spec: DistanceSpec, may_clamp: bool = True) -> tuple[Floats, float]:
    """A centre, and the power of two that brings the longest row about it to 2^40.

    With `may_clamp`, a few rows are left beyond that if the others would otherwise fall below 2^10.
    """
    centre, lengths = spec.centre, spec.point_terms
    if centre is None or lengths is None:
        lengths = spec.points.squared_lengths(centre := middle(spec.points))
    longest, usual = float(lengths.max()), float(np.sort(lengths)[len(lengths) * 19 // 20])
    if may_clamp and usual:
        longest = min(longest, 2.0**60 * usual)
    return centre, 2.0 ** min(40 - math.frexp(math.sqrt(longest))[1], 480)
