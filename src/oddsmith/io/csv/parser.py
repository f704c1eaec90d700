"""Parsing of the rows below a delimited file's header."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from oddsmith.errors import InputError, Parameter
from oddsmith.formatting import format_count
from oddsmith.io.csv.tokenizer import Dialect, count_lines, find_last_line_end
from oddsmith.io.headers import Header
from oddsmith.schema import arrow_utils
from oddsmith.schema.options import (
    MAX_CELL_BYTES,
    MAX_ROW_BYTES,
    make_cell_size_error,
    make_row_size_error,
)

_CPU_CACHE_BYTES = 1 << 19
_MIN_BATCH_ROWS = 1000  # Arrow has a fixed cost for each column of a batch
_TRAILING_BLANK_LINES = re.compile(rb"(?<![\r\n])(\r\n?+|\n)[\r\n]++\Z")


@dataclass(slots=True)
class _TextBlock:
    data: bytes  # whole rows
    first_line: int
    line_count: int
    records: list[tuple[list[str], int]] | None = None  # present if the quoting is malformed


@dataclass(slots=True)
class ParsedBlock:
    columns: list[pa.Array]  # a null is a cell beyond the end of a short row
    first_short_row: tuple[int, int] | None = None  # its line number and cell count
    blank_row_count: int = 0
    repeated_header_count: int = 0
    quoted_row_count: int = 0  # lines inside quoted cells that resemble rows


class BodyParser:
    def __init__(self, dialect: Dialect, header: Header, source: str) -> None:
        self.dialect, self.header, self.source = dialect, header, source
        self.width = len(header.cells)
        named = [index for index, cell in enumerate(header.cells) if cell]
        self.named_indices = named or list(range(self.width))

    def split_blocks(self, blocks: Iterator[bytes], line: int) -> Iterator[_TextBlock]:
        """Split the text at row boundaries, so that the blocks can be parsed in parallel."""
        remainder = b""
        for block, next_block in pairwise(chain(blocks, [None])):
            is_final = next_block is None
            data = remainder + (block or b"")
            if is_final and not data.endswith(b"\n"):
                data += b"\n"
            # A final carriage return may be the first half of CRLF.
            lines = data[: find_last_line_end(data, len(data) - data.endswith(b"\r"))]
            if self.width == 1:  # a blank line is then a missing value, unless no row follows it
                lines = _TRAILING_BLANK_LINES.sub(rb"\1", lines) if lines.strip() else b""
            end, records = self.dialect.find_well_formed_end(lines), None
            if not end or (is_final and end < len(lines)):
                text = lines.decode()
                records = list(self.dialect.read_records(text, is_final))
                end = len(text[: records[-1][1]].encode()) if records else 0
            rows, remainder = lines[:end], data[end:]
            line_count = count_lines(rows)
            if rows and not rows.isspace():
                yield _TextBlock(rows, line, line_count, records)
            line += line_count
            if len(remainder) > MAX_ROW_BYTES:
                raise make_row_size_error(f"{self.source}, from line {line:,},")

    def parse_block(self, block: _TextBlock) -> ParsedBlock:
        parsed = self._parse_with_arrow(block) if block.records is None else None
        parsed = parsed or self._parse_with_tokenizer(block)
        for name, column in zip(self.header.names, parsed.columns, strict=True):
            offsets, data = arrow_utils.to_utf8(column)
            if len(data) > MAX_CELL_BYTES and np.diff(offsets).max() > MAX_CELL_BYTES:
                raise make_cell_size_error(f"{self.source}, column {name!r},")
        if self.width > 1:
            has_multiline_cells = block.line_count > len(parsed.columns[0])
            if has_multiline_cells and self.dialect.quote.encode() in block.data:
                parsed.quoted_row_count = sum(map(self._count_quoted_rows, parsed.columns))
            parsed.blank_row_count = _drop_equal_rows(parsed, [""] * self.width)
            if any(self.header.cells):
                parsed.repeated_header_count = _drop_equal_rows(parsed, self.header.cells)
        return parsed

    def _parse_with_arrow(self, block: _TextBlock) -> ParsedBlock | None:
        names = [str(index) for index in range(self.width)]
        try:
            table = csv.read_csv(
                pa.BufferReader(block.data),
                csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=_choose_batch_bytes(block)
                ),
                csv.ParseOptions(
                    delimiter=self.dialect.separator,
                    quote_char=self.dialect.quote,
                    newlines_in_values=True,
                    ignore_empty_lines=self.width > 1,
                ),
                csv.ConvertOptions(
                    column_types=dict.fromkeys(names, arrow_utils.STRING), check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            return None
        return ParsedBlock(list(map(arrow_utils.normalize_array, table.columns)))

    def _parse_with_tokenizer(self, block: _TextBlock) -> ParsedBlock:
        text = block.data.decode()
        rows, first_short_row, start = [], None, 0

        def get_line_number() -> int:
            return block.first_line + count_lines(text[:start].encode())

        for row, end in block.records or self.dialect.read_records(text):
            if len(row) != self.width and any(map(str.strip, row)):
                if any(map(str.strip, row[self.width :])):
                    raise self.make_ragged_row_error(get_line_number(), len(row))
                if len(row) <= self.named_indices[-1] and first_short_row is None:
                    first_short_row = get_line_number(), len(row)
            if row or self.width == 1:
                rows.append(row or [""])
            start = end
        columns = islice(zip_longest([""] * self.width, *rows), self.width)
        return ParsedBlock([arrow_utils.from_strings(c[1:]) for c in columns], first_short_row)

    def _count_quoted_rows(self, column: pa.Array) -> int:
        """Count the line breaks in cells that resemble whole rows between two stray quotes."""
        if ord("\n") not in arrow_utils.to_utf8(column)[1]:
            return 0
        break_counts, separator_counts = (
            arrow_utils.to_numpy(pc.count_substring(column, character), np.int64)
            for character in ("\n", self.dialect.separator)
        )
        # All must match, since a few real paragraphs have that many separators by chance.
        resembles_rows = separator_counts == break_counts * (self.width - 1)
        return int(break_counts.sum()) if resembles_rows[break_counts > 0].all() else 0

    def make_ragged_row_error(self, line: int, cell_count: int) -> InputError:
        return InputError(
            t"{self.source}, line {line:,}, has {format_count(cell_count, 'cell')} where the table "
            t"has {self.width:,}. Correct that line (a cell that contains "
            t"{self.dialect.separator!r} or a line break needs quotes), or specify "
            t"{Parameter('separator')}."
        )


def _choose_batch_bytes(block: _TextBlock) -> int:
    """Return the bytes that Arrow parses at a time. It scans them once for each column."""
    data = block.data
    size = max(_CPU_CACHE_BYTES, _MIN_BATCH_ROWS * len(data) // block.line_count)
    # Arrow drops the LF of a CRLF that spans two batches, even in a quoted cell.
    while any(data.startswith(b"\r\n", end - 1) for end in range(size, len(data), size)):
        size += 1
    return min(size, len(data) + 1)


def find_equal_cells(column: pa.Array, text: str) -> np.ndarray:
    """Return a mask of the cells that equal `text` once trimmed. A null equals the empty string."""
    is_equal = pc.equal(pc.ascii_trim_whitespace(column), arrow_utils.make_string_scalar(text))
    return arrow_utils.to_numpy(is_equal, bool, null_value=not text)


def _drop_equal_rows(block: ParsedBlock, row: list[str]) -> int:
    """Remove the rows that equal `row`, and return their count."""
    matches = np.flatnonzero(find_equal_cells(block.columns[0], row[0]))
    for column, text in zip(block.columns[1:], row[1:], strict=True):
        if not len(matches):
            return 0
        matches = matches[find_equal_cells(arrow_utils.take_cells(column, matches), text)]
    if len(matches):
        remaining = np.delete(np.arange(len(block.columns[0])), matches)
        block.columns = [arrow_utils.take_cells(column, remaining) for column in block.columns]
    return len(matches)
