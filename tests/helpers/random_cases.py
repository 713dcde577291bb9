"""Seeded random cases through every route. Each must end in a valid result or a clear error.

python -P tests/helpers/random_cases.py FIRST_SEED COUNT
"""

import collections
import faulthandler
import re
import sys
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.distance import squareform

sys.path.insert(0, str(Path(__file__).parent))
from forced_routes import EVERY_ROUTE
from shapes import DISTANCES, POINTS, WIDE
from verifier import METHODS, REDUCIBLE, SQUARED, verify, verify_medians

import hclust_fast as hc
from hclust_fast._distances.metrics.registry import METRICS
from hclust_fast._runtime import simd_level

_OUT_OF_RANGE = "overflow|wider range"
_EXPONENTS = (0,) * 8 + (-1000, -520, -400, -300, -60, 60, 300, 400, 490, 520, 950)


def check_case(seed):
    """Gives the route and how the case ended."""
    rng = np.random.default_rng(seed)
    route, check = _pick(rng, EVERY_ROUTE), _pick(rng, [_points] * 7 + [_distances] * 2 + [_tree])
    n = int(rng.integers(2, _pick(rng, [6, 20, 20, 40, 40, 40, 130])))
    forced = hc if route == "default" else EVERY_ROUTE[route]
    level = simd_level.current
    simd_level.use(_pick(rng, simd_level.available()))
    try:
        with mock.patch.multiple(hc, linkage=forced.linkage, plan=forced.plan):
            return route, check(rng, n)
    finally:
        simd_level.use(level)


def _pick(rng, options):
    return list(options)[rng.integers(len(options))]


def _stored(rng, array):
    """The values in some dtype, rounded if need be."""
    dtype = np.dtype(_pick(rng, ["f8"] * 8 + ["f4", "f4", "f2", "g", "i8", "i1", "u1", "?"]))
    with np.errstate(all="ignore"):
        stored = array.astype(dtype)
    return stored if np.isfinite(stored).all() else array


def _laid_out(rng, array):
    """The same values in an odd layout."""
    kind = rng.integers(12)
    if kind == 0:
        return np.asfortranarray(array)
    if kind == 1:
        return np.repeat(array, 2, axis=-1)[..., ::2]
    if kind == 2:
        return array[::-1].copy()[::-1]
    if kind == 3:
        return array.astype(array.dtype.newbyteorder())
    if kind == 4:  # unaligned and read-only
        return np.frombuffer(b" " + array.tobytes(), array.dtype, offset=1).reshape(array.shape)
    return np.ma.array(array.copy()) if kind == 5 else array.copy()


def _options(rng, n, method):
    options = {"workers": int(rng.integers(1, 4))}
    if rng.random() < 0.15:
        options["algorithm"] = _pick(rng, ["queue", "chain"][: 1 + (method in REDUCIBLE)])
    elif rng.random() < 0.05 and method != "member_median":
        options["connectivity"] = np.ones((n, n))
    if rng.random() < 0.25:
        options["weights"] = rng.integers(1, 5, n)
        if rng.random() < 0.5 and method != "member_median":
            options["weights"] = 10 ** (rng.uniform(-1, 1, n) * _pick(rng, [1, 3, 12]))
            options["weights"] *= 2.0 ** _pick(rng, [0, -60, 300])
    if rng.random() < 0.1:
        options["max_memory"] = int(rng.uniform(1e6, 3e6))
    return options


def _link(y, distances, method, metric, options, rtol=1e-9):
    try:
        Z = hc.linkage(y, method, metric, **options)
    except MemoryError as error:
        return _refused(error, "max_memory" in options, "needs .*B")
    except ValueError as error:
        positive = distances[(distances > 0) & (distances < np.inf)]
        return _refused(error, not 1e-100 < positive.min() <= positive.max() < 1e100, _OUT_OF_RANGE)
    weights = options.get("weights")
    if method == "member_median":
        repeats = np.ones(len(Z) + 1, int) if weights is None else weights
        verify_medians(Z, np.asarray(y.toarray() if sparse.issparse(y) else y, "g"), repeats)
    else:
        if "connectivity" in options and method in REDUCIBLE:  # which is not sorted
            Z[:, 2] = np.maximum.accumulate(Z[:, 2])
        verify(Z, distances, method, weights, rtol)
    return "verified"


def _refused(error, is_justified, words):
    if not (is_justified and re.search(words, str(error))):
        raise error
    return "refused"


