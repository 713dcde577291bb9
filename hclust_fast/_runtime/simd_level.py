"""Chooses the SIMD level of the vector kernels, once, at import."""

import importlib
import importlib.util
import os

from .._core.simd import dispatch, processor

_AVX2 = ("AVX", "AVX2", "FMA3", "POPCNT")
_AVX512 = (*_AVX2, "AVX512F", "AVX512BW", "AVX512DQ", "AVX512VL")
_NEEDS = {
    "baseline": (),
    "avx2": _AVX2,
    "avx512": _AVX512,
    "avx512_popcnt": (*_AVX512, "AVX512VPOPCNTDQ", "AVX512VNNI"),
}

current = ""


def available() -> list[str]:
    """The levels that were built and that this processor runs, slowest first."""
    features = processor.features()
    return [
        level
        for level, needs in _NEEDS.items()
        if features.issuperset(needs)
        and importlib.util.find_spec(f"hclust_fast._core.simd.row_kernels_{level}")
    ]


def use(level: str) -> None:
    """Switch level. No call may be running."""
    global current
    if level not in available():
        raise ValueError(
            f"HCLUST_FAST_LEVEL is {level!r}, but this machine runs {', '.join(available())}"
        )
    kinds = ("row", "metric", "kdtree", "filter")
    names = (f"hclust_fast._core.simd.{kind}_kernels_{level}" for kind in kinds)
    dispatch.use(*(importlib.import_module(name).table for name in names))
    current = level


use(os.environ.get("HCLUST_FAST_LEVEL") or available()[-1])
