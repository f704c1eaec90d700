"""Cell-by-cell inspection of the first or last rows of a file."""

import math
from collections.abc import Sequence
from typing import Any

from oddsmith.diagnostics import Diagnostic
from oddsmith.schema.date_parsing import parse_date
from oddsmith.schema.normalization import format_cell, is_placeholder
from oddsmith.schema.quantity_parsing import split_quantity

type Row = Sequence[Any]

_MAX_EXCERPT_LENGTH = 50
_TYPE_CHECK_ROW_COUNT = 10


def get_nonblank_cells(row: Row) -> list[str]:
    return [text for text in map(format_cell, row) if text]


def get_trimmed_length(row: Row) -> int:
    """Return the length of a row without its trailing blank cells."""
    length = len(row)
    while length and not format_cell(row[length - 1]):
        length -= 1
    return length


def get_column_values(rows: Sequence[Row], index: int) -> list[str]:
    """Return the cells of column `index` that are not missing."""
    cells = (format_cell(row[index]) for row in rows if index < len(row))
    return [cell for cell in cells if not is_placeholder(cell)]


def is_number_or_date(cell: object) -> bool:
    text = format_cell(cell)
    if (quantity := split_quantity(text)) and not quantity.unit:  # includes a bound, such as <5
        return True
    return any(not math.isnan(parse_date(text, o)) for o in ("dmy", "mdy"))


def has_numbers_or_dates(rows: Sequence[Row], index: int) -> bool:
    """Return True if column `index` starts with nothing but numbers or dates."""
    cells = get_column_values(rows[:_TYPE_CHECK_ROW_COUNT], index)
    return bool(cells) and all(map(is_number_or_date, cells))


def make_excerpt(row: Row) -> str:
    text = " ".join(get_nonblank_cells(row))
    return text if len(text) <= _MAX_EXCERPT_LENGTH else text[: _MAX_EXCERPT_LENGTH - 3] + "..."


def describe_skipped_rows(blank_count: int, header_count: int) -> list[Diagnostic]:
    counts = {"blank_rows": blank_count, "repeated_header": header_count}
    return [Diagnostic(code, values={"count": count}) for code, count in counts.items() if count]
