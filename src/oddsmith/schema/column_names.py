"""Column names, matched regardless of case and word separators."""

import re
from collections.abc import Iterable, Sequence

from oddsmith.errors import InputError, Message, format_list, suggest_name
from oddsmith.schema.normalization import format_cell, normalize_text
from oddsmith.schema.options import MAX_COLUMNS

# A separator between digits is significant, so that x1_2 does not match x12.
_IGNORED_SEPARATORS = re.compile(r"(?<!\d)[ _.-]+|[ _.-]+(?![\d _.-])")
_TO_UNDERSCORES = str.maketrans(" .-", "___")


def normalize_name(name: object) -> str:
    return _IGNORED_SEPARATORS.sub("", normalize_text(format_cell(name))).translate(_TO_UNDERSCORES)


def split_name(name: str) -> list[str]:
    """Split a snake_case, camelCase or spaced name into lowercase words."""
    return re.findall(r"[^\W_]+", normalize_text(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def validate_column_count(column_count: int, source: str) -> None:
    if column_count > MAX_COLUMNS:
        raise InputError(f"{source} has {column_count:,} columns. The limit is {MAX_COLUMNS:,}.")


def make_unique_names(
    header: Iterable[object], required_columns: Sequence[str] = (), source: str = ""
) -> list[str]:
    """Name a blank third column `column 3`, and a second `age` column `age (2)`."""
    names: dict[str, None] = {}
    duplicate_counts: dict[str, int] = {}
    for number, cell in enumerate(header, 1):
        name = base_name = format_cell(cell) or f"column {number}"
        while name in names:
            duplicate_counts[base_name] = duplicate_counts.get(base_name, 1) + 1
            name = f"{base_name} ({duplicate_counts[base_name]})"
        names[name] = None
    required = set(map(normalize_name, required_columns)) if duplicate_counts else set()
    for name in duplicate_counts:
        if normalize_name(name) in required and normalize_name(f"{name} (2)") not in required:
            raise InputError(f"{source} has more than one column named {name!r}. Rename one.")
    return list(names)


class NameResolver:
    """Resolves the names that a user or a model gives to those in the header of `source`."""

    def __init__(self, names: Sequence[str], source: str) -> None:
        self.source = source
        self.indices = dict(zip(names, range(len(names)), strict=True))
        self._names_by_key: dict[str, list[str]] = {}

    def match(self, name: str) -> str | None:
        if name in self.indices:
            return name
        if not self._names_by_key:
            for known in self.indices:
                self._names_by_key.setdefault(normalize_name(known), []).append(known)
        matches = self._names_by_key.get(normalize_name(name), [])
        if len(matches) > 1:
            folded = normalize_text(format_cell(name))
            matches = [known for known in matches if normalize_text(known) == folded] or matches
        if len(matches) > 1:
            raise InputError(f"In {self.source}, {name!r} could be any of {format_list(matches)}.")
        return matches[0] if matches else None

    def resolve(self, name: str) -> str:
        """Like `match`, but raise InputError if no column matches."""
        if name in self.indices:
            return name
        if (match := self.match(name)) is None:
            raise self._make_error([name])
        return match

    def require(self, names: Sequence[str], advice: Message = "") -> None:
        if unmatched := [name for name in names if not self.match(name)]:
            raise self._make_error(unmatched, advice)

    def _make_error(self, names: Sequence[str], advice: Message = "") -> InputError:
        noun = "column" if len(names) == 1 else "columns"
        suggestion = suggest_name(str(names[0]), self.indices)
        return InputError(t"{self.source} has no {noun} {format_list(names)}. {suggestion}{advice}")
