"""The names of the linkages."""

from typing import NamedTuple

from .._core.formulas.linkages import Linkage
from .names import shown, suggestion


class Method(NamedTuple):
    name: str
    formula: int
    is_reducible: bool = True
    is_geometric: bool = False  # defined by cluster centres, so only for Euclidean distance
    aliases: tuple[str, ...] = ()

    def cost_key(self, loop: str) -> str:
        """For the tuning of rows of distances, where Ward's root and division stand out."""
        return "ward" if self is WARD else loop

    def compares_members(self, metric_is_squared: bool) -> bool:
        """Whether centres and spreads leave the distance of two clusters open."""
        return self is COMPLETE or not (self is SINGLE or self.is_geometric or metric_is_squared)


SINGLE = Method("single", Linkage.SINGLE)
COMPLETE = Method("complete", Linkage.COMPLETE)
AVERAGE = Method("average", Linkage.AVERAGE, aliases=("upgma",))
MEDIAN = Method("median", Linkage.MEDIAN, False, is_geometric=True, aliases=("wpgmc",))
WARD = Method("ward", Linkage.WARD, is_geometric=True, aliases=("ward.d2",))
MEMBER_MEDIAN = Method("member_median", Linkage.CENTROID, False, is_geometric=True)
METHODS = (
    SINGLE,
    COMPLETE,
    AVERAGE,
    Method("weighted", Linkage.WEIGHTED, aliases=("wpgma", "mcquitty")),
    WARD,
    Method("centroid", Linkage.CENTROID, False, is_geometric=True, aliases=("upgmc",)),
    MEDIAN,
    MEMBER_MEDIAN,
)
_BY_NAME = {name: method for method in METHODS for name in (method.name, *method.aliases)}


def find_method(name: str) -> Method:
    if not isinstance(name, str):
        raise TypeError(f"method must be a name such as 'average', not {name!r}")
    method = _BY_NAME.get(name) or _BY_NAME.get(name.lower())
    if method is None:
        names = [method.name for method in METHODS]
        raise ValueError(f"unknown method {shown(name)}; {suggestion(name, names)}")
    return method
