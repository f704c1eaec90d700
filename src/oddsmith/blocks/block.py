"""A block of labelled rows."""

import numpy as np

from oddsmith.blocks.matrix import Matrix
from oddsmith.kernels.matrix_access import TargetBuffers

_NO_WEIGHT, _NO_OFFSET = np.empty(0), np.empty((0, 0))


class Block:
    """Rows with their class codes `y`, and optional sample weights and logit offsets."""

    def __init__(
        self,
        matrix: Matrix,
        y: np.ndarray,
        weight: np.ndarray | None = None,
        offset: np.ndarray | None = None,
    ) -> None:
        self.matrix = matrix
        self.y = np.ascontiguousarray(y, np.int32)
        self.weight = None if weight is None else np.ascontiguousarray(weight, float)
        if offset is not None:
            offset = np.ascontiguousarray(offset[:, None] if offset.ndim == 1 else offset, float)
        self.offset = offset
        if any(a is not None and len(a) != matrix.shape[0] for a in (y, weight, offset)):
            raise ValueError("y, weight and offset must have one entry for each row of matrix.")

    @property
    def targets(self) -> TargetBuffers:
        return TargetBuffers(
            self.y,
            _NO_WEIGHT if self.weight is None else self.weight,
            _NO_OFFSET if self.offset is None else self.offset,
        )

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray | slice) -> Block:
        weight, offset = (None if a is None else a[rows] for a in (self.weight, self.offset))
        return Block(self.matrix.take(rows), self.y[rows], weight, offset)
