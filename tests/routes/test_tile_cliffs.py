"""On data with common defects, tiles give the right tree for no more counted work."""

import numpy as np
import pytest
from forced_routes import Forced
from scipy import sparse
from verifier import verify

import hclust_fast as hc
from hclust_fast._routes.pooled_finish import PooledFinish
from hclust_fast._routes.tiles.scans import ExactScan, FilteredScan
from hclust_fast._routes.tiles.strategy import Tiles

_FIND = np.dtype([("value", float), ("owner", np.int32), ("code", np.int32)])
_WORDS_BEFORE_FINDS = 33
_FILLS = {"a fill value": (9.97e36, 1), "many fill values": (9.97e36, 100), "a code": (-99999, 200)}
_DEFECTS = ("near-copies", "near-copies in far batches", *_FILLS)


def _with(defect, n=500):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 8)) @ rng.normal(size=(8, 64)) + rng.normal(size=(n, 64))
    if defect == "near-copies in far batches":
        return _with("near-copies", n) + 1e4 * (np.arange(n) % 2)[:, None]
    if defect == "near-copies":
        X[100:] = X[rng.integers(3, size=n - 100)] + 1e-6 * rng.normal(size=(n - 100, 64))
    else:
        value, count = _FILLS[defect]
        X[rng.integers(n, size=count), rng.integers(2, size=count)] = value
    return X


def _record(monkeypatch, kind):
    """Gives a list that fills with each tile and its finds."""
    scans, scan = [], kind.__call__

    def recorded(self, tile):
        scans.append((tile, found := scan(self, tile)))
        return found

    monkeypatch.setattr(kind, "__call__", recorded)
    return scans


@pytest.mark.parametrize("method", ["single", "complete", "average", "ward", "centroid"])
@pytest.mark.parametrize("defect", _DEFECTS)
def test_the_tree_is_right(defect, method):
    X = _with(defect, 300)
    verify(Forced(Tiles(block=128)).linkage(X, method), hc.pdist(X), method)


@pytest.mark.parametrize("defect", _DEFECTS)
def test_bounds_still_tell_neighbours_apart(monkeypatch, defect):
    """A pair is listed with its distance only if no bound is close to that."""
    scans = _record(monkeypatch, FilteredScan)
    Forced(Tiles()).linkage(_with(defect), "ward", workers=1)
    codes = scans[0][1][_WORDS_BEFORE_FINDS:].view(_FIND)["code"]
    assert (codes[codes >= 0] % 2).mean() < 0.05


@pytest.mark.parametrize(("metric", "kind"), [("jaccard", ExactScan), ("euclidean", FilteredScan)])
def test_single_linkage_of_families_meets_each_pair_once(monkeypatch, metric, kind):
    rng, n = np.random.default_rng(1), 900
    X = (rng.random((15, 256)) < 0.2)[rng.integers(15, size=n)] ^ (rng.random((n, 256)) < 0.04)
    scans = _record(monkeypatch, kind)
    verify(Forced(Tiles(block=200)).linkage(X, "single", metric), hc.pdist(X, metric), "single")
    met = np.zeros((n, n), int)
    for (rows, columns, *_), _ in scans:
        met[np.ix_(rows.items, columns.items)] += 1 if rows is columns else 2
    assert ((met + met.T)[np.triu_indices(n, 1)] == 2).all()
    assert sum(len(edges) for _, edges in scans) < 30 * n


def _documents(n):
    rng = np.random.default_rng(2)
    words = (5000 ** rng.random(20 * n)).astype(int)
    X = sparse.csr_array((rng.random(20 * n), (np.arange(20 * n) // 20, words)), (n, 5000))
    return sparse.csr_array(X / np.sqrt((X * X).sum(axis=1))[:, None])


@pytest.mark.parametrize("weights", [None, np.arange(1, 401)])  # the light rows are hubs
def test_ward_on_sparse_rows_passes_over_ever_fewer_centres(monkeypatch, weights):
    X, scans = _documents(400), _record(monkeypatch, ExactScan)
    verify(Forced(Tiles()).linkage(X, "ward", weights=weights), hc.pdist(X), "ward", weights)
    sides = [len(tile.rows.items) for tile, _ in scans]
    assert min(sides) < 50
    assert sum(len(tile.rows.items) * len(tile.columns.items) for tile, _ in scans) < 2 * 400**2


def test_sparse_centres_wait_for_near_copies():
    X = _documents(100)[np.arange(300) % 100 * (np.arange(300) < 200)]
    X.data *= 1 + 1e-11 * np.random.default_rng(3).normal(size=X.nnz)
    verify(Forced(Tiles(neighbours=4)).linkage(X, "ward"), hc.pdist(X), "ward")


@pytest.mark.parametrize(
    ("method", "metric"), [("median", "euclidean"), ("average", "correlation")]
)
def test_the_index_of_sparse_rows_spans_chunks(method, metric):
    X = _documents(2200)
    Z = Forced(Tiles(finish=PooledFinish(most_clusters=0))).linkage(X, method, metric)
    expected = hc.linkage(hc.pdist(X, metric), method)
    np.testing.assert_allclose(Z[:, 2], expected[:, 2], rtol=1e-10)
