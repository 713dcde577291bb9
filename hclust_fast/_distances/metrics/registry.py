"""The table of metrics. Each is a function from observations to a `DistanceSpec`."""

import functools
import inspect
import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..._core.formulas.metrics import Finish
from ..._inputs.names import shown, suggestion
from ..spec import DistanceSpec
from .booleans import boolean, hamming
from .directions import correlation, cosine, spearman
from .fitted import mahalanobis, seuclidean
from .missing import gower, nan_euclidean
from .norms import chebyshev, cityblock, euclidean, haversine, minkowski, sqeuclidean
from .ratios import braycurtis, canberra, jensenshannon


class Metric(NamedTuple):
    name: str
    prepare: Callable[..., DistanceSpec]
    aliases: tuple[str, ...] = ()
    is_norm: bool = False  # or a rising function of a norm, so that a k-d tree bounds it
    is_squared: bool = False
    copies: int = 0  # most float64 copies of the points that `prepare` holds at once, without `w`

    def packs_bits(self, dtype: np.dtype[Any]) -> bool:
        is_boolean = isinstance(self.prepare, functools.partial)
        return is_boolean or (self.name == "hamming" and dtype == np.bool_)

    def is_product(self, arguments: Mapping[str, Any]) -> bool:
        """Whether the metric is a rising function of the Euclidean distance of its points."""
        is_euclidean = self.name in ("euclidean", "minkowski") and arguments.get("p", 2) == 2
        return self.suits_tree(arguments) and (is_euclidean or self.is_squared)

    def suits_tree(self, arguments: Mapping[str, Any]) -> bool:
        p = arguments.get("p", 2)
        is_plain = arguments.get("w") is None and isinstance(p, numbers.Real)
        return (
            self.is_norm
            and is_plain
            and p in (1, 2, math.inf)
            and not self.takes_missing(arguments)
        )

    def is_costly(self, arguments: Mapping[str, Any]) -> bool:
        """Whether a term takes many instructions, so that a request needs all threads."""
        p = arguments.get("p", 2)
        is_power = not (isinstance(p, numbers.Real) and p in (1, 2, 3, math.inf))
        return is_power or self.name in ("canberra", "jensenshannon")

    def takes_missing(self, arguments: Mapping[str, Any]) -> bool:
        return self.name in ("gower", "nan_euclidean") or arguments.get("missing") == "pairwise"


METRICS = (
    Metric("braycurtis", braycurtis),
    Metric("canberra", canberra),
    Metric("chebyshev", chebyshev, ("chebychev", "cheby", "cheb", "ch"), is_norm=True),
    Metric("cityblock", cityblock, ("manhattan", "cblock", "cb", "c"), is_norm=True),
    Metric("correlation", correlation, ("co",), is_norm=True, is_squared=True),
    Metric("cosine", cosine, ("cos",), is_norm=True, is_squared=True),
    Metric("dice", functools.partial(boolean, Finish.DICE)),
    Metric("euclidean", euclidean, ("euclid", "eu", "e"), is_norm=True),
    Metric("gower", gower, copies=3),
    Metric("hamming", hamming, ("matching", "hamm", "ha", "h")),
    Metric("haversine", haversine, is_norm=True, copies=2),
    Metric("jaccard", functools.partial(boolean, Finish.JACCARD), ("jacc", "ja", "j")),
    Metric("jensenshannon", jensenshannon, ("js",)),
    Metric("mahalanobis", mahalanobis, ("mahal", "mah"), copies=5),
    Metric("minkowski", minkowski, ("pnorm", "mi", "m"), is_norm=True),
    Metric("nan_euclidean", nan_euclidean, copies=2),
    Metric("rogerstanimoto", functools.partial(boolean, Finish.ROGERS_TANIMOTO)),
    Metric("russellrao", functools.partial(boolean, Finish.RUSSELL_RAO)),
    Metric("seuclidean", seuclidean, ("se", "s"), copies=5),
    Metric("sokalsneath", functools.partial(boolean, Finish.SOKAL_SNEATH)),
    Metric("spearman", spearman, is_norm=True, is_squared=True, copies=2),
    Metric("sqeuclidean", sqeuclidean, ("sqeuclid", "sqe"), is_norm=True, is_squared=True),
    Metric("yule", functools.partial(boolean, Finish.YULE)),
)
_BY_NAME = {name: metric for metric in METRICS for name in (metric.name, *metric.aliases)}


def find_metric(name: object, arguments: Mapping[str, Any]) -> Metric:
    """The metric of that name, once it is known to take these arguments."""
    if not isinstance(name, str):
        raise TypeError(f"metric must be a name or a function of two rows, not {name!r}")
    metric = _BY_NAME.get(name.lower())
    if metric is None:
        # The short aliases would be near to any short word.
        names = [*(metric.name for metric in METRICS), "manhattan", "precomputed"]
        names = [known for known in names if known != name.lower()]
        raise ValueError(f"unknown metric {shown(name)}; {suggestion(name, names)}")
    for argument in arguments:
        if argument not in _parameters(metric):
            known = " and ".join(_parameters(metric)) or "none"
            raise TypeError(f"unexpected argument {argument!r}: {metric.name} takes {known}")
    return metric


@functools.cache
def _parameters(metric: Metric) -> list[str]:
    return list(inspect.signature(metric.prepare).parameters)[1:]
