"""Consecutive rows of a table, which any thread or worker can parse."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.io.chunks import Chunk, MemoryChunk, copy_if_slice
from oddsmith.schema.column_parser import ColumnParser
from oddsmith.schema.columns import Frame


@dataclass(slots=True)
class Partition:
    chunk: Chunk
    first_row: int
    parsers: dict[str, ColumnParser]
    indices: Sequence[int]  # of the parsers' columns in the chunk
    caches_frame: bool = False
    _frame: Frame | None = None

    @property
    def row_count(self) -> int:
        return self.chunk.row_count

    def read(self) -> Frame:
        if self._frame is not None:
            return self._frame
        pairs = zip(self.parsers.items(), self.chunk.read_columns(self.indices), strict=True)
        columns = {name: parse(cells) for (name, parse), cells in pairs}
        frame = Frame(np.arange(self.first_row, self.first_row + self.row_count), columns)
        if self.caches_frame:
            self._frame = frame
        return frame

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle a Parquet partition as a reference to its file, and any other with its cells."""
        if to_reference := getattr(self.chunk, "to_reference", None):
            return Partition, (to_reference(), self.first_row, self.parsers, self.indices)
        columns = list(map(copy_if_slice, self.chunk.read_columns(self.indices)))
        chunk = MemoryChunk(self.row_count, columns)
        return Partition, (chunk, self.first_row, self.parsers, range(len(columns)))
