"""One self-contained HTML page about a grouping."""

import base64
import io
import os
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .clusters import medoid_rows, size_counts, summary
from .evidence import cophenetic, scores
from .evidence.checks import EVERY_ROW_UP_TO, influence, keeps_height, sensitivity, stability
from .evidence.choice_of_k import suggest_k
from .evidence.shares import feature_shares
from .fitted import Cut
from .plots import figures as plots
from .records.record import CONVENTIONS
from .space import Form
from .tables.text import visible

_SMALL = (20_000, 400_000)  # rows and cells up to which the checks run by default
_MOST_CANDIDATES = 500
_QUICK_SAMPLE = 4000
_MOST_ROWS, _MOST_COLUMNS = 50, 30

_WORDS = {
    "Other cuts": "Evidence for each k, not a verdict. Higher is better.",
    "Sensitivity": "Agreement with these clusters under other choices, at the same {cut}: 1 is "
    "the same grouping, and 0 is chance.",
    "Stability": "Each cluster's overlap with its best match in bootstrap samples. It dissolves at "
    "0.5 or less.",
    "Influence": "{rows_tried:,} of the {count:,} rows were left out one at a time, and {found:,} "
    "of them changed the clusters.",
}
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 58rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin: 2.2rem 0 .3rem; font-size: 1.25rem }
p { margin: .3rem 0 .7rem; color: #555 }
img { width: 100% }
div { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal }
th, td { padding: .2rem .8rem; border-bottom: 1px solid #ddd; text-align: right }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .1rem 1.5rem }
dt { font-weight: 600 } dd { margin: 0 }
"""


def write_report(cut: Cut, path: str | os.PathLike[str], checks: bool | None) -> None:
    """Write the page so that it appears whole or not at all."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"the folder {target.parent} does not exist")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".report") as folder:
        draft = Path(folder) / target.name
        draft.write_text(page(cut, checks), "utf-8")
        draft.replace(target)


def page(cut: Cut, checks: bool | None) -> str:
    space, table = cut.fit.space, cut.fit.space.table
    if checks is None:
        cells = (space.distances if space.form is Form.PAIRS else table.values).size
        checks = len(table.index) <= _SMALL[0] and cells <= _SMALL[1]
    title = f"{cut.k:,} cluster{'s' * (cut.k != 1)} of {len(table.index):,} rows"
    sections = "".join(
        f"<h2>{heading}</h2>\n<p>{escape(words)}</p>\n{body}\n"
        for part in (_findings(cut, checks), _checks(cut, checks))
        for heading, words, body in part
    )
    return visible(
        '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{title}</title>\n<style>{_STYLE}</style>\n<h1>{title}</h1>\n"
        f"{_list(cut.facts())}\n{sections}<h2>Conventions</h2>\n{_list(CONVENTIONS)}\n</html>\n"
    )


def _findings(cut: Cut, checks: bool) -> Iterator[tuple[str, str, str]]:
    """Yield the heading, the explanation and the body of each section that needs no refit."""
    fit, space = cut.fit, cut.fit.space

    def draw_tree(figure: Figure) -> None:
        plots.dendrogram(fit, cut, None, figure.add_subplot())

    picture = _picture(draw_tree, plots.DENDROGRAM_SIZE, "Dendrogram")
    words = "Each join is drawn at the distance of the two clusters that it merges."
    if plots.ends_at_the_cut(cut):
        words += " The largest clusters are drawn, each as a tree that ends at the cut."
    elif fit.trees > 1:
        words += f" The merges leave {fit.trees:,} separate trees."
    yield "Tree", words, picture
    words = "Means in the original units, and the most common category. Labels are not a ranking."
    if space.form is not Form.TABLE:
        words = "Labels are not a ranking."
    if cut.k > _MOST_ROWS:
        yield "Sizes", "How many clusters there are of each size.", _table(size_counts(cut))
        words = f"The largest {_MOST_ROWS} of {cut.k:,} clusters. {words}"
    shown = summary(cut, _MOST_ROWS)
    if space.form is Form.PAIRS:  # which have no means to tell a cluster by
        shown["medoid"] = space.table.index[medoid_rows(cut)[shown.index]]
    yield "Clusters", words, _table(shown)
    if checks and space.form is Form.TABLE and set(space.table.kinds) - {"nominal"}:
        picture = _picture(partial(plots.heatmap, fit, cut), plots.HEATMAP_SIZE, "Heatmap")
        yield "Heatmap", "Rows in the order of the tree; similar features side by side.", picture
    if space.choices.traits.share_power and space.form is Form.TABLE:
        words = (
            "Each feature's share of the distances, or of their squares, over all pairs of rows."
        )
        yield "Features", words, _table(feature_shares(space))

    if space.form is Form.PAIRS:
        yield "Scores", f"No score can be had from {space.form}.", ""
        return
    found = scores.score_table(cut, "auto")
    words = "Lower is better for Davies-Bouldin, and higher for the rest."
    if "silhouette_sample" in found:
        rows = f"{found.pop('silhouette_sample'):,.0f} rows"
        words += f" The silhouette is of a sample of {rows}, each scored against all rows."
    has_finite_distances = space.distances is None or np.isfinite(space.distances).all()
    if has_finite_distances and np.isfinite(fit.Z[:, 2]).all():
        sample = scores.SAMPLE if checks else _QUICK_SAMPLE
        correlation = cophenetic.correlation(space, fit.Z, sample)
        found["cophenetic_correlation"] = correlation
        if isinstance(correlation, scores.Estimate):
            words += f" The cophenetic correlation is of a sample of {correlation.sample:,} rows."
    elif fit.trees > 1:
        words += " Separate trees have no cophenetic correlation."
    yield "Scores", words, _table(found.to_frame("value"))


def _checks(cut: Cut, checks: bool) -> Iterator[tuple[str, str, str]]:
    """Yield the sections that refit, or one that says how to ask for them."""
    if not checks:
        words = (
            "The heatmap, other cuts, sensitivity, stability and influence were left out to save "
            "time. Ask for them with checks=True, or --checks on the command line."
        )
        yield "Checks", words, ""
        return
    count = len(cut.labels)
    candidates = min(count, _MOST_CANDIDATES) if count <= EVERY_ROW_UP_TO else None
    calls: dict[str, Callable[[], pd.DataFrame]] = {
        "Other cuts": lambda: suggest_k(cut.fit, None, "auto"),
        "Sensitivity": lambda: sensitivity(cut, scores.SAMPLE),
        "Stability": lambda: stability(cut, None, 0),
        "Influence": lambda: influence(cut, candidates),
    }
    if cut.fit.space.form is Form.PAIRS:
        del calls["Other cuts"]
    facts = {"count": count, "cut": "height" if keeps_height(cut) else "k"}
    for heading, check in calls.items():
        try:
            table = check()
        except ValueError as error:  # a metric can be undefined on part of the rows
            yield heading, f"This check could not be made: {error}.", ""
        else:
            words = _WORDS[heading].format(found=len(table), **facts, **table.attrs)
            yield heading, words, _table(table, 10 if heading == "Influence" else _MOST_ROWS)


def _list(facts: dict[str, str]) -> str:
    items = (f"<dt>{escape(key.replace('_', ' '))}<dd>{escape(facts[key])}" for key in facts)
    return f"<dl>{''.join(items)}</dl>"


def _table(table: pd.DataFrame, most_rows: int = _MOST_ROWS) -> str:
    shown = table.iloc[:most_rows, :_MOST_COLUMNS]
    if shown.empty:
        return ""
    names = [name or "" for name in shown.index.names] + list(shown.columns)
    keys = shown.index if shown.index.nlevels > 1 else ((key,) for key in shown.index)
    rows = [f"<tr>{_cells('th', names)}"]
    for key, row in zip(keys, shown.itertuples(False), strict=True):
        rows.append(f"<tr>{_cells('th', key)}{_cells('td', row)}")
    text = f"<div><table>{''.join(rows)}</table></div>"
    for part, whole, what in zip(shown.shape, table.shape, ("rows", "columns"), strict=True):
        text += f"<p>These are {part:,} of {whole:,} {what}.</p>" if part < whole else ""
    return text


def _cells(tag: str, values: Iterable[object]) -> str:
    return "".join(f"<{tag}>{escape(_text(value))}</{tag}>" for value in values)


def _text(value: object) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(_text, value[:10])) + ", …" * (len(value) > 10)
    if value is None or (isinstance(value, float) and np.isnan(value)):
        return ""
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
    return str(value)


def _picture(draw: Callable[[Figure], object], size: tuple[float, float], name: str) -> str:
    figure, svg = Figure(size, layout="constrained"), io.BytesIO()
    # The browser sets the text, so it finds fonts for scripts that matplotlib's own lacks.
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": name}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        draw(figure)
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    encoded = base64.b64encode(svg.getvalue()).decode()
    return f'<img alt="{name}" src="data:image/svg+xml;base64,{encoded}">'
