"""Chunks of unparsed rows, held in memory or, beyond a budget, in a spill file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import Protocol

import numpy as np
import pyarrow as pa

from oddsmith.blocks import SpillFile, SpillRecord, get_available_memory
from oddsmith.diagnostics import Diagnostic
from oddsmith.schema import arrow_utils
from oddsmith.schema.arrow_utils import Cells

MAX_CHUNK_ROWS = 100_000
MAX_PENDING_TASKS = 4  # more chunks in flight would only multiply the memory in use

_MIN_BLOCK_BYTES, _MAX_BLOCK_BYTES = 1 << 16, 8 << 20
_PYTHON_OBJECT_BYTES = 64
_OUTPUT_BYTES = 24  # of a probability, as text

type ColumnTypes = Sequence[pa.DataType | None]  # None for a list of Python values


class Chunk(Protocol):
    @property
    def row_count(self) -> int: ...

    @property
    def types(self) -> ColumnTypes: ...

    def read_columns(self, indices: Sequence[int]) -> list[Cells]: ...


@dataclass(slots=True)
class TableSource:
    """The contents of one file or frame. Column `names[i]` is at `indices[i]` in each chunk."""

    names: list[str]
    chunks: Sequence[Chunk]
    indices: Sequence[int]
    notes: list[Diagnostic] = field(default_factory=list)
    separator: str | None = None
    encoding: str | None = None  # unless it is a Unicode encoding
    is_workbook: bool = False
    # The columns that are declared categorical, each with its levels if they are ordered.
    categoricals: dict[str, list[str] | None] = field(default_factory=dict)


@dataclass(slots=True)
class MemoryChunk:
    row_count: int
    columns: list[Cells]

    @property
    def types(self) -> ColumnTypes:
        return [None if isinstance(cells, list) else cells.type for cells in self.columns]

    def read_columns(self, indices: Sequence[int]) -> list[Cells]:
        return [self.columns[index] for index in indices]


@dataclass(slots=True)
class SpilledChunk:
    row_count: int
    types: ColumnTypes
    store: ChunkStore
    records: list[SpillRecord]

    def read_columns(self, indices: Sequence[int]) -> list[Cells]:
        return [self.store.read(self.records[index]) for index in indices]


@dataclass(slots=True)
class FilteredChunk:
    chunk: Chunk
    rows: np.ndarray  # the indices of the rows that remain

    @property
    def row_count(self) -> int:
        return len(self.rows)

    @property
    def types(self) -> ColumnTypes:
        return self.chunk.types

    def read_columns(self, indices: Sequence[int]) -> list[Cells]:
        return [
            arrow_utils.take_cells(cells, self.rows) for cells in self.chunk.read_columns(indices)
        ]


class ChunkStore:
    """Holds a table's chunks in an eighth of `memory` bytes, leaving the rest for computation."""

    def __init__(self, memory: int | None, output_count: int = 0) -> None:
        self.budget = memory or get_available_memory()
        self._output_bytes = _OUTPUT_BYTES * output_count
        self.byte_count = 0
        self._spill_file: SpillFile | None = None
        self._lock = Lock()

    @property
    def fits_in_memory(self) -> bool:
        return self.byte_count <= self.budget // 8

    @property
    def block_bytes(self) -> int:
        """The number of bytes to read from a text file at a time."""
        return max(_MIN_BLOCK_BYTES, min(_MAX_BLOCK_BYTES, self.budget // 128))

    def get_max_chunk_rows(self, row_bytes: float) -> int:
        row_bytes = max(row_bytes + self._output_bytes, 1)
        return max(1, min(MAX_CHUNK_ROWS, int(2 * self.block_bytes / row_bytes)))

    def append(self, chunks: list[Chunk], columns: list[Cells]) -> None:
        """Append `columns` to `chunks`. Once the table exceeds its budget, spill all of them."""
        row_count = len(columns[0])
        first_unspilled = 0 if self.fits_in_memory else len(chunks)
        byte_count = sum(
            _PYTHON_OBJECT_BYTES * row_count if isinstance(cells, list) else cells.nbytes
            for cells in columns
        )
        self.byte_count += byte_count
        chunks += split_columns(columns, self.get_max_chunk_rows(byte_count / max(row_count, 1)))
        if not self.fits_in_memory:
            for index, chunk in enumerate(chunks[first_unspilled:], first_unspilled):
                records = list(map(self.write, read_all_columns(chunk)))
                chunks[index] = SpilledChunk(chunk.row_count, chunk.types, self, records)

    def write(self, cells: Cells) -> SpillRecord:
        with self._lock:
            self._spill_file = self._spill_file or SpillFile()
        return self._spill_file.write(copy_if_slice(cells))

    def read(self, record: SpillRecord) -> Cells:
        assert self._spill_file is not None
        return self._spill_file.read(record)

    def close(self) -> None:
        if self._spill_file is not None:
            self._spill_file.close()


def merge_small_chunks(sources: Sequence[TableSource], store: ChunkStore) -> None:
    """Move the rows of consecutive small files into the first's, as each chunk slows every pass."""
    runs: list[list[TableSource]] = []
    previous_layout, run_bytes = None, 0
    for source in sources:
        match source.chunks:
            case [MemoryChunk(columns=columns) as chunk] if None not in chunk.types:
                layout = source.names, source.indices, chunk.types
                byte_count = sum(cells.get_total_buffer_size() for cells in columns)
                if layout != previous_layout or run_bytes + byte_count > store.block_bytes:
                    runs.append([])
                    run_bytes = 0
                runs[-1].append(source)
                previous_layout, run_bytes = layout, run_bytes + byte_count
            case [_, *_]:
                previous_layout = None
    for first, *others in (run for run in runs if len(run) > 1):
        by_column = zip(*(read_all_columns(s.chunks[0]) for s in (first, *others)), strict=True)
        columns = list(map(pa.concat_arrays, by_column))
        first.chunks = split_columns(columns, store.get_max_chunk_rows(0))
        for source in others:
            source.chunks = []


def split_columns(columns: list[Cells], max_rows: int) -> list[MemoryChunk]:
    """Split into the fewest equal chunks of at most `max_rows` rows."""
    row_count = len(columns[0])
    count = -(-row_count // max_rows)
    bounds = [(row_count * i // count, row_count * (i + 1) // count) for i in range(count)]
    return [
        MemoryChunk(stop - start, [cells[start:stop] for cells in columns])
        for start, stop in bounds
    ]


def read_all_columns(chunk: Chunk) -> list[Cells]:
    return chunk.read_columns(range(len(chunk.types)))


def drop_rows(chunks: Sequence[Chunk], rows: np.ndarray) -> list[Chunk]:
    """Remove `rows`, which are numbered across all the chunks."""
    result, start = [], 0
    for chunk in chunks:
        dropped = rows[(rows >= start) & (rows < start + chunk.row_count)] - start
        start += chunk.row_count
        if not len(dropped):
            result.append(chunk)
        elif len(dropped) < chunk.row_count:
            result.append(FilteredChunk(chunk, np.delete(np.arange(chunk.row_count), dropped)))
    return result


def copy_if_slice(cells: Cells) -> Cells:
    """Copy a slice of a larger array, since pickling it would serialize the whole array."""
    if isinstance(cells, list) or cells.get_total_buffer_size() <= cells.nbytes + 64:
        return cells
    return arrow_utils.concatenate_cells([cells])
