"""How often each branch comes back when the features are resampled."""

import math
import threading
from statistics import NormalDist

import numpy as np
import pandas as pd

from ..._core.tools.two_trees import BranchTable
from ..._runtime.progress import Callback
from ..fitted import Fit
from ..tables.table import Array
from .checks import check_count
from .resampling import Resampler
from .side_by_side import Options, map_refits

_TENTHS = range(5, 15)  # the sizes of the resamples, in tenths of the number of features
_LEAST_SCALES = 3  # to fit two parameters
_NEAR_CERTAIN = 0.001  # a share this near to 0 or 1 has no useful normal quantile
_normal_cdf = np.vectorize(NormalDist().cdf, [float])
_normal_quantile = np.vectorize(NormalDist().inv_cdf, [float])


def support_table(
    fit: Fit, resamples: int, multiscale: bool, seed: int, progress: Callback | None
) -> pd.DataFrame:
    """Tabulate each merge's bootstrap proportion and, from several sizes, its unbiased value."""
    resamples, resampler = check_count(resamples, "resamples"), Resampler(fit.space)
    features, step, branches = resampler.features, resampler.batch, BranchTable(fit.Z)
    sizes = sorted({features * tenths // 10 for tenths in _TENTHS}) if multiscale else [features]
    batches = math.ceil(resamples / step)
    counts, trees = np.zeros((len(sizes), len(fit.Z)), np.intp), np.zeros(len(sizes), np.intp)
    entropy = np.random.SeedSequence(seed).entropy

    def count_batch(index: int, options: Options) -> None:
        scale, batch = divmod(index, batches)
        rng = np.random.default_rng(
            np.random.SeedSequence(entropy, spawn_key=(sizes[scale], batch))
        )
        drawn = _draw(rng, min(step, resamples - batch * step), sizes[scale], features)
        for Z in resampler.trees(drawn, options):
            with lock:
                branches.count(Z, counts[scale])
                trees[scale] += 1

    lock = threading.Lock()
    map_refits(fit.space, count_batch, len(sizes) * batches, progress, resampler.is_tiny)
    counts, usual = counts[:, : len(fit.made)], sizes.index(features)
    if not trees[usual]:
        raise ValueError(
            f"the {fit.space.choices.traits.name} distance of some rows is undefined in every "
            "resample of the features; leave out the rows that are nearly constant or empty"
        )
    table = fit.merges()[["left", "right", "height", "size"]].assign(
        bp=counts[usual] / trees[usual]
    )
    if multiscale:
        au, error = approximately_unbiased(counts, trees, np.array(sizes) / features)
        table = table.assign(au=au, au_error=error)
    return table if trees[usual] == resamples else table.assign(resamples=trees[usual])


def _draw(rng: np.random.Generator, resamples: int, size: int, features: int) -> Array:
    """Count how often each resample of `size` features holds each of them."""
    drawn = rng.integers(features, size=(resamples, size))
    drawn += features * np.arange(resamples)[:, None]
    return np.bincount(drawn.ravel(), minlength=resamples * features).reshape(resamples, features)


def approximately_unbiased(counts: Array, trees: Array, ratios: Array) -> tuple[Array, Array]:
    """Give Shimodaira's (2002) value and its standard error, from a row of counts for each size.

    At r times the number of features, a branch's share is modelled as 1 - Phi(v sqrt(r) + c /
    sqrt(r)), for a signed distance v and a curvature c. These are fitted to the normal quantiles
    by weighted least squares, and the value is 1 - Phi(v - c).
    """
    counts, ratios, trees = counts[trees > 0], ratios[trees > 0], trees[trees > 0, None]
    shares = counts / trees
    is_used = (shares > _NEAR_CERTAIN) & (shares < 1 - _NEAR_CERTAIN)
    is_fitted = is_used.sum(axis=0) >= _LEAST_SCALES
    au, error = (shares.mean(axis=0) >= 0.5).astype(float), np.zeros(shares.shape[1])
    shares = np.where(is_used, shares, 0.5)[:, is_fitted]
    distinct, places = np.unique(shares, return_inverse=True)
    z = -_normal_quantile(distinct)[places]
    weights = is_used[:, is_fitted] * trees * _density(z) ** 2 / (shares * (1 - shares))
    design, contrast = ratios[:, None] ** np.array([0.5, -0.5]), np.array([1, -1])
    covariances = np.linalg.inv(np.einsum("sb,si,sj->bij", weights, design, design))
    fitted = np.einsum("i,bij,sj,sb->b", contrast, covariances, design, weights * z)
    au[is_fitted] = _normal_cdf(-fitted)
    error[is_fitted] = _density(fitted) * np.sqrt(covariances @ contrast @ contrast)
    return au, error


def _density(z: Array) -> Array:
    return np.asarray(np.exp(-z * z / 2) / math.sqrt(2 * math.pi))


def values_of(fit: Fit, given: object) -> pd.DataFrame:
    """Check what was passed as `support`, and give its au and bp, or its one column, by merge."""
    if not isinstance(given, pd.DataFrame | pd.Series):
        raise TypeError(f"support must be what Tree.support gives, not {type(given).__name__}")
    merges, frame = fit.merges(), pd.DataFrame(given)
    own = frame.columns.intersection(["left", "right", "size"])
    if not (frame.index.is_unique and frame.index.isin(merges.index).all()) or not np.array_equal(
        frame[own], merges.loc[frame.index, own]
    ):
        raise ValueError("support is of another tree: its rows are not among this one's merges")
    if isinstance(given, pd.DataFrame):
        frame = frame[[name for name in ("au", "bp") if name in frame]]
        if frame.columns.empty:
            raise ValueError("support has neither of the columns 'au' and 'bp'")
    return frame.astype(float).reindex(pd.RangeIndex(len(fit.space), 2 * len(fit.space) - 1))
