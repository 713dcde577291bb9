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

THREADS_FROM = 700  # observations
CREW_FROM = 3100  # four blocks
LARGEST_CREW = 6
BLOCK_BITS = 10  # cached rows are swept in blocks of 2**this columns; at least 3
CACHE_ROWS = 768  # most rows cached beside a matrix that may be overwritten
CACHE_FLOOR = 2 << 20  # bytes

PRODUCT_FROM = (256, 48)  # rows and columns

TREE_FROM = 400  # observations
TREE_UP_TO = 64  # columns; beyond that a tree is only for when the matrix does not fit
ALWAYS_PRUNES = 3  # columns
KEEP = 0.45  # share of a tree's clusters that is left when the next tree is built
LAST_TREE = 256  # clusters
FINISH_BYTES = 600 << 20  # for the matrix after a tree that always prunes
POOLED_BLOCK = (64, 1024)  # most clusters along each side of a block of the pooling pass

# Costs are in nanoseconds of one core. They are only compared with each other, never with a clock.
BLOCK_COST = 1 << 24
FREE_WORK = 1e7
SEARCHES = {"spanning": 2, "chain": 6, "queue": 8, "members": 10}  # for each point, in all
MATRIX_COST = {"spanning": 1.5, "chain": 4, "queue": 8}  # of merging, for each pair


def step_cost(dims: int) -> float:
    """Of visiting one leaf or node of a tree."""
    return 8 + 2 * dims


def matrix_cost(clusters: int) -> float:
    """Of merging on a matrix of pooled clusters. Gigabytes of fresh memory are slow to get."""
    return clusters * clusters * (2 + clusters / 4000)


def pair_cost(dims: int, with_root: bool) -> float:
    return 0.15 + 0.04 * dims + 0.4 * with_root


def suits_product(rows: int, columns: int) -> bool:
    return rows >= PRODUCT_FROM[0] and columns >= PRODUCT_FROM[1]
