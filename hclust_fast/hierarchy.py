"""A stand-in for `scipy.cluster.hierarchy`, with SciPy's signatures and conventions.

What hclust_fast does faster or more correctly is defined here. The rest is SciPy's own.
"""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import hclust_fast as hc

from ._distances.metrics.registry import METRICS, parameters_of
from ._inputs.methods import find_method
from ._runtime.extras import needs_extra

with needs_extra("scipy", "scipy"):
    from scipy.cluster import hierarchy as _scipy
    from scipy.cluster.hierarchy import *  # noqa: F403  (the functions below replace some)
    from scipy.cluster.hierarchy import ClusterWarning, fcluster, is_valid_linkage
    from scipy.spatial.distance import pdist as _scipy_pdist

__all__ = ["ClusterWarning", "linkage_vector"]
__all__ += [name for name in _scipy.__all__ if name not in __all__]

Array = NDArray[Any]
# Some libraries read this private table of SciPy's, so the stand-in has its own, with equal codes.
_NAMES = ("single", "complete", "average", "centroid", "median", "ward", "weighted")
_LINKAGE_METHODS = {name: code for code, name in enumerate(_NAMES)}
# fastcluster's `extraarg` stands for whichever of these arguments a metric takes.
_EXTRA_ARGUMENT = {
    each.name: key for each in METRICS for key in {"p", "V", "VI"} & {*parameters_of(each.prepare)}
}


def _needs_euclidean(method: str) -> bool:
    """Look up one of SciPy's linkages, and refuse any other name in SciPy's words."""
    if method not in _LINKAGE_METHODS:
        raise ValueError(f"Invalid method: {method}")
    return find_method(method).needs_euclidean


def _read(y: ArrayLike, metric: Any) -> tuple[Array, Any]:
    """Read `y` and `metric` for the core, refusing or warning where SciPy would."""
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
        is_numeric_dice = str(metric).lower() == "dice" and not np.isin(array, (0, 1)).all()
        if not (callable(metric) or is_numeric_dice):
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
    """Cluster observations or condensed distances.

    Parameters
    ----------
    y, method, metric, optimal_ordering
        As in SciPy.
    preserve_input : bool
        As in fastcluster: False lets condensed distances be overwritten.

    Returns
    -------
    ndarray, shape (n - 1, 4)
        The linkage matrix.

    Raises
    ------
    ValueError
        If SciPy has no such method, the method needs the Euclidean metric, or a distance is not
        finite.

    See Also
    --------
    scipy.cluster.hierarchy.linkage

    Examples
    --------
    >>> linkage([[0], [1], [3]])[:, 2]
    array([1., 2.])
    """
    if _needs_euclidean(method) and metric != "euclidean" and np.ndim(y) == 2:
        raise ValueError(f"{method} linkage of observations needs the Euclidean metric")
    array, metric = _read(y, metric)
    return hc.linkage(array, method, metric, optimal_ordering, preserve_input=bool(preserve_input))


def linkage_vector(
    X: ArrayLike, method: str = "single", metric: Any = "euclidean", extraarg: Any = None
) -> Array:
    """Cluster observations as fastcluster's `linkage_vector` does, but under every linkage.

    Parameters
    ----------
    X, method, metric
        As for `hclust_fast.linkage`.
    extraarg : optional
        The metric's p, V or VI.

    Returns
    -------
    ndarray, shape (n - 1, 4)
        The linkage matrix.

    Raises
    ------
    ValueError
        If the metric takes no `extraarg`.

    Examples
    --------
    >>> linkage_vector([[0, 0], [1, 1], [3, 3]], "single", "minkowski", 1)[:, 2]
    array([2., 4.])
    """
    if extraarg is not None and metric not in _EXTRA_ARGUMENT:
        raise ValueError(f"extraarg is for {', '.join(_EXTRA_ARGUMENT)}, not for {metric!r}")
    arguments = {} if extraarg is None else {_EXTRA_ARGUMENT[metric]: extraarg}
    return hc.linkage(X, method, metric, **arguments)


def single(y: ArrayLike) -> Array:
    """Call ``linkage(y, "single")``, which describes the argument and the result.

    See Also
    --------
    scipy.cluster.hierarchy.single

    Examples
    --------
    >>> round(float(single([1.0, 3.0, 2.0])[-1, 2]), 2)
    2.0
    """
    return linkage(y, "single")


def complete(y: ArrayLike) -> Array:
    """Call ``linkage(y, "complete")``, which describes the argument and the result.

    See Also
    --------
    scipy.cluster.hierarchy.complete

    Examples
    --------
    >>> round(float(complete([1.0, 3.0, 2.0])[-1, 2]), 2)
    3.0
    """
    return linkage(y, "complete")


