"""Merges on rows of distances that are computed from the points when they are needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from .._core.distances.packed_points import MOST_FEATURES, PackedPoints
from .._core.formulas.metrics import Finish, Term
from .._core.spanning import prim
from .._core.stores.matrix.computed_row_store import ComputedRowStore
from .._distances.memory import kernel_features
from .._inputs.sparse import is_sparse
from .._plan import costs
from .._plan.request import Request
from .._plan.run import UNSCALED, Run, Units
from .._plan.strategy import Strategy
from .matrix import FullMatrix, merge_in_order

_NORM_TERMS = (Term.SQUARED_DIFFERENCE, Term.DIFFERENCE, Term.LARGEST_DIFFERENCE)
_LARGEST = 1e150  # distance whose square is finite


def row_costs(request: Request) -> costs.RowCosts:
    return costs.WARD_ROWS if request.method.size_power else request.algorithm.rows


@dataclass(frozen=True, slots=True)
class ComputedRows(Strategy):
    """For points that stay in cache. It leaves unusual distances to the matrix, its fallback."""

    def applies(self, request: Request) -> bool:
        if request.builtin is None or is_sparse(request.data) or not FullMatrix().applies(request):
            return False
        return kernel_features(request.data, request.builtin) <= MOST_FEATURES

    def memory(self, request: Request, n: int, workers: int) -> int:
        return FullMatrix(extra_bytes=0).memory(request, n, workers)

    def fit(self, request: Request, limit: int, fallbacks: Sequence[Strategy]) -> Self | None:
        return self if fallbacks and isinstance(fallbacks[0], FullMatrix) else None

    def cost(self, request: Request, n: int, dims: int) -> float:
        return 100 + n * (row_costs(request).per_pair + dims / 30)

    def describe(self, request: Request) -> str:
        return f"{request.algorithm.name} on rows that are computed as needed"

    def run(self, run: Run, fallback: Strategy | None) -> Units | None:
        assert isinstance(fallback, FullMatrix)
        method, before = run.request.method, run.merges.count
        is_spanning = run.request.algorithm is costs.SPANNING
        wants_squares = is_spanning or (method.is_geometric and not method.is_reducible)
        safe_range = method.safe_range.smallest, min(method.safe_range.largest, _LARGEST)
        points = PackedPoints(run.spec, wants_squares, None if _is_in_range(run) else safe_range)
        run.threads.stage(0.99)
        run.stop_at(UNSCALED)
        if is_spanning:
            prim.run_on_columns(points, run.merges)
        else:
            spin_pool = fallback.spin_pool(run, len(run.spec.points))
            store = ComputedRowStore(
                points, method.formula, method.value, run.sizes, fallback.block_bits, spin_pool
            )
            with run.threads.serving(spin_pool):
                merge_in_order(store, run)
        if points.is_suspect:
            run.merges.count = before
        return None if points.is_suspect else UNSCALED


def _is_in_range(run: Run) -> bool:
    """Whether every distance is surely in the safe range of every linkage."""
    spec = run.spec
    is_norm = spec.term in _NORM_TERMS and spec.finish in (Finish.SUM, Finish.ROOT)
    is_plain = spec.weights is None and spec.error_bounds is None
    return is_norm and is_plain and spec.points.adjustments is None and run.data.is_moderate
