"""The numbers of clusters that are worth trying, and the evidence for each."""

import contextlib
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..._api.cut import cut
from ..fitted import Cut, Fit
from ..tables.table import Array
from . import scores
from .gap import References, gap_columns

_USUAL_KS = range(2, 11)
_FEW = 3
_LEAST_RATIO, _CLEAR_RATIO = 1.5, 4  # evenly spaced rows give ratios of up to 3
_MOST_DISTINCT = 30


def suggest_k(
    fit: Fit, ks: Iterable[int] | None, sample: scores.Sample, gap: References | None = None
) -> pd.DataFrame:
    """Tabulate the gap in height and two scores for each k, and the gap statistic if asked."""
    wanted = _candidate_ks(fit, None) if ks is None else list(ks)
    if gap and ks is None and fit.fewest == 1:
        wanted.insert(0, 1)
    cuts = list(cut(fit.Z, wanted).T)
    if min(wanted, default=fit.fewest) < fit.fewest:
        raise fit.stopped(f"it has no cut at k = {min(wanted)}")
    silhouettes, scored = scores.mean_silhouettes(fit.space, cuts, sample)
    with np.errstate(invalid="ignore"):
        gaps = np.diff(fit.made[:, 2], prepend=0, append=np.nan)
    harabasz = [each[0] for each in scores.centre_scores(fit.space.coordinates, cuts)]
    gaps = gaps[len(fit.space) - np.array(wanted, np.intp)]
    columns = {"height_gap": gaps, "silhouette": silhouettes, "calinski_harabasz": harabasz}
    if gap:
        columns |= gap_columns(fit, np.array(wanted, np.intp), gap)
    table = pd.DataFrame(columns, pd.Index(wanted, name="k"))
    return table if scored is None else table.assign(silhouette_sample=scored)


def best_cut(fit: Fit, min_size: int | None) -> Cut:
    """Choose the candidate with the highest silhouette, or one cluster if there is none."""
    whole, cuts = fit.cut(1, min_size=min_size), []
    with contextlib.suppress(ValueError):  # past the largest k attainable
        for k in _candidate_ks(fit, min_size):
            cuts.append(fit.cut(k, min_size=min_size))
    found = scores.mean_silhouettes(fit.space, [each.labels for each in cuts], "auto")[0]
    return whole if np.isnan(found).all() else cuts[np.nanargmax(found)]


def _candidate_ks(fit: Fit, min_size: int | None) -> list[int]:
    """With `min_size`, a gap in height stands for the number of large enough clusters at it."""
    ks = _ks_at_largest_gaps(fit.made[:, 2], len(fit.space))
    if min_size is not None:
        ks = [int((np.bincount(cut(fit.Z, k)) >= min_size).sum()) for k in ks]
    return sorted(
        k for k in {*_USUAL_KS, *ks, fit.fewest} if max(fit.fewest, 2) <= k < len(fit.space)
    )


def _ks_at_largest_gaps(heights: Array, count: int) -> list[int]:
    """Find the k of the three largest differences, and ratios, of one height to the one before.

    Differences alone would miss many tight groups, because heights grow with the clusters.
    """
    levels = np.maximum.accumulate(heights)  # an inversion opens no gap
    below, above = levels[:-1], levels[1:]
    ks = count - np.arange(1, len(heights))
    with np.errstate(all="ignore"):
        differences, ratios = above - below, above / below
    repeats = int(np.count_nonzero(levels == 0))
    distinct = count - repeats
    # The first merges of distinct rows have erratic ratios, and their cuts are mostly singletons.
    is_open = (differences > 0) & (4 * ks <= 3 * distinct)
    found = _largest(differences, is_open, ks)
    found += _largest(ratios, is_open & (ratios >= _LEAST_RATIO), ks)
    # Clusters of identical rows have a silhouette of 1 in any table of counts or categories, so
    # they are proposed only if they are few and have no clear groups of their own.
    if repeats and 1 < distinct <= _MOST_DISTINCT and not (ratios[is_open] >= _CLEAR_RATIO).any():
        found.append(distinct)
    return sorted(set(found))


def _largest(values: Array, is_open: Array, ks: Array) -> list[int]:
    places = np.flatnonzero(is_open)
    if len(places) > _FEW:
        places = places[np.argpartition(values[places], -_FEW)[-_FEW:]]
    return [int(k) for k in ks[places]]
