"""Missing-value tokens, and the normalized keys by which levels are matched."""

import re
import unicodedata
from collections.abc import Container
from datetime import datetime
from functools import lru_cache

import numpy as np

NA_VALUES = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "<na>", "nat", "null", "(null)", "\\n", "?", "(blank)"}
    | {"#n/a", "#na", "#nv", "#value!", "#div/0!", "#ref!", "#name?", "#num!", "#null!"}
)
DASHES = frozenset({"-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", "."})
INFINITIES = frozenset({"inf", "+inf", "-inf", "infinity", "+infinity", "-infinity"})
# Missing in a column of numbers or dates. In a categorical column, some are valid levels.
PLACEHOLDERS = (
    NA_VALUES | DASHES | {"none", "nil", "missing", "unknown", "not available", "..", "..."}
)

# These apply only to a column that has no other values: F may also be the counterpart of M.
BOOLEAN_TOKENS = {
    token: value
    for pair in ("no yes", "0 1", "f t", "off on", "nein ja", "falsch wahr", "non oui", "faux vrai")
    for value, token in enumerate(pair.split())
} | {"sí": 1, "si": 1}

_SYNONYMS = {"y": "yes", "true": "yes", "n": "no", "false": "no"}
_DECIMAL = re.compile(r"(?:\+|(-))?(0|[1-9][0-9]*)(?:(?:\.|,(?![0-9]{3}$))(?=[0-9])([0-9]*?)0*)?")
_TO_ASCII_PUNCTUATION = str.maketrans(
    "\u2018\u2019\u201c\u201d\u2010\u2013\u2212", "''\"\"---", "\ufeff\u200b\u200e\u200f\u00ad"
)
_MAX_CACHED_LENGTH = 100


def normalize_text(text: str) -> str:
    """Normalize case, whitespace and Unicode form."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_TO_ASCII_PUNCTUATION)
    return " ".join(text.casefold().strip("\0").split())


def format_cell(value: object) -> str:
    """Format a value as trimmed text: empty if missing, and without `.0` if a whole number."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float | np.floating):
        # The shortest decimal of a float32, in the notation that a float64 would have.
        return "" if value != value else str(float(str(value))).removesuffix(".0")
    if isinstance(value, bytes):  # older Parquet writers store strings as binary
        return value.decode(errors="backslashreplace").strip()
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def normalize_level(value: object) -> str:
    """Return a level's key: `Yes`, ` y ` and `TRUE` share one, as do `1` and `1.0`."""
    label = format_cell(value)
    return _normalize_label(label) if len(label) < _MAX_CACHED_LENGTH else normalize_text(label)


def find_level_key(value: object, keys: Container[str]) -> str:
    """Return the key of a label that a user gave, among `keys` that may be matched exactly."""
    return label if (label := format_cell(value)) in keys else normalize_level(label)


def is_placeholder(value: object) -> bool:
    return normalize_level(value) in PLACEHOLDERS


@lru_cache(maxsize=65_536)
def _normalize_label(label: str) -> str:
    key = normalize_text(label)
    if number := _DECIMAL.fullmatch(key):
        sign, whole, fraction = number.groups("")
        return f"{sign}{whole}.{fraction}" if fraction else sign + whole
    return _SYNONYMS.get(key, key)
