"""Runs a loop on rows of distances that are computed from the points when they are needed."""

from .._core.algorithms.merge_log import MergeLog
from .._core.distances.packed_points import PackedPoints
from .._core.formulas.metrics import Finish, Term
from .._core.spanning import prim
from .._core.stores.matrix.computed_row_store import ComputedRowStore
from .._distances import checks
from .._distances.spec import DistanceSpec
from .._inputs.arrays import Floats
from .._inputs.methods import Method
from .._inputs.observations import Observations
from .._plan import costs
from .._plan.strategy import Route
from .._runtime.thread_pool import ThreadPool
from .matrix import run_loop

_NORM_TERMS = (Term.SQUARED_DIFFERENCE, Term.DIFFERENCE, Term.LARGEST_DIFFERENCE)
_LARGEST = 1e150  # distance whose square is finite


def merge_on_computed_rows(
    spec: DistanceSpec,
    data: Observations,
    method: Method,
    route: Route,
    sizes: Floats | None,
    merges: MergeLog,
    threads: ThreadPool,
) -> bool:
    """False, with nothing merged, on meeting an unusual distance. The matrix deals with those."""
    before, is_spanning = merges.count, route.loop == "spanning"
    low, high = checks.safe_range(method, False)
    safe_range = None if _is_in_range(spec, data) else (low, min(high, _LARGEST))
    columns = PackedPoints(spec, is_spanning or not method.is_reducible, safe_range)
    threads.stage(0.99)
    if is_spanning:
        prim.run_on_columns(columns, merges)
    else:
        spin_pool = threads.spin_pool_for(len(spec.points))
        store = ComputedRowStore(columns, method.formula, 0, sizes, costs.BLOCK_BITS, spin_pool)
        with threads.serving(spin_pool):
            run_loop(store, route, merges)
    if columns.is_suspect:
        merges.count = before
    return not columns.is_suspect


def _is_in_range(spec: DistanceSpec, data: Observations) -> bool:
    """Whether every distance is surely in range for every linkage."""
    is_norm = spec.term in _NORM_TERMS and spec.finish in (Finish.SUM, Finish.ROOT)
    is_plain = (
        spec.weights is None and spec.error_bounds is None and spec.points.adjustments is None
    )
    return is_norm and is_plain and data.is_moderate
