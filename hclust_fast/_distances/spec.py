"""What a metric hands to the distance kernels."""

from dataclasses import dataclass, replace

from .._core.distances.points import Points
from .._core.formulas.metrics import Finish, MissingRule, Term
from .._inputs.arrays import Array, Floats


@dataclass(slots=True)
class DistanceSpec:
    """Terms summed over the features of two points, and a finish. See metrics.pxd."""

    points: Points
    term: Term
    finish: Finish = Finish.SUM
    weights: Floats | None = None
    second_term: Term = Term.NO_TERM
    p: float = 2.0
    total: float = 1.0
    point_terms: Floats | None = None  # what each point brings to the finish or to a product

    # Squared distances come from a matrix product about this centre, where that does not cancel.
    # `point_terms` then holds the squared distances from it.
    centre: Floats | None = None
    is_thin: bool = False  # they come from a sparse product

    # A distance that overflows, or is no more than the sum of its points' error bounds, is computed
    # again as a scaled p-norm of the difference of the originals, times `mixing`; or, under
    # LIBM_DIVERGENCE, as their DIVERGENCE.
    error_bounds: Floats | None = None
    originals: Points | None = None
    mixing: Floats | None = None
    missing: MissingRule = MissingRule.NO_MISSING  # or as a correlation of the originals

    has_zero_diagonal: bool = True
    undefined: str = ""  # why a pair's distance may be NaN

    @property
    def has_plain_squares(self) -> bool:
        """Whether the sums are the squared distances of dense points, and need no second look."""
        is_plain = self.weights is None and self.error_bounds is None and not self.is_thin
        return (
            is_plain and self.term == Term.SQUARED_DIFFERENCE and self.second_term == Term.NO_TERM
        )

    def take(self, rows: Array) -> DistanceSpec:
        """For some of the points, in this order."""
        by_row = {
            name: getattr(self, name)
            for name in ("points", "point_terms", "error_bounds", "originals")
        }
        taken = {name: item.take(rows) for name, item in by_row.items() if item is not None}
        return replace(self, **taken)
