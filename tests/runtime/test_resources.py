"""Memory bounds, plans and thread counts."""

import re
import subprocess
import sys

import numpy as np
import pytest
from forced_routes import ANY_SHAPE, Forced
from numpy.testing import assert_allclose, assert_array_equal
from peak_memory import peak
from scipy import sparse
from shapes import POINTS

import hclust_fast as hc
from hclust_fast._distances.metrics.registry import METRICS
from hclust_fast._routes.tiles.strategy import Tiles
from hclust_fast._runtime import machine_limits


def least_budget(X, *arguments):
    with pytest.raises(MemoryError) as error:
        hc.plan(X, *arguments, max_memory=1000)
    return machine_limits.parse_size(re.search(r"needs (.*?B)", str(error.value))[1])


@pytest.mark.parametrize("method", ["single", "average", "centroid"])
@pytest.mark.parametrize("shape", ["plane", "hubs"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_memory_beyond_condensed_input(method, shape, dtype):
    n = 5000
    y = hc.pdist(POINTS[shape](np.random.default_rng(0), n), dtype=dtype)
    for preserve, share in ((True, 1), (False, 0.1)):
        planned = hc.plan(y, method, preserve_input=preserve).memory
        used = peak(lambda preserve=preserve: hc.linkage(y, method, preserve_input=preserve))
        assert used <= min(planned, share * y.nbytes + 3000 * n)


@pytest.mark.parametrize("n", [2, 100, 690, 1024, 1500, 4000])
@pytest.mark.parametrize(("method", "metric"), [("ward", None), ("average", "correlation")])
def test_observations_take_at_most_one_matrix(n, method, metric):
    X = np.random.default_rng(1).normal(size=(n, 60)).astype(np.float32)
    used = peak(lambda: hc.linkage(X, method, metric))
    assert used <= hc.plan(X, method, metric).memory
    assert used <= 4 * n * n + 3000 * n + (6 << 20)


@pytest.mark.parametrize("method", ["average", "centroid"])
def test_the_budget_that_an_error_names_is_enough(method):
    # Tight pairs keep as many merged rows alive at once as there can be.
    X = np.repeat(POINTS["plane"](np.random.default_rng(2), 900), 2, axis=0)
    y = hc.pdist(X + np.random.default_rng(3).normal(scale=1e-6, size=X.shape))
    with pytest.raises(MemoryError, match=r"max_memory is 1 MB.*preserve_input=False") as error:
        hc.linkage(y, method, algorithm="queue", max_memory="1MB")
    needed = re.search(r"needs (.*?B)", str(error.value))[1]
    results = []
    used = peak(lambda: results.append(hc.linkage(y, method, algorithm="queue", max_memory=needed)))
    assert used <= machine_limits.parse_size(needed)
    assert_allclose(results[0], hc.linkage(y, method), rtol=1e-12)


@pytest.mark.parametrize(
    ("method", "metric", "shape"),
    [
        *((method, None, (60_000, 2)) for method in ("single", "complete", "ward", "centroid")),
        ("average", None, (30_000, 3)),
        ("average", "haversine", (30_000, 2)),
        ("weighted", "correlation", (30_000, 4)),
        ("complete", "cityblock", (8000, 12)),
        ("single", None, (8000, 30)),
    ],
)
def test_the_tree_keeps_to_the_least_budget_that_it_accepts(method, metric, shape):
    X = np.random.default_rng(4).random(shape).astype(np.float32)
    X[::100] = X[0]
    least = least_budget(X, method, metric)
    for budget in (least, 2 * least):
        used = peak(lambda budget=budget: hc.linkage(X, method, metric, max_memory=budget))
        assert used <= hc.plan(X, method, metric, max_memory=budget).memory <= budget


@pytest.mark.parametrize(
    ("method", "metric", "form"),
    [
        *((method, None, "embeddings") for method in ("single", "complete", "ward", "median")),
        ("average", "correlation", "embeddings"),
        ("average", "cityblock", "hubs"),
        ("centroid", None, "hubs"),
        ("average", "jaccard", "bits"),
        ("single", "jaccard", "bits"),
        ("average", "cosine", "sparse"),
        ("ward", None, "sparse"),
    ],
)
def test_tiles_keep_to_every_budget(force, method, metric, form):
    force(Forced(Tiles(projection=ANY_SHAPE)))
    rng, n = np.random.default_rng(7), 4200
    X = rng.normal(size=(n, 8)) @ rng.normal(size=(8, 100))
    if form == "hubs":
        X = rng.normal(size=(n, 100)) * rng.uniform(0.2, 2, (n, 1))
    elif form == "sparse":
        X = sparse.hstack([X[:, :5], sparse.random_array((n, 5000), density=0.001, rng=rng)])
    least = least_budget(X := X > 0 if form == "bits" else X, method, metric)
    assert least < 4 * n * n / 4
    expected = hc.linkage(hc.pdist(X, metric or "euclidean"), method)
    for budget in (least, 1.6 * least, 4 * least):
        trees = []
        used = peak(lambda b=budget, t=trees: t.append(hc.linkage(X, method, metric, max_memory=b)))
        plan = hc.plan(X, method, metric, max_memory=budget)
        assert "tiles" in plan.route
        assert used <= plan.memory <= budget
        if form != "bits" or method == "single":  # whose ties fall otherwise
            assert_allclose(trees[0][:, 2], expected[:, 2], rtol=1e-10)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16])
