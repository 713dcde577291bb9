"""What a metric hands to the distance kernels."""

from dataclasses import dataclass

from ._arrays import Array, Floats
from ._core.metrics import Finish, Term


@dataclass(slots=True)
class Recipe:
    """Terms summed over the features of two points, and a finish. See metrics.pxd."""

    points: Array  # float64, or uint64 for packed bits
    term: Term
    finish: Finish = Finish.SUM
    weights: Floats | None = None
    second_term: Term = Term.NO_TERM
    p: float = 2.0
    total: float = 1.0
    owns: Floats | None = None  # what each point brings to the finish or to a product

    # Squared gaps come from a matrix product about this centre, wherever that does not cancel.
    # `owns` then holds the squared distances from it.
    centre: Floats | None = None

    # A distance that overflows, or is no more than the sum of its points' doubts, is computed
    # again as a scaled p-norm of the difference of the originals, times `mixing`.
    doubts: Floats | None = None
    originals: Floats | None = None
    mixing: Floats | None = None
