"""Inference of each column's format, and so of its parser.

A table shows how it is spelled: its decimal mark and its order of day and month. What a value
means (its unit, scale, century and level) is inferred from the training table alone.
"""

from datetime import date

import numpy as np
from msgspec.structs import replace

from oddsmith.diagnostics import Diagnostic
from oddsmith.errors import InputError
from oddsmith.io.conventions import count_column_shapes, infer_date_order, infer_decimal
from oddsmith.io.raw_table import RawTable
from oddsmith.schema import arrow_utils, level_detection, two_digit_years, unit_detection
from oddsmith.schema.column_parser import ColumnParser, find_percent_signs
from oddsmith.schema.normalization import INFINITIES
from oddsmith.schema.number_parsing import is_numeral
from oddsmith.schema.options import DEFAULT_FORMAT, ColumnFormat, ColumnKind
from oddsmith.schema.quantity_parsing import split_quantity
from oddsmith.schema.sample import ColumnSample

type InferredParser = tuple[ColumnParser, list[Diagnostic]]

_MAX_FRACTION = 1.5  # a median up to this is of fractions rather than of percentages
_MIN_ROWS_FOR_SCALE = 10
_VERSION_1_BIRTH_PIVOT = 2028  # the year after version 1's release


def infer_parser(table: RawTable, requested_name: str, kind: ColumnKind) -> InferredParser:
    """Create the parser of the column that the user or the model calls `requested_name`."""
    name, training = table.resolve_name(requested_name), table.options.training_format
    trained = training.column_formats.get(requested_name, DEFAULT_FORMAT) if training else None
    parser = ColumnParser(name, kind, trained or DEFAULT_FORMAT, table.missing_keys.get(name, ()))
    notes = []
    if kind == "number":
        if not trained or trained.percent or table.has_strings(name):
            notes = _configure_number_parser(parser, table, trained)
    elif kind == "date":
        _configure_date_parser(parser, table, trained)
    elif kind == "raw":
        types = table.get_types(name)
        is_long = table.row_count > arrow_utils.MAX_LIST_LENGTH
        parser.has_mixed_types = len(types) > 1 or (None in types and is_long)
    elif kind != "text" and not trained:
        parser.format, notes = _infer_level_format(table, name)
    if kind == "label" and _has_numeric_levels(table.get_sample(name)):
        parser.missing_keys += tuple(INFINITIES)
    return parser, notes


def _has_numeric_levels(sample: ColumnSample) -> bool:
    return all(map(is_numeral, sample.level_counts.keys() - INFINITIES))


def _infer_level_format(table: RawTable, name: str) -> tuple[ColumnFormat, list[Diagnostic]]:
    sample = table.get_sample(name)
    if name in table.exact_columns:
        distinct = [
            v for cells in table.scan_column(name) for v in arrow_utils.factorize_cells(cells)[1]
        ]
        keys = level_detection.find_normalized_keys(ColumnSample(distinct, ()))
        return ColumnFormat(exact_levels=tuple(sorted(keys))), []
    keys, notes = level_detection.detect_exact_levels(name, sample)
    return ColumnFormat(
        boolean_tokens=sample.boolean_tokens,
        has_plus_level="+" in sample.level_counts,
        exact_levels=tuple(sorted(keys)),
    ), notes


def _configure_number_parser(
    parser: ColumnParser, table: RawTable, trained: ColumnFormat | None
) -> list[Diagnostic]:
    name, sample, notes = parser.name, table.get_sample(parser.name), []
    shape_counts = count_column_shapes(table, name)
    decimal = table.options.decimal or infer_decimal(table, name, shape_counts, parser.format)
    percent_flags = {"%" in shape for shape in shape_counts if split_quantity(shape)}
    parser.format = replace(parser.format, decimal=decimal)
    if trained is None:
        duration_unit = unit_detection.infer_duration_unit(sample)
        parser.format = replace(
            parser.format,
            boolean_tokens=sample.boolean_tokens,
            percent=True in percent_flags,
            unit=None if duration_unit else unit_detection.infer_unit(sample),
            duration_unit=duration_unit,
        )
        notes = _describe_number_format(parser, sample, shape_counts)
    elif not (trained.percent or True in percent_flags):
        return notes
    # Either form of a column that mixes them may be absent from the sample.
    is_mixed = True in percent_flags and (
        False in percent_flags or table.get_types(name) != {arrow_utils.STRING}
    )
    cells = arrow_utils.concatenate_cells([*table.scan_column(name)]) if is_mixed else sample.cells
    magnitudes, has_sign = np.abs(parser.parse_numbers(cells).values), find_percent_signs(cells)
    signed, plain = _compute_median(magnitudes[has_sign]), _compute_median(magnitudes[~has_sign])
    if trained is None:
        parser.format = replace(parser.format, median_magnitude=signed or plain)
    return notes + _set_percent_scale(parser, table, plain if parser.format.percent else signed)


