"""Runs the tasks of a pass on a `dask.distributed` cluster.

Tasks are pinned to workers and dealt out here. Left to Dask, the observations would be dropped
from idle workers while the caller merges, and sent again for the next pass.

Tasks are cancelled by releasing their futures. `Client.cancel` fails in the scheduler on a chain of
tasks, and takes the client's connection with it.
"""

import asyncio
import pickle
import sys
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from . import _resources
from ._cluster_site import Site, pack
from ._recipe import Recipe
from ._work import Result, Task, Work

_BATCHES_PER_THREAD = 2  # so that the next one is there when one ends
_BATCH_COST = (1 << 30, 1 << 34)  # cheap terms: enough to repay a message, and about a second
_MOST_TASKS = 32  # in a batch
_MOST_WAITING = 256 << 20  # bytes of results that are ahead of their turn
_MOST_LOSSES = 4  # of one batch
_POLL = 0.2  # seconds between looks at who is in the cluster
_USABLE_MEMORY = 0.8  # of a worker's limit; above that, Dask pauses it


def check_client(executor: Any) -> None:
    distributed = sys.modules.get("distributed")  # which whoever has a client has imported
    if distributed is None or not isinstance(executor, distributed.Client):
        raise TypeError(
            f"executor must be a dask.distributed.Client, not {type(executor).__name__}; Dask is "
            "in the extra 'dask': pip install 'hclust_fast[dask]'"
        )
    if executor.asynchronous:
        raise TypeError("executor must be a Client that is not asynchronous")
    if executor.status != "running":
        raise ValueError(f"executor is a Client that is {executor.status}")


@dataclass(slots=True)
class _Batch:
    number: int
    tasks: bytes
    losses: int = 0
    future: Any = None


@dataclass(slots=True)
class _Station:
    threads: int
    site: Any = None  # the future of its `Site`, as of `steps` steps
    steps: int = 0
    batches: dict[Future[bytes], _Batch] = field(default_factory=dict)  # that it has in hand

    def release(self) -> None:
        for arrival, batch in self.batches.items():
            arrival.cancel()
            batch.future.release()
        if self.site is not None:
            self.site.release()
        self.site, self.batches = None, {}


