"""`compare`, and the `Comparison` of two trees that it gives."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._api.cut import read_linkage_matrix
from .._core.tools.dendrogram import pruned
from .._inputs.names import shown
from .._plan import costs
from .._runtime import machine_limits
from .._runtime.progress import Callback, reporting
from .._runtime.thread_pool import ThreadPool
from .evidence import agreement
from .tables.table import Array, plain
from .tree import Tree

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Comparison:
    """How far two trees agree. `compare` makes one.

    Attributes
    ----------
    cophenetic : float
        Pearson's correlation, over all pairs of leaves, of the heights at which they meet.
    baker_gamma : float
        Spearman's correlation of the merges at which they meet. It ignores the heights.
    robinson_foulds : int
        The number of branches that only one of the trees has, from 0 to 2 (leaves - 2).
    leaves : int
        The number of leaves that were compared.

    Examples
    --------
    >>> X = [[0], [2], [5], [9]]
    >>> hc.compare(hc.linkage(X, "single"), hc.linkage(X, "complete")).robinson_foulds
    2
    """

    cophenetic: float
    baker_gamma: float
    robinson_foulds: int
    leaves: int
    _trees: tuple[Array, Array] = field(repr=False)
    _names: pd.Index = field(repr=False)
    _titles: tuple[str, str] = field(repr=False)

    def plot(
        self, *, titles: tuple[str, str] | None = None, figure: Figure | None = None
    ) -> Figure:
        """Draw a tanglegram: the trees face to face, with a line between each leaf's two places.

        Children are swapped to untangle the lines. Subtrees that are the same in both trees are
        coloured, and a branch that only one tree has is dashed.

        Parameters
        ----------
        titles : pair of str, optional
            By default each tree's linkage and distance.
        figure : matplotlib Figure, optional
            Where to draw; a new figure by default.

        Returns
        -------
        matplotlib Figure

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> X = [[0], [2], [5], [9]]
        >>> both = hc.compare(hc.linkage(X, "single"), hc.linkage(X, "complete"))
        >>> both.plot(titles=("single", "complete"), figure=Figure()).axes[0].get_title()
        'single'
        """
        from .plots.tanglegram import tanglegram

        if titles is not None and (isinstance(titles, str) or len(titles) != 2):
            raise ValueError(f"titles must be a pair of texts, not {shown(titles)}")
        trees = agreement.untangled(*self._trees)
        return tanglegram(trees, self._names, titles or self._titles, figure)


def compare(
    a: Tree | ArrayLike,
    b: Tree | ArrayLike,
    *,
    workers: int | None = None,
    progress: bool | Callback = False,
) -> Comparison:
    """Measure how far two trees agree, over all pairs of leaves and without a matrix of them.

    Parameters
    ----------
    a, b : Tree, or array_like of shape (n - 1, 4)
        Two Trees are matched by the labels of their rows, and pruned to those that both have. A
        linkage matrix is matched by position.
    workers, progress
        As for `linkage`.

    Returns
    -------
    Comparison
        With `cophenetic` [1]_, `baker_gamma` [2]_, `robinson_foulds` [3]_, and `plot()`.

    Raises
    ------
    ValueError
        If the leaves cannot be matched, fewer than 3 are shared, or a tree is a forest.

    References
    ----------
    .. [1] Sokal, R. R. and Rohlf, F. J. (1962). The comparison of dendrograms by objective methods.
       Taxon 11, 33-40.
    .. [2] Baker, F. B. (1974). Stability of two hierarchical grouping techniques. Case I:
       sensitivity to data errors. J. Am. Stat. Assoc. 69, 440-445.
    .. [3] Robinson, D. F. and Foulds, L. R. (1981). Comparison of phylogenetic trees. Mathematical
       Biosciences 53, 131-147.

    Examples
    --------
    >>> table = {"x": [0, 2, 5, 9]}
    >>> both = hc.compare(hc.cluster(table, "single", "none"), hc.cluster(table, "ward", "none"))
    >>> round(both.baker_gamma, 2)
    0.37
    """
    first, second, names = _matched(a, b)
    if len(names) < 3:
        raise ValueError(f"compare needs 3 leaves or more that both trees have, not {len(names)}")
    for name, Z in (("a", first), ("b", second)):
        if np.isinf(Z[:, 2]).any():
            raise ValueError(
                f"{name} has an infinite height, as after max_height, so some pairs never meet"
            )
    workers = machine_limits.check_workers(workers)
    workers = machine_limits.workers_for(workers, len(names) < costs.SCORING_THREADS_FROM)
    with reporting(progress, name="compare") as tracker, ThreadPool(workers, tracker) as threads:
        threads.stage(0.5)
        cophenetic = agreement.cophenetic(first, second, threads)
        threads.stage(1)
        gamma = agreement.baker_gamma(first, second, threads)
    unshared = 2 * int(np.count_nonzero(~agreement.is_shared(first, second)))
    titles = _title(a, "a"), _title(b, "b")
    return Comparison(cophenetic, gamma, unshared, len(names), (first, second), names, titles)


def _matched(a: Any, b: Any) -> tuple[Array, Array, pd.Index]:
    """Number the leaves of both trees alike, and name them."""
    first, second = (
        read_linkage_matrix(each.Z if isinstance(each, Tree) else each).copy() for each in (a, b)
    )
    indexes = [each.index for each in (a, b) if isinstance(each, Tree)]
    if len(indexes) < 2 or a.index.equals(b.index):
        if len(first) != len(second):
            raise ValueError(f"a has {len(first) + 1:,} leaves, but b has {len(second) + 1:,}")
        return first, second, indexes[0] if indexes else pd.RangeIndex(len(first) + 1)
    for name, index in zip("ab", indexes, strict=True):
        for label in index[index.duplicated()][:1]:
            raise ValueError(f"{name} has the row {shown(plain(label))} twice, so it has no match")
    places = b.index.get_indexer(a.index)
    if len(shared := np.flatnonzero(places >= 0)):
        first, second = pruned(first, shared), pruned(second, places[shared])
    return first, second, a.index[shared]


def _title(tree: object, default: str) -> str:
    if not isinstance(tree, Tree):
        return default
    choices = tree._fit.space.choices
    return f"{choices.method} linkage, {choices.traits.name}"
