"""The registry of metrics. Each is a function from observations to a `DistanceSpec`."""

import functools
import inspect
import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..._core.formulas.metrics import Finish
from ..._inputs.arrays import Array, as_array, as_real_array, check_table, is_frame, refuse_dates
from ..._inputs.names import shown, suggestion
from ..._inputs.packed import check_packing
from ..._inputs.sparse import as_csr, is_sparse
from ..spec import DistanceSpec
from .booleans import boolean, dice, hamming, jaccard
from .directions import correlation, cosine, spearman
from .fitted import mahalanobis, seuclidean
from .function import MetricFunction
from .missing import gower, nan_euclidean
from .mixed import encode
from .norms import chebyshev, cityblock, euclidean, haversine, minkowski, sqeuclidean
from .ratios import braycurtis, canberra, jensenshannon, tanimoto


class Metric(NamedTuple):
    """A metric, as its arguments make it. No trait is assumed: a route or a check opts in by it."""

    name: str
    prepare: Callable[..., DistanceSpec]
    aliases: tuple[str, ...] = ()
    copies: int = 0  # the most float64 copies of the points that `prepare` holds at once
    square_copies: int = 0  # the same for matrices of the columns against each other

    # For the routes
    is_euclidean: bool = False
    is_norm: bool = False  # or a rising function of a norm, so that a k-d tree bounds it
    is_squared: bool = False  # a multiple of the squared Euclidean distance of its points
    is_costly: bool = False  # a term takes many instructions
    is_boolean: bool = False  # it reads only whether a value is zero
    packs_booleans: bool = False  # it packs the rows into bits if they hold only 0 and 1
    is_packed: bool = False  # the rows come as bits packed into unsigned integers
    takes_missing: bool = False

    # For the analysis
    is_mixed: bool = False  # it takes categories, and scales each column itself
    is_fitted: bool = False  # to the spread of the rows, so that a sample changes it
    needs_raw_values: bool = False  # shifting a column would change what it reads
    needs_non_negative: bool = False
    is_maximum: bool = False  # of the differences, whatever its arguments
    tries_centres: bool = False  # a check of sensitivity adds the linkages that need Euclidean
    centres_rows: bool = False
    normalises_rows: bool = False
    ranks_rows: bool = False
    with_missing: str = ""  # the metric that compares two rows on the features that both have
    share_power: int = 0  # the distance, or its square, is a sum of differences to this power
    stretch_power: float = 0  # stretching a column by c multiplies its term by c to this power

    @property
    def is_product(self) -> bool:
        """Whether the metric is a rising function of the Euclidean distance of its points."""
        return self.is_norm and (self.is_euclidean or self.is_squared)

    @property
    def takes_packed(self) -> bool:
        return "packed" in parameters_of(self.prepare)


def _boolean(name: str, finish: Finish) -> Metric:
    return Metric(name, functools.partial(boolean, finish), **_BOOLEANS)


