"""Listed pairs: sparse matrices of distances below 1, with the items in random order."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

import hclust_fast as hc

from .datasets import load


def _listed(rows, columns, values, n):
    return sparse.coo_array((values, (rows.astype(np.int32), columns.astype(np.int32))), (n, n))


def cube(n):
    """The pairs of points in a cube that lie within a radius, about ten for each point."""
    X, radius = load("uniform-3", n), (20 / n / (4 / 3 * np.pi)) ** (1 / 3)
    i, j = KDTree(X).query_pairs(radius, output_type="ndarray").T
    return _listed(i, j, np.sqrt(sum((x[i] - x[j]) ** 2 for x in X.T)) / radius, n)


def star(n):
    rng = np.random.default_rng(0)
    items = rng.permutation(n)
    return _listed(np.full(n - 1, items[0]), items[1:], rng.random(n - 1), n)


def band(n):
    """Ten pairs for each item, at distances that rise along a line, so that few are mutual."""
    i, steps = np.repeat(np.arange(n - 10), 10), np.tile(np.arange(1, 11), n - 10)
    items = np.random.default_rng(0).permutation(n)
    return _listed(items[i], items[i + steps], (2 * i + steps) / (2 * n), n)


def glosses(n, neighbours=30):
    """Each embedded definition and its nearest others by cosine distance. Some are hubs."""
    X = load("glosses", n).astype(np.float32)
    found = []
    for block in np.array_split(X, n // 1000):
        found.append(np.argpartition(block @ X.T, -neighbours - 1)[:, -neighbours - 1 :].flatten())
    i, j = np.repeat(np.arange(n), neighbours + 1), np.concatenate(found)
    i, j = np.divmod(np.unique((np.minimum(i, j) * n + np.maximum(i, j))[i != j]), n)
    parts = zip(np.array_split(i, 100), np.array_split(j, 100), strict=True)
    cosines = np.concatenate([np.vecdot(X[a], X[b], dtype=np.float64) for a, b in parts])
    return _listed(i, j, (1 - cosines).clip(0, 0.999), n)


class ListedPairs:
    params = (("cube", "star", "band"), ("single", "complete", "average"))
    param_names = ("graph", "method")

    def setup(self, graph, method):
        self.pairs = {"cube": cube, "star": star, "band": band}[graph](100_000)

    def time_linkage(self, graph, method):
        hc.linkage(self.pairs, method, "precomputed", absent=1)

    peakmem_linkage = time_linkage
