"""Parsing of numbers with a unit or a bound (`91 kg`, `<0.14`), times of day and durations."""

import math
import re
import unicodedata
from datetime import time, timedelta
from functools import lru_cache
from typing import NamedTuple

from oddsmith.schema.normalization import normalize_text
from oddsmith.schema.number_parsing import CURRENCY_SYMBOL, is_numeral
from oddsmith.schema.options import DurationUnit

# A number without one of these suffixes is in another unit: 950 is not 950K.
MAGNITUDE_SUFFIXES = frozenset({"k", "K", "M", "B", "bn", "mn"})

_QUANTITY = re.compile(
    r"(?P<bound>[<>]=?|[≤≥~])? ?(?P<prefix>[^\W\d_](?:[^\W\d_]|[ .:=])*?)??"
    r"(?P<numeral>(?:(?<!\w)[-+\u2212])?"  # the hyphen in C-5 is not a sign
    rf"{CURRENCY_SYMBOL}?\d(?:[.,']?\d| \d{{3}}\b)*+(?: ?[%€])?)"
    r"(?P<plus>\+)? ?(?P<suffix>[^\d\s.,:;|)-].*)?"
)
_MAX_QUANTITY_LENGTH = 40

_CLOCK = re.compile(
    r"(?:(?P<days>-?\d+) days?,? \+?)?(?P<hours>\d+)(?=[:h]| ?[ap])(?:[:h](?P<minutes>[0-5]\d))?"
    r"(?::(?P<seconds>[0-5]\d(?:\.\d+)?)(?:z|(?P<offset>[-+]\d\d(?::\d\d)?))?)?"
    r" ?(?:(?P<meridiem>[ap])\.?m\.?)?",
    re.ASCII,
)
_COMPONENT = re.compile(r"(\d+(?:\.\d+)?) ?([a-z]+?)(?:t|,? |(?=\d)|$)", re.ASCII)
_COMPONENTS = re.compile(rf"(?:pt|p(?=\d+d))?(?>{_COMPONENT.pattern})+", re.ASCII)
SECONDS_PER_UNIT = {
    name: seconds
    for names, seconds in (
        ("w week weeks", 604_800),
        ("d day days", 86_400),
        ("h hr hrs hour hours", 3600),
        ("m min mins minute minutes", 60),
        ("s sec secs second seconds", 1),
        ("ms", 0.001),
    )
    for name in names.split()
}


class Quantity(NamedTuple):
    numeral: str  # as written
    unit: str = ""  # the prefix or suffix, as written
    prefix: str = ""  # with any space after it
    is_bound: bool = False  # a censored value, such as <0.14 or 10+


def split_quantity(text: str) -> Quantity | None:
    """Split a cell into a numeral and a unit. Return None if it is not one number."""
    if is_numeral(text):
        return Quantity(text)
    return _split_affixes(text) if len(text) < _MAX_QUANTITY_LENGTH else None


@lru_cache(maxsize=8192)
def _split_affixes(text: str) -> Quantity | None:
    match = _QUANTITY.fullmatch(" ".join(unicodedata.normalize("NFKC", text).split()))
    if not match or not is_numeral(match["numeral"]) or (match["prefix"] and match["suffix"]):
        return None
    prefix = match["prefix"] or ""
    is_bound = bool(match["bound"] or match["plus"])
    return Quantity(match["numeral"], prefix.strip() or match["suffix"] or "", prefix, is_bound)


def normalize_unit(unit: str) -> str:
    """Return the key by which units match: `Years`, `year` and `year.` share one."""
    key = unit.casefold().removesuffix(".")
    return key.removesuffix("s") if len(key) > 2 and "/" not in key else key


def parse_duration(cell: object, unit: DurationUnit) -> float:
    """Convert a duration, or a time of day since midnight, to `unit`. Return NaN otherwise.

    `12:34` is hours and minutes, except that it is minutes and seconds if `unit` is "minutes".
    """
    if isinstance(cell, timedelta):
        return cell / timedelta(seconds=SECONDS_PER_UNIT[unit])
    if not isinstance(cell, str | time):
        return math.nan
    text = normalize_text(str(cell))
    if len(text) >= _MAX_QUANTITY_LENGTH:
        return math.nan
    seconds = math.nan
    if clock := _CLOCK.fullmatch(text):
        hours = int(clock["hours"])
        if clock["meridiem"]:
            hours = hours % 12 + 12 * (clock["meridiem"] == "p")
        hours += 24 * int(clock["days"] or 0)
        seconds = hours * 3600 + int(clock["minutes"] or 0) * 60 + float(clock["seconds"] or 0)
        if unit == "minutes" and not clock["seconds"]:
            seconds /= 60
        if offset := clock["offset"]:
            seconds -= int(offset[:3]) * 3600 + int(offset[0] + (offset[4:] or "0")) * 60
            seconds %= SECONDS_PER_UNIT["days"]
    elif _COMPONENTS.fullmatch(text):
        components = _COMPONENT.findall(text)
        seconds = sum(float(n) * SECONDS_PER_UNIT.get(name, math.nan) for n, name in components)
    return seconds / SECONDS_PER_UNIT[unit]