@pytest.mark.parametrize(("method", "metric"), [("ward", None), ("average", "cosine")])
def test_a_mapped_file_is_not_copied(tmp_path, dtype, method, metric):
    rng = np.random.default_rng(8)
    np.save(tmp_path / "X", (rng.normal(size=(4000, 6)) @ rng.normal(size=(6, 1000))).astype(dtype))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    budget, trees = 4 * X.size, []
    assert peak(lambda: trees.append(hc.linkage(X, method, metric, max_memory=budget))) <= budget
    assert_allclose(trees[0], hc.linkage(np.array(X, np.float64), method, metric), rtol=1e-10)


def test_very_wide_sparse_rows_stay_sparse():
    X = sparse.random_array((2500, 2**20), density=2e-5, format="csr", rng=9)
    for method, metric in (("ward", None), ("average", "correlation")):
        used = peak(lambda method=method, metric=metric: hc.linkage(X, method, metric))
        assert used <= hc.plan(X, method, metric).memory < 200e6


@pytest.mark.parametrize("metric", [m.name for m in METRICS if m.name != "haversine"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, bool])
def test_the_plan_covers_wide_data_without_a_wild_margin(metric, dtype):
    shape = (700, 500) if metric == "mahalanobis" else (60, 20_000)
    X = np.random.default_rng(5).integers(2, size=shape).astype(dtype)
    used = peak(lambda: hc.linkage(X, "average", metric, workers=2))
    assert used <= hc.plan(X, "average", metric, workers=2).memory <= 3 * used + (40 << 20)


def test_a_cleaned_copy_keeps_to_the_budget():
    y = hc.pdist(POINTS["plane"](np.random.default_rng(6), 4000))
    y[3] = -2e-16
    with pytest.raises(MemoryError, match="cleaned copy") as error:
        hc.linkage(y, max_memory=y.nbytes)
    needed = machine_limits.parse_size(re.search(r"needs (.*?B)", str(error.value))[1])
    assert peak(lambda: hc.linkage(y, max_memory=needed)) <= needed
    assert peak(lambda: hc.linkage(y, "ward")) <= hc.plan(y, "ward").memory


@pytest.mark.parametrize("budget", ["10MB", "26MB", "46MB", "80MB"])
@pytest.mark.parametrize("method", ["complete", "average"])
def test_workers_do_not_change_the_tree_under_a_tight_budget(method, budget):
    X = np.random.default_rng(0).integers(4, size=(3000, 12))
    one, many = (hc.linkage(X, method, workers=count, max_memory=budget) for count in (1, 16))
    assert_array_equal(many, one)
    assert hc.plan(X, method, workers=16, max_memory=budget).memory <= machine_limits.parse_size(
        budget
    )


def test_a_job_that_cannot_fit_is_refused_at_once():
    X = np.broadcast_to(np.arange(3.0), (50_000_000, 3))
    for call in (hc.linkage, hc.plan):
        with pytest.raises(MemoryError, match=r"50,000,000 observations needs .* That fits [\d,]+"):
            call(X, "average", "canberra")
    with pytest.raises(MemoryError, match=r"numpy\.memmap"):
        hc.pdist(X)


@pytest.mark.parametrize("budget", ["8MB", "14MB"])
def test_the_rows_that_an_error_names_do_fit(budget):
    X = np.broadcast_to(np.arange(70.0), (9000, 70))
    with pytest.raises(MemoryError) as error:
        hc.plan(X, "average", max_memory=budget)
    fits = int(re.search(r"fits ([\d,]+)", str(error.value))[1].replace(",", ""))
    assert hc.plan(X[:fits], "average", max_memory=budget).observations == fits


