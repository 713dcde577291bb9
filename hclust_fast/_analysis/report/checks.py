"""Runs the checks of a report, in full or at the size that their share of the work allows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._runtime.progress import Progress
from ..evidence import checks, cophenetic, scores
from ..evidence.choice_of_k import suggest_k
from ..fitted import Cut, Fit
from ..space import Form, Space
from .work import Work

# Shares of the budget
_SCORES, _COPHENETIC, _OTHER_CUTS = 0.06, 0.04, 0.1
_SENSITIVITY, _STABILITY, _INFLUENCE = 0.2, 0.3, 0.3
_CUTS_TRIED, _ALTERNATIVES = 12, 10
_LEAST_RESAMPLES, _MOST_RESAMPLES = 20, 100
_LEAST_CANDIDATES, _MOST_CANDIDATES = 5, 500
_LEAST_SAMPLE = 200  # rows that are scored, however much they cost
_LEAST_REFITTED = 100  # rows; a smaller sample would say little
_OVERRUN = 1.5  # times the rows that a sample should have, where each cluster needs a few


class Check(NamedTuple):
    """A section's words, and its table unless the check was not made."""

    words: str
    table: pd.DataFrame | None = None
    sample: int | None = None  # rows, if it was not made on all


_LEFT_OUT = Check(
    "This check was left out, as it would take much longer than the clustering did. Ask for it "
    "with checks=True, or --checks on the command line."
)


