"""Linkage on observations, by every route."""

import hclust_fast as hc

from .datasets import AWKWARD, load
from .peers import FROM_POINTS, METHODS, has_vector_form, spanning_tree


class AgainstPeers:
    param_names = ("library", "method", "data")
    params = (list(FROM_POINTS), METHODS, ("uniform-2", "flights", "normal-30"))
    timeout = 300

    def setup(self, library, method, data):
        if library == "linkage_vector" and not has_vector_form(method):
            raise NotImplementedError
        self.X = load(data, 20_000)

    def time_linkage(self, library, method, data):
        FROM_POINTS[library](self.X, method)

    def peakmem_linkage(self, library, method, data):
        FROM_POINTS[library](self.X, method)


class Million:
    param_names = ("method",)
    params = (("single", "complete", "ward", "centroid", "median", "quitefastmst"),)
    timeout = 300

    def setup(self, method):
        self.X = load("uniform-2", 1_000_000)

    def time_linkage(self, method):
        spanning_tree(self.X) if method == "quitefastmst" else hc.linkage(self.X, method)

    def peakmem_linkage(self, method):
        self.time_linkage(method)


class Shapes:
    param_names = ("method", "data")
    params = (METHODS, AWKWARD)
    timeout = 300

    def setup(self, method, data):
        self.X = load(data, 50_000)

    def time_linkage(self, method, data):
        hc.linkage(self.X, method)


class Metrics:
    param_names = ("method", "metric", "weighted")
    params = (
        METHODS[:4],
        ("euclidean", "cityblock", "chebyshev", "sqeuclidean", "cosine", "haversine"),
        (False, True),
    )
    timeout = 300

    def setup(self, method, metric, weighted):
        self.X = load("uniform-2" if metric == "haversine" else "normal-3", 50_000)
        self.weights = 1 + 9 * load("uniform-1", 50_000)[:, 0] if weighted else None

    def time_linkage(self, method, metric, weighted):
        hc.linkage(self.X, method, metric, weights=self.weights)
