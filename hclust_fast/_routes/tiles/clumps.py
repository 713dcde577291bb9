"""Finds the clumps whose rows the filter cannot tell apart, and gives each a frame of its own.

The filter's error grows with a row's distance from the centre of its frame. It swamps the distances
among near-copies, or among rows that share a code for a missing value. A frame decides only how
tight the bounds are, so any choice of clumps is correct.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._core.stores.tiles.bounds import FilterBounds
from ..._core.stores.tiles.projection import products
from ..._distances.metrics.magnitudes import filter_frame
from ..._distances.spec import DistanceSpec
from ..._inputs.arrays import Array, Floats, squared_lengths
from ..._runtime.thread_pool import ALONE, ThreadPool

_MOST_CLUMPS = 128
_DEPTHS = 3  # of clumps within clumps
_ROWS_FOR_A_FRAME = 31
_LEAST_IN_SAMPLE = 4  # rows of a clump
_LEAST_SHARE = 1 / 1000  # of all pairs, in all clumps together
_BLUR_OF_BYTES = 1 / 32  # of a squared length
_BLURRED_SLACKS = 32
_UNDERFLOW = 1e-20
_ROOM = 2.0**30  # in a frame, for the clusters that grow out of its clump
_ENTRIES_PER_TASK = 1 << 16


class Clumps(NamedTuple):
    """Those of all the points, or those within one clump."""

    labels: Array  # for each point, from 1; 0 for none. All clumps at one depth share the array.
    frames: list[tuple[Floats, float]]
    inner: list[Clumps | None]


def _sample_size(n: int) -> int:
    return min(n // 32 + 64, n, 1024)


def clumps_bytes(n: int, features: int, workers: int) -> int:
    """A bound on the memory of `find_clumps`, which its result stays within."""
    sample = _sample_size(n)
    leaders = min(sample // _LEAST_IN_SAMPLE, _MOST_CLUMPS)
    task = 16 * _ENTRIES_PER_TASK + 4 * (leaders + 70) * features
    return (
        n * (40 + features // 8)
        + 14 * sample**2
        + (8 * sample + 8 * leaders + 600) * features
        + workers * task
    )


def find_clumps(
    bounds: FilterBounds, spec: DistanceSpec, shuffled: Array, is_integer: bool, threads: ThreadPool
) -> Clumps | None:
    """With `is_integer`, for a filter that first looks at bytes."""
    labels = np.zeros((_DEPTHS, len(shuffled)), np.uint8)
    blur = max(_BLURRED_SLACKS * bounds.slack, _BLUR_OF_BYTES * is_integer)
    return _clumps_among(shuffled, bounds, replace(spec, centre=None), blur, labels, threads)


def _clumps_among(
    points: Array, bounds: FilterBounds, spec: DistanceSpec, blur: float, labels: Array,
    threads: ThreadPool,
) -> Clumps | None:  # fmt: skip
    """Fills in a row of `labels` for each depth."""
    least_share = _LEAST_SHARE * (labels.shape[1] / len(points)) ** 2
    if not len(labels) or least_share > 1:
        return None
    sample = bounds.rows_of(points[: _sample_size(len(points))])
    lengths = squared_lengths(sample)
    reaches = lengths * np.float32(blur) + np.float32(_UNDERFLOW)
    leaders = _leaders(_squares(sample, sample, lengths, threads) < reaches, least_share)
    if not leaders:
        return None
    label = partial(_label, bounds, points, sample[leaders], lengths[leaders], 2 * reaches[leaders])
    del sample
    step = _ENTRIES_PER_TASK // (bounds.features + len(leaders)) + 1
    found = np.concatenate(threads.split(label, len(points), step))
    clumps = Clumps(labels[0], [], [])
    for leader in np.unique(found[found > 0]):
        members = points[found == leader]
        centre, scale = filter_frame(spec.take(members[:_ROWS_FOR_A_FRAME]))
        clumps.frames.append((centre, scale / _ROOM))
        labels[0, members] = len(clumps.frames)
        own = FilterBounds(bounds.centres, *clumps.frames[-1], False, threads)
        blur = _BLURRED_SLACKS * own.slack
        clumps.inner.append(_clumps_among(members, own, spec, blur, labels[1:], threads))
    return clumps


def _leaders(is_near: Array, least_share: float) -> list[int]:
    """Those with the most rows near them first; none if their clumps hold too few of the pairs."""
    counts, leaders, pairs = is_near.sum(axis=0), list[int](), 0
    while len(leaders) < _MOST_CLUMPS and (count := int(counts.max())) >= _LEAST_IN_SAMPLE:
        leaders.append(int(counts.argmax()))
        members = np.flatnonzero(is_near[:, leaders[-1]])
        counts -= is_near[members].sum(axis=0)
        is_near[members], counts[members], pairs = False, 0, pairs + count * (count - 1)
    return leaders if pairs >= least_share * is_near.size else []


def _squares(rows: Array, leaders: Array, lengths: Array, threads: ThreadPool = ALONE) -> Array:
    squares: Array = products(rows, leaders, threads)
    squares *= -2
    squares += lengths
    squares += squared_lengths(rows)[:, None]
    return squares


def _label(
    bounds: FilterBounds, points: Array, leaders: Array, lengths: Array, reaches: Array, start: int,
    stop: int, worker: int,
) -> Array:  # fmt: skip
    """The first leader that has each point within its reach."""
    is_near = _squares(bounds.rows_of(points[start:stop]), leaders, lengths) < reaches
    labels: Array = (is_near.argmax(axis=1) + 1) * is_near.any(axis=1)
    return labels
