"""A processor gets the levels that it can run, and they multiply bytes alike."""

import platform
from pathlib import Path

import numpy as np
import pytest
from forced_routes import EVERY_ROUTE
from numpy.testing import assert_equal

from hclust_fast._core.simd import processor
from hclust_fast._core.stores.tiles.bounds import has_integer_products
from hclust_fast._routes.tiles.scans import FilteredScan
from hclust_fast._runtime import simd_level

HASWELL = {"AVX", "AVX2", "FMA3", "POPCNT"}
SKYLAKE_X = HASWELL | {"AVX512F", "AVX512BW", "AVX512DQ", "AVX512VL"}


@pytest.mark.parametrize(
    ("features", "best"),
    [
        (set(), "baseline"),
        ({"DOTPROD"}, "dotprod"),
        (HASWELL, "avx2"),
        (HASWELL | {"AVXVNNI"}, "avx2_vnni"),  # Alder Lake
        (HASWELL | {"AVX512F", "AVX512VPOPCNTDQ"}, "avx2"),  # Knights Mill
        (SKYLAKE_X, "avx512"),
        (SKYLAKE_X | {"AVX512VNNI"}, "avx512_vnni"),  # Cascade Lake
        (SKYLAKE_X | {"AVX512VNNI", "AVX512VPOPCNTDQ"}, "avx512_popcnt"),  # Ice Lake
    ],
)
def test_the_best_level_of_a_processor(monkeypatch, features, best):
    monkeypatch.setattr(processor, "features", lambda: features)
    monkeypatch.setattr(simd_level.importlib.util, "find_spec", lambda name: name)
    assert simd_level.available()[-1] == best


@pytest.mark.skipif((platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="/proc")
def test_the_features_are_those_that_linux_lists():
    flags = {flag.upper().replace("_", "") for flag in Path("/proc/cpuinfo").read_text().split()}
    known = SKYLAKE_X | {"AVXVNNI", "AVX512VNNI", "AVX512VPOPCNTDQ"}
    assert processor.features() - {"FMA3"} == known & flags


@pytest.mark.parametrize("columns", [27, 200])
def test_the_same_pairs_pass_the_integer_filter_on_every_level(monkeypatch, each_level, columns):
    rng, scan, scans = np.random.default_rng(0), FilteredScan.__call__, {}
    X = np.sign(rng.normal(size=(300, columns))) + 0.01 * rng.normal(size=(300, columns))

    def record(*arguments):
        scans.setdefault(simd_level.current, []).append(found := scan(*arguments))
        return found.copy()

    monkeypatch.setattr(FilteredScan, "__call__", record)
    for _ in each_level():
        if has_integer_products():
            EVERY_ROUTE["tiles with sketches"].linkage(X, "ward", workers=1)
    assert set(scans) >= set(simd_level.available()) - {"baseline"}
    for found in scans.values():
        assert_equal(found, next(iter(scans.values())))
