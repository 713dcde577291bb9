"""Merges along the shortest link, at the cost of the side that has fewer links."""

from ...._inputs.arrays import Array, Floats
from ...algorithms.merge_log import MergeLog

class LinkHeaps:
    def __init__(self, array: Array, sizes: Floats, linkage: int, absent: float | None) -> None: ...
    def run(self, merges: MergeLog) -> None: ...
