"""Clusters listed pairs, in time and memory that follow their number."""

from dataclasses import dataclass

import numpy as np

from .._core.algorithms import priority_queue
from .._core.stores.graph.graph_store import GraphStore
from .._core.stores.graph.link_heaps import LinkHeaps
from .._core.stores.graph.link_rounds import LinkRounds, buffer_for
from .._core.stores.graph.pair_list import LINK
from .._core.stores.graph.spanning_forest import span_forest
from .._distances.listed import ListedPairs
from .._inputs.arrays import Array
from .._plan.request import Request
from .._plan.run import UNSCALED, Run, Units
from .._plan.strategy import Strategy

PATIENCE = 8  # wasted steps for each link, after which heaps take over from lists


@dataclass(frozen=True, slots=True)
class ListedGraph(Strategy):
    """Merges along the listed pairs, and then joins what is left at `absent`."""

    rounds_from: int = 1 << 15  # entries and items; with fewer, every merge is made by itself
    patience: int = PATIENCE

    def applies(self, request: Request) -> bool:
        return request.pairs is not None

    def memory(self, request: Request, n: int, workers: int) -> int:
        assert request.pairs is not None
        entries = request.pairs.count * n // request.n
        reading = request.converting + workers * 32 * min(entries, max(entries // 512, 1 << 17))
        if request.method.is_spanning:
            return 32 * entries + 144 * n + reading + (1 << 20)
        scratch = workers * (64 * min(n, entries + 1) + (1 << 14))
        return 48 * entries + 224 * n + max(reading, scratch) + (1 << 20)

    def describe(self, request: Request) -> str:
        if request.method.is_spanning:
            return "Boruvka's spanning forest on the listed pairs"
        return "rounds on the listed pairs, then a priority queue if few pairs are mutual"

    def run(self, run: Run, fallback: Strategy | None) -> Units:
        request, threads, pairs = run.request, run.threads, run.request.pairs
        assert pairs is not None
        run.stop_at(UNSCALED)
        threads.stage(0.1, "sorting the pairs")
        if request.method.is_spanning:
            links = pairs.links(threads)
            threads.stage(0.99, "merging")
            span_forest(links, run.merges, threads)
        else:
            merge_along_links(run, self._after_rounds(run, pairs), pairs.absent, self.patience)
        if pairs.absent <= request.max_height:
            run.merges.join_rest(pairs.absent)
        return UNSCALED

    def _after_rounds(self, run: Run, pairs: ListedPairs) -> list[Array]:
        """The links and the sizes of the clusters that are left."""
        has_rounds = pairs.count + pairs.n >= self.rounds_from
        buffer = buffer_for(pairs.count, pairs.n) if has_rounds else np.empty(pairs.count, LINK)
        links = buffer[len(buffer) - pairs.count :]
        links = links[: pairs.sort_into(links, run.threads)]
        run.threads.stage(0.99, "merging")
        sizes = np.ones(pairs.n) if run.sizes is None else run.sizes
        if not has_rounds:
            return [links, sizes]
        formula = run.request.method.formula
        rounds = LinkRounds(buffer, links, sizes, formula, pairs.absent, run.merges, run.threads)
        del sizes
        rounds.run(run.threads)
        return [*rounds.remainder()]


def merge_along_links(run: Run, graph: list[Array], absent: float | None, patience: int) -> None:
    """One merge at a time: on lists of links, and in heaps once walking those stops paying.

    `graph` holds the links and the sizes. It is emptied, so that the links can be freed.
    """
    sizes, links, formula, merges = graph.pop(), graph.pop(), run.request.method.formula, run.merges
    if not len(links):
        return
    store = GraphStore(links, sizes, formula, absent, patience * (len(links) + (1 << 12)))
    del links
    priority_queue.run(store, merges)
    if merges.count < merges.observations - 1 and not merges.is_stopped:
        links, sizes = store.remainder()
        del store
        run.threads.note("%d links go on in heaps", len(links))
        LinkHeaps(links, sizes, formula, absent).run(merges)
