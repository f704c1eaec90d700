"""Parsing of dates to days since 1970, in UTC where the cell has a time zone."""

import math
import re
from datetime import UTC, date, datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.schema import arrow_utils
from oddsmith.schema.month_names import parse_month
from oddsmith.schema.normalization import format_cell, normalize_text
from oddsmith.schema.number_parsing import CAST_PROBE_LENGTH

DATE_ORDERS = ("dmy", "mdy", "ymd")
SECONDS_PER_DAY = 86_400
DEFAULT_PIVOT_YEAR = 2068  # the latest year that two digits denote in POSIX

_MAX_DATE_LENGTH = 60
_EPOCH = datetime(1970, 1, 1)
_EPOCH_SERIAL = 25_569  # 1970-01-01 as a spreadsheet's serial day number
_SERIAL = re.compile(r"[0-7]\d{4}([.,]\d+)?", re.ASCII)
_WORD = r"[^\W\d_]"
_FIELD = rf"([0-9]{{1,4}}|{_WORD}{{3,12}})(?:st|nd|rd|th|er)?"
_DATE = re.compile(
    rf"(?:((?:{_WORD}|-)+)\.?,? )??{_FIELD}([-/. ]|[.,]? (?:de )?)"
    rf"(?:{_FIELD}(?:\.?[-/]|\.|[.,]? (?:del? )?))?([0-9]{{1,4}})"
    r"(?: ?\N{CYRILLIC SMALL LETTER GHE})?\.?"  # Russian dates end in an abbreviation of "year"
)
_UNSEPARATED_DATE = re.compile(
    r"(\d\d)([a-z]{3})(\d{4})|(\d{4})(\d\d)(\d\d)|(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]",
    re.ASCII,
)
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_TIME = re.compile(
    r"(?:t|,? |:)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r" ?(?P<meridiem>[ap]m)? ?(?:z|utc|gmt)?"
    r"(?:(?P<sign>[-+])(?P<offset_hours>\d\d):?(?P<offset_minutes>\d\d)?)?$",
    re.ASCII,
)


def _compute_utc_seconds(time: re.Match[str]) -> float:
    hour, minute, second = int(time["hour"]), int(time["minute"]), float(time["second"] or 0)
    if hour > (12 if time["meridiem"] else 24) or minute > 59 or second >= 61:
        return math.nan
    if time["meridiem"]:
        hour = hour % 12 + 12 * (time["meridiem"] == "pm")
    offset = int(time["offset_hours"] or 0) * 3600 + int(time["offset_minutes"] or 0) * 60
    return hour * 3600 + minute * 60 + second + (offset if time["sign"] == "-" else -offset)


@lru_cache(maxsize=SECONDS_PER_DAY)
def _parse_time_suffix(text: str) -> float:
    time = _TIME.match(" " + normalize_text(text.lstrip("T, ")))
    return _compute_utc_seconds(time) if time else math.nan


def _split_date(text: str, order: str) -> tuple[str, str, str] | None:
    """Return the year, month and day fields. `order` applies only if the text is ambiguous."""
    if match := _UNSEPARATED_DATE.fullmatch(text):
        weekday, separator, (first, second, last) = None, "", filter(None, match.groups())
    elif match := _DATE.fullmatch(text):
        weekday, first, separator, second, last = match.groups()
    else:
        return None
    # Any word passes for a weekday before a named month, so that all languages are accepted.
    if weekday and not (weekday.startswith(_WEEKDAYS) or (second or "").isalpha()):
        return None
    if second is None:  # a month: 2024-03, 03/2024 or March 2024, but not the number 2024.03
        year, month = (first, last) if len(last) < 4 else (last, first)
        is_month = len(year) == 4 and (month.isalpha() or (len(month) == 2 and separator in "-/"))
        return (year, month, "1") if is_month else None
    if first.isalpha():
        return last, first, second
    if len(first) == 4:
        return first, second, last
    if second.isalpha() or order == "dmy":
        return last, second, first
    return (last, first, second) if order == "mdy" else (first, second, last)


def _expand_year(year: int, pivot_year: int) -> int:
    """Return the latest year up to `pivot_year` that has the last two digits of `year`."""
    return pivot_year - (pivot_year - year) % 100


def _parse_calendar_date(text: str, order: str, pivot_year: int) -> float:
    year, month, day = _split_date(text, order) or ("", "", "")
    if len(year) not in (2, 4) or len(day) > 2:
        return math.nan
    try:
        full_year = int(year) if len(year) == 4 else _expand_year(int(year), pivot_year)
        return (datetime(full_year, parse_month(month), int(day)) - _EPOCH).days
    except ValueError:
        return math.nan


