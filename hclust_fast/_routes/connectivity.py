"""Clusters under a connectivity graph."""

import warnings
from typing import Any

import numpy as np

from .._core.algorithms import priority_queue
from .._core.algorithms.merge_log import MergeLog
from .._core.distances.matrix import Matrix
from .._core.distances.pairwise import Distances
from .._core.stores.anchored_centres import AnchoredCentres
from .._core.stores.graph.graph_store import GraphStore, components, measure, span
from .._core.stores.partition import Partition
from .._distances import checks
from .._distances.fill import UndefinedDistance, pair_work
from .._distances.metrics.magnitudes import rescaled, with_weights_folded_in
from .._distances.metrics.registry import Metric
from .._distances.pooling import pool_to_points
from .._distances.spec import DistanceSpec
from .._inputs.arrays import Array, Floats, as_real_array
from .._inputs.methods import MEMBER_MEDIAN, SINGLE
from .._inputs.sparse import as_csr, is_sparse
from .._plan.choice import memory_limit
from .._plan.description import Plan
from .._plan.memory import graph_memory
from .._plan.request import Request
from .._runtime import machine_limits, simd_level
from .._runtime.progress import Progress
from .._runtime.thread_pool import LONGEST_TASK, ThreadPool
from .distance_source import opened
from .matrix import rescale_heights

_MOST_LINKS = 2**30
_MOST_PARTS = 2000  # of a graph that is not connected; each pair of them gets a link


def read_links(connectivity: Any, request: Request) -> Array:
    """Each linked pair once, the lower first."""
    if request.algorithm == "chain" or request.method is MEMBER_MEDIAN:
        raise ValueError("connectivity serves neither algorithm='chain' nor member_median")
    if request.method.is_geometric and request.metric is None:
        raise ValueError(f"with connectivity, {request.method.name} linkage needs observations")
    read = as_csr if is_sparse(connectivity) else as_real_array
    graph = read(connectivity, "connectivity")
    if graph.shape != (request.n, request.n):
        raise ValueError(
            f"connectivity must have shape {(request.n, request.n)}, not {graph.shape}"
        )
    rows, columns = (side.astype(np.intp) for side in graph.nonzero())
    return _distinct(rows, columns, request.n)


def _distinct(rows: Array, columns: Array, size: int) -> Array:
    keys = np.sort((np.minimum(rows, columns) * size + np.maximum(rows, columns))[rows != columns])
    if len(keys) >= _MOST_LINKS:
        raise ValueError(f"connectivity has {len(keys):,} entries, but must have under 2**30")
    return np.column_stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], size))


def plan_on_graph(request: Request, links: Array) -> Plan:
    parts = np.count_nonzero(components(request.n, links) == np.arange(request.n))
    if parts > 1 and not (isinstance(request.metric, Metric) and parts <= _MOST_PARTS):
        raise ValueError(
            f"connectivity falls into {parts:,} parts; link them, or pass observations under a "
            f"built-in metric, which links up to {_MOST_PARTS:,} parts at their nearest rows"
        )
    workers = machine_limits.workers_for(request.workers, bool(parts == 1))
    needed = graph_memory(request, len(links), int(parts), workers)
    if needed > (limit := memory_limit(request, needed)):
        raise MemoryError(
            f"clustering {request.n:,} observations on this graph needs "
            f"{machine_limits.format_size(needed)}, but max_memory is {machine_limits.format_size(limit)}"
        )
    loop = "Kruskal's spanning tree" if request.method is SINGLE else "priority queue"
    return Plan(f"{loop} on the graph", request.n, needed, workers, simd_level.current)


def link_on_graph(request: Request, links: Array, progress: Progress | None) -> Floats:
    merges, exponent, centres = MergeLog(request.n), 0, None
    sizes = np.ones(request.n) if request.sizes is None else request.sizes
    merges.progress = progress
    if progress:
        progress.stage(0.99)
    with opened(request) as (source, threads):
        if isinstance(source, Matrix):
            threads.split_triangle(source.check, request.n)
            lengths = measure(source, links).clip(0) + 0.0
        elif request.method.is_geometric:
            links, lengths = _connected(source, links, threads), np.empty(0)
            source, exponent = (source, 0) if source.error_bounds is None else rescaled(source, 300)
            points = with_weights_folded_in(source)
            centres = AnchoredCentres(points, Partition(sizes, request.method.formula), 2)
        else:
            links = _connected(source, links, threads)
            lengths = _lengths(source, links)
    if (
        centres is None
        and lengths[np.isfinite(lengths)].max(initial=0)
        > checks.safe_range(request.method, False)[1]
    ):
        lengths, exponent = np.ldexp(lengths, -64), -64
    if request.method is SINGLE:
        span(links, lengths, merges)
    else:
        priority_queue.run(
            GraphStore(links, lengths, request.method.formula, sizes, centres), merges
        )
    return rescale_heights(merges.to_linkage_matrix(False), request, -exponent)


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
    warnings.warn(message, stacklevel=4)
    ones, step = np.ones(count), min(LONGEST_TASK // (count * pair_work(spec)) + 32, 256)

    def to_parts(start: int, stop: int, worker: int) -> Floats:
        return pool_to_points(spec, SINGLE, order, ones, firsts, order[start:stop], start)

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
        pool_to_points(spec, SINGLE, members, ones, each, ends[start : start + step]).argmin(0)
        for start in range(0, len(ends), step)
    ]
    return np.asarray(members[np.concatenate(found)])
