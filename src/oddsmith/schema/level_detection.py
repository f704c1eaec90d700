"""Detection of distinct levels that normalization would merge, or would take for missing."""

import re
from collections import Counter

from oddsmith.diagnostics import Diagnostic
from oddsmith.schema.column_names import split_name
from oddsmith.schema.normalization import BOOLEAN_TOKENS, DASHES, NA_VALUES
from oddsmith.schema.sample import ColumnSample

_MIN_VARIANT_FRACTION = 0.1  # of a level's rows; a rarer raw label is a typing error
_MAX_CODE_LENGTH = 3
_MAX_VERSION_COUNT = 200
_VERSION_WORDS = {"version", "ver", "release", "build", "firmware", "revision"}
_VERSION = re.compile(r"\d+\.(\d+\.\w+|x|\*)")
_REGION_CODES = {"EU", "OC", "EMEA", "APAC", "LATAM"}  # beside these, NA is North America
_IRREGULAR_CASE = re.compile("[a-z][A-Z]")  # neither upper, lower nor title case


def detect_exact_levels(name: str, sample: ColumnSample) -> tuple[list[str], list[Diagnostic]]:
    """Return the level keys to match exactly, and notes on those that the sample cannot settle."""
    if not sample.texts:
        return [], []
    keys, notes = _find_case_sensitive_keys(sample), []
    if variants := find_trailing_zero_variants(sample):
        if has_version_numbers(name, sample):
            keys += variants
        else:
            notes.append(describe_merged_numbers(name, variants))
    if "NA" in sample.text_counts and len(sample.label_counts["na"]) == 1:
        others = {label for key in sample.level_counts for label in sample.label_counts[key]}
        are_codes = len(others) > 1 and all(re.fullmatch("[A-Z]{2}", label) for label in others)
        # A column that marks missing values in another way does not also use NA for them.
        has_other_marker = len(sample.label_counts.keys() & NA_VALUES) > 1
        if others & _REGION_CODES or (are_codes and has_other_marker):
            keys.append("na")
        elif are_codes:
            notes.append(Diagnostic("ambiguous_na", name))
    return keys, notes


def find_normalized_keys(sample: ColumnSample) -> list[str]:
    """Return every key under which raw labels would be merged or be missing, except the blank."""
    return [
        key
        for key, labels in sample.label_counts.items()
        if key and (len(labels) > 1 or key in NA_VALUES or key in DASHES)
    ]


def find_trailing_zero_variants(sample: ColumnSample) -> dict[str, list[str]]:
    """Return the keys, such as 1.1, that are frequent both as `1.1` and as `1.10`."""
    has_points = any("." in shape for shape in sample.numeral_counts)
    if not has_points or len(sample.text_counts) > _MAX_VERSION_COUNT:
        return {}
    variants = {
        key: [label for label in _get_frequent_labels(labels) if re.fullmatch(r"\d+\.\d+", label)]
        for key, labels in sample.label_counts.items()
        if "." in key
    }
    return {key: labels for key, labels in variants.items() if len(labels) > 1}


def has_version_numbers(name: str, sample: ColumnSample) -> bool:
    return bool(_VERSION_WORDS & set(split_name(name))) or any(
        map(_VERSION.fullmatch, sample.level_counts)
    )


def describe_merged_numbers(name: str, variants: dict[str, list[str]]) -> Diagnostic:
    return Diagnostic("merged_numbers", name, {"labels": next(iter(variants.values()))})


def _find_case_sensitive_keys(sample: ColumnSample) -> list[str]:
    """Find the codes whose case is significant, such as the genotypes AA, Aa and aa.

    Careless capitalization affects every level, so a code must be the only one that varies,
    unless it mixes digits and cases as generated identifiers do.
    """
    if len(set(map(str.casefold, sample.text_counts))) == len(sample.text_counts):
        return []
    variants = {key: _get_frequent_labels(sample.label_counts[key]) for key in sample.level_counts}
    varying = [key for key, labels in variants.items() if len(labels) > 1]
    irregular = [key for key in varying if any(map(_IRREGULAR_CASE.search, variants[key]))]
    if len(varying) == 1:
        (key,) = varying
        is_code = len(key) <= _MAX_CODE_LENGTH and key.isalpha() and key not in BOOLEAN_TOKENS
        if is_code and (len(variants) == 1 or len(variants[key]) > 2 or irregular):
            return varying
    return [key for key in irregular if key.isalnum() and not key.isalpha()]


def _get_frequent_labels(labels: Counter[str]) -> list[str]:
    min_count = max(1, _MIN_VARIANT_FRACTION * labels.total())
    return sorted(label for label, count in labels.items() if count > min_count)
