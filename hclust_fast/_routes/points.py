"""Clusters observations: collapses duplicates, then searches a tree or tiles, or fills a matrix."""

import math

import numpy as np

from .. import _tuning
from .._arrays import Array, Floats
from .._core.distances import Distances
from .._core.duplicates import merge_duplicates
from .._core.matrix import Matrix
from .._core.merges import Merges
from .._core.metrics import Finish, Term
from .._core.untied import NEAR_TIE
from .._distance_checks import NEGLIGIBLE
from .._filling import UndefinedDistance, explain, fill_distances
from .._job import Job
from .._methods import MEMBER_MEDIAN, SINGLE
from .._metrics.function import call_for_each_pair
from .._metrics.magnitudes import rescaled, with_weights_folded_in
from .._metrics.table import Metric
from .._observations import Observations
from .._recipe import Recipe
from .._route import Route
from .._team import Team
from .computed import merge_on_computed_rows
from .matrix import label_merges, link_matrix, rescale_heights
from .tiles import TileRoute, gives_sums, has_hubs
from .tree import Space, TreeRoute, gives_distances

_SAFE_EXPONENT = 400  # sums of squares of such coordinates, times sizes, stay finite
_SMALLEST_SUM = 1e-290


def link_points(job: Job, route: Route, merges: Merges, team: Team) -> Floats:
    assert job.metric is not None
    like_scipy = job.size <= _tuning.SCIPY_TIES_UP_TO or job.algorithm == "chain"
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
        if (route.has_tree or route.tiling) and not (
            route.keeps_ties and _needs_scipys_sums(data, recipe)
        ):
            Z = _link_without_matrix(recipe, data, job, route, sizes, merges, team)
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


def _needs_scipys_sums(data: Observations, recipe: Recipe) -> bool:
    """Whole numbers nearly always tie, and extreme ones would have to be rescaled."""
    return not data.is_tame or data.must_round_like_scipy(recipe.points)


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


def _link_without_matrix(
    recipe: Recipe,
    data: Observations,
    job: Job,
    route: Route,
    sizes: Floats | None,
    merges: Merges,
    team: Team,
) -> Floats | None:
    """None if neither a tree nor tiles suit the points, and the matrix is to take over."""
    assert isinstance(job.metric, Metric)
    method, space = job.method, Space(recipe.term, recipe.finish)
    exponent, duplicates = 0, merges.count
    is_norm = method.is_geometric or job.metric.suits_tree(job.metric_args)
    is_extreme = (
        is_norm and not 2.0**-_SAFE_EXPONENT < data.smallest <= data.largest < 2.0**_SAFE_EXPONENT
    )
    if is_extreme and recipe.points.adjustments is None and space.finish != Finish.ARC:
        recipe, exponent = rescaled(recipe, _SAFE_EXPONENT)
    else:
        is_extreme = False

    if method is MEMBER_MEDIAN and recipe.weights is not None:  # medians scale with their columns
        recipe = Recipe(with_weights_folded_in(recipe), *space)
    if route.has_tree and TreeRoute(space, method, route, merges, team).run(recipe.points, sizes):
        is_sum = not gives_distances(method, space)
    elif route.tiling and not (route.has_matrix and has_hubs(recipe)):
        TileRoute(recipe, method, route, route.tiling, merges, team).run(sizes)
        is_sum = gives_sums(method, route.tiling)
    else:
        return None
    if method is not SINGLE and method.is_reducible:
        merges.lift_parents()
    Z = merges.to_linkage_matrix(method.is_reducible)
    if route.keeps_ties and (Z[1:, 2] <= Z[:-1, 2] * (1 + NEAR_TIE)).any():  # in their order
        merges.restart()
        return None
    floor = _SMALLEST_SUM if is_sum else math.sqrt(_SMALLEST_SUM)
    may_matter = math.ldexp(math.sqrt(_SMALLEST_SUM), -exponent) > NEGLIGIBLE
    if is_extreme and may_matter and Z[duplicates:, 2].min() < floor:
        raise ValueError(
            f"the values of y run from {data.smallest:.3g} to {data.largest:.3g}, a wider range "
            "than the distances of its nearest rows can be computed with; lower the largest ones"
        )
    if is_sum:
        heights = Z[:, 2].copy()
        Distances(recipe).finish_sums(heights)
        Z[:, 2] = heights
    return rescale_heights(Z, job, -exponent * (2 if space.is_squared else 1))