def test_plan_describes_the_route():
    y = np.broadcast_to(1.0, 5000 * 4999 // 2)
    assert hc.plan(y, "ward").route.startswith("rounds")
    assert hc.plan(y, "ward", algorithm="chain").route == "nearest-neighbour chain on the matrix"
    assert hc.plan(y, "ward", algorithm="queue").route == "priority queue on the matrix"
    assert "spanning tree" in hc.plan(y, "single").route
    X = np.broadcast_to(np.arange(8.0), (1_000_000, 8))
    assert hc.plan(X[:, :2], "ward").route == "rounds on a k-d tree of centres"
    assert "centres" in hc.plan(X, "average", "cosine").route
    assert "members" in hc.plan(X, "average", "cityblock").route
    assert "does not prune, nearest-neighbour chain" in hc.plan(X[:4500], "complete").route
    assert "does not prune, rounds on filtered" in hc.plan(X[:17_000], "average", "cosine").route
    wide = np.broadcast_to(np.arange(100.0), (9000, 100))
    assert hc.plan(wide, "complete").route.startswith("distance matrix")
    assert "hubs, distance matrix" in hc.plan(wide, "centroid").route
    assert "does not prune, rounds on filtered tiles" in hc.plan(X[:5000], "ward").route
    assert "matrix" not in hc.plan(X[:5000], "ward", max_memory="20MB").route
    assert "meets a tie, nearest-neighbour chain on rows" in hc.plan(X[:2000], "ward").route
    assert hc.plan(y, "ward", workers=3)[1::2] == (5000, 3)


@pytest.mark.parametrize(
    ("size", "expected"),
    [(1000, 1000), (2e9, 2 * 10**9), ("4GB", 4 * 10**9), ("1.5 GiB", 3 << 29), ("60m", 6 * 10**7)],
)
def test_sizes(size, expected):
    assert machine_limits.parse_size(size) == expected


@pytest.mark.parametrize(
    ("setting", "expected"), [("3", 3), ("2,1", 2), ("99", 8), ("", 8), ("0", 8), ("many", 8)]
)
def test_default_workers(monkeypatch, setting, expected):
    monkeypatch.setattr(machine_limits, "usable_cores", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert hc.plan(np.zeros((50_000, 2)), "ward").workers == expected


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/jobs/one",
            {
                "jobs/memory.max": "1000000",
                "jobs/one/memory.max": "max",
                "jobs/cpu.max": "max 100000",
                "jobs/one/cpu.max": "50000 100000",
            },
        ),
        (
            "4:memory:/docker/x\n3:cpu,cpuacct:/docker/x",
            {
                "memory/memory.limit_in_bytes": "1000000",
                "cpu/cpu.cfs_quota_us": "50000",
                "cpu/cpu.cfs_period_us": "100000",
            },
        ),
    ],
)
def test_container_limits(monkeypatch, tmp_path, membership, files):
    for name, text in {**files, "own": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(machine_limits, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine_limits, "_OWN_CGROUP", tmp_path / "own")
    assert machine_limits.machine_memory.__wrapped__() == 1_000_000
    assert machine_limits._container_cores.__wrapped__() == 0.5


_UNDER_ULIMIT = """
import mmap, resource, numpy as np, hclust_fast as hc
from hclust_fast._runtime import machine_limits

X = np.random.default_rng(0).normal(size=({rows}, 70))
in_use = mmap.mmap(-1, 1 << 30, flags=mmap.MAP_PRIVATE)
assert hc.plan(X, "average").memory > {room}
limit = machine_limits._own_usage("{field}") + {room}
resource.setrlimit(resource.{kind}, (limit, limit))
print(hc.plan(X, "average").memory < {room}, len(hc.linkage(X, "average")) + 1)
hc.pdist(X)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's count of the address space")
@pytest.mark.parametrize(("kind", "field"), [("RLIMIT_AS", "VmSize"), ("RLIMIT_DATA", "VmData")])
@pytest.mark.parametrize(("rows", "room"), [(9000, 200_000_000), (3700, 50_000_000)])
def test_the_default_budget_respects_ulimit(kind, field, rows, room):
    code = _UNDER_ULIMIT.format(kind=kind, field=field, rows=rows, room=room)
    result = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True)
    assert result.stdout == f"True {rows}\n", result.stderr
    assert "the default max_memory" in result.stderr
