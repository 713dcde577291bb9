"""Puts a route into words, for `plan`."""

from typing import NamedTuple

from .._distances.metrics.registry import Metric
from .._inputs.methods import SINGLE
from .._runtime import simd_level
from .memory import peak_memory
from .request import Request
from .strategy import Route


class Plan(NamedTuple):
    """What `linkage` would do."""

    route: str
    """The steps, in words. They may change between releases."""
    observations: int
    memory: int
    """An upper bound on the bytes used beyond the input."""
    workers: int
    level: str
    """The instruction-set level of the vector loops."""


def describe(request: Request, route: Route, has_executor: bool) -> Plan:
    first, last = {
        "chain": ("rounds", "nearest-neighbour chain"),
        "queue": ("priority queue", "priority queue"),
        "spanning": ("Boruvka's spanning tree", "Prim's spanning tree"),
    }[route.loop]
    ways = []
    pools = isinstance(request.metric, Metric) and request.method.compares_members(
        request.metric.is_squared
    )
    clusters = " of members" if pools else " of centres" * (request.method is not SINGLE)
    finish = ", then a matrix of the last clusters" * pools
    if route.has_tree:
        ways.append(f"{first} on a k-d tree{clusters}{finish}")
        ways.append(f"if the tree does not prune{' or meets a tie' * route.keeps_ties}")
    if route.tiling:
        kind = "filtered" if route.tiling.is_filtered else "exact"
        clusters = " of members" if route.tiling.has_members else clusters
        ways += f"{first} on {kind} tiles{clusters}{finish}", "if the rows have hubs"
    if route.computes_rows:
        ways.append(f"{last} on rows that are computed as needed")
    elif route.has_matrix:
        steps = ["distance matrix"] * (request.metric is not None)
        steps += [f"{first} on close pairs"] * route.shrinks + [f"{last} on the matrix"]
        ways.append(", then ".join(steps))
    text = ways[0] + "".join(map("; or, {}, {}".format, ways[1::2], ways[2::2]))
    if has_executor:
        text += f"; {'long passes' if route.has_passes else 'nothing'} on the cluster"
    return Plan(text, request.n, peak_memory(request, route), route.workers, simd_level.current)
