"""Puts the sections of the report together, and writes the file."""

import logging
import os
import tempfile
from collections.abc import Iterator, Mapping
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from ..._api.cells import grouped
from ..._runtime.progress import LOGGER, Callback, reporting
from ..clusters import medoid_rows, size_counts, summary
from ..column_tree import column_fit
from ..evidence.scores import means_by
from ..evidence.shares import feature_shares
from ..fitted import Cut, largest
from ..frames import clustered_values
from ..plots.canvas import TextFigure
from ..plots.contents import contents
from ..plots.dendrogram import DENDROGRAM_SIZE, dendrogram, ends_at_the_cut
from ..plots.heatmap import heatmap
from ..space import Form
from ..tables.table import Array
from ..tables.text import visible
from . import wording
from .checks import Checker
from .markup import MOST_ROWS, facts_list, folded, picture, table_of

Section = tuple[str, str, str]  # the heading, the explanation and the body

_MOST_MEMBERS, _UNFOLDED_UP_TO = 5000, 200  # names on the page
_MOST_FEATURES = 2000  # in the heat map, which has fewer pixels than that
_MOST_INFLUENTIAL = 10
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 58rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin: 2.2rem 0 .3rem; font-size: 1.25rem }
p { margin: .3rem 0 .7rem; color: #555 }
img { max-width: 100% }
div { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal }
th, td { padding: .2rem .8rem; border-bottom: 1px solid #ddd; text-align: right }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .1rem 1.5rem }
h1 + p { color: #222; font-size: 1.1rem } summary { font-weight: 600; cursor: pointer }
dt { font-weight: 600 } dd { margin: 0 }
"""


def write_report(
    cut: Cut, path: str | os.PathLike[str], checks: bool | None, source: str | None,
    heatmap_options: Mapping[str, Any], progress: bool | Callback,
) -> None:  # fmt: skip
    """Write the page so that it appears whole or not at all."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"the folder {target.parent} does not exist")
    refits, level = checks is None or bool(checks), logging.INFO * LOGGER.isEnabledFor(logging.INFO)
    with reporting(progress, level, "report") as tracker:
        # The pictures come first, so that a wrong option does not wait for the checks.
        sections = list(_findings(cut, heatmap_options if refits or heatmap_options else None))
        found = Checker(cut, bool(checks), tracker).run_all(refits)
    for heading, (words, table, _) in found.items():
        most = _MOST_INFLUENTIAL if heading == "Influence" else MOST_ROWS
        sections.append((heading, words, table_of(table, most)))
    if not refits:
        words = (
            "The checks of other cuts, sensitivity, stability and influence were turned off. Ask "
            "for them with checks=True, or --checks on the command line."
        )
        sections.append(("Checks", words, ""))
    sections += [_members(cut), ("Conventions", "", facts_list(wording.conventions(cut)))]
    text = _page(cut, wording.opening(cut, found), source, sections)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".report") as folder:
        draft = Path(folder) / target.name
        draft.write_text(text, "utf-8")
        draft.replace(target)


def _page(cut: Cut, opening: str, source: str | None, sections: list[Section]) -> str:
    title = f"{wording.counted(cut.k, 'cluster')} of {wording.counted(len(cut.labels), 'row')}"
    whole, form = cut.fit.whole, cut.fit.space.form.partition(",")[0]
    shape = f"{form}, with {wording.counted(len(whole.index), 'row' if whole.features else 'item')}"
    facts = {"input": shape if source is None else f"{source}: {shape}"} | cut.facts()
    facts |= {
        "missing values": wording.on_missing(cut),
        "made by": f"hclust_fast {version('hclust_fast')}",
    }
    body = "".join(
        f"<h2>{heading}</h2>\n" + f"<p>{escape(words)}</p>\n" * bool(words) + f"{content}\n"
        for heading, words, content in sections
    )
    return visible(
        '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{title}</title>\n<style>{_STYLE}</style>\n<h1>{title}</h1>\n"
        f"<p>{escape(opening)}</p>\n{facts_list(facts)}\n{body}</html>\n"
    )


def _findings(cut: Cut, heatmap_options: Mapping[str, Any] | None) -> Iterator[Section]:
    """Yield the sections that only describe the clusters."""
    fit, space = cut.fit, cut.fit.space

    def draw_tree(figure: TextFigure) -> None:
        dendrogram(fit, cut, None, figure.add_subplot())

    words = wording.on_linkage(cut)
    if ends_at_the_cut(cut):
        words += " The largest clusters are drawn, each as a tree that ends at the cut."
    elif fit.trees > 1:
        words += f" The merges leave {fit.trees:,} separate trees."
    yield "Tree", words, picture(draw_tree, DENDROGRAM_SIZE, "Dendrogram")
    words = "Labels are not a ranking."
    if space.form is Form.TABLE:
        modes = ", and the most common category" * bool(space.table.categories)
        words = f"Means in the original units{modes}. {words}"
    if cut.k > MOST_ROWS:
        yield "Sizes", "How many clusters there are of each size.", table_of(size_counts(cut))
        words = f"The largest {MOST_ROWS} of {cut.k:,} clusters. {words}"
    shown = summary(cut, MOST_ROWS)
    if space.form is Form.PAIRS:  # which have no means to tell a cluster by
        shown["medoid"] = space.table.index[medoid_rows(cut)[shown.index]]
    yield "Clusters", words, table_of(shown)
    if heatmap_options or (heatmap_options is not None and space.form in (Form.TABLE, Form.MATRIX)):
        yield _heatmap(cut, dict(heatmap_options))
    if space.choices.traits.share_power and space.form is Form.TABLE:
        words = (
            "Each feature's share of the distances, or of their squares, over all pairs of rows."
        )
        yield "Features", words, table_of(feature_shares(space))


def _heatmap(cut: Cut, options: dict[str, Any]) -> Section:
    space, words = cut.fit.space, "Rows are in the order of the tree."
    style = {
        key: options.pop(key, None) for key in ("limits", "cmap", "row_labels", "column_labels")
    }
    if len(space.table.features) > _MOST_FEATURES and not {"columns", "values"} & options.keys():
        # A tree of all of them could take far longer than that of the rows did.
        try:
            options["columns"] = column_fit(space, is_wanted=_most_telling(cut))
            words += f" The columns are the {_MOST_FEATURES:,} that differ most between clusters."
        except ValueError:  # the metric is undefined on them
            options["columns"] = False

    def draw(figure: TextFigure) -> None:
        heatmap(contents(cut, **options), figure, **style, resizes=True)

    return "Heat map", words, picture(draw, None, "Heat map")


def _most_telling(cut: Cut) -> Array:
    """Flag the features with the largest sums of squares between the clusters."""
    means = np.nan_to_num(means_by(cut.labels, clustered_values(cut.fit.space), cut.k))
    means = means / (abs(means).max(initial=0) or 1)  # safe to square
    between = cut.sizes @ np.square(means - cut.sizes @ means / max(cut.sizes.sum(), 1))
    is_telling = np.zeros(len(between), bool)
    is_telling[np.argsort(-between, kind="stable")[:_MOST_FEATURES]] = True
    return is_telling


def _members(cut: Cut) -> Section:
    index, count = cut.fit.space.table.index, len(cut.labels)
    chosen, rows, ranks = largest(cut.labels, cut.k if count <= _MOST_MEMBERS else MOST_ROWS)
    parts = np.split(rows[grouped(ranks)] if len(rows) else rows, np.cumsum(cut.sizes[chosen]))
    named = {f"Cluster {chosen[rank]}": index[parts[rank]] for rank in np.argsort(chosen)}
    named |= {"In clusters that were too small": index[cut.labels < 0], "Left out": cut.fit.dropped}
    most = _MOST_MEMBERS if count <= _MOST_MEMBERS else _MOST_MEMBERS // MOST_ROWS
    body = "\n".join(
        folded(
            f"{title}: {wording.counted(len(names), 'row')}",
            names[:most],
            len(names),
            count <= _UNFOLDED_UP_TO,
        )
        for title, names in named.items()
        if len(names)
    )
    words = "In the table's order."
    if count > _MOST_MEMBERS:
        which = "each cluster" if cut.k <= MOST_ROWS else f"the {MOST_ROWS} largest clusters"
        words = f"The first {most} of {which}, in the table's order. The labels have every row."
    return "Members", words, body
