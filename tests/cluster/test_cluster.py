import asyncio
import errno
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce
from types import SimpleNamespace

import numpy as np
import pytest
from distributed import Status
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.loopback import LoopbackCluster
from oddsmith import InputError
from oddsmith.blocks import Block, Matrix, MemoryBackend, add_results, cluster, dask_client
from oddsmith.blocks.cluster import ClusterBackend
from oddsmith.errors import OddsmithError
from oddsmith.solver import Penalty, solve


def make_factories():
    """Return block factories, including empty blocks and blocks of one class."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 6))
    y = (X[:, :3] + rng.gumbel(size=(3000, 3))).argmax(axis=1)
    order = np.argsort(y)
    parts = np.split(order, [0, 400, 900, 900, 2000, 2999])
    return [partial(Block, Matrix.from_array(X[rows]), y[rows]) for rows in parts]


@pytest.fixture
def backend(address):
    with ClusterBackend(address) as backend:
        yield backend


def test_results_keep_task_order(backend):
    assert list(backend.run_tasks([partial(pow, n, 2) for n in range(20)])) == [
        n * n for n in range(20)
    ]


def test_blocks_are_distributed_and_never_move(backend):
    source = backend.persist_blocks(make_factories())
    placement = backend.client.who_has(source.blocks)
    solve(source, 3, Penalty(l2=1.0))
    assert backend.client.who_has(source.blocks) == placement
    assert len({worker for workers in placement.values() for worker in workers}) == 2


@pytest.mark.parametrize("penalty", [Penalty(), Penalty(l2=1.0), Penalty(l2=1.0, l1=20.0)])
def test_cluster_fit_matches_in_memory_fit(backend, penalty):
    actual, expected = (
        solve(candidate.persist_blocks(make_factories()), 3, penalty)
        for candidate in (backend, MemoryBackend())
    )
    assert actual.coef == pytest.approx(expected.coef, abs=1e-7)


def test_replicated_block_is_counted_once(backend):
    source = backend.persist_blocks(make_factories())
    backend.client.replicate(source.blocks[1:4])
    assert source.map_reduce(len) == 3000


@given(st.lists(st.integers(0, 2), min_size=1, max_size=40))
def test_reduction_order_ignores_block_placement(placement):
    class Bracketed(str):
        def __add__(self, other):
            return Bracketed(f"({self} {other})")

    def reduce_blocks(placement):
        stacks = {worker: [] for worker in placement}
        for index, worker in enumerate(placement):
            cluster._push_partial_sum(
                stacks[worker], cluster._PartialSum(index, index + 1, Bracketed(index))
            )
        stack = []
        for part in sorted(part for sent in stacks.values() for part in sent):
            cluster._push_partial_sum(stack, part)
        return reduce(add_results, (part.value for part in stack))

    assert reduce_blocks(placement) == reduce_blocks([0] * len(placement))


def test_worker_exception_propagates(backend):
    with pytest.raises(ZeroDivisionError):
        backend.persist_blocks([*make_factories(), partial(divmod, 1, 0)])
    with pytest.raises(ZeroDivisionError):
        backend.persist_blocks(make_factories()).map_reduce(lambda block: 1 / len(block))


def test_persistent_os_error_stops_after_max_attempts(backend, monkeypatch, tmp_path):
    monkeypatch.setattr(cluster, "RETRY_DELAY_SECONDS", 0)
    log = tmp_path / "attempts"

    def fail_with_full_disk(block):
        with log.open("a") as file:
            file.write("x")
        raise OSError(errno.ENOSPC, "No space left on device")

    source = backend.persist_blocks(make_factories()[1:2])
    with pytest.raises(OddsmithError, match="No space left") as caught:
        source.map_reduce(fail_with_full_disk)
    assert not isinstance(caught.value, InputError)
    assert len(log.read_text()) == cluster.MAX_ATTEMPTS
    with pytest.raises(OddsmithError, match="No space left"):
        list(backend.run_tasks([partial(fail_with_full_disk, None)]))


def test_transient_os_error_is_retried(backend, tmp_path):
    marker = tmp_path / "failed"

    def fail_once(block):
        if not marker.exists():
            marker.touch()
            raise OSError(errno.EIO, "Input/output error")
        return len(block)

    assert backend.persist_blocks(make_factories()).map_reduce(fail_once) == 3000


def test_worker_killed_during_pass_changes_no_bit(loopback, backend):
    source = backend.persist_blocks(make_factories())
    expected = solve(source, 3, Penalty(l2=1.0))
    killed_worker = loopback.workers.pop()
    pid = killed_worker.pid

    class KillingSource:
        row_count, column_count, pass_count = source.row_count, source.column_count, 0

        def map_reduce(self, function):
            self.pass_count += 1
            should_kill = self.pass_count == 2

            def kill_or_apply(block):
                if should_kill and os.getpid() == pid:
                    os.kill(pid, signal.SIGKILL)
                return function(block)

            return source.map_reduce(kill_or_apply)

    actual = solve(KillingSource(), 3, Penalty(l2=1.0))
    loopback.workers.append(loopback.add_worker())
    assert killed_worker.wait(5) == -signal.SIGKILL
    np.testing.assert_array_equal(actual.coef, expected.coef)


def test_closing_worker_returns_no_sums():
    def reduce_blocks():  # on its own thread, since Playwright may be running a loop on this one
        with ThreadPoolExecutor() as runner:
            coroutine = cluster._reduce_local_blocks(len, "block", 1, worker)
            return runner.submit(asyncio.run, coroutine).result()

    with ThreadPoolExecutor() as executor:
        worker = SimpleNamespace(
            status=Status.running,
            executor=executor,
            data={cluster._format_key("block", 0): "rows"},
            state=SimpleNamespace(nthreads=1),
        )
        assert reduce_blocks() == [(0, 1, 4)]
    worker.status = Status.closing
    assert reduce_blocks() == []


def test_unreachable_scheduler_raises(monkeypatch):
    monkeypatch.setattr(dask_client, "CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unlistening_socket.getsockname()[1]}"
        with pytest.raises(InputError, match=f"Cannot reach .* {address}"), ClusterBackend(address):
            pass


@pytest.mark.parametrize("address", ["127.0.0.1:port", "ftp://127.0.0.1:1", "tls://127.0.0.1:1"])
def test_invalid_address_raises(address):
    with pytest.raises(InputError, match=address), ClusterBackend(address):
        pass


def test_scheduler_lost_during_fit_raises(monkeypatch):
    monkeypatch.setattr(dask_client, "CONNECT_TIMEOUT_SECONDS", 1)
    with (
        LoopbackCluster(1) as local_cluster,
        pytest.raises(OddsmithError, match="Lost the Dask scheduler"),
        ClusterBackend(local_cluster.address) as backend,
    ):
        source = backend.persist_blocks(make_factories())
        local_cluster.scheduler.kill()
        local_cluster.scheduler.wait()
        solve(source, 3, Penalty(l2=1.0))


def test_close_failure_masks_neither_result_nor_error(address, monkeypatch):
    def make_close_fail(client):
        def close():
            monkeypatch.undo()
            client.close()
            raise RuntimeError("Cannot change state of expiring Timeout")

        monkeypatch.setattr(client, "close", close)

    with ClusterBackend(address) as backend:
        make_close_fail(backend.client)
        rows = backend.persist_blocks(make_factories()).row_count
    assert rows == 3000
    with pytest.raises(ZeroDivisionError), ClusterBackend(address) as backend:
        make_close_fail(backend.client)
        backend.persist_blocks([partial(divmod, 1, 0)])


def test_scheduler_without_workers_raises(monkeypatch):
    monkeypatch.setattr(dask_client, "NO_WORKERS_TIMEOUT_SECONDS", 0.1)
    with (
        LoopbackCluster(0) as empty_cluster,
        pytest.raises(InputError, match="no workers"),
        ClusterBackend(empty_cluster.address),
    ):
        pass


def test_worker_version_mismatch_raises(loopback, client):
    def swap_version(version):
        import oddsmith

        oddsmith.__version__, version = version, oddsmith.__version__
        return version

    worker = min(client.nthreads())
    original_version = client.run(swap_version, "0.0.1", workers=[worker])[worker]
    try:
        message = f"{worker} has Oddsmith 0.0.1"
        with pytest.raises(InputError, match=message), ClusterBackend(loopback.address):
            pass
    finally:
        client.run(swap_version, original_version, workers=[worker])


def test_file_missing_on_worker_raises(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # the workers have another working directory
    (tmp_path / "part.parquet").write_text("rows")
    with pytest.raises(InputError, match=r"Worker .* cannot find part\.parquet"):
        dask_client.validate_workers(client, ["part.parquet"])
