"""Blocks stored in memory and processed by the thread pool."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Self

import numpy as np

from oddsmith.blocks.block import Block
from oddsmith.blocks.parallel import (
    count_compute_bound_tasks,
    count_memory_bound_tasks,
    map_ordered,
    reduce_ordered,
    split_rows,
)
from oddsmith.blocks.source import add_results

_MIN_BYTES_PER_COLUMN = 200  # A task with less data spends its time on its own gradient.


class MemorySource:
    """Blocks in memory. Large blocks are split into views, one for each task.

    No split depends on the number of cores, so neither does the rounding of a sum.
    """

    def __init__(self, blocks: Sequence[Block], task_count: int | None = None) -> None:
        nbytes = max(1, sum(block.matrix.nbytes for block in blocks))
        task_count = task_count or count_memory_bound_tasks(nbytes)
        self.blocks: list[Block] = []
        for block in blocks:
            size, count = block.matrix.nbytes, 1
            if size > _MIN_BYTES_PER_COLUMN * block.matrix.shape[1]:
                count = round(task_count * size / nbytes)
            self.blocks += map(block.take, split_rows(len(block), count)) if count > 1 else [block]
        self.row_count = sum(map(len, blocks))
        self.column_count = blocks[0].matrix.shape[1]
        self._unsplit_blocks = blocks
        self._finer_splits: dict[int, MemorySource] = {}

    def map_reduce[T](self, function: Callable[[Block], T]) -> T:
        return reduce_ordered([partial(function, block) for block in self.blocks], add_results)

    def take_columns(self, columns: np.ndarray) -> MemorySource:
        """Return a copy of `columns`, which must be sorted, split according to its own size."""

        def take_block(block: Block) -> list[Block]:
            return [Block(block.matrix.take_columns(columns), block.y, block.weight, block.offset)]

        nbytes = sum(b.matrix.nbytes for b in self.blocks) * len(columns) // self.column_count
        source = MemorySource(self._unsplit_blocks, count_memory_bound_tasks(nbytes))
        return MemorySource(source.map_reduce(take_block))

    def split_for_pass(self, duration_ns: float, result_size: int) -> MemorySource:
        """Return these rows split for a pass of `duration_ns` that sums `result_size` floats."""
        count = count_compute_bound_tasks(duration_ns, result_size)
        if count <= len(self.blocks):
            return self
        if count not in self._finer_splits:
            self._finer_splits[count] = MemorySource(self._unsplit_blocks, count)
        return self._finer_splits[count]


class MemoryBackend:
    """The backend for a table that fits in memory."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        pass

    def run_tasks[T](self, tasks: Sequence[Callable[[], T]]) -> Iterator[T]:
        return map_ordered(tasks)

    def persist_blocks(self, factories: Sequence[Callable[[], Block]]) -> MemorySource:
        return MemorySource(list(map_ordered(factories)))
