"""Detection of a table's header, below any titles and above any subheader rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from statistics import median_high

from oddsmith.diagnostics import Diagnostic
from oddsmith.errors import InputError, Parameter, format_list
from oddsmith.io.row_heuristics import (
    Row,
    get_column_values,
    get_nonblank_cells,
    get_trimmed_length,
    has_numbers_or_dates,
    is_number_or_date,
    make_excerpt,
)
from oddsmith.schema.column_names import (
    NameResolver,
    make_unique_names,
    normalize_name,
    validate_column_count,
)
from oddsmith.schema.normalization import format_cell, is_placeholder

HEAD_ROW_COUNT = 100  # the header must lie within this many rows

_MAX_SUBHEADER_ROWS = 3
_MAX_UNIT_LENGTH = 20
_MAX_SEARCHED_CELLS = 100_000
_NO_HEADER_ADVICE = (
    t" If its first row is data, pass {Parameter('no_header', True)}: "
    t"the columns are then 1, 2, 3 and so on."
)


@dataclass(slots=True)
class Header:
    cells: list[str]  # as written, one for each column; blank where a column has no name
    names: list[str]
    body_start: int  # the index of the first data row
    notes: list[Diagnostic]


def find_header(
    rows: Sequence[Row], required_columns: Sequence[str], no_header: bool, source: str
) -> Header:
    """Find the header among a file's first rows: the first row that has `required_columns`."""
    if not any(map(get_trimmed_length, rows)):
        raise InputError(f"{source} is empty.")
    validate_column_count(max(map(get_trimmed_length, rows)), source)
    index, _ = locate_header_row(rows, () if no_header else required_columns)
    body = [row for row in rows[index + 1 :] if get_trimmed_length(row)]
    width = max(len(rows[index]), median_high(map(len, body)) if body else 0)
    if no_header:
        # A first row that is mostly blank is still data.
        while index and len(rows[index - 1]) == len(rows[index]) and _has_data(rows[index - 1]):
            index -= 1
        header = Header([""] * width, [str(number + 1) for number in range(width)], index, [])
        NameResolver(header.names, source).require(required_columns)
    else:
        cells = list(map(format_cell, rows[index]))
        if _has_row_names(body, len(cells)):
            cells.insert(0, "")
        elif all(get_trimmed_length(row) <= len(cells) for row in body):
            cells += [""] * (width - len(cells))
        subheaders = _find_subheaders(rows[index + 1 :])
        labels = cells
        if subheaders:
            labels = _complete_names(cells, subheaders[0], required_columns)
        resolver = NameResolver(make_unique_names(labels), source)
        _validate_header(rows, index, body[len(subheaders) :], resolver, required_columns)
        names = make_unique_names(labels, required_columns, source)
        notes = [
            Diagnostic("subheader_row", values={"excerpt": make_excerpt(r)}) for r in subheaders
        ]
        header = Header(cells, names, index + 1 + len(subheaders), notes)
    if titles := [row for row in rows[:index] if get_trimmed_length(row)]:
        values = {"count": len(titles), "excerpt": make_excerpt(titles[0])}
        header.notes.insert(0, Diagnostic("title_rows", values=values))
    return header


