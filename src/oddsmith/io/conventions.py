"""A column's decimal mark and its order of day and month, which every row must confirm.

The column's own cells decide. If they are ambiguous, the table's other columns decide, then the
training table, then convention. If none does, the error names the option that would.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial

import pyarrow as pa

from oddsmith.blocks import map_ordered
from oddsmith.errors import InputError
from oddsmith.io.chunks import MAX_PENDING_TASKS
from oddsmith.io.raw_table import RawTable
from oddsmith.schema import arrow_utils, date_parsing, format_detection, number_parsing
from oddsmith.schema.format_detection import FormatEvidence
from oddsmith.schema.options import ColumnFormat, ColumnKind
from oddsmith.schema.quantity_parsing import split_quantity
from oddsmith.schema.sample import ColumnSample

_MAX_AMBIGUOUS_PER_VOTE = 20


def count_column_shapes(table: RawTable, name: str) -> dict[str, int]:
    """Count the digit shapes of a column, or of its sample if the rest cannot contradict it."""
    shape_counts = table.get_sample(name).shape_counts
    if not table.is_fully_sampled and table.has_strings(name):
        evidence = format_detection.collect_decimal_evidence(shape_counts)
        has_percent = any("%" in shape for shape in shape_counts)
        chunks = map(arrow_utils.select_strings, table.scan_column(name))
        if any(format_detection.may_contradict(texts, evidence, has_percent) for texts in chunks):
            shape_counts = _count_in_column(table, name, number_parsing.count_shapes)
    _validate_currency(table, name, shape_counts)
    return shape_counts


def infer_decimal(
    table: RawTable, name: str, shape_counts: dict[str, int], trained: ColumnFormat
) -> str | None:
    """Return the decimal mark, or None if it makes no difference."""
    evidence = format_detection.collect_decimal_evidence(shape_counts)
    decimal = evidence.get_convention()
    if evidence.votes and not decimal:
        raise _make_error(table, name, "number", evidence.examples.values())
    if not evidence.ambiguous:
        return decimal
    conventional = format_detection.guess_conventional_decimal(evidence, table.separator)
    if decimal:
        if suspect := format_detection.find_suspect_thousands(evidence, decimal):
            raise _make_error(table, name, "number", [evidence.examples[decimal], suspect])
        # One mistyped 2,5 must not turn a column of 1.234 into thousands.
        is_supported = (
            _MAX_AMBIGUOUS_PER_VOTE * evidence.votes[decimal] > evidence.ambiguous.total()
        )
        if conventional in (None, decimal) or is_supported:
            return decimal
    else:
        training = table.options.training_format
        is_like_training = training and table.separator in (None, training.separator)
        # "1.234" in a Python string is not a German number, whatever the training file held.
        is_python_literal = not table.files and conventional == "."
        trained_decimal = trained.decimal if is_like_training and not is_python_literal else None
        if decimal := _get_peer_convention(table, "number") or trained_decimal or conventional:
            return decimal
    raise _make_error(table, name, "number", list(evidence.ambiguous)[:1])


def infer_date_order(
    table: RawTable, name: str, trained: ColumnFormat
) -> tuple[str | None, str | None]:
    """Return the order of day and month, or None if it makes no difference, and their separator."""
    sample = table.get_sample(name)
    separator = format_detection.find_date_separator(sample.texts)
    if table.options.date_format:
        return date_parsing.simplify_date_format(table.options.date_format), separator
    if table.is_fully_sampled or not table.has_strings(name):
        evidence = _collect_sample_evidence(sample, "date")
    else:
        date_counts = _count_in_column(table, name, format_detection.count_numeric_dates)
        evidence = format_detection.collect_date_evidence(date_counts)
    order = evidence.get_convention()
    if evidence.votes and not order:
        raise _make_error(table, name, "date", evidence.examples.values())
    if order is None and evidence.ambiguous:
        separator = format_detection.find_date_separator(evidence.ambiguous)
        trained_order = trained.date_order if trained.date_separator == separator else None
        conventional = "dmy" if separator == "." else None  # no locale writes month.day.year
        order = _get_peer_convention(table, "date") or trained_order or conventional
        if order is None:
            raise _make_error(table, name, "date", list(evidence.ambiguous)[:1])
    return order, separator


def _count_in_column(
    table: RawTable, name: str, count: Callable[[pa.Array], dict[str, int]]
) -> Counter[str]:
    tasks = (partial(count, arrow_utils.select_strings(c)) for c in table.scan_column(name))
    total: Counter[str] = Counter()
    for counts in map_ordered(tasks, MAX_PENDING_TASKS):
        total.update(counts)
    return total


def _validate_currency(table: RawTable, name: str, shapes: Iterable[str]) -> None:
    pattern = re.compile(number_parsing.CURRENCY_SYMBOL)
    symbols = sorted({m[0] for s in shapes if (m := pattern.search(s)) and split_quantity(s)})
    if len(symbols) > 1:
        raise InputError(
            f"In {table.name}, column {name!r} mixes the currencies {symbols[0]} and {symbols[1]}. "
            "Convert it to one."
        )


def _collect_sample_evidence(sample: ColumnSample, kind: ColumnKind) -> FormatEvidence:
    if kind == "number":
        return format_detection.collect_decimal_evidence(sample.shape_counts)
    if not format_detection.find_date_separator(sample.texts):
        return FormatEvidence()
    date_counts = format_detection.count_numeric_dates(arrow_utils.from_strings(sample.texts))
    return format_detection.collect_date_evidence(date_counts)


def _get_peer_convention(table: RawTable, kind: ColumnKind) -> str | None:
    """Return the convention of the table's columns of `kind`, if all that show one agree."""
    conventions = {
        _collect_sample_evidence(table.get_sample(name), kind).get_convention()
        for name in table.names
        if table.has_strings(name) and table.infer_profile(name).kind == kind
    } - {None}
    return conventions.pop() if len(conventions) == 1 else None


def _make_error(table: RawTable, name: str, kind: ColumnKind, cells: Iterable[str]) -> InputError:
    examples = [_find_example(table, name, c) if kind == "number" else c for c in cells]
    location = f"In {table.name}, column {name!r}"
    return format_detection.make_ambiguity_error(kind, location, examples)


def _find_example(table: RawTable, name: str, shape: str) -> str:
    """Return a cell that has `shape`, for a message."""
    for cells in table.scan_column(name):
        texts = arrow_utils.select_strings(cells)
        if shape in (shapes := number_parsing.to_shapes(texts).to_pylist()):
            return texts[shapes.index(shape)].as_py().strip()
    return shape.strip()
