"""Detection of subtotals, totals and footnotes. An ambiguous row is treated as data."""

import math
import re
from collections.abc import Sequence

import numpy as np

from oddsmith.diagnostics import Diagnostic
from oddsmith.io.chunks import Chunk, drop_rows, read_all_columns
from oddsmith.io.row_heuristics import (
    Row,
    get_column_values,
    get_nonblank_cells,
    get_trimmed_length,
    has_numbers_or_dates,
    is_number_or_date,
    make_excerpt,
)
from oddsmith.schema import arrow_utils
from oddsmith.schema.column_parser import ColumnParser
from oddsmith.schema.normalization import format_cell, is_placeholder, normalize_text
from oddsmith.schema.number_parsing import DECIMAL_MARKS, is_numeral, parse_number
from oddsmith.schema.options import ColumnFormat
from oddsmith.schema.sample import is_nearly_all

_TAIL_ROW_COUNT = 50
_MAX_LABEL_LENGTH = 60
_MAX_SUMMED_COLUMNS = 10
_SUM_TOLERANCE = 1e-3  # relative; a total and its terms are rounded separately

_TOTAL_WORDS = "totals?|sum|summe|gesamt(summe)?|totale|totaal|totaux|suma|итого|合計|合计"
_TOTAL_LABEL = re.compile(rf"(grand |overall )?({_TOTAL_WORDS})(?P<suffix>\W.*)?")
_SUBTOTAL_WORD = re.compile(rf"\b((sub|zwischen)?({_TOTAL_WORDS})|ergebnis|小計|小计)\b", re.I)


def find_summary_rows(chunks: Sequence[Chunk]) -> tuple[np.ndarray, list[Diagnostic]]:
    """Return the indices of the rows that are not data, and notes that describe them."""
    tail = _read_tail(chunks)
    rows = _find_subtotals(chunks, tail)
    notes = [Diagnostic("subtotal_rows", values={"count": len(rows)})] if len(rows) else []
    footer_notes = _describe_footer(_read_tail(drop_rows(chunks, rows)) if len(rows) else tail)
    row_count = sum(chunk.row_count for chunk in chunks)
    last_rows = np.setdiff1d(
        np.arange(max(0, row_count - _TAIL_ROW_COUNT - len(rows)), row_count), rows
    )
    return np.append(rows, last_rows[::-1][: len(footer_notes)]), notes + footer_notes


def _read_tail(chunks: Sequence[Chunk]) -> list[Row]:
    rows: list[Row] = []
    for chunk in reversed(chunks):
        if (count := _TAIL_ROW_COUNT - len(rows)) <= 0:
            break
        columns = (arrow_utils.to_list(cells[-count:]) for cells in read_all_columns(chunk))
        rows[:0] = zip(*columns, strict=True)
    return rows


def _is_subtotal_label(cell: object) -> bool:
    return (
        isinstance(cell, str)
        and len(cell) < _MAX_LABEL_LENGTH
        and bool(_SUBTOTAL_WORD.search(cell))
    )


def _find_subtotals(chunks: Sequence[Chunk], tail: list[Row]) -> np.ndarray:
    """Find rows labeled as totals whose numbers are the sums of the rows above them.

    The last group's subtotal lies in the `tail`, so only a column labeled there is scanned.
    """
    words = {c for row in tail for c in row if isinstance(c, str) and c.strip("0123456789.,-")}
    labels = set(filter(_is_subtotal_label, words))
    labeled = [row for row in tail if labels and any(map(_is_subtotal_label, row))]
    label_columns = {i for row in labeled for i, cell in enumerate(row) if _is_subtotal_label(cell)}
    is_candidate = np.zeros(sum(chunk.row_count for chunk in chunks) if labeled else 0, bool)
    for index in label_columns:
        factorized = (
            arrow_utils.factorize_cells(chunk.read_columns([index])[0]) for chunk in chunks
        )
        is_candidate |= np.concatenate(
            [np.array(list(map(_is_subtotal_label, values)))[codes] for codes, values in factorized]
        )
    candidates = np.flatnonzero(is_candidate)
    if len(candidates) > 1:  # a single total is a footer
        numeric = {i for row in labeled for i, c in enumerate(row) if is_numeral(format_cell(c))}
        for index in sorted(numeric)[:_MAX_SUMMED_COLUMNS]:
            for decimal in DECIMAL_MARKS:
                parser = ColumnParser("", "number", ColumnFormat(decimal))
                columns = [parser.parse_numbers(c.read_columns([index])[0]) for c in chunks]
                values = np.nan_to_num(np.concatenate([column.values for column in columns]))
                if _are_subtotals(values, candidates):
                    return candidates
    return candidates[:0]


