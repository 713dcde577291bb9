"""What `linkage` accepts and refuses, and that it leaves the input alone."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from shapes import LINE
from verifier import METHODS, verify

import hclust_fast as hc

X = np.random.default_rng(0).integers(50, size=(40, 3)) * 1.0
Y = pdist(X, "cityblock")


def layouts(array, folder):
    read_only = array.copy()
    read_only.flags.writeable = False
    np.save(folder / "array.npy", array)
    unaligned = np.frombuffer(b"x" + array.tobytes(), offset=1).reshape(array.shape)
    yield from (array.astype(dtype) for dtype in (">f8", "f4", ">f4", "f2", "g", "u2", object))
    yield from (read_only, unaligned, np.asfortranarray(array), np.repeat(array, 2, 0)[::2])
    yield from (array.tolist(), np.ma.array(array), np.load(folder / "array.npy", mmap_mode="r"))
    frame = (pd.DataFrame if array.ndim == 2 else pd.Series)(array)
    yield from (frame, frame.convert_dtypes())


@pytest.mark.parametrize("preserve", [True, False])
@pytest.mark.parametrize(
    ("array", "metric"), [(X, "cityblock"), (Y, None), (squareform(Y), "precomputed")]
)
def test_any_layout_gives_the_same_tree(tmp_path, array, metric, preserve):
    expected = hc.linkage(Y, "average")
    for given in layouts(array, tmp_path):
        assert_array_equal(hc.linkage(given, "average", metric, preserve_input=preserve), expected)


def test_the_result_is_a_plain_writable_array():
    Z = hc.linkage(pd.DataFrame(X))
    assert type(Z) is np.ndarray
    assert Z.flags.carray
    assert Z.flags.owndata


@pytest.mark.parametrize("method", METHODS)
def test_input_is_unchanged(route, method):
    for array, metric in ((X, None), (Y, None), (squareform(Y), "precomputed")):
        given = array.copy()
        hc.linkage(given, method, metric, preserve_input=array is not X)
        assert_array_equal(given, array)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("value", "cause"),
    [(np.nan, "missing"), (-np.nan, "missing"), (-1, "negative"), (-np.inf, "negative")],
)
def test_a_bad_distance_is_named_before_anything_is_written(route, method, dtype, value, cause):
    for i, j in ((0, 1), (0, 39), (17, 30), (38, 39)):
        square = squareform(Y).astype(dtype)
        square[i, j] = square[j, i] = value
        for given in (square, square[np.triu_indices(40, 1)]):
            before = given.copy()
            with pytest.raises(ValueError, match=f"observations {i} and {j} is {cause}"):
                hc.linkage(given, method, "precomputed", preserve_input=False)
            assert_array_equal(given, before)


@pytest.mark.parametrize("value", [np.nan, -1, np.inf])
def test_a_bad_distance_is_found_in_every_lane(force, each_level, value):
    force("close pairs")
    clean = np.random.default_rng(1).random(150 * 149 // 2) + 1
    for _ in each_level():
        for j in range(1, 150):
            y = clean.copy()
            y[j - 1] = value
            with pytest.raises(ValueError, match=f"observations 0 and {j} is"):
                hc.linkage(y, "ward")


@pytest.mark.parametrize("method", METHODS)
def test_negative_zero_is_zero(route, method):
    y = np.where(Y < 20, -0.0, Y)
    Z = hc.linkage(y, method)
    verify(Z, y + 0.0, method)
    assert not np.signbit(Z).any()


def test_heights_that_overflow_leave_the_input_whole(route):
    y = pdist(np.repeat([[0.0], [1.0]], 20, axis=0)) * 1e308
    with pytest.raises(ValueError, match="heights overflow"):
        hc.linkage(y, "ward", preserve_input=False)
    assert y.max() == 1e308


@pytest.mark.parametrize(
    ("alias", "method"),
    [
        *{"upgma": "average", "WPGMA": "weighted", "mcquitty": "weighted"}.items(),
        *{"ward.D2": "ward", "upgmc": "centroid", "wpgmc": "median"}.items(),
    ],
)
def test_aliases(alias, method):
    assert_array_equal(hc.linkage(X, alias), hc.linkage(X, method))


def test_a_callable_metric():
    Z = hc.linkage(X, "average", lambda u, v, power: (abs(u - v) ** power).sum(), power=1)
    assert_array_equal(Z, hc.linkage(Y, "average"))


def test_noise_is_judged_by_dtype():
    square = squareform(pdist(LINE))
    square[3, 0] *= 1 + 2e-7
    assert hc.linkage(square.astype(np.float32), metric="precomputed")[-1, 2] == 4
    with pytest.raises(ValueError, match=r"entry \(0, 3\) is 7.0, but \(3, 0\) is 7.0000"):
        hc.linkage(square, metric="precomputed")


@pytest.mark.parametrize("n", [5, 65, 4100])
def test_one_minus_correlation_at_any_size(n):
    rows = np.random.default_rng(0).normal(size=(n, 20))
    for square in (1 - np.corrcoef(rows), 1 - np.corrcoef(np.outer(abs(rows[:9, 0]), rows[0]))):
        upper = square[np.triu_indices(len(square), 1)].clip(0)
        assert_array_equal(hc.linkage(square, metric="precomputed"), hc.linkage(upper))
        with pytest.raises(ValueError, match="looks like a distance matrix"):
            hc.linkage(square)


@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
def test_a_sloppy_distance_matrix_is_not_taken_for_observations(unit):
    noise = np.random.default_rng(0).normal(scale=1e-3, size=(40, 40))
    square = (squareform(Y) + noise * (1 - np.eye(40))) * unit
    with pytest.raises(ValueError, match="looks like a distance matrix"):
        hc.linkage(square)
    with pytest.raises(ValueError, match=r"pass \(y \+ y.T\) / 2"):
        hc.linkage(square, metric="precomputed")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n", [300, 2500])
def test_probabilities_that_reach_underflow(method, n):
    tails = 10 ** np.random.default_rng(0).uniform(-323, 0, n)
    points = np.column_stack([1 - tails, tails])
    for y in (points, hc.pdist(points)):
        heights = np.sort(hc.linkage(y, method)[:, 2])
        expected = np.sort(hierarchy.linkage(points, method)[:, 2])
        assert_allclose(heights, expected, rtol=1e-9, atol=1e-140)


def test_square_observations_that_are_no_distances_pass():
    assert hc.linkage([[0, 1], [2, 0]])[0, 2] == np.sqrt(5)


@pytest.mark.parametrize(
    ("y", "options", "error", "message"),
    [
        (Y, {"method": "wart"}, ValueError, "unknown method 'wart'"),
        (Y, {"method": 3}, TypeError, "method must be a name"),
        (X, {"metric": "euclidian"}, ValueError, "unknown metric 'euclidian'"),
        (X, {"metric": 2}, TypeError, "metric must be a name"),
        (X, {"p": 3}, TypeError, "unexpected argument 'p'"),
        (Y, {"p": 3}, TypeError, "unexpected argument 'p'"),
        (Y, {"metric": "euclidean"}, ValueError, "y is 1-D"),
        (X, {"method": "ward", "metric": "cosine"}, ValueError, "defined for Euclidean"),
        (X, {"method": "median", "metric": np.dot}, ValueError, "defined for Euclidean"),
        (Y, {"algorithm": "fast"}, ValueError, "algorithm must be"),
        (Y, {"method": "centroid", "algorithm": "chain"}, ValueError, "reducible"),
        (Y, {"workers": 0}, ValueError, "workers must be"),
        (Y, {"workers": 1.5}, TypeError, "workers must be"),
        (Y, {"preserve_input": None}, TypeError, "preserve_input must be"),
        (Y, {"max_memory": "lots"}, ValueError, "max_memory must be"),
        (Y, {"max_memory": -1}, ValueError, "max_memory must be"),
        ([1, 2], {}, ValueError, "length 2 is not"),
        (X, {"metric": "precomputed"}, ValueError, "square or condensed"),
        (np.zeros((2, 2, 2)), {}, ValueError, "must be 2-D"),
        (3.0, {}, ValueError, "must be 2-D"),
        (np.zeros((0, 3)), {}, ValueError, "no rows"),
        (np.zeros((3, 0)), {}, ValueError, "no columns"),
        ([[1, 2], [3]], {}, ValueError, "rectangular"),
        (X * 1j, {}, TypeError, "real numbers"),
        ([["1"], ["2"]], {}, TypeError, "real numbers"),
        (pd.DataFrame({"a": [1, 2, 3], "b": ["x", "y", "z"]}), {}, TypeError, "column 1 is 'x'"),
        (sparse.eye_array(3), {"metric": "precomputed"}, TypeError, "sparse"),
        ([[0], [1], [None]], {}, ValueError, "row 2, column 0 of y is missing"),
        (pd.DataFrame([[1, 1], [pd.NA, 2], [3, 3]], dtype="Int64"), {}, ValueError, "row 1, col"),
        (np.ma.masked_equal(LINE, 3), {}, ValueError, "row 2, column 0 of y is missing"),
        (np.ma.masked_equal([1, 2, 3], 3), {}, ValueError, "observations 1 and 2 is missing"),
        ([[0], [np.inf]], {}, ValueError, "row 1, column 0 of y is infinite"),
        ([[-1e308], [1e308]], {}, ValueError, "rows 0 and 1 of y overflows"),
        ([1, np.inf, 2], {"method": "ward"}, ValueError, "0 and 2 is infinite"),
        ([1e-300, 1e300, 1e300], {"method": "ward"}, ValueError, "wider range"),
        ([1e300, -3, 2, 1, 1, 1], {}, ValueError, "0 and 2 is negative"),
        ([[0, 1], [np.nan, 0]], {"metric": "precomputed"}, ValueError, "not symmetric"),
        ([[0, 1], [np.inf, 0]], {"metric": "precomputed"}, ValueError, "not symmetric"),
        (LINE, {"metric": lambda u, v: -1}, ValueError, "0 and 1 is negative"),
    ],
)
def test_bad_input(y, options, error, message):
    with pytest.raises(error, match=message):
        hc.linkage(y, **options)
