from decimal import Decimal, localcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial import distance
from shapes import column

import hclust_fast as hc
from hclust_fast._distances.metrics.registry import METRICS

BOOLEAN = ("dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
NAMES = (
    *BOOLEAN,
    *("braycurtis", "canberra", "chebyshev", "cityblock", "correlation", "cosine", "euclidean"),
    *("hamming", "jensenshannon", "mahalanobis", "minkowski", "seuclidean", "sqeuclidean"),
)
WEIGHTED = sorted(set(NAMES) - {"jensenshannon", "mahalanobis", "seuclidean"})


def sample(metric, n, d, seed=0):
    rng = np.random.default_rng(seed)
    if metric in BOOLEAN:
        X = rng.random((n, d)) < 0.4
        X[:, 0] = True  # SciPy has no answer for two empty rows
        return X
    if metric == "hamming":
        return rng.integers(3, size=(n, d)) * 1.0
    X = rng.random((n, d)) * (rng.random((n, d)) < 0.9)
    X[:, 0] += 0.1
    return X if metric == "jensenshannon" else X - 0.2 * (X > 0.5)


@pytest.mark.parametrize("metric", NAMES)
@pytest.mark.parametrize(("n", "d"), [(5, 3), (37, 7), (70, 64), (420, 130)])
def test_equals_scipy(level, metric, n, d):
    X = sample(metric, n, 20 if metric in ("mahalanobis", "jensenshannon") and d > 20 else d)
    assert_allclose(hc.pdist(X, metric), distance.pdist(X, metric), rtol=1e-10, atol=1e-15)


@pytest.mark.parametrize("metric", WEIGHTED)
def test_weights_equal_scipy(level, metric):
    X, w = sample(metric, 50, 9), np.array([1, 2, 0.3, 0, 5, 1, 1, 0.01, 3])
    assert_allclose(hc.pdist(X, metric, w=w), distance.pdist(X, metric, w=w), 1e-11, atol=1e-15)


@pytest.mark.parametrize("p", [0.3, 1, 1.5, 2, 3, 4, 17.5, np.inf])
@pytest.mark.parametrize("w", [None, np.arange(9.0)])
def test_minkowski(level, p, w):
    X = sample("minkowski", 50, 9) * 100
    expected = distance.pdist(X, "minkowski", p=p, w=w)
    assert_allclose(hc.pdist(X, "minkowski", p=p, w=w), expected, rtol=2e-14)


def test_given_variances_and_inverse_covariance():
    X, rng = sample("euclidean", 30, 4), np.random.default_rng(1)
    V, low_rank = rng.random(4) * [1, 1e9, 1e-9, 1], rng.normal(size=(4, 2))
    assert_allclose(hc.pdist(X, "seuclidean", V=V), distance.pdist(X, "seuclidean", V=V), 1e-13)
    for VI in (np.diag(V), low_rank @ low_rank.T, np.eye(4) + np.triu(np.ones((4, 4)))):
        assert_allclose(hc.pdist(X, "mahalanobis", VI=VI), distance.pdist(X, "mahal", VI=VI), 1e-9)


@pytest.mark.parametrize("extent", [1, 1e-3, 1e-9])
def test_haversine(level, extent):
    X = np.random.default_rng(0).uniform(-1, 1, (200, 2)) * [1, 3] * extent + [0.5, 2]
    i, j = np.triu_indices(200, 1)
    half = np.sin((X[i] - X[j]) / 2) ** 2
    expected = 2 * np.arcsin(np.sqrt(half[:, 0] + np.cos(X[i, 0]) * np.cos(X[j, 0]) * half[:, 1]))
    assert_allclose(hc.pdist(X, "haversine"), expected, rtol=1e-12)


def test_haversine_at_the_poles_and_the_date_line():
    places = np.radians([[90, 0], [-90, 7], [0, 179], [0, -179], [0, -179]])
    degrees = np.degrees(hc.pdist(places, "haversine"))
    assert_allclose(degrees, [180, 90, 90, 90, 90, 90, 90, 2, 2, 0], rtol=1e-7)


def test_aliases():
    X = sample("euclidean", 9, 3)
    for metric in METRICS:
        for alias in metric.aliases:
            assert_array_equal(hc.pdist(X, alias.upper()), hc.pdist(X, metric.name))
            expected = distance.pdist(X, "cityblock" if alias == "manhattan" else alias)
            assert_allclose(hc.pdist(X, alias), expected, atol=1e-12)


@pytest.mark.parametrize("metric", NAMES)
def test_same_bits_for_any_level_and_workers(each_level, metric):
    X = sample(metric, 900, 20)
    expected = hc.pdist(X, metric, workers=1)
    for _ in each_level():
        assert_array_equal(hc.pdist(X, metric, workers=3), expected)


@pytest.mark.parametrize("metric", sorted(set(NAMES) - {"russellrao"}))
@pytest.mark.parametrize("d", [5, 100])
def test_identical_rows_are_at_exactly_zero(metric, d):
    X = sample(metric, 300, d)
    X[[150, 299]] = X[0]
    D = distance.squareform(hc.pdist(X, metric))
    assert D[0, 150] == D[0, 299] == D[150, 299] == 0


@pytest.mark.parametrize("spread", [1, 1e3, 1.7e9])
def test_the_product_never_cancels(level, spread):
    rng = np.random.default_rng(2)
    X = (
        rng.normal(size=(600, 100))
        + spread * rng.normal(size=(40, 100))[rng.integers(40, size=600)]
    )
    X[1::50] = X[::50] + 1e-6
    result = hc.pdist(X, workers=1)
    assert_allclose(result, distance.pdist(X), rtol=1e-12)
    assert_array_equal(hc.pdist(X, workers=3), result)


@pytest.mark.parametrize("clumps", [300, 2], ids=["few cancel", "many cancel"])
@pytest.mark.parametrize(("metric", "dtype"), [("euclidean", "f8"), ("correlation", "f4")])
def test_wide_rows_in_slabs(each_level, metric, dtype, clumps):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(403, 601)) + 1e3 * rng.normal(size=(clumps, 601))[np.arange(403) % clumps]
    X = X.astype(dtype)
    expected = hc.pdist(sparse.csr_array(X), metric)  # which is taken row by row
    for _ in each_level():
        result = hc.pdist(X, metric, workers=1)
        assert_allclose(result, expected, rtol=1e-12)
    assert_array_equal(hc.pdist(X, metric, workers=3), result)


