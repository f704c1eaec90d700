"""SQL that normalises the labels of a categorical column, and the same steps in Python."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from itertools import islice

from oddsmith.export.sql.dialects import WHITESPACE, Dialect
from oddsmith.export.sql.syntax import (
    Lines,
    build_case,
    build_membership_branch,
    build_switch,
    wrap_lines,
)
from oddsmith.schema import normalize_level, normalize_text
from oddsmith.schema.normalization import format_cell

_TYPOGRAPHIC_PUNCTUATION = "\u2018\u2019\u201c\u201d\u2010\u2013\u2212"
_MAX_FAST_PATH_LABELS = 50
_INVISIBLE = "\ufeff\u200b\u200e\u200f"
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?(e[-+][0-9]{1,2})?")
_ZERO_PADDED_DECIMAL = re.compile(r"(?!0[0-9])[-0-9]*\.[-0-9]*0")


class LevelNormalizer:
    """Maps the variants of `labels` to one text each, as `normalize_level` does.

    The databases share no Unicode functions, so the query replaces only the characters that can
    occur in a variant of one of `labels`. Labels with a key in `exact_keys` are only trimmed.
    The first few of `frequent_labels` are matched as written, which is several times faster.
    """

    def __init__(
        self,
        labels: list[str],
        frequent_labels: Iterable[str],
        exact_keys: Collection[str],
        dialect: Dialect,
    ) -> None:
        self.dialect = dialect
        characters = set("".join([*labels, *map(normalize_text, labels)]))
        self._has_space = " " in characters
        self._replacements = _find_replacements(characters)
        self._numbers = sorted({float(label) for label in labels if _NUMBER.fullmatch(label)})
        self._exact = {self._fold(x) for x in labels if normalize_level(x) in exact_keys}
        plain = (x for x in frequent_labels if x.isascii() and self.normalize(x) == x.lower())
        self._plain_keys = {x: x.lower() for x in [*islice(plain, _MAX_FAST_PATH_LABELS), ""]}

    def build_text(self, source: str) -> Lines:
        """Return the key of a frequent label, or else trimmed text, which is empty for NULL."""
        sql = self.dialect
        characters = sql.quote_characters(WHITESPACE + _INVISIBLE)
        text = f"COALESCE(CAST({source} AS TEXT), '')"
        trimmed = [f"TRIM({text}, {characters})"]
        if self._numbers:  # each database has its own notation for a float, so match by value
            values = map(sql.format_double, self._numbers)
            labels = [sql.quote_string(format_cell(number)) for number in self._numbers]
            matched = build_switch(sql.read_float(source), values, labels)
            trimmed = wrap_lines("COALESCE(", matched, f", {trimmed[0]})")
        return self._add_fast_path(text, self._plain_keys, trimmed)

    def build_key(self, text: str) -> Lines:
        """Return the SQL counterpart of `normalize`."""
        sql = self.dialect
        key = [sql.fold_text(text, self._replacements, self._has_space)]
        if self._numbers:
            is_padded = (
                f"TRIM({text}, '-0123456789') = '.' AND {text} LIKE '%0' "
                f"AND NOT {sql.matches_glob(text, '0[0-9]*')}"
            )
            stripped = f"  THEN RTRIM(RTRIM({text}, '0'), '.')"
            key = build_case([f"WHEN {is_padded}", stripped, *wrap_lines("ELSE ", key)])
        if self._exact:
            literals = map(sql.quote_string, sorted(self._exact))
            branch = build_membership_branch(" ".join(map(str.strip, key)), literals, text)
            key = build_case([*branch, *wrap_lines("ELSE ", key)])
        return self._add_fast_path(text, {each: each for each in self._plain_keys.values()}, key)

    def normalize(self, label: str) -> str:
        """Return what the query makes of `label`."""
        label = label.strip(WHITESPACE + _INVISIBLE)
        return label if (key := self._fold(label)) in self._exact else key

    def _add_fast_path(self, text: str, results: Mapping[str, str], general: Lines) -> Lines:
        quote = self.dialect.quote_string
        branches = [f"WHEN {quote(label)} THEN {quote(key)}" for label, key in results.items()]
        return build_case([*branches, *wrap_lines("ELSE ", general)], text)

    def _fold(self, label: str) -> str:
        if self._numbers and _ZERO_PADDED_DECIMAL.fullmatch(label):
            return label.rstrip("0").rstrip(".")
        if not label.isascii():
            for variant, replacement in self._replacements.items():
                label = label.replace(variant, replacement)
        return " ".join(label.split()).encode().lower().decode()


def _find_replacements(characters: set[str]) -> dict[str, str]:
    """Return the other cases and decompositions of `characters`, each with its normal form."""
    variants = {x for x in _TYPOGRAPHIC_PUNCTUATION if normalize_text(x) in characters}
    for character in characters:
        if not character.isascii() and (upper := character.upper()) != character.lower():
            cases = {character, upper, character.lower()}
            variants |= cases | {unicodedata.normalize("NFD", case) for case in cases}
    longest_first = sorted(variants, key=lambda variant: (-len(variant), variant))
    return {
        variant: normal_form
        for variant in longest_first
        if not variant.isascii() and (normal_form := normalize_text(variant)) != variant
    }
