"""Measured crossovers. Tests lower them to reach every route with small inputs."""

# Up to this many observations, ties fall as in SciPy. This one is a promise, not a measurement.
SCIPY_TIES_UP_TO = 2000

SQUARE_UP_TO = 1024  # a square copy this small stays in cache
# Smaller matrices are not worth a pass for close pairs.
SHRINK_FROM = {"chain": 3500, "queue": 2500, "spanning": 1200}
SHRINK_TO = 0.8  # nor is a rewrite that would keep more than this share of the clusters
QUERIES_ON_LISTS = 16  # that rounds may spend on each merge
QUERIES_ON_TREE = 6  # fewer, because the chain can take over on the same store
NEIGHBOURS = 24  # listed per item
NEIGHBOURS_FOR_SINGLE = 12
NEIGHBOURS_FOR_QUEUE = 20

# Starting and waking a thread takes some tenths of a millisecond.
THREADS_FROM = 1500  # observations, on a matrix
TREE_THREADS_FROM = 80_000  # observations times the square of the columns
SCORING_THREADS_FROM = 500  # observations, for scores and the order of the leaves
CREW_FROM = 3100  # four blocks
LARGEST_CREW = 6
BLOCK_BITS = 10  # cached rows are swept in blocks of 2**this columns; at least 3
CACHE_ROWS = 768  # most rows cached beside a matrix that may be overwritten
CACHE_FLOOR = 2 << 20  # bytes

PRODUCT_FROM = (256, 48)  # rows and columns
THIN = 0.05  # share of the entries that sparse rows may store, for a sparse product

# Rows that are computed as needed beat their matrix from and up to these numbers of observations,
# and up to these numbers of columns and entries.
COMPUTED = {
    "spanning": (150, 8000, 48, 140_000),
    "chain": (600, 26_000, 32, 300_000),
    "ward": (600, 4000, 32, 60_000),
    "queue": (600, 8000, 20, 130_000),
}

# Where ties must fall as in SciPy, a tree is tried from so many observations for each column.
UNTIED_FROM = {"single": 700, "ward": 150}
TREE_FROM = 400  # observations
TREE_UP_TO = 64  # columns
ALWAYS_PRUNES = 3  # columns
KEEP = 0.45  # share of a tree's clusters that is left when the next tree is built
LAST_TREE = 256  # clusters
FINISH_BYTES = 600 << 20  # for the matrix after a tree that always prunes
POOLED_WORK = 1 << 29  # cheap terms in a block of the pooling pass
POOLED_BLOCK = (64, 1024)  # clusters along each side of a block of the pooling pass, in few columns

TILES_FROM = {"spanning": 4000, "chain": 4000, "queue": 12_000}  # observations
HUBS_ON_MATRIX_UP_TO = 30_000  # observations
# Observations, for the linkages that a matrix serves better than tiles.
MATRIX_UP_TO = {"narrow": 10_000, "wide": 20_000}
LARGEST_BLOCK = 2048  # clusters along one side of a tile
LISTED = {"spanning": 12, "chain": 16, "queue": 64, "members": 128}  # neighbours for each cluster
REPEAT_BELOW = 0.8  # share of the clusters that rounds may leave, for another pass over all pairs
REPEAT_BELOW_WHEN_LEAN = 0.87  # without the filter's rows, scanning a few costs more
BATCH = 64  # clusters that are scanned together, at least
STORED_FROM = 2  # members, for a centre to be stored
MOST_FRESH = 96
MOST_MEMOS = 512
MOST_PAIRS = 1024  # of members, compared one by one to confirm a neighbour
QUERIES_ON_TILES = 256  # for each cluster, before the chain takes over; a scan counts as 32
SKETCH_FROM = (6000, 96)  # rows and columns
SKETCH_PAYS = 0.8  # if it is expected to leave less than this share of the work
LARGEST_FINISH = 40_000  # clusters in the matrix that tiles may hand over to

# Cheap terms for each local thread: about three round trips through a Dask scheduler.
REMOTE_FROM = 1 << 31

# Costs are in nanoseconds of one core. They are only compared with each other, never with a clock.
FREE_WORK = 1e7
_TREE_COSTS = {
    "spanning": (900, 2.3),
    "chain": (900, 5.6),
    "queue": (300, 6),
    "members": (4000, 12),
}
MATRIX_COST = {"spanning": 1.5, "chain": 4, "queue": 8}  # of merging, for each pair


def step_cost(dims: int) -> float:
    """Of visiting one leaf or node of a tree."""
    return 8 + 2 * dims


def tree_cost(steps_per_search: float, dims: int, kind: str) -> float:
    """For each point: a fixed part, and so many searches."""
    fixed, searches = _TREE_COSTS[kind]
    return min(fixed, fixed * dims * dims / 20) + searches * steps_per_search * step_cost(dims)


def matrix_cost(clusters: int) -> float:
    """Of merging on a matrix of pooled clusters. Gigabytes of fresh memory are slow to get."""
    return clusters * clusters * (2 + clusters / 4000)


def pair_cost(dims: int, with_root: bool) -> float:
    return 0.15 + 0.04 * dims + 0.4 * with_root


def computed_cost(count: int, dims: int, kind: str) -> float:
    """For each point."""
    merging = {"spanning": 0.1, "chain": 1.1, "ward": 1.8, "queue": 1.1}[kind]
    return 100 + count * (merging + dims / 30)


def tiled_cost(count: int, dims: int, kind: str) -> float:
    """For each point."""
    if kind == "members":
        return 40_000 + count * (pair_cost(dims, True) + 0.5)
    return {"spanning": 2000, "chain": 6000, "queue": 20_000}[kind] + count * (dims + 12) / 150


def suits_product(rows: int, columns: int) -> bool:
    return rows >= PRODUCT_FROM[0] and columns >= PRODUCT_FROM[1]
