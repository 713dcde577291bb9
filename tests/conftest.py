import os

import pytest
from forced_routes import EVERY_ROUTE, ROUTES, TILE_ROUTES, TREE_ROUTES

import hclust_fast as hc
from hclust_fast._runtime import simd_level

os.environ["MPLBACKEND"] = "agg"  # no window, even where there is a screen


@pytest.fixture
def force(monkeypatch):
    """A function that sends `hc.linkage` and `hc.plan` down a `Forced` route, or one by name."""

    def apply(route):
        forced = EVERY_ROUTE.get(route, route)
        if route != "default":
            monkeypatch.setattr(hc, "linkage", forced.linkage)
            monkeypatch.setattr(hc, "plan", forced.plan)
        return route

    return apply


@pytest.fixture(params=ROUTES)
def route(request, force):
    return force(request.param)


@pytest.fixture(params=TREE_ROUTES)
def tree_route(request, force):
    return force(request.param)


@pytest.fixture(params=TILE_ROUTES)
def tile_route(request, force):
    return force(request.param)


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