def _describe_number_format(
    parser: ColumnParser, sample: ColumnSample, shape_counts: dict[str, int]
) -> list[Diagnostic]:
    name, notes = parser.name, []
    if unit := parser.format.duration_unit or parser.format.unit:
        notes.append(Diagnostic("number_unit", name, {"unit": unit}))
    if any((quantity := split_quantity(shape)) and quantity.is_bound for shape in shape_counts):
        notes.append(Diagnostic("censored_values", name))
    if variants := level_detection.find_trailing_zero_variants(sample):
        notes.append(level_detection.describe_merged_numbers(name, variants))
    return notes


def _compute_median(magnitudes: np.ndarray) -> float | None:
    """Return the upper median of the non-zero values, to three significant digits."""
    magnitudes = np.sort(magnitudes[magnitudes > 0])
    return float(f"{magnitudes[len(magnitudes) // 2]:.3g}") if len(magnitudes) else None


def _set_percent_scale(
    parser: ColumnParser, table: RawTable, other_median: float | None
) -> list[Diagnostic]:
    """Set the scale of the numbers that differ from the training column in their percent sign.

    45% equals the plain number 45, or 0.45 if the training column held fractions or the plain
    numbers are a workbook's. `other_median`, the median of those numbers, can only reject that.
    """
    has_signs, trained_median = parser.format.percent, parser.format.median_magnitude
    if not (trained_median and other_median):
        return []
    signed, plain = (trained_median, other_median) if has_signs else (other_median, trained_median)
    are_fractions = table.is_workbook if has_signs else plain <= _MAX_FRACTION
    has_enough_rows = table.row_count >= _MIN_ROWS_FOR_SCALE
    resemble_fractions = signed > 10 * plain and (plain <= _MAX_FRACTION or has_enough_rows)
    training = table.options.training_format
    if training and training.is_version_1 and (has_enough_rows or plain > _MAX_FRACTION):
        are_fractions = resemble_fractions
    if are_fractions != resemble_fractions:
        comparison = "unlike the training table" if training else "unlike its other numbers"
        raise InputError(
            f"In {table.name}, column {parser.name!r} has numbers near {other_median:g} "
            f"{'without' if has_signs else 'with'} a percent sign, {comparison}, so 0.5 could mean "
            f"0.5% or 50%. Write them all {'with' if has_signs else 'without'} one."
        )
    if not are_fractions:
        return []
    parser.percent_scale, parser.plain_scale = (1.0, 100.0) if has_signs else (0.01, 1.0)
    return [Diagnostic("percent_rescaled", parser.name)]


def _configure_date_parser(
    parser: ColumnParser, table: RawTable, trained: ColumnFormat | None
) -> None:
    order, separator = infer_date_order(table, parser.name, parser.format)
    parser.format = replace(parser.format, date_order=order, date_separator=separator)
    training = table.options.training_format
    if training and not training.is_version_1:
        return
    sample, pivot_year = table.get_sample(parser.name), parser.format.pivot_year
    if two_digit_years.is_birth_date_name(parser.name):
        # A birth date may be an expected one, so next year is included.
        pivot_year = _VERSION_1_BIRTH_PIVOT if trained else date.today().year + 1
    elif pivot_year is None:
        is_two_digit = two_digit_years.has_two_digit_years(sample.texts)
        if is_two_digit or not trained:
            days = parser.parse_dates(sample.cells).days
            pivot_year = two_digit_years.infer_pivot_year(days, is_two_digit)
    parser.format = replace(parser.format, pivot_year=pivot_year)