def _are_subtotals(values: np.ndarray, candidates: np.ndarray) -> bool:
    """Return True if each candidate is the sum of the data rows since an earlier candidate."""
    totals, terms = values[candidates], values.copy()
    terms[candidates] = 0
    running_sums = np.cumsum(terms)[candidates]
    # Any earlier candidate may start the group, since subtotals can be nested.
    starts, expected_starts = np.sort(np.append(running_sums, 0)), running_sums - totals
    tolerances = _SUM_TOLERANCE * np.abs(totals) + 1e-9
    lower = np.searchsorted(starts, expected_starts - tolerances)
    is_sum = np.searchsorted(starts, expected_starts + tolerances) > lower
    # A data row can equal a sum by chance, but then it is no larger than other data rows.
    is_large = np.abs(totals).mean() > 1.5 * np.abs(terms).sum() / max(np.count_nonzero(terms), 1)
    return bool(is_large and is_nearly_all(int(is_sum.sum()), len(candidates)))


def _describe_footer(tail: Sequence[Row]) -> list[Diagnostic]:
    """Return a note for each total or footnote at the end of `tail`, from the bottom up."""
    notes = []
    for index in range(len(tail) - 1, 0, -1):
        row, above = tail[index], tail[:index]
        if _is_total(row, above, is_whole_table=len(tail) < _TAIL_ROW_COUNT):
            code = "total_row"
        elif _is_footnote(row, above):
            code = "footnote_row"
        else:
            break
        notes.append(Diagnostic(code, values={"excerpt": make_excerpt(row)}))
    return notes


def _is_total(row: Row, above: Sequence[Row], is_whole_table: bool) -> bool:
    """Return True for a row of sums whose only word, if it has one, is a label such as Total."""
    cells = {i: text for i, text in enumerate(map(format_cell, row)) if not is_placeholder(text)}
    word_columns = [index for index, text in cells.items() if not is_number_or_date(text)]
    if len(row) < 2 or len(word_columns) > 1:
        return False
    sum_count = sum(
        _is_sum(text, get_column_values(above, i), is_whole_table) for i, text in cells.items()
    )
    is_sparse = len(get_nonblank_cells(row)) < min(len(get_nonblank_cells(r)) for r in above)
    if not word_columns:
        return is_sparse and 0 not in cells and sum_count == len(cells) >= 2
    (index,) = word_columns
    label = _TOTAL_LABEL.fullmatch(normalize_text(cells[index]))
    if not label or label[0] in map(normalize_text, get_column_values(above, index)):
        return False
    # A company may be named Total. Its row is then complete, and its numbers are not sums.
    return (
        bool(sum_count)
        or has_numbers_or_dates(above, index)
        or (is_sparse and label["suffix"] in (None, ":"))
    )


def _is_sum(cell: str, terms: list[str], is_whole_table: bool) -> bool:
    """Return True if `cell` is the sum of `terms`, or exceeds it if they are only the last ones."""
    for decimal in DECIMAL_MARKS if len(terms) > 1 else ():
        value = parse_number(cell, decimal)
        total = sum(parse_number(term, decimal) for term in terms)
        if total > 0 and (
            math.isclose(value, total, rel_tol=_SUM_TOLERANCE) if is_whole_table else value > total
        ):
            return True
    return False


def _is_footnote(row: Row, above: Sequence[Row]) -> bool:
    """Return True if the row has only a first cell, which is unlike the rest of its column."""
    if get_trimmed_length(row) != 1 or len(row) < 2:
        return False
    text = format_cell(row[0])
    values = get_column_values([other for other in above if get_trimmed_length(other) > 1], 0)
    if not values or is_number_or_date(text) or text in values:
        return False
    if not any(map(str.isalnum, text)):
        return not is_placeholder(text)
    word_count, max_word_count = len(text.split()), max(len(value.split()) for value in values)
    return max_word_count <= 3 and (
        ": " in text
        or has_numbers_or_dates(above, 0)
        or word_count > max_word_count + (0 if row[1] is None else 2)
    )
