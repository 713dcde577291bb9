"""The measured costs and crossovers that choose between strategies.

`python benchmarks/table.py routes` sets the resulting choice against every forced route. Costs are
in nanoseconds of one core, and are only compared with each other, never with a clock. The length
of a task is counted apart, in the cheap terms of `_distances.fill.pair_work`.
"""

from typing import NamedTuple

SCIPY_TIES_UP_TO = 2000  # observations. This one is a promise, not a measurement.

# Starting and waking a thread takes some tenths of a millisecond.
THREADS_FROM = 1500  # observations, on a matrix
LISTED_THREADS_FROM = 100_000  # entries of a sparse matrix of distances
# Observations times the square of the columns: up to SCIPY_TIES_UP_TO observations, and above.
KDTREE_THREADS_FROM = 80_000, 30_000
SCORING_THREADS_FROM = 500  # observations, for scores and the order of the leaves

KDTREE_FROM = 400  # observations
KDTREE_UP_TO = 64  # columns
ALWAYS_PRUNES_UP_TO = 3  # columns
# Observations for each column, from which a k-d tree repays an attempt that may meet a tie.
SPANNING_TIE_RISK_FROM, WARD_TIE_RISK_FROM = 700, 150

COMPONENTS_FROM = 4000  # observations
HUBS_ON_MATRIX_UP_TO = 15_000  # observations
# Observations, where a matrix serves better than tiles of members.
FILTERED_MATRIX_UP_TO, EXACT_MATRIX_UP_TO = 10_000, 16_000
NARROW_TILES_FROM, NARROW_UP_TO = 5000, 32  # observations, and columns
CHEAP_PAIR_UP_TO = 48  # columns, or words of bits
NEIGHBOURS_OF_SPARSE_CENTRES = 32

SHARE_OF_SLACK = 0.8  # of the memory that a strategy does not strictly need; threads get the rest
FREE_WORK = 1e7


class RowCosts(NamedTuple):
    """Where rows that are computed as needed beat their matrix, and what merging on them costs."""

    least_rows: int
    most_rows: int
    most_columns: int
    most_entries: int
    per_pair: float


class KdTreeCosts(NamedTuple):
    """For each point."""

    setup: float
    searches: float


class Algorithm(NamedTuple):
    """A merge algorithm: its names in a plan, and what it costs on each kind of store."""

    name: str
    name_in_rounds: str  # of its form that makes many merges at once
    shrink_from: int  # clusters. A smaller matrix is not worth a pass for close pairs.
    close_neighbours: int  # that such a pass lists for each cluster
    matrix_per_pair: float
    rows: RowCosts
    kdtree: KdTreeCosts
    tiles_from: int  # observations
    tile_neighbours: int
    tiles_per_point: float


SPANNING = Algorithm(
    "Prim's spanning tree", "Boruvka's spanning tree",
    shrink_from=1200, close_neighbours=12, matrix_per_pair=1.5,
    rows=RowCosts(150, most_rows=8000, most_columns=48, most_entries=140_000, per_pair=0.1),
    kdtree=KdTreeCosts(setup=900, searches=2.3),
    tiles_from=4000, tile_neighbours=12, tiles_per_point=2000,
)  # fmt: skip
CHAIN = Algorithm(
    "nearest-neighbour chain", "rounds",
    shrink_from=3500, close_neighbours=24, matrix_per_pair=4,
    rows=RowCosts(600, most_rows=26_000, most_columns=32, most_entries=300_000, per_pair=1.1),
    kdtree=KdTreeCosts(setup=900, searches=5.6),
    tiles_from=4000, tile_neighbours=16, tiles_per_point=6000,
)  # fmt: skip
QUEUE = Algorithm(
    "priority queue", "priority queue",
    shrink_from=2500, close_neighbours=20, matrix_per_pair=8,
    rows=RowCosts(600, most_rows=8000, most_columns=20, most_entries=130_000, per_pair=1.1),
    kdtree=KdTreeCosts(setup=300, searches=6),
    tiles_from=5000, tile_neighbours=48, tiles_per_point=20_000,
)  # fmt: skip
# Ward's recurrence divides for each entry, and comparing members takes longer than centres.
WARD_ROWS = RowCosts(600, most_rows=4000, most_columns=32, most_entries=60_000, per_pair=1.8)
KDTREE_OF_MEMBERS = KdTreeCosts(setup=4000, searches=12)
KDTREE_STAKE = 0.125  # what a k-d tree may lose before it gives up, as a share of the other way
KDTREE_FREE_WORK = 1e6
POOLING_PER_PAIR = 1  # of clusters, in the finish after a k-d tree
TILES_OF_MEMBERS_PER_POINT = 20_000


def neighbours_of_members(n: int) -> int:
    """Longer lists cost more for each point, and leave a smaller matrix."""
    return min(max(n // 300, 24), 128)


def step_cost(dims: int) -> float:
    """The cost of visiting one leaf or node of a k-d tree."""
    return 6 + 2.7 * dims


def pair_cost(dims: int, with_root: bool) -> float:
    """The cost of one distance in a pass over all pairs."""
    return 0.15 + 0.04 * dims + 0.4 * with_root


def finish_cost(clusters: int) -> float:
    """The cost of merging on a pooled matrix. Gigabytes of fresh memory are slow to get."""
    return clusters * clusters * (2 + clusters / 4000)
