"""`Tree` and `Groups`, which document the methods and leave the work to other modules.

Each of them gives the other, so they share a file. The plots and the report are imported on first
use, because they load matplotlib.
"""

import html
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from .._api.newick import to_newick
from . import clusters
from .change import Change
from .evidence import checks, choice_of_k, cophenetic, shares, without
from .evidence.scores import SAMPLE, Sample, score_table
from .fitted import Cut, Fit
from .records.record import record
from .tables.table import Array
from .tables.text import heading, visible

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
        return Groups(self, self._fit.cut(k, height, min_size))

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
        self, ks: Iterable[int] | None = None, *, sample: Sample = "auto"
    ) -> pd.DataFrame:
        """Give the evidence for each number of clusters. Higher is better in each column.

        Parameters
        ----------
        ks : iterable of int, optional
            By default 2 to 10, and the k of the largest gaps in height. Under `max_height`, those
            of them that the tree has, and the k at which it stopped.
        sample : int, "auto" or None
            As for `Groups.scores`.

        Returns
        -------
        DataFrame
            By k: `height_gap`, the range of heights that give k clusters, the mean `silhouette`
            [1]_ and `calinski_harabasz` [2]_. `silhouette_sample` is added if rows were sampled.

        Raises
        ------
        ValueError
            If a k is not from 1 to the number of rows or needs merges above `max_height`, or the
            sample is too small.

        References
        ----------
        .. [1] Rousseeuw, P. J. (1987). Silhouettes: a graphical aid to the interpretation and
           validation of cluster analysis. J. Comput. Appl. Math. 20, 53-65.
        .. [2] Calinski, T. and Harabasz, J. (1974). A dendrite method for cluster analysis.
           Communications in Statistics 3, 1-27.

        Examples
        --------
        >>> tree = hc.cluster({"x": [0, 1, 3, 10, 11, 13]}, "single", "none")
        >>> int(tree.suggest_k()["silhouette"].idxmax())
        2
        """
        return choice_of_k.suggest_k(self._fit, ks, sample)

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
    ) -> Axes:
        """Draw the dendrogram, and a cut if one is given.

        Parameters
        ----------
        k, height : optional
            As for `cut`.
        leaves : int, optional
            How many branches to show. By default, all rows up to 500, and then the top branches.
        ax : matplotlib Axes, optional
            Where to draw; a new figure by default.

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
        from .plots.figures import dendrogram

        cut = None if k is None and height is None else self.cut(k, height=height)._cut
        return dendrogram(self._fit, cut, leaves, ax)

    def heatmap(self, *, figure: Figure | None = None) -> Figure:
        """Draw the standardised features, with rows in the tree's order and columns clustered.

        Parameters
        ----------
        figure : matplotlib Figure, optional
            Where to draw; a new figure by default.

        Returns
        -------
        matplotlib Figure

        Raises
        ------
        ValueError
            If no feature is a number.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> tree = hc.cluster({"x": [0, 1, 3, 10, 11, 13]}, "single", "none")
        >>> figure = tree.heatmap(figure=Figure())
        """
        from .plots.figures import heatmap

        return heatmap(self._fit, None, figure)

    def to_newick(self) -> str:
        """Write the tree in Newick format, as `hc.to_newick` does.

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
        return to_newick(self.Z, self.index)

    def _best_cut(self, min_size: int | None) -> Groups:
        return Groups(self, choice_of_k.best_cut(self._fit, min_size))

    def __repr__(self) -> str:
        return heading("Tree", self._fit.facts())

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


