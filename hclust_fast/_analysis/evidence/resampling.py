"""The trees of a table whose features are drawn with replacement."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import numpy as np

from ..._api.linkage import link_each, linkage
from ..._core.formulas.metrics import Term
from ..._core.tools.resampled_sums import resampled_sums
from ..._distances.metrics.registry import parameters_of
from ..._inputs.methods import find_method
from ..._inputs.sparse import stored_numbers
from ..._runtime.progress import Callback
from ..space import Form, Space
from ..tables.table import Array
from .side_by_side import Options, memory_left

_MOST_RESAMPLES, _MOST_CELLS = 100, 1 << 21  # of a batch
_LONGEST_STEP, _LEAST_PAIRS = 1 << 29, 64  # terms, and pairs, between two chances for Ctrl-C
_SUMS_PAY_FROM = 8  # resamples that share their terms
_TINY = 1 << 18  # terms of one tree
_CONSTANT = 1e-11  # a variance below this share of the mean square is rounding
_BY_FEATURE = ("w", "V", "kinds")  # the metrics' arguments that have an entry for each


class Resampler:
    """Links batches of resamples, each of which says how often it holds each feature.

    Where the distance follows from sums over the features, a batch shares their terms. Otherwise
    each resample is a table of its own.
    """

    def __init__(self, space: Space) -> None:
        space.refuse("support", Form.MATRIX, Form.PAIRS, Form.PACKED)
        self.space, traits = space, space.choices.traits
        self.features = space.points.shape[1]
        if self.features < 3:
            raise ValueError(f"support needs 3 features or more to resample, not {self.features}")
        if "VI" in parameters_of(traits.prepare):
            raise ValueError(f"support draws features twice, for which {traits.name} is undefined")
        self._has_gaps = not space.table.is_complete and bool(np.isnan(space.points).any())
        pairs = max(len(space) * (len(space) - 1) // 2, 1)
        cells = max(pairs * (4 if self._has_gaps else 1), self.features)
        self.batch = max(min(_MOST_RESAMPLES, _MOST_CELLS // cells), 1)
        self.is_tiny = pairs * self.features < _TINY
        room = memory_left(space, 0, "support") or math.inf
        self._shares_terms = (
            self._follows_from_sums()
            and self.batch >= (2 if self._has_gaps else _SUMS_PAY_FROM)
            and room > 96 * (self.batch * cells + space.points.size) + (2 << 20)
        )
        copy = 0 if self._shares_terms else 3 * stored_numbers(space.points).nbytes
        self._max_memory = memory_left(space, copy, "a resample of the features")

    def _follows_from_sums(self) -> bool:
        space, traits = self.space, self.space.choices.traits
        if space.form is not Form.TABLE or find_method(space.choices.method).has_median_centres:
            return False
        if traits.is_mixed or not traits.share_power or space.arguments.keys() - {"missing"}:
            return False
        return traits.centres_rows or not self._has_gaps

    def trees(self, counts: Array, options: Options) -> Iterator[Array]:
        """Yield the tree of each resample on which the metric is defined."""
        space, choices = self.space, self.space.choices
        if self._shares_terms:
            distances = self._distances(counts, options.get("progress"))
            defined = distances[~np.isnan(distances).any(axis=1)]
            yield from link_each(defined, choices.method, choices.method_args)
            return
        arguments = {"max_memory": self._max_memory, **choices.method_args}
        arguments |= space.arguments | options
        by_feature = {
            key: np.asarray(arguments[key]) for key in _BY_FEATURE if arguments.get(key) is not None
        }
        for each in counts:
            drawn = np.repeat(np.arange(self.features), each)
            arguments |= {key: values[drawn].tolist() for key, values in by_feature.items()}
            with suppress(ValueError):  # a row can be constant on the features that were drawn
                yield linkage(space.points[:, drawn], choices.method, space.metric, **arguments)

    @cached_property
    def _pairs(self) -> Array:
        return np.array(np.triu_indices(len(self.space), 1))

    @cached_property
    def _columns(self) -> Array:
        """A row for each feature, safe to square. For angles: x, x^2, whether x is known, 1."""
        x, traits = np.array(self.space.points.T, np.float64, order="C"), self.space.choices.traits
        largest = np.nanmax(abs(x), axis=0 if traits.normalises_rows else None)
        x = np.ldexp(x, -np.frexp(largest)[1])
        if not traits.normalises_rows:
            return np.asarray(x)
        if traits.centres_rows:
            x -= np.nanmean(x, axis=0)
        is_known, x = ~np.isnan(x), np.nan_to_num(x)
        return np.hstack([x, x * x, is_known, np.ones((len(x), 1))])

    def _distances(self, counts: Array, progress: Callback | None) -> Array:
        """Give each resample's condensed distances, up to a factor. NaN is an undefined one."""
        traits, count = self.space.choices.traits, len(self.space)
        if not traits.normalises_rows:
            term = Term.DIFFERENCE if traits.share_power == 1 else Term.SQUARED_DIFFERENCE
            sums = self._sums(term, counts, progress)
            return sums if traits.is_squared or term == Term.DIFFERENCE else np.sqrt(sums, out=sums)

        i, j = self._pairs
        sums = self._sums(Term.PRODUCT, counts, progress)
        whole = self._totals(slice(None), counts).reshape(len(counts), 3, count)
        if self._has_gaps:  # each row's sums then depend on the features that the other lacks
            own: Array = np.empty((3, len(counts), count, count))
            for other, is_known in enumerate(self._columns[:, 2 * count : -1].T):
                lost = self._totals(np.flatnonzero(is_known == 0), counts).reshape(whole.shape)
                own[:, :, other] = (whole - lost).swapaxes(0, 1)
            squares, i, j = whole[:, 1, None], j * count + i, i * count + j
        else:
            own, squares = whole.swapaxes(0, 1), whole[:, 1]
        with np.errstate(all="ignore"):
            shifts = own[0] / np.sqrt(own[2]) * traits.centres_rows  # the mean x sqrt(size)
            left = own[1] - shifts * shifts
            left[left <= _CONSTANT * squares] = np.nan
        shifts, lengths = (each.reshape(len(counts), -1) for each in (shifts, np.sqrt(left)))
        sums -= shifts.take(i, axis=1) * shifts.take(j, axis=1)
        sums /= lengths.take(i, axis=1) * lengths.take(j, axis=1)
        return np.asarray(np.subtract(1, sums, out=sums).clip(0, out=sums))

    def _sums(self, term: Term, counts: Array, progress: Callback | None) -> Array:
        """Sum a term over each resample's features, for each pair of rows."""
        pairs, step = self._pairs.shape[1], max(_LONGEST_STEP // counts.size, _LEAST_PAIRS)
        sums = np.empty((len(counts), pairs))
        for start in range(0, pairs, step):
            if progress:
                progress(start / pairs)
            some = np.ascontiguousarray(self._pairs[:, start : start + step])
            sums[:, start : start + step] = resampled_sums(self._columns, some, term, counts)
        return sums

    def _totals(self, features: Array | slice, counts: Array) -> Array:
        """Sum each column over some features, as its product with the column of ones."""
        columns = self._columns[features]
        last = columns.shape[1] - 1
        pairs = np.array([np.arange(last), np.full(last, last)])
        return resampled_sums(
            columns, pairs, Term.PRODUCT, np.ascontiguousarray(counts[:, features])
        )
