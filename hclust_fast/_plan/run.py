"""Clusters observations: collapses duplicates, then searches a tree or tiles, or fills a matrix."""

import numpy as np

from .._core.algorithms.merge_log import Merges
from .._core.distances.matrix import Matrix
from .._core.formulas.metrics import Term
from .._core.tools.duplicates import merge_duplicates
from .._distances.fill import UndefinedDistance, explain, fill_distances
from .._distances.metrics.function import call_for_each_pair
from .._distances.metrics.registry import Metric
from .._distances.spec import Recipe
from .._inputs.arrays import Array, Floats
from .._inputs.observations import Observations
from .._routes.computed_rows import merge_on_computed_rows
from .._routes.matrix import label_merges, link_matrix
from .._routes.rescaling import link_without_matrix
from .._runtime.thread_pool import Team
from . import costs
from .request import Job
from .strategy import Route


def link_points(job: Job, route: Route, merges: Merges, team: Team) -> Floats:
    assert job.metric is not None
    like_scipy = job.size <= costs.SCIPY_TIES_UP_TO or job.algorithm == "chain"
    data = Observations(job.data, "y", like_scipy, job.weights)
    sizes, rows = job.sizes, None
    if job.size == 1:
        if isinstance(job.metric, Metric) and not job.metric.takes_gaps(job.metric_args):
            data.check()  # nothing to compare, but a gap is still an error
        return merges.to_linkage_matrix(False)
    if not isinstance(job.metric, Metric):
        out = np.empty(job.size * (job.size - 1) // 2)
        team.stage(0.98)
        call_for_each_pair(out, data, job.metric, job.metric_args, team.report)
        return link_matrix(Matrix(out, job.size, True), job, route, sizes, merges, team)

    recipe = job.metric.prepare(data, **job.metric_args)
    is_free = (route.has_tree and not route.keeps_ties) or route.tiling or not like_scipy
    if is_free and recipe.has_zero_diagonal:
        recipe, sizes, rows = _collapse_duplicates(recipe, sizes, merges)
    count = len(recipe.points)
    if count == 1:
        return merges.to_linkage_matrix(False)
    try:
        if route.has_tree or route.tiling:
            Z = link_without_matrix(recipe, data, job, route, sizes, merges, team)
            if Z is not None:
                return Z
        if route.computes_rows and merge_on_computed_rows(
            recipe, data, job.method, route, sizes, merges, team
        ):
            return label_merges(job, route, sizes, merges, 0)
        matrix = Matrix(np.empty(count * (count - 1) // 2), count, True)
        team.stage(0.4)
        fill_distances(matrix, recipe, team)
    except UndefinedDistance as fault:
        raise explain(fault, recipe, job.metric, "y", rows) from None
    del recipe
    return link_matrix(matrix, job, route, sizes, merges, team)


def _collapse_duplicates(
    recipe: Recipe, sizes: Floats | None, merges: Merges
) -> tuple[Recipe, Floats | None, Array | None]:
    """The recipe for the distinct rows, their total weights, and which rows they are."""
    points = recipe.points if recipe.originals is None else recipe.originals
    firsts = merge_duplicates(points, recipe.term == Term.BITS_IN_BOTH, merges)
    if merges.count == 0:
        return recipe, sizes, None
    rows = np.flatnonzero(firsts == np.arange(len(firsts)))
    merges.renumber(rows)
    return recipe.take(rows), np.bincount(firsts, sizes)[rows].astype(np.float64), rows
