"""Removes the empty sparse columns, and merges the singleton ones, which have one entry each.

Most columns of a bag of words are one or the other. For a given logit, the L2 penalty on a row's
singleton coefficients is least when they are proportional to its values. So they act as one column
whose value is their Euclidean norm, and the reduced problem has exactly the same optimum.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from oddsmith.blocks import Block, BlockSource, Matrix, MemorySource
from oddsmith.kernels.presolve import merge_singleton_columns
from oddsmith.solver.data_summary import find_invalid_column
from oddsmith.solver.problem import Penalty, SolverResult, SolverStatus

_MIN_REMOVED_COUNT, _MIN_REMOVED_FRACTION = 2000, 0.25
_ENTRIES_PER_COLUMN = 16  # Copying this many entries costs a fit as much as one more column.


@dataclass(frozen=True)
class SingletonColumnPresolver:
    original: BlockSource
    reduced: BlockSource
    column_map: np.ndarray
    """The reduced index of each original column, with the intercept last."""
    scales: np.ndarray
    """Each original coefficient over its reduced one. Within a merged column, they have norm 1."""

    @classmethod
    def from_source(cls, source: BlockSource, penalties: Sequence[Penalty]) -> Self | None:
        """Return None if merging would change the optimum, or remove too few columns."""
        column_count = source.column_count
        if not isinstance(source, MemorySource) or column_count < _MIN_REMOVED_COUNT:
            return None
        if any(np.ndim(p.l2) or np.ndim(p.l1) or p.nonnegative is not False for p in penalties):
            return None
        copy_cost = sum(b.matrix.sparse_entry_count for b in source.blocks) / _ENTRIES_PER_COLUMN
        min_removed = max(_MIN_REMOVED_COUNT, copy_cost, _MIN_REMOVED_FRACTION * column_count)
        if column_count - source.blocks[0].matrix.dense_count < min_removed:
            return None
        entry_counts = source.map_reduce(_count_entries)
        if not all(p.l2 and not p.l1 for p in penalties):
            entry_counts *= 2  # No column counts as a singleton, but the empty ones still go.
        empty_count, singleton_count = (int(np.count_nonzero(entry_counts == n)) for n in (0, 1))
        removed_count = empty_count + max(0, singleton_count - source.row_count)
        return cls._merge_columns(source, entry_counts) if removed_count >= min_removed else None

    @classmethod
    def _merge_columns(cls, source: MemorySource, entry_counts: np.ndarray) -> Self:
        dense_count = source.column_count - len(entry_counts)
        is_kept = np.concatenate([np.ones(dense_count, bool), entry_counts > 1, [True]])
        column_map, scales = np.cumsum(is_kept) - 1, is_kept.astype(float)
        sparse_columns = entry_counts, column_map[dense_count:], scales[dense_count:]
        column_count, csr_arrays = int(column_map[-1]), []
        for block in source.blocks:
            matrix, size = block.matrix.buffers, len(block.matrix.buffers.data)
            csr = np.empty(size), np.empty(size, np.int32), np.zeros(len(block) + 1, int)
            column_count = merge_singleton_columns(matrix, *sparse_columns, column_count, csr)
            csr_arrays.append(csr)
        column_map[-1] = column_count
        replace_sparse = partial(_replace_sparse, column_count - dense_count)
        blocks = list(map(replace_sparse, source.blocks, csr_arrays, strict=True))
        return cls(source, MemorySource(blocks), np.maximum(column_map, 0), scales)

    def reduce_coef(self, coef: np.ndarray) -> np.ndarray:
        """Return coefficients that give the same logits on the reduced columns."""
        return np.column_stack([np.bincount(self.column_map, self.scales * w) for w in coef.T])

    def expand_result(self, result: SolverResult) -> SolverResult:
        status, column = result.status, None
        if status in (SolverStatus.NOT_FINITE, SolverStatus.OUT_OF_RANGE):
            status, column = find_invalid_column(self.original)
        coef = result.coef.take(self.column_map, axis=0) * self.scales[:, None]
        return replace(result, coef=coef, status=status, column=column)


def _count_entries(block: Block) -> np.ndarray:
    dense, _, indices, _ = block.matrix.buffers
    return np.bincount(indices, minlength=block.matrix.shape[1] - dense.shape[1])


def _replace_sparse(column_count: int, block: Block, csr: tuple[np.ndarray, ...]) -> Block:
    from scipy.sparse import csr_array

    matrix = Matrix(block.matrix.dense, csr_array(csr, (len(block), column_count)))
    return Block(matrix, block.y, block.weight, block.offset)
