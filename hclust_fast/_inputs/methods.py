"""The registry of linkages. Every layer asks it what a linkage can do, and none asks for a name."""

import math
from typing import Any, NamedTuple

from .._core.formulas.linkages import Linkage, Pooling, traits_of
from .names import shown, suggestion


class Range(NamedTuple):
    """The positive distances for which a recurrence neither underflows nor overflows."""

    smallest: float
    largest: float
    largest_in_float32: float  # only what is written back to the matrix can leave that range
    allows_infinity: bool

    def of(self, is_float32: bool) -> tuple[float, float, bool]:
        """The smallest and the largest distance in a matrix, and whether infinity is allowed."""
        smallest, largest, in_float32, allows_infinity = self
        return (
            (0.0, in_float32, allows_infinity)
            if is_float32
            else (smallest, largest, allows_infinity)
        )


COMPARED = Range(0.0, math.inf, math.inf, True)
AVERAGED = Range(2.0**-960, 2.0**960, 2.0**128, True)
SQUARED = Range(2.0**-450, 2.0**450, 2.0**128, False)
GROWING = Range(2.0**-450, 2.0**450, 2.0**100, False)


class Parameter(NamedTuple):
    """A number in a linkage's formula, which users pass by name. It lies in [lowest, limit)."""

    name: str
    lowest: float
    limit: float


class Method(NamedTuple):
    """A linkage. Without any trait, it gets the priority queue on a matrix, which is always right.

    The traits up to `is_spanning` belong to the formula, and are defined in linkages.pxd.
    """

    name: str
    formula: Linkage
    is_reducible: bool
    is_geometric: bool
    pooling: Pooling
    size_power: float
    is_spanning: bool  # the merges are the edges of a minimum spanning tree
    safe_range: Range
    aliases: tuple[str, ...] = ()
    parameter: Parameter | None = None
    value: float = 0.0  # of that parameter, unless the user gives another
    has_repeats: bool = False  # identical rows act as one row of their total weight
    needs_euclidean: bool = False
    has_median_centres: bool = False  # which no distances give
    is_common: bool = False  # so that a check of sensitivity tries it

    @property
    def pools_distances(self) -> bool:
        """Whether clusters are at the least, the greatest or a mean of their pairs' distances."""
        return bool(self.pooling) and not self.is_geometric


def _method(name: str, formula: Linkage, safe_range: Range, *aliases: str, **traits: Any) -> Method:
    own = traits_of(formula)
    return Method(name, formula, *own, own[2] is Pooling.MINIMUM, safe_range, aliases, **traits)


_COMMON = {"has_repeats": True, "is_common": True}
_CENTRES = {"has_repeats": True, "needs_euclidean": True}
METHODS = (
    SINGLE := _method("single", Linkage.SINGLE, COMPARED, **_COMMON),
    _method("complete", Linkage.COMPLETE, COMPARED, **_COMMON),
    _method("average", Linkage.AVERAGE, AVERAGED, "upgma", **_COMMON),
    _method("weighted", Linkage.WEIGHTED, AVERAGED, "wpgma", "mcquitty", **_COMMON),
    _method("ward", Linkage.WARD, GROWING, **_CENTRES, is_common=True),
    _method("centroid", Linkage.CENTROID, SQUARED, "upgmc", **_CENTRES, is_common=True),
    _method("median", Linkage.MEDIAN, SQUARED, "wpgmc", **_CENTRES),
    _method("member_median", Linkage.CENTROID, SQUARED, **_CENTRES, has_median_centres=True),
    _method("ward.D", Linkage.WARD_D, GROWING, has_repeats=True),
    _method("ward.D2", Linkage.WARD, GROWING, has_repeats=True),
    _method("flexible", Linkage.FLEXIBLE, GROWING, parameter=Parameter("beta", -1, 1), value=-0.25),
)  # fmt: skip
_BY_NAME = {name.lower(): each for each in METHODS for name in (each.name, *each.aliases)}


def find_method(name: str) -> Method:
    """The linkage of that name or alias, in any letter case."""
    if not isinstance(name, str):
        raise TypeError(f"method must be a name such as 'average', not {name!r}")
    method = _BY_NAME.get(name) or _BY_NAME.get(name.lower())
    if method is None:
        names = [method.name for method in METHODS]
        raise ValueError(f"unknown method {shown(name)}; {suggestion(name, names)}")
    return method


def take_parameter(method: Method, arguments: dict[str, Any]) -> Method:
    """The linkage with the value of its parameter, which is removed from `arguments`."""
    if (parameter := method.parameter) is None:
        return method
    name, value = parameter.name, arguments.pop(parameter.name, method.value)
    if isinstance(value, bool | str) or not hasattr(value, "__float__"):
        raise TypeError(f"{name} must be a number, not {shown(value)}")
    if not parameter.lowest <= value < parameter.limit:
        raise ValueError(
            f"{name} must be at least {parameter.lowest:g} and below {parameter.limit:g}, "
            f"not {value}"
        )
    return method._replace(value=float(value))