def average(y: ArrayLike) -> Array:
    """Call ``linkage(y, "average")``, which describes the argument and the result.

    See Also
    --------
    scipy.cluster.hierarchy.average

    Examples
    --------
    >>> round(float(average([1.0, 3.0, 2.0])[-1, 2]), 2)
    2.5
    """
    return linkage(y, "average")


def weighted(y: ArrayLike) -> Array:
    """Call ``linkage(y, "weighted")``, which describes the argument and the result.

    See Also
    --------
    scipy.cluster.hierarchy.weighted

    Examples
    --------
    >>> round(float(weighted([1.0, 3.0, 2.0])[-1, 2]), 2)
    2.5
    """
    return linkage(y, "weighted")


def ward(y: ArrayLike) -> Array:
    """Call ``linkage(y, "ward")``, which describes the argument and the result.

    See Also
    --------
    scipy.cluster.hierarchy.ward

    Examples
    --------
    >>> round(float(ward([1.0, 3.0, 2.0])[-1, 2]), 2)
    2.89
    """
    return linkage(y, "ward")


def centroid(y: ArrayLike) -> Array:
    """Call ``linkage(y, "centroid")``, which describes the argument and the result.

    See Also
    --------
    scipy.cluster.hierarchy.centroid

    Examples
    --------
    >>> round(float(centroid([1.0, 3.0, 2.0])[-1, 2]), 2)
    2.5
    """
    return linkage(y, "centroid")


def median(y: ArrayLike) -> Array:
    """Call ``linkage(y, "median")``, which describes the argument and the result.

    See Also
    --------
    scipy.cluster.hierarchy.median

    Examples
    --------
    >>> round(float(median([1.0, 3.0, 2.0])[-1, 2]), 2)
    2.5
    """
    return linkage(y, "median")


def optimal_leaf_ordering(Z: ArrayLike, y: ArrayLike, metric: Any = "euclidean") -> Array:
    """Order the leaves so that neighbours are near. Unlike SciPy's, the order is always optimal.

    Parameters
    ----------
    Z, y, metric
        As in SciPy.

    Returns
    -------
    ndarray, shape (n - 1, 4)
        The linkage matrix.

    Raises
    ------
    ValueError
        If `Z` is not a valid tree of the observations in `y`.

    See Also
    --------
    scipy.cluster.hierarchy.optimal_leaf_ordering

    Examples
    --------
    >>> y = [1.0, 3.0, 2.0]
    >>> leaves_list(optimal_leaf_ordering(single(y), y)).tolist()
    [2, 1, 0]
    """
    return hc.optimal_leaf_ordering(Z, *_read(y, metric))


def cophenet(Z: ArrayLike, Y: ArrayLike | None = None) -> Array | tuple[np.float64, Array]:
    """Compute the cophenetic distances.

    Parameters
    ----------
    Z, Y
        As in SciPy.

    Returns
    -------
    c : float
        Their correlation with the condensed distances `Y`, only if those are given.
    d : ndarray
        The condensed cophenetic distances.

    Raises
    ------
    ValueError
        If `Z` is not valid, or `Y` is not condensed.

    See Also
    --------
    scipy.cluster.hierarchy.cophenet

    Examples
    --------
    >>> cophenet(single([1.0, 3.0, 2.0]))
    array([1., 2., 2.])
    """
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
    """Cut a tree, by default into every number of clusters.

    Parameters
    ----------
    Z, n_clusters, height
        As in SciPy. A merge at exactly `height` is not kept.

    Returns
    -------
    ndarray
        A column of labels for each cut.

    Raises
    ------
    ValueError
        If both `n_clusters` and `height` are given.

    See Also
    --------
    scipy.cluster.hierarchy.cut_tree

    Examples
    --------
    >>> cut_tree(single([1.0, 3.0, 2.0]), 2).tolist()
    [[0], [0], [1]]
    """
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
    """Find flat clusters of observations, by `fcluster` of their `linkage`.

    Parameters
    ----------
    X, t, criterion, metric, depth, method, R
        As in SciPy.

    Returns
    -------
    ndarray
        A label from 1 for each observation.

    Raises
    ------
    TypeError
        If `X` is not 2-D.

    See Also
    --------
    scipy.cluster.hierarchy.fclusterdata

    Examples
    --------
    >>> fclusterdata([[0], [1], [9]], 2, "maxclust").tolist()
    [1, 1, 2]
    """
    if np.ndim(X) != 2:
        raise TypeError("X must be 2-D, one observation a row")
    with warnings.catch_warnings(action="ignore", category=ClusterWarning):
        y, metric = _read(X, metric)
        if _needs_euclidean(method) and metric not in ("euclidean", None):
            y = hc.pdist(y, metric)  # which SciPy allows here
        Z = linkage(y, method, metric)
    labels: Array = fcluster(Z, t, criterion, depth, R)
    return labels
