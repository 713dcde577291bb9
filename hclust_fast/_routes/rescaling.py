"""Brings points of any magnitude into the range of the strategies that keep no matrix."""

import math

from .._core.formulas.metrics import Finish
from .._distances.checks import NEGLIGIBLE
from .._distances.metrics.magnitudes import rescaled, with_weights_folded_in
from .._distances.spec import DistanceSpec
from .._plan.run import Run, Units

_SAFE_EXPONENT = 400  # sums of squares of such coordinates, times sizes, stay finite
_SMALLEST_SUM = 1e-290


class Rescaled:
    """The run's points, multiplied by a power of two where their squares would leave float64."""

    def __init__(self, run: Run) -> None:
        metric, data, spec = run.request.builtin, run.data, run.spec
        assert metric is not None
        is_safe = 2.0**-_SAFE_EXPONENT < data.smallest <= data.largest < 2.0**_SAFE_EXPONENT
        # Unit rows and points on a sphere are in range whatever the data was.
        is_safe |= spec.points.adjustments is not None or spec.finish == Finish.ARC
        self._is_needed = (metric.is_norm or metric.is_euclidean) and not is_safe
        self._run, self._duplicates, self._power = run, run.merges.count, 1 + metric.is_squared
        self.spec: DistanceSpec
        self.spec, self._exponent = rescaled(spec, _SAFE_EXPONENT) if self._is_needed else (spec, 0)
        if run.request.method.has_median_centres:  # medians scale with their columns
            self.spec = DistanceSpec(with_weights_folded_in(self.spec), spec.term, spec.finish)

    def units(self, are_sums: bool) -> Units:
        return Units(self._exponent * self._power, self.spec if are_sums else None)

    def checked(self, are_sums: bool) -> Units:
        """The units of the merges that have been made, unless the lowest has underflowed."""
        floor, data = math.sqrt(_SMALLEST_SUM), self._run.data
        if self._is_needed and math.ldexp(floor, -self._exponent) > NEGLIGIBLE:
            lowest = self._run.merges.heights()[self._duplicates :].min(initial=math.inf)
            if lowest < (_SMALLEST_SUM if are_sums else floor):
                raise ValueError(
                    f"the values of y run from {data.smallest:.3g} to {data.largest:.3g}, a wider "
                    "range than the distances of its nearest rows can be computed with; lower the "
                    "largest ones"
                )
        return self.units(are_sums)
