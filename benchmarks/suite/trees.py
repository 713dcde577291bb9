"""Work on a finished tree."""

import hclust_fast as hc

from .datasets import load


class Cut:
    def setup(self):
        self.Z = hc.linkage(load("uniform-2", 200_000), "ward")

    def time_by_count(self):
        hc.cut(self.Z, 10)

    def time_by_height(self):
        hc.cut(self.Z, height=1.0)
