"""The table of table.py for a Dask cluster."""

import os
import time
from functools import partial
from unittest import mock

import numpy as np
from distributed import Client, LocalCluster
from measure import duration, header, race, row, timed
from suite.datasets import load

import hclust_fast as hc
from hclust_fast._runtime.dask_dispatch import DaskDispatcher
from hclust_fast._runtime.dask_worker import WorkerState

_WORK = (
    ("normal-784", 40_000, "single", {}),
    ("fashion", 40_000, "single", {}),
    ("fashion", 40_000, "ward", {}),
    ("fashion", 40_000, "average", {"max_memory": "2GB"}),
    ("glosses", 70_000, "ward", {}),
)


def _accounts(link, client):
    """The caller's own seconds, and the bytes that went out and came back, observations apart."""
    arrivals, submit, totals = DaskDispatcher._arrivals, client.submit, np.zeros(3)

    def counted_arrivals(self, timeout):
        results, seconds = timed(partial(arrivals, self, timeout))
        totals[::2] += seconds, sum(map(len, results.values()))
        return results

    def counted_submit(function, *arguments, **options):
        if function is WorkerState.run or function is WorkerState.advance:
            totals[1] += (
                len(arguments[1]) if function is WorkerState.run else sum(map(len, arguments[2]))
            )
        return submit(function, *arguments, **options)

    with (
        mock.patch.object(DaskDispatcher, "_arrivals", counted_arrivals),
        mock.patch.object(client, "submit", counted_submit),
    ):
        start = time.perf_counter()
        link(executor=client)
        return time.perf_counter() - start - totals[0], totals[0], *totals[1:]


def dask():
    """Two one-thread workers on loopback, against two threads"""
    header("Data", "n", "Method", "Threads", "Workers", "Caller", "Waiting", "Out", "Back")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        mock.patch.dict(os.environ),  # which Dask changes
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster) as client,
    ):
        for data, n, method, arguments in _WORK:
            link = partial(hc.linkage, np.float32(load(data, n)), method, workers=2, **arguments)
            sides = link, partial(link, executor=client)
            local, remote = race(*sides, check=np.testing.assert_array_equal, budget=12)
            *seconds, out, back = _accounts(link, client)
            times = duration(local), f"{duration(remote)}, **{remote / local:.2f}**"
            sizes = (f"{size / 1e6:,.0f} MB" for size in (out, back))
            row(data, f"{n:,}", method, *times, *map(duration, seconds), *sizes)
