"""Blocks stored in a temporary file, for tables that do not fit in memory."""

import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Self

from oddsmith import progress
from oddsmith.blocks.block import Block
from oddsmith.blocks.parallel import map_ordered
from oddsmith.blocks.source import add_results
from oddsmith.blocks.spill import SpillFile, SpillRecord

_TASK_BYTES = 200 * 10**6  # peak memory of reading and encoding one partition


class DiskBackend:
    """The backend for a table larger than `memory_budget`, which bounds the concurrent tasks."""

    def __init__(self, memory_budget: int) -> None:
        self._semaphore = threading.Semaphore(max(1, memory_budget // _TASK_BYTES))
        self._files: weakref.WeakSet[SpillFile] = weakref.WeakSet()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        for file in self._files:
            file.close()

    def run_tasks[T](self, tasks: Sequence[Callable[[], T]]) -> Iterator[T]:
        return map_ordered([partial(self._run_throttled, task) for task in tasks])

    def persist_blocks(self, factories: Sequence[Callable[[], Block]]) -> DiskSource:
        self._files.add(file := SpillFile())
        return DiskSource(self, file, factories)

    def _run_throttled[T](self, task: Callable[[], T]) -> T:
        with self._semaphore:
            return task()


class DiskSource:
    """Blocks that are memory-mapped one at a time, and unmapped when their task ends."""

    def __init__(
        self, backend: DiskBackend, file: SpillFile, factories: Sequence[Callable[[], Block]]
    ) -> None:
        self._backend, self._file = backend, file
        written = backend.run_tasks([partial(self._write_block, factory) for factory in factories])
        written = progress.track(written, "Encoding rows to disk", len(factories))
        self._records, shapes = zip(*written, strict=True)
        self.row_count, self.column_count = sum(shape[0] for shape in shapes), shapes[0][1]

    def map_reduce[T](self, function: Callable[[Block], T]) -> T:
        tasks = [partial(self._apply_function, function, record) for record in self._records]
        results = self._backend.run_tasks(tasks)
        return reduce(add_results, progress.track(results, "Reading rows", len(tasks)))

    def _write_block(self, factory: Callable[[], Block]) -> tuple[SpillRecord, tuple[int, int]]:
        block = factory()
        return self._file.write(block), block.matrix.shape

    def _apply_function[T](self, function: Callable[[Block], T], record: SpillRecord) -> T:
        return function(self._file.read_mapped(record))
