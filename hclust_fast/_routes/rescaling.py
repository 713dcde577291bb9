"""Runs a tree or tiles on points of any magnitude, and turns their sums into heights."""

import math

from .._core.algorithms.merge_log import MergeLog
from .._core.distances.pairwise import Distances
from .._core.formulas.metrics import Finish
from .._core.stores.kdtree.tie_checking_store import NEAR_TIE
from .._distances.checks import NEGLIGIBLE
from .._distances.metrics.magnitudes import rescaled, with_weights_folded_in
from .._distances.metrics.registry import Metric
from .._distances.spec import DistanceSpec
from .._inputs.arrays import Floats
from .._inputs.methods import MEMBER_MEDIAN, SINGLE
from .._inputs.observations import Observations
from .._plan.request import Request
from .._plan.strategy import Route
from .._runtime.thread_pool import ThreadPool
from .kdtree import Space, TreeRoute, gives_distances
from .matrix import rescale_heights
from .tiles.strategy import TileRoute, gives_sums, has_hubs

_SAFE_EXPONENT = 400  # sums of squares of such coordinates, times sizes, stay finite
_SMALLEST_SUM = 1e-290


def link_without_matrix(
    spec: DistanceSpec,
    data: Observations,
    request: Request,
    route: Route,
    sizes: Floats | None,
    merges: MergeLog,
    threads: ThreadPool,
) -> Floats | None:
    """None if neither a tree nor tiles suit the points, and the matrix is to take over."""
    assert isinstance(request.metric, Metric)
    if route.keeps_ties and _needs_scipys_sums(data, spec):
        return None
    method, space = request.method, Space(spec.term, spec.finish, request.metric.is_squared)
    is_norm = method.is_geometric or request.metric.is_norm
    is_rescaled, duplicates = is_norm and _needs_rescaling(data, spec), merges.count
    spec, exponent = rescaled(spec, _SAFE_EXPONENT) if is_rescaled else (spec, 0)
    if method is MEMBER_MEDIAN and spec.weights is not None:  # medians scale with their columns
        spec = DistanceSpec(with_weights_folded_in(spec), space.term, space.finish)

    if route.has_tree and TreeRoute(space, method, route, merges, threads).run(spec.points, sizes):
        is_sum = not gives_distances(method, space)
    elif route.tiling and not (route.has_matrix and has_hubs(spec)):
        TileRoute(spec, method, route, route.tiling, merges, threads).run(sizes)
        is_sum = gives_sums(method, route.tiling)
    else:
        return None

    if method is not SINGLE and method.is_reducible:
        merges.lift_parents()
    Z = merges.to_linkage_matrix(method.is_reducible)
    if route.keeps_ties and (Z[1:, 2] <= Z[:-1, 2] * (1 + NEAR_TIE)).any():  # in their order
        merges.restart()
        return None
    if is_rescaled:
        _refuse_underflow(Z[duplicates:, 2].min(), is_sum, exponent, data)
    if is_sum:
        heights = Z[:, 2].copy()
        Distances(spec).finish_sums(heights)
        Z[:, 2] = heights
    return rescale_heights(Z, request, -exponent * (2 if space.is_squared else 1))


def _needs_scipys_sums(data: Observations, spec: DistanceSpec) -> bool:
    """Whole numbers nearly always tie, and extreme ones would have to be rescaled."""
    return not data.is_moderate or data.must_round_like_scipy(spec.points)


def _needs_rescaling(data: Observations, spec: DistanceSpec) -> bool:
    """Unit rows and points on a sphere are in range whatever the data was."""
    is_safe = 2.0**-_SAFE_EXPONENT < data.smallest <= data.largest < 2.0**_SAFE_EXPONENT
    return not is_safe and spec.points.adjustments is None and spec.finish != Finish.ARC


def _refuse_underflow(lowest: float, is_sum: bool, exponent: int, data: Observations) -> None:
    floor = _SMALLEST_SUM if is_sum else math.sqrt(_SMALLEST_SUM)
    if lowest < floor and math.ldexp(math.sqrt(_SMALLEST_SUM), -exponent) > NEGLIGIBLE:
        raise ValueError(
            f"the values of y run from {data.smallest:.3g} to {data.largest:.3g}, a wider range "
            "than the distances of its nearest rows can be computed with; lower the largest ones"
        )
