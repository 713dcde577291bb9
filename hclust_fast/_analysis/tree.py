"""`Tree`, which documents its methods and leaves the work to other modules.

The plots are imported on first use, because they load matplotlib.
"""

import html
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from .._api.newick import to_newick
from .._runtime.progress import Callback
from . import frames
from .choices import GivenMetric
from .column_tree import column_fit
from .evidence import choice_of_k, cophenetic, shares
from .evidence.checks import tracking
from .evidence.gap import References
from .evidence.scores import SAMPLE, Sample
from .evidence.support import support_table, values_of
from .fitted import Fit
from .groups import Groups
from .leaves import leaf_order
from .space import Form
from .tables.table import Array
from .tables.text import heading

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Tree:
    """A tree of a table's rows, with the evidence for where to cut it. `cluster` makes one.

    Attributes
    ----------
    Z : ndarray, shape (n - 1, 4)
        SciPy's linkage matrix. Leaf i is the row ``index[i]``.
    index, dropped : pandas Index
        The rows that were clustered, and those that were left out.
    max_height : float or None
        Where merging stopped. `Z` joins the clusters that were left there at infinity.

    Examples
    --------
    >>> tree = hc.cluster({"x": [0, 1, None, 5]}, "single", "none", missing="drop")
    >>> tree.index.tolist(), tree.dropped.tolist()
    ([0, 1, 3], [2])
    """

    _fit: Fit

    @property
    def Z(self) -> Array:
        """SciPy's linkage matrix."""
        return self._fit.Z

    @property
    def index(self) -> pd.Index:
        """The rows that were clustered."""
        return self._fit.space.table.index

    @property
    def dropped(self) -> pd.Index:
        """The rows that were left out."""
        return self._fit.dropped

    @property
    def max_height(self) -> float | None:
        """The height at which merging stopped, if one was given."""
        return self._fit.space.choices.max_height

    @property
    def order(self) -> pd.Index:
        """The rows in the order of the leaves, from left to right."""
        return self.index[leaf_order(self.Z)]

    def values(self) -> pd.DataFrame:
        """Give the values that were clustered: transformed and scaled, but not weighted.

        Returns
        -------
        DataFrame
            In the table's order, without the dropped rows. Categories are as they were given.

        Raises
        ------
        ValueError
            If the tree is of given distances, sparse rows or packed bits.

        Examples
        --------
        >>> table = {"x": [1, 4], "y": [4, 64]}
        >>> tree = hc.cluster(table, "single", "none", transform="log2", row_scale="center")
        >>> tree.values().to_dict("list")
        {'x': [-1.0, -2.0], 'y': [1.0, 2.0]}
        """
        return frames.values_frame(self._fit.space)

    def distances(self) -> pd.DataFrame:
        """Give the distance of every two rows, as they were clustered.

        Returns
        -------
        DataFrame
            Square, in the table's order. A pair that is not listed has the distance `absent`.

        Raises
        ------
        MemoryError
            If the square does not fit `max_memory`.

        Examples
        --------
        >>> hc.cluster({"x": [0, 1, 3]}, "single", "none").distances().loc[0].tolist()
        [0.0, 1.0, 3.0]
        """
        return frames.distances_frame(self._fit.space)

    def column_tree(self, method: str | None = None, metric: GivenMetric | None = None) -> Tree:
        """Cluster the columns of `values`, which are not scaled again.

        Parameters
        ----------
        method : str, optional
            By default, the linkage of the rows.
        metric : str or callable, optional
            By default, that of the rows. Euclidean distance stands in for a function and for
            gower, seuclidean and mahalanobis, which were made for the features.

        Returns
        -------
        Tree
            Its `index` is the features, and the nominal ones are its `dropped`. It is whole,
            whatever `max_height` was.

        Raises
        ------
        ValueError
            If there are no `values`, or the metric is undefined on the columns.

        Examples
        --------
        >>> tree = hc.cluster({"x": [0, 1, 3], "y": [9, 5, 0], "z": [0, 1, 4]}, "average", "none")
        >>> tree.column_tree().order.tolist()
        ['y', 'x', 'z']
        """
        return Tree(column_fit(self._fit.space, method, metric))

    def cut(
        self, k: int | None = None, *, height: float | None = None, min_size: int | None = None
    ) -> Groups:
        """Cut the tree into flat clusters, by the rules of `hc.cut`.

        Parameters
        ----------
        k : int, optional
            The number of clusters.
        height : float, optional
            Keep the merges up to this height. Give either this or `k`.
        min_size : int, optional
            Label the rows of smaller clusters -1.

        Returns
        -------
        Groups

        Raises
        ------
        ValueError
            Unless exactly one of `k` and `height` is given, if no cut has `k` clusters, or if the
            cut would need merges above `max_height`.
        TypeError
            If either is a list.

        Examples
        --------
        >>> tree = hc.cluster({"x": [0, 1, 3, 10, 11, 13]}, "single", "none")
        >>> tree.cut(2).labels.tolist()
        [0, 0, 0, 1, 1, 1]
        """
        if any(map(pd.api.types.is_list_like, (k, height))):
            raise TypeError("a tree is cut at one k or one height; hc.cut(tree.Z, ...) takes lists")
        cut = self._fit.cut(k, height, min_size)
        if self._fit.space.form is Form.PAIRS and not min_size and cut.k < self._fit.trees:
            leave = f"the pairs leave {self._fit.trees:,} separate trees"
            if self._fit.space.choices.reading.absent == float("inf"):
                raise ValueError(f"{leave}, infinitely far apart, so there is no cut at {cut.rule}")
            warnings.warn(f"{leave}, so this cut joins some that no pair relates", stacklevel=2)
        return Groups(self, cut)

    def cut_dynamic(
        self,
        min_size: int = 20,
        deep_split: int = 1,
        *,
        height: float | None = None,
        progress: bool | Callback = False,
    ) -> Groups:
        """Cut each branch at its own height, by the dynamic hybrid method of `hc.cut_dynamic`.

        Parameters
        ----------
        min_size : int
            The fewest rows of a cluster.
        deep_split : int
            From 0 to 4. More gives more and smaller clusters.
        height : float, optional
            No merge above it counts. A tree that stopped at `max_height` needs it.
        progress : bool or callable
            As for `linkage`.

        Returns
        -------
        Groups
            A row that is in no cluster is labelled -1.

        Raises
        ------
        ValueError
            For listed pairs, an argument out of range, or a cut that needs merges above
            `max_height`.

        Examples
        --------
        >>> tree = hc.cluster({"x": [0, 1, 3, 20, 21, 23, 90]}, "average", "none")
        >>> tree.cut_dynamic(3, deep_split=3).labels.tolist()
        [0, 0, 0, 1, 1, 1, -1]
        """
        cut = self._fit.cut_dynamic(min_size, deep_split, height, progress)
        if not cut.k:
            warnings.warn(f"no branch is a cluster of min_size={min_size} rows", stacklevel=2)
        return Groups(self, cut)

    def merges(self) -> pd.DataFrame:
        """List the merges, up to `max_height` if there is one.

        Returns
        -------
        DataFrame
            By node: `left`, `right`, `height`, `size`, and `gap`, the rise to the next merge.
            Ward's linkage adds `ss_increase`, the rise in the within-cluster sum of squares.

        Examples
        --------
        >>> tree = hc.cluster({"x": [0, 1, 3, 10, 11, 13]}, "single", "none")
        >>> tree.merges()["gap"].tolist()
        [0.0, 1.0, 0.0, 5.0, nan]
        """
        return self._fit.merges()

    def feature_shares(self) -> pd.DataFrame:
        """Give each feature's share of the distance, or of its square, summed over all pairs.

        Returns
        -------
        DataFrame
            By feature: its `transform`, `scale`, `weight` and `share`.

        Raises
        ------
        ValueError
            If the metric is not a sum over features.

        Examples
        --------
        >>> tree = hc.cluster({"x": [0, 1, 5], "y": [0, 2, 10]}, "ward", "none")
        >>> tree.feature_shares()["share"].round(2).tolist()
        [0.2, 0.8]
        """
        return shares.feature_shares(self._fit.space)

    def suggest_k(
        self,
        ks: Iterable[int] | None = None,
        *,
        sample: Sample = "auto",
        gap: bool = False,
        references: int = 100,
        seed: int = 0,
        progress: bool | Callback = False,
    ) -> pd.DataFrame:
        """Give the evidence for each number of clusters. Higher is better in each score.

        Parameters
        ----------
        ks : iterable of int, optional
            By default 2 to 10, and the k of the largest gaps in height. Under `max_height`, those
            of them that the tree has, and the k at which it stopped.
        sample : int, "auto" or None
            As for `Groups.scores`.
        gap : bool
            Add the gap statistic [3]_, and k = 1 to the default `ks`. It is the mean of log W over
            the references, less the table's own, for the within-cluster sum of squares W.
        references, seed : int
            How many tables to draw and cluster for it, uniformly in the box of the principal axes.
        progress : bool or callable
            As for `linkage`.

        Returns
        -------
        DataFrame
            By k: `height_gap`, the range of heights that give k clusters, the mean `silhouette`
            [1]_ and `calinski_harabasz` [2]_. `silhouette_sample` is added if rows were sampled.
            `gap` adds `within_ss`, `gap` and `gap_error`. The paper takes the least k whose gap is
            at least the next one's gap less its error.

        Raises
        ------
        ValueError
            If a k is not from 1 to the number of rows or needs merges above `max_height`, the
            sample is too small, or `gap` is asked of rows that have no sums of squares.

        References
        ----------
        .. [1] Rousseeuw, P. J. (1987). Silhouettes: a graphical aid to the interpretation and
           validation of cluster analysis. J. Comput. Appl. Math. 20, 53-65.
        .. [2] Calinski, T. and Harabasz, J. (1974). A dendrite method for cluster analysis.
           Communications in Statistics 3, 1-27.
        .. [3] Tibshirani, R., Walther, G. and Hastie, T. (2001). Estimating the number of clusters
           in a data set via the gap statistic. J. R. Stat. Soc. B 63, 411-423.

        Examples
        --------
        >>> tree = hc.cluster({"x": [0, 1, 3, 10, 11, 13]}, "single", "none")
        >>> int(tree.suggest_k()["silhouette"].idxmax())
        2
        """
        with tracking(progress, "suggest_k") as tracker:
            drawn = References(references, seed, tracker) if gap else None
            return choice_of_k.suggest_k(self._fit, ks, sample, drawn)

    def support(
        self,
        resamples: int = 1000,
        multiscale: bool = True,
        seed: int = 0,
        *,
        progress: bool | Callback = False,
    ) -> pd.DataFrame:
        """Measure how firmly the features support each branch, by drawing them with replacement.

        The share of the new trees that hold a branch [1]_ is biased. At r times the number of
        features it is about 1 - Phi(v sqrt(r) + c / sqrt(r)), and the approximately unbiased value
        [2]_ is 1 - Phi(v - c). The values that were clustered are drawn, and not scaled again.

        Parameters
        ----------
        resamples : int
            How many trees to build at each r.
        multiscale : bool
            Take r = 0.5, 0.6, ..., 1.4. False takes only r = 1, and gives no `au`.
        seed : int
            Fixes the samples. The result does not depend on `workers`.
        progress : bool or callable
            As for `linkage`.

        Returns
        -------
        DataFrame
            By node: `left`, `right`, `height` and `size`, as in `merges`; the share `bp` at r = 1;
            `au`, and its standard error `au_error`. A sample on which a distance is undefined does
            not count, and `resamples` then says how many did at r = 1.

        Raises
        ------
        ValueError
            For given distances, packed bits, mahalanobis, or fewer than 3 features.

        References
        ----------
        .. [1] Felsenstein, J. (1985). Confidence limits on phylogenies: an approach using the
           bootstrap. Evolution 39, 783-791.
        .. [2] Shimodaira, H. (2002). An approximately unbiased test of phylogenetic tree selection.
           Systematic Biology 51, 492-508.

        Examples
        --------
        >>> tree = hc.cluster([[0, 0, 1], [1, 0, 0], [9, 8, 9], [8, 9, 9]], "average", "none")
        >>> tree.support(100)["au"].tolist()
        [1.0, 1.0, 1.0]
        """
        with tracking(progress, "support") as tracker:
            return support_table(self._fit, resamples, multiscale, seed, tracker)

    def cophenetic_correlation(self, *, sample: int | None = SAMPLE) -> float:
        """Measure how well the heights keep the distances, by their correlation [1]_.

        Parameters
        ----------
        sample : int or None
            Above so many rows, estimate it from so many. None uses every row.

        Returns
        -------
        float
            An estimate has the attribute `sample`, and its repr says so.

        Raises
        ------
        ValueError
            If the tree stopped at `max_height`, a distance is infinite, or the sample is too small.

        References
        ----------
        .. [1] Sokal, R. R. and Rohlf, F. J. (1962). The comparison of dendrograms by objective
           methods. Taxon 11, 33-40.

        Examples
        --------
        >>> tree = hc.cluster({"x": [0, 1, 3, 10, 11, 13]}, "single", "none")
        >>> round(tree.cophenetic_correlation(), 1)
        0.9
        """
        if self._fit.fewest > 1:
            raise self._fit.stopped("the heights between them are unknown")
        return cophenetic.correlation(self._fit.space, self.Z, sample)

    def plot(
        self,
        k: int | None = None,
        *,
        height: float | None = None,
        leaves: int | None = None,
        ax: Axes | None = None,
        orientation: Literal["top", "left", "right"] = "top",
        annotations: Any = None,
        annotation_colors: Mapping[Any, Any] | None = None,
        support: pd.DataFrame | pd.Series | None = None,
    ) -> Axes:
        """Draw the dendrogram, and a cut if one is given.

        Parameters
        ----------
        k, height : optional
            As for `cut`.
        leaves : int, optional
            How many branches to show. By default, all rows up to 500, and then the top branches.
        ax : matplotlib Axes, optional
            Where to draw; a new figure by default. The rows are named if their names fit.
        orientation : {"top", "left", "right"}
            Where the root is.
        annotations, annotation_colors : optional
            Tracks between the leaves and their names, as for `heatmap`. A branch of several rows
            shows their mean, or their most common category.
        support : DataFrame or Series, optional
            What `support` gave, or some of its rows, or one column. It is written at the merges in
            percent.

        Returns
        -------
        matplotlib Axes

        Raises
        ------
        ValueError
            If the cut or `leaves` is out of range.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> tree = hc.cluster({"x": [0, 1, 3, 10, 11, 13]}, "single", "none")
        >>> tree.plot(ax=Figure().add_subplot()).get_ylabel()
        'height (single linkage)'
        """
        from .plots.dendrogram import dendrogram

        cut = None if k is None and height is None else self.cut(k, height=height)._cut
        return dendrogram(
            self._fit, cut, leaves, ax, orientation, annotations, annotation_colors, support
        )

    def heatmap(
        self,
        *,
        columns: Tree | Groups | bool | None = None,
        row_annotations: Any = None,
        column_annotations: Any = None,
        annotation_colors: Mapping[Any, Any] | None = None,
        values: Any = None,
        limits: tuple[float, float] | None = None,
        cmap: Any = None,
        row_labels: Any = None,
        column_labels: Any = None,
        figure: Figure | None = None,
    ) -> Figure:
        """Draw the values that were clustered, with the trees of their rows and columns.

        Under correlation each row is standardised, and under cosine it has length 1. Given
        distances are drawn as their matrix, and nominal features as tracks. Every row has the same
        height; where rows outnumber pixels, neighbours are averaged.

        Parameters
        ----------
        columns : Tree, Groups or False, optional
            The order of the columns, and with Groups the gaps between them; False for the table's
            order. By default `column_tree()`.
        row_annotations, column_annotations : table, optional
            A track for each of its columns, of categories or of numbers. A pandas table is matched
            by its index, and any other by position.
        annotation_colors : dict, optional
            By annotation: a dict of colours by category, or for numbers what `cmap` takes.
        values : table, optional
            Other values to draw, such as those before scaling. They are matched like annotations.
        limits : (low, high), optional
            The values at the ends of the colours. By default, a few extremes do not set them.
        cmap : str, Colormap or list of colours, optional
            By default it diverges from 0 for values of both signs, and is otherwise sequential.
        row_labels, column_labels : list, dict or False, optional
            The names to show, or a dict or Series from those to their texts. By default, all if
            they fit.
        figure : matplotlib Figure, optional
            Where to draw; by default a new figure, of a size that suits the table.

        Returns
        -------
        matplotlib Figure
            A new one keeps its text as text in PDF and SVG.

        Raises
        ------
        ValueError
            If names do not match, a colour or a limit is invalid, or there are no `values` for a
            tree of sparse rows, packed bits or listed pairs.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> tree = hc.cluster({"x": [0, 1, 3, 10], "y": [5, 4, 4, 0]}, "single", "none")
        >>> figure = tree.heatmap(row_annotations={"site": list("aabb")}, figure=Figure())
        """
        from .plots.contents import contents
        from .plots.heatmap import heatmap

        shown = contents(
            self._fit, columns, values, row_annotations, column_annotations, annotation_colors
        )
        return heatmap(shown, figure, limits, cmap, row_labels, column_labels)

    def to_newick(self, *, support: pd.DataFrame | pd.Series | None = None) -> str:
        """Write the tree in Newick format, as `hc.to_newick` does.

        Parameters
        ----------
        support : DataFrame or Series, optional
            What `support` gave, or one column of it. Each merge is named by its `au`, or else by
            its `bp`, from 0 to 1.

        Returns
        -------
        str
            The leaves are named by the table's index. A forest has a line for each tree.

        Examples
        --------
        >>> tree = hc.cluster({"x": [0, 1, 3, 10, 11, 13]}, "single", "none")
        >>> tree.to_newick().count("(")
        5
        """
        values = None if support is None else values_of(self._fit, support).iloc[:, 0]
        return to_newick(self.Z, self.index, support=values)

    def _best_cut(self, min_size: int | None) -> Groups:
        return Groups(self, choice_of_k.best_cut(self._fit, min_size))

    def __repr__(self) -> str:
        return heading("Tree", self._fit.facts())

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"
