import sys
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hclust_fast as hc

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("shape", "method", "metric"),
    [
        ((100_000, 2), "single", None),
        ((100_000, 2), "ward", None),
        ((100_000, 2), "centroid", None),
        ((40_000, 2), "average", None),
        ((4000, 20), "average", "canberra"),
        ((4500, 80), "ward", None),
        ((4500, 80), "single", "canberra"),
        ((60, 2), "average", lambda u, v: abs(u - v).max()),
    ],
)
def test_a_callable_sees_rising_fractions_on_the_calling_thread(shape, method, metric):
    X, seen, threads = RNG.random(shape), [], set()

    def progress(done):
        seen.append(done)
        threads.add(threading.current_thread())

    assert_array_equal(
        hc.linkage(X, method, metric, progress=progress), hc.linkage(X, method, metric)
    )
    assert (seen[0], seen[-1]) == (0, 1)
    assert len(seen) > 4
    assert (np.diff(seen) > 0).all()
    assert threads == {threading.current_thread()}


def test_a_callable_can_stop_the_job():
    def progress(done):
        if done > 0.2:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        hc.linkage(RNG.random((100_000, 2)), "ward", progress=progress)


def test_a_bar(capsys):
    hc.linkage(RNG.random((10, 2)), progress=True)
    assert "100%" in capsys.readouterr().err


def test_without_tqdm_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    with pytest.raises(ImportError, match="extra 'progress'"):
        hc.linkage([1.0], progress=True)


def test_anything_else_is_refused():
    with pytest.raises(TypeError, match="progress must be"):
        hc.linkage([1.0], progress="yes")
