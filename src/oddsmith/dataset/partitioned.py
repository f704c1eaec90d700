"""Labelled rows in partitions: in memory, on disk or on a cluster's workers.

Nothing here assumes that the rows fit in memory, and every task sent to a worker is picklable.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from oddsmith.blocks import Backend, Block, BlockSource, Matrix, MemoryBackend
from oddsmith.dataset.summary import RowSummary
from oddsmith.schema import Frame, LevelCounts

MAX_SAMPLE_ROWS = 200_000
MAX_SAMPLE_CELLS = 12_000_000  # limits the sample of a wide table to about 100 MB


def hash_to_uniform(integers: np.ndarray, seed: int) -> np.ndarray:
    """Map each integer to a deterministic pseudo-random value in [0, 1), with SplitMix64."""
    bits = integers.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@dataclass(frozen=True)
class LabeledBatch:
    """Rows in memory, with their class codes `y`."""

    frame: Frame
    y: np.ndarray
    weight: np.ndarray | None = None
    group: np.ndarray | None = None  # a 64-bit digest of the row's group
    time: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray) -> LabeledBatch:
        """Select rows by index or by boolean mask."""
        if rows.dtype == bool:
            if rows.all():
                return self
            rows = np.flatnonzero(rows)
        arrays: list[Any] = [None if array is None else array[rows] for array in self._get_arrays()]
        return LabeledBatch(self.frame.take(rows), *arrays)

    @staticmethod
    def concat(batches: Sequence[LabeledBatch]) -> LabeledBatch:
        if len(batches) == 1:
            return batches[0]
        by_field = zip(*(batch._get_arrays() for batch in batches), strict=True)
        arrays: list[Any] = [None if x[0] is None else np.concatenate(x) for x in by_field]
        return LabeledBatch(Frame.concat([batch.frame for batch in batches]), *arrays)

    def _get_arrays(self) -> list[Any]:
        return [getattr(self, array_field.name) for array_field in fields(self)[1:]]


type BatchLoader = Callable[[], LabeledBatch]
type RowPredicate = Callable[[LabeledBatch], np.ndarray]


@dataclass
class PartitionedDataset:
    """A lazy sequence of batches, one for each partition of a table."""

    loaders: Sequence[BatchLoader]
    backend: Backend = field(default_factory=MemoryBackend)
    table_row_count: int = 0  # before any `filter`; sets the sampling rate of `sample`
    seed: int = 0

    @staticmethod
    def from_batch(batch: LabeledBatch) -> PartitionedDataset:
        return PartitionedDataset([lambda: batch])

    def filter(self, predicate: RowPredicate) -> PartitionedDataset:
        loaders = [partial(_load_filtered, predicate, load) for load in self.loaders]
        return replace(self, loaders=loaders)

    def map[T](self, function: Callable[[LabeledBatch], T]) -> Iterator[T]:
        """Apply `function` to each batch on the backend, and yield the results in order."""
        return self.backend.run_tasks(
            [partial(_apply_to_batch, function, load) for load in self.loaders]
        )

    def to_block_source(self, encode: Callable[[Frame], Matrix]) -> BlockSource:
        """Encode the batches, and persist them as the solver's blocks."""
        tasks = [partial(_load_block, encode, load) for load in self.loaders]
        return self.backend.persist_blocks(tasks)

    @property
    def row_count(self) -> int:
        return self._summary_and_sample[0].row_count

    @property
    def level_counts(self) -> dict[str, LevelCounts]:
        """The counts of each categorical column's levels, over all rows."""
        return self._summary_and_sample[0].level_counts

    @property
    def sample(self) -> LabeledBatch:
        """Every row of a small table, or a bounded Bernoulli sample of a large one.

        Rows are selected by a hash of their index, so the sample is independent of the
        partitioning and of the backend.
        """
        return self._summary_and_sample[1]

    @cached_property
    def _summary_and_sample(self) -> tuple[RowSummary, LabeledBatch]:
        total, samples = RowSummary(), []
        for summary, sample in self.map(partial(_summarize_batch, self.table_row_count, self.seed)):
            total += summary
            samples.append(sample)
        return total, LabeledBatch.concat(samples)


def _apply_to_batch[T](function: Callable[[LabeledBatch], T], load: BatchLoader) -> T:
    return function(load())


def _load_filtered(predicate: RowPredicate, load: BatchLoader) -> LabeledBatch:
    batch = load()
    return batch.take(predicate(batch))


def _load_block(encode: Callable[[Frame], Matrix], load: BatchLoader) -> Block:
    batch = load()
    return Block(encode(batch.frame), batch.y, batch.weight)


def _summarize_batch(
    table_row_count: int, seed: int, batch: LabeledBatch
) -> tuple[RowSummary, LabeledBatch]:
    sample_size = min(MAX_SAMPLE_ROWS, MAX_SAMPLE_CELLS // max(1, len(batch.frame.columns)))
    is_sampled = hash_to_uniform(batch.frame.index, seed) * table_row_count < sample_size
    return RowSummary.from_frame(batch.frame, batch.weight), batch.take(is_sampled)