def _points(rng, n):
    method = _pick(rng, [*METHODS, *METHODS, "member_median"])
    n, metric = min(n, 16) if method == "member_median" else n, "euclidean"
    if method in REDUCIBLE[:4] and rng.random() < 0.6:
        metric = _pick(rng, METRICS).name
    X = np.asarray(_pick(rng, (POINTS | WIDE).values())(rng, n), float)
    if rng.random() < 0.1:
        X *= 10.0 ** rng.integers(-20, 20, X.shape[1])
    elif rng.random() < 0.1:
        X *= 10.0 ** (rng.integers(-1, 2, (n, 1)) * rng.integers(100))
    if metric == "haversine":
        X = np.sin(np.c_[X[:, 0], X[:, -1]])
    else:
        X = abs(X) if metric in ("jensenshannon", "tanimoto") else X
        largest = np.frexp(abs(X).max())[1]
        X = np.ldexp(X, np.clip(_pick(rng, _EXPONENTS), -780, 1020 - largest))
    X, options = _stored(rng, X), _options(rng, n, method)
    if metric in ("seuclidean", "mahalanobis"):  # whose variances follow the weights
        options.pop("weights", None)
    arguments = {"p": _pick(rng, [0.5, 1, 1.5, 3, np.inf])} if metric == "minkowski" else {}
    if X.dtype.kind == "f" and rng.random() < 0.02 and metric not in ("gower", "nan_euclidean"):
        X[rng.integers(n), rng.integers(X.shape[1])] = _pick(rng, [np.nan, np.inf, -np.inf])
    given = _laid_out(rng, X)
    if rng.random() < 0.15 and metric in ("euclidean", "cityblock", "cosine", "jaccard"):
        given = sparse.csr_array(X.astype(float))
    try:
        distances = hc.pdist(X if metric == "gower" else X.astype(float), metric, **arguments)
    except ValueError as error:
        if "overflows" in str(error):  # which a route need not meet
            return "skipped"
        with pytest.raises((ValueError, MemoryError), match=r"row|column|singular|needs"):
            hc.linkage(given, method, metric, **options, **arguments)
        return "refused"
    if 0 < distances[distances > 0].min(initial=1) < 1e-300:  # which has lost its digits
        hc.validate(hc.linkage(given, method, metric, **arguments))
        return "skipped"
    outcome = _link(given, distances, method, metric, options | arguments)
    assert_array_equal(given.toarray() if sparse.issparse(given) else given, X.astype(given.dtype))
    return outcome


def _distances(rng, n):
    method, y = _pick(rng, METHODS), _pick(rng, DISTANCES.values())(rng, n)
    y = _stored(rng, np.ldexp(y, np.clip(_pick(rng, _EXPONENTS), -850, 950)))
    y = abs(y.astype(float)) if y.min() < 0 else y
    options = _options(rng, n, method) | {"preserve_input": bool(rng.integers(2))}
    if method in SQUARED:
        options.pop("connectivity", None)
    is_bad = False
    if y.dtype.kind == "f" and rng.random() < 0.1:
        y[rng.integers(len(y), size=3)] = value = _pick(rng, [np.inf, np.inf, np.nan, -np.inf])
        is_bad = value != np.inf or method in SQUARED
    plain, metric = (
        (squareform(y, checks=False), "precomputed") if rng.random() < 0.3 else (y, None)
    )
    given, outcome = _laid_out(rng, plain), "refused"
    if is_bad:
        with pytest.raises((ValueError, MemoryError), match=r"observations"):
            hc.linkage(given, method, metric, **options)
    elif np.isfinite(y).any():
        rtol = 1e-4 if y.dtype.itemsize <= 4 else 1e-9
        outcome = _link(given, y.astype(float), method, metric, options, rtol)
    if options["preserve_input"] or is_bad:
        assert_array_equal(given, plain)
    return outcome


def _tree(rng, n):
    """A hand-built Z, with ties and inversions, and perhaps one wrong entry."""
    members, rows, meetings = {i: [i] for i in range(n)}, [], np.zeros((n, n))
    k, heights = rng.integers(1, n + 1), rng.integers(5, size=n) * 2.0 ** _pick(rng, _EXPONENTS)
    for step in range(n - 1):
        if len(members) == k:
            clusters = sorted(map(sorted, members.values()))
        pair = rng.choice(list(members), 2, replace=False)
        a, b = map(members.pop, pair)
        meetings[np.ix_(a, b)] = meetings[np.ix_(b, a)] = heights[step]
        members[n + step] = a + b
        rows.append([*pair, heights[step], len(a + b)])
    Z, y = np.array(rows), rng.random(n * (n - 1) // 2)
    calls = (hc.validate, hc.cophenet, hc.to_newick, lambda Z: hc.cut(Z, k))
    calls += (lambda Z: hc.optimal_leaf_ordering(Z, y), lambda Z: hc.cophenetic_correlation(Z, y))
    if rng.random() < 0.4:
        row, column = rng.integers(n - 1), rng.integers(4)
        wrong = [np.nan, -1, -np.inf]
        if column != 2:
            wrong += [0.5, 2 * n, 1e19, np.inf, Z[row, 0] if column == 1 else -2]
        Z[row, column] = _pick(rng, wrong)
        for call in calls:
            with pytest.raises(ValueError, match=f"row {row} "):
                call(_laid_out(rng, Z))
        return "refused"
    _, cophenetic, newick, labels, ordered, correlation = (
        call(_laid_out(rng, Z)) for call in calls
    )
    assert_array_equal(cophenetic, squareform(meetings))
    assert newick.count("(") == n - 1
    assert [np.flatnonzero(labels == label).tolist() for label in range(k)] == (
        clusters if k > 1 else [list(range(n))]
    )
    assert_array_equal(np.sort(ordered[:, :2]), np.sort(Z[:, :2]))
    if np.ptp(cophenetic):
        expected = np.corrcoef(cophenetic / cophenetic.max(), y)[0, 1]
        assert correlation == pytest.approx(expected, abs=1e-9)
    return "verified"


def main(first, count):
    warnings.simplefilter("error")
    outcomes = collections.Counter()
    for seed in range(first, first + count):
        faulthandler.dump_traceback_later(60, exit=True)
        try:
            outcomes[check_case(seed)[1]] += 1
        except (Exception, pytest.fail.Exception) as error:
            outcomes["failed"] += 1
            print(f"seed {seed}: {type(error).__name__}: {str(error)[:200]!r}", flush=True)
    print(dict(outcomes))
    return outcomes["failed"] > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
