"""Parquet files, decoded on demand: a chunk is only a path and a range of rows."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from threading import Lock

import pyarrow as pa
import pyarrow.parquet as pq

from oddsmith.blocks import SpillRecord
from oddsmith.errors import InputError
from oddsmith.io.chunks import ChunkStore, ColumnTypes, TableSource
from oddsmith.io.dataframes import (
    convert_pandas_column,
    get_dictionary_order,
    is_ordered_dictionary,
)
from oddsmith.schema import arrow_utils
from oddsmith.schema.arrow_utils import Cells
from oddsmith.schema.column_names import make_unique_names, validate_column_count

_DECODER_BYTES = 2_500_000  # Arrow's memory for each column: a dictionary and a page
_MIN_CELL_BYTES = 12  # dictionary encoding hides most of a cell's decoded size
_LOOKBEHIND = 2  # threads request batches slightly out of order, so this many are retained


@contextmanager
def _translate_errors(path: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"Cannot read {path}: there is no such file on this machine.") from None
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from error


def _open_file(path: str) -> pq.ParquetFile:
    # Without a buffer size, Arrow loads a whole row group regardless of the batch size.
    return pq.ParquetFile(pa.OSFile(path), buffer_size=1 << 16, pre_buffer=False)


def _decode_column(table: pa.Table, name: str) -> pa.Array:
    """Return a column as a plain array. pandas' periods and intervals become strings."""
    column_field = table.schema.field(name)
    extension = (column_field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    if not getattr(column_field.type, "extension_name", extension).startswith("pandas."):
        return arrow_utils.normalize_array(table[name])
    try:
        series = table.select([name]).to_pandas()[name]
    except ImportError:
        raise InputError(f"Column {name!r} has a pandas type. Install pandas to read it.") from None
    return arrow_utils.to_strings(convert_pandas_column(series))


@dataclass(frozen=True, slots=True)
class _RowGroupRange:
    """Consecutive row groups that are decoded together, `batch_size` rows at a time."""

    path: str
    modified_time: int  # so that a rewritten file gets a new cursor
    row_groups: tuple[int, ...]
    batch_size: int

    def read_batches(self, fields: tuple[str, ...]) -> Iterator[pa.Table]:
        with _open_file(self.path) as file:
            pending: list[pa.RecordBatch] = []
            for batch in file.iter_batches(self.batch_size, self.row_groups, list(fields)):
                table = pa.Table.from_batches([*pending, batch])
                if len(table) >= self.batch_size:
                    yield table.slice(0, self.batch_size)
                    table = table.slice(self.batch_size)
                pending = [remainder for remainder in table.to_batches() if len(remainder)]
            if pending:
                yield pa.Table.from_batches(pending)


class _Cursor:
    """Resumes decoding after the last read, since a row group has no random access."""

    def __init__(self, group_range: _RowGroupRange, fields: tuple[str, ...]) -> None:
        self._range, self._fields, self._lock = group_range, fields, Lock()
        self._batches, self._next_index = self._restart(), 0
        self._skipped: dict[int, pa.Table] = {}

    def read(self, index: int, is_last: bool) -> pa.Table:
        with self._lock:
            if index in self._skipped:
                return self._skipped.pop(index)
            batches = self._batches if index >= self._next_index else self._restart()
            self._batches, self._next_index = self._restart(), 0  # the state if this read fails
            for batch_index, table in batches:
                if batch_index == index:
                    break
                if index - batch_index <= _LOOKBEHIND:
                    self._skipped[batch_index] = table
            self._skipped = dict(list(self._skipped.items())[-_LOOKBEHIND:])
            if not is_last:
                self._batches, self._next_index = batches, index + 1
            return table

    def _restart(self) -> Iterator[tuple[int, pa.Table]]:
        return enumerate(self._range.read_batches(self._fields))


_get_cursor = lru_cache(maxsize=3)(_Cursor)


class _SpilledColumns:
    """Spills a row group one column at a time, if it has too many to decode together."""

    def __init__(self, group_range: _RowGroupRange, store: ChunkStore) -> None:
        self._range, self._store, self._lock = group_range, store, Lock()
        self._records: dict[str, list[SpillRecord]] = {}

    def read(self, index: int, name: str) -> Cells:
        with self._lock:
            if name not in self._records:
                batches = self._range.read_batches((name,))
                self._records[name] = [self._store.write(_decode_column(b, name)) for b in batches]
        return self._store.read(self._records[name][index])


@dataclass(slots=True)
class ParquetChunk:
    row_count: int
    types: ColumnTypes
    fields: list[str]
    group_range: _RowGroupRange
    batch_index: int
    batch_count: int
    store: ChunkStore | None
    spilled: _SpilledColumns | None
    _cache: dict[int, Cells] = field(default_factory=dict)

    def read_columns(self, indices: Sequence[int]) -> list[Cells]:
        with _translate_errors(self.group_range.path):
            if self.spilled:
                return [self.spilled.read(self.batch_index, self.fields[i]) for i in indices]
            columns = self._cache if self.store and self.store.fits_in_memory else {}
            if unread := [index for index in indices if index not in columns]:
                fields = tuple(dict.fromkeys(self.fields[index] for index in unread))
                cursor = (_get_cursor if self.batch_count > 1 else _Cursor)(
                    self.group_range, fields
                )
                table = cursor.read(self.batch_index, self.batch_index == self.batch_count - 1)
                columns.update({i: _decode_column(table, self.fields[i]) for i in unread})
        return [columns[index] for index in indices]

    @property
    def shared_path(self) -> str:
        return self.group_range.path

    def to_reference(self) -> ParquetChunk:
        """Return a copy without local state, which any process that sees the file can read."""
        return replace(self, store=None, spilled=None, _cache={})


def _batch_row_groups(row_counts: list[int], max_rows: int) -> Iterator[tuple[list[int], int]]:
    """Yield consecutive row groups and their rows: at most `max_rows`, unless one has more."""
    row_groups: list[int] = []
    total = 0
    for index, row_count in enumerate(row_counts):
        if total and total + row_count > max_rows:
            yield row_groups, total
            row_groups, total = [], 0
        row_groups.append(index)
        total += row_count
    if total:
        yield row_groups, total


def _read_categoricals(file: pq.ParquetFile) -> dict[str, list[str] | None]:
    """Find pandas categoricals and ordered dictionaries, with the levels of the ordered ones."""
    schema = file.schema_arrow
    categoricals: dict[str, list[str] | None] = {
        column.get("field_name"): None
        for column in (schema.pandas_metadata or {}).get("columns", ())
        if column["pandas_type"] == "categorical"
    }
    if ordered := [each.name for each in schema if is_ordered_dictionary(each.type)]:
        for batch in islice(file.iter_batches(1, columns=ordered), 1):
            table = pa.Table.from_batches([batch])
            categoricals |= {name: get_dictionary_order(table[name]) for name in ordered}
    return categoricals


def read_parquet(path: Path, source: str, store: ChunkStore) -> TableSource:
    with _translate_errors(source), _open_file(str(path)) as file:
        metadata, schema = file.metadata, file.schema_arrow
        fields = schema.names
        validate_column_count(len(fields), source)
        if len(set(fields)) < len(fields):
            raise InputError(f"{source} has two columns of the same name. Rename one.")
        categoricals = _read_categoricals(file)
        empty = pa.Table.from_batches([], schema)
        types = [_decode_column(empty, name).type for name in fields]
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    stored_row_bytes = (
        group.total_byte_size / group.num_rows for group in groups if group.num_rows
    )
    row_bytes = max([_MIN_CELL_BYTES * metadata.num_columns, *stored_row_bytes])
    store.byte_count += int(row_bytes * metadata.num_rows)
    max_rows = store.get_max_chunk_rows(row_bytes)
    is_too_wide = len(fields) * _DECODER_BYTES > store.budget // 4
    location, modified_time = str(path.resolve()), path.stat().st_mtime_ns
    chunks = []
    for row_groups, row_count in _batch_row_groups([group.num_rows for group in groups], max_rows):
        batch_size = math.ceil(row_count / math.ceil(row_count / max_rows))
        group_range = _RowGroupRange(location, modified_time, tuple(row_groups), batch_size)
        sizes = [min(batch_size, row_count - start) for start in range(0, row_count, batch_size)]
        spilled = _SpilledColumns(group_range, store) if is_too_wide and len(sizes) > 1 else None
        chunks += [
            ParquetChunk(size, types, fields, group_range, index, len(sizes), store, spilled)
            for index, size in enumerate(sizes)
        ]
    # pandas saves a frame's index as a column, although the frame has no such column.
    indices = [index for index, name in enumerate(fields) if not name.startswith("__index_level_")]
    names = make_unique_names(fields[index] for index in indices)
    return TableSource(names, chunks, indices, categoricals=categoricals)
