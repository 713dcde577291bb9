"""Lets one pass over the distances serve several labellings of the same observations."""

from collections.abc import Iterator, Sequence

import numpy as np

from .._inputs.arrays import Array, Floats


class Cells:
    """The common refinement of some labellings: a cell's members share every label.

    Labels count from 0, and -1 is for no cluster. For the cuts of one tree, the cells are the
    clusters of the finest.
    """

    def __init__(self, labellings: Sequence[Array]) -> None:
        self.of_row = np.zeros(len(labellings[0]), np.intp)
        self.sizes: Array = np.array([len(self.of_row)])
        self._steps = []
        widths = [int(labels.max()) + 2 for labels in labellings]
        for place in np.argsort(widths, kind="stable").tolist():
            width = widths[place]
            keys = self.of_row * width + labellings[place] + 1
            keys, self.of_row, self.sizes = _distinct(keys, len(self.sizes) * width)
            self._steps.append((place, keys // width, keys % width - 1, self.sizes))

    def by_labelling(self, means: Floats) -> Iterator[tuple[int, Floats, Array]]:
        """Turn means with a row for each cell into means with a row for each cluster.

        Each labelling gives its place in the list, its means and the sizes of its clusters.
        """
        for step, (place, parents, labels, sizes) in reversed(list(enumerate(self._steps))):
            order = grouped(labels)
            yield place, *_pooled(means[order], sizes[order], labels[order])
            if step:
                means = _pooled(means, sizes, parents)[0]


def grouped(labels: Array) -> Array:
    """The positions of the labels other than -1, label by label."""
    # NumPy's stable sort takes linear time on 16 bits.
    keys = labels.astype(np.int16) if labels.max(initial=0) < 2**15 else labels
    return np.argsort(keys, kind="stable")[np.count_nonzero(labels < 0) :]


def run_starts(labels: Array) -> Array:
    """Where each run of equal labels begins."""
    return np.flatnonzero(np.diff(labels, prepend=-1))


def _distinct(keys: Array, bound: int) -> tuple[Array, Array, Array]:
    """`np.unique` with its inverse and counts, without a sort where the keys are small."""
    if bound > 4 * len(keys):
        return np.unique(keys, return_inverse=True, return_counts=True)
    counts = np.bincount(keys)
    return np.flatnonzero(counts), (np.cumsum(counts > 0) - 1)[keys], counts[counts > 0]


def _pooled(means: Floats, sizes: Array, groups: Array) -> tuple[Floats, Array]:
    """The means and the sizes of the runs of equal `groups`."""
    firsts = run_starts(groups)
    if len(firsts) == len(groups):
        return means, sizes
    totals = np.add.reduceat(sizes, firsts)
    return np.add.reduceat(means * (sizes / totals[groups])[:, None], firsts), totals
