"""Passes on a real cluster of processes on loopback give the local tree, bit for bit."""

import asyncio
import os
import pickle
import signal
import threading
import time
from contextlib import contextmanager
from unittest import mock

import distributed
import numpy as np
import pytest
from forced_routes import COMPONENT_ROUTES, Forced
from numpy.testing import assert_array_equal
from scipy import sparse
from shapes import POINTS, WIDE
from verifier import METHODS

import hclust_fast as hc
from hclust_fast._cli.main import main
from hclust_fast._routes.pooled_finish import PooledFinish
from hclust_fast._routes.tiles.strategy import Tiles
from hclust_fast._runtime import dask_dispatch
from hclust_fast._runtime.dask_worker import WorkerState

X = WIDE["embeddings"](np.random.default_rng(0), 260).astype(np.float32)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 2}
    with (
        mock.patch.dict(os.environ),  # which Dask changes
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def sent(client, monkeypatch, force):
    """The addresses to which batches went. Every wave goes to the cluster."""
    force("tiles with sketches")
    monkeypatch.setattr(dask_dispatch, "_REMOTE_FROM", 0)
    client.wait_for_workers(2)
    addresses, send = [], dask_dispatch.DaskDispatcher._send

    def watched(self, batch, address):
        addresses.append(address)
        send(self, batch, address)

    monkeypatch.setattr(dask_dispatch.DaskDispatcher, "_send", watched)
    yield addresses
    until(lambda: not client.cluster.scheduler.tasks)  # no job leaves anything behind


@pytest.fixture(autouse=True)
def interruptible():
    """A shell starts a background job with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def until(is_met):
    deadline = time.monotonic() + 60
    while not is_met():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def on_nth_batch(monkeypatch, nth, action):
    send, seen = dask_dispatch.DaskDispatcher._send, []

    def watched(self, batch, address):
        send(self, batch, address)
        seen.append(address)
        if nth is None or len(seen) == nth:
            action(self, address)

    monkeypatch.setattr(dask_dispatch.DaskDispatcher, "_send", watched)


@pytest.mark.parametrize("method", METHODS)
def test_every_linkage(client, sent, method):
    assert "long passes on the cluster" in hc.plan(X, method, executor=client).route
    assert_array_equal(hc.linkage(X[:130], method, executor=client), hc.linkage(X[:130], method))
    assert len(set(sent)) == 2


@pytest.mark.parametrize("name", ["components by sketches", "components, then tiles"])
@pytest.mark.parametrize("metric", ["cosine", "jaccard"])
@pytest.mark.parametrize("merges", [20, 250])
def test_stopping_at_a_height(client, sent, name, metric, merges):
    y, route = X if metric == "cosine" else np.tile(X > 0, 9), COMPONENT_ROUTES[name]
    options = {"max_height": hc.linkage(y, "average", metric)[merges, 2]}
    Z = route.linkage(y, "average", metric, executor=client, **options)
    assert_array_equal(Z, route.linkage(y, "average", metric, **options))
    assert sent


@pytest.mark.parametrize(
    ("route", "table", "method", "arguments"),
    [
        ("tiles", X > 0, "average", {"metric": "jaccard"}),
        ("tiles", X[:, :9], "single", {"metric": "mahalanobis"}),
        ("tiles", X[::2, 3:], "average", {"metric": "cosine", "weights": np.arange(1, 131)}),
        ("tiles", sparse.csr_array(X * (X > 4)), "complete", {}),
        ("tiles", np.vstack([X[:90], X[:90]]).round(), "ward", {"w": np.arange(70)}),
        ("tiles and farthest pairs", X, "complete", {}),
        ("tiles with short lists", X[:90], "average", {"metric": "cityblock"}),
        ("tree, then matrix", POINTS["lattice"](np.random.default_rng(1), 300), "average", {}),
    ],
)
def test_every_kind_of_pass(client, sent, force, route, table, method, arguments):
    force(
        Forced(Tiles(block=80, finish=PooledFinish(most_clusters=100)))
        if route == "tiles"
        else route
    )
    Z = hc.linkage(table, method, executor=client, **arguments)
    assert_array_equal(Z, hc.linkage(table, method, **arguments))
    assert sent


def test_a_route_without_passes_stays_with_the_caller(client, sent):
    y = hc.pdist(X)
    assert "nothing on the cluster" in hc.plan(y, "ward", executor=client).route
    assert_array_equal(hc.linkage(y, "ward", executor=client), hc.linkage(y, "ward"))
    assert not sent


def test_the_observations_go_to_each_worker_once(client, monkeypatch):
    def received(dask_worker):
        return sum(transfer["total"] for transfer in dask_worker.transfer_incoming_log)

    def drop_spare_copies(dask_scheduler):
        dask_scheduler.extensions["amm"].run_once()

    wide = np.tile(X, 30)
    on_nth_batch(monkeypatch, None, lambda *_: client.run_on_scheduler(drop_spare_copies))
    before = client.run(received)
    with mock.patch.object(client, "scatter", wraps=client.scatter) as scatter:
        hc.linkage(wide, "ward", executor=client)
    assert scatter.call_count == 1
    # Dask may drop the first copy before its holder has had a task, and that one then fetches too.
    fetched = [total - before[address] for address, total in client.run(received).items()]
    assert wide.nbytes <= max(fetched) < 1.1 * wide.nbytes


@pytest.mark.parametrize(("nth", "victims"), [(1, 1), (9, 1), (9, 2)])
def test_workers_are_killed(client, monkeypatch, nth, victims):
    pids = client.run(os.getpid)

    def kill(_, address):
        for victim in [address] if victims == 1 else pids:
            os.kill(pids[victim], getattr(signal, "SIGKILL", signal.SIGTERM))

    on_nth_batch(monkeypatch, nth, kill)
    assert_array_equal(hc.linkage(X, "ward", executor=client), hc.linkage(X, "ward"))
    assert len(pids.keys() - client.nthreads().keys()) == victims


def test_a_worker_dies_while_it_receives_the_observations(client):
    def die_on_receipt(dask_worker):
        dask_worker.handlers["update_data"] = lambda **_: os._exit(1)

    client.run(die_on_receipt)
    assert_array_equal(hc.linkage(X, "ward", executor=client), hc.linkage(X, "ward"))
    client.restart()


def set_status(client, status, addresses):
    def apply(dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = False
        dask_worker.status = distributed.core.Status[status]

    client.run(apply, workers=addresses)


def test_a_paused_worker_is_passed_over(client, monkeypatch):
    on_nth_batch(monkeypatch, 3, lambda _, address: set_status(client, "paused", [address]))
    try:
        assert_array_equal(hc.linkage(X, "ward", executor=client), hc.linkage(X, "ward"))
        set_status(client, "paused", None)
        monkeypatch.setattr(dask_dispatch, "_LONGEST_PAUSE", 0)
        with pytest.raises(MemoryError, match="every Dask worker has been out of memory"):
            hc.linkage(X, "ward", executor=client)
    finally:
        set_status(client, "running", None)


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs signals")
def test_an_interrupt_during_the_upload_leaves_nothing(client, monkeypatch):
    scatter, uploads = dask_dispatch._scatter, []

    async def interrupted(*arguments):
        await asyncio.sleep(0.05)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        uploads.append(await scatter(*arguments))
        return uploads[0]

    monkeypatch.setattr(dask_dispatch, "_scatter", interrupted)
    with pytest.raises(KeyboardInterrupt):
        hc.linkage(X, "ward", executor=client)
    until(lambda: uploads and not client.cluster.scheduler.tasks)


def test_the_client_is_closed_under_the_job(client, monkeypatch):
    with distributed.Client(client.cluster, set_as_default=False) as other:
        on_nth_batch(monkeypatch, 3, lambda *_: other.close())
        with pytest.raises(RuntimeError, match="client was closed"):
            hc.linkage(X, "ward", executor=other)


@pytest.mark.parametrize("has_seceded", [False, True])
def test_jobs_inside_tasks_that_hold_every_thread(has_seceded):
    def task(X):
        if has_seceded:
            distributed.secede()
        return [hc.linkage(X, "ward", executor=distributed.get_client()) for _ in range(2)]

    with small_cluster(n_workers=2) as other:
        for trees in other.map(task, [X[:130]] * 3, pure=False):
            assert_array_equal(trees.result(60), [hc.linkage(X[:130], "ward")] * 2)


@contextmanager
def small_cluster(**options):
    """Workers of one thread in this process, which share its tuning."""
    options |= {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        distributed.LocalCluster(processes=False, protocol="tcp://", **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_worker_with_too_little_memory_gets_nothing(client):
    def watch(dask_worker):
        dask_worker.events_before = len(dask_worker.state.log)

    def has_got_anything(dask_worker):
        return len(dask_worker.state.log) > dask_worker.events_before

    for address, worker in list(client.cluster.scheduler.workers.items()):
        client.run(watch)
        with mock.patch.object(worker, "memory_limit", 1000):
            for _ in range(2):  # Dask scatters to the workers in turn
                assert_array_equal(hc.linkage(X, "ward", executor=client), hc.linkage(X, "ward"))
        until(lambda: not client.cluster.scheduler.tasks)
        assert not client.run(has_got_anything)[address]
        until(lambda: not any(client.run(lambda dask_worker: len(dask_worker.data)).values()))


def test_a_lazy_data_frame():
    class Frame:
        iloc = None

        def __array__(self, *_, **__):
            return X

    assert_array_equal(hc.linkage(Frame()), hc.linkage(X))


def test_a_task_that_is_lost_again_and_again_is_an_error(client, monkeypatch):
    on_nth_batch(monkeypatch, None, lambda cluster, at: cluster._write_off(cluster._workers[at]))
    with pytest.raises(RuntimeError, match="lost the same task 5 times"):
        hc.linkage(X, "ward", executor=client)


def test_an_interrupt_cancels_the_outstanding_tasks(client, monkeypatch):
    gate, scheduler = distributed.Event(client=client), client.cluster.scheduler
    blockers = [
        client.submit(gate.wait, 60, workers=[address], pure=False, priority=1)
        for address in 2 * list(client.nthreads())
    ]

    def runs():
        return [key for key in list(scheduler.tasks) if key.startswith("run")]

    def interrupt(*_):
        until(runs)
        signal.raise_signal(signal.SIGINT)

    on_nth_batch(monkeypatch, 3, interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:  # whose traceback holds on to the job
        hc.linkage(X, "ward", executor=client)
    until(lambda: len(scheduler.tasks) == len(blockers))
    assert not runs()
    gate.set()
    client.gather(blockers)
    assert caught.traceback
    for blocker in blockers:
        blocker.release()


def test_an_interrupt_during_a_transfer_leaves_the_client_usable(client, monkeypatch):
    gather, in_transfer = client._gather_remote, threading.Event()

    async def slow(*arguments):
        in_transfer.set()
        await asyncio.sleep(0.2)
        return await gather(*arguments)

    def interrupt(*_):
        assert in_transfer.wait(60)
        raise KeyboardInterrupt

    monkeypatch.setattr(client, "_gather_remote", slow)
    on_nth_batch(monkeypatch, 1, interrupt)
    with pytest.raises(KeyboardInterrupt):
        hc.linkage(X, "ward", executor=client)
    assert client.submit(abs, -1).result(60) == 1


def test_an_error_on_a_worker_names_the_users_rows(client):
    with pytest.raises(ValueError, match="rows 2 and 3 of y is undefined"):
        hc.linkage([[5, 5], [5, 5], [1, 2], [-1, -2]], "average", "braycurtis", executor=client)


def test_what_cannot_work_is_refused(client, monkeypatch):
    for call in (hc.linkage, hc.plan):
        with pytest.raises(TypeError, match=r"dask\.distributed\.Client, not str"):
            call(X, executor="tcp://127.0.0.1:1")
    with distributed.Client(client.cluster, set_as_default=False) as closed:
        pass
    with pytest.raises(ValueError, match="Client that is closed"):
        hc.linkage(X, executor=closed)
    monkeypatch.setattr("hclust_fast._runtime.dask_worker._version", lambda: "0.0.1")
    with pytest.raises(RuntimeError, match=r"but the caller has 0\.0\.1"):
        hc.linkage(X, executor=client)
    monkeypatch.setattr(Tiles, "worker_memory", lambda *_: 8e14)
    with pytest.raises(MemoryError, match="each Dask worker needs a memory limit of 1 PB"):
        hc.linkage(X, executor=client)


def test_a_workers_state_survives_being_spilled(client, monkeypatch):
    def reload(dask_worker):
        for key, value in list(dask_worker.data.items()):
            if isinstance(value, WorkerState):
                dask_worker.data[key] = pickle.loads(pickle.dumps(value))

    on_nth_batch(monkeypatch, 12, lambda *_: client.run(reload))
    assert_array_equal(hc.linkage(X, "ward", executor=client), hc.linkage(X, "ward"))


def test_the_command(client, sent, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("hclust_fast._analysis.space.linkage", hc.linkage)
    np.save(tmp_path / "in.npy", X)
    options = [str(tmp_path / "in.npy"), "--method", "ward", "--scale", "none", "-k", "3"]
    options += ["--no-checks", "-o", str(tmp_path / "out"), "--scheduler"]
    assert main([*options, client.scheduler.address]) == 0
    assert_array_equal(np.load(tmp_path / "out" / "linkage.npy"), hc.linkage(X, "ward"))
    assert sent
    assert main([*options, ""]) == 1
    assert "--scheduler is empty" in capsys.readouterr().err
