"""A fitted tree and a cut of it, as the plain data that evidence, plots and records work on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._api.cut import cut
from .._api.cut_dynamic import cut_dynamic
from .._inputs.methods import find_method
from .._runtime.progress import Callback
from .space import Form, Space
from .tables.table import Array, Table, plain

Link = Callable[[Space], Array]


def trees_in(Z: Array, ceiling: float = np.inf) -> int:
    """Count the clusters that the merges below a height leave."""
    return int(np.count_nonzero(np.maximum.accumulate(Z[:, 2]) >= ceiling)) + 1


class Rule(NamedTuple):
    """Where a tree is cut: at `k` clusters, at a `height`, or by shape with a `deep_split`."""

    k: int | None
    height: float | None
    min_size: int | None
    deep_split: int | None = None

    @property
    def is_dynamic(self) -> bool:
        return self.deep_split is not None

    def __str__(self) -> str:
        where = f"k = {self.k}" if self.height is None else f"height {self.height:g}"
        if self.is_dynamic:
            below = "" if self.height is None else f" up to {where}"
            where = f"dynamic heights{below}, deep_split {self.deep_split}"
        return where + (f", min_size {self.min_size}" if self.min_size else "")

    def needs_more(self, Z: Array, max_height: float | None) -> bool:
        """Say whether the cut depends on merges that a tree stopped at `max_height` lacks."""
        if max_height is None or (trees := trees_in(Z)) == 1:
            return False
        if self.k is None:
            return self.is_dynamic if self.height is None else self.height > max_height
        # With min_size the cut is the coarsest that has k clusters, which any merge may change.
        return self.k < trees or (self.min_size or 1) > 1

    def refit(self, space: Space, link: Link) -> tuple[Space, Array]:
        """Link a space, and again without its `max_height` if this cut needs more."""
        if self.needs_more(Z := link(space), space.choices.max_height):
            Z = link(space := space.unstopped())
        return space, Z

    def labels(self, space: Space, link: Link) -> Array:
        """Link a space and cut its tree."""
        return self.apply(*self.refit(space, link))

    def apply(self, space: Space, Z: Array) -> Array:
        """Cut a refitted tree, into fewer clusters if it does not have k to give."""
        if self.deep_split is not None:
            return _dynamic_labels(space, Z, self.min_size or 1, self.deep_split, self.height)
        if self.k is None:
            return cut(Z, height=self.height, min_size=self.min_size)
        for k in range(min(self.k, (len(Z) + 1) // (self.min_size or 1)), 0, -1):
            try:
                return cut(Z, k, min_size=self.min_size)
            except ValueError:
                continue
        return np.full(len(Z) + 1, -1)


def _dynamic_labels(
    space: Space, Z: Array, min_size: int, deep_split: int, height: float | None,
    progress: bool | Callback = False,
) -> Array:  # fmt: skip
    space.refuse("a dynamic cut", Form.PAIRS)
    with space.naming_rows():
        return cut_dynamic(
            Z, space.y(), space.metric, min_size, deep_split, height=height,
            workers=space.choices.workers, max_memory=space.choices.max_memory, progress=progress,
            **space.arguments,
        )  # fmt: skip


@dataclass(frozen=True, eq=False)
class Fit:
    """A tree of the rows of `whole` that `is_kept` flags. `space` holds only those rows."""

    space: Space
    Z: Array
    whole: Table
    is_kept: Array

    @property
    def dropped(self) -> pd.Index:
        return self.whole.index[~self.is_kept]

    @property
    def fewest(self) -> int:
        """The fewest clusters that a cut can have, which is 1 unless the tree was stopped."""
        return 1 if self.space.choices.max_height is None else trees_in(self.Z)

    @property
    def made(self) -> Array:
        """The rows of `Z` without those that only join the trees of a stopped forest."""
        return self.Z[: len(self.space) - self.fewest]

    @property
    def trees(self) -> int:
        """The number of clusters that no listed or finite distance joins, each drawn on its own."""
        return trees_in(self.Z, self.space.choices.reading.absent or np.inf)

    def up_to(self, height: float) -> Fit:
        """Make the forest that this `max_height` would have given, where heights never fall."""
        Z, choices = self.Z.copy(), replace(self.space.choices, max_height=height)
        Z[Z[:, 2] > height, 2] = np.inf
        return replace(self, space=self.space.refit(None, choices), Z=Z)

    def stopped(self, consequence: str) -> ValueError:
        return ValueError(
            f"the tree stopped at max_height={self.space.choices.max_height!r} with "
            f"{self.fewest:,} clusters, so {consequence}; raise max_height, or leave it out"
        )

    def cut(self, k: int | None, height: float | None = None, min_size: int | None = None) -> Cut:
        """Cut exactly as asked, or raise. `Rule.apply` is the lenient form."""
        labels = cut(self.Z, k, height=height, min_size=min_size)
        rule = Rule(k and int(k), height and float(height), min_size and int(min_size))
        if rule.needs_more(self.Z, self.space.choices.max_height):
            if rule.k and rule.k >= self.fewest:
                raise self.stopped("only a cut by height can have a min_size")
            raise self.stopped(f"it has no cut at {rule}")
        return Cut(self, rule, labels)

    def cut_dynamic(
        self, min_size: int, deep_split: int, height: float | None, progress: bool | Callback
    ) -> Cut:
        labels = _dynamic_labels(self.space, self.Z, min_size, deep_split, height, progress)
        rule = Rule(None, height and float(height), int(min_size), int(deep_split))
        if rule.needs_more(self.Z, self.space.choices.max_height):
            raise self.stopped(f"it has no cut at {rule}")
        return Cut(self, rule, labels)

    def merges(self) -> pd.DataFrame:
        Z, count = self.made, len(self.space)
        columns = dict(zip(("left", "right"), Z[:, :2].T.astype(np.intp), strict=True))
        columns |= {"height": Z[:, 2], "size": Z[:, 3].astype(np.intp)}
        with np.errstate(invalid="ignore"):
            columns["gap"] = np.diff(Z[:, 2], append=np.nan)
        if find_method(self.space.choices.method).size_power == 0.5:  # Ward's formula
            columns["ss_increase"] = Z[:, 2] ** 2 / 2
        return pd.DataFrame(columns, pd.RangeIndex(count, count + len(Z), name="node"))

    def facts(self) -> dict[str, str]:
        """Word the data and the choices for a heading."""
        whole, dropped = self.whole, self.dropped
        names = [
            f"{name}[0:{len(whole.blocks[name])}]" if name in whole.blocks else str(name)
            for name in whole.sources[:9]
        ]
        facts = {"rows": f"{len(self.space):,}"}
        if len(dropped):
            facts["dropped"] = f"{len(dropped):,} ({_some([str(plain(r)) for r in dropped[:9]])})"
        if names:
            facts["features"] = f"{len(whole.features):,} ({_some(names)})"
        return facts | self.space.choices.describe(self.whole)


@dataclass(frozen=True, eq=False)
class Cut:
    """Flat clusters. `labels` has one entry for each leaf, which is -1 below `min_size`."""

    fit: Fit
    rule: Rule
    labels: Array

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def sizes(self) -> Array:
        return np.bincount(self.labels + 1)[1:]

    def all_labels(self) -> Array:
        """Label every row of the whole table, with -1 for those that were left out."""
        labels = np.full(len(self.fit.is_kept), -1)
        labels[self.fit.is_kept] = self.labels
        return labels

    def facts(self) -> dict[str, str]:
        facts = self.fit.facts() | {"cut": str(self.rule), "clusters": f"{self.k:,}"}
        if small := np.count_nonzero(self.labels < 0):
            name = "left over" if self.rule.is_dynamic else "too small"
            facts[name] = f"{small:,} row{'s' * int(small > 1)}, labelled -1"
        return facts


def fit_tree(
    space: Space, whole: Table, is_kept: Array, rule: Rule | None = None, **options: Any
) -> Fit:
    """Link the rows, as far as `rule` needs, with the leaves in the chosen order."""

    def link(space: Space) -> Array:
        choices = space.choices
        return space.link(choices.workers, optimal_ordering=choices.optimal_ordering, **options)

    space, Z = rule.refit(space, link) if rule else (space, link(space))
    return Fit(space, Z, whole, is_kept)


def largest(labels: Array, count: int) -> tuple[Array, Array, Array]:
    """Give the labels of the largest clusters, their rows, and the rank of each row's cluster."""
    sizes = np.bincount(labels + 1)[1:]
    chosen = np.argsort(-sizes, kind="stable")[:count]
    ranks = np.full(len(sizes) + 1, -1)
    ranks[chosen] = np.arange(len(chosen))
    rows = np.flatnonzero(ranks[labels] >= 0)
    return chosen, rows, ranks[labels[rows]]


def rows_to_keep(table: Table, missing: str) -> Array:
    """Flag the rows that the rule for missing values keeps."""
    if missing == "pairwise" or table.is_complete:
        return np.ones(len(table.index), bool)
    is_missing = np.isnan(table.values)
    is_kept: Array = ~np.asarray(is_missing.any(axis=1))
    first = table.place(is_missing)[0]
    if missing == "error":
        raise ValueError(
            f"{first} is missing (rows with missing values: {np.count_nonzero(~is_kept):,}); fill "
            "it in, or pass missing='drop' or, under a metric that takes gaps, missing='pairwise'"
        )
    if not is_kept.any():
        raise ValueError(f"every row has a missing value, the first in {first}; no row is left")
    return is_kept


def _some(names: list[str]) -> str:
    return ", ".join(names[:8]) + ", ..." * (len(names) > 8)
