"""Clusters under a connectivity graph."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._core.algorithms import priority_queue
from .._core.distances.matrix import Matrix
from .._core.distances.pairwise import Distances
from .._core.distances.points import Points
from .._core.formulas.metrics import Term
from .._core.stores.anchored_centres import AnchoredCentres
from .._core.stores.graph import graph_store
from .._core.stores.graph.centre_graph_store import CentreGraphStore
from .._core.stores.partition import Partition
from .._distances.fill import UndefinedDistance, pair_work
from .._distances.metrics.magnitudes import rescaled, with_weights_folded_in
from .._distances.parts import links_between, search_memory
from .._distances.spec import DistanceSpec
from .._inputs.arrays import Array, Floats
from .._inputs.links import MOST_LINKS
from .._plan.request import Request
from .._plan.run import UNSCALED, Run, Units
from .._plan.strategy import Strategy
from .._runtime import machine_limits
from .._runtime.thread_pool import LONGEST_TASK, ThreadPool
from .distance_source import opened
from .listed_pairs import PATIENCE, merge_along_links

_BYTES_PER_ADDED_LINK = 72
_PARTS_ARE_LINKED = "connectivity falls into {:,} parts; each two are linked at their nearest rows"


@dataclass(frozen=True, slots=True)
class Connectivity(Strategy):
    """Only linked clusters may merge, as in scikit-learn."""

    parts: int = 1
    hub_from: int = 128  # links, for a cluster of centres to leave some of them unmeasured
    patience: int = PATIENCE
    waiting: int = 1 << 17  # added links that single linkage holds, beyond two for each item

    def applies(self, request: Request) -> bool:
        return request.links is not None

    def memory(self, request: Request, n: int, workers: int) -> int:
        assert request.links is not None
        links = len(request.links) * n // request.n
        total = n * (480 + 64 * workers) + 200 * links + (1 << 20)
        if self.parts > 1:
            total += search_memory(n, self.parts)
            if request.method.is_spanning:
                total += _BYTES_PER_ADDED_LINK * min(self._added, self.waiting + 2 * n)
            else:
                total += _BYTES_PER_ADDED_LINK * self._added
        if request.builtin is None:
            total += request.matrix_copy_bytes(n)
        elif request.method.is_geometric:
            total += (5 * n + 192) * request.data.shape[1]  # for the centres, and shells' origins
        return total + request.input_memory(n, workers)

    @property
    def _added(self) -> int:
        return self.parts * (self.parts - 1) // 2

    def leanest(self, request: Request) -> Self:
        assert request.links is not None
        roots = graph_store.components(request.n, request.links)
        parts = int(np.count_nonzero(roots == np.arange(request.n)))
        if parts > 1 and request.builtin is None:
            raise ValueError(
                f"connectivity falls into {parts:,} parts; link them, or pass observations under a "
                "built-in metric, which links them at their nearest rows"
            )
        return replace(self, parts=parts)

    def fit(self, request: Request, limit: int, fallbacks: Sequence[Strategy]) -> Self | None:
        assert request.links is not None
        fitted = self.leanest(request)
        needed = fitted.memory(request, request.n, 1)
        if fitted.parts > 1 and not request.method.is_spanning:
            what = f"connectivity falls into {fitted.parts:,} parts, and linking each two"
            advice = "link the parts yourself, or use single linkage, which keeps few of the links"
            if len(request.links) + fitted._added >= MOST_LINKS:
                raise ValueError(f"{what} would make 2**30 links or more; {advice}")
            if needed > limit >= replace(self, parts=1).memory(request, request.n, 1):
                is_default = request.max_memory is None
                raise machine_limits.too_large(
                    what, needed, limit, is_default, f"Raise max_memory, {advice}"
                )
        return fitted if needed <= limit else None

    def describe(self, request: Request) -> str:
        name = "Kruskal's spanning tree" if request.method.is_spanning else "priority queue"
        return f"{name} on the graph"

    def run(self, run: Run, fallback: Strategy | None) -> Units:
        request, method, links = run.request, run.request.method, run.request.links
        assert links is not None
        sizes = np.ones(request.n) if run.sizes is None else run.sizes
        units, centres, lengths = UNSCALED, None, np.empty(0)
        run.threads.stage(0.99)
        with opened(request) as (source, threads):
            if isinstance(source, Matrix):
                threads.split_triangle(source.check, request.n)
                lengths = graph_store.measure(source, links).clip(0) + 0.0
            else:
                if self.parts > 1:
                    warnings.warn(_PARTS_ARE_LINKED.format(self.parts), stacklevel=6)
                    added = links_between(graph_store.components(request.n, links), source, threads)
                    links = self._completed(request, source, links, added, threads)
                if method.is_geometric:
                    if source.error_bounds is not None:
                        source, exponent = rescaled(source, 300)
                        units = Units(exponent)
                    points = with_weights_folded_in(source)
                    centres = AnchoredCentres(points, Partition(sizes, method.formula), 2)
                else:
                    lengths = _lengths(source, links, threads)
        if lengths.max(initial=0, where=np.isfinite(lengths)) > method.safe_range.largest:
            lengths, units = np.ldexp(lengths, -64), Units(-64)
        run.stop_at(units)
        if method.is_spanning:
            forest = graph_store.shortest_forest(request.n, links, lengths)
            graph_store.record_all(links[forest], lengths[forest], run.merges)
        elif centres is not None:
            links = _with_twins_in_line(links, points, sizes, self.hub_from)
            priority_queue.run(CentreGraphStore(links, sizes, centres, self.hub_from), run.merges)
        else:
            graph = [graph_store.as_links(links, lengths), sizes]
            del links, lengths
            merge_along_links(run, graph, None, self.patience)
        return units

    def _completed(
        self, request: Request, spec: DistanceSpec, links: Array, added: Iterable[Array],
        threads: ThreadPool,
    ) -> Array:  # fmt: skip
        """The given links and then the added ones, less some that single linkage cannot use."""
        room = self._added
        if request.method.is_spanning:
            room = min(room, self.waiting + 2 * request.n)
        count = len(links)
        held = np.empty((count + room, 2), np.intp)
        held[:count] = links
        for some in added:
            if count + len(some) > len(held):
                forest = graph_store.shortest_forest(
                    request.n, held[:count], _lengths(spec, held[:count], threads)
                )
                count = len(forest)
                held[:count] = held[forest]
            held[count : count + len(some)] = some
            count += len(some)
        return held[:count]


def _with_twins_in_line(ends: Array, points: Points, sizes: Floats, hub_from: int) -> Array:
    """The links for a store of centres, in which a hub's identical leaves wait for each other.

    They always tie, so no bound could spare them. Only the first keeps its link to the hub. Each
    of the others gets an infinite one to the leaf before it, which counts once that has merged.
    """
    links = graph_store.as_links(ends, np.zeros(len(ends)))
    degrees = np.bincount(ends.reshape(-1), minlength=len(sizes))
    if degrees.max() < hub_from or degrees.min() > 1:
        return links
    places, sides = np.nonzero((degrees == 1)[ends] & (degrees >= hub_from)[ends[:, ::-1]])
    leaves, hubs = ends[places, sides], ends[places, 1 - sides]
    fingerprints = points.take(leaves).squared_lengths(np.sqrt(np.arange(points.features) + np.pi))
    order = np.lexsort((fingerprints, sizes[leaves], hubs))
    places, leaves, hubs = places[order], leaves[order], hubs[order]
    pairs = np.column_stack((leaves[:-1], leaves[1:]))
    gaps = graph_store.measure(Distances(DistanceSpec(points, Term.LARGEST_DIFFERENCE)), pairs)
    are_twins = (gaps == 0) & (np.diff(hubs) == 0) & (np.diff(sizes[leaves]) == 0)
    links[places[1:][are_twins]] = graph_store.as_links(pairs[are_twins], gaps[are_twins] + np.inf)
    return links


def _lengths(spec: DistanceSpec, links: Array, threads: ThreadPool) -> Floats:
    distances, step = Distances(spec), LONGEST_TASK // 256 // pair_work(spec) + 1
    lengths = np.empty(len(links))

    def measure(start: int, stop: int, worker: int) -> None:
        lengths[start:stop] = graph_store.measure(distances, links[start:stop])

    threads.split(measure, len(links), max(step, spec.points.features * spec.is_thin))
    if not np.isfinite(lengths).all():
        raise UndefinedDistance(*links[np.isfinite(lengths).argmin()])
    return lengths
