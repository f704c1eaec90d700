"""Matrices that stay on a device, such as a GPU, and are read through the array API standard."""

from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np

from oddsmith.blocks.matrix import Matrix
from oddsmith.errors import InputError

MAX_CHUNK_ENTRIES = 2**25  # 256 MB of float64. A pass holds three to eight times this.


def get_namespace(array: Any) -> Any:
    if isinstance(array, np.ndarray):
        return np
    from array_api_compat import array_namespace

    return array_namespace(array)


def is_device_array(value: Any) -> bool:
    """Return True for an array of a library other than NumPy, such as PyTorch or CuPy."""
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return False
    from array_api_compat import is_array_api_obj

    return is_array_api_obj(value)


def to_host(value: Any) -> Any:
    """Return a device array as a NumPy array, and any other value unchanged."""
    return np.from_dlpack(_detach_tensor(value), device="cpu") if is_device_array(value) else value


def _detach_tensor(array: Any) -> Any:
    return array.detach() if getattr(array, "requires_grad", False) else array


class DeviceMatrix(Matrix):
    """A dense matrix on a device. It has no host buffers: read it with `iterate_chunks`.

    Selecting rows or columns only records their indices, so the array is never copied.
    """

    __slots__ = ("_array", "_columns", "_rows", "device", "xp")

    def __init__(self, array: Any) -> None:
        xp = self.xp = get_namespace(array)
        if array.ndim != 2 or not all(array.shape):
            raise InputError(f"X must be 2D and not empty, but its shape is {tuple(array.shape)}.")
        if xp.isdtype(array.dtype, "complex floating"):
            raise InputError(f"X must be real, but its dtype is {array.dtype}.")
        if "float64" not in xp.__array_namespace_info__().dtypes(device=array.device):
            raise InputError(f"X is on {array.device}, which lacks float64. Move X to the CPU.")
        self._array, self.device, self.shape = (
            _detach_tensor(array),
            array.device,
            tuple(array.shape),
        )
        self._rows: np.ndarray | None = None
        self._columns: np.ndarray | None = None

    @property
    def dense_count(self) -> int:
        return self.shape[1]

    @property
    def sparse_entry_count(self) -> int:
        return 0

    @property
    def nbytes(self) -> int:
        return 0  # of host memory

    def to_device(self, values: np.ndarray) -> Any:
        return self.xp.asarray(np.require(values, None, ["C", "W"]), device=self.device)

    def take(self, rows: np.ndarray | slice) -> DeviceMatrix:
        view = copy(self)
        view._rows = (np.arange(self.shape[0]) if self._rows is None else self._rows)[rows]
        view.shape = (len(view._rows), self.shape[1])
        return view

    def take_columns(self, columns: np.ndarray) -> DeviceMatrix:
        view = copy(self)
        view._columns = columns if self._columns is None else self._columns[columns]
        view.shape = (self.shape[0], len(columns))
        return view

    def read_rows(self, rows: slice) -> Any:
        """Return `rows` as a device array of the original dtype."""
        if self._rows is None:
            array = self._array[rows, :]
        else:
            array = self.xp.take(self._array, self.to_device(self._rows[rows]), axis=0)
        if self._columns is None:
            return array
        return self.xp.take(array, self.to_device(self._columns), axis=1)

    def iterate_chunks(self, entries_per_row: int = 0) -> Iterator[tuple[slice, Any]]:
        """Yield row ranges and their float64 values. The caller needs `entries_per_row` more."""
        size = max(1, MAX_CHUNK_ENTRIES // (self._array.shape[1] + entries_per_row))
        for start in range(0, self.shape[0], size):
            rows = slice(start, min(start + size, self.shape[0]))
            yield rows, self.xp.astype(self.read_rows(rows), self.xp.float64, copy=False)

    def compute_max_magnitudes(self) -> np.ndarray:
        maxima = [to_host(self.xp.max(abs(chunk), axis=0)) for _, chunk in self.iterate_chunks()]
        return np.max([np.zeros(self.shape[1]), *maxima], axis=0)

    def take_dense_rows(self, row_indices: np.ndarray) -> np.ndarray:
        return self.take(row_indices).toarray()

    def toarray(self) -> np.ndarray:
        chunks = [to_host(chunk) for _, chunk in self.iterate_chunks()]
        return np.concatenate([np.empty((0, self.shape[1])), *chunks])
