"""The whole choice of route. The numbers are in `_plan.costs`."""

from .._distances.fill import is_too_small_for_threads
from .._distances.memory import is_thin_product, kernel_features
from .._plan import costs
from .._plan.request import Request
from .._plan.strategy import Row, Strategy, Table, always
from .components import NearComponents
from .computed_rows import ComputedRows, row_costs
from .connectivity import Connectivity
from .kdtree.strategy import KdTree
from .listed_pairs import ListedGraph
from .matrix import FullMatrix
from .tiles.medians import MedianScans
from .tiles.strategy import Tiles, has_members, is_filtered


def _scans_pay(request: Request) -> bool:
    return request.n > costs.SCIPY_TIES_UP_TO


def _kdtree_pays(request: Request) -> bool:
    if request.method.has_median_centres and not _scans_pay(request):
        return True  # as no other strategy serves it
    if request.n < costs.KDTREE_FROM or request.builtin is None:
        return False
    dims: int = request.data.shape[1]
    if request.keeps_ties:
        is_spanning = request.method.is_spanning
        least = costs.SPANNING_TIE_RISK_FROM if is_spanning else costs.WARD_TIE_RISK_FROM
        return request.n >= least * dims
    return dims <= costs.KDTREE_UP_TO


def _kdtree_may_fail(request: Request) -> bool:
    return request.keeps_ties or request.data.shape[1] > costs.ALWAYS_PRUNES_UP_TO


def _tiles_beat_matrix(request: Request) -> bool:
    if request.n < costs.CHAIN.tiles_from or request.builtin is None:  # which is the least
        return False
    if is_thin_product(request.data, request.builtin):  # which small tiles do not suit
        return request.algorithm is costs.SPANNING and request.n > costs.EXACT_MATRIX_UP_TO
    if not has_members(request):
        is_computed = request.algorithm is not costs.CHAIN and _rows_pay(request)
        return request.n >= request.algorithm.tiles_from and not is_computed
    # Tiles of members meet each pair twice, which pays where that is quicker than storing it.
    columns, features = request.data.shape[1], kernel_features(request.data, request.builtin)
    if request.builtin.is_costly or (features != columns and _rows_pay(request)):
        return False
    if features == columns <= costs.NARROW_UP_TO:
        return request.n >= costs.NARROW_TILES_FROM
    if is_filtered(request):
        return request.n > costs.FILTERED_MATRIX_UP_TO
    return features <= costs.CHEAP_PAIR_UP_TO and request.n > costs.EXACT_MATRIX_UP_TO


def _hubs_take_matrix(request: Request) -> bool:
    return request.algorithm is not costs.SPANNING and request.n <= costs.HUBS_ON_MATRIX_UP_TO


def _rows_pay(request: Request) -> bool:
    if (metric := request.builtin) is None or metric.is_costly:
        return False
    limits = row_costs(request)
    if not limits.least_rows <= request.n <= limits.most_rows:
        return False
    features = kernel_features(request.data, metric)
    return features <= limits.most_columns and request.n * features <= limits.most_entries


def _has_work_for_threads(request: Request) -> bool:
    return request.n >= costs.THREADS_FROM or not (
        request.metric is None or is_too_small_for_threads(request.n, request.data.shape[1])
    )


def _threads_pay(request: Request, first: Strategy) -> bool:
    if isinstance(first, Connectivity):
        return first.parts > 1
    if request.pairs is not None:
        return request.pairs.count >= costs.LISTED_THREADS_FROM
    is_quick = isinstance(first, KdTree) and not request.compares_members
    least = costs.KDTREE_THREADS_FROM[request.n > costs.SCIPY_TIES_UP_TO]
    if is_quick and request.n * request.data.shape[1] ** 2 < least:
        return False
    return _has_work_for_threads(request)


def _shortcut(request: Request) -> tuple[Strategy, ...]:
    if request.links is not None or request.pairs or request.method.has_median_centres:
        return ()
    if request.metric is None:
        return (_MATRIX,) if request.n < costs.THREADS_FROM else ()
    n, dims = request.data.shape
    if n >= costs.KDTREE_FROM or dims > 1024 or not is_too_small_for_threads(n, dims):
        return ()
    is_computed = n >= costs.SPANNING.rows.least_rows and _rows_pay(request)
    return (_ROWS, _MATRIX) if is_computed and _ROWS.applies(request) else (_MATRIX,)


_TILES, _ROWS, _MATRIX = Tiles(), ComputedRows(), FullMatrix()
_FIRST = (
    Row(ListedGraph(), lambda request: request.pairs is not None),
    Row(Connectivity(), lambda request: request.links is not None),
    Row(KdTree(), _kdtree_pays, may_hand_over=_kdtree_may_fail),
)
_QUADRATIC = (
    Row(MedianScans(), _scans_pay),
    Row(_TILES, _tiles_beat_matrix, may_hand_over=_hubs_take_matrix),
    Row(_ROWS, _rows_pay, may_hand_over=always),
    Row(_MATRIX),
    Row(_TILES, lambda request: request.n >= costs.KDTREE_FROM),  # where no matrix fits
)
FOR_COMPONENTS = Table((*_FIRST, *_QUADRATIC), _shortcut, _threads_pay)
_COMPONENTS = Row(
    NearComponents(FOR_COMPONENTS), lambda request: request.n >= costs.COMPONENTS_FROM, always
)
TABLE = Table((*_FIRST, _COMPONENTS, *_QUADRATIC), _shortcut, _threads_pay)
