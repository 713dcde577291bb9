"""Chooses the SIMD level of the vector kernels, once, at import."""

import importlib
import importlib.util
import os
from typing import NamedTuple

from .._core.simd import dispatch, processor

_KERNELS = ("row", "metric", "kdtree", "filter")


class _Level(NamedTuple):
    extends: str  # the level whose needs and other kernels it shares
    needs: tuple[str, ...]  # features of the processor
    kernels: tuple[str, ...]  # that src/meson.build compiles for it


_LEVELS = {
    "baseline": _Level("", (), _KERNELS),
    "dotprod": _Level("baseline", ("DOTPROD",), ("filter",)),
    "avx2": _Level("baseline", ("AVX", "AVX2", "FMA3", "POPCNT"), _KERNELS),
    "avx2_vnni": _Level("avx2", ("AVXVNNI",), ("filter",)),
    "avx512": _Level("avx2", ("AVX512F", "AVX512BW", "AVX512DQ", "AVX512VL"), _KERNELS),
    "avx512_vnni": _Level("avx512", ("AVX512VNNI",), ("filter",)),
    "avx512_popcnt": _Level("avx512_vnni", ("AVX512VPOPCNTDQ",), ("metric",)),
}

current = ""


def available() -> list[str]:
    """The levels that were built and that this processor runs, slowest first."""
    features, found = processor.features(), [""]
    for name, level in _LEVELS.items():
        runs = level.extends in found and features.issuperset(level.needs)
        if runs and importlib.util.find_spec(_module(level.kernels[0], name)):
            found.append(name)
    return found[1:]


def _module(kernels: str, level: str) -> str:
    while kernels not in _LEVELS[level].kernels:
        level = _LEVELS[level].extends
    return f"hclust_fast._core.simd.{kernels}_kernels_{level}"


def use(level: str) -> None:
    """Switch level. No call may be running."""
    global current
    if level not in available():
        raise ValueError(
            f"HCLUST_FAST_LEVEL is {level!r}, but this machine runs {', '.join(available())}"
        )
    dispatch.use(*(importlib.import_module(_module(name, level)).table for name in _KERNELS))
    current = level


use(os.environ.get("HCLUST_FAST_LEVEL") or available()[-1])
