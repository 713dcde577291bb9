"""Tanimoto distance, and rows of packed bits."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from peak_memory import peak
from scipy import sparse
from verifier import verify

import hclust_fast as hc

RDKIT = json.loads((Path(__file__).parents[1] / "data" / "rdkit_answers.json").read_text())
SERVED = ("tanimoto", "jaccard", "dice", "hamming")


def rdkit_bytes(kind):
    return np.array([np.frombuffer(bytes.fromhex(row), np.uint8) for row in RDKIT[kind]["bytes"]])


def families(n, bits, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.random((9, bits)) < 0.1)[rng.integers(9, size=n)] ^ (rng.random((n, bits)) < 0.02)


@pytest.mark.parametrize("kind", ["morgan", "maccs"])
@pytest.mark.parametrize("metric", ["tanimoto", "dice"])
def test_bits_match_rdkit(kind, metric):
    found = 1 - hc.pdist(rdkit_bytes(kind), metric, packed=True)
    assert_allclose(found, RDKIT[kind][metric], rtol=0, atol=2e-16)


def test_counts_match_rdkit():
    X = np.zeros((len(RDKIT["smiles"]), 1024), np.uint32)
    for row, entries in zip(X, RDKIT["counts"]["entries"], strict=True):
        np.put(row, *np.transpose(entries))
    for rows in (X, X.astype(np.uint8), sparse.csr_array(X)):
        assert_allclose(1 - hc.pdist(rows, "tanimoto"), RDKIT["counts"]["tanimoto"], 0, 2e-16)


@pytest.mark.parametrize("scale", [1, 1e-300, 1e307])
@pytest.mark.parametrize("w", [None, np.arange(20.0) * 1e300])
def test_tanimoto_is_one_less_the_ratio_of_minima_to_maxima(level, scale, w):
    rng = np.random.default_rng(1)
    X = rng.random((60, 20)) * (rng.random((60, 20)) < 0.3)
    X[:, 1] += 0.1
    a, b = (X[side] * (1 if w is None else w / 1e300) for side in np.triu_indices(60, 1))
    expected = 1 - np.minimum(a, b).sum(axis=1) / np.maximum(a, b).sum(axis=1)
    assert_allclose(hc.pdist(X * scale, "tanimoto", w=w), expected, rtol=1e-13)


def test_tanimoto_at_its_ends():
    assert hc.pdist([[0, 0], [0, 0], [0, 2]], "tanimoto").tolist() == [0, 1, 1]
    assert hc.pdist(np.diag(np.random.default_rng(2).random(40)), "tanimoto").max() == 1
    assert_allclose(hc.pdist([[1, 1], [1, 1 + 2**-50]], "tanimoto"), 2**-51, rtol=1e-12)
    with pytest.raises(ValueError, match="row 1 of X has a negative value"):
        hc.pdist([[1, 2], [1, -2]], "tanimoto")


def test_tanimoto_on_bits_is_jaccard():
    X = families(50, 100)
    for rows in (X, X * 1.0):
        assert_array_equal(hc.pdist(rows, "tanimoto"), hc.pdist(X, "jaccard"))
    assert_array_equal(hc.pdist(X * 3, "tanimoto"), hc.pdist(X, "jaccard"))


@pytest.mark.parametrize("metric", SERVED)
@pytest.mark.parametrize("dtype", ["u1", "u2", ">u4", "u8"])
def test_packed_rows_in_any_layout_give_the_distances_of_their_bits(metric, dtype):
    X = families(70, 192)
    X[:2] = True  # words that are NaN as floats
    packed = np.packbits(X, axis=1).view(dtype)
    bits = 8 * packed.itemsize
    shifted = np.frombuffer(b"\0" + packed.tobytes(), dtype, offset=1).reshape(packed.shape)
    for rows, unpacked in [
        (packed, X),
        (shifted, X),
        (np.asfortranarray(packed), X),
        (packed[::-2, 1:], X[::-2, bits:]),
        (sparse.csr_array(packed.view(np.uint8)), X),
    ]:
        assert_array_equal(hc.pdist(rows, metric, packed=True), hc.pdist(unpacked, metric))


@pytest.mark.parametrize("metric", SERVED)
def test_every_function_takes_packed_rows(metric):
    X = families(120, 256)
    packed, labels = np.packbits(X, axis=1), np.arange(120) % 3
    Z = hc.linkage(X, "average", metric)
    for call in [
        lambda y, **more: hc.linkage(y, "average", metric, optimal_ordering=True, **more),
        lambda y, **more: hc.nearest(y, 90, metric, **more),
        lambda y, **more: hc.silhouette(y, labels, metric, **more),
        lambda y, **more: hc.medoids(y, labels, metric, **more),
        lambda y, **more: hc.cophenetic_correlation(Z, y, metric, **more),
        lambda y, **more: hc.plan(y, "average", metric, **more).route,
    ]:
        assert_array_equal(call(packed, packed=True), call(X))


@pytest.mark.parametrize("name", ["default", "tiles"])
@pytest.mark.parametrize("method", ["single", "complete", "average"])
def test_trees_of_packed_rows(force, name, method):
    force(name)
    X = families(200, 72)
    Z = hc.linkage(np.packbits(X, axis=1), method, "tanimoto", packed=True)
    verify(Z, hc.pdist(X, "jaccard"), method)


@pytest.mark.parametrize(("columns", "copies"), [(4096, 0), (4095, 1)])
def test_packed_rows_are_never_unpacked(columns, copies):
    X = np.random.default_rng(3).integers(256, size=(1000, columns), dtype=np.uint8)
    used = peak(lambda: hc.medoids(X, np.arange(1000) // 2, "hamming", packed=True, workers=1))
    assert used < (copies + 0.3) * X.nbytes
    used = peak(lambda: hc.linkage(X, "single", "hamming", packed=True))
    assert used <= hc.plan(X, "single", "hamming", packed=True).memory < 7 * X.nbytes


@pytest.mark.parametrize(
    ("dtype", "metric", "options", "error", "words"),
    [
        (bool, "jaccard", {}, TypeError, "holds bool; pack them with numpy.packbits"),
        (np.int8, "dice", {}, TypeError, "holds int8; if they are packed, convert"),
        (np.uint8, "cosine", {}, ValueError, "dice, hamming, jaccard, tanimoto; not cosine"),
        (np.uint8, "hamming", {"w": [1, 2]}, ValueError, "packed rows take no w"),
        (np.uint8, "hamming", {"packed": "no"}, TypeError, "packed must be True or False"),
    ],
)
def test_what_cannot_be_packed_is_refused(dtype, metric, options, error, words):
    with pytest.raises(error, match=words):
        hc.linkage(np.ones((3, 2), dtype), "average", metric, **{"packed": True} | options)


@pytest.mark.parametrize("metric", SERVED)
def test_bytes_that_look_packed_get_a_warning_unless_the_user_says(metric):
    X = rdkit_bytes("morgan")
    for rows in (X, X.view(np.uint64)):
        with pytest.warns(UserWarning, match="looks like packed bits") as warned:
            hc.linkage(rows, "average", metric)
        assert [each.filename for each in warned] == [__file__]
    assert_array_equal(hc.pdist(X, metric, packed=False), hc.pdist(X * 1.0, metric))
    assert_array_equal(hc.pdist(X, "cosine", packed=False), hc.pdist(X, "cosine"))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint32])
def test_other_unsigned_numbers_get_no_warning(dtype):
    rng, shape = np.random.default_rng(4), (40, 300)
    for X in (
        rng.random(shape) < 0.1,
        rng.poisson(0.3, shape),
        rng.geometric(0.05, shape).clip(max=255),
        rng.integers(256, size=shape),
        32 * rng.integers(8, size=shape),
    ):
        assert_array_equal(hc.pdist(X.astype(dtype), "jaccard"), hc.pdist(X != 0, "jaccard"))
