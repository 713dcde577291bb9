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
_LEAST_IN_SAMPLE = 4  # rows of a clump
_LEAST_SHARE = 1 / 1000  # of all pairs, in all clumps together
_BLUR_OF_BYTES = 1 / 32  # of a squared length
_BLURRED_SLACKS = 32
_UNDERFLOW = 1e-20
_ROOM = 2.0**30  # in a frame, for the clusters that grow out of its clump
_ENTRIES_PER_TASK = 1 << 16


class Clumps(NamedTuple):
    labels: Array  # for each point, from 1; 0 for none
    frames: list[tuple[Floats, float]]


def _sample_size(n: int) -> int:
    return min(n // 32 + 64, n, 1024)


def clumps_bytes(n: int, features: int, workers: int) -> int:
    """A bound on the memory of `find_clumps`, which its result stays within."""
    sample = _sample_size(n)
    leaders = min(sample // _LEAST_IN_SAMPLE, _MOST_CLUMPS)
    task = 16 * _ENTRIES_PER_TASK + 4 * (leaders + 70) * features
    return 40 * n + 14 * sample**2 + (8 * sample + 8 * leaders + 1000) * features + workers * task


def find_clumps(
    bounds: FilterBounds, spec: DistanceSpec, shuffled: Array, is_integer: bool, threads: ThreadPool
) -> Clumps | None:
    """Leaders are picked from a sample, those with the most rows within their blur first."""
    sample = bounds.rows_of(shuffled[: _sample_size(len(shuffled))])
    lengths = squared_lengths(sample)
    blur = max(_BLURRED_SLACKS * bounds.slack, _BLUR_OF_BYTES * is_integer)
    reaches = lengths * np.float32(blur) + np.float32(_UNDERFLOW)
    is_near = _squares(sample, sample, lengths, threads) < reaches
    counts, leaders, pairs = is_near.sum(axis=0), list[int](), 0
    while len(leaders) < _MOST_CLUMPS and (count := int(counts.max())) >= _LEAST_IN_SAMPLE:
        leaders.append(int(counts.argmax()))
        members = np.flatnonzero(is_near[:, leaders[-1]])
        counts -= is_near[members].sum(axis=0)
        is_near[members], counts[members], pairs = False, 0, pairs + count * (count - 1)
    if pairs < _LEAST_SHARE * len(sample) ** 2:
        return None
    label = partial(_label, bounds, sample[leaders], lengths[leaders], 2 * reaches[leaders])
    step = _ENTRIES_PER_TASK // (bounds.features + len(leaders)) + 1
    kept, labels = np.unique(
        np.concatenate([[0], *threads.split(label, len(shuffled), step)]), return_inverse=True
    )
    labels, spec = labels[1:].astype(np.uint8), replace(spec, centre=None)
    parts = (np.flatnonzero(labels == label) for label in range(1, len(kept)))
    frames = (filter_frame(spec.take(part[:: len(part) // 32 + 1])) for part in parts)
    return Clumps(labels, [(centre, scale / _ROOM) for centre, scale in frames])


def _squares(rows: Array, leaders: Array, lengths: Array, threads: ThreadPool = ALONE) -> Array:
    squares: Array = products(rows, leaders, threads)
    squares *= -2
    squares += lengths
    squares += squared_lengths(rows)[:, None]
    return squares


def _label(
    bounds: FilterBounds, leaders: Array, lengths: Array, reaches: Array, start: int, stop: int,
    worker: int,
) -> Array:  # fmt: skip
    """The first leader that has each point within its reach."""
    is_near = _squares(bounds.rows_of(np.arange(start, stop)), leaders, lengths) < reaches
    labels: Array = (is_near.argmax(axis=1) + 1) * is_near.any(axis=1)
    return labels
