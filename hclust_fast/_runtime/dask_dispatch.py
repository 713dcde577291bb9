"""Runs the tasks of a pass on a `dask.distributed` cluster.

Tasks are pinned to workers and dealt out here. Left to Dask, the observations would be dropped
from idle workers while the caller merges, and sent again for the next pass.

Tasks are cancelled by releasing their futures. `Client.cancel` fails in the scheduler on a chain of
tasks, and takes the client's connection with it. Futures are left to die on the client's thread,
because a Ctrl-C that lands in a finaliser is lost. It is also deferred wherever it could land with
a future's lock held, or between making a future and noting it down. For the same reason no blocking
method of the client is called: each waits on a `threading.Event`, whose lock is taken in Python.
"""

import asyncio
import pickle
import time
from collections import deque
from collections.abc import Coroutine, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import distributed

from .dask_worker import Parcel, WorkerState, pack
from .interrupts import interrupt_deferred
from .machine_limits import format_size
from .portable import PortableFunction

_REMOTE_FROM = 1 << 31  # about three round trips through a scheduler
_BATCHES_PER_THREAD = 2  # so that the next one is there when one ends
_BATCH_COST = (1 << 30, 1 << 34)  # cheap terms: enough to repay a message, and about a second
_MOST_TASKS = 32  # in a batch
_MOST_WAITING = 256 << 20  # bytes of results that are ahead of their turn
_MOST_LOSSES = 4  # of one batch
_POLL = 0.25  # seconds between looks at who is in the cluster
_LONGEST_WAIT = 0.1  # seconds, with Ctrl-C deferred
_LONGEST_PAUSE = 60  # seconds, of all workers at once
_USABLE_MEMORY = 0.8  # of a worker's limit; above that, Dask pauses it


class _NoWorker(Exception):
    """No worker is running that could take the observations."""


@dataclass(slots=True)
class _Batch:
    number: int
    tasks: bytes
    losses: int = 0


@dataclass(slots=True)
class _Worker:
    threads: int = 0  # none while the worker is paused or retiring
    remote: Any = None  # the future of its `WorkerState`, as of `steps` steps
    steps: int = 0
    batches: dict[Future[bytes], _Batch] = field(default_factory=dict)  # that it has in hand

    @interrupt_deferred()
    def take_back(self) -> list[_Batch]:
        batches, self.batches = self.batches, {}
        for arrival in batches:
            arrival.cancel()
        return list(batches.values())

    def move_to(self, remote: Any) -> None:
        _let_go(self.remote)
        self.remote = remote


