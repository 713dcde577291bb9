"""Linkage on condensed distances."""

import numpy as np

import hclust_fast as hc

from .datasets import load
from .peers import LINKAGE, METHODS


class Condensed:
    param_names = ("library", "method", "data", "n")
    params = (list(LINKAGE), METHODS, ("normal-10", "cities"), (100, 1000, 20_000))
    timeout = 300

    def setup(self, library, method, data, n):
        self.y = hc.pdist(load(data, n))

    def time_linkage(self, library, method, data, n):
        LINKAGE[library](self.y, method)

    def peakmem_linkage(self, library, method, data, n):
        LINKAGE[library](self.y, method)


class Awkward(Condensed):
    params = (list(LINKAGE), METHODS, ("hubs-128", "line-1", "duplicates-5"), (10_000,))


class Options:
    param_names = ("algorithm", "preserve_input", "dtype")
    params = (("auto", "chain", "queue"), (True, False), ("float64", "float32"))
    number, warmup_time = 1, 0  # so that every call gets a whole matrix

    def setup(self, algorithm, preserve_input, dtype):
        self.y = hc.pdist(load("normal-10", 10_000), dtype=np.dtype(dtype))

    def time_average(self, algorithm, preserve_input, dtype):
        hc.linkage(self.y, "average", algorithm=algorithm, preserve_input=preserve_input)

    def peakmem_average(self, algorithm, preserve_input, dtype):
        hc.linkage(self.y, "average", algorithm=algorithm, preserve_input=preserve_input)
