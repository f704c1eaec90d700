"""Evidence in a column's cells for its decimal mark, or for its order of day and month."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.errors import InputError, Parameter
from oddsmith.schema import arrow_utils, date_parsing
from oddsmith.schema.number_parsing import normalize_numeral
from oddsmith.schema.quantity_parsing import split_quantity

# Only a date that starts with a numeric day or month can be ambiguous.
_NUMERIC_DATE = re.compile(
    r"^\s*(?P<date>\d\d?(?P<separator>[-/. ])[ ]?\d\d?[-/. ]+\d{2,4})", re.ASCII
)
_MIN_GROUPED_COUNT = 20
_SIGNIFICANCE_LEVEL = 1e-3


@dataclass(slots=True)
class FormatEvidence:
    """Counts of the cells that admit only one convention, and of those that admit both."""

    votes: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)  # a cell for each convention
    ambiguous: Counter[str] = field(default_factory=Counter)
    integer_count: int = 0  # numbers that have the same value under both conventions
    has_both_marks: bool = False  # whether a number such as 1,234.5 confirms the thousands mark

    def add_votes(self, convention: str, cell: str, count: int) -> None:
        self.votes[convention] += count
        self.examples.setdefault(convention, cell)

    def get_convention(self) -> str | None:
        """Return the convention of all the cells that show one, allowing one typing error."""
        if not self.votes:
            return None
        (convention, count), total = self.votes.most_common(1)[0], self.votes.total()
        return convention if count == total or count == total - 1 > 1 else None


def collect_decimal_evidence(shape_counts: Mapping[str, int]) -> FormatEvidence:
    evidence = FormatEvidence()
    for shape, count in shape_counts.items():
        if (quantity := split_quantity(shape)) is None:
            continue
        with_point, with_comma = (normalize_numeral(quantity.numeral, mark) for mark in ".,")
        if with_point == with_comma:
            evidence.integer_count += count
        elif with_point and with_comma:
            evidence.ambiguous[shape] += count
        else:
            evidence.add_votes("." if with_point else ",", shape, count)
            evidence.has_both_marks |= "." in quantity.numeral and "," in quantity.numeral
    return evidence


def may_contradict(texts: pa.Array, evidence: FormatEvidence, has_percent: bool) -> bool:
    """Return False if no number in `texts` can contradict a sample's `evidence` and percent signs.

    This is several times faster than collecting their evidence.
    """
    offsets, data = arrow_utils.to_utf8(texts)
    content = data.tobytes()
    if not content.isascii():  # perhaps a second currency
        return True
    if has_percent and content and _is_digit(data.take(offsets[1:] - 1)).any():
        return True
    if not has_percent and b"%" in content:
        return True
    for mark in {".", ","} - {evidence.get_convention()}:
        if mark.encode() in content:
            if not evidence.has_both_marks:
                return True
            # As a thousands mark, it must be followed by three digits of the same cell.
            is_inner_digit = np.append(_is_digit(data), [False] * 3)
            is_inner_digit[offsets] = False
            marks = np.flatnonzero(data == ord(mark))
            if not all(is_inner_digit[marks + distance].all() for distance in (1, 2, 3)):
                return True
    return False


def _is_digit(data: np.ndarray) -> np.ndarray:
    return data - np.uint8(ord("0")) < 10


def find_suspect_thousands(evidence: FormatEvidence, decimal: str) -> str | None:
    """Return a shape such as `1,120` if it is implausible as thousands under `decimal`.

    Where other numbers have fractions, some of those in the thousands should have one too.
    """
    grouped = {shape: count for shape, count in evidence.ambiguous.items() if decimal not in shape}
    fraction_count = sum(count for shape, count in evidence.ambiguous.items() if decimal in shape)
    if decimal in evidence.examples[decimal]:
        fraction_count += evidence.votes[decimal]
    if evidence.has_both_marks or not grouped:
        return None
    integer_rate = (evidence.integer_count + 1) / (evidence.integer_count + fraction_count + 2)
    is_implausible = integer_rate ** sum(grouped.values()) < _SIGNIFICANCE_LEVEL
    return next(iter(grouped)) if is_implausible else None


def guess_conventional_decimal(evidence: FormatEvidence, separator: str | None) -> str | None:
    """Return the decimal mark that convention implies for cells such as 1,234 or 1.234."""
    ambiguous = evidence.ambiguous
    marks = {mark for shape in ambiguous for mark in ".," if re.search(rf"\d[{mark}]\d", shape)}
    if len(marks) > 1:
        return None
    if separator == "," or any(re.search("[$£]", shape) for shape in ambiguous):
        return "."
    # Decimals with trimmed zeros would not all have three digits, so these are thousands.
    if ambiguous.total() >= _MIN_GROUPED_COUNT and evidence.integer_count >= ambiguous.total() / 50:
        return "," if marks == {"."} else "."
    return "." if marks == {"."} and separator != ";" else None


def count_numeric_dates(texts: pa.Array) -> dict[str, int]:
    """Count the dates that start with a numeric day or month, without their times of day."""
    if ord(":") in arrow_utils.to_utf8(texts)[1]:
        return arrow_utils.count_strings(
            pc.extract_regex(texts, _NUMERIC_DATE.pattern).flatten()[0]
        )
    counts = arrow_utils.count_strings(texts)
    return {text: count for text, count in counts.items() if _NUMERIC_DATE.match(text)}


def collect_date_evidence(date_counts: Mapping[str, int]) -> FormatEvidence:
    evidence = FormatEvidence()
    for text, count in date_counts.items():
        days = {order: date_parsing.parse_date(text, order) for order in date_parsing.DATE_ORDERS}
        days = {order: day for order, day in days.items() if not math.isnan(day)}
        if len(days) > 1:  # a two-digit year comes first only if nothing else fits: 85/03/14
            days.pop("ymd", None)
        if len(days) == 1:
            evidence.add_votes(next(iter(days)), text, count)
        elif len(set(days.values())) > 1:
            evidence.ambiguous[text] += count
    return evidence


def find_date_separator(texts: Iterable[str]) -> str | None:
    """Return the separator of the first date that starts with a numeric day or month."""
    return next((match["separator"] for match in map(_NUMERIC_DATE.match, texts) if match), None)


def make_ambiguity_error(kind: str, location: str, examples: list[str]) -> InputError:
    """Describe two `examples` in different conventions, or one that fits both."""
    if len(examples) > 1:
        problem = f"mixes two formats of {kind}s, as in {examples[0]!r} and {examples[1]!r}"
    elif kind == "number":
        problem = f"has {examples[0]!r}, whose mark could separate decimals or thousands"
    else:
        problem = f"has {examples[0]!r}, in which either the day or the month could come first"
    if kind == "number":
        first, second = Parameter("decimal", "."), Parameter("decimal", ",")
    else:
        first, second = (
            Parameter("date_format", date_parsing.make_date_format(examples[0], order))
            for order in ("dmy", "mdy")
        )
    return InputError(t"{location} {problem}. Specify {first} or {second}")