class DaskDispatcher:
    """For one call, which needs about `worker_memory` bytes on each worker."""

    def __init__(self, client: Any, worker_memory: int) -> None:
        self._client, self._worker_memory = client, worker_memory
        self._workers: dict[str, _Worker] = {}
        self._unsent: deque[_Batch] = deque()
        self._spec: Any = None
        self._upload: Future[Any] | None = None  # gives the future of the observations
        self._call_for_workers: Future[int] | None = None
        self._build: object = None
        self._steps: list[bytes] = []
        self._alive, self._last_look, self._last_unpaused = 0, -_POLL, 0.0
        self._has_seceded = False

    def stream[Task, Result](
        self, work: PortableFunction[Task, Result], tasks: Iterator[Task], count: int, cost: int
    ) -> Iterator[list[Result]]:
        """The results in order, a batch at a time."""
        self._secede()
        self._follow(work)
        self._last_unpaused = time.monotonic()
        try:
            yield from self._deal_out(tasks, self._batch_sizes(count, cost))
        except Exception:
            self._check_connection()
            raise

    def pays(self, cost: int) -> bool:
        """Whether a step of so many cheap terms for each local thread is worth sending."""
        return cost >= _REMOTE_FROM

    def __enter__(self) -> None:
        pass

    @interrupt_deferred()
    def __exit__(self, *_: object) -> None:
        """Cancel what is outstanding, and free the workers' memory."""
        for state in self._workers.values():
            state.take_back()
            state.move_to(None)
        if self._call_for_workers is not None:
            self._call_for_workers.cancel()
        self._drop_upload()
        if self._has_seceded:
            distributed.rejoin()  # type: ignore[no-untyped-call]

    def _secede(self) -> None:
        """Inside a Dask task, give up the worker's thread, for which our own tasks would wait."""
        # Dask raises these outside a task, off its thread pool, and after an earlier `secede`.
        with suppress(ValueError, AttributeError, KeyError):
            if not self._has_seceded:
                distributed.secede()  # type: ignore[no-untyped-call]
                self._has_seceded = True

    def _deal_out(self, tasks: Iterator[Any], sizes: Iterator[int]) -> Iterator[list[Any]]:
        waiting: dict[int, bytes] = {}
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
            if turn < made or following:
                waiting |= self._arrivals(0 if turn in waiting else _LONGEST_WAIT)

    def _follow(self, work: PortableFunction[Any, Any]) -> None:
        """Write down what a worker must do before it can run these tasks."""
        if self._spec is not work.spec:  # after a hand-over, the points may be others
            self._drop_upload()
            for state in self._workers.values():
                state.move_to(None)
        self._spec = work.spec
        if work.build is not self._build:
            self._build, self._steps = work.build, [pickle.dumps(work.build, 5)]
            self._alive = len(work.spec.points)
            for state in self._workers.values():
                state.steps = 0
        if work.partition and work.partition.alive < self._alive:
            self._steps.append(pickle.dumps(work.partition.merges_since(self._alive), 5))
            self._alive = work.partition.alive

    def _check_connection(self) -> None:
        if self._client.status != "running":
            raise RuntimeError("the Dask client was closed, or has lost its scheduler") from None

    def _look_around(self) -> None:
        if time.monotonic() < self._last_look + _POLL:
            return
        self._check_connection()
        with interrupt_deferred():
            census = self._start(_workers_of(self._client))
        with suppress(OSError):  # the client's status will tell if the scheduler is gone for good
            self._update_stations(self._large_enough(self._await(census)))
        self._check_connection()
        self._last_look = time.monotonic()

    @interrupt_deferred()
    def _update_stations(self, workers: dict[str, Any]) -> None:
        for address in self._workers.keys() - workers.keys():
            self._write_off(self._workers.pop(address))
        for address, worker in workers.items():
            state = self._workers.setdefault(address, _Worker())
            state.threads = worker["nthreads"] * (worker["status"] == "running")
            if not state.threads:
                self._unsent += state.take_back()
        if {worker["status"] for worker in workers.values()} != {"paused"}:
            self._last_unpaused = time.monotonic()
        elif time.monotonic() > self._last_unpaused + _LONGEST_PAUSE:
            raise MemoryError(f"every Dask worker has been out of memory for {_LONGEST_PAUSE} s")
        if not workers and (self._call_for_workers is None or self._call_for_workers.done()):
            # Any waiting task wakes an adaptive cluster.
            self._call_for_workers = self._start(_fetch(self._client.submit(int, pure=False)))

    def _large_enough(self, workers: dict[str, Any]) -> dict[str, Any]:
        needed = self._worker_memory / _USABLE_MEMORY
        limits = {address: worker["memory_limit"] or needed for address, worker in workers.items()}
        if max(limits.values(), default=needed) < needed:
            raise MemoryError(
                f"each Dask worker needs a memory limit of {format_size(needed)} for "
                f"this job, but the largest is {format_size(max(limits.values()))}; use "
                "fewer workers with more threads each"
            )
        return {address: workers[address] for address in workers if limits[address] >= needed}

    def _free_places(self) -> Iterator[str]:
        """Every worker's first before any worker's second."""
        places = [
            (batch / state.threads, address)
            for address, state in self._workers.items()
            for batch in range(len(state.batches), _BATCHES_PER_THREAD * state.threads)
        ]
        return (address for _, address in sorted(places))

    def _batch_sizes(self, count: int, cost: int) -> Iterator[int]:
        """Shorter toward the end, so that the workers finish together."""
        threads = sum(state.threads for state in self._workers.values()) or 1
        least, most = (-(-limit // cost) for limit in _BATCH_COST)
        least = min(least, -(-count // threads))
        while True:  # the count may be too low
            size = min(max(2 * count // (3 * threads), least), most, _MOST_TASKS)
            for _ in range(threads):
                yield max(size, 1)
            count -= size * threads
            least = min(least, -(-count // threads)) if count > 0 else least

    def _start[Result](self, call: Coroutine[Any, Any, Result]) -> Future[Result]:
        return asyncio.run_coroutine_threadsafe(call, self._client.loop.asyncio_loop)

    def _observations(self) -> Any:
        """Their future. They are sent again if no worker has them any more."""
        with interrupt_deferred():
            if self._upload is not None and self._upload.result().status != "finished":
                self._drop_upload()
            if self._upload is None:
                self._upload = self._start(self._send_observations(pack(self._spec)))
        return self._await(self._upload)

    async def _send_observations(self, parcel: Parcel) -> Any:
        """Send them to one of the workers that have the memory for this job."""
        workers = self._large_enough(await _workers_of(self._client))
        running = [address for address in workers if workers[address]["status"] == "running"]
        if running:
            with suppress(KeyError):  # one of them has just left
                return await _scatter(self._client, parcel, running)
        raise _NoWorker

    def _await[Result](self, call: Future[Result]) -> Result:
        while True:
            with interrupt_deferred():
                if wait([call], _LONGEST_WAIT).done:
                    return call.result()
            self._check_connection()

    @interrupt_deferred()
    def _drop_upload(self) -> None:
        if self._upload is not None:
            self._upload.add_done_callback(_let_upload_go)
        self._upload = None

    def _send(self, batch: _Batch, address: str) -> None:
        try:
            observations = self._observations() if self._workers[address].remote is None else None
        except (OSError, _NoWorker) as error:  # the worker that was to receive them has gone
            self._drop_upload()
            time.sleep(_POLL)  # for the scheduler to notice
            batch.losses -= isinstance(error, _NoWorker)  # waiting for a worker is no loss
            self._requeue(batch, error)
        else:
            self._submit(batch, address, observations)

    @interrupt_deferred()
    def _submit(self, batch: _Batch, address: str, observations: Any) -> None:
        state, pinned = self._workers[address], {"workers": [address], "pure": False}
        if state.remote is None:
            state.remote, state.steps = self._client.submit(WorkerState, observations, **pinned), 0
        if state.steps < len(self._steps):
            steps, start = self._steps[state.steps :], state.steps
            state.move_to(
                self._client.submit(WorkerState.advance, state.remote, start, steps, **pinned)
            )
            state.steps = len(self._steps)
        call = _fetch(self._client.submit(WorkerState.run, state.remote, batch.tasks, **pinned))
        state.batches[self._start(call)] = batch

    @interrupt_deferred()
    def _arrivals(self, timeout: float) -> dict[int, bytes]:
        senders = {key: state for state in self._workers.values() for key in state.batches}
        if not senders:
            time.sleep(timeout)
        results = {}
        for arrival in wait(senders, timeout, FIRST_COMPLETED).done:
            state = senders[arrival]
            if arrival not in state.batches:  # it was written off with another
                continue
            try:
                results[state.batches[arrival].number] = arrival.result()
                del state.batches[arrival]
            except CancelledError:  # the observations were lost, or the cluster was restarted
                self._write_off(state)
                time.sleep(_POLL)  # for the news to reach the client
        return results

    def _write_off(self, state: _Worker) -> None:
        state.move_to(None)
        for batch in state.take_back():
            self._requeue(batch, None)

    def _requeue(self, batch: _Batch, cause: Exception | None) -> None:
        batch.losses += 1
        if batch.losses > _MOST_LOSSES:
            raise RuntimeError(
                f"the Dask cluster lost the same task {batch.losses} times; see the workers' "
                "logs, as they may be running out of memory"
            ) from cause
        self._unsent.append(batch)


def _let_go(future: Any) -> None:
    if future is not None and future.client.status == "running":
        future.client.loop.add_callback(future.release)


def _let_upload_go(upload: Future[Any]) -> None:
    if not (upload.cancelled() or upload.exception()):
        _let_go(upload.result())


async def _workers_of(client: Any) -> dict[str, Any]:
    workers: dict[str, Any] = (await client.scheduler.identity(n_workers=-1))["workers"]
    return workers


async def _scatter(client: Any, parcel: Parcel, workers: list[str]) -> Any:
    (future,) = await client.scatter([parcel], workers, hash=False, asynchronous=True)
    return future


async def _fetch(future: Any) -> Any:
    """Its result. Cancelling this releases the future, but lets a transfer under way finish.

    The client shares one transfer among all who gather. Once that is cancelled, so is every later
    one, the user's own included.
    """
    transfer = asyncio.gather(future, return_exceptions=True)
    transfer.add_done_callback(lambda _: future.release())
    try:
        (result,) = await asyncio.shield(transfer)
    finally:
        if not future.done():
            future.release()
    if isinstance(result, BaseException):
        raise result
    return result
