"""Writing of delimited text, with spreadsheet formulas escaped."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.blocks import map_ordered
from oddsmith.diagnostics import Diagnostic
from oddsmith.io.chunks import MAX_PENDING_TASKS
from oddsmith.schema import arrow_utils, number_parsing
from oddsmith.schema.arrow_utils import make_string_scalar

_FORMULA_START = r"^[\s\x{a0}\x{feff}]*[-+=@\x{ff0b}\x{ff0d}\x{ff1d}\x{ff20}]|^[\t\r]"


def write_delimited(
    write: Callable[[Any], object], tables: Iterable[pa.Table], separator: str
) -> list[Diagnostic]:
    def generate_columns() -> Iterator[list[pa.Array]]:
        for index, table in enumerate(tables):
            if not index:
                yield [arrow_utils.from_strings([name]) for name in table.column_names]
            yield [column.combine_chunks() for column in table.columns]

    tasks = (partial(_format_lines, columns, separator) for columns in generate_columns())
    escaped_count = 0
    for lines, count in map_ordered(tasks, MAX_PENDING_TASKS):
        write(lines)
        escaped_count += count
    return (
        [Diagnostic("escaped_formulas", values={"count": escaped_count})] if escaped_count else []
    )


def _format_lines(columns: list[pa.Array], separator: str) -> tuple[Any, int]:
    """Return the bytes of the rows, and the number of formulas that were escaped."""
    fields, escaped_count = [], 0
    for column in columns:
        texts = arrow_utils.to_strings(column).fill_null(make_string_scalar(""))
        if not arrow_utils.is_numeric(column.type):
            texts, count = _escape_formulas(texts)
            texts = _quote_fields(texts, separator, quote_empty=len(columns) == 1)
            escaped_count += count
        fields.append(texts)
    fields[-1] = _join_strings(fields[-1], make_string_scalar("\n"))
    return arrow_utils.to_utf8(_join_strings(*fields, separator=separator))[1].data, escaped_count


def _join_strings(*texts: Any, separator: str = "") -> pa.Array:
    return pc.binary_join_element_wise(*texts, make_string_scalar(separator))


def _escape_formulas(texts: pa.Array) -> tuple[pa.Array, int]:
    offsets, data = arrow_utils.to_utf8(texts)
    first = data.take(offsets[:-1], mode="clip") if len(data) else data
    if not ((first < ord("0")) | (first == ord("=")) | (first == ord("@")) | (first > 127)).any():
        return texts, 0
    is_formula = arrow_utils.to_numpy(pc.match_substring_regex(texts, _FORMULA_START), bool).copy()
    candidates = arrow_utils.take_cells(texts, np.flatnonzero(is_formula))
    codes, shapes = arrow_utils.factorize_cells(number_parsing.to_shapes(candidates))
    # A signed number is not a formula, and neither is a sign alone.
    is_safe = [not shape.strip("+- ") or number_parsing.is_numeral(shape) for shape in shapes]
    is_formula[is_formula] = ~np.array(is_safe, bool)[codes]
    escaped = _join_strings(make_string_scalar("'"), texts)
    return pc.if_else(arrow_utils.from_numpy(is_formula), escaped, texts), int(is_formula.sum())


def _quote_fields(texts: pa.Array, separator: str, quote_empty: bool) -> pa.Array:
    # A spreadsheet may also split at semicolons and tabs, and find a formula after one.
    special = f'"\r\n\t;{separator}'
    data = arrow_utils.to_utf8(texts)[1].tobytes()
    if not quote_empty and not any(byte in data for byte in special.encode()):
        return texts
    quote = make_string_scalar('"')
    quoted = _join_strings(quote, pc.replace_substring(texts, '"', '""'), quote)
    needs_quotes = pc.match_substring_regex(texts, f"[{special}]" + "|^$" * quote_empty)
    return pc.if_else(needs_quotes, quoted, texts)