@dataclass(frozen=True, repr=False, eq=False)
class Groups:
    """Flat clusters: their labels, what they are like, and how far to trust them.

    `Tree.cut` and `replay` make them.

    Attributes
    ----------
    tree : Tree
        The tree that was cut.
    k : int
        The number of clusters.
    labels : pandas Series
        The cluster of each row of the table.

    Examples
    --------
    >>> groups = hc.cluster({"x": [0, 1, 3, 10, 11, 13]}, "single", "none").cut(2)
    >>> groups.k, groups.labels.tolist()
    (2, [0, 0, 0, 1, 1, 1])
    """

    tree: Tree
    _cut: Cut

    @property
    def k(self) -> int:
        """The number of clusters."""
        return self._cut.k

    @property
    def labels(self) -> pd.Series:
        """Each row's cluster. -1 marks a dropped row, or one in a cluster below `min_size`."""
        return pd.Series(self._cut.all_labels(), self._cut.fit.whole.index, name="cluster")

    def summary(self) -> pd.DataFrame:
        """Describe each cluster in the features' own units.

        Returns
        -------
        DataFrame
            By cluster: its `size`, the mean of each number and the mode of each category. Packed
            bits have no means.

        Examples
        --------
        >>> groups = hc.cluster({"x": [0, 1, 3, 10, 11, 13]}, "single", "none").cut(2)
        >>> groups.summary().round(1).to_dict("list")
        {'size': [3, 3], 'x': [1.3, 11.3]}
        """
        return clusters.summary(self._cut)

    def scores(self, *, sample: Sample = "auto") -> pd.Series:
        """Score how compact and how separate the clusters are.

        Parameters
        ----------
        sample : int, "auto" or None
            Above so many rows, the silhouette is the mean of so many, each scored against all rows.
            "auto" scores every row up to 10,000, and above that enough for a standard error near
            0.01. None scores every row.

        Returns
        -------
        Series
            The mean `silhouette` [1]_ and `calinski_harabasz` [2]_, for which higher is better, and
            `davies_bouldin` [3]_, for which lower is. An undefined score is NaN.
            `silhouette_sample` is added if rows were sampled.

        Raises
        ------
        ValueError
            If the sample is too small.

        References
        ----------
        .. [1] Rousseeuw, P. J. (1987). Silhouettes: a graphical aid to the interpretation and
           validation of cluster analysis. J. Comput. Appl. Math. 20, 53-65.
        .. [2] Calinski, T. and Harabasz, J. (1974). A dendrite method for cluster analysis.
           Communications in Statistics 3, 1-27.
        .. [3] Davies, D. L. and Bouldin, D. W. (1979). A cluster separation measure. IEEE Trans.
           Pattern Anal. Mach. Intell. 1, 224-227.

        Examples
        --------
        >>> groups = hc.cluster({"x": [0, 1, 3, 10, 11, 13]}, "single", "none").cut(2)
        >>> round(float(groups.scores()["silhouette"]), 1)
        0.8
        """
        return score_table(self._cut, sample)

    def medoids(self) -> pd.Series:
        """Name each cluster's representative: the member with the least summed distance.

        The distances are those that were clustered. Among equals, the first row is taken.

        Returns
        -------
        Series
            By cluster, a label of the table's index.

        Raises
        ------
        MemoryError
            If the work does not fit `max_memory`.

        Examples
        --------
        >>> groups = hc.cluster({"x": [0, 1, 3, 10, 11, 13]}, "single", "none").cut(2)
        >>> groups.medoids().tolist()
        [1, 4]
        """
        names = self.tree.index[clusters.medoid_rows(self._cut)].to_flat_index()
        return pd.Series(names, pd.RangeIndex(self.k, name="cluster"), name="medoid")

    def predict(self, new_rows: Any, max_distance: float | None = None) -> pd.Series:
        """Give each new row the label of its nearest clustered row, under the fitted scaling.

        Parameters
        ----------
        new_rows : table or array
            Without column names, it has the table's columns or just its features.
        max_distance : float, optional
            A row that is farther than this from every clustered row gets -1. It is a distance
            between scaled rows, as the heights are.

        Returns
        -------
        Series
            The labels. Under ``missing="drop"``, a row with a missing value gets -1.

        Raises
        ------
        ValueError
            If the tree is of given distances or of a function, or a feature is absent, or a value
            is missing under ``missing="error"``.

        Examples
        --------
        >>> groups = hc.cluster({"x": [0, 1, 3, 10, 11, 13]}, "single", "none").cut(2)
        >>> groups.predict({"x": [12, 2]}).tolist()
        [1, 0]
        >>> groups.predict({"x": [12, 6]}, max_distance=2).tolist()
        [1, -1]
        """
        return clusters.predict(self._cut, new_rows, max_distance)

    def sensitivity(self, *, sample: int | None = SAMPLE) -> pd.DataFrame:
        """Compare the groups with those of other scalings, other linkages and shuffled rows.

        Parameters
        ----------
        sample : int or None
            Above so many rows, linkages are compared on a sample. None uses every row.

        Returns
        -------
        DataFrame
            By change: the `adjusted_rand` index [1]_ and the clusters' `sizes`, at this k. `rows`
            and `is_sample` are added if rows were sampled, and `error` if a refit failed. A forest
            that was cut by height is compared at that height, and so only under the changes that
            keep its units: no other scaling, and Ward's linkage with no other.

        Raises
        ------
        ValueError
            If the sample is too small.

        References
        ----------
        .. [1] Hubert, L. and Arabie, P. (1985). Comparing partitions. J. Classification 2, 193-218.

        Examples
        --------
        >>> groups = hc.cluster({"x": [0, 1, 3, 10, 11, 13]}, "single", "none").cut(2)
        >>> float(groups.sensitivity()["adjusted_rand"].min())
        1.0
        """
        return checks.sensitivity(self._cut, sample)

    def stability(self, resamples: int | None = None, *, seed: int = 0) -> pd.DataFrame:
        """Measure each cluster's Jaccard overlap with its best match in bootstrap refits [1]_.

        They are cut at this k or, for a forest that was cut by height, at that height.

        Parameters
        ----------
        resamples : int, optional
            100 by default, falling to 20 from 100,000 rows.
        seed : int
            Fixes the samples.

        Returns
        -------
        DataFrame
            By cluster: its `size`, the mean `jaccard`, the `lowest`, the fraction of samples in
            which it `dissolved` (0.5 or less), and the number of `resamples` that counted.

        Raises
        ------
        ValueError
            If `resamples` is not a whole number of 1 or more.

        References
        ----------
        .. [1] Hennig, C. (2007). Cluster-wise assessment of cluster stability. Computational
           Statistics & Data Analysis 52, 258-271.

        Examples
        --------
        >>> groups = hc.cluster({"x": [0, 1, 3, 10, 11, 13]}, "single", "none").cut(2)
        >>> bool((groups.stability(20)["jaccard"] > 0.75).all())
        True
        """
        return checks.stability(self._cut, resamples, seed)

    def influence(self, candidates: int | None = None) -> pd.DataFrame:
        """Find the rows whose removal changes the groups, the most influential first.

        Parameters
        ----------
        candidates : int, optional
            How many rows to try; by default all, up to 3,000. If not all are tried, half are those
            that stay alone longest, and half are drawn at random.

        Returns
        -------
        DataFrame
            By row: its `cluster`, the `adjusted_rand` index [1]_ without it, and how many rows
            `moved`. `rows_tried` is added if that is not all of them.

        Raises
        ------
        ValueError
            If `candidates` is not a whole number of 1 or more.

        References
        ----------
        .. [1] Hubert, L. and Arabie, P. (1985). Comparing partitions. J. Classification 2, 193-218.

        Examples
        --------
        >>> tree = hc.cluster({"x": [0, 1, 4, 10, 100]}, "single", "none")
        >>> tree.cut(height=7).influence().index.tolist()
        [2]
        """
        return checks.influence(self._cut, candidates)

    def without(self, rows: Any) -> Change:
        """Refit without some rows, and compare the merges and the groups.

        Parameters
        ----------
        rows : label or list of labels
            Of the table's index.

        Returns
        -------
        Change
            The new `groups`, the fate of the `merges`, the rows `moved`, and `adjusted_rand`.

        Raises
        ------
        ValueError
            If a label is unknown, or no row would be left.
        TypeError
            If `rows` is a boolean mask.

        Examples
        --------
        >>> groups = hc.cluster({"x": [0, 1, 3, 10, 11, 13]}, "single", "none").cut(2)
        >>> groups.without([5]).groups.labels.tolist()
        [0, 0, 0, 1, 1, -1]
        """
        cut, merges, moved, agreement = without.without(self._cut, rows)
        return Change(Groups(Tree(cut.fit), cut), merges, moved, agreement)

    def record(self) -> dict[str, Any]:
        """Record the analysis, so that `replay` can repeat it.

        Returns
        -------
        dict
            Every choice and convention, a hash of the data, and the labels, ready for JSON.

        Examples
        --------
        >>> groups = hc.cluster({"x": [0, 1, 3, 10, 11, 13]}, "single", "none").cut(2)
        >>> groups.record()["cut"]
        {'k': 2, 'height': None, 'min_size': None}
        """
        return record(self._cut)

    def plot(self, *, leaves: int | None = None, ax: Axes | None = None) -> Axes:
        """Draw the dendrogram, with the cut marked and the clusters coloured.

        Parameters
        ----------
        leaves : int, optional
            How many branches to show. By default, all rows up to 500, and then the top branches.
        ax : matplotlib Axes, optional
            Where to draw; a new figure by default.

        Returns
        -------
        matplotlib Axes

        Raises
        ------
        ValueError
            If `leaves` is out of range.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> groups = hc.cluster({"x": [0, 1, 3, 10, 11, 13]}, "single", "none").cut(2)
        >>> groups.plot(ax=Figure().add_subplot()).lines[0].get_label()
        'cut at k = 2'
        """
        from .plots.figures import dendrogram

        return dendrogram(self._cut.fit, self._cut, leaves, ax)

    def heatmap(self, *, figure: Figure | None = None) -> Figure:
        """Draw the heatmap of `Tree.heatmap`, with the clusters coloured.

        Parameters
        ----------
        figure : matplotlib Figure, optional
            Where to draw; a new figure by default.

        Returns
        -------
        matplotlib Figure

        Raises
        ------
        ValueError
            If no feature is a number.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> groups = hc.cluster({"x": [0, 1, 3, 10, 11, 13]}, "single", "none").cut(2)
        >>> figure = groups.heatmap(figure=Figure())
        """
        from .plots.figures import heatmap

        return heatmap(self._cut.fit, self._cut, figure)

    def report(self, path: str | os.PathLike[str], *, checks: bool | None = None) -> None:
        """Write one self-contained HTML page about the groups.

        Parameters
        ----------
        path : str or path
            The file, which appears whole or not at all.
        checks : bool, optional
            Whether to run the checks that refit; by default, only on small tables.

        Raises
        ------
        FileNotFoundError
            If the file's folder does not exist.

        Examples
        --------
        >>> groups = hc.cluster({"x": [0, 1, 3, 10, 11, 13]}, "single", "none").cut(2)
        >>> groups.report("report.html", checks=False)
        """
        from .report import write_report

        write_report(self._cut, path, checks)

    def __repr__(self) -> str:
        facts, summary = clusters.preview(self._cut)
        return f"{heading('Groups', facts)}\n{visible(repr(summary))}"

    def _repr_html_(self) -> str:
        facts, summary = clusters.preview(self._cut)
        table = visible(summary.to_html(max_rows=30, max_cols=20))
        return f"<pre>{html.escape(heading('Groups', facts))}</pre>{table}"
