"""Clusters listed pairs, in time and memory that follow their number."""

from dataclasses import dataclass

import numpy as np

from .._core.stores.graph.link_heaps import LinkHeaps
from .._core.stores.graph.link_rounds import LinkRounds, buffer_for
from .._core.stores.graph.spanning_forest import span_forest
from .._distances.listed import ListedPairs
from .._inputs.arrays import Array, Floats
from .._plan.request import Request
from .._plan.run import UNSCALED, Run, Units
from .._plan.strategy import Strategy


@dataclass(frozen=True, slots=True)
class ListedGraph(Strategy):
    """Merges along the listed pairs, and then joins what is left at `absent`."""

    has_rounds: bool = True  # without them, the heaps make every merge

    def applies(self, request: Request) -> bool:
        return request.pairs is not None

    def memory(self, request: Request, n: int, workers: int) -> int:
        assert request.pairs is not None
        entries = request.pairs.count * n // request.n
        reading = request.converting + workers * 32 * min(entries, max(entries // 512, 1 << 17))
        if request.method.is_spanning:
            return 32 * entries + 144 * n + reading + (1 << 20)
        scratch = 4 * workers * n + 40 * workers * min(n, entries + 1)
        return 48 * entries + 224 * n + max(reading, scratch) + (1 << 20)

    def describe(self, request: Request) -> str:
        if request.method.is_spanning:
            return "Boruvka's spanning forest on the listed pairs"
        return "rounds on the listed pairs, then heaps of links if few pairs are mutual"

    def run(self, run: Run, fallback: Strategy | None) -> Units:
        request, threads, pairs = run.request, run.threads, run.request.pairs
        assert pairs is not None
        run.stop_at(UNSCALED)
        threads.stage(0.1, "sorting the pairs")
        if request.method.is_spanning:
            links = pairs.links(threads)
            threads.stage(0.99, "merging")
            span_forest(links, run.merges)
        else:
            links, sizes = self._after_rounds(run, pairs)
            if len(links):
                threads.note("%d clusters and %d links go on in heaps", len(sizes), len(links))
                LinkHeaps(links, sizes, request.method.formula, pairs.absent).run(run.merges)
        if pairs.absent <= request.max_height:
            run.merges.join_rest(pairs.absent)
        return UNSCALED

    def _after_rounds(self, run: Run, pairs: ListedPairs) -> tuple[Array, Floats]:
        """The links and the sizes of the clusters that are left."""
        buffer = buffer_for(pairs.count, pairs.n)
        count = pairs.sort_into(buffer, run.threads)
        run.threads.stage(0.99, "merging")
        sizes = np.ones(pairs.n) if run.sizes is None else run.sizes
        if not self.has_rounds:
            return buffer[:count], sizes
        formula = run.request.method.formula
        rounds = LinkRounds(buffer, count, sizes, formula, pairs.absent, run.merges)
        del sizes
        rounds.run(run.threads)
        return rounds.remainder()
