"""Settings of `costs` that bring each route for large inputs down to small ones."""

from hclust_fast._plan import costs

_NO_COMPUTED_ROWS = dict.fromkeys(costs.COMPUTED, (0, 0, 0, 0))
_ROW_CACHE = {
    "COMPUTED": _NO_COMPUTED_ROWS,
    "SQUARE_UP_TO": 0,
    "THREADS_FROM": 0,
    "CREW_FROM": 0,
    "BLOCK_BITS": 3,
    "CACHE_FLOOR": 0,
}
_CLOSE_PAIRS = {
    "COMPUTED": _NO_COMPUTED_ROWS,
    "SCIPY_TIES_UP_TO": 0,
    "TREE_FROM": 10**9,
    "THREADS_FROM": 0,
    "SHRINK_FROM": {"chain": 2, "queue": 2, "spanning": 2},
    "SHRINK_TO": 0.95,
}
_SHORT_LISTS = {"NEIGHBOURS": 3, "NEIGHBOURS_FOR_SINGLE": 1, "NEIGHBOURS_FOR_QUEUE": 3}

ROUTES = {
    "default": {},
    "row cache": _ROW_CACHE,
    "computed rows": {
        **_ROW_CACHE,
        "COMPUTED": dict.fromkeys(costs.COMPUTED, (0, 10**9, 64, 10**9)),
    },
    "close pairs": _CLOSE_PAIRS,
    "short lists": {**_ROW_CACHE, **_CLOSE_PAIRS, **_SHORT_LISTS},
}

_TREE = {
    "SCIPY_TIES_UP_TO": 0,
    "THREADS_FROM": 0,
    "TREE_THREADS_FROM": 0,
    "TREE_FROM": 0,
    "ALWAYS_PRUNES": 10**9,
    "TREE_UP_TO": 10**9,
    "LAST_TREE": 4,
}
_NO_MATRIX = {"FINISH_BYTES": -(10**12)}
TREE_ROUTES = {
    "tree to the end": {**_TREE, **_NO_MATRIX},
    "tree and chain": {**_TREE, **_NO_MATRIX, "SHRINK_TO": 0},
    "tree, then matrix": {
        **_TREE,
        "step_cost": lambda dims: 1e6,
        "matrix_cost": lambda clusters: -1e99,
        "POOLED_WORK": 20_000,
        "POOLED_BLOCK": (5, 11),
    },
}

_TILES = {
    "SCIPY_TIES_UP_TO": 0,
    "THREADS_FROM": 0,
    "TREE_FROM": 0,
    "TREE_UP_TO": 0,
    "TILES_FROM": dict.fromkeys(costs.TILES_FROM, 0),
    "HUBS_ON_MATRIX_UP_TO": 0,
    "COMPUTED": _NO_COMPUTED_ROWS,
    "MATRIX_UP_TO": dict.fromkeys(costs.MATRIX_UP_TO, 0),
    "LARGEST_BLOCK": 80,
}
_NO_FINISH = {"LARGEST_FINISH": 0}
_FEW_LISTED = {
    "LISTED": {"spanning": 2, "chain": 3, "queue": 3, "members": 3},
    "BATCH": 16,
    "MOST_FRESH": 5,
    "MOST_MEMOS": 8,
    "MOST_PAIRS": 12,
}
TILE_ROUTES = {
    "tiles": _TILES,
    "tiles with sketches": {**_TILES, **_NO_FINISH, "SKETCH_FROM": (0, 0), "SKETCH_PAYS": 10**9},
    "tiles with short lists": {**_TILES, **_FEW_LISTED, "LARGEST_FINISH": 12, "STORED_FROM": 5},
    "tiles and chain": {**_TILES, **_FEW_LISTED, **_NO_FINISH, "QUERIES_ON_TILES": 0},
}
_UNTIED = {
    "TREE_FROM": 0,
    "UNTIED_FROM": {"single": 0, "ward": 0},
    "LAST_TREE": 4,
    "tree_cost": lambda *_: 0,
}
EVERY_ROUTE = ROUTES | TREE_ROUTES | TILE_ROUTES | {"tree until a tie": _UNTIED}
