"""The summary pass that precedes a fit, row subsampling, and the search for invalid values."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from oddsmith.blocks import Block, BlockSource, Matrix, MemorySource
from oddsmith.blocks.source import MappedSource
from oddsmith.kernels.sampling import ACCUMULATOR_COUNT, add_class_weights, sample_rows
from oddsmith.solver.problem import SolverStatus

_MEDIAN_SAMPLE_SIZE = 9
_NEAR_CONSTANT_RTOL = 1e-3
_MAX_MAGNITUDE = 1e50
_LOG2_RUN_LENGTH, _MIN_ROWS_PER_COLUMN_FOR_RUNS = 3, 200


@dataclass(frozen=True)
class DataSummary:
    row_count: int
    has_intercept: bool
    class_weights: np.ndarray
    min_weight: float
    """The least positive row weight."""
    shift: np.ndarray
    """A typical value of each column, subtracted to avoid cancellation (in timestamps, say).
    Zero for the intercept, and for most sparse columns."""
    dense_count: int
    sparse_entries_per_row: float

    @classmethod
    def from_source(cls, source: BlockSource, class_count: int, has_intercept: bool) -> Self:
        row_count = source.row_count
        summarize = partial(_summarize_block, class_count, max(1, row_count // _MEDIAN_SAMPLE_SIZE))
        weights, minima, dense_rows, sparse_rows, entry_count = source.map_reduce(summarize)
        if not weights.sum() > 0:
            raise ValueError("No row has a positive weight.")
        shift, dense_count = np.zeros(source.column_count + 1), dense_rows[0].shape[1]
        if has_intercept:  # Only an intercept can absorb a shift.
            sorted_rows = np.sort(np.concatenate(dense_rows), axis=0)
            shift[:dense_count] = sorted_rows[len(sorted_rows) // 2]
            if sparse_rows:
                indices, values = _find_near_constant_columns(sparse_rows)
                shift[dense_count + indices] = values
        density = entry_count / row_count
        return cls(row_count, has_intercept, weights, min(minima), shift, dense_count, density)

    @property
    def entries_per_row(self) -> float:
        return self.dense_count + self.sparse_entries_per_row


def _summarize_block(class_count: int, stride: int, block: Block) -> tuple:
    if len(block) and block.y.view(np.uint32).max() >= class_count:
        raise ValueError(f"Class codes must lie between 0 and {class_count - 1}.")
    class_weights = np.zeros((ACCUMULATOR_COUNT, class_count))
    min_weight = add_class_weights(block.targets, class_weights)
    if block.weight is None:
        sampled = np.arange(0, len(block), stride)
    else:
        sampled = np.flatnonzero(block.weight > 0)[::stride]
    matrix, sparse_rows = block.matrix, []
    if matrix.dense_count < matrix.shape[1]:
        _, indptr, indices, data = matrix.buffers
        starts, stops = indptr[sampled] - indptr[0], indptr[sampled + 1] - indptr[0]
        spans = map(slice, starts, stops, strict=True)
        sparse_rows = [(indices[span].copy(), data[span].copy()) for span in spans]
    dense_rows, entry_count = [matrix.take_dense_rows(sampled)], matrix.sparse_entry_count
    return class_weights.sum(axis=0), [min_weight], dense_rows, sparse_rows, entry_count


def _find_near_constant_columns(
    sparse_rows: list[tuple[np.ndarray, np.ndarray]],
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices and values of the non-indicator columns nearly equal in all these rows."""
    indices, values = (np.concatenate(part) for part in zip(*sparse_rows, strict=True))
    order = np.lexsort((values, indices))
    indices, values = indices[order], values[order]
    last = np.arange(len(sparse_rows) - 1, len(indices))
    first = last - (len(sparse_rows) - 1)
    is_close = values[last] - values[first] < _NEAR_CONSTANT_RTOL * np.abs(values[first])
    selected = first[(indices[first] == indices[last]) & is_close & (values[first] != 1)]
    return indices[selected], values[selected]


def shift_sparse_columns(source: BlockSource, summary: DataSummary) -> BlockSource:
    """Subtract `summary.shift` from the sparse columns. Kernels shift dense ones as they load."""
    shift = summary.shift[summary.dense_count : -1]
    if not shift.any():
        return source
    if isinstance(source, MemorySource):
        return MemorySource([_shift_block(shift, block) for block in source.blocks])
    return MappedSource(source, partial(_shift_block, shift))


def _shift_block(shift: np.ndarray, block: Block) -> Block:
    from scipy.sparse import csr_array

    shifts = csr_array(np.ones((len(block), 1))) @ csr_array(shift[None])
    matrix = Matrix(block.matrix.dense, block.matrix.sparse - shifts)
    return Block(matrix, block.y, block.weight, block.offset)


def draw_subsample(source: BlockSource, summary: DataSummary, size: int) -> MemorySource:
    """Return about `size` reweighted rows. Half of them are split equally between the classes."""
    weights = np.maximum(summary.class_weights, summary.min_weight)
    rates = size / 2 * (1 / weights.sum() + 1 / (len(weights) * weights))
    log2_run_length = get_log2_run_length(size, source.column_count)
    return MemorySource(source.map_reduce(partial(_sample_block, rates, log2_run_length)))


def get_log2_run_length(sample_size: float, column_count: int) -> int:
    """Consecutive rows load faster but may be correlated, so only a large sample takes runs."""
    return _LOG2_RUN_LENGTH if sample_size > _MIN_ROWS_PER_COLUMN_FOR_RUNS * column_count else 0


def _sample_block(rates: np.ndarray, log2_run_length: int, block: Block) -> list[Block]:
    row_indices, weights = np.empty(len(block), np.int64), np.empty(len(block))
    count = sample_rows(block.targets, rates, log2_run_length, row_indices, weights)
    sample = block.take(row_indices[:count])
    return [Block(sample.matrix, sample.y, weights[:count].copy(), sample.offset)]


def find_invalid_column(source: BlockSource) -> tuple[SolverStatus, int | None]:
    """Return the status and the column that explain a non-finite sum. Costs one data pass."""
    magnitudes = np.max(source.map_reduce(_compute_max_magnitudes), axis=0)
    if not np.isfinite(magnitudes).all():
        return SolverStatus.NOT_FINITE, int(np.argmin(np.isfinite(magnitudes)))
    if magnitudes.max(initial=0) > _MAX_MAGNITUDE:
        return SolverStatus.OUT_OF_RANGE, int(magnitudes.argmax())
    return SolverStatus.NOT_FINITE, None


def _compute_max_magnitudes(block: Block) -> list[np.ndarray]:
    return [block.matrix.compute_max_magnitudes()]
