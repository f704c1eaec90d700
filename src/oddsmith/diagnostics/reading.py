"""Messages about reading files and inferring column types."""

from functools import partial

from oddsmith.diagnostics.diagnostic import MESSAGES, register_message
from oddsmith.errors import Message, Parameter, format_list
from oddsmith.formatting import format_count


def _cite_file(file: str) -> str:
    """Return the prefix that names one of a table's several files."""
    return f"{file}: " if file else ""


@register_message
def describe_title_rows(count: int, excerpt: str, file: str = "") -> Message:
    return f"{_cite_file(file)}Skipped {format_count(count, 'line')} above the table: {excerpt!r}."


@register_message
def describe_subheader_row(excerpt: str, file: str = "") -> Message:
    return (
        f"{_cite_file(file)}Skipped a row of units or descriptions under the header: {excerpt!r}."
    )


@register_message
def describe_blank_rows(count: int, file: str = "") -> Message:
    return f"{_cite_file(file)}Skipped {format_count(count, 'blank row')}."


@register_message
def describe_repeated_header(count: int, file: str = "") -> Message:
    return f"{_cite_file(file)}Skipped {format_count(count, 'repeat')} of the header."


@register_message
def describe_subtotal_rows(count: int, file: str = "") -> Message:
    return f"{_cite_file(file)}Skipped {format_count(count, 'row')} of subtotals."


@register_message
def describe_total_row(excerpt: str, file: str = "") -> Message:
    return f"{_cite_file(file)}Skipped a row of totals at the end: {excerpt!r}."


@register_message
def describe_footnote_row(excerpt: str, file: str = "") -> Message:
    return f"{_cite_file(file)}Skipped a line below the table: {excerpt!r}."


@register_message
def describe_short_rows(count: int, source: str, line: int, file: str = "") -> Message:
    return (
        f"{format_count(count, 'row')} of {source} have too few cells, the first at line {line:,}. "
        "Their last cells are treated as missing."
    )


@register_message
def describe_quoted_rows(count: int, source: str, file: str = "") -> Message:
    return (
        f"{format_count(count, 'line')} inside quoted cells of {source} could be rows. They were "
        "read as text: if they are rows, remove the stray quotes."
    )


@register_message
def describe_assumed_encoding(source: str, file: str = "") -> Message:
    return (
        t"{source} is not valid UTF-8, and was read as Windows-1252. If its accented or non-Latin "
        t"letters come out wrong, specify {Parameter('encoding')}."
    )


@register_message
def describe_selected_sheet(sheet: str, file: str = "") -> Message:
    return t"{_cite_file(file)}Read the sheet {sheet!r}; {Parameter('sheet')} selects another."


@register_message
def describe_uncached_formulas(column: str, cell: str, file: str = "") -> Message:
    return (
        f"{_cite_file(file)}Column {column!r} has formulas with no saved value, the first in "
        f"{cell}, which read as blank. Open and save the workbook in a spreadsheet program to "
        "compute them."
    )


@register_message
def describe_unshared_columns(names: list[str]) -> Message:
    return f"Left out {format_list(names)}, which not every file has."


@register_message
def describe_number_unit(column: str, unit: str) -> Message:
    return f"Column {column!r} is read as numbers, in {unit!r}."


@register_message
def describe_censored_values(column: str) -> Message:
    return f"Column {column!r}: each bound, such as <5 or 10+, is read as its limit."


@register_message
def describe_percent_rescaled(column: str) -> Message:
    return f"Column {column!r}: 50% and 0.5 are treated as equal, to match the training table."


@register_message
def describe_merged_numbers(column: str, labels: list[str]) -> Message:
    return (
        t"Column {column!r}: {format_list(labels)} are read as one value. If they are different "
        t"levels, pass {Parameter('exact', column)}."
    )


@register_message
def describe_ambiguous_na(column: str) -> Message:
    return (
        t"Column {column!r}: 'NA' is treated as missing. If it is a two-letter code like the other "
        t"values, pass {Parameter('exact', column)}."
    )


@register_message
def describe_escaped_formulas(count: int) -> Message:
    return (
        f"Put an apostrophe before {format_count(count, 'cell')} that a spreadsheet would run as a "
        "formula. Parquet, JSON Lines and Excel output need no such change."
    )


# The reasons for a column's kind. Each is a phrase that follows the column's name.
_KIND_REASONS = {
    "empty_column": "no values",
    "identifier": "an identifier",
    "row_number": "a row number",
    "frame_index": "a data frame's index",
    "named_like_identifier": "named like an identifier",
    "named_like_code": "named like a code",
    "leading_zeros": "codes with leading zeros",
    "long_codes": "codes too long to be numbers",
    "numeric_codes": "codes that resemble numbers",
}
MESSAGES.update({code: partial(str, phrase) for code, phrase in _KIND_REASONS.items()})
