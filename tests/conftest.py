import os

import pytest
from routes import EVERY_ROUTE, ROUTES, TILE_ROUTES, TREE_ROUTES

from hclust_fast import _levels, _tuning

os.environ["MPLBACKEND"] = "agg"  # no window, even where there is a screen


@pytest.fixture
def tune(monkeypatch):
    def apply(name):
        for setting, value in EVERY_ROUTE[name].items():
            monkeypatch.setattr(_tuning, setting, value)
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
        for level in _levels.available():
            _levels.use(level)
            yield level

    before = _levels.current
    yield levels
    _levels.use(before)


@pytest.fixture(params=_levels.available())
def level(request):
    before = _levels.current
    _levels.use(request.param)
    yield request.param
    _levels.use(before)
