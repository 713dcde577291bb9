"""`Groups`, which documents its methods and leaves the work to other modules.

`Tree` imports this module, and so is known here only by its public name. The plots and the report
are imported on first use, because they load matplotlib.
"""

import html
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

import hclust_fast as hc

from .._runtime.progress import Callback
from . import clusters
from .change import Change
from .evidence import checks, effects, without
from .evidence.scores import SAMPLE, Sample, score_table
from .fitted import Cut
from .records.record import record
from .tables.text import heading, visible

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Groups:
    """Flat clusters: their labels, what they are like, and how far to trust them.

    `Tree.cut`, `Tree.cut_dynamic` and `replay` make them.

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

    tree: hc.Tree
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

    def describe(self, table: Any = None, *, top: int | None = None) -> pd.DataFrame:
        """Say what sets each cluster apart from the rows of the others, by effect size [1]_.

        For a number, the effect is Cohen's d: the difference of the two means over the pooled
        standard deviation. For a category it is Cohen's h, 2 asin(sqrt(p)) - 2 asin(sqrt(q)), for
        the shares p and q of the level that the cluster over-represents most. There are no
        p-values, because the clusters came from the same data.

        Parameters
        ----------
        table : table, optional
            Columns to describe in place of the features. A pandas table is matched by its index,
            and any other by position.
        top : int, optional
            How many features to list for each cluster; all by default.

        Returns
        -------
        DataFrame
            By cluster and feature, the largest effect first: the `effect`, the cluster's `mean` or
            share, that of the `others`, and the `count` of its values that are not missing.
            `level` is added if there are categories. Rows labelled -1 do not count.

        Raises
        ------
        ValueError
            If there is only one cluster, `table` lacks a row, or there is no `table` for a tree of
            given distances, sparse rows or packed bits.

        References
        ----------
        .. [1] Cohen, J. (1988). Statistical Power Analysis for the Behavioral Sciences, 2nd ed.

        Examples
        --------
        >>> groups = hc.cluster({"x": [0, 1, 2, 10, 11, 12]}, "single", "none").cut(2)
        >>> groups.describe()["effect"].round(1).to_dict()
        {(0, 'x'): -10.0, (1, 'x'): 10.0}
        """
        return effects.describe(self._cut, table, top)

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

    def sensitivity(
        self, *, sample: int | None = SAMPLE, progress: bool | Callback = False
    ) -> pd.DataFrame:
        """Compare the groups with those of other scalings, other linkages and shuffled rows.

        Parameters
        ----------
        sample : int or None
            Above so many rows, linkages are compared on a sample. None uses every row.
        progress : bool or callable
            As for `linkage`.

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
        with checks.tracking(progress, "sensitivity") as tracker:
            return checks.sensitivity(self._cut, sample, tracker)

    def stability(
        self, resamples: int | None = None, *, seed: int = 0, progress: bool | Callback = False
    ) -> pd.DataFrame:
        """Measure each cluster's Jaccard overlap with its best match in bootstrap refits [1]_.

        They are cut at this k or, for a forest that was cut by height, at that height.

        Parameters
        ----------
        resamples : int, optional
            100 by default, falling to 20 from 100,000 rows.
        seed : int
            Fixes the samples.
        progress : bool or callable
            As for `linkage`.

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
        with checks.tracking(progress, "stability") as tracker:
            return checks.stability(self._cut, resamples, seed, tracker)

    def influence(
        self, candidates: int | None = None, *, progress: bool | Callback = False
    ) -> pd.DataFrame:
        """Find the rows whose removal changes the groups, the most influential first.

        Parameters
        ----------
        candidates : int, optional
            How many rows to try; by default all, up to 3,000. If not all are tried, half are those
            that stay alone longest, and half are drawn at random.
        progress : bool or callable
            As for `linkage`.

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
        with checks.tracking(progress, "influence") as tracker:
            return checks.influence(self._cut, candidates, tracker)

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
        return Change(Groups(replace(self.tree, _fit=cut.fit), cut), merges, moved, agreement)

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

    def plot(
        self,
        *,
        leaves: int | None = None,
        ax: Axes | None = None,
        orientation: Literal["top", "left", "right"] = "top",
        annotations: Any = None,
        annotation_colors: Mapping[Any, Any] | None = None,
        support: pd.DataFrame | pd.Series | None = None,
    ) -> Axes:
        """Draw the dendrogram, with the cut marked and the clusters coloured.

        Parameters
        ----------
        leaves, ax, orientation, annotations, annotation_colors, support : optional
            As for `Tree.plot`.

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
        from .plots.dendrogram import dendrogram

        cut = self._cut
        return dendrogram(
            cut.fit, cut, leaves, ax, orientation, annotations, annotation_colors, support
        )

    def heatmap(
        self,
        *,
        columns: hc.Tree | Groups | bool | None = None,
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
        """Draw the heat map of `Tree.heatmap`, with the clusters numbered and set apart.

        Clusters in more than 30 blocks are a track in place of that.

        Parameters
        ----------
        columns, row_annotations, column_annotations, annotation_colors, values : optional
            As for `Tree.heatmap`.
        limits, cmap, row_labels, column_labels, figure : optional
            As for `Tree.heatmap`.

        Returns
        -------
        matplotlib Figure

        Raises
        ------
        ValueError
            As `Tree.heatmap` does.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> tree = hc.cluster({"x": [0, 1, 3, 10], "y": [5, 4, 4, 0]}, "single", "none")
        >>> figure = tree.cut(2).heatmap(columns=tree.column_tree().cut(2), figure=Figure())
        """
        from .plots.contents import contents
        from .plots.heatmap import heatmap

        shown = contents(
            self._cut, columns, values, row_annotations, column_annotations, annotation_colors
        )
        return heatmap(shown, figure, limits, cmap, row_labels, column_labels)

    def report(
        self,
        path: str | os.PathLike[str],
        *,
        checks: bool | None = None,
        source: str | os.PathLike[str] | None = None,
        heatmap: Mapping[str, Any] | None = None,
        progress: bool | Callback = False,
    ) -> None:
        """Write one self-contained HTML page about the groups.

        Parameters
        ----------
        path : str or path
            The file, which appears whole or not at all.
        checks : bool, optional
            By default the checks that refit are sized to take a few seconds, or twice as long as
            the fit did, and the page says what was sampled. True runs them in full, and False
            leaves them out, with the heat map.
        source : str or path, optional
            What the page calls the input, such as the name of its file.
        heatmap : dict, optional
            Arguments of `heatmap`, such as annotations.
        progress : bool or callable
            As for `linkage`.

        Raises
        ------
        FileNotFoundError
            If the file's folder does not exist.

        Examples
        --------
        >>> groups = hc.cluster({"x": [0, 1, 3, 10, 11, 13]}, "single", "none").cut(2)
        >>> groups.report("report.html", checks=False)
        """
        from .report.page import write_report

        write_report(
            self._cut,
            path,
            checks,
            None if source is None else str(source),
            heatmap or {},
            progress,
        )

    def __repr__(self) -> str:
        facts, summary = clusters.preview(self._cut)
        return f"{heading('Groups', facts)}\n{visible(repr(summary))}"

    def _repr_html_(self) -> str:
        facts, summary = clusters.preview(self._cut)
        table = visible(summary.to_html(max_rows=30, max_cols=20))
        return f"<pre>{html.escape(heading('Groups', facts))}</pre>{table}"