@dataclass(frozen=True)
class Checker:
    cut: Cut
    is_thorough: bool
    progress: Progress | None

    @property
    def _space(self) -> Space:
        return self.cut.fit.space

    @cached_property
    def _work(self) -> Work:
        return Work(self._space)

    def run_all(self, refits: bool) -> dict[str, Check]:
        """Give the checks by their headings. Without `refits`, only the scores."""
        steps: list[tuple[str, Callable[[], Check], float]] = [("Scores", self._scores, 0.1)]
        if refits:
            if self._space.form is not Form.PAIRS:
                steps.append(("Other cuts", self._other_cuts, 0.2))
            steps.append(("Sensitivity", self._sensitivity, 0.35))
            steps += [("Stability", self._stability, 0.6), ("Influence", self._influence, 0.85)]
        found = {}
        for heading, check, done in steps:
            if self.progress:
                self.progress.stage(done, heading.lower())
            try:
                found[heading] = check()
            except ValueError as error:  # a metric can be undefined on part of the rows
                found[heading] = Check(f"This check could not be made: {error}.")
            if self.progress:
                self.progress(1)
        return found

    def _scored(self, share: float, cuts: int) -> scores.Sample:
        rows = max(self._work.scored_rows(share, cuts), _LEAST_SAMPLE)
        if self.is_thorough or rows >= min(len(self._space), scores.SAMPLE):
            return "auto"
        return rows

    def _scores(self) -> Check:
        fit, space = self.cut.fit, self._space
        if space.form is Form.PAIRS:
            return Check(f"No score can be had from {space.form}.")
        found = scores.score_table(self.cut, self._scored(_SCORES, 1))
        words = "Higher is better, and the silhouette is at most 1."
        if not np.isnan(found["davies_bouldin"]):
            words += " For Davies-Bouldin, lower is better."
        if sample := int(found.pop("silhouette_sample")) if "silhouette_sample" in found else None:
            words += _on_silhouettes(sample)
        has_finite_distances = space.distances is None or np.isfinite(space.distances).all()
        if has_finite_distances and np.isfinite(fit.Z[:, 2]).all():
            rows = min(max(self._work.paired_rows(_COPHENETIC), _LEAST_SAMPLE), scores.SAMPLE)
            value = cophenetic.correlation(
                space, fit.Z, scores.SAMPLE if self.is_thorough else rows
            )
            found["cophenetic_correlation"] = value
            words += " The cophenetic correlation says how well the heights keep the distances"
            words += (
                f", on a sample of {value.sample:,} rows."
                if isinstance(value, scores.Estimate)
                else "."
            )
        elif fit.trees > 1:
            words += " Separate trees have no cophenetic correlation."
        if found.isna().all():
            return Check("No score is defined for these clusters.")
        return Check(words, found.dropna().rename_axis("score").to_frame("value"), sample)

    def _other_cuts(self) -> Check:
        table = suggest_k(self.cut.fit, None, self._scored(_OTHER_CUTS, _CUTS_TRIED))
        words = "Evidence for each k, not a verdict. Higher is better."
        if table.empty:
            return Check("There are too few rows for another cut.")
        if "silhouette_sample" in table:
            words += _on_silhouettes(table.pop("silhouette_sample").iloc[0])
        return Check(words, table)

    def _affordable(self, share: float, refits: int, *, of_any_linkage: bool = False) -> Cut | None:
        """Give the cut of as many rows as can be refitted so often, or None if too few can.

        A sample would thin the links of a cut that is kept at its height, so that takes all rows.
        """
        cut, space, count = self.cut, self._space, len(self._space)
        most = self._work.rows_for(share, refits, of_any_linkage=of_any_linkage)
        if self.is_thorough or most >= count:
            return cut
        if most < _LEAST_REFITTED or checks.keeps_height(cut) or space.form is Form.PAIRS:
            return None
        min_size = cut.rule.min_size and max(cut.rule.min_size * most // count, 2)
        rows = scores.sample_of_clusters(cut.labels, most, min_size)
        if (count if rows is None else len(rows)) > _OVERRUN * most:
            return None
        if rows is None:
            return cut
        rule = checks.rule_for_refits(cut)._replace(min_size=min_size)
        part, Z = rule.refit(
            space.refit(rows).unstopped(), partial(Space.link, workers=space.choices.workers)
        )
        return Cut(Fit(part, Z, part.table, np.ones(len(rows), bool)), rule, cut.labels[rows])

    def _sensitivity(self) -> Check:
        if not (part := self._affordable(_SENSITIVITY, _ALTERNATIVES, of_any_linkage=True)):
            return _LEFT_OUT
        same = "height" if checks.keeps_height(self.cut) else "k"
        same = "deep_split" if self.cut.rule.is_dynamic else same
        words = (
            f"Agreement with these clusters under other choices, at the same {same}: 1 is the same "
            "grouping, and 0 is chance."
        )
        if sample := None if part is self.cut else len(part.labels):
            part = replace(part, labels=part.rule.apply(part.fit.space, part.fit.Z))
            words += f" Both sides were fitted to a sample of {sample:,} rows."
        table = checks.sensitivity(part, scores.SAMPLE if self.is_thorough else None, self.progress)
        if "is_sample" in table:
            words += f" Linkages were compared on a sample of {table['rows'].min():,.0f} rows."
        return Check(words, table.drop(columns=["rows", "is_sample"], errors="ignore"), sample)

    def _stability(self) -> Check:
        # A bootstrap sample holds 63% of the rows, and so costs no more than that share of a fit.
        if not (part := self._affordable(_STABILITY, int(0.63 * _LEAST_RESAMPLES))):
            return _LEFT_OUT
        paid = self._work.refits(_STABILITY, int(0.63 * len(part.labels)))
        resamples = None if self.is_thorough else min(max(paid, _LEAST_RESAMPLES), _MOST_RESAMPLES)
        table = checks.stability(part, resamples, 0, self.progress).assign(size=self.cut.sizes)
        words = (
            "Each cluster's overlap with its best match in bootstrap samples, from 0 to 1. It "
            "dissolves at 0.5 or less."
        )
        if sample := None if part is self.cut else len(part.labels):
            words += f" They were drawn from a sample of {sample:,} rows, which is a harder test."
        return Check(words, table, sample)

    def _influence(self) -> Check:
        count = len(self._space)
        candidates: int | None = min(self._work.refits(_INFLUENCE, count), count, _MOST_CANDIDATES)
        if self.is_thorough:
            candidates = min(count, _MOST_CANDIDATES) if count <= checks.EVERY_ROW_UP_TO else None
        if candidates is not None and candidates < min(_LEAST_CANDIDATES, count):
            return _LEFT_OUT
        table = checks.influence(self.cut, candidates, self.progress)
        words = (
            f"{table.attrs['rows_tried']:,} of the {count:,} rows were left out one at a time, and "
            f"{len(table):,} of them changed the clusters."
        )
        if table.attrs["rows_tried"] < count:
            words += " Half were those that stay alone longest, and half were drawn at random."
        return Check(words, table.drop(columns="rows_tried", errors="ignore"))


def _on_silhouettes(rows: int) -> str:
    return f" The silhouette is of a sample of {rows:,} rows, each scored against all rows."