def locate_header_row(rows: Sequence[Row], required_columns: Sequence[str]) -> tuple[int, int]:
    """Return the index of the likeliest header, and how many of `required_columns` it has."""
    widths = {index: width for index, row in enumerate(rows) if (width := get_trimmed_length(row))}
    if not widths:
        return 0, 0
    table_width = median_high(widths.values())
    # A title, or a row of export metadata, is narrower than the table.
    candidates = [index for index, width in widths.items() if 2 * width > table_width]
    keys = set(map(normalize_name, required_columns))

    def count_matches(index: int) -> int:
        cells = list(map(format_cell, rows[index]))
        if "" in cells and index + 1 in widths and _has_only_words(rows[index + 1]):
            cells = _complete_names(cells, rows[index + 1], required_columns)
        return len(keys.intersection(map(normalize_name, make_unique_names(cells))))

    def count_cells(index: int) -> int:
        return len(get_nonblank_cells(rows[index]))

    best_index = best_count = 0
    for index in candidates[: max(10, _MAX_SEARCHED_CELLS // table_width)] if keys else ():
        if (count := count_matches(index)) > best_count:
            best_index, best_count = index, count
        if best_count == len(keys):
            break
    if not best_count:
        mostly_filled = (i for i in candidates if 5 * count_cells(i) > 3 * table_width - 2)
        return next(mostly_filled, candidates[0]), 0
    # If the next row has the names too, prefer the row that names more columns.
    if best_index + 1 in candidates and count_matches(best_index + 1) == best_count:
        is_fuller = count_cells(best_index + 1) > count_cells(best_index)
        best_index += is_fuller and _has_only_words(rows[best_index + 1])
    return best_index, best_count


def _has_only_words(row: Row) -> bool:
    return not any(map(is_number_or_date, row))


def _has_data(row: Row) -> bool:
    return len(get_nonblank_cells(row)) > 1 or not _has_only_words(row)


def _has_row_names(body: Sequence[Row], header_width: int) -> bool:
    """Detect R's row names, which have no header cell and are all distinct."""
    return len(set(get_column_values(body, 0))) == len(body) > 2 and all(
        get_trimmed_length(row) == header_width + 1 for row in body
    )


def _complete_names(cells: list[str], subheader: Row, required_columns: Sequence[str]) -> list[str]:
    """Fill blank header cells from the row below, except those required as `column N`."""
    pairs = zip_longest(cells, map(format_cell, subheader[: len(cells)]), fillvalue="")
    return [
        upper if upper or f"column {number}" in required_columns else lower.strip("-=_")
        for number, (upper, lower) in enumerate(pairs, 1)
    ]


def _find_subheaders(rows: Sequence[Row]) -> list[Row]:
    """Return the first of `rows` that hold units, question texts or other metadata."""
    body = [row for row in rows if get_trimmed_length(row)]
    # Try the most rows first, since a subheader can only be told apart from data rows.
    for count in range(min(_MAX_SUBHEADER_ROWS, len(body) - 2), 0, -1):
        if all(
            get_trimmed_length(row) and _is_subheader(row, body[count:]) for row in rows[:count]
        ):
            return body[:count]
    return []


def _is_subheader(row: Row, body: Sequence[Row]) -> bool:
    """Return True for a row of words, none of which fits the column below it."""
    if not _has_only_words(row):
        return False
    if not "".join(get_nonblank_cells(row)).strip("-=_ "):  # a horizontal rule
        return True
    words = {i: text for i, text in enumerate(map(format_cell, row)) if not is_placeholder(text)}
    columns = {index: get_column_values(body, index) for index in words}
    if any(text in columns[index] for index, text in words.items()):
        return False
    numeric_count = sum(has_numbers_or_dates(body, index) for index in words)
    categorical_count = sum(
        0 < 4 * len(set(values)) <= len(values) and not has_numbers_or_dates(body, index)
        for index, values in columns.items()
    )
    if numeric_count == len(words) == 1:
        return len(row) > 2 and max(map(len, words.values())) <= _MAX_UNIT_LENGTH
    # A word among numbers is twice the evidence that a new level of a category is.
    return 2 * numeric_count + categorical_count >= 3


def _resembles_data(row: Row, below: Sequence[Row]) -> bool:
    """Return True if no word is above a numeric column, and some cell is like those below it."""
    cells = get_nonblank_cells(row)
    for first in (0, 1):  # pandas numbers the columns of a frame that has no names
        if len(cells) > 2 and cells == [str(first + n) for n in range(len(cells))]:
            return False
    below = [other for other in below if get_nonblank_cells(other) != cells]
    has_similar_cell = False
    for index, cell in enumerate(map(format_cell, row)):
        if is_placeholder(cell):
            continue
        is_numeric_column = has_numbers_or_dates(below, index)
        if is_numeric_column and not is_number_or_date(cell):
            return False
        has_similar_cell |= is_numeric_column or cell in get_column_values(below, index)
    return has_similar_cell


def _validate_header(
    rows: Sequence[Row],
    index: int,
    body: Sequence[Row],
    resolver: NameResolver,
    required_columns: Sequence[str],
) -> None:
    def could_be_data(name: str) -> bool:  # as with a target of "1" or "spam"
        cell = resolver.resolve(name)
        return is_number_or_date(name) or cell in get_column_values(body, resolver.indices[cell])

    if not all(map(resolver.match, required_columns)) or any(
        map(could_be_data, required_columns[:5])
    ):
        first, _ = locate_header_row(rows, ())
        if all(_resembles_data(rows[i], rows[i + 1 :]) for i in {first, index}):
            raise InputError(
                t"{resolver.source} has no column {format_list(required_columns)} and appears to "
                t"have no header: it starts {make_excerpt(rows[first])!r}.{_NO_HEADER_ADVICE}"
            )
    has_numbered_name = any(str(name).isdigit() for name in required_columns)
    resolver.require(required_columns, _NO_HEADER_ADVICE if has_numbered_name else "")
