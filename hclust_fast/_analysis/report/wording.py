"""The report's plain sentences: what was found, how firmly, and by what means."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from ..._inputs.methods import find_method
from ..fitted import Cut
from ..records.record import CONVENTIONS
from ..space import Form
from .checks import Check

# Kaufman and Rousseeuw's reading of a mean silhouette, and Hennig's of a mean Jaccard overlap.
_SEPARATION = (
    (0.7, "are very well separated"), (0.5, "are reasonably well separated"),
    (0.25, "are weakly separated"), (-np.inf, "overlap, and may only divide a continuum"),
)  # fmt: skip
_STABLE, _SAME_GROUPING = 0.75, 0.8
_CLEARLY_BETTER = 0.02  # twice the standard error of a sampled silhouette
_LISTED = 8
_JOINS = {
    "single": "the distance of their two nearest members",
    "complete": "the distance of their two farthest members",
    "average": "the mean distance between their members",
    "weighted": "the mean of the distances from the two parts of one to the other",
    "centroid": "the distance of their means",
    "median": "the distance of their centres, each midway between those of its two parts",
    "member_median": "the distance of their members' medians",
    "flexible": "(1 - beta) / 2 times the distance from each part of one to the other, plus beta "
    "times the distance of those parts",
    "ward.D": "what Ward's formula gives on the distances as they are, not on their squares",
    "ward.D2": "what Ward's formula gives on the squares of the distances",
    "ward": CONVENTIONS["ward_height"],
}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _listed(items: Iterable[object]) -> str:
    texts = [str(item) for item in items]
    if len(texts) > _LISTED:
        texts[_LISTED:] = [f"{len(texts) - _LISTED:,} more"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def opening(cut: Cut, checks: Mapping[str, Check]) -> str:
    return " ".join([*_found(cut), *(_firmness(cut, checks) if cut.k > 1 else ())])


def _found(cut: Cut) -> Iterator[str]:
    sizes, rows = cut.sizes.tolist(), counted(len(cut.labels), "row")
    words = f"Cut at {cut.rule}, the tree of {rows} gives {counted(cut.k, 'cluster')}"
    if 1 < cut.k <= _LISTED:
        words += f", of {_listed(f'{size:,}' for size in sizes)} rows"
    elif cut.k > 1:
        words += f", of {min(sizes):,} to {max(sizes):,} rows"
    yield f"{words}."
    if small := int(np.count_nonzero(cut.labels < 0)):
        if cut.rule.is_dynamic:
            yield f"It leaves {counted(small, 'row')} in no cluster."
        else:
            yield f"Clusters that were too small hold {counted(small, 'row')}."
    if dropped := len(cut.fit.dropped):
        yield f"Another {counted(dropped, 'row')} had to be left out."
    if cut.k > 1 and max(sizes) > 0.9 * len(cut.labels):
        yield "One cluster holds nearly every row, so the cut mostly sets outliers apart."


def _firmness(cut: Cut, checks: Mapping[str, Check]) -> Iterator[str]:
    tables = {name: check.table for name, check in checks.items() if check.table is not None}
    if "Scores" in tables and "silhouette" in tables["Scores"].index:
        width = tables["Scores"].loc["silhouette", "value"]
        verdict = next(words for least, words in _SEPARATION if width > least)
        yield f"The clusters {verdict} (mean silhouette {width:z.2f})."
        if "Other cuts" in tables and (others := tables["Other cuts"]["silhouette"]).notna().any():
            k = others.idxmax()
            if k != cut.k and others[k] > width + _CLEARLY_BETTER:
                yield f"A cut into {k:,} separates better ({others[k]:z.2f})."
    if "Stability" in tables and len(overlaps := tables["Stability"]["jaccard"].dropna()):
        weak = overlaps.index[overlaps < _STABLE].tolist()
        words = "When the rows are resampled" + _on_sample(checks["Stability"])
        if not weak:
            yield f"{words}, every cluster comes back (mean overlap {overlaps.min():.2f} or more)."
        elif len(weak) == len(overlaps):
            yield f"{words}, no cluster comes back reliably (mean overlap below {_STABLE})."
        else:
            which = f"cluster{'s' * (len(weak) > 1)} {_listed(weak)}"
            yield (
                f"{words}, {len(overlaps) - len(weak):,} of the {len(overlaps):,} can be found "
                f"again reliably, but not {which} (mean overlap below {_STABLE})."
            )
    else:
        yield "Whether they come back in other samples of the rows was not checked."
    if "Sensitivity" in tables and len(
        agreement := tables["Sensitivity"]["adjusted_rand"].dropna()
    ):
        yield (
            f"Of {counted(len(agreement), 'other choice')} of scaling, linkage or row order, "
            f"{(agreement >= _SAME_GROUPING).sum()} gave much the same grouping (adjusted Rand "
            f"{_SAME_GROUPING} or more)."
        )


def _on_sample(check: Check) -> str:
    return f" from a sample of {check.sample:,}" if check.sample else ""


def on_missing(cut: Cut) -> str:
    """Say how many values are missing, where, and what was done about them."""
    whole, space = cut.fit.whole, cut.fit.space
    if space.form is Form.PAIRS:
        return "only the pairs that are not listed"
    if whole.is_complete or not (is_missing := np.isnan(whole.values)).any():
        return "none"
    counts, rows = is_missing.sum(axis=0), counted(int(is_missing.any(axis=1).sum()), "row")
    worst = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    where = _listed(f"{counts[place]:,} in {whole.features[place]}" for place in worst)
    fate = "two rows were compared on the features that both have"
    fate = "such rows were left out" if space.choices.missing == "drop" else fate
    return f"{counts.sum():,} in {rows} ({where}); {fate}"


def on_linkage(cut: Cut) -> str:
    method = find_method(cut.fit.space.choices.method).name
    height = _JOINS.get(method, "the distance that the linkage gives them")
    return (
        f"The two nearest clusters were joined again and again. Under {method} linkage, the height "
        f"at which two join is {height}."
    )


def conventions(cut: Cut) -> dict[str, str]:
    """Give those of the record that bear on this analysis."""
    choices = cut.fit.space.choices
    applies = {
        "standard_deviation": "zscore" in (*choices.scales, choices.row_scale),
        "robust_scale": "robust" in choices.scales,
        "order_of_steps": cut.fit.space.form is Form.TABLE,
        "labels": True,
    }
    return {name: CONVENTIONS[name] for name in applies if applies[name]}
