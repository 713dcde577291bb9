"""One side of a heat map: where each of its rows or columns lies, and which share a pixel."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..._core.tools.dendrogram import pruned
from ..fitted import Fit, trees_in
from ..leaves import first_ranks, leaf_order
from ..tables.table import Array
from .layout import Layout, lay_out

_MOST_LINES = 4000  # that are kept for drawing, which is finer than print
_MOST_BLOCKS = 30
_GAP, _ALL_GAPS = 0.007, 0.12  # of the side's length
_MOST_TIPS, _TOP_MERGES = 1200, 150


@dataclass(frozen=True, eq=False)
class Side:
    """A leaf's rank counts from the first one drawn. Its place also counts the gaps before it."""

    names: pd.Index  # by leaf, as are the labels
    fit: Fit | None = None  # without one, the leaves keep their order
    labels: Array | None = None

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def ranks(self) -> Array:
        """By leaf, and then by merge for its first leaf."""
        return first_ranks(self.fit.Z) if self.fit else np.arange(len(self))

    @cached_property
    def order(self) -> Array:
        return leaf_order(self.fit.Z, self.ranks) if self.fit else self.ranks

    @cached_property
    def breaks(self) -> Array:
        """The ranks that bound the blocks, which are the clusters unless those are too many."""
        starts = np.zeros(1, np.intp)
        if self.labels is not None:
            starts = np.flatnonzero(np.diff(self.labels[self.order], prepend=-2))
        return np.append(starts if len(starts) <= _MOST_BLOCKS else 0, len(self))

    @property
    def has_blocks(self) -> bool:
        return len(self.breaks) > 2

    @property
    def gap(self) -> float:
        return len(self) * min(_GAP, _ALL_GAPS / len(self.breaks))

    @property
    def extent(self) -> float:
        return len(self) + self.gap * (len(self.breaks) - 2)

    @cached_property
    def blocks(self) -> Array:
        """The places at which each block starts and ends."""
        ends = np.column_stack([self.breaks[:-1], self.breaks[1:]])
        return np.asarray(ends + self.gap * np.arange(len(ends))[:, None])

    def places(self, leaves: Array) -> Array:
        """Give the middle of each of these leaves."""
        ranks = self.ranks[leaves]
        return np.asarray(ranks + 0.5 + self.gap * np.searchsorted(self.breaks[1:], ranks, "right"))

    @cached_property
    def lines(self) -> Array:
        """The first rank of each line: a leaf, or a run of them within one block."""
        even = np.linspace(0, len(self), min(len(self), _MOST_LINES) + 1).round().astype(np.intp)
        return np.union1d(even, self.breaks)[:-1]

    def pixels(self, count: int) -> tuple[Array, Array]:
        """Give the first line of each of so many pixels, and flag those that show a gap."""
        places = np.linspace(0, self.extent, 2 * count + 1)  # their edges and middles, in turn
        edges = np.append(self.lines, len(self))
        ranks = np.interp(places, self.blocks.ravel(), np.repeat(self.breaks, 2)[1:-1])
        lines = np.interp(ranks, edges, np.arange(len(edges)))
        if len(self.lines) * self.extent / len(self) <= count:
            firsts = lines[1::2].astype(np.intp)
            is_gap = np.searchsorted(self.blocks.ravel(), places[1::2]) % 2 == 0
        else:
            bounds = lines[::2].round().astype(np.intp)
            firsts, is_gap = bounds[:-1], np.diff(bounds) == 0
            is_gap &= np.isin(edges[firsts], self.breaks[1:-1])
        return firsts.clip(max=len(self.lines) - 1), is_gap

    def layout(self) -> Layout:
        """Lay out the tree of as many leaves as can be told apart, each at its own place.

        They are evenly spaced, but for a few more that keep every block and every top branch.
        """
        assert self.fit
        Z, leaves = self.fit.Z, np.arange(len(self))
        if len(self) > _MOST_TIPS:
            tops = self.ranks[Z[-_TOP_MERGES:, :2].astype(np.intp)]
            even = np.linspace(0, len(self) - 1, _MOST_TIPS).astype(np.intp)
            leaves = self.order[np.union1d(even, np.append(tops, self.breaks[:-1]))]
            Z = pruned(Z, leaves)
        trees = trees_in(Z, self.fit.space.choices.reading.absent or np.inf)
        return lay_out(Z, len(leaves), None, trees, self.places(leaves))
