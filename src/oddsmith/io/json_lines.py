"""JSON Lines, or one JSON array, with an object for each row. An absent key is a missing value."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import IO, Any

import msgspec

from oddsmith import progress
from oddsmith.errors import InputError
from oddsmith.io.chunks import Chunk, ChunkStore, ColumnTypes, TableSource
from oddsmith.io.text_encoding import TextDecoder
from oddsmith.schema import arrow_utils
from oddsmith.schema.arrow_utils import STRING, Cells
from oddsmith.schema.column_names import make_unique_names, validate_column_count
from oddsmith.schema.options import MAX_ROW_BYTES, ReadOptions, make_row_size_error

_ROW_DECODER = msgspec.json.Decoder(dict[str, Any])


@dataclass(slots=True)
class _PaddedChunk:
    """A chunk with null columns for the keys that first appeared after it."""

    chunk: Chunk
    column_count: int

    @property
    def row_count(self) -> int:
        return self.chunk.row_count

    @property
    def types(self) -> ColumnTypes:
        return [*self.chunk.types, *[STRING] * (self.column_count - len(self.chunk.types))]

    def read_columns(self, indices: Sequence[int]) -> list[Cells]:
        stored_count = len(self.chunk.types)
        return [
            self.chunk.read_columns([index])[0]
            if index < stored_count
            else arrow_utils.from_strings([None] * self.row_count)
            for index in indices
        ]


def read_json_lines(
    stream: IO[bytes],
    source: str,
    options: ReadOptions,
    required_columns: Sequence[str],
    store: ChunkStore,
) -> TableSource:
    decoder = TextDecoder(stream, options, source)
    blocks = decoder.read_blocks(store.block_bytes // 2)  # rows grow as Python objects
    keys: dict[str, None] = {}
    chunks: list[Chunk] = []
    for rows in progress.track(_parse_blocks(blocks, source), f"Reading {source}"):
        if rows and not keys:
            _validate_first_row(rows[0], source)
        keys |= dict.fromkeys(chain.from_iterable(rows))
        validate_column_count(len(keys), source)
        if rows and keys:
            store.append(
                chunks, [arrow_utils.from_list([r.get(key) for r in rows]) for key in keys]
            )
    if not keys:
        raise InputError(f"{source} is empty.")
    names = make_unique_names(keys, required_columns, source)
    padded = [_PaddedChunk(chunk, len(keys)) for chunk in chunks]
    return TableSource(names, padded, range(len(keys)), decoder.notes, None, decoder.code_page)


def _validate_first_row(row: dict[str, Any], source: str) -> None:
    """Reject a whole table in one object, which pandas writes by default."""
    if row and all(isinstance(value, dict | list) for value in row.values()):
        raise InputError(
            f"{source} needs a JSON object of scalars for each row, but its first object has "
            'only arrays or objects. From pandas, write it with to_json(orient="records").'
        )


def _parse_blocks(blocks: Iterator[bytes], source: str) -> Iterator[list[dict[str, Any]]]:
    first_block = next(blocks, b"")
    if re.match(rb"\s*\[", first_block):
        yield _parse_array(first_block + b"".join(blocks), source)
        return
    remainder, line_number = b"", 1
    for block in chain([first_block], blocks, [b"\n"]):
        lines, _, remainder = (remainder + block).rpartition(b"\n")
        if len(remainder) > MAX_ROW_BYTES:
            raise make_row_size_error(source)
        try:
            yield _ROW_DECODER.decode_lines(lines)
        except msgspec.DecodeError, RecursionError:
            numbered = enumerate(lines.splitlines(), line_number)
            yield [_parse_line(line, source, number) for number, line in numbered if line.strip()]
        line_number += lines.count(b"\n") + bool(lines)


def _parse_array(text: bytes, source: str) -> list[dict[str, Any]]:
    try:
        return msgspec.convert(json.loads(text), list[dict[str, Any]])
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not a JSON array of objects: {error}.") from None


def _parse_line(line: bytes, source: str, line_number: int) -> dict[str, Any]:
    """Parse with the standard library, which accepts the NaN that it also writes."""
    try:
        row = json.loads(line)
    except ValueError, RecursionError:
        row = None
    if not isinstance(row, dict):
        raise InputError(
            f"{source}, line {line_number:,}, is not a JSON object. "
            "JSON Lines has one object on each line."
        )
    return row
