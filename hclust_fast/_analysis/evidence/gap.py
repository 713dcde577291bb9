"""The gap statistic of Tibshirani, Walther and Hastie (2001)."""

import math
from typing import NamedTuple

import numpy as np

from ..._api.linkage import linkage
from ..._core.tools.within_squares import within_squares
from ..._runtime.progress import Callback
from ..fitted import Fit
from ..space import Form
from ..tables.table import Array
from .checks import check_count
from .side_by_side import Options, map_refits, memory_left

_TINY = 300  # rows


class References(NamedTuple):
    """The tables without clusters that a tree is compared with."""

    tables: int
    seed: int
    progress: Callback | None


def gap_columns(fit: Fit, ks: Array, references: References) -> dict[str, Array]:
    """Compare log W(k) with its mean over tables that are uniform in the principal axes' box."""
    space, choices, traits = fit.space, fit.space.choices, fit.space.choices.traits
    space.refuse("the gap statistic", Form.MATRIX, Form.PAIRS, Form.PACKED, Form.SPARSE)
    if not (traits.stretch_power or traits.normalises_rows) or space.coordinates is None:
        has_gaps = not space.table.is_complete and np.isnan(space.points).any()
        cause = "have missing values" if has_gaps else f"are compared by {traits.name}"
        raise ValueError(
            "the gap statistic needs rows without missing values, under a Minkowski, cosine or "
            f"correlation distance; these {cause}"
        )
    tables, seed, progress = references
    seeds = np.random.SeedSequence(seed).spawn(check_count(tables, "references"))
    max_memory = memory_left(space, 64 * space.points.size, "the gap statistic")
    points, merges = np.ascontiguousarray(space.coordinates.rows(slice(None))), len(space) - ks
    exponent = np.frexp(abs(points).max())[1]
    points = np.ldexp(points, -exponent)  # safe to square
    centre = points.mean(axis=0)
    points -= centre
    axes = _principal_axes(points)
    scores = points @ axes.T
    low, high = scores.min(axis=0), scores.max(axis=0)
    is_rotatable = traits.is_product and not traits.normalises_rows

    def reference(index: int, options: Options) -> Array:
        drawn = np.random.default_rng(seeds[index]).random(scores.shape) * (high - low) + low
        Z = linkage(
            drawn if is_rotatable else drawn @ axes + centre, choices.method, space.metric,
            max_memory=max_memory, **options, **choices.method_args, **space.arguments,
        )  # fmt: skip
        return np.asarray(within_squares(Z, drawn)[merges])

    within = within_squares(fit.Z, points)[merges]
    expected = map_refits(space, reference, len(seeds), progress, len(space) < _TINY)
    with np.errstate(all="ignore"):  # W is 0 where each cluster is one point
        logs = np.log(expected)
        spread = np.sqrt(np.square(logs - logs.mean(axis=0)).sum(axis=0) / (len(logs) - 1))
        return {
            "within_ss": np.ldexp(within, 2 * exponent),
            "gap": logs.mean(axis=0) - np.log(within),
            "gap_error": spread * math.sqrt(1 + 1 / len(logs)),
        }


def _principal_axes(centred: Array) -> Array:
    """Give a row for each axis, with a sign that does not depend on the LAPACK in use."""
    if len(centred) > centred.shape[1]:
        axes = np.linalg.eigh(centred.T @ centred).eigenvectors.T
    else:
        axes = np.linalg.svd(centred, full_matrices=False).Vh
    return np.asarray(axes * np.sign(np.take_along_axis(axes, abs(axes).argmax(1)[:, None], 1)))
