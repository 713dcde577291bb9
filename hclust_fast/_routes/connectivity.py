"""Clusters under a connectivity graph."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._core.algorithms import priority_queue
from .._core.distances.matrix import Matrix
from .._core.distances.pairwise import Distances
from .._core.formulas.linkages import Linkage
from .._core.stores.anchored_centres import AnchoredCentres
from .._core.stores.graph.graph_store import GraphStore, components, measure, span
from .._core.stores.partition import Partition
from .._distances.fill import UndefinedDistance, pair_work
from .._distances.metrics.magnitudes import rescaled, with_weights_folded_in
from .._distances.pooling import pool_to_points
from .._distances.spec import DistanceSpec
from .._inputs.arrays import Array, Floats
from .._plan.request import Request
from .._plan.run import Run, Units
from .._plan.strategy import Strategy
from .._runtime.thread_pool import LONGEST_TASK, ThreadPool
from .distance_source import opened

_MOST_PARTS = 2000  # of a graph that is not connected; each pair of them gets a link


@dataclass(frozen=True, slots=True)
class Connectivity(Strategy):
    """Only linked clusters may merge, as in scikit-learn."""

    parts: int = 1

    def applies(self, request: Request) -> bool:
        return request.links is not None

    def memory(self, request: Request, n: int, workers: int) -> int:
        assert request.links is not None
        links = len(request.links) * n // request.n + self.parts**2 // 2
        total = n * (480 + 16 * self.parts + 64 * workers) + 200 * links + (1 << 20)
        if request.builtin is None:
            total += request.matrix_copy_bytes(n)
        elif request.method.is_geometric:
            total += 4 * n * request.data.shape[1]  # for the centres
        return total + request.input_memory(n, workers)

    def leanest(self, request: Request) -> Self:
        assert request.links is not None
        parts = np.count_nonzero(components(request.n, request.links) == np.arange(request.n))
        if parts > 1 and (request.builtin is None or parts > _MOST_PARTS):
            raise ValueError(
                f"connectivity falls into {parts:,} parts; link them, or pass observations under a "
                f"built-in metric, which links up to {_MOST_PARTS:,} parts at their nearest rows"
            )
        return type(self)(int(parts))

    def fit(self, request: Request, limit: int, fallbacks: Sequence[Strategy]) -> Self | None:
        fitted = self.leanest(request)
        return fitted if fitted.memory(request, request.n, 1) <= limit else None

    def describe(self, request: Request) -> str:
        name = "Kruskal's spanning tree" if request.method.is_spanning else "priority queue"
        return f"{name} on the graph"

    def run(self, run: Run, fallback: Strategy | None) -> Units:
        request, method, links = run.request, run.request.method, run.request.links
        assert links is not None
        sizes = np.ones(request.n) if run.sizes is None else run.sizes
        exponent, centres, lengths = 0, None, np.empty(0)
        run.threads.stage(0.99)
        with opened(request) as (source, threads):
            if isinstance(source, Matrix):
                threads.split_triangle(source.check, request.n)
                lengths = measure(source, links).clip(0) + 0.0
            elif method.is_geometric:
                links = _connected(source, links, threads)
                if source.error_bounds is not None:
                    source, exponent = rescaled(source, 300)
                points = with_weights_folded_in(source)
                centres = AnchoredCentres(points, Partition(sizes, method.formula), 2)
            else:
                lengths = _lengths(source, links := _connected(source, links, threads))
        if lengths[np.isfinite(lengths)].max(initial=0) > method.safe_range.largest:
            lengths, exponent = np.ldexp(lengths, -64), -64
        run.stop_at(Units(exponent))
        if method.is_spanning:
            span(links, lengths, run.merges)
        else:
            priority_queue.run(
                GraphStore(links, lengths, method.formula, sizes, centres), run.merges
            )
        return Units(exponent)


def _lengths(spec: DistanceSpec, links: Array) -> Floats:
    distances, step = Distances(spec), LONGEST_TASK // 16 // pair_work(spec) + 1
    parts = (
        measure(distances, links[start : start + step]) for start in range(0, len(links), step)
    )
    lengths = np.concatenate([np.empty(0), *parts])
    if not np.isfinite(lengths).all():
        raise UndefinedDistance(*links[np.isfinite(lengths).argmin()])
    return lengths


def _connected(spec: DistanceSpec, links: Array, threads: ThreadPool) -> Array:
    """As scikit-learn does, link each two parts at their nearest rows."""
    count = len(spec.points)
    roots = components(count, links)
    if (roots == roots[0]).all():
        return links
    # Parts go in the order of their first rows, so that ties fall as in scikit-learn.
    _, lowest, part_of_row = np.unique(roots, return_index=True, return_inverse=True)
    roots = lowest[part_of_row]
    order = np.argsort(roots, kind="stable")
    firsts = np.flatnonzero(np.diff(roots[order], prepend=-1))
    message = (
        f"connectivity falls into {len(firsts):,} parts; each two are linked at their nearest rows"
    )
    warnings.warn(message, stacklevel=6)
    ones, step = np.ones(count), min(LONGEST_TASK // (count * pair_work(spec)) + 32, 256)

    def to_parts(start: int, stop: int, worker: int) -> Floats:
        return pool_to_points(spec, Linkage.SINGLE, order, ones, firsts, order[start:stop], start)

    by_part = np.split(np.hstack(threads.split(to_parts, count, step)), firsts[1:], axis=1)
    # nearest[a, b] is a row of part a that is nearest to part b. Under ties, nearest[b, a] need
    # not be its partner, so the partner is looked for.
    nearest = np.array(
        [order[first + part.argmin(axis=1)] for first, part in zip(firsts, by_part, strict=True)]
    )
    del by_part
    added = []
    for part, members in enumerate(np.split(order, firsts[1:])[:-1]):
        ends = nearest[part + 1 :, part]
        added.append(np.column_stack([_partners(spec, members, ends), ends]))
    return np.vstack([links, *added])


def _partners(spec: DistanceSpec, members: Array, ends: Array) -> Array:
    """The nearest of `members` to each of `ends`."""
    ones, each = np.ones(len(members)), np.arange(len(members))
    step = LONGEST_TASK // 16 // (len(members) * pair_work(spec)) + 1
    found = [
        pool_to_points(
            spec, Linkage.SINGLE, members, ones, each, ends[start : start + step]
        ).argmin(0)
        for start in range(0, len(ends), step)
    ]
    return np.asarray(members[np.concatenate(found)])
