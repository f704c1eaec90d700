"""A matrix of dense and sparse columns."""

from typing import Any, Self

import numpy as np

from oddsmith.kernels.matrix_access import MatrixBuffers, gather_rows

_EMPTY_INDPTR, _EMPTY_INDICES = np.empty(0, np.uint64), np.empty(0, np.uint32)


def _to_float(array: np.ndarray) -> np.ndarray:
    return array if array.dtype in (np.float64, np.float32) else array.astype(np.float64)


def _to_contiguous_float(dense: np.ndarray) -> np.ndarray:
    """Return `dense` as floats with contiguous rows or columns, copying only if necessary."""
    dense = _to_float(np.asarray(dense))
    return dense if dense.itemsize in dense.strides else np.ascontiguousarray(dense)


def _to_unsigned(indices: np.ndarray, dtype: np.dtype) -> np.ndarray:
    indices = np.ascontiguousarray(indices)
    return indices.view(dtype) if indices.itemsize == dtype.itemsize else indices.astype(dtype)


class Matrix:
    """The dense columns, then the sparse ones. Either part may be None or have no columns.

    Float inputs are neither copied nor modified. Sparse indices may be unsorted or repeated.
    """

    __slots__ = ("buffers", "shape")

    def __init__(self, dense: np.ndarray | None, sparse: Any = None) -> None:
        dense = np.empty((sparse.shape[0], 0)) if dense is None else _to_contiguous_float(dense)
        row_count, dense_count = dense.shape
        if sparse is None or not sparse.shape[1]:
            no_entries = np.empty(0, dense.dtype)
            self.buffers = MatrixBuffers(dense, _EMPTY_INDPTR, _EMPTY_INDICES, no_entries)
            self.shape = (row_count, dense_count)
            return
        if sparse.shape[0] != row_count:
            raise ValueError(f"dense has {row_count} rows, but sparse has {sparse.shape[0]}.")
        sparse = sparse.tocsr()
        data = np.ascontiguousarray(_to_float(sparse.data))
        self.buffers = MatrixBuffers(
            dense if dense_count else dense.astype(data.dtype),
            _to_unsigned(sparse.indptr, _EMPTY_INDPTR.dtype),
            _to_unsigned(sparse.indices, _EMPTY_INDICES.dtype),
            data,
        )
        self.shape = (row_count, dense_count + sparse.shape[1])

    @classmethod
    def from_array(cls, X: Any) -> Self:
        """Wrap a two-dimensional array or any SciPy sparse matrix."""
        return cls(None, X) if hasattr(X, "tocsr") else cls(X)

    @property
    def dense_count(self) -> int:
        return self.buffers.dense.shape[1]

    @property
    def sparse_entry_count(self) -> int:
        return len(self.buffers.data)

    @property
    def dense(self) -> np.ndarray:
        return self.buffers.dense

    @property
    def sparse(self) -> Any:
        """The sparse columns as a CSR array, or None."""
        dense, indptr, indices, data = self.buffers
        if not len(indptr):
            return None
        from scipy.sparse import csr_array  # Slow to import, and dense data never needs it.

        indptr = (indptr - indptr[0]).astype(np.int32 if len(data) < 2**31 else np.int64)
        shape = (len(dense), self.shape[1] - dense.shape[1])
        return csr_array((data, indices.view(np.int32), indptr), shape)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.buffers)

    def take(self, rows: np.ndarray | slice) -> Matrix:
        """Select rows by index or mask. A contiguous slice returns a view."""
        dense, indptr, indices, data = self.buffers
        row_count = len(dense)
        if isinstance(rows, slice):
            start, stop, step = rows.indices(row_count)
            if step != 1 or stop < start:
                return self.take(np.arange(start, stop, step))
            if len(indptr):
                entries = slice(indptr[start] - indptr[0], indptr[stop] - indptr[0])
                indptr, indices, data = indptr[start : stop + 1], indices[entries], data[entries]
            view = object.__new__(Matrix)
            view.buffers = MatrixBuffers(dense[rows], indptr, indices, data)
            view.shape = (stop - start, self.shape[1])
            return view
        selected = np.asarray(rows)
        if selected.dtype != np.int64 or selected.view(np.uint64).max(initial=0) >= row_count:
            selected = np.arange(row_count)[rows]  # a mask, negative indices, or an IndexError
        selected = np.require(selected, np.int64, ["C", "W"])
        output = np.empty((len(selected), self.dense_count), dense.dtype)
        shift, scale = np.zeros(self.dense_count), np.ones(len(selected))
        gather_rows(self.buffers, selected, shift, scale, output)
        return Matrix(output, self.sparse[selected] if len(indptr) else None)

    def take_columns(self, columns: np.ndarray) -> Matrix:
        """Select columns by index. `columns` must be sorted."""
        sparse_columns = columns[columns >= self.dense_count] - self.dense_count
        dense, indices = self.dense, columns[columns < self.dense_count]
        # `take` reads row by row, which is faster, but would first copy any other layout.
        dense = dense.take(indices, axis=1) if dense.flags.c_contiguous else dense[:, indices]
        return Matrix(dense, self.sparse[:, sparse_columns] if len(sparse_columns) else None)

    def take_dense_rows(self, row_indices: np.ndarray) -> np.ndarray:
        return self.dense[row_indices]

    def compute_max_magnitudes(self) -> np.ndarray:
        """Return each column's largest absolute value, or NaN if it contains NaN."""
        dense, _, indices, data = self.buffers
        sparse_maxima = np.zeros(self.shape[1] - self.dense_count)
        with np.errstate(invalid="ignore"):
            np.maximum.at(sparse_maxima, indices, np.abs(data))
            dense_maxima = np.maximum(dense.max(axis=0, initial=0), -dense.min(axis=0, initial=0))
        return np.concatenate([dense_maxima, sparse_maxima])

    def toarray(self) -> np.ndarray:
        sparse = self.sparse
        parts = [self.dense] if sparse is None else [self.dense, sparse.toarray()]
        return np.hstack(parts, dtype=np.float64)
