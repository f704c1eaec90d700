import os
import resource
import signal
import tempfile
from functools import partial

import numpy as np
import psutil
import pyarrow as pa
import pytest
import scipy.sparse as sp

from oddsmith.blocks import Block, Matrix, MemoryBackend, SpillFile
from oddsmith.blocks.disk import DiskBackend
from oddsmith.errors import OddsmithError
from oddsmith.solver import Penalty, solve

MEMORY_BUDGET = 500 * 10**6


def make_block(seed, row_count):
    rng = np.random.default_rng(seed)
    dense = np.asarray(rng.normal(size=(row_count, 3)), order="CF"[seed % 2])
    sparse = sp.csr_array(rng.random((row_count, 7)) < 0.2, dtype=float)
    y = (dense[:, 0] + rng.logistic(size=row_count) > 0).astype(int)
    return Block(Matrix(dense, sparse), y, rng.random(row_count) if seed % 3 else None)


def copy_contents(block):
    return [(block.matrix.toarray(), block.y.copy())]


def list_open_files(directory):
    links = (os.path.realpath(f"/proc/self/fd/{fd}") for fd in range(1000))
    return [link for link in links if link.startswith(str(directory))]


@pytest.fixture
def temporary_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


FACTORIES = [
    partial(make_block, seed, row_count)
    for seed, row_count in enumerate([0, 301, 1, 0, 1000, 77, 0])
]


def test_blocks_round_trip_in_order():
    with DiskBackend(MEMORY_BUDGET) as disk:
        source = disk.persist_blocks(FACTORIES)
        assert (source.row_count, source.column_count) == (1379, 10)
        expected = [copy_contents(factory())[0] for factory in FACTORIES]
        np.testing.assert_equal(source.map_reduce(copy_contents), expected)


@pytest.mark.parametrize("penalty", [Penalty(l2=1.0), Penalty(l1=5.0)])
def test_streamed_fit_matches_in_memory_fit(penalty):
    with DiskBackend(1) as disk:
        streamed = solve(disk.persist_blocks(FACTORIES), 2, penalty)
    assert streamed.coef == pytest.approx(
        solve(MemoryBackend().persist_blocks(FACTORIES), 2, penalty).coef, abs=1e-8
    )


def test_map_reduce_releases_mapped_blocks():
    def make_wide_block():
        return Block(Matrix.from_array(np.ones((10_000, 50))), np.zeros(10_000))

    def measure_resident_memory(block):
        assert block.matrix.dense.sum() == 500_000
        return [psutil.Process().memory_info().rss]

    with DiskBackend(MEMORY_BUDGET) as disk:
        sizes = disk.persist_blocks([make_wide_block] * 50).map_reduce(
            measure_resident_memory
        )  # 200 MB in all
    assert max(sizes) - sizes[0] < 40 * 10**6


@pytest.mark.parametrize("error_type", [KeyboardInterrupt, ZeroDivisionError])
def test_error_closes_temporary_files(temporary_directory, error_type):
    def raise_error():
        raise error_type

    with pytest.raises(error_type), DiskBackend(MEMORY_BUDGET) as disk:
        source = disk.persist_blocks(FACTORIES)
        disk.persist_blocks([*FACTORIES, raise_error])
    assert (
        source.row_count
        and not list_open_files(temporary_directory)
        and not list(temporary_directory.iterdir())
    )


def test_unreferenced_source_closes_its_file(temporary_directory):
    with DiskBackend(MEMORY_BUDGET) as disk:
        disk.persist_blocks(FACTORIES[:1])
        assert not list_open_files(temporary_directory)


def test_full_disk_error_names_the_directory(temporary_directory):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with (
            pytest.raises(OddsmithError, match=f"{temporary_directory}.*TMPDIR"),
            DiskBackend(MEMORY_BUDGET) as disk,
        ):
            disk.persist_blocks(FACTORIES)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("method", [SpillFile.read, SpillFile.read_mapped])
def test_spill_file_round_trips_any_picklable_value(method):
    values = [None, ["a", 1.5], np.empty(0), np.arange(5000.0), pa.array(["x", None]), np.eye(3).T]
    file = SpillFile()
    records = [file.write(value) for value in values]
    for value, record in reversed(list(zip(values, records, strict=True))):
        restored = method(file, record)
        assert type(restored) is type(value)
        np.testing.assert_array_equal(restored, value)
