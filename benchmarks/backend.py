"""The tables of table.py for the stand-ins for SciPy and scikit-learn."""

from functools import partial

import numpy as np
import scipy.cluster.hierarchy
import sklearn.cluster
from measure import cell, duration, header, once, race, row, same_tree, timed
from sklearn.feature_extraction.image import grid_to_graph
from suite.datasets import load

import hclust_fast as hc
import hclust_fast.sklearn
from hclust_fast import hierarchy

_MODULES = (hierarchy, scipy.cluster.hierarchy)
_ESTIMATORS = (hclust_fast.sklearn.AgglomerativeClustering, sklearn.cluster.AgglomerativeClustering)


def _against(ours, theirs, is_slow):
    return cell(*race(ours), once(theirs)) if is_slow else cell(*race(ours, theirs))


def entry_points():
    """The other entry points on 8 normal columns, against the function that it replaces"""
    sizes, cells = (10, 100, 1000, 20_000), {}
    header("Call", *(f"{n:,}" for n in sizes))
    for n in sizes:
        X = load("normal-8", n)
        y = hc.pdist(X)
        Z = hc.linkage(y, "average")
        for name, function, arguments in (
            ("fclusterdata", "fclusterdata", (X, 1.0)),
            ("cophenet with distances", "cophenet", (Z, y)),
            ("cut_tree at one k", "cut_tree", (Z, 3)),
            ("optimal_leaf_ordering", "optimal_leaf_ordering", (Z, y)),
        ):
            sides = (partial(getattr(module, function), *arguments) for module in _MODULES)
            is_endless = n > 2000 and function == "optimal_leaf_ordering"
            cells.setdefault(name, []).append("" if is_endless else _against(*sides, n > 1000))
    for name, found in cells.items():
        row(name, *found)


def backend():
    """Leaf order, cuts and connectivity under Ward, against SciPy or scikit-learn"""
    header("Work", "Time")
    y = hc.pdist(load("normal-8", 2000))
    sides = (partial(module.optimal_leaf_ordering, hc.linkage(y, "ward"), y) for module in _MODULES)
    row("optimal_leaf_ordering, 2,000 leaves", _against(*sides, True))
    X = load("normal-8", 10_000)
    Z = hc.linkage(X, "ward")
    row(
        "optimal_leaf_ordering, 10,000 leaves",
        duration(once(partial(hc.optimal_leaf_ordering, Z, X))),
    )
    for name, ks in (("three k", [2, 5, 9]), ("all levels", None)):
        sides = (partial(module.cut_tree, Z, ks) for module in _MODULES)
        row(
            f"cut_tree, 10,000 leaves, {name}",
            cell(*race(*sides, check=np.testing.assert_array_equal)),
        )

    rows, columns = np.indices((500, 500)) / 40
    image = (np.sin(rows) * np.cos(columns)).reshape(-1, 1) + 0.1 * load("normal-1", 250_000)
    options = {"connectivity": grid_to_graph(500, 500), "compute_distances": True}
    ours, theirs = (partial(estimator(**options).fit, image) for estimator in _ESTIMATORS)
    model, seconds = timed(theirs)
    Z = ours().linkage_matrix_
    same_tree(Z, np.column_stack([np.sort(model.children_), model.distances_, Z[:, 3]]))
    row("Ward on a 500 x 500 image", cell(*race(ours), seconds))
