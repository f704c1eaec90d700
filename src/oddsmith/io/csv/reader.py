"""Reading of delimited text, in parallel blocks and with every cell as a string."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import IO

import numpy as np

from oddsmith import progress
from oddsmith.blocks import map_ordered
from oddsmith.diagnostics import Diagnostic
from oddsmith.errors import InputError
from oddsmith.io.chunks import MAX_PENDING_TASKS, Chunk, ChunkStore, TableSource, drop_rows
from oddsmith.io.csv.parser import BodyParser, ParsedBlock, find_equal_cells
from oddsmith.io.csv.tokenizer import Dialect, count_lines, find_last_line_end
from oddsmith.io.headers import HEAD_ROW_COUNT, find_header, locate_header_row
from oddsmith.io.row_heuristics import describe_skipped_rows
from oddsmith.io.summary_rows import find_summary_rows
from oddsmith.io.text_encoding import TextDecoder
from oddsmith.schema import arrow_utils
from oddsmith.schema.column_names import normalize_name, validate_column_count
from oddsmith.schema.options import MAX_ROW_BYTES, ReadOptions, make_row_size_error

_SEPARATORS = ",;\t|"
_UNIT_SEPARATOR = "\x1f"  # for a file of one column, in which no character separates
_EXCEL_SEPARATOR_LINE = re.compile(r'"?sep=([\t !#-~])"?[,;]*(\r\n?|\n)', re.IGNORECASE | re.ASCII)
_SNIFFED_LINE_COUNT, _SNIFFED_LINE_LENGTH = 40, 5000


def read_delimited(
    stream: IO[bytes],
    source: str,
    options: ReadOptions,
    required_columns: Sequence[str],
    store: ChunkStore,
) -> TableSource:
    decoder = TextDecoder(stream, options, source)
    blocks = decoder.read_blocks(store.block_bytes)
    head = _read_head(blocks, source)
    text = head[: _find_head_end(head)].decode()
    first_line, separator = 1, options.separator
    if declaration := _EXCEL_SEPARATOR_LINE.match(text):
        text, head = text[declaration.end() :], head[declaration.end() :]
        first_line, separator = 2, separator or declaration[1]
    dialect = _detect_dialect(
        text, separator, () if options.no_header else required_columns, source
    )
    records = list(islice(dialect.read_records(text), HEAD_ROW_COUNT))
    header = find_header([row for row, _ in records], required_columns, options.no_header, source)
    preamble = text[: records[header.body_start - 1][1] if header.body_start else 0].encode()

    parser = BodyParser(dialect, header, source)
    body = chain([head[len(preamble) :]], blocks)
    text_blocks = parser.split_blocks(body, first_line + count_lines(preamble))
    tasks = (partial(parser.parse_block, block) for block in text_blocks)
    chunks: list[Chunk] = []
    parsed_blocks = []
    for block in progress.track(map_ordered(tasks, MAX_PENDING_TASKS), f"Reading {source}"):
        store.append(chunks, block.columns)
        block.columns = []  # the store may have spilled them
        parsed_blocks.append(block)
    summary_rows, summary_notes = find_summary_rows(chunks)
    chunks = drop_rows(chunks, summary_rows)

    unnamed = set(range(parser.width)).difference(parser.named_indices)
    dropped = {i for i in unnamed if header.names[i] == f"column {i + 1}" and _is_blank(chunks, i)}
    indices = [index for index in range(parser.width) if index not in dropped]
    notes = [*decoder.notes, *header.notes, *_check_rows(parser, parsed_blocks, chunks)]
    names = [header.names[index] for index in indices]
    return TableSource(
        names, chunks, indices, notes + summary_notes, dialect.separator, decoder.code_page
    )


def _is_blank(chunks: list[Chunk], index: int) -> bool:
    return all(find_equal_cells(chunk.read_columns([index])[0], "").all() for chunk in chunks)


def _check_rows(
    parser: BodyParser, blocks: list[ParsedBlock], chunks: list[Chunk]
) -> list[Diagnostic]:
    """Return notes on irregular rows. Reject short rows, unless blanks are always omitted."""
    notes = describe_skipped_rows(
        sum(block.blank_row_count for block in blocks),
        sum(block.repeated_header_count for block in blocks),
    )
    if count := sum(block.quoted_row_count for block in blocks):
        notes.append(Diagnostic("quoted_rows", values={"count": count, "source": parser.source}))
    if first_short_row := next(filter(None, (block.first_short_row for block in blocks)), None):
        last_index = parser.named_indices[-1]
        short_count = empty_count = 0
        for chunk in chunks:
            (column,) = chunk.read_columns([last_index])
            short_count += column.null_count
            empty_count += int(np.count_nonzero(np.diff(arrow_utils.to_utf8(column)[0]) == 0))
        line, cell_count = first_short_row
        if short_count:  # otherwise they were all footnotes
            if short_count == 1 or empty_count > short_count or 2 * cell_count <= last_index:
                raise parser.make_ragged_row_error(line, cell_count)
            values = {"count": short_count, "source": parser.source, "line": line}
            notes.append(Diagnostic("short_rows", values=values))
    return notes


def _read_head(blocks: Iterator[bytes], source: str) -> bytes:
    """Read enough blocks to contain the header."""
    head = b""
    for block in blocks:
        head += block
        complete_length = find_last_line_end(head, len(head))
        if len(head) - complete_length > MAX_ROW_BYTES:
            raise make_row_size_error(source)
        if count_lines(head) > 2 * HEAD_ROW_COUNT or complete_length > MAX_ROW_BYTES:
            break
    return head


def _find_head_end(head: bytes) -> int:
    """Return a line end at which to stop decoding, leaving room for multiline cells."""
    line_ends = [m.end() for m in islice(re.finditer(rb"\r\n?|\n", head), 10 * HEAD_ROW_COUNT)]
    return len(head) if len(line_ends) <= 2 * HEAD_ROW_COUNT else line_ends[-1]


def _detect_dialect(
    text: str, separator: str | None, required_columns: Sequence[str], source: str
) -> Dialect:
    """Return the dialect in which a row has `required_columns`, or else CleverCSV's choice."""
    if not text.strip():
        raise InputError(f"{source} is empty.")
    for quote in "\"'" if required_columns else "":
        ranks = {}
        for dialect in (Dialect(s, quote) for s in separator or _SEPARATORS if s in text):
            rows = [row for row, _ in islice(dialect.read_records(text), HEAD_ROW_COUNT)]
            validate_column_count(max(map(len, rows)), source)
            header_index, match_count = locate_header_row(rows, required_columns)
            if match_count and (width := len(rows[header_index])) > 1:
                is_rectangular = 2 * sum(len(row) == width for row in rows) > len(rows)
                # Prefer the earlier header, since a later one is a list such as a;b;c in a cell.
                ranks[dialect] = match_count, is_rectangular, -header_index, width
        if ranks:
            return max(ranks, key=ranks.__getitem__)
    if separator:
        return Dialect(separator)
    first_line = text.splitlines()[0].strip('"')
    if [normalize_name(first_line)] == list(map(normalize_name, required_columns)):
        return Dialect(_UNIT_SEPARATOR)
    return _sniff_dialect(text)


def _sniff_dialect(text: str) -> Dialect:
    from clevercsv import Sniffer  # a slow import, which a file with a header does not need

    lines = [line[:_SNIFFED_LINE_LENGTH] for line in text.splitlines(True)[:_SNIFFED_LINE_COUNT]]
    # A separator occurs in most lines, which titles are not. Spaces are the last resort.
    candidates = [s for s in _SEPARATORS if 2 * sum(s in line for line in lines) > len(lines)]
    sniffed = Sniffer().sniff(
        "".join(lines).replace("\0", ""), delimiters=candidates or [*_SEPARATORS, " "]
    )
    if sniffed is None or not sniffed.delimiter:
        return Dialect(candidates[0] if candidates else ",")
    return Dialect(sniffed.delimiter, "'" if sniffed.quotechar == "'" and '"' not in text else '"')
