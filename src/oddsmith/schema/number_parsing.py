"""Parsing of formatted numbers.

`normalize_numeral` defines the grammar. It distinguishes no digits except a leading zero, so a
column is parsed with one call for each *shape*: `$1,111.11` stands for `$4,820.75` too.
"""

import math
import re
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from numbers import Real

import numpy as np
import pyarrow as pa

from oddsmith.schema import arrow_utils
from oddsmith.schema.normalization import normalize_text

DECIMAL_MARKS = (".", ",")
CURRENCY_SYMBOL = "[$¢£¤¥\u20a0-\u20c0]"
CAST_PROBE_LENGTH = 256  # a failing Arrow cast is slow, so this many cells are tried first

_CURRENCY = (
    rf"(?:(?:us|[acr]|au|ca|nz|hk|mx)\$|{CURRENCY_SYMBOL}"
    r"|(?<![a-z])(?:usd|eur|gbp|chf|jpy|cny|inr|cad|aud|sek|nok|dkk|pln|czk|brl|mxn|kr\.?|zł|kč))"
)


def _compile_grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    # An alphabetic currency needs a space after it, since EUR1 may be a code.
    currency_prefix = rf"{_CURRENCY}(?:(?<![a-z]) ?| )"
    grouped = (
        rf"[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+"
        rf"|[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"  # lakhs and crores
    )
    return re.compile(
        rf"(?:{currency_prefix})?(?P<sign>[-+(]?)(?:{currency_prefix})?(?=[{decimal}]?\d)"
        rf"(?P<whole>{grouped}|\d*)(?:[{decimal}](?P<fraction>\d*))?(?P<exponent>e[-+]?\d+)?"
        rf"(?P<inner_sign>[-)]?)(?: ?(?:%|{_CURRENCY}))?(?P<outer_sign>[-)]?)",
        re.ASCII,
    )


_GRAMMARS = {".": _compile_grammar(".", ","), ",": _compile_grammar(",", ".")}
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}
_DELETE_GROUPING = str.maketrans("", "", ",. '")
_DIGITS_TO_ONES = bytes.maketrans(b"23456789", b"1" * 8)
_SWAP_MARKS = bytes.maketrans(b",.", b".,")
_MAX_NUMERAL_LENGTH = 400  # enough for 1e308 in positional notation


def normalize_numeral(text: str, decimal: str) -> str | None:
    """Rewrite a number as `float` accepts it: `(1.234,50 €)` gives `-1234.50`. Else None."""
    return _normalize_numeral(text, decimal) if len(text) < _MAX_NUMERAL_LENGTH else None


@lru_cache(maxsize=8192)
def _normalize_numeral(text: str, decimal: str) -> str | None:
    match = _GRAMMARS[decimal].fullmatch(normalize_text(text))
    if not match:
        return None
    sign, whole, fraction, exponent, inner_sign, outer_sign = match.groups()
    sign = _SIGNS.get(sign + inner_sign + outer_sign)
    if sign is None:
        return None
    fraction = "" if fraction is None else "." + fraction
    return sign + whole.translate(_DELETE_GROUPING) + fraction + (exponent or "")


def is_numeral(text: str) -> bool:
    """Return True if `text` is a number under either decimal mark."""
    return any(normalize_numeral(text, decimal) for decimal in DECIMAL_MARKS)


def parse_number(cell: object, decimal: str) -> float:
    """Convert a cell of any type to a finite number, or to NaN."""
    if isinstance(cell, str):
        cell = float(normalize_numeral(cell, decimal) or "nan")
    elif not isinstance(cell, float | int | Real | Decimal):
        return math.nan
    try:
        return float(cell) if math.isfinite(cell) else math.nan
    except OverflowError:
        return math.nan


def to_shapes(texts: pa.Array) -> pa.Array:
    """Replace each digit with 1, except a zero that starts a run of digits."""
    offsets, data = arrow_utils.to_utf8(texts)
    shapes = np.frombuffer(bytearray(data).translate(_DIGITS_TO_ONES), np.uint8)
    follows_digit = np.zeros(len(shapes) + 1, bool)
    np.equal(shapes | 1, ord("1"), out=follows_digit[1:])
    follows_digit[offsets] = False
    shapes |= follows_digit[:-1] & (shapes == ord("0"))
    return arrow_utils.from_utf8(offsets, shapes, arrow_utils.get_valid_mask(texts))


def count_shapes(texts: pa.Array) -> dict[str, int]:
    return arrow_utils.count_strings(to_shapes(texts))


def parse_by_shape(
    texts: pa.Array, decimal: str, normalize: Callable[[str], str | None]
) -> np.ndarray:
    """Parse the strings whose `normalize`d numeral is just their digits and decimal mark.

    The result is NaN for all other strings, which the caller parses one at a time.
    """
    codes, shapes = arrow_utils.factorize_cells(to_shapes(texts))
    ignored_bytes = bytes(set(range(256)) - set(b"0123456789" + decimal.encode()))
    to_point = bytes.maketrans(decimal.encode(), b".")
    lengths, signs = np.zeros(len(shapes), np.int32), np.full(len(shapes), np.nan)
    for code, shape in enumerate(shapes):
        digits = (shape or "").encode().translate(to_point, ignored_bytes).decode()
        lengths[code] = len(digits)
        numeral = normalize(shape or "")
        if numeral in (digits, "-" + digits):
            signs[code] = 1 if numeral == digits else -1
    _, data = arrow_utils.to_utf8(texts.drop_null())
    row_signs = signs.take(codes)
    magnitudes = arrow_utils.from_utf8(
        np.cumulative_sum(lengths.take(codes), include_initial=True),
        data.tobytes().translate(to_point, ignored_bytes),
        ~np.isnan(row_signs),
    )
    return arrow_utils.to_numpy(magnitudes.cast(pa.float64()), np.float64, np.nan) * row_signs


def cast_unformatted(texts: pa.Array, decimal: str) -> np.ndarray | None:
    """Parse the strings that end in a digit with Arrow's cast. Return None if any fails."""
    offsets, data = arrow_utils.to_utf8(texts)
    if not len(data):
        return np.full(len(texts), np.nan)
    is_nonempty = offsets[1:] != offsets[:-1]
    valid = (data.take(offsets[1:] - 1) - np.uint8(ord("0")) < 10) & is_nonempty
    if texts.null_count:
        valid &= arrow_utils.get_valid_mask(texts)
    if 2 * np.count_nonzero(valid) < np.count_nonzero(is_nonempty):
        return None
    content = data if decimal == "." else data.tobytes().translate(_SWAP_MARKS)
    masked = arrow_utils.from_utf8(offsets, content, valid)
    try:
        masked[:CAST_PROBE_LENGTH].cast(pa.float64())
        return arrow_utils.to_numpy(masked, np.float64, np.nan)
    except pa.ArrowInvalid:
        return None