_BOOLEANS: dict[str, Any] = {"is_boolean": True, "needs_raw_values": True}
_SQUARES: dict[str, Any] = {"is_norm": True, "is_squared": True}
_ANGLES: dict[str, Any] = _SQUARES | {"normalises_rows": True, "share_power": 2}
METRICS = (
    Metric("braycurtis", braycurtis, needs_non_negative=True),
    Metric("canberra", canberra, is_costly=True),
    Metric("chebyshev", chebyshev, ("chebychev", "cheby", "cheb", "ch"), is_norm=True,
           stretch_power=1, is_maximum=True),
    Metric("cityblock", cityblock, ("manhattan", "cblock", "cb", "c"), is_norm=True, share_power=1,
           stretch_power=1),
    Metric("correlation", correlation, ("co",), **_ANGLES, centres_rows=True,
           with_missing="correlation"),
    Metric("cosine", cosine, ("cos",), **_ANGLES, stretch_power=2),
    Metric("dice", dice, **_BOOLEANS),
    Metric("euclidean", euclidean, ("euclid", "eu", "e"), is_euclidean=True, is_norm=True,
           with_missing="nan_euclidean", share_power=2, stretch_power=2, tries_centres=True),
    Metric("gower", gower, copies=3, takes_missing=True, is_mixed=True, is_fitted=True,
           with_missing="gower", share_power=1),
    Metric("hamming", hamming, ("matching", "hamm", "ha", "h"), packs_booleans=True),
    Metric("haversine", haversine, copies=2, is_norm=True, needs_raw_values=True),
    Metric("jaccard", jaccard, ("jacc", "ja", "j"), **_BOOLEANS),
    Metric("jensenshannon", jensenshannon, ("js",), is_costly=True, needs_raw_values=True),
    Metric("mahalanobis", mahalanobis, ("mahal", "mah"), copies=5, square_copies=7, is_fitted=True),
    Metric("minkowski", minkowski, ("pnorm", "mi", "m"), is_euclidean=True, is_norm=True,
           stretch_power=2),
    Metric("nan_euclidean", nan_euclidean, copies=2, takes_missing=True,
           with_missing="nan_euclidean", share_power=2),
    _boolean("rogerstanimoto", Finish.ROGERS_TANIMOTO),
    _boolean("russellrao", Finish.RUSSELL_RAO),
    Metric("seuclidean", seuclidean, ("se", "s"), copies=5, is_fitted=True),
    _boolean("sokalsneath", Finish.SOKAL_SNEATH),
    Metric("spearman", spearman, copies=2, **_SQUARES, ranks_rows=True, with_missing="spearman"),
    Metric("sqeuclidean", sqeuclidean, ("sqeuclid", "sqe"), **_SQUARES, share_power=2,
           stretch_power=2),
    Metric("tanimoto", tanimoto, packs_booleans=True, needs_raw_values=True),
    _boolean("yule", Finish.YULE),
)  # fmt: skip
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
        if argument not in parameters_of(metric.prepare) and argument != "packed":
            known = " and ".join(parameters_of(metric.prepare)) or "none"
            raise TypeError(f"unexpected argument {argument!r}: {metric.name} takes {known}")
    return _with_arguments(metric, arguments) if arguments else metric


@functools.cache
def parameters_of(prepare: Callable[..., DistanceSpec]) -> list[str]:
    """The names of the arguments that a metric takes."""
    return list(inspect.signature(prepare).parameters)[1:]


def _with_arguments(metric: Metric, arguments: Mapping[str, Any]) -> Metric:
    """The traits that are left under these arguments. `prepare` judges their values."""
    if "p" in arguments:
        p = float(arguments["p"]) if isinstance(arguments["p"], numbers.Real) else math.nan
        metric = metric._replace(
            is_euclidean=p == 2, is_norm=p in (1, 2, math.inf),
            is_costly=p not in (1, 2, 3, math.inf), stretch_power=1 if p == math.inf else p,
        )  # fmt: skip
    if arguments.get("missing") == "pairwise":
        metric = metric._replace(is_norm=False, takes_missing=True, copies=metric.copies + 4)
    if arguments.get("w") is not None:
        metric = metric._replace(
            is_norm=False, is_boolean=False, packs_booleans=False, copies=metric.copies + 4
        )
    if (packed := arguments.get("packed")) is not None and not isinstance(packed, bool | np.bool_):
        raise TypeError(f"packed must be True or False, not {packed!r}")
    if packed:
        if not metric.takes_packed:
            served = ", ".join(each.name for each in METRICS if each.takes_packed)
            raise ValueError(f"packed=True serves the metrics {served}; not {metric.name}")
        if arguments.get("w") is not None:
            raise ValueError("packed rows take no w; unpack them with numpy.unpackbits")
        metric = metric._replace(is_packed=True, is_boolean=True, needs_raw_values=True)
    return metric


def read_observations(
    X: Any, metric: Metric | MetricFunction, name: str, arguments: dict[str, Any]
) -> tuple[Array, dict[str, Any]]:
    """The table, and the metric's arguments. A callable may compare anything, such as words."""
    if callable(metric):
        array = as_array(X, name)
        refuse_dates(X if is_frame(X) else array, name)
    elif metric.is_mixed:
        array, kinds = encode(X, name, arguments.get("kinds"))
        arguments = {**arguments, "kinds": kinds}
    else:
        array = as_csr(X, name) if is_sparse(X) else as_real_array(X, name)
    check_table(array, name)
    if isinstance(metric, Metric) and metric.takes_packed:
        check_packing(array, name, arguments.get("packed"))
    elif isinstance(metric, Metric) and "packed" in arguments:  # as False, which says nothing
        arguments = {key: value for key, value in arguments.items() if key != "packed"}
    return array, arguments