def test_the_first_missing_value_is_named_whichever_thread_finds_it():
    X = np.zeros((300, 5000), np.float32)
    X[[150, 299], [77, 0]] = np.nan
    with pytest.raises(ValueError, match="row 150, column 77 of X is missing"):
        hc.pdist(X, workers=3)


@pytest.mark.parametrize("metric", ["sqeuclidean", "correlation"])
@pytest.mark.parametrize("common", [3, 150])
def test_sparse_rows_with_common_features(metric, common):
    """There are more features than buckets in a chunk, and may be more common ones than columns."""
    rng = np.random.default_rng(0)
    chances = np.r_[rng.uniform(0.05, 0.6, common), np.full(9000, 0.002)]
    X = rng.integers(1, 9, (90, len(chances))) * (rng.random((90, len(chances))) < chances)
    X = rng.permutation(X, axis=1)
    assert_allclose(hc.pdist(sparse.csr_array(X), metric), distance.pdist(X, metric), rtol=1e-11)


def test_whole_numbers_stay_exact_in_the_product():
    X = np.random.default_rng(3).integers(256, size=(400, 200))
    assert_array_equal(hc.pdist(X, "sqeuclidean"), distance.pdist(X, "sqeuclidean"))


def test_near_rows_keep_their_digits():
    assert hc.pdist([[1, 0], [1, 1e-10]], "cosine")[0] == pytest.approx(5e-21, rel=1e-12, abs=0)
    X = sample("euclidean", 40, 3)
    X[20:] += 1.7e9
    VI = np.eye(3) + 0.5
    assert_allclose(hc.pdist(X, "mahalanobis", VI=VI), distance.pdist(X, "mahal", VI=VI), 1e-10)
    for gap in (2.0**-30, 2.0**-8, 2.0**-3, 0.5):
        with localcontext(prec=60):
            p, m = Decimal(0.5 + gap), Decimal(0.5 + gap / 2)
            terms = ((p, m), (1 - p, 1 - m), (Decimal("0.5"), m), (Decimal("0.5"), 1 - m))
            exact = float((sum(a * (a / b).ln() for a, b in terms if a) / 2).sqrt())
        found = hc.pdist([[0.5, 0.5], [0.5 + gap, 0.5 - gap]], "jensenshannon")
        assert_allclose(found, exact, rtol=1e-13)


