"""Formatting of numbers, dates and odds for messages, summaries and pages."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta

MINUS = "\N{MINUS SIGN}"
UNDEFINED = "\N{EN DASH}"

_EPSILON = 1e-9  # a smaller distance from 0 or 1 is rounding error
_MIN_LOG_ODDS_CHANGE = 0.005  # a smaller change rounds to 0%
_MAX_LOG_ODDS_CHANGE = math.log(1_000_000)
_MIN_EPOCH_DAY, _MAX_EPOCH_DAY = -719_162, 2_932_896  # 0001-01-01 and 9999-12-31
_SECONDS_PER_DAY = 86_400


def format_number(value: float, digits: int = 10) -> str:
    """Round to `digits` significant digits. Thousands are grouped, except in a possible year."""
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:z.15g}" if 1900 <= rounded <= 2100 else f"{rounded:z,.15g}"


def format_amount(value: float) -> str:
    """Round to two decimals or to four significant digits, whichever is more precise."""
    return format_number(value, 4) if abs(value) < 100 else format_number(round(value, 2), 15)


def format_fixed(value: float, decimals: int = 4) -> str:
    """Round to `decimals` decimals, with a typographic minus sign. For pages, not terminals."""
    return f"{value:z,.{decimals}f}".replace("-", MINUS)


def format_metric(value: float | None) -> str:
    """Round to three digits, or to more where three would print an inexact 0 or 1."""
    if value is None:
        return UNDEFINED
    magnitude, decimals = abs(value), 3
    if magnitude > 1:
        decimals = max(0, 2 - math.floor(math.log10(magnitude)))
    elif _EPSILON < magnitude < 0.01:
        decimals = 1 - math.floor(math.log10(magnitude))
    elif _EPSILON < 1 - magnitude < 0.001:
        decimals = -math.floor(math.log10(1 - magnitude))
    return f"{value:z,.{decimals}f}"


def format_percent(fraction: float | None, digits: int | None = None) -> str:
    """Format a percentage with `digits` significant digits.

    By default, round to a whole number, but add decimals near 0% and 100%.
    """
    if fraction is None:
        return UNDEFINED
    if digits is not None:
        return f"{format_number(100 * fraction, digits)}%"
    margin, decimals = 100 * min(fraction, 1 - fraction), 0
    if _EPSILON < margin < 10:  # two significant digits near 0%, and one near 100%
        decimals = (fraction < 0.5) - math.floor(math.log10(margin))
    return f"{100 * fraction:.{decimals}f}%"


def format_significant(value: float, digits: int = 4) -> str:
    """Round to `digits` significant digits and keep trailing zeros, for a column of a table."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e6 else f"{value:#.{digits}g}"


def format_odds_ratio(log_odds: float, digits: int = 4) -> str:
    """Format `exp(log_odds)` with enough digits to distinguish it from 1."""
    if abs(log_odds) > math.log(1e100):
        return ">1e+99" if log_odds > 0 else "<1e-99"
    if 1e-12 < abs(log_odds) < 0.01:
        return f"{math.exp(log_odds):.{1 - math.floor(math.log10(abs(log_odds)))}f}"
    return format_significant(math.exp(log_odds), digits)


def format_p_value(p: float | None) -> str:
    if p is None:
        return "n/a"
    return "<1e-300" if p < 1e-300 else f"{p:.1e}" if p < 0.001 else f"{p:.4f}"


def format_threshold(threshold: float) -> str:
    """Format a decision threshold. One above 1 predicts no positives."""
    return "above 1" if threshold > 1 else format_number(threshold, 4 if threshold < 0.999 else 12)


def format_date(epoch_days: float) -> str:
    """Format days since 1970-01-01 as an ISO date, with the time unless it is midnight."""
    seconds = round(min(max(epoch_days, _MIN_EPOCH_DAY), _MAX_EPOCH_DAY) * _SECONDS_PER_DAY)
    timestamp = datetime(1970, 1, 1) + timedelta(seconds=seconds)
    return timestamp.isoformat(" ").removesuffix(" 00:00:00")


def format_value(value: float, kind: str, digits: int = 10) -> str:
    """Format a value of a column whose `kind` is "date" or "number"."""
    return format_date(value) if kind == "date" else format_number(value, digits)


def format_count(count: float, noun: str) -> str:
    """Format a count with its noun, as in `1 row` or `1,200 rows`."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def format_names(names: Sequence[object], max_count: int) -> str:
    """Join the first `max_count` names with commas, and count the rest."""
    remainder = f" and {len(names) - max_count:,} more" if len(names) > max_count else ""
    return ", ".join(map(str, names[:max_count])) + remainder


def format_class(label: object) -> str:
    """Name a class in a sentence, where `the odds of 8 against 5` would read as a ratio."""
    return f"class {label}" if str(label).lstrip("-")[:1].isdigit() else str(label)


def format_odds_change(log_odds: float, subject: str = "the odds") -> str:
    """Describe a change in log-odds, as in `raises the odds by 40%`."""
    magnitude, is_increase = abs(log_odds), log_odds > 0
    if magnitude < _MIN_LOG_ODDS_CHANGE:
        return f"makes no difference to {subject}"
    if magnitude < math.log(2):
        percentage = f"{abs(math.expm1(log_odds)):.0%}"
        return f"{'raises' if is_increase else 'lowers'} {subject} by {percentage}"
    verb = "multiplies" if is_increase else "divides"
    return f"{verb} {subject} by {format_odds_factor(magnitude)}"


def format_odds_factor(log_odds: float) -> str:
    """Format exp(`log_odds`), for `log_odds` >= 0: three digits below 2, and otherwise two."""
    if log_odds > _MAX_LOG_ODDS_CHANGE:
        return "over a million"
    digits = 3 if log_odds < math.log(2) else 2
    return f"{float(f'{math.exp(log_odds):.{digits}g}'):,.7g}"


def truncate_text(text: object, max_length: int) -> str:
    """Replace the middle of a long text with an ellipsis. Long names often differ at the end."""
    string = str(text)
    if len(string) <= max_length:
        return string
    return string[: max_length * 2 // 3 - 1] + "…" + string[-(max_length // 3) :]


def escape_control_characters(text: str) -> str:
    """Replace the characters that a terminal would interpret with their escape sequences."""
    return "".join(
        character
        if character.isprintable() or (character.isspace() and character > "\x9f")
        else repr(character)[1:-1]
        for character in text
    )
