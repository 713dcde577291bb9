"""Strategies with settings that bring each route for large inputs down to small ones."""

from hclust_fast._api.linkage import describe, follow
from hclust_fast._plan.choice import choose_route
from hclust_fast._plan.costs import SCIPY_TIES_UP_TO
from hclust_fast._plan.request import Request
from hclust_fast._plan.strategy import Row, Table, always, never
from hclust_fast._routes.components import NearComponents
from hclust_fast._routes.computed_rows import ComputedRows
from hclust_fast._routes.connectivity import Connectivity
from hclust_fast._routes.kdtree.strategy import KdTree
from hclust_fast._routes.matrix import FullMatrix
from hclust_fast._routes.pooled_finish import PooledFinish
from hclust_fast._routes.table import FOR_COMPONENTS, TABLE
from hclust_fast._routes.tiles.farthest import FarthestFinish
from hclust_fast._routes.tiles.merging import Renewal
from hclust_fast._routes.tiles.projection import Projection
from hclust_fast._routes.tiles.strategy import Tiles

_OPTIONS = (
    "weights",
    "connectivity",
    "algorithm",
    "preserve_input",
    "workers",
    "max_memory",
    "max_height",
    "absent",
)


class Forced:
    """`linkage` and `plan` that take one strategy wherever it applies, and threads at any size.

    Without a strategy, they take the package's own table. `steps` holds what last ran.
    """

    def __init__(self, strategy=None, fallback=None, ties_up_to=0):
        self.strategy, self.ties_up_to, self.steps = strategy, ties_up_to, []
        first = Row(strategy, may_hand_over=always if fallback else never)
        for_medians = strategy if isinstance(strategy, KdTree) else KdTree()
        rest = (Connectivity(), *([fallback] if fallback else []), FullMatrix(), for_medians)
        self.table = TABLE if strategy is None else Table((first, *map(Row, rest)))

    def _route(self, y, method, metric, arguments):
        options = {name: arguments.pop(name) for name in _OPTIONS if name in arguments}
        request = Request(y, method, metric, arguments, **options, ties_up_to=self.ties_up_to)
        return request, choose_route(request, self.table)

    def linkage(self, y, method="single", metric=None, *, progress=False, executor=None, **more):
        assert not more.pop("optimal_ordering", False)
        request, route = self._route(y, method, metric, more)
        run = follow(request, route, progress, executor)
        self.steps = run.steps
        if self.strategy and self.strategy.applies(request) and not request.max_memory:
            is_trivial = not run.steps and not run.Z[:, 2].any()  # all rows are the same
            assert is_trivial or type(run.steps[0]) is type(self.strategy)
        return run.Z

    def plan(self, y, method="single", metric=None, *, executor=None, **more):
        return describe(*self._route(y, method, metric, more), executor)


def steps_of(*arguments, **options):
    """The linkage matrix under the package's own table, and the kinds of strategy that ran."""
    automatic = Forced(ties_up_to=SCIPY_TIES_UP_TO)
    return automatic.linkage(*arguments, **options), list(map(type, automatic.steps))


_ROW_CACHE = {"square_up_to": 0, "spin_from": 0, "block_bits": 3, "least_extra_bytes": 0}
_CLOSE_PAIRS = {"shrink_from": 2, "shrink_to": 0.95}
ROUTES = {
    "default": Forced(ties_up_to=SCIPY_TIES_UP_TO),
    "row cache": Forced(FullMatrix(**_ROW_CACHE), None, SCIPY_TIES_UP_TO),
    "computed rows": Forced(ComputedRows(), FullMatrix(**_ROW_CACHE), SCIPY_TIES_UP_TO),
    "close pairs": Forced(FullMatrix(**_CLOSE_PAIRS)),
    "short lists": Forced(FullMatrix(**_ROW_CACHE, **_CLOSE_PAIRS, neighbours=3)),
}

NO_FINISH = PooledFinish(most_clusters=0)
_SMALL_BLOCKS = PooledFinish(block=(5, 11), block_work=20_000)
TREE_ROUTES = {
    "tree to the end": Forced(KdTree(NO_FINISH, last_generation=4, block=24)),
    "tree and chain": Forced(KdTree(NO_FINISH, last_generation=4, stalled_above=0)),
    "tree, then matrix": Forced(KdTree(_SMALL_BLOCKS, last_generation=4, step_weight=1e5)),
}

ANY_SHAPE = Projection(least_rows=0, least_columns=0, integers_from=0)
_FEW_LISTED = {"block": 80, "neighbours": 3, "memos": 8}
_OFTEN = Renewal(batch=16, most_fresh=5, most_pairs=12)
TILE_ROUTES = {
    "tiles": Forced(Tiles(block=80, projection=Projection(integers_from=0))),
    "tiles with sketches": Forced(
        Tiles(block=80, finish=NO_FINISH, projection=Projection(0, 0, 1e9, integers_from=0))
    ),
    "tiles with float sketches": Forced(Tiles(block=80, projection=Projection(0, 0, 1e9, 10**9))),
    "tiles and farthest pairs": Forced(
        Tiles(**_FEW_LISTED, finish=_SMALL_BLOCKS, farthest=FarthestFinish(0, 0, 0, 4, 99))
    ),
    "tiles and some farthest pairs": Forced(
        Tiles(**_FEW_LISTED, farthest=FarthestFinish(0, 0, 0, 4, most_share=0.6))
    ),
    "tiles with short lists": Forced(
        Tiles(**_FEW_LISTED, renewal=_OFTEN, stored_from=5, finish=PooledFinish(most_clusters=12))
    ),
    "tiles and chain": Forced(
        Tiles(**_FEW_LISTED, renewal=_OFTEN._replace(queries=0), finish=NO_FINISH)
    ),
}
_UNTIL_A_TIE = Forced(KdTree(last_generation=4, step_weight=0), FullMatrix(), SCIPY_TIES_UP_TO)
EVERY_ROUTE = ROUTES | TREE_ROUTES | TILE_ROUTES | {"tree until a tie": _UNTIL_A_TIE}

_TINY_PARTS = {"block": 64, "small_up_to": 9, "packed": 6, "largest_share": 1}
COMPONENT_ROUTES = {
    "components": Forced(NearComponents(FOR_COMPONENTS, **_TINY_PARTS), FullMatrix()),
    "components by sketches": Forced(
        NearComponents(FOR_COMPONENTS, **_TINY_PARTS, projection=Projection(0, 0, 1e9, 0)),
        FullMatrix(),
    ),
    "components, then tiles": Forced(
        NearComponents(FOR_COMPONENTS, block=64, projection=ANY_SHAPE), Tiles(block=80)
    ),
}
