"""Conversions between Arrow arrays, NumPy arrays and Python lists.

`pa.array`, `pa.scalar` and `Array.to_numpy` import pandas, which takes longer than a small fit.
Numbers are therefore exchanged through DLPack, and strings through their UTF-8 buffers.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.schema.normalization import format_cell

# An unparsed column: an Arrow array, or a list if it is short or has mixed Python types.
Cells = Any

MAX_LIST_LENGTH = 32  # up to this length, a Python loop is faster than a call into Arrow
STRING = pa.string()

_MAX_POSITIONAL_FLOAT = 1e10  # Arrow formats larger floats with an exponent


def from_numpy(values: np.ndarray, valid: np.ndarray | None = None) -> pa.Array:
    """Convert a numeric or boolean array, with nulls where `valid` is False."""
    if not len(values):
        return pa.nulls(0, pa.from_numpy_dtype(values.dtype))
    if values.dtype == bool:  # DLPack has no bit-packed type
        return from_numpy(values.view(np.uint8), valid).cast(pa.bool_())
    # `ravel` also resets the stride of a single element, which NumPy ignores and Arrow rejects.
    array = pa.Array.from_dlpack(np.asarray(values, values.dtype.newbyteorder("=")).ravel())
    if valid is None or valid.all():
        return array
    return pc.if_else(from_numpy(valid), array, pa.nulls(1, array.type)[0])


def to_numpy(array: pa.Array, dtype: Any, null_value: float = 0) -> np.ndarray:
    """Convert to a read-only array of `dtype`, with `null_value` for each null."""
    if dtype is bool:
        return to_numpy(array, np.uint8, null_value).view(bool)
    array = array.cast(pa.from_numpy_dtype(dtype), safe=False)
    if array.null_count:
        array = array.fill_null(from_numpy(np.array([null_value], dtype))[0])
    return np.from_dlpack(array)


def get_valid_mask(array: pa.Array) -> np.ndarray:
    return to_numpy(array.is_valid(), bool) if array.null_count else np.ones(len(array), bool)


def from_utf8(offsets: np.ndarray, data: Any, valid: np.ndarray | None = None) -> pa.Array:
    """Build the string array whose element i is `data[offsets[i]:offsets[i + 1]]`."""
    bitmap = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    offset_buffer = pa.py_buffer(offsets.astype(np.int32, copy=False))
    return pa.StringArray.from_buffers(len(offsets) - 1, offset_buffer, pa.py_buffer(data), bitmap)


def to_utf8(array: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return a string array's offsets, starting at 0, and its bytes."""
    _, offset_buffer, data_buffer = array.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(array) + 1, 4 * array.offset)
    data = np.frombuffer(data_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    return (offsets - offsets[0] if offsets[0] else offsets), data


def from_strings(values: Sequence[str | None]) -> pa.Array:
    valid = np.array([value is not None for value in values]) if None in values else None
    texts: Any = values if valid is None else [value or "" for value in values]
    data = "".join(texts).encode(errors="replace")
    if not data.isascii():
        texts = [text.encode(errors="replace") for text in texts]
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    return from_utf8(np.cumulative_sum(lengths, include_initial=True), data, valid)


def make_string_scalar(text: str) -> pa.Scalar:
    return from_strings([text])[0]


def from_list(values: list[Any]) -> Cells:
    """Convert values that are all strings, all booleans or all numbers. Return others as is."""
    types = set(map(type, values))
    has_nulls = type(None) in types
    types.discard(type(None))
    if types <= {str}:
        return from_strings(values)
    if types not in ({bool}, {int}, {float}, {int, float}):
        return values
    valid = np.array([value is not None for value in values]) if has_nulls else None
    filled = [False if value is None else value for value in values] if has_nulls else values
    array = np.array(filled)
    if array.dtype == object or (int in types and array.dtype == float and array.max() > 2**53):
        return values
    return from_numpy(array, valid)


def to_list(cells: Cells) -> list[Any]:
    if isinstance(cells, list):
        return cells
    if getattr(cells.type, "unit", None) == "ns":  # Python's resolution is a microsecond
        if pa.types.is_timestamp(cells.type):
            cells = cells.cast(pa.timestamp("us", cells.type.tz), safe=False)
        else:
            make_type = pa.time64 if pa.types.is_time(cells.type) else pa.duration
            cells = cells.cast(make_type("us"), safe=False)
    if pa.types.is_float32(cells.type):  # as a Python float, 0.1 would print as 0.10000000149
        return [None if value is None else np.float32(value) for value in cells.to_pylist()]
    return cells.to_pylist()


def to_strings(cells: Cells) -> pa.Array:
    """Format cells as strings, without trimming them. NaN becomes null."""
    if not isinstance(cells, list):
        if pa.types.is_floating(cells.type):
            dtype = np.float32 if pa.types.is_float32(cells.type) else np.float64
            values = to_numpy(cells, dtype, np.nan)
            if not (np.abs(values) >= _MAX_POSITIONAL_FLOAT).any():
                return from_numpy(values, ~np.isnan(values)).cast(STRING)
        elif (
            cells.type == STRING or pa.types.is_integer(cells.type) or pa.types.is_date(cells.type)
        ):
            return cells.cast(STRING)
    return from_strings(
        [c if c is None or isinstance(c, str) else format_cell(c) for c in to_list(cells)]
    )


def select_strings(cells: Cells) -> pa.Array:
    """Return the cells that are stored as strings."""
    if isinstance(cells, list):
        return from_strings([cell for cell in cells if isinstance(cell, str)])
    return cells if cells.type == STRING else from_strings([])


def is_numeric(arrow_type: pa.DataType) -> bool:
    return pa.types.is_floating(arrow_type) or pa.types.is_integer(arrow_type)


def normalize_array(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return one contiguous array, with dictionaries decoded and all string types as `STRING`."""
    if isinstance(array, pa.ChunkedArray):
        chunks = [normalize_array(chunk) for chunk in array.chunks or [pa.nulls(0, array.type)]]
        return chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
    if pa.types.is_dictionary(array.type):
        return normalize_array(array.dictionary).take(array.indices)
    if array.type in (pa.large_string(), pa.string_view(), pa.null()):
        return array.cast(STRING)
    if pa.types.is_date(array.type) or pa.types.is_timestamp(array.type):
        return _mask_infinite_dates(array)
    return array


def _mask_infinite_dates(array: pa.Array) -> pa.Array:
    """Replace with null the extreme integers by which databases store an infinite date."""
    dtype = np.int32 if pa.types.is_date32(array.type) else np.int64
    ticks, limit = to_numpy(array, dtype), np.iinfo(dtype).max
    finite = (ticks > -limit) & (ticks < limit)
    if finite.all():
        return array
    return pc.if_else(from_numpy(finite), array, pa.nulls(1, array.type)[0])


def factorize_cells(cells: Cells) -> tuple[np.ndarray, list[Any]]:
    """Return `codes` and `values` such that cell i equals `values[codes[i]]`.

    The values are distinct unless `cells` is a list, or of a type that Arrow cannot hash.
    """
    if (
        isinstance(cells, list)
        or cells.type.num_fields
        or isinstance(cells.type, pa.BaseExtensionType)
    ):
        return np.arange(len(cells), dtype=np.int32), to_list(cells)
    encoded = pc.dictionary_encode(cells)
    values = to_list(encoded.dictionary)
    codes = to_numpy(encoded.indices, np.int32, null_value=len(values))
    return codes, [*values, None] if encoded.null_count else values


def count_strings(texts: pa.Array) -> dict[str, int]:
    """Count the occurrences of each string, ignoring nulls."""
    values, counts = pc.value_counts(texts.drop_null()).flatten()
    return dict(zip(values.to_pylist(), counts.to_pylist(), strict=True))


def take_cells(cells: Cells, indices: np.ndarray) -> Cells:
    if isinstance(cells, list):
        return [cells[index] for index in indices.tolist()]
    return cells.take(from_numpy(indices))


def concatenate_cells(columns: Sequence[Cells]) -> Cells:
    """Concatenate into a new array, or into a list if the types differ."""
    if any(isinstance(cells, list) or cells.type != columns[0].type for cells in columns):
        return list(chain.from_iterable(map(to_list, columns)))
    return pa.concat_arrays(columns)
