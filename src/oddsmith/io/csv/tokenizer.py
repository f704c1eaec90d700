"""Tokenization of delimited text into records.

Arrow parses well-formed text. All other text is parsed here, by one rule: a cell is quoted only
if its opening quote closes at the end of a cell. A stray quote therefore cannot consume rows.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddsmith.schema.options import MAX_CELL_BYTES

_SLICE_BYTES = 1 << 18  # keeps NumPy's temporary arrays in the CPU cache
_LINE = re.compile(r"([^\r\n]*+)(?:\r\n?|\n|\Z)")


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str = '"'

    @cached_property
    def _cell_pattern(self) -> re.Pattern[str]:
        q, s = self.quote, re.escape(self.separator)
        padding, delimiter = ("", " +") if self.separator == " " else (" *+", s)
        return re.compile(
            rf"(?:{padding}{q}(?P<doubled>[^{q}]*+(?:{q}{q}[^{q}]*+)*+){q}{padding}"
            rf"|{padding}{q}(?P<escaped>(?:[^{q}\\\r\n]|\\.)*+){q}{padding}"
            rf"|(?P<bare>[^{s}\r\n]*+))"
            rf"(?:(?P<end>{'' if padding else ' *'}(?:\r\n?|\n|\Z))|{delimiter})"
        )

    @cached_property
    def _unclosed_pattern(self) -> re.Pattern[str]:
        return re.compile(rf" *+{self.quote}(?:[^{self.quote}]++|{self.quote * 2})*+\Z")

    def read_records(self, text: str, is_final: bool = True) -> Iterator[tuple[list[str], int]]:
        """Yield each record and its end offset. Unless `is_final`, more lines may follow `text`."""
        offset = 0
        while offset < len(text):
            line = _LINE.match(text, offset)
            assert line
            if self.quote in line[1]:
                cells, offset = self._read_quoted_record(text, offset, is_final)
                if not cells:
                    return
            elif self.separator == " ":
                cells, offset = line[1].split(), line.end()
            else:
                cells, offset = line[1].split(self.separator) if line[1] else [], line.end()
            yield cells, offset

    def _read_quoted_record(self, text: str, offset: int, is_final: bool) -> tuple[list[str], int]:
        cells, quote = [], self.quote
        while self.separator == " " and text[offset] == " ":
            offset += 1
        while True:
            cell = self._cell_pattern.match(text, offset)
            assert cell
            doubled, escaped, bare, end = cell.groups()
            if doubled is not None:
                cells.append(doubled.replace(quote * 2, quote))
            elif escaped is not None:
                cells.append(re.sub(rf"\\([\\{quote}])", r"\1", escaped))
            elif (
                not is_final
                and len(text) - offset < 2 * MAX_CELL_BYTES
                and self._unclosed_pattern.match(text, offset)
            ):
                return [], offset
            else:
                cells.append(bare)
            offset = cell.end()
            if end is not None:
                return cells, offset

    def find_well_formed_end(self, lines: bytes) -> int:
        """Return the end of the last whole record in `lines`, or 0 if Arrow would misparse them."""
        if self.separator == " " and re.search(rb"(?m)  |^ | \r?$", lines):
            return 0
        if self.quote.encode() not in lines:
            return len(lines)
        # An opening quote must follow a cell boundary, and a closing quote must precede one.
        data, quote_count = np.frombuffer(lines, np.uint8), 0
        is_boundary = np.zeros(256, bool)
        is_boundary[list(f"{self.separator}{self.quote}\r\n".encode())] = True
        for start in range(0, len(data), _SLICE_BYTES):
            quotes = np.flatnonzero(data[start : start + _SLICE_BYTES] == ord(self.quote))
            quotes[quote_count % 2 :: 2] += start - 1
            quotes[1 - quote_count % 2 :: 2] += start + 1
            if not is_boundary.take(data.take(quotes)).all():
                return 0
            quote_count += len(quotes)
        end = len(lines)
        while quote_count % 2:
            last, end = end, find_last_line_end(lines, lines.rfind(self.quote.encode(), 0, end))
            quote_count -= lines.count(self.quote.encode(), end, last)
        return end


def find_last_line_end(data: bytes, before: int) -> int:
    newline = data.rfind(b"\n", 0, before)
    return max(newline, data.rfind(b"\r", newline + 1, before)) + 1


def count_lines(data: bytes) -> int:
    codes = np.frombuffer(data, np.uint8)
    slices = (codes[start : start + _SLICE_BYTES] for start in range(0, len(codes), _SLICE_BYTES))
    return sum(int(np.count_nonzero(each == ord("\n"))) for each in slices) or data.count(b"\r")
