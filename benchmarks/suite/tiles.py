"""Linkage on wide observations, with and without room for their matrix."""

import hclust_fast as hc

from .datasets import load
from .peers import METHODS


class Wide:
    param_names = ("method", "data", "max_memory")
    params = (METHODS, ("blobs-384", "normal-32", "hubs-128"), (None, "200MB"))
    timeout = 300

    def setup(self, method, data, max_memory):
        self.X = load(data, 15_000)

    def time_linkage(self, method, data, max_memory):
        hc.linkage(self.X, method, max_memory=max_memory)

    def peakmem_linkage(self, method, data, max_memory):
        self.time_linkage(method, data, max_memory)


class AnyMetric:
    param_names = ("method", "work")
    params = (
        METHODS[:3],
        ("fingerprints-1024 jaccard", "documents-50000 cosine", "blobs-128 cityblock"),
    )
    timeout = 300

    def setup(self, method, work):
        self.X = load(work.split()[0], 15_000)

    def time_linkage(self, method, work):
        hc.linkage(self.X, method, work.split()[1], max_memory="200MB")
