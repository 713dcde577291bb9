"""What a store on a k-d tree is built from."""

from dataclasses import dataclass
from typing import NamedTuple

from ..._core.formulas.metrics import Finish, Term
from ..._core.stores.kdtree.median_store import Medians
from ..._inputs.arrays import Array, Floats


class Space(NamedTuple):
    """A metric that is a rising function of a norm."""

    term: Term
    finish: Finish
    is_squared: bool


class Members(NamedTuple):
    points: Floats  # cluster by cluster
    shares: Floats  # of each point in its cluster
    starts: Array


@dataclass(slots=True)
class Clusters:
    centres: Floats
    lows: Floats | None = None  # what rounding took from the centres
    sizes: Floats | None = None
    tags: Floats | None = None  # as the last generation had them
    members: Members | None = None
    medians: Medians | None = None
