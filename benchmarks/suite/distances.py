"""Pairwise distances."""

from .datasets import load
from .peers import PDIST

NUMERIC = (
    *("braycurtis", "canberra", "chebyshev", "cityblock", "correlation", "cosine", "hamming"),
    *("jensenshannon", "mahalanobis", "minkowski", "seuclidean", "sqeuclidean"),
)
BOOLEAN = ("dice", "hamming", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
ARGUMENTS = {"minkowski": {"p": 1.5}}

WORK = [
    ("euclidean", "uniform-10", 20_000),
    *((metric, "uniform-64", 4000) for metric in NUMERIC),
    *((metric, "normal-784", 4000) for metric in ("euclidean", "cosine", "correlation")),
    *((metric, "bits-1024", 3000) for metric in BOOLEAN),
]


class Pdist:
    param_names = ("library", "work")
    params = (list(PDIST), WORK)
    timeout = 300

    def setup(self, library, work):
        self.X = load(*work[1:])

    def time_pdist(self, library, work):
        PDIST[library](self.X, work[0], **ARGUMENTS.get(work[0], {}))

    def peakmem_pdist(self, library, work):
        PDIST[library](self.X, work[0], **ARGUMENTS.get(work[0], {}))
