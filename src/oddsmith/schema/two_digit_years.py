"""The pivot year of a date column: the latest year that a two-digit year denotes."""

import re
from collections.abc import Sequence

import numpy as np

from oddsmith.schema.date_parsing import DEFAULT_PIVOT_YEAR

_BIRTH_DATE_NAME = re.compile(r"birth|(?<![a-z])(born|d\.?o\.?b)(?![a-z])", re.IGNORECASE)
_TWO_DIGITS = re.compile(r"\d\d")
_FULL_YEAR = re.compile(r"^[^:]*\d{4}")  # before any time, whose offset or fraction has digits too
_MARGIN_YEARS = 10


def has_two_digit_years(texts: Sequence[str]) -> bool:
    return any(map(_TWO_DIGITS.search, texts)) and not any(map(_FULL_YEAR.search, texts))


def is_birth_date_name(name: str) -> bool:
    return bool(_BIRTH_DATE_NAME.search(name))


def infer_pivot_year(days: np.ndarray, is_two_digit: bool) -> int | None:
    """Infer the pivot from dates parsed with `DEFAULT_PIVOT_YEAR`. Return None if that one fits."""
    dates = np.floor(days[np.isfinite(days)]).astype(np.int64).view("M8[D]")
    years = np.unique(dates.astype("M8[Y]").view(np.int64)) + 1970
    if not len(years):
        return None
    first, last = int(years[0]), int(years[-1])
    if not is_two_digit:  # leave a margin on both sides, for a later table with two-digit years
        pivot_year = max(last + _MARGIN_YEARS, (first + last) // 2 + 50)
        return pivot_year if pivot_year < DEFAULT_PIVOT_YEAR else None
    if first + 100 - last > _MARGIN_YEARS:
        return None
    # The years continue from '68 to '69, so the pivot lies in their widest interval instead.
    widest = np.diff(years).argmax()
    return int(years[widest] + years[widest + 1]) // 2
