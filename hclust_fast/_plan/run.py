"""Clusters observations: collapses duplicates, then searches a tree or tiles, or fills a matrix."""

import numpy as np

from .._core.algorithms.merge_log import MergeLog
from .._core.distances.matrix import Matrix
from .._core.formulas.metrics import Term
from .._core.tools.duplicates import merge_duplicates
from .._distances.fill import UndefinedDistance, explain, fill_distances
from .._distances.metrics.function import call_for_each_pair
from .._distances.metrics.registry import Metric
from .._distances.spec import DistanceSpec
from .._inputs.arrays import Array, Floats
from .._inputs.observations import Observations
from .._routes.computed_rows import merge_on_computed_rows
from .._routes.matrix import label_merges, link_matrix
from .._routes.rescaling import link_without_matrix
from .._runtime.thread_pool import ThreadPool
from . import costs
from .request import Request
from .strategy import Route


def link_points(request: Request, route: Route, merges: MergeLog, threads: ThreadPool) -> Floats:
    assert request.metric is not None
    like_scipy = request.n <= costs.SCIPY_TIES_UP_TO or request.algorithm == "chain"
    data = Observations(request.data, "y", like_scipy, request.weights)
    sizes, rows = request.sizes, None
    if request.n == 1:
        if isinstance(request.metric, Metric) and not request.metric.takes_missing:
            data.check()  # nothing to compare, but a gap is still an error
        return merges.to_linkage_matrix(False)
    if not isinstance(request.metric, Metric):
        out = np.empty(request.n * (request.n - 1) // 2)
        threads.stage(0.98)
        call_for_each_pair(out, data, request.metric, request.metric_args, threads.report)
        return link_matrix(Matrix(out, request.n, True), request, route, sizes, merges, threads)

    spec = request.metric.prepare(data, **request.metric_args)
    is_free = (route.has_tree and not route.keeps_ties) or route.tiling or not like_scipy
    if is_free and spec.has_zero_diagonal:
        spec, sizes, rows = _collapse_duplicates(spec, sizes, merges)
    count = len(spec.points)
    if count == 1:
        return merges.to_linkage_matrix(False)
    try:
        if route.has_tree or route.tiling:
            Z = link_without_matrix(spec, data, request, route, sizes, merges, threads)
            if Z is not None:
                return Z
        if route.computes_rows and merge_on_computed_rows(
            spec, data, request.method, route, sizes, merges, threads
        ):
            return label_merges(request, route, sizes, merges, 0)
        matrix = Matrix(np.empty(count * (count - 1) // 2), count, True)
        threads.stage(0.4)
        fill_distances(matrix, spec, threads)
    except UndefinedDistance as fault:
        raise explain(fault, spec, request.metric, "y", rows) from None
    del spec
    return link_matrix(matrix, request, route, sizes, merges, threads)


def _collapse_duplicates(
    spec: DistanceSpec, sizes: Floats | None, merges: MergeLog
) -> tuple[DistanceSpec, Floats | None, Array | None]:
    """The spec for the distinct rows, their total weights, and which rows they are."""
    points = spec.points if spec.originals is None else spec.originals
    firsts = merge_duplicates(points, spec.term == Term.BITS_IN_BOTH, merges)
    if merges.count == 0:
        return spec, sizes, None
    rows = np.flatnonzero(firsts == np.arange(len(firsts)))
    merges.renumber(rows)
    return spec.take(rows), np.bincount(firsts, sizes)[rows].astype(np.float64), rows