@pytest.mark.parametrize("metric", ["cosine", "correlation", "jensenshannon"])
def test_near_rows_of_whole_numbers_keep_their_digits_where_ties_are_scipys(route, metric):
    """SciPy's formulas, which these calls follow, cancel for such rows."""
    rng = np.random.default_rng(0)
    X = rng.integers(10**6, 10**7, 5) + rng.integers(
        10 ** rng.integers(1, 7, (40, 1)), size=(40, 5)
    )
    expected = hc.linkage(hc.pdist(X, metric), "single")
    assert_allclose(hc.linkage(X, "single", metric)[:, 2], expected[:, 2], rtol=2e-10)


@pytest.mark.parametrize("factor", [1e-300, 1e-160, 1e160, 1e307])
@pytest.mark.parametrize("metric", sorted(set(NAMES) - {*BOOLEAN, "sqeuclidean"}))
def test_extreme_magnitudes(metric, factor):
    X = sample(metric, 20, 4)
    options = {"p": 2.5} if metric == "minkowski" else {}
    is_norm = metric in ("chebyshev", "cityblock", "euclidean", "minkowski")
    expected = hc.pdist(X, metric, **options) * (factor if is_norm else 1)
    assert_allclose(hc.pdist(X * factor, metric, **options), expected, rtol=1e-11)


def test_mixed_magnitudes_and_large_p():
    assert_allclose(hc.pdist([[1e200, 0], [1e200, 3e-200], [0, 0]]), [3e-200, 1e200, 1e200])
    assert_allclose(hc.pdist(column(0, 1e-3, 1e3), "minkowski", p=400), [1e-3, 1e3, 1e3 - 1e-3])
    assert hc.pdist(column(0, 5e-324), "canberra").tolist() == [1]


@pytest.mark.parametrize("metric", BOOLEAN)
def test_booleans_from_counts(metric):
    counts = np.random.default_rng(4).integers(-1, 3, size=(20, 70))
    for X in (counts, counts * 0.25):
        assert_array_equal(hc.pdist(X, metric), hc.pdist(counts != 0, metric))


@pytest.mark.parametrize("metric", ["jaccard", "dice", "sokalsneath", "yule", "hamming"])
@pytest.mark.parametrize("w", [None, [1, 0.1, 2]])
def test_two_empty_rows_are_at_zero(metric, w):
    assert hc.pdist(np.zeros((2, 3), bool), metric, w=w).tolist() == [0]


@pytest.mark.parametrize("metric", NAMES)
def test_a_missing_value_names_its_row(metric):
    for function in (hc.pdist, hc.linkage):
        with pytest.raises(ValueError, match=r"row 2, column 0 of . is missing"):
            function(column(0, 1, np.nan, 7), metric=metric)


@pytest.mark.parametrize("metric", NAMES)
def test_one_row_has_no_distances(metric):
    assert hc.pdist([[1, 2]], metric).shape == (0,)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_dtype_and_out(tmp_path, dtype):
    X = sample("euclidean", 1100, 5)
    expected = hc.pdist(X).astype(dtype)
    assert_array_equal(hc.pdist(X, dtype=dtype), expected, strict=True)
    out = np.memmap(tmp_path / "distances", dtype, "w+", shape=expected.shape)
    assert hc.pdist(X, out=out) is out
    out.flush()
    assert_array_equal(np.fromfile(tmp_path / "distances", dtype), expected)


