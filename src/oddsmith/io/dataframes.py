"""Tables in memory: data frames, Arrow streams, and Python mappings and lists."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa
from narwhals.dependencies import (
    get_pandas,
    get_polars,
    is_pandas_dataframe,
    is_pandas_series,
    is_polars_dataframe,
)

from oddsmith.errors import InputError
from oddsmith.formatting import format_count
from oddsmith.io.chunks import ChunkStore, MemoryChunk, TableSource, split_columns
from oddsmith.schema import arrow_utils
from oddsmith.schema.arrow_utils import MAX_LIST_LENGTH, Cells
from oddsmith.schema.column_names import make_unique_names, validate_column_count
from oddsmith.schema.normalization import format_cell

_SCALAR_TYPES = frozenset({str, float, int, bool, type(None)})
_CELL_BYTES = 12

type _Categoricals = dict[int, list[str] | None]  # as in `TableSource`, but by column index


def read_dataframe(
    data: Any, source: str, required_columns: Sequence[str], store: ChunkStore
) -> TableSource:
    header, columns, categoricals = _extract_columns(data)
    validate_column_count(len(header), source)
    names = make_unique_names(header, required_columns, source)
    row_count = len(columns[0]) if columns else 0
    for name, cells in zip(names, columns, strict=True):
        if len(cells) != row_count:
            raise InputError(
                f"Column {name!r} has {format_count(len(cells), 'value')}, "
                f"but {names[0]!r} has {row_count:,}."
            )
    chunks = [MemoryChunk(row_count, columns)] if row_count else []
    if row_count > MAX_LIST_LENGTH:
        store.byte_count += _CELL_BYTES * row_count * len(names)
        # These chunks are mostly zero-copy views, so they can be longer than a file's.
        chunks = split_columns(columns, store.get_max_chunk_rows(_CELL_BYTES * len(names) / 4))
        for chunk in chunks:
            chunk.columns = list(map(_normalize_cells, chunk.columns))
    by_name = {names[index]: levels for index, levels in categoricals.items()}
    return TableSource(names, chunks, range(len(names)), categoricals=by_name)


def is_single_row(data: object) -> bool:
    """Return True for a pandas or Polars frame of one row."""
    return (is_pandas_dataframe(data) or is_polars_dataframe(data)) and len(data) == 1


def get_dictionary_order(array: pa.ChunkedArray) -> list[str]:
    """Return the levels of an ordered dictionary array."""
    values = chain.from_iterable(chunk.dictionary.to_pylist() for chunk in array.chunks)
    return list(dict.fromkeys(map(format_cell, values)))


def is_ordered_dictionary(arrow_type: pa.DataType) -> bool:
    return pa.types.is_dictionary(arrow_type) and arrow_type.ordered


def _normalize_cells(cells: Any) -> Cells:
    return cells if isinstance(cells, list) else arrow_utils.normalize_array(cells)


def _extract_columns(data: Any) -> tuple[list[Any], list[Any], _Categoricals]:
    if isinstance(data, dict | Mapping):
        columns = [[v] if type(v) in _SCALAR_TYPES else _convert_column(v) for v in data.values()]
        return list(data), columns, {}
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        keys = list(dict.fromkeys(chain.from_iterable(data)))
        return keys, [_convert_column([row.get(key) for row in data]) for key in keys], {}
    if is_pandas_series(data):  # one row, as `frame.iloc[0]` returns it
        return data.index.tolist(), [[_convert_scalar(cell)] for cell in data.to_numpy()], {}
    if is_pandas_dataframe(data):  # Narwhals rejects duplicate names, which pandas allows
        return _extract_pandas_columns(data)
    if not isinstance(data, pa.Table):
        frame = nw.from_native(data, pass_through=True)
        frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
        if isinstance(frame, nw.DataFrame) and is_polars_dataframe(native := frame.to_native()):
            polars, dtypes = get_polars(), set(map(type, native.dtypes))
            # Python values are faster for a few rows, but have no float32 and no level order.
            if len(native) <= MAX_LIST_LENGTH and dtypes.isdisjoint((polars.Float32, polars.Enum)):
                return native.columns, [series.to_list() for series in native.get_columns()], {}
            if polars.Object in dtypes:  # Arrow would hold the objects' addresses
                return native.columns, list(map(_convert_column, native.get_columns())), {}
        if not hasattr(frame, "__arrow_c_stream__"):
            raise InputError(
                f"Expected a path, a data frame or a dict of columns, not {type(data).__name__}. "
                "For arrays, use oddsmith.LogisticRegression."
            )
        data = pa.RecordBatchReader.from_stream(frame).read_all()
    columns = data.columns
    ordered = [index for index, array in enumerate(columns) if is_ordered_dictionary(array.type)]
    categoricals: _Categoricals = {index: get_dictionary_order(columns[index]) for index in ordered}
    return data.column_names, list(map(_convert_column, columns)), categoricals


def _extract_pandas_columns(frame: Any) -> tuple[list[Any], list[Any], _Categoricals]:
    dtypes, categorical_dtype = frame.dtypes.tolist(), get_pandas().CategoricalDtype
    categoricals = {
        index: list(map(format_cell, dtype.categories)) if dtype.ordered else None
        for index, dtype in enumerate(dtypes)
        if type(dtype) is categorical_dtype
    }
    # Converting the whole frame at once is faster for a few rows, but would widen a float32,
    # and can change the type of categories that are not strings.
    is_lossy = any(dtype.type is np.float32 for dtype in dtypes) or any(
        dtypes[index].categories.inferred_type != "string" for index in categoricals
    )
    if len(frame) > MAX_LIST_LENGTH or is_lossy:
        columns = [_convert_column(series) for _, series in frame.items()]
    else:
        columns = [list(map(_convert_scalar, cells)) for cells in frame.to_numpy(object).T.tolist()]
    return frame.columns.tolist(), columns, categoricals


def _convert_column(values: Any) -> Any:
    """Convert a sequence or a scalar to a list, if it is short or mixed, or else to Arrow."""
    if isinstance(values, list | tuple | range):
        cells = [cell if type(cell) in _SCALAR_TYPES else _convert_scalar(cell) for cell in values]
        return cells if len(cells) <= MAX_LIST_LENGTH else arrow_utils.from_list(cells)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        if len(values) > MAX_LIST_LENGTH:
            return values
        return arrow_utils.to_list(arrow_utils.normalize_array(values))
    if isinstance(values, np.ndarray) and values.ndim:
        return _convert_ndarray(values)
    pandas = get_pandas()
    if pandas and isinstance(
        values, pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray
    ):
        return convert_pandas_column(values)
    series = nw.from_native(values, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        return _convert_column(series.to_list() if series.dtype == nw.Object else series.to_arrow())
    return [_convert_scalar(values)]


def convert_pandas_column(values: Any) -> Any:
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "fiub":
        return _convert_ndarray(np.asarray(values))
    try:
        array = pa.array(values, from_pandas=True)
    except pa.ArrowException, OverflowError, UnicodeError:  # mixed types
        return _convert_column(values.tolist())
    value_type = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    if isinstance(value_type, pa.BaseExtensionType):  # periods and intervals, as CSV has them
        array = arrow_utils.to_strings(list(map(_convert_scalar, values)))
    return _convert_column(array)


def _convert_ndarray(values: np.ndarray) -> Any:
    if values.ndim > 1:
        raise InputError(f"A column must be one-dimensional, not of shape {values.shape}.")
    is_primitive = values.dtype.kind in "fiub" and values.itemsize <= 8
    if is_primitive and (len(values) > MAX_LIST_LENGTH or values.dtype == np.float32):
        valid = ~np.ma.getmaskarray(values) if hasattr(values, "mask") else None
        return _convert_column(arrow_utils.from_numpy(np.asarray(values), valid))
    if values.dtype.kind in "mM":  # Python has no nanoseconds
        values = values.astype(f"{values.dtype.kind}8[us]")
    return _convert_column(values.tolist())


def _convert_scalar(cell: Any) -> Any:
    """Convert a NumPy or pandas scalar to Python's type. A float32 keeps its precision."""
    if type(cell) in _SCALAR_TYPES or type(cell) is np.float32:
        return cell
    if isinstance(cell, np.datetime64 | np.timedelta64):
        cell = cell.astype(f"{cell.dtype.kind}8[us]")
    if isinstance(cell, np.generic | np.ndarray) and not cell.ndim:
        return cell.item()
    pandas = get_pandas()
    return None if pandas and (cell is pandas.NA or cell is pandas.NaT) else cell
