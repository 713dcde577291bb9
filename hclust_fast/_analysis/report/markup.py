"""Tables, lists and pictures as HTML, in which the user's text stays text."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable, Mapping
from html import escape
from typing import Any

import matplotlib
import numpy as np
import pandas as pd

from ..plots.canvas import TextFigure

MOST_ROWS, _MOST_COLUMNS = 50, 30
_DPI = 130  # of the cells of a heat map


def facts_list(facts: Mapping[str, str]) -> str:
    items = (f"<dt>{escape(key.replace('_', ' '))}<dd>{escape(facts[key])}" for key in facts)
    return f"<dl>{''.join(items)}</dl>"


def folded(title: str, names: pd.Index, count: int, is_open: bool) -> str:
    """List the first `names` of `count` under a title that opens them."""
    more = f", and {count - len(names):,} more" * (count > len(names))
    text = escape(
        ", ".join(
            f"({_text(name)})" if isinstance(name, tuple) else _text(name)
            for name in names.tolist()
        )
    )
    return f"<details{' open' * is_open}><summary>{escape(title)}</summary>{text}{more}</details>"


def table_of(table: pd.DataFrame | None, most_rows: int = MOST_ROWS) -> str:
    """Leave out a column that holds nothing, and mark the other cells that are undefined."""
    if table is None:
        return ""
    shown = table.iloc[:most_rows, :_MOST_COLUMNS]
    sizes, shown = shown.shape, shown.dropna(axis=1, how="all")
    if shown.empty:
        return ""
    names = [name or "row" for name in shown.index.names] + list(shown.columns)
    keys = shown.index if shown.index.nlevels > 1 else ((key,) for key in shown.index)
    rows = [f"<tr>{_cells('th', names)}"]
    for key, row in zip(keys, shown.itertuples(False), strict=True):
        rows.append(f"<tr>{_cells('th', key)}{_cells('td', row)}")
    text = f"<div><table>{''.join(rows)}</table></div>"
    for part, whole, what in zip(sizes, table.shape, ("rows", "columns"), strict=True):
        text += f"<p>These are {part:,} of {whole:,} {what}.</p>" if part < whole else ""
    return text


def _cells(tag: str, values: Iterable[object]) -> str:
    return "".join(f"<{tag}>{escape(_text(value))}</{tag}>" for value in values)


def _text(value: object) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(_text, value[:10])) + ", …" * (len(value) > 10) or "n/a"
    if value is None or value is pd.NA or (isinstance(value, float) and np.isnan(value)):
        return "n/a"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
    return str(value) if str(value).strip() else "(blank)"


def picture(
    draw: Callable[[TextFigure], object], size: tuple[float, float] | None, name: str
) -> str:
    """Without a `size`, `draw` chooses one and places everything itself."""
    figure, svg = TextFigure(size, layout="constrained" if size else None), io.BytesIO()
    settings: Any = {"svg.hashsalt": name}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        # The browser sets the text, so it finds fonts for scripts that matplotlib's own lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        draw(figure)
        figure.savefig(svg, format="svg", dpi=_DPI, metadata={"Date": None, "Creator": None})
    encoded = base64.b64encode(svg.getvalue()).decode()
    return f'<img alt="{name}" src="data:image/svg+xml;base64,{encoded}">'
