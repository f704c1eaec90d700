"""Writing of a table in batches, as CSV, TSV, Parquet, JSON Lines or Excel."""

import gzip
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from datetime import date, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from oddsmith.atomic_write import convert_write_error, write_atomically
from oddsmith.diagnostics import Diagnostic
from oddsmith.errors import InputError
from oddsmith.io.csv.writer import write_delimited
from oddsmith.schema import arrow_utils
from oddsmith.schema.columns import CategoricalColumn, RawColumn, TextColumn

type Batch = Mapping[str, Any]  # raw, categorical or text columns, NumPy arrays or lists, by name
type _Tables = Iterable[pa.Table]

OUTPUT_FORMATS = (".csv", ".tsv", ".txt", ".parquet", ".jsonl", ".ndjson", ".xlsx")

_MAX_EXCEL_ROWS, _MAX_EXCEL_COLUMNS, _MAX_EXCEL_CELL_LENGTH = 1_048_576, 16_384, 32_767
_MAX_EXCEL_NUMBER = 1e15  # Excel keeps 15 digits, which is too few for some identifiers


def infer_output_format(path: str | os.PathLike[str] | None) -> str:
    """Return the extension that selects the format. Call it early, to reject a bad path early."""
    name = Path(path or "").name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix or ".csv"
    if suffix not in OUTPUT_FORMATS or (name.endswith(".gz") and suffix in (".parquet", ".xlsx")):
        formats = ", ".join(OUTPUT_FORMATS)
        raise InputError(f"Cannot write {path}: its name must end in one of {formats}.")
    return suffix


def write_table(path: str | os.PathLike[str] | None, batches: Iterable[Batch]) -> list[Diagnostic]:
    """Write `batches` as one table, to standard output if `path` is None. Return any warnings."""
    tables = (pa.Table.from_arrays(list(map(_to_array, b.values())), list(b)) for b in batches)
    try:
        if path is not None:
            return _write_file(path, infer_output_format(path), tables)
        sys.stdout.flush()
        warnings = write_delimited(_write_stdout, tables, ",")
        sys.stdout.flush()
        return warnings
    except BrokenPipeError:  # the consumer, such as `head`, has exited
        raise
    except OSError as error:
        raise convert_write_error(path or "the output", error) from error


def _write_file(path: str | os.PathLike[str], suffix: str, tables: _Tables) -> list[Diagnostic]:
    with write_atomically(path) as temporary_path, ExitStack() as stack:
        file: Any = stack.enter_context(temporary_path.open("wb"))
        if os.fspath(path).lower().endswith(".gz"):
            file = stack.enter_context(gzip.GzipFile("", "wb", 3, file, mtime=0))
        if suffix == ".parquet":
            _write_parquet(file, tables)
        elif suffix == ".xlsx":
            file.write(_build_workbook(tables))
        elif suffix in (".jsonl", ".ndjson"):
            _write_json_lines(file.write, tables)
        else:
            return write_delimited(file.write, tables, "\t" if suffix == ".tsv" else ",")
    return []


def _write_stdout(data: Any) -> None:
    if hasattr(sys.stdout, "buffer"):
        sys.stdout.buffer.write(data)
    else:  # a notebook
        sys.stdout.write(bytes(data).decode())


def _to_array(column: Any) -> pa.Array:
    if isinstance(column, CategoricalColumn):
        codes = arrow_utils.from_numpy(column.codes, column.codes >= 0)
        return arrow_utils.from_strings(column.raw_labels).take(codes)
    cells = column.values if isinstance(column, RawColumn | TextColumn) else column
    if isinstance(cells, np.ndarray):
        if cells.dtype.kind in "fiub":
            return arrow_utils.from_numpy(cells, cells == cells)
        cells = cells.tolist()
    if isinstance(cells, list):
        cells = arrow_utils.from_list(cells)
    return arrow_utils.to_strings(cells) if isinstance(cells, list) else cells


def _write_parquet(file: Any, tables: _Tables) -> None:
    import pyarrow.parquet as pq

    with ExitStack() as stack:
        writer = None
        for table in tables:
            writer = writer or stack.enter_context(pq.ParquetWriter(file, table.schema))
            writer.write_table(table.cast(writer.schema))


def _iterate_rows(table: pa.Table) -> Iterator[tuple[Any, ...]]:
    columns = (
        # The shortest decimal of a float32, so that 0.1 is not written as 0.10000000149.
        column.cast(pa.string()).cast(pa.float64()) if pa.types.is_float32(column.type) else column
        for column in table.columns
    )
    return zip(*map(arrow_utils.to_list, columns), strict=True)


def _write_json_lines(write: Callable[[bytes], object], tables: _Tables) -> None:
    encoder = msgspec.json.Encoder(enc_hook=str)
    for table in tables:
        names = table.column_names
        write(
            encoder.encode_lines([dict(zip(names, r, strict=True)) for r in _iterate_rows(table)])
        )


def _build_workbook(tables: _Tables) -> bytes:
    import xlsxwriter

    output = io.BytesIO()
    with TemporaryDirectory(prefix="oddsmith-") as directory:
        options = {"constant_memory": True, "tmpdir": directory, "remove_timezone": True}
        try:
            with xlsxwriter.Workbook(output, options) as book:
                _write_worksheet(book, tables)
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps
    return output.getvalue()


def _write_worksheet(book: Any, tables: _Tables) -> None:
    sheet, row_index = book.add_worksheet(), 0
    date_format = book.add_format({"num_format": "yyyy-mm-dd"})
    datetime_format = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
    for table in tables:
        _validate_excel_limit(table.num_columns, _MAX_EXCEL_COLUMNS, "columns")
        if not row_index:
            for index, column_type in enumerate(table.schema.types):
                if pa.types.is_temporal(column_type):  # a narrow column would show ###
                    sheet.set_column(index, index, len("yyyy-mm-dd hh:mm:ss"))
        for row in [*([] if row_index else [table.column_names]), *_iterate_rows(table)]:
            _validate_excel_limit(row_index + 1, _MAX_EXCEL_ROWS, "rows")
            for index, cell in enumerate(row):
                if cell is None or cell != cell:
                    continue
                if isinstance(cell, date) and cell.year >= 1900:
                    cell_format = datetime_format if isinstance(cell, datetime) else date_format
                    sheet.write_datetime(row_index, index, cell, cell_format)
                elif isinstance(cell, float | int) and abs(cell) < _MAX_EXCEL_NUMBER:
                    sheet.write(row_index, index, cell)
                else:
                    text = str(cell)
                    _validate_excel_limit(len(text), _MAX_EXCEL_CELL_LENGTH, "characters in a cell")
                    sheet.write_string(row_index, index, text)  # never a formula or a link
            row_index += 1


def _validate_excel_limit(count: int, limit: int, noun: str) -> None:
    if count > limit:
        raise InputError(f"A workbook holds at most {limit:,} {noun}. Write CSV or Parquet.")
