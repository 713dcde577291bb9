"""Measured crossovers. Tests lower them to reach every route with small inputs."""

# Up to this many observations, ties fall as in SciPy. This one is a promise, not a measurement.
SCIPY_TIES_UP_TO = 2000

SQUARE_UP_TO = 512  # a square copy this small stays in cache
# Smaller matrices are not worth a pass for close pairs.
SHRINK_FROM = {"chain": 3500, "queue": 2000, "spanning": 1200}
SHRINK_TO = 0.8  # nor is a rewrite that would keep more than this share of the clusters
NEIGHBOURS = 24  # listed per item
NEIGHBOURS_FOR_SINGLE = 12
NEIGHBOURS_FOR_QUEUE = 20

THREADS_FROM = 700  # observations
CREW_FROM = 1500
LARGEST_CREW = 6
BLOCK_BITS = 10  # cached rows are swept in blocks of 2**this columns; at least 3
CACHE_ROWS = 768  # most rows cached beside a matrix that may be overwritten
CACHE_FLOOR = 4 << 20  # bytes

PRODUCT_FROM = (256, 48)  # rows and columns


def suits_product(rows: int, columns: int) -> bool:
    return rows >= PRODUCT_FROM[0] and columns >= PRODUCT_FROM[1]
