"""Where the branches of a dendrogram go. Only the top of a large tree is laid out."""

from dataclasses import dataclass, replace

import numpy as np

from ..._api.cut import cut
from ..._core.tools.dendrogram import pruned
from ..fitted import largest
from ..leaves import first_ranks, leaf_order
from ..tables.table import Array

MIXED = -2
_TIPS_PER_TREE = 12  # where only the largest trees of a forest are shown


@dataclass(frozen=True)
class Layout:
    """Tips count from left to right. Each is a row, or a cluster whose merges are hidden."""

    tip_of_row: Array  # -1 in a tree that is not shown
    first_rows: Array  # one row of each tip
    branches: Array  # three lines for each shown merge: up from each child, and across
    labels: Array  # the cluster that each lies in, or a negative number
    cut_step: int | None  # the first shown merge that joins two clusters
    roots: Array  # the position, height, cluster and size of each shown tree
    merges: Array  # the node, position and height of each shown merge

    @property
    def tips(self) -> int:
        return len(self.first_rows)

    @property
    def sizes(self) -> Array:
        return np.bincount(self.tip_of_row + 1)[1:]


def lay_out(
    Z: Array, tips: int, labels: Array | None = None, trees: int = 1, places: Array | None = None
) -> Layout:
    """Place the top branches of the `trees` clusters that are left before the last merges.

    If the tips are too few to show something of each tree, they go to the largest. With a tip for
    each row, `places` may say where those stand.
    """
    if trees == 1 or tips > len(Z) or 3 * trees <= tips:
        return _lay_out(Z, tips, labels, _tips_under(Z, [2 * len(Z)], trees), places)
    chosen, rows, _ = largest(cut(Z, trees), max(tips // _TIPS_PER_TREE, 1))
    part = pruned(Z, rows)
    roots = _tips_under(part, [2 * len(part)], len(chosen))
    roots.sort(key=lambda node: -_size(part, node))
    layout = _lay_out(part, min(tips, len(rows)), None if labels is None else labels[rows], roots)
    tip_of_row = np.full(len(Z) + 1, -1)
    tip_of_row[rows] = layout.tip_of_row
    # A merge is in the part if its first leaf is, and the part keeps their order.
    ranks, merges = first_ranks(Z), layout.merges.copy()
    nodes = np.flatnonzero(tip_of_row[leaf_order(Z, ranks)[ranks[len(Z) + 1 :]]] >= 0) + len(Z) + 1
    merges[:, 0] = nodes[merges[:, 0].astype(np.intp) - len(rows)]
    first_rows = rows[layout.first_rows]
    return replace(
        layout, tip_of_row=tip_of_row, first_rows=first_rows, cut_step=None, merges=merges
    )


def _lay_out(
    Z: Array, tips: int, labels: Array | None, roots: list[int], places: Array | None = None
) -> Layout:
    """Place the merges from `tips` clusters to the roots, visiting no others."""
    count, nodes = len(Z) + 1, _tips_under(Z, roots, tips)
    first_rows = np.array([_any_row(Z, node) for node in nodes])
    clusters = cut(Z, tips)
    tip_of_row = np.argsort(clusters[first_rows])[clusters]
    tip_labels = np.full(tips, MIXED)
    if labels is not None:
        is_pure = np.bincount(tip_of_row, labels != labels[first_rows][tip_of_row]) == 0
        tip_labels[is_pure] = labels[first_rows][is_pure]

    positions = np.arange(tips) if places is None else places[first_rows]
    found = {node: (float(positions[tip]), 0.0, tip_labels[tip]) for tip, node in enumerate(nodes)}
    branches, branch_labels, cut_step = [], [], None
    for step in range(count - tips, count - len(roots)):
        left, right = (found[int(child)] for child in Z[step, :2])
        middle, height = (left[0] + right[0]) / 2, Z[step, 2]
        label = left[2] if left[2] == right[2] else MIXED
        if cut_step is None and label == MIXED and min(left[2], right[2]) >= 0:
            cut_step = step
        found[count + step] = middle, height, label
        corners = [left[:2], (left[0], height), right[:2], (right[0], height)]
        branches += [*corners, corners[1], corners[3]]
        branch_labels += [left[2], right[2], label]
    lines = np.reshape(branches, (-1, 2, 2))
    tops = np.array([(*found[node], _size(Z, node)) for node in roots])
    merges = np.reshape([(node, *found[node][:2]) for node in list(found)[tips:]], (-1, 3))
    return Layout(
        tip_of_row, first_rows, lines, np.array(branch_labels, int), cut_step, tops, merges
    )


def _tips_under(Z: Array, roots: list[int], tips: int) -> list[int]:
    """List the nodes that are left when the last `tips - 1` merges are undone, left ones first."""
    count, nodes, waiting = len(Z) + 1, [], roots[::-1]
    while waiting:
        if (node := waiting.pop()) < 2 * count - tips:
            nodes.append(node)
        else:
            waiting += map(int, Z[node - count, 1::-1])
    return nodes


def _size(Z: Array, node: int) -> float:
    return float(Z[node - len(Z) - 1, 3]) if node > len(Z) else 1.0


def _any_row(Z: Array, node: int) -> int:
    """Find a leaf below a node. Going to the older child keeps the way short even in a chain."""
    while node > len(Z):
        node = int(Z[node - len(Z) - 1, :2].min())
    return node
