"""A stand-in for `scipy.cluster.hierarchy`, with SciPy's signatures and conventions.

What hclust_fast does faster or more correctly is defined here. The rest is SciPy's own.
"""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import hclust_fast as hc

from ._runtime.extras import needs_extra

with needs_extra("scipy", "scipy"):
    from scipy.cluster.hierarchy import (
        ClusterNode,
        ClusterWarning,
        DisjointSet,
        correspond,
        dendrogram,
        fcluster,
        from_mlab_linkage,
        inconsistent,
        is_isomorphic,
        is_monotonic,
        is_valid_im,
        is_valid_linkage,
        leaders,
        leaves_list,
        maxdists,
        maxinconsts,
        maxRstat,
        num_obs_linkage,
        set_link_color_palette,
        to_mlab_linkage,
        to_tree,
    )
    from scipy.spatial.distance import pdist as _scipy_pdist

__all__ = [
    "ClusterNode",
    "ClusterWarning",
    "DisjointSet",
    "average",
    "centroid",
    "complete",
    "cophenet",
    "correspond",
    "cut_tree",
    "dendrogram",
    "fcluster",
    "fclusterdata",
    "from_mlab_linkage",
    "inconsistent",
    "is_isomorphic",
    "is_monotonic",
    "is_valid_im",
    "is_valid_linkage",
    "leaders",
    "leaves_list",
    "linkage",
    "linkage_vector",
    "maxRstat",
    "maxdists",
    "maxinconsts",
    "median",
    "num_obs_linkage",
    "optimal_leaf_ordering",
    "set_link_color_palette",
    "single",
    "to_mlab_linkage",
    "to_tree",
    "ward",
    "weighted",
]

Array = NDArray[Any]
# Some libraries read this private table of SciPy's, so the stand-in has its own, with equal codes.
_LINKAGE_METHODS = {
    "single": 0,
    "complete": 1,
    "average": 2,
    "centroid": 3,
    "median": 4,
    "ward": 5,
    "weighted": 6,
}
_EXTRA_ARGUMENT = {"minkowski": "p", "seuclidean": "V", "mahalanobis": "VI"}


def _read(y: ArrayLike, metric: Any) -> tuple[Array, Any]:
    """`y` and `metric` for the core, refused or warned about where SciPy would."""
    array = np.asarray(y)
    if array.dtype.kind not in "fiub" or callable(metric):
        array = np.asarray(array, np.float64)
    if array.ndim not in (1, 2):
        raise ValueError("y must be 1-D (condensed distances) or 2-D (observations)")
    if len(array) < array.ndim:
        raise ValueError("y must describe at least two observations")
    if array.ndim == 2:
        is_hollow = array.shape[0] == array.shape[1] and np.allclose(array.diagonal(), 0)
        if is_hollow and (array >= 0).all() and np.allclose(array, array.T):
            message = "y is taken for observations, but looks like an uncondensed distance matrix"
            warnings.warn(message, ClusterWarning, stacklevel=3)
        if metric == "precomputed":
            raise ValueError("SciPy has no metric 'precomputed'; pass squareform(y)")
        # SciPy's dice computes with the values, where the core takes non-zero for true.
        if not (
            callable(metric) or (str(metric).lower() == "dice" and not np.isin(array, (0, 1)).all())
        ):
            return array, metric
        array = _scipy_pdist(np.asarray(array, np.float64), metric)
    if not array.max() < np.inf:
        raise ValueError("the distances must all be finite")
    return array, None


def linkage(
    y: ArrayLike,
    method: str = "single",
    metric: Any = "euclidean",
    optimal_ordering: bool = False,
    *,
    preserve_input: bool = True,
) -> Array:
    """SciPy's `linkage`, with fastcluster's `preserve_input`."""
    if method not in _LINKAGE_METHODS:
        raise ValueError(f"Invalid method: {method}")
    if method in ("ward", "centroid", "median") and metric != "euclidean" and np.ndim(y) == 2:
        raise ValueError(f"{method} linkage of observations needs the Euclidean metric")
    array, metric = _read(y, metric)
    return hc.linkage(array, method, metric, optimal_ordering, preserve_input=bool(preserve_input))


