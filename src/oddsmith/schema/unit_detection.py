"""Detection of columns whose numbers have a unit, or are times or durations."""

import math
import re
from collections import Counter
from datetime import time, timedelta

from oddsmith.schema.number_parsing import parse_number
from oddsmith.schema.options import DurationUnit
from oddsmith.schema.quantity_parsing import (
    Quantity,
    normalize_unit,
    parse_duration,
    split_quantity,
)
from oddsmith.schema.sample import MIN_MAJORITY, ColumnSample, is_nearly_all

MAX_FEW_LEVELS = 20  # up to this many distinct values can be learned well as levels
MAX_ORDINAL_LEVELS = 10
MIN_ROWS_PER_CODE = 5  # numbers that repeat less often are not a vocabulary of codes

_MAX_WORDS_AMONG_NUMBERS = 3  # such as "refused"
_MAX_MIXED_UNITS = 5  # more suffixes than this are words, as in street addresses


def infer_unit(sample: ColumnSample) -> str | None:
    """Return the most frequent unit, if over 10% of the values have a suffix or most a prefix."""
    quantities = _count_quantities(sample)
    units = _count_units(quantities)
    has_suffixes = any(each.unit and not each.prefix for each in quantities)
    min_fraction = 1 - MIN_MAJORITY if has_suffixes else 0.5  # "about 3" has no unit
    return units.most_common(1)[0][0] if units.total() > min_fraction * sample.value_count else None


def infer_duration_unit(sample: ColumnSample) -> DurationUnit | None:
    """Return the unit in which to express a column of times or durations, or else None."""
    if any(issubclass(cls, timedelta) for cls in sample.type_counts):
        return "days"
    shapes = sample.formatted_shapes
    if time not in sample.type_counts and all(
        math.isnan(parse_duration(s, "days")) for s in shapes
    ):
        return None
    texts = [text for text in sample.text_counts if not math.isnan(parse_duration(text, "hours"))]
    count = sample.type_counts[time] + sum(sample.text_counts[text] for text in texts)
    if not count or not is_nearly_all(count, sample.value_count):
        return None
    if all(re.fullmatch(r"[\d.\s]+[^\d:]+", text) for text in texts):  # one component each
        units = set(map(normalize_unit, _count_units(_count_quantities(sample))))
        # One unit needs no conversion, and beside days or weeks "m" may stand for months.
        if units <= {"am", "pm"}:
            return "hours"
        if len(units) == 1 or ("m" in units and units & {"d", "w"}):
            return None
    if any("day" in text for text in texts):  # as pandas writes a timedelta
        return "days"
    leading_fields = [int(text.split(":")[0]) for text in texts if re.fullmatch(r"\d+:\d\d", text)]
    has_seconds = any(text.count(":") == 2 for text in texts)
    return "minutes" if has_seconds and max(leading_fields, default=0) > 24 else "hours"


def has_quantities(sample: ColumnSample) -> bool:
    """Return True if the values are measurements with units or bounds, and not labels.

    Measurements in several units count too, so that the parser rejects them by name.
    """
    quantities = _count_quantities(sample)
    if not quantities:
        return False
    units = set(map(normalize_unit, _count_units(quantities)))
    word_count = sum(not split_quantity(shape) for shape in sample.shape_counts)
    if len(units) > _MAX_MIXED_UNITS or not has_mostly_numbers(
        sample, quantities.total() + sample.type_counts.total(), word_count
    ):
        return False
    level_count = len(sample.level_counts)
    are_integers = all(each.numeral.strip().isdigit() for each in quantities)
    if not units:  # only bounds, which a few ordinal levels such as 1, 2 and 3+ also have
        return level_count > MAX_ORDINAL_LEVELS
    if any(each.prefix for each in quantities):
        return len(units) == 1 and level_count > MAX_FEW_LEVELS and _are_amounts(quantities, sample)
    if level_count <= MAX_FEW_LEVELS:  # "36 months", but not "4G" or ">50K"
        is_uniform = len(units) == 1 and all(each.unit and not each.is_bound for each in quantities)
        return is_uniform and (not are_integers or len(min(units)) > 1)
    # Integers with several suffixes may be labels: seat 12A, or 12 Main St.
    are_labels = all(len(unit) == 1 for unit in units) or not all(map(str.isalpha, units))
    return len(units) == 1 or not (are_integers and are_labels)


def has_mostly_numbers(sample: ColumnSample, number_count: int, word_count: int) -> bool:
    """Return True if nearly all values are numbers, or most are and the rest are a few words."""
    return is_nearly_all(number_count, sample.value_count) or (
        2 * number_count > sample.value_count
        and word_count <= _MAX_WORDS_AMONG_NUMBERS
        and len(sample.level_counts) > MAX_FEW_LEVELS
    )


def _are_amounts(quantities: Counter[Quantity], sample: ColumnSample) -> bool:
    """Tell prefixed amounts such as `Rs 450` from labels: `E11.9`, `INV42` and `Store 12`."""
    prefix = max(each.prefix for each in quantities)
    if not all(each.numeral.strip().isdigit() for each in quantities):
        return len(prefix) > 1 or quantities.total() < MIN_ROWS_PER_CODE * len(quantities)
    widths = Counter(len(each.numeral.strip()) for each in quantities)
    values = {parse_number(each.numeral, ".") for each in quantities}
    is_dense = max(values) - min(values) < 2 * len(values) / sample.fraction
    return not (prefix.isalpha() or is_dense or is_nearly_all(max(widths.values()), widths.total()))


def _count_quantities(sample: ColumnSample) -> Counter[Quantity]:
    quantities: Counter[Quantity] = Counter()
    if sample.formatted_shapes:
        for text, count in sample.text_counts.items():
            if quantity := split_quantity(text):
                quantities[quantity] += count
    return quantities


def _count_units(quantities: Counter[Quantity]) -> Counter[str]:
    units: Counter[str] = Counter()
    for quantity, count in quantities.items():
        if quantity.unit:
            units[quantity.unit] += count
    return units
