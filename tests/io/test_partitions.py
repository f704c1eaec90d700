import errno
import io
import pickle
import tempfile

import numpy as np
import polars as pl
import pytest

from oddsmith.errors import OddsmithError
from oddsmith.io import open_table

ROWS = 30_000
KINDS = {"x": "number", "level": "category"}
SMALL_MEMORY = 500_000


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("partitions")
    frame = pl.DataFrame({"x": np.arange(ROWS) / 4, "level": [f"L{n % 7}" for n in range(ROWS)]})
    frame.write_csv(directory / "t.csv")
    frame.write_ndjson(directory / "t.jsonl")
    frame.write_parquet(directory / "one group.parquet", row_group_size=ROWS)
    frame.write_parquet(directory / "many groups.parquet", row_group_size=700)
    return directory


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "one group.parquet", "many groups.parquet"])
def test_spilled_partitions_read_in_any_order_and_after_pickling(directory, name):
    with open_table(directory / name, memory=SMALL_MEMORY) as table:
        partitions = table.create_partitions(KINDS)
        assert not table.fits_in_memory
        assert len(partitions) > 3
        assert sum(partition.row_count for partition in partitions) == ROWS
        shuffled = [
            partitions[index] for index in np.random.default_rng(0).permutation(len(partitions))
        ]
        for partition in [
            *partitions,
            *shuffled,
            *pickle.loads(pickle.dumps(partitions + shuffled)),
        ]:
            frame = partition.read()
            np.testing.assert_array_equal(frame["x"].values, frame.index / 4)
            assert frame["level"].keys[frame["level"].codes[-1]] == f"l{frame.index[-1] % 7}"


def test_parquet_partition_pickles_as_path(directory):
    with open_table(directory / "one group.parquet") as table:
        partition = table.create_partitions(KINDS)[0]
        assert partition.read() is partition.read()
        assert len(pickle.dumps(partition)) < 2000
        assert table.shared_files == [directory / "one group.parquet"]


def test_spill_file_is_unlinked(directory, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with open_table(directory / "t.csv", memory=SMALL_MEMORY) as table:
        assert not table.fits_in_memory
        assert not list(tmp_path.iterdir())


def test_full_disk_error_names_tmpdir(directory, monkeypatch):
    class FullFile(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    file = FullFile()
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: file)
    with pytest.raises(OddsmithError, match=r"No space left on device.*TMPDIR"):
        open_table(directory / "t.csv", memory=SMALL_MEMORY)
    assert file.closed


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "one group.parquet"])
def test_partitions_leave_room_for_many_outputs(directory, name):
    memory, class_count = 1 << 30, 1000
    with open_table(directory / name, memory=memory, output_count=class_count) as table:
        row_counts = [partition.row_count for partition in table.create_partitions(KINDS)]
    assert sum(row_counts) == ROWS
    assert 8 * class_count * max(row_counts) < memory / 100