def linkage_vector(
    X: ArrayLike, method: str = "single", metric: Any = "euclidean", extraarg: Any = None
) -> Array:
    """fastcluster's `linkage_vector`, for every linkage. `extraarg` is the metric's p, V or VI."""
    if extraarg is not None and metric not in _EXTRA_ARGUMENT:
        raise ValueError(f"extraarg is for {', '.join(_EXTRA_ARGUMENT)}, not for {metric!r}")
    arguments = {} if extraarg is None else {_EXTRA_ARGUMENT[metric]: extraarg}
    return hc.linkage(X, method, metric, **arguments)


def single(y: ArrayLike) -> Array:
    """`linkage(y, "single")`."""
    return linkage(y, "single")


def complete(y: ArrayLike) -> Array:
    """`linkage(y, "complete")`."""
    return linkage(y, "complete")


def average(y: ArrayLike) -> Array:
    """`linkage(y, "average")`."""
    return linkage(y, "average")


def weighted(y: ArrayLike) -> Array:
    """`linkage(y, "weighted")`."""
    return linkage(y, "weighted")


def ward(y: ArrayLike) -> Array:
    """`linkage(y, "ward")`."""
    return linkage(y, "ward")


def centroid(y: ArrayLike) -> Array:
    """`linkage(y, "centroid")`."""
    return linkage(y, "centroid")


def median(y: ArrayLike) -> Array:
    """`linkage(y, "median")`."""
    return linkage(y, "median")


def optimal_leaf_ordering(Z: ArrayLike, y: ArrayLike, metric: Any = "euclidean") -> Array:
    """SciPy's function of this name, but the order is always the optimal one."""
    return hc.optimal_leaf_ordering(Z, *_read(y, metric))


def cophenet(Z: ArrayLike, Y: ArrayLike | None = None) -> Array | tuple[np.float64, Array]:
    """The cophenetic distances and, given the condensed distances `Y`, first their correlation."""
    try:
        distances = hc.cophenet(Z)
    except ValueError:
        is_valid_linkage(np.asarray(Z, np.float64), throw=True, name="Z")  # for SciPy's words
        raise
    if Y is None:
        return distances
    if np.ndim(Y) != 1:
        raise ValueError("Y must be 1-D: condensed distances")
    return np.float64(hc.cophenetic_correlation(Z, Y)), distances


def cut_tree(
    Z: ArrayLike, n_clusters: ArrayLike | None = None, height: ArrayLike | None = None
) -> Array:
    """A column of labels for each cut, by default for every level. A height is exclusive."""
    if n_clusters is not None and height is not None:
        raise ValueError("cut_tree takes n_clusters or height, but not both")
    if height is not None:
        return hc.cut(Z, height=np.nextafter(np.ravel(height).astype(np.float64), -np.inf))
    count = len(np.asarray(Z)) + 1
    if n_clusters is None:
        return hc.cut(Z, np.arange(count, 0, -1))
    return hc.cut(Z, np.ceil(np.ravel(n_clusters)).clip(1, count))


def fclusterdata(
    X: ArrayLike,
    t: float,
    criterion: str = "inconsistent",
    metric: Any = "euclidean",
    depth: int = 2,
    method: str = "single",
    R: ArrayLike | None = None,
) -> Array:
    """Flat clusters of observations: `fcluster` of their `linkage`."""
    if np.ndim(X) != 2:
        raise TypeError("X must be 2-D, one observation a row")
    with warnings.catch_warnings(action="ignore", category=ClusterWarning):
        y, metric = _read(X, metric)
        if method in ("ward", "centroid", "median") and metric not in ("euclidean", None):
            y = hc.pdist(y, metric)  # which SciPy allows here
        Z = linkage(y, method, metric)
    labels: Array = fcluster(Z, t, criterion, depth, R)
    return labels
