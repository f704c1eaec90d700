"""Month names in English and in other languages."""

import unicodedata
from functools import cache

from oddsmith.schema.normalization import normalize_text

# Croatian is absent because its names denote other months in Czech and Polish.
_LANGUAGES = "fr de de_AT es it pt nl sv da nb fi pl cs sk hu ro tr ru uk el id"
_ENGLISH_NAMES = (
    "january february march april may june july august september october november december"
)
_ENGLISH_MONTHS = {
    abbreviation: number
    for number, name in enumerate(_ENGLISH_NAMES.split(), 1)
    for abbreviation in (name, name[:3], name[:4])
}


def parse_month(text: str) -> int:
    """Convert a month's number, or its normalized name, to an int. Return 0 if it is neither."""
    if not text.isalpha():
        return int(text)
    return _ENGLISH_MONTHS.get(text) or _load_translations().get(_strip_accents(text), 0)


def _strip_accents(name: str) -> str:
    """Keep only base letters, since exports often write `aout` or `fevr` for `août` or `févr.`"""
    letters = unicodedata.normalize("NFD", name).replace("\N{LATIN SMALL LETTER DOTLESS I}", "i")
    return "".join(filter(str.isalpha, letters))


@cache
def _load_translations() -> dict[str, int]:
    """Load the CLDR names and abbreviations that denote the same month in every language."""
    from babel.dates import get_month_names

    numbers: dict[str, set[int]] = {"mrz": {3}}  # the German abbreviation that Excel writes
    for language in _LANGUAGES.split():
        for names in (
            get_month_names("wide", "format", language),
            get_month_names("wide", "stand-alone", language),
            get_month_names("abbreviated", "format", language),
        ):
            for number, name in names.items():
                numbers.setdefault(_strip_accents(normalize_text(name)), set()).add(number)
    return {name: months.pop() for name, months in numbers.items() if len(months) == 1}