class Cluster:
    """For one job, which needs about `worker_memory` bytes on each worker."""

    def __init__(self, client: Any, worker_memory: int) -> None:
        self._client, self._worker_memory = client, worker_memory
        self._stations: dict[str, _Station] = {}
        self._unsent: deque[_Batch] = deque()
        self._recipe: Recipe | None = None
        self._observations: Any = None  # their future
        self._build: object = None
        self._steps: list[bytes] = []
        self._alive, self._last_look = 0, -_POLL

    def stream(
        self, work: Work[Task, Result], tasks: Iterator[Task], count: int, cost: int
    ) -> Iterator[list[Result]]:
        """The results in order, a batch at a time."""
        self._follow(work)
        sizes, waiting = self._batch_sizes(count, cost), dict[int, bytes]()
        made = turn = 0
        following = list(islice(tasks, 1))
        while following or turn < made:
            self._look_around()
            has_room = sum(map(len, waiting.values())) < _MOST_WAITING
            for address in self._free_places():
                if following and has_room and not self._unsent:
                    following += islice(tasks, size := next(sizes))
                    self._unsent.append(_Batch(made, pickle.dumps(following[:size], 5)))
                    following, made = following[size:], made + 1
                if self._unsent:
                    self._send(self._unsent.popleft(), address)
            if turn in waiting:  # only now that the workers have more to do
                turn += 1
                yield pickle.loads(waiting.pop(turn - 1))
            waiting |= self._arrivals(0 if turn in waiting else _POLL)

    def release(self) -> None:
        """Cancel what is outstanding, and free the workers' memory."""
        for station in self._stations.values():
            station.release()
        if self._observations is not None:
            self._observations.release()

    def _follow(self, work: Work[Any, Any]) -> None:
        """Write down what a worker must do before it can run these tasks."""
        assert self._recipe is None or self._recipe is work.recipe
        self._recipe = work.recipe
        if work.build is not self._build:
            self._build, self._steps = work.build, [pickle.dumps(work.build, 5)]
            self._alive = len(work.recipe.points)
            for station in self._stations.values():
                station.steps = 0
        if work.partition and work.partition.alive < self._alive:
            self._steps.append(pickle.dumps(work.partition.merges_since(self._alive), 5))
            self._alive = work.partition.alive

    def _look_around(self) -> None:
        if time.monotonic() < self._last_look + _POLL:
            return
        threads = self._client.nthreads()
        for address in self._stations.keys() - threads.keys():
            self._write_off(self._stations.pop(address))
        if newcomers := threads.keys() - self._stations.keys():
            self._check_memory(newcomers)
            self._stations |= {address: _Station(threads[address]) for address in newcomers}
        if not threads:  # wait as any task would, which also wakes an adaptive cluster
            self._client.submit(int, pure=False).result()
        self._last_look = time.monotonic()

    def _check_memory(self, addresses: set[str]) -> None:
        for address, worker in self._client.scheduler_info(n_workers=-1)["workers"].items():
            needed, limit = self._worker_memory / _USABLE_MEMORY, worker["memory_limit"]
            if address in addresses and limit and needed > limit:
                raise MemoryError(
                    f"each Dask worker needs a memory limit of {_resources.format_size(needed)} "
                    f"for this job, but {address} has {_resources.format_size(limit)}; use fewer "
                    "workers with more threads each"
                )

    def _free_places(self) -> Iterator[str]:
        """Every worker's first before any worker's second."""
        places = [
            (batch / station.threads, address)
            for address, station in self._stations.items()
            for batch in range(len(station.batches), _BATCHES_PER_THREAD * station.threads)
        ]
        return (address for _, address in sorted(places))

    def _batch_sizes(self, count: int, cost: int) -> Iterator[int]:
        """Shorter toward the end, so that the workers finish together."""
        threads = sum(station.threads for station in self._stations.values()) or 1
        least, most = (-(-limit // cost) for limit in _BATCH_COST)
        least = min(least, -(-count // threads))
        while True:  # the count may be too low
            size = min(max(2 * count // (3 * threads), least), most, _MOST_TASKS)
            for _ in range(threads):
                yield max(size, 1)
            count -= size * threads
            least = min(least, -(-count // threads)) if count > 0 else least

    def _send(self, batch: _Batch, address: str) -> None:
        station, pinned = self._stations[address], {"workers": [address], "pure": False}
        if station.site is None:
            if self._observations is None or self._observations.status != "finished":
                (self._observations,) = self._client.scatter([pack(self._recipe)], hash=False)
            station.site = self._client.submit(Site, self._observations, **pinned)
            station.steps = 0
        if station.steps < len(self._steps):
            steps, start = self._steps[station.steps :], station.steps
            station.site = self._client.submit(Site.advance, station.site, start, steps, **pinned)
            station.steps = len(self._steps)
        batch.future = self._client.submit(Site.run, station.site, batch.tasks, **pinned)
        loop = self._client.loop.asyncio_loop
        station.batches[asyncio.run_coroutine_threadsafe(_fetch(batch.future), loop)] = batch

    def _arrivals(self, timeout: float) -> dict[int, bytes]:
        senders = {key: station for station in self._stations.values() for key in station.batches}
        results = {}
        for arrival in wait(senders, timeout, FIRST_COMPLETED).done:
            station = senders[arrival]
            try:
                result = arrival.result()
            except CancelledError:  # the observations were lost, or the cluster was restarted
                self._write_off(station)
                continue
            if batch := station.batches.pop(arrival, None):
                results[batch.number] = result
        return results

    def _write_off(self, station: _Station) -> None:
        for batch in station.batches.values():
            batch.losses += 1
            if batch.losses > _MOST_LOSSES:
                raise RuntimeError(
                    f"the Dask cluster lost the same task {batch.losses} times; see the workers' "
                    "logs, as they may be running out of memory"
                )
            self._unsent.append(batch)
        station.release()


async def _fetch(future: Any) -> bytes:
    result: bytes = await future
    return result
