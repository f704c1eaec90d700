"""Inference of a column's kind from its name and a sample of its cells, without the labels."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import groupby

import numpy as np

from oddsmith.diagnostics import Diagnostic
from oddsmith.schema import date_parsing, level_detection
from oddsmith.schema.column_names import split_name
from oddsmith.schema.normalization import (
    DASHES,
    NA_VALUES,
    format_cell,
    is_placeholder,
    normalize_level,
)
from oddsmith.schema.options import ColumnKind
from oddsmith.schema.sample import ColumnSample, is_nearly_all
from oddsmith.schema.unit_detection import (
    MAX_FEW_LEVELS,
    MAX_ORDINAL_LEVELS,
    MIN_ROWS_PER_CODE,
    has_mostly_numbers,
    has_quantities,
    infer_duration_unit,
)

_ID_WORDS = {"id", "uuid", "guid", "identifier", "ssn"}
_WEAK_ID_WORDS = {"key", "phone"}  # these count only if the values look like identifiers too
_ID_NAME = re.compile(  # matches a name without separators, since capitals may not show its words
    r"(row|record|case|serial|sample|account|customer|client|order|invoice|patient|ticket|policy"
    r"|passenger|user|member|employee|student|person|subject|loan|product|store|transaction)"
    r"(id|names?|number|num|no|nr)"
)
_PERSON_NAMES = {"patient", "subject", "participant", "respondent", "customer", "client"}
_ROW_NUMBER_NAME = re.compile(
    r"(s|s[lr]|ser|serial|seq|lfd|row|line|item|obs) ?(no|nr|num|number)"
    r"|s ?n|no|nr|serial|row|obs|index|idx|.{4,}id|"
)
_CODE_SUFFIXES = ("code", "zip", "zip5", "postal", "plz", "fips", "sku", "icd9", "diagnosis")
_PREPOSITIONS = {"of", "on", "per", "to", "in", "with", "since"}  # minutes_on_phone is a measure
_DATE_WORDS = {"date", "datum", "dob", "dt", "fecha"}
_NON_TEXT_WORDS = {"name", "address", "email", "url"}

_INTEGER = re.compile(r"\s*\d+([.,]0)?\s*")
_ALPHANUMERIC_CODE = re.compile(r"\s*([A-Za-z]{1,3}\d[\d.]*|\d+\.(\d+\.\d+|x))\s*")
_WORD = re.compile(r"[^\W\d_]{2,}")
_UNSPACED_SCRIPT = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]")  # Thai, Japanese and Chinese

_MIN_ROWS_PER_LEVEL = 1.5  # below this, a column of labels is an identifier
_MIN_ROWS_PER_ID_LEVEL = 10  # the same, for a column named like an identifier
_MIN_IDENTIFIER_VALUE = 10_000


@dataclass(frozen=True, slots=True)
class ColumnProfile:
    kind: ColumnKind
    note: Diagnostic | None = None  # the reason for the kind, where it is not obvious
    is_repeated: bool = False  # an identifier that rows share, and so a candidate for `group`


def infer_profile(name: str, sample: ColumnSample, date_format: str | None) -> ColumnProfile:
    words, total = split_name(name), sample.value_count
    if not total:
        if sample.level_counts.keys() - DASHES:
            return ColumnProfile("category")
        return ColumnProfile("empty", Diagnostic("empty_column"))
    if date_format:
        date_count = _count_dates(sample, [date_parsing.simplify_date_format(date_format)])
        if is_nearly_all(date_count, total):
            return ColumnProfile("date")
    numerals = sample.numeral_counts
    number_count = sum(numerals.values()) + sum(
        count
        for cls, count in sample.type_counts.items()
        if issubclass(cls, float | int | Decimal | np.floating) and cls is not bool
    )
    if not is_nearly_all(number_count, total):
        if is_nearly_all(_count_dates(sample, date_parsing.DATE_ORDERS), total):
            return ColumnProfile("date")
        is_id_name = _is_id_name(words) or " ".join(words) in _PERSON_NAMES
        if infer_duration_unit(sample) or (not is_id_name and has_quantities(sample)):
            return ColumnProfile("number")
        if not has_mostly_numbers(sample, number_count, len(sample.shape_counts) - len(numerals)):
            return _profile_words(words, sample)
    if _has_numeric_codes(name, sample):
        return ColumnProfile("category", Diagnostic("numeric_codes"))
    if all(map(_INTEGER.fullmatch, numerals)):
        return _profile_integers(words, sample, numerals, total - number_count)
    return ColumnProfile("number")


def _count_dates(sample: ColumnSample, orders: Sequence[str]) -> int:
    """Count the cells that are dates. Stops early if most are not."""
    date_count, failure_count = sum(isinstance(cell, date) for cell in sample.typed_values), 0
    texts = sample.text_counts
    if "%" in orders[0]:
        texts = texts + Counter(
            format_cell(c) for c in sample.typed_values if not isinstance(c, date)
        )
    for text, count in texts.items():
        if any(not math.isnan(date_parsing.parse_date_text(text, order)) for order in orders):
            date_count += count
        elif not is_placeholder(text):
            failure_count += 1
            if failure_count > 20 + date_count:
                break
    return date_count


def _has_numeric_codes(name: str, sample: ColumnSample) -> bool:
    """Return True for labels that parse as decimals: diagnoses, versions and lists of options."""
    if all(map(str.isdigit, sample.shape_counts)) or (
        MIN_ROWS_PER_CODE * len(sample.text_counts) > len(sample.texts)
    ):
        return False
    code_count = sum(n for s, n in sample.shape_counts.items() if _ALPHANUMERIC_CODE.fullmatch(s))
    return (
        code_count > max(1, 0.005 * sample.value_count)
        or (_is_code_name(split_name(name)) and any("." in shape for shape in sample.shape_counts))
        or _has_option_lists(sample)
        or (
            bool(level_detection.find_trailing_zero_variants(sample))
            and level_detection.has_version_numbers(name, sample)
        )
    )


def _has_option_lists(sample: ColumnSample) -> bool:
    """Tell the answers `1,3` and `2,3` of a multiple-choice question from decimal commas."""
    texts = [text.strip() for text in sample.text_counts if not is_placeholder(text)]
    if not all(re.fullmatch(r"[1-9][0-9]?(,[1-9][0-9]?)*", text) for text in texts):
        return False
    lists = [list(map(int, text.split(","))) for text in texts if "," in text]
    later_options = {option for options in lists for option in options[1:]}
    return (
        all(options == sorted(set(options)) for options in lists)
        and bool(later_options - {5, 25, 75})  # these would be halves and quarters
        and 2 * sum(str(option) in texts for option in later_options) >= len(later_options)
    )


def _profile_integers(
    words: list[str], sample: ColumnSample, numerals: dict[str, int], other_count: int
) -> ColumnProfile:
    values = sample.numbers
    if not len(values) or (values != np.floor(values)).any():
        return ColumnProfile("number")
    if _are_integer_dates(words, values):
        return ColumnProfile("date")
    distinct_count = 1 + np.count_nonzero(np.diff(np.sort(values)))
    if values.max() >= 2**53 and sum(map(str.isdigit, sample.level_counts)) > distinct_count:
        return _profile_labels(sample, _is_id_name(words), "long_codes")  # floats would merge them
    is_unique = distinct_count == len(values) > 2
    is_sequence = is_unique and np.ptp(values) < 2 * distinct_count / sample.fraction
    looks_like_ids = is_sequence or is_nearly_all(
        int((values >= _MIN_IDENTIFIER_VALUE).sum()), len(values)
    )
    if distinct_count > 2 and _is_id_name(words, allow_weak=looks_like_ids):
        return _profile_labels(sample, True, "named_like_identifier")
    if " ".join(words) in _PERSON_NAMES and distinct_count > MAX_FEW_LEVELS:
        return _profile_labels(sample, True, "named_like_identifier")
    if is_sequence and _ROW_NUMBER_NAME.fullmatch(" ".join(words)):
        return ColumnProfile("identifier", Diagnostic("row_number"))
    if is_unique and words in (["column", "1"], ["unnamed", "0"]):
        return ColumnProfile("identifier", Diagnostic("frame_index"))

    is_named_code = _is_code_name(words) and distinct_count > 2
    padded_count = sum(count for shape, count in numerals.items() if re.match(r"\s*0\d", shape))
    if is_named_code or padded_count > 0.02 * len(values):
        reason = "named_like_code" if is_named_code else "leading_zeros"
        profile = _profile_labels(sample, False, reason)
        # A name or a spelling alone is no reason to drop numbers.
        if profile.kind == "category" or looks_like_ids:
            return profile
    if distinct_count <= MAX_ORDINAL_LEVELS and other_count > max(1, 0.02 * len(values)):
        return ColumnProfile("category")  # 0, 1, 2 and "3+"
    return ColumnProfile("number")


def _are_integer_dates(words: list[str], values: np.ndarray) -> bool:
    """Detect 20240131, and spreadsheet serial numbers in a column named as a date."""
    is_date_name = _DATE_WORDS & set(words) and words[-2:] != ["to", "date"]  # "paid to date"
    return bool(is_date_name or 19_000_000 < values.min() <= values.max() < 21_000_000) and not any(
        math.isnan(date_parsing.parse_date(value, "ymd")) for value in values[:200]
    )


def _is_id_name(words: list[str], allow_weak: bool = True) -> bool:
    id_words = _ID_WORDS | _WEAK_ID_WORDS if allow_weak else _ID_WORDS
    has_id_suffix = bool(id_words & set(words[-1:])) and _PREPOSITIONS.isdisjoint(words[1:][-2:])
    return words[:1] == ["id"] or has_id_suffix or bool(_ID_NAME.fullmatch("".join(words)))


def _is_code_name(words: list[str]) -> bool:
    return "".join(words).endswith(_CODE_SUFFIXES) and _PREPOSITIONS.isdisjoint(words)


def _profile_labels(sample: ColumnSample, is_id_name: bool, reason: str = "") -> ColumnProfile:
    """Classify unordered labels: a category if enough rows share each, else an identifier."""
    row_count, level_count = sample.level_counts.total(), len(sample.level_counts)
    identifier = Diagnostic("identifier")
    if level_count == row_count and (row_count >= MAX_FEW_LEVELS or (is_id_name and row_count > 2)):
        return ColumnProfile("identifier", identifier)
    if level_count > MAX_FEW_LEVELS:
        rows_per_level = _estimate_rows_per_level(sample)
        if rows_per_level < (_MIN_ROWS_PER_ID_LEVEL if is_id_name else _MIN_ROWS_PER_LEVEL):
            return ColumnProfile("identifier", identifier, is_id_name and rows_per_level > 1.05)
    note = Diagnostic(reason) if reason else None
    return ColumnProfile("category", note, is_id_name and level_count > MAX_FEW_LEVELS)


def _estimate_rows_per_level(sample: ColumnSample) -> float:
    """Estimate the mean rows per level in the whole table, with Chao's richness estimator."""
    row_count, level_count = sample.level_counts.total(), len(sample.level_counts)
    if sample.fraction == 1:
        return row_count / level_count
    # A run of equal values is one observation, since the table may be sorted by this column.
    runs = Counter(k for k, _ in groupby(map(normalize_level, sample.values)) if k not in NA_VALUES)
    frequencies = Counter(runs.values())
    unseen_count = frequencies[1] * (frequencies[1] - 1) / (2 * frequencies[2] + 2)
    total_level_count = min(level_count / sample.fraction, level_count + unseen_count)
    return row_count / total_level_count / sample.fraction


