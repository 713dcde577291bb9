import os

import pytest
from forced_routes import EVERY_ROUTE, ROUTES, TILE_ROUTES, TREE_ROUTES

from hclust_fast._plan import costs
from hclust_fast._runtime import simd_level

os.environ["MPLBACKEND"] = "agg"  # no window, even where there is a screen


@pytest.fixture
def tune(monkeypatch):
    def apply(name):
        for setting, value in EVERY_ROUTE[name].items():
            monkeypatch.setattr(costs, setting, value)
        return name

    return apply


@pytest.fixture(params=ROUTES)
def route(request, tune):
    return tune(request.param)


@pytest.fixture(params=TREE_ROUTES)
def tree_route(request, tune):
    return tune(request.param)


@pytest.fixture(params=TILE_ROUTES)
def tile_route(request, tune):
    return tune(request.param)


@pytest.fixture
def each_level():
    """A function that steps through every instruction-set level that this machine runs."""

    def levels():
        for level in simd_level.available():
            simd_level.use(level)
            yield level

    before = simd_level.current
    yield levels
    simd_level.use(before)


@pytest.fixture(params=simd_level.available())
def level(request):
    before = simd_level.current
    simd_level.use(request.param)
    yield request.param
    simd_level.use(before)