def test_a_callable():
    assert hc.pdist(np.uint8([[1], [5]]), lambda u, v, k: k * (u - v)[0], k=-2).tolist() == [8]
    words = [["cat"], ["horse"], ["ox"]]
    assert hc.pdist(words, lambda u, v: abs(len(u[0]) - len(v[0]))).tolist() == [2, 1, 3]
    assert hc.pdist([[1, np.nan], [3, 0]], lambda u, v: np.nansum(v - u)).tolist() == [2]


ROWS = np.array([[1.0, 2.0, 4.0], [0.1, 0.1, 0.1], [0.0, 0.0, 0.0]])


@pytest.mark.parametrize(
    ("X", "options", "error", "message"),
    [
        (ROWS, {"metric": "cosine"}, ValueError, "row 2 of X is all zeros"),
        (ROWS, {"metric": "correlation"}, ValueError, "row 1 of X is constant"),
        (ROWS, {"metric": "jensenshannon"}, ValueError, "row 2 of X is all zeros"),
        (-ROWS, {"metric": "jensenshannon"}, ValueError, "row 0 of X has a negative"),
        (ROWS[[0, 2, 2]], {"metric": "braycurtis"}, ValueError, "rows 1 and 2 of X is undefined"),
        (ROWS.T, {"metric": "seuclidean"}, ValueError, "column 1 of X is constant"),
        (ROWS, {"metric": "seuclidean", "V": [1, 0, 1]}, ValueError, "V must be above 0"),
        (ROWS, {"metric": "mahalanobis"}, ValueError, "singular"),
        (ROWS, {"metric": "mahalanobis", "VI": -np.eye(3)}, ValueError, "semi-definite"),
        (ROWS, {"metric": "mahalanobis", "VI": np.eye(2)}, ValueError, "VI must have shape"),
        (ROWS, {"metric": "minkowski", "p": 0}, ValueError, "p must be above 0"),
        (ROWS, {"metric": "minkowski", "p": "3"}, TypeError, "p must be a number"),
        (ROWS, {"w": [1, 2]}, ValueError, "w must have shape"),
        (ROWS, {"w": [1, -2, 1]}, ValueError, "w must be non-negative"),
        (ROWS, {"w": [1, np.nan, 1]}, ValueError, "entry 1 of w is missing"),
        (ROWS, {"metric": "haversine"}, ValueError, "not 3 columns"),
        ([[0, 0], [1.3, 103.8]], {"metric": "haversine"}, ValueError, "row 1 .* numpy.radians"),
        ([[0, 0], [51.5, -0.1]], {"metric": "haversine"}, ValueError, "row 1 .* numpy.radians"),
        (ROWS, {"metric": "precomputed"}, ValueError, "unknown metric"),
        (ROWS, {"metric": lambda u, v: np.nan}, ValueError, "nan for rows 0 and 1"),
        (ROWS, {"metric": lambda u, v: u - v}, TypeError, "one number"),
        (ROWS, {"metric": lambda u, v: u.sort()}, ValueError, "read-only"),
        (ROWS * 1e200, {"metric": "sqeuclidean"}, ValueError, "overflows float64"),
        (ROWS * 1e50, {"dtype": np.float32}, ValueError, "rows 0 and 1 of X overflows float32"),
        (ROWS, {"dtype": int}, ValueError, "dtype must be"),
        (ROWS, {"out": np.empty(4)}, ValueError, "out must have shape"),
        (ROWS, {"out": np.empty(3, int)}, ValueError, "out holds"),
        (ROWS, {"out": np.empty(3), "dtype": "float32"}, ValueError, "out holds"),
        (ROWS, {"out": np.empty(6)[::2]}, ValueError, "contiguous"),
        (ROWS, {"out": ROWS[0]}, ValueError, "overlaps"),
        (ROWS, {"out": [0, 0, 0]}, TypeError, "out must be"),
        (ROWS[0], {}, ValueError, "must be 2-D"),
    ],
)
def test_bad_input(X, options, error, message):
    with pytest.raises(error, match=message):
        hc.pdist(X, **options)


def test_a_callables_stop_iteration_is_not_the_end_of_a_row():
    with pytest.raises(StopIteration):
        hc.pdist([[0], [1], [0]], lambda u, v: next(abs(gap) for gap in u - v if gap))
