"""Refits that ask whether a grouping survives other choices and other rows."""

import numbers
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..._inputs.methods import METHODS, find_method
from ..._runtime.progress import Callback, reporting
from ..choices import Choices
from ..fitted import Cut, Fit, Link, Rule
from ..space import Form, Space
from ..tables.table import Array
from . import scores
from .side_by_side import Options, map_refits

EVERY_ROW_UP_TO = 3000
_DISSOLVED = 0.5  # Jaccard overlap


@contextmanager
def tracking(progress: bool | Callback, name: str) -> Iterator[Callback | None]:
    """Turn the user's `progress` into what one check reports to."""
    with reporting(progress, name=name) as tracker:
        if tracker:
            tracker.stage(1)
        yield tracker


def _refits[Item, Result](
    space: Space,
    task: Callable[[Item, Link], Result],
    items: Sequence[Item],
    progress: Callback | None = None,
) -> list[Result]:
    """Call `task(item, link)` for each item, side by side if the refits are small."""

    def run(index: int, options: Options) -> Result:
        return task(items[index], partial(Space.link, **options))

    return map_refits(space, run, len(items), progress)


def keeps_height(cut: Cut) -> bool:
    """Say whether refits are cut at the same height, as a forest's are, and not at the same k."""
    return cut.rule.height is not None and (cut.fit.fewest > 1 or cut.fit.space.form is Form.PAIRS)


def rule_for_refits(cut: Cut) -> Rule:
    """Restate the cut by its number of clusters, since other trees have other heights.

    A dynamic cut finds its own height, and its own number, in each tree.
    """
    if keeps_height(cut):
        return cut.rule
    return cut.rule._replace(k=None if cut.rule.is_dynamic else cut.k, height=None)


def check_count(count: Any, name: str) -> int:
    if isinstance(count, bool) or not isinstance(count, numbers.Integral) or count < 1:
        raise ValueError(f"{name} must be a whole number of 1 or more, not {count!r}")
    return int(count)


def _alternatives(space: Space, keeps_units: bool) -> Iterator[tuple[str, str, Choices]]:
    """Yield what is changed, what it is changed to, and the choices that result."""
    choices = space.choices
    if choices.scales and not choices.traits.is_mixed and not keeps_units:
        for how in ("none", "zscore", "range", "robust"):
            other = replace(choices, scales=[how] * len(choices.scales))
            if other.scales != choices.scales and not space.scaling_fault(other):
                yield "scale", how, other
    own = find_method(choices.method)
    tries_centres = choices.traits.tries_centres or own.needs_euclidean
    for method in METHODS:
        if keeps_units and method.size_power != own.size_power:
            continue
        if space.form is Form.PAIRS and not method.pools_distances:
            continue
        is_same = method.formula == own.formula and not own.has_median_centres
        if method.is_common and not is_same and (tries_centres or not method.needs_euclidean):
            yield "method", method.name, replace(choices, method=method.name, method_args={})
    yield "order", "shuffled", choices


def sensitivity(cut: Cut, sample: int | None, progress: Callback | None) -> pd.DataFrame:
    """Refit with one choice changed at a time, and compare each result with the cut."""
    space, rule = cut.fit.space, rule_for_refits(cut)
    rows = scores.sample_of_clusters(cut.labels, sample, rule.min_size)
    if space.form is Form.PAIRS:  # on which no linkage is slow, and a sample would lose the links
        rows = None
    # Another linkage may take far longer than this one. On a sample, both are fitted to it.
    on_sample = cut.labels
    if rows is not None:
        on_sample = rule.labels(
            space.refit(rows), partial(Space.link, workers=space.choices.workers)
        )

    def compare(alternative: tuple[str, str, Choices], link: Link) -> dict[str, Any]:
        change, value, choices = alternative
        order, expected = (rows, on_sample) if change == "method" else (None, cut.labels)
        if change == "order":
            order = np.random.default_rng(0).permutation(len(space))
            expected = expected[order]
        found: dict[str, Any] = {"change": change, "to": value}
        try:
            labels = rule.labels(space.refit(order, choices), link)
        except ValueError as error:  # a scaling can make a row all zeros, for one
            return found | {"adjusted_rand": np.nan, "sizes": (), "error": str(error)}
        sizes = tuple(np.sort(np.bincount(labels + 1)[1:])[::-1].tolist())
        found |= {"adjusted_rand": scores.adjusted_rand(expected, labels), "sizes": sizes}
        if rows is not None:
            found |= {"rows": len(labels), "is_sample": change == "method"}
        return found

    results = _refits(space, compare, list(_alternatives(space, keeps_height(cut))), progress)
    return pd.DataFrame(results).set_index(["change", "to"])


