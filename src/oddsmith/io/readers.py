"""Selection of the reader for a file or a data frame."""

import os
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib import import_module
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import Any

from oddsmith.errors import InputError, format_list
from oddsmith.io.chunks import ChunkStore, TableSource, merge_small_chunks
from oddsmith.io.csv.reader import read_delimited
from oddsmith.io.table import Table
from oddsmith.paths import resolve_paths
from oddsmith.schema.column_names import NameResolver
from oddsmith.schema.options import ReadOptions

_DEFAULT_OPTIONS = ReadOptions()
_SIGNATURE_BYTES = 4096
_ZIP, _OLE, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
_COMPRESSION_MODULES = {
    rb"\x1f\x8b": "gzip",
    rb"BZh\d1AY&SY": "bz2",
    rb"\xfd7zXZ": "lzma",
    rb"\x28\xb5\x2f\xfd": "compression.zstd",
}
_JSON_NAME = re.compile(r"\.(jsonl?|ndjson)(\.\w+)?$", re.IGNORECASE)
_JSON_START = re.compile(rb'\s*(\[\s*)?\{\s*"[^"]*"\s*:')
_UNSUPPORTED_SIGNATURES = {
    "an ARFF": rb"(?i)(\s|%.*\n)*+@relation\s",
    "a Stata": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\x00",
    "an SPSS": rb"\$FL[23]@",
    "a SAS": rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "an R data": rb"RD[XA]\d\n|X\n\x00\x00\x00",
    "a Feather (Arrow IPC)": rb"ARROW1\x00",
    "an SQLite": rb"SQLite format 3\x00",
    "a PDF": rb"%PDF-\d",
}


def open_table(
    data: Any,
    options: ReadOptions = _DEFAULT_OPTIONS,
    required_columns: Sequence[str] = (),
    memory: int | None = None,
    output_count: int = 0,
) -> Table:
    """Open a path, a glob pattern, a data frame or a dict of columns, as a context manager.

    The header must have `required_columns`. A file too large for `memory` bytes spills to disk.
    Partitions leave room for `output_count` computed values in each row.
    """
    store = ChunkStore(memory, output_count)
    if not isinstance(data, str | os.PathLike):
        from oddsmith.io.dataframes import read_dataframe

        source = read_dataframe(data, "the table", required_columns, store)
        if not set(source.names).issuperset(required_columns):
            NameResolver(source.names, "The table").require(required_columns)
        return Table("the table", [], [source], options, store)
    try:
        files = resolve_paths(data)
        paths: Sequence[Path | None] = files or [None]
        sources = [_read_file(path, options, required_columns, store) for path in paths]
        merge_small_chunks(sources, store)
        return Table(os.fspath(data) if files else "standard input", files, sources, options, store)
    except BaseException:
        store.close()
        raise


def _read_file(
    path: Path | None, options: ReadOptions, required_columns: Sequence[str], store: ChunkStore
) -> TableSource:
    """Read the file at `path`, or standard input if it is None."""
    name = str(path or "standard input")
    arguments = name, options, required_columns, store
    try:
        with (
            path.open("rb") if path else nullcontext(sys.stdin.buffer) as file,
            _decompress_file(file, name) as stream,
        ):
            start = stream.peek(_SIGNATURE_BYTES)[:_SIGNATURE_BYTES]
            _reject_unsupported_format(start, name)
            if start.startswith(_PARQUET):
                from oddsmith.io.parquet import read_parquet

                if not (path and path.is_file() and stream is file):
                    raise InputError(f"Cannot read {name}: Parquet must be an uncompressed file.")
                source = read_parquet(path, name, store)
            elif start.startswith((_ZIP, _OLE)):
                from oddsmith.io.excel import read_workbook

                source = read_workbook(BytesIO(stream.read()), *arguments)
            elif _JSON_NAME.search(name) or _JSON_START.match(start):
                from oddsmith.io.json_lines import read_json_lines

                source = read_json_lines(stream, *arguments)
            else:
                source = read_delimited(stream, *arguments)
    except _get_stream_errors() as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {name}: {reason}.") from error
    NameResolver(source.names, name).require(required_columns)
    return source


def _get_stream_errors() -> tuple[type[Exception], ...]:
    """Return the errors of reading and decompressing. Only a failure imports their modules."""
    from compression.zstd import ZstdError
    from lzma import LZMAError

    return OSError, EOFError, zlib.error, zipfile.BadZipFile, LZMAError, ZstdError


@contextmanager
def _decompress_file(file: Any, name: str) -> Iterator[Any]:
    """Yield a buffered stream of the file's content, or of the only table in a zip archive."""
    start = file.peek(_SIGNATURE_BYTES)
    for signature, module in _COMPRESSION_MODULES.items():
        if re.match(signature, start):
            with import_module(module).open(file) as stream:
                yield BufferedReader(stream)
            return
    if start.startswith(_ZIP):
        file = file if file.seekable() else BufferedReader(BytesIO(file.read()))
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                if {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist()):
                    with archive.open(_get_only_member(archive, name)) as member:
                        yield BufferedReader(member)
                    return
        file.seek(0)
    yield file


def _get_only_member(archive: zipfile.ZipFile, name: str) -> str:
    members = [m for m in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", m)]
    if len(members) != 1:
        raise InputError(
            f"{name} is a zip archive of {len(members)} files ({format_list(members)}). "
            "Extract it, and name a file or a pattern."
        )
    if archive.getinfo(members[0]).flag_bits & 1:
        raise InputError(f"{name} is an encrypted zip archive. Extract it first.")
    return members[0]


def _reject_unsupported_format(start: bytes, name: str) -> None:
    for description, signature in _UNSUPPORTED_SIGNATURES.items():
        if re.match(signature, start):
            raise InputError(
                f"{name} is {description} file, which is not supported. Convert it to CSV or "
                "Parquet, or pass it as a data frame."
            )
