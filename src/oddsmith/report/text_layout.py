"""Paragraphs and tables for a terminal, as lists of plain-text lines."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Literal

from rich.cells import cell_len

from oddsmith.formatting import escape_control_characters

LINE_WIDTH = 100


def wrap_text(text: str, prefix: str = "", hanging_indent: int = 0) -> list[str]:
    """Wrap `text` after `prefix`. Later lines align with the first, plus `hanging_indent`."""
    indent = " " * (len(prefix) + hanging_indent)
    return textwrap.wrap(
        text, LINE_WIDTH, initial_indent=prefix, subsequent_indent=indent, break_on_hyphens=False
    )


def format_table(
    rows: Sequence[Sequence[str]], justify: Literal["left", "right"] = "right"
) -> list[str]:
    """Align `rows` in columns, each after two spaces. `justify` applies to all but the first.

    Widths count terminal cells, so East Asian text aligns. No cell is wrapped or truncated.
    """
    lines = [""] * len(rows)
    for index, column in enumerate(zip_longest(*rows, fillvalue="")):
        cells = list(map(escape_control_characters, column))
        width = measure_width(cells)
        for row, cell in enumerate(cells):
            padding = " " * (width - cell_len(cell))
            lines[row] += "  " + (
                padding + cell if index and justify == "right" else cell + padding
            )
    return [line.rstrip() for line in lines]


def measure_width(lines: Iterable[str]) -> int:
    """Return the width of the longest line, in terminal cells."""
    return max(map(cell_len, lines))


def format_warnings(warnings: Sequence[object]) -> Iterator[str]:
    if warnings:
        yield "Warnings"
    for warning in warnings:
        yield from wrap_text(str(warning), "  ! ")


def join_sections(sections: Iterable[Iterable[str]]) -> str:
    """Join the non-empty sections with blank lines, and escape control characters."""
    paragraphs = ("\n".join(map(escape_control_characters, lines)) for lines in sections)
    return "\n\n".join(filter(None, paragraphs))
