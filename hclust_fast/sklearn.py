"""A scikit-learn estimator."""

import inspect
import math
import numbers
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

import hclust_fast as hc

from ._api.known_rows import KnownRows, check_max_distance, labels_within
from ._distances.metrics.mixed import encode_columns, encode_like
from ._distances.metrics.registry import METRICS
from ._inputs.arrays import (
    as_array,
    as_real_array,
    has_list_columns,
    is_float,
    is_frame,
    refuse_dates,
)
from ._runtime.extras import needs_extra

with needs_extra("sklearn", "sklearn", "scipy"):
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial.distance import squareform
    from sklearn.base import BaseEstimator, ClusterMixin
    from sklearn.metrics import pairwise_distances_argmin_min
    from sklearn.utils.validation import check_is_fitted, check_memory, validate_data

__all__ = ["AgglomerativeClustering"]

Array = NDArray[Any]
_ALIASES = {"l1": "cityblock", "l2": "euclidean"}  # which only scikit-learn has
_TAKE_MISSING = [metric.name for metric in METRICS if metric.takes_missing]
_MIXED = [metric.name for metric in METRICS if metric.is_mixed]


class AgglomerativeClustering(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """scikit-learn's estimator of this name, with all of hclust_fast's linkages and metrics.

    Parameters
    ----------
    n_clusters : int or None
        The number of clusters. It must be None if `distance_threshold` is given.
    metric : str or callable
        A metric of `hc.linkage`, "l1", "l2" or "precomputed". A callable takes either two rows, or
        the whole table to give a square matrix.
    memory : str or joblib.Memory, optional
        Caches the tree.
    connectivity : array, sparse matrix or callable, optional
        A graph of the rows, or a function that gives one. Only connected clusters merge.
    compute_full_tree : bool or "auto"
        False stops at `distance_threshold`, which can be far quicker. The clusters that are left
        are joined at infinity. Without a threshold, the whole tree is always built.
    compute_distances : bool
        Ignored: the distances are always kept.
    linkage : str
        A method of `hc.linkage`.
    distance_threshold : float, optional
        Clusters at this distance or more are not merged.
    beta : float, optional
        The parameter of a linkage that has one of this name. None leaves its default.
    packed : bool, optional
        Says that the rows are bits packed into unsigned integers; see `hc.pdist`.
    workers, max_memory, progress
        As for `hc.linkage`.

    Attributes
    ----------
    labels_, n_clusters_, n_leaves_, n_connected_components_, children_, distances_
        As in scikit-learn. The clusters are numbered by their rows' values, not by their order.
    linkage_matrix_ : ndarray, shape (n_leaves_ - 1, 4)
        SciPy's. Rows of weight 0 are no leaves; they are labelled by `predict`.

    Examples
    --------
    >>> model = AgglomerativeClustering().fit([[0], [1], [10], [11]])
    >>> model.predict([[9], [2]])
    array([1, 0])
    """

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: Any = "euclidean",
        memory: Any = None,
        connectivity: Any = None,
        compute_full_tree: bool | str = "auto",
        linkage: str = "ward",
        distance_threshold: float | None = None,
        compute_distances: bool = False,
        beta: float | None = None,
        packed: bool | None = None,
        workers: int | None = None,
        max_memory: int | float | str | None = None,
        progress: bool | Callable[[float], object] = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.memory = memory
        self.connectivity = connectivity
        self.compute_full_tree = compute_full_tree
        self.linkage = linkage
        self.distance_threshold = distance_threshold
        self.compute_distances = compute_distances
        self.beta = beta
        self.packed = packed
        self.workers = workers
        self.max_memory = max_memory
        self.progress = progress

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        tags.input_tags.allow_nan = self.metric in _TAKE_MISSING
        return tags

    def _validate(self, X: Any, reset: bool) -> Any:
        # scikit-learn would turn some dates into plain numbers, and lose a frame's categories.
        refuse_dates(as_array(X, "X") if isinstance(X, list | tuple) else X, "X")
        if self._is_mixed() and is_frame(X):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        if has_list_columns(X):
            X = as_real_array(X, "X")
        if isinstance(X, np.ndarray) and X.dtype.kind != "f" and is_float(X.dtype):
            X = X.astype(np.float32)  # scikit-learn has no bfloat16
        is_precomputed = self.metric == "precomputed"
        return validate_data(
            self,
            X,
            reset=reset,
            accept_sparse=not is_precomputed and "csr",
            dtype=object if self._is_mixed() else "numeric",
            ensure_all_finite=not (self.metric in _TAKE_MISSING or self._is_mixed()),
            ensure_min_samples=1 + reset,
            copy=reset and not is_precomputed,  # for `predict`
        )

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Build the tree and cut it.

        Parameters
        ----------
        X : array, sparse matrix or table
            One observation a row, or a square matrix of distances for "precomputed".
        y : ignored
        sample_weight : array, optional
            A weight counts as so many repeats of its row.

        Returns
        -------
        AgglomerativeClustering
            This estimator, fitted.

        Raises
        ------
        ValueError
            Unless exactly one of `n_clusters` and `distance_threshold` is None, or if the data or
            the weights are not valid.

        Examples
        --------
        >>> AgglomerativeClustering().fit([[0], [1], [10]]).labels_
        array([0, 0, 1])
        """
        threshold = self.distance_threshold
        if (self.n_clusters is None) == (threshold is None):
            raise ValueError("exactly one of n_clusters and distance_threshold must be None")
        if threshold is not None and not (isinstance(threshold, numbers.Real) and threshold >= 0):
            raise ValueError(f"distance_threshold must be 0 or more, not {threshold!r}")
        X, graph = self._validate(X, reset=True), self.connectivity
        if callable(graph):
            graph = graph(np.asarray(X, object) if is_frame(X) else X)
        self._metric_args: dict[str, Any] = {} if self.packed is None else {"packed": self.packed}
        if self._is_mixed():
            columns = encode_columns(X, "X")
            X = np.column_stack([column.values for column in columns])
            self._columns = [column._replace(values=np.empty(0)) for column in columns]
            # Ordinal codes pass as numbers, which keeps the steps of unused levels.
            kinds = ["numeric" if column.kind == "ordinal" else column.kind for column in columns]
            self._metric_args["kinds"] = kinds
        weights, is_leaf = _read_weights(sample_weight, X.shape[0])
        leaves = X if is_leaf is None else X[is_leaf]
        given, metric = leaves, self._metric()
        if is_leaf is not None:
            given = leaves[:, is_leaf] if metric == "precomputed" else leaves
            graph = None if graph is None else sparse.csr_array(graph)[is_leaf][:, is_leaf]
        if _gives_matrix(metric):
            given, metric = squareform(np.asarray(metric(leaves)), checks=False), None

        # A cache may not know `ignore`, which keeps the progress report out of its key.
        ignored = {"ignore": ["progress"]} if self.progress else {}
        link: Any = hc.linkage
        if self.memory is not None:
            link = check_memory(self.memory).cache(link, **ignored)
        method_args: dict[str, Any] = {} if self.beta is None else {"beta": self.beta}
        is_whole = threshold is None or self.compute_full_tree
        Z = link(
            given, self.linkage, metric, weights=weights, connectivity=graph,
            max_height=None if is_whole else _last_below(threshold), progress=self.progress,
            workers=self.workers, max_memory=self.max_memory, **method_args, **self._metric_args,
        )  # fmt: skip
        self.linkage_matrix_, self.n_leaves_ = Z, len(Z) + 1
        self.children_, self.distances_ = Z[:, :2].astype(np.intp), Z[:, 2].copy()
        parts = 1 if graph is None else connected_components(sparse.csr_array(graph) != 0, False)[0]
        k = self.n_clusters if threshold is None else int((Z[:, 2] >= threshold).sum()) + 1
        self.n_connected_components_, self.n_clusters_ = parts, k
        labels = hc.cut(Z, k)
        if self.metric != "precomputed" and not self._is_mixed():
            labels = _numbered_by_value(labels, leaves)
        self._leaf_labels, self._is_leaf = labels, is_leaf
        self._known = None
        if self.metric != "precomputed":
            self._known = KnownRows(leaves, self._metric(), self._metric_args)
        self.labels_ = labels
        if is_leaf is not None:
            self.labels_ = np.empty(len(is_leaf), np.intp)
            self.labels_[is_leaf], self.labels_[~is_leaf] = labels, self._assign(X[~is_leaf])
        return self

    def predict(self, X: Any, max_distance: float | None = None) -> Array:
        """Give each row the label of the nearest fitted row.

        Parameters
        ----------
        X : array, sparse matrix or table
            New observations or, for "precomputed", their distances to the fitted rows.
        max_distance : float, optional
            A row that is farther than this from every fitted row gets -1.

        Returns
        -------
        ndarray
            One label for each row.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If `fit` has not been called.
        ValueError
            If the features are not those that were fitted.

        Examples
        --------
        >>> AgglomerativeClustering().fit([[0], [1], [10]]).predict([[8]])
        array([1])
        """
        check_is_fitted(self)
        check_max_distance(max_distance)
        X = self._validate(X, reset=False)
        X = encode_like(X, "X", self._columns) if self._is_mixed() else X
        return self._assign(X, max_distance)

    def _is_mixed(self) -> bool:
        return isinstance(self.metric, str) and self.metric.lower() in _MIXED

    def _metric(self) -> Any:
        return self.metric if callable(self.metric) else _ALIASES.get(self.metric, self.metric)

    def _assign(self, X: Any, max_distance: float | None = None) -> Array:
        if self._known is None:
            nearest, distances = _least(X if self._is_leaf is None else X[:, self._is_leaf])
        elif _gives_matrix(self.metric):
            between = np.asarray(self.metric(np.vstack([self._known.rows, X])))
            nearest, distances = _least(between[self.n_leaves_ :, : self.n_leaves_])
        elif callable(self.metric):
            rows = self._known.rows
            nearest, distances = pairwise_distances_argmin_min(X, rows, metric=self.metric)
        else:
            nearest, distances = self._known.nearest(X, self.workers, self.max_memory)
        return labels_within(self._leaf_labels[nearest], distances, max_distance)


def _least(distances: Array) -> tuple[Array, Array]:
    return distances.argmin(axis=1), distances.min(axis=1)


def _last_below(limit: Any) -> float:
    """Turn an exclusive limit into an inclusive one, of 0 or more."""
    return math.nextafter(limit, 0)


def _gives_matrix(metric: Any) -> bool:
    """Say whether a callable takes the whole table, as scikit-learn's do, and not two rows."""
    try:
        return callable(metric) and bool(inspect.signature(metric).bind(None))
    except TypeError, ValueError:
        return False


def _read_weights(sample_weight: ArrayLike | None, count: int) -> tuple[Array | None, Array | None]:
    """Give the weights above zero and, if some are zero, which rows they belong to."""
    if sample_weight is None:
        return None, None
    weights = np.asarray(sample_weight, np.float64)
    weights = np.full(count, weights) if weights.ndim == 0 else weights
    if weights.shape != (count,):
        raise ValueError(f"sample_weight must have shape ({count},), not {weights.shape}")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row")
    return weights[weights != 0], None if weights.all() else weights != 0


def _numbered_by_value(labels: Array, X: Any) -> Array:
    """Renumber the clusters by their least value of a fixed weighted sum of the features."""
    slopes = np.sqrt(np.arange(2, X.shape[1] + 2))
    sums = X @ slopes if sparse.issparse(X) else np.einsum("ij,j->i", X, slopes)
    least = np.full(labels.max() + 1, np.inf)
    np.fmin.at(least, labels, sums)
    return np.asarray(least.argsort(kind="stable").argsort()[labels])
