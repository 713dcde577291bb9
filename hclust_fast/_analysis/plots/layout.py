"""Where the branches of a dendrogram go. Only the top of a large tree is laid out."""

from dataclasses import dataclass

import numpy as np

from ..._api.cut import cut
from ..tables.table import Array

MIXED = -2


@dataclass(frozen=True)
class Layout:
    """Tips count from left to right. Each is a row, or a cluster whose merges are hidden."""

    tip_of_row: Array
    first_rows: Array  # one row of each tip
    branches: Array  # three lines for each shown merge: up from each child, and across
    labels: Array  # the cluster that each lies in, or a negative number
    cut_step: int | None  # the first shown merge that joins two clusters

    @property
    def tips(self) -> int:
        return len(self.first_rows)


def lay_out(Z: Array, tips: int, labels: Array | None = None) -> Layout:
    """Place the last `tips - 1` merges, visiting no others. Left children come first."""
    count = len(Z) + 1
    first_shown, nodes, waiting = 2 * count - tips, [], [2 * count - 2]
    while waiting:
        if (node := waiting.pop()) < first_shown:
            nodes.append(node)
        else:
            waiting += map(int, Z[node - count, 1::-1])
    first_rows = np.array([_any_row(Z, node) for node in nodes])
    clusters = cut(Z, tips)
    tip_of_row = np.argsort(clusters[first_rows])[clusters]
    tip_labels = np.full(tips, MIXED)
    if labels is not None:
        is_pure = np.bincount(tip_of_row, labels != labels[first_rows][tip_of_row]) == 0
        tip_labels[is_pure] = labels[first_rows][is_pure]

    shown = Z[count - tips :, 2]
    infinity = 1.1 * shown[np.isfinite(shown)].max(initial=0) or 1
    found = {node: (float(tip), 0.0, tip_labels[tip]) for tip, node in enumerate(nodes)}
    branches, branch_labels, cut_step = [], [], None
    for step in range(count - tips, count - 1):
        left, right = (found[int(child)] for child in Z[step, :2])
        middle, height = (left[0] + right[0]) / 2, min(Z[step, 2], infinity)
        label = left[2] if left[2] == right[2] else MIXED
        if cut_step is None and label == MIXED and min(left[2], right[2]) >= 0:
            cut_step = step
        found[count + step] = middle, height, label
        corners = [left[:2], (left[0], height), right[:2], (right[0], height)]
        branches += [*corners, corners[1], corners[3]]
        branch_labels += [left[2], right[2], label]
    lines = np.reshape(branches, (-1, 2, 2))
    return Layout(tip_of_row, first_rows, lines, np.array(branch_labels, int), cut_step)


def _any_row(Z: Array, node: int) -> int:
    """Find a leaf below a node. Going to the older child keeps the way short even in a chain."""
    while node > len(Z):
        node = int(Z[node - len(Z) - 1, :2].min())
    return node