def stability(
    cut: Cut, resamples: int | None, seed: int, progress: Callback | None
) -> pd.DataFrame:
    """Measure the cluster-wise bootstrap stability of Hennig (2007)."""
    space, rule, count = cut.fit.space, rule_for_refits(cut), len(cut.labels)
    if resamples is None:
        resamples = min(max(2_000_000 // count, 20), 100)
    seeds = np.random.SeedSequence(seed).spawn(check_count(resamples, "resamples"))

    def overlap(seed: np.random.SeedSequence, link: Link) -> Array:
        # A row that is drawn again counts once, or its copies would be a tight cluster.
        rows = np.flatnonzero(np.bincount(np.random.default_rng(seed).integers(count, size=count)))
        try:
            labels = _for_share(rule, len(rows) / count).labels(space.refit(rows), link)
        except ValueError:  # the metric is undefined on this sample, which then does not count
            return np.full(cut.k, np.nan)
        return scores.best_jaccard(cut.labels[rows], labels, cut.k)

    found = pd.DataFrame(np.array(_refits(space, overlap, seeds, progress)))
    columns = {"size": cut.sizes, "jaccard": found.mean()}
    columns |= {"lowest": found.min(), "dissolved": (found <= _DISSOLVED).sum() / found.count()}
    return pd.DataFrame({**columns, "resamples": found.count()}).rename_axis("cluster")


def _for_share(rule: Rule, share: float) -> Rule:
    """Restate `min_size` for a share of the rows, so that no cluster is lost only by shrinking.

    At a fixed height it moves no row to another cluster, and so is left out.
    """
    if not rule.min_size or (rule.k is None and not rule.is_dynamic):
        return rule._replace(min_size=None)
    return rule._replace(min_size=max(int(rule.min_size * share), min(rule.min_size, 2)))


def influence(cut: Cut, candidates: int | None, progress: Callback | None) -> pd.DataFrame:
    """Refit without one row at a time, and list the rows whose removal moves others."""
    space, count = cut.fit.space, len(cut.labels)
    if candidates is None:
        candidates = count if count <= EVERY_ROW_UP_TO else min(max(1_000_000 // count, 12), 200)
    rows = _candidates(cut.fit, check_count(candidates, "candidates")) if count > 1 else []

    def effect(row: int, link: Link) -> tuple[float, int]:
        others = np.delete(np.arange(count), row)
        before, after = cut.labels[others], cut.rule.labels(space.refit(others), link)
        moved = np.count_nonzero(scores.renamed_like(before, after) != before)
        return scores.adjusted_rand(before, after), int(moved)

    effects = _refits(space, effect, rows, progress)
    table = pd.DataFrame(effects, space.table.index[rows], ["adjusted_rand", "moved"])
    table.insert(0, "cluster", cut.labels[rows])
    table = table.assign(rows_tried=len(rows)) if len(rows) < count else table
    table.attrs["rows_tried"] = len(rows)
    return table[table["moved"] > 0].sort_values("adjusted_rand", kind="stable")


def _candidates(fit: Fit, wanted: int) -> list[int]:
    """Choose rows: half are those that stay alone longest, and the rest are random.

    A row that never merges is no loner, since leaving it out of a forest moves no other.
    """
    Z, count = fit.made, len(fit.space)
    if wanted >= count:
        return list(range(count))
    children = Z[::-1, :2].ravel()
    loners = children[children < count][: wanted // 2].astype(np.intp).tolist()
    drawn = np.random.default_rng(0).choice(count, wanted, replace=False).tolist()
    return list(dict.fromkeys(loners + drawn))[:wanted]