def parse_date_text(text: str, order: str, pivot_year: int = DEFAULT_PIVOT_YEAR) -> float:
    """Parse a written date, or return NaN. `order` is one of `DATE_ORDERS` or a strptime format."""
    if len(text) >= _MAX_DATE_LENGTH:
        return math.nan
    if "%" in order:
        try:
            parsed = datetime.strptime(text.strip(), order)
            if "%y" in order:
                parsed = parsed.replace(year=_expand_year(parsed.year, pivot_year))
            return parse_date(parsed, order)
        except ValueError, re.error:
            return parse_date_text(text, "ymd") if re.match(r"\s*\d{4}-", text) else math.nan
    text = normalize_text(text)
    if time := _TIME.search(text):
        day = _parse_calendar_date(text[: time.start()], order, pivot_year)
        return day + _compute_utc_seconds(time) / SECONDS_PER_DAY
    return _parse_calendar_date(text, order, pivot_year)


def parse_date(cell: object, order: str, pivot_year: int = DEFAULT_PIVOT_YEAR) -> float:
    """Parse a cell of any type in a date column, where 45322 is a spreadsheet's 2024-01-31."""
    if isinstance(cell, datetime):
        if cell.tzinfo:
            cell = cell.astimezone(UTC).replace(tzinfo=None)
        elapsed = cell - _EPOCH
        return elapsed.days + (elapsed.seconds + elapsed.microseconds / 1e6) / SECONDS_PER_DAY
    if isinstance(cell, date):
        return (cell - _EPOCH.date()).days
    text = format_cell(cell)
    if _SERIAL.fullmatch(text) and "%" not in order:
        return float(text.replace(",", ".")) - _EPOCH_SERIAL
    return parse_date_text(text, order, pivot_year)


def simplify_date_format(date_format: str) -> str:
    """Return the equivalent one of `DATE_ORDERS`, which parses faster, or else `date_format`."""
    match = re.fullmatch(r"%([dmy])[-/. ]%([dm])[-/. ]%([dy])([ t]%[hi]:.*)?", date_format.lower())
    order = "".join(match.groups()[:3]) if match else ""
    return order if order in DATE_ORDERS else date_format


def make_date_format(example: str, order: str) -> str:
    """Return the strptime format of a numeric date, without its time of day."""
    separator, year = re.findall(r"\d+(\D+)\d+\D+(\d+)", example)[0]
    return separator.join(f"%{'Y' if f == 'y' and len(year) == 4 else f}" for f in order)


def convert_timestamps(timestamps: pa.Array) -> np.ndarray:
    """Convert Arrow dates or timestamps to days."""
    timestamps = timestamps.cast(pa.timestamp("us"), safe=False)
    days, microseconds = np.divmod(
        arrow_utils.to_numpy(timestamps, np.int64), SECONDS_PER_DAY * 1_000_000
    )
    valid = arrow_utils.get_valid_mask(timestamps)
    return np.where(valid, days + microseconds / 1e6 / SECONDS_PER_DAY, np.nan)


def parse_dates(texts: pa.Array, order: str, pivot_year: int) -> np.ndarray | None:
    """Parse ISO dates, or any timestamps, in bulk. The caller parses the cells left as NaN."""
    if "%" in order:
        return None
    offsets, data = arrow_utils.to_utf8(texts)
    valid = arrow_utils.get_valid_mask(texts) & (np.diff(offsets) >= len("2024-01-31"))
    masked = arrow_utils.from_utf8(offsets, data, valid)
    for iso_type in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        try:
            masked[:CAST_PROBE_LENGTH].cast(iso_type)
            return convert_timestamps(masked.cast(iso_type))
        except pa.ArrowInvalid:
            continue
    if ord(":") not in data:
        return None
    # Timestamps are mostly distinct, but their dates and their times of day repeat.
    fields = pc.extract_regex(texts, r"^(?P<date>[^:]*?)(?P<time>(?:T|,? )\d\d?:.*)$")
    (date_codes, dates), (time_codes, times) = map(arrow_utils.factorize_cells, fields.flatten())
    days = [_parse_calendar_date(normalize_text(text or ""), order, pivot_year) for text in dates]
    seconds = np.array([_parse_time_suffix(text or "") for text in times], float)
    return np.array(days, float)[date_codes] + seconds[time_codes] / SECONDS_PER_DAY