def _profile_words(words: list[str], sample: ColumnSample) -> ColumnProfile:
    is_id_name = _is_id_name(words)
    if not is_id_name and _NON_TEXT_WORDS.isdisjoint(words[-1:]) and _is_free_text(words, sample):
        return ColumnProfile("text")
    return _profile_labels(sample, is_id_name)


def _is_free_text(words: list[str], sample: ColumnSample) -> bool:
    """Return True if words predict new rows better than whole values would.

    The longer the values are, the more often they may repeat.
    """
    level_count = len(sample.level_counts)
    if level_count < 10:
        return False
    keys = list(sample.level_counts)[:300]
    tokens = [token for key in keys for token in key.split()[:20] if _WORD.search(token)]
    unspaced_count = sum(len(_UNSPACED_SCRIPT.findall(key)) for key in keys) / 2
    mean_length = (len(tokens) + unspaced_count) / len(keys)
    rows_per_level = sample.level_counts.total() / level_count
    if mean_length >= 3 and (rows_per_level < 2 or level_count > 1000):
        return True
    if level_count < 50 or " ".join(words) in _PERSON_NAMES - {"subject"}:
        return False
    shares_words = 2 * len(set(tokens)) < len(tokens)
    return mean_length >= 6 or (mean_length >= 1.8 and rows_per_level < 5 and shares_words)
