"""Options for opening a table. Each is a keyword in Python and a flag on the command line."""

import csv
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, TypedDict

from msgspec import structs

from oddsmith.errors import InputError, Parameter, suggest_name
from oddsmith.schema import ReadOptions

type ColumnNames = str | Iterable[str]  # a string is comma-separated, and quoted as in CSV
type ColumnPairs = str | Iterable[ColumnNames]  # [("a", "b")], ["a,b"], ("a", "b") or "a,b"
type MissingCodes = Mapping[str, object] | Iterable[str] | str  # {"pdays": 999} or "pdays=999"


class TableKeywords(TypedDict, total=False):
    """The keywords of every method that reads a table. `oddsmith.fit` documents them."""

    no_header: bool | None
    sheet: str | None
    encoding: str | None
    separator: str | None
    decimal: str | None
    date_format: str | None
    missing: MissingCodes | None
    memory: str | int | None
    scheduler: str | None


_COLUMN_LIST_KEYWORDS = ("features", "ignore", "numeric", "categorical", "text", "by")
_COLUMN_KEYWORDS = ("target", "weight", "group", "time")
_MIN_MEMORY_BYTES = 10**6


@dataclass(frozen=True, kw_only=True)
class DatasetOptions:
    target: str
    positive: tuple[object, ...] = ()
    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    by: tuple[str, ...] = ()
    seed: int = 0
    memory: int | None = None  # bytes
    scheduler: str | None = None
    read_options: ReadOptions = field(default_factory=ReadOptions)

    @staticmethod
    def from_keywords(**keywords: Any) -> DatasetOptions:
        """Parse keywords as callers write them. None means not given."""
        read_options = merge_read_options(keywords, keywords.get("read_options") or ReadOptions())
        given = pop_keywords(keywords, [option.name for option in fields(DatasetOptions)])
        validate_keywords(keywords, TableKeywords.__optional_keys__)
        for name in given.keys() & _COLUMN_LIST_KEYWORDS:
            given[name] = parse_column_list(given[name])
        for name in given.keys() & _COLUMN_KEYWORDS:
            given[name] = str(given[name])
        given["positive"] = _to_tuple(given.get("positive", ()))
        given["memory"] = parse_memory_size(given.get("memory"))
        if given.get("seed", 0) < 0:
            raise InputError(t"{Parameter('seed')} must be 0 or more, not {given['seed']}.")
        given["read_options"] = read_options
        return DatasetOptions(**given)


def pop_keywords(keywords: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Remove `names` from `keywords`, and return those whose value is not None."""
    return {name: value for name in names if (value := keywords.pop(name, None)) is not None}


def validate_keywords(keywords: Iterable[str], known_names: frozenset[str]) -> None:
    for name in keywords:
        if name not in known_names:
            hint = suggest_name(name, sorted(known_names))
            raise TypeError(f"Unexpected keyword argument {name!r}. {hint}")


def merge_read_options(keywords: dict[str, Any], defaults: ReadOptions) -> ReadOptions:
    """Remove the keywords about reading a file, and return `defaults` overridden by them."""
    given = pop_keywords(keywords, ReadOptions.__struct_fields__)
    if "exact" in given:
        given["exact"] = parse_column_list(given["exact"])
    if "missing" in given:
        given["missing"] = defaults.missing | _parse_missing_codes(given["missing"])
    return structs.replace(defaults, **given) if given else defaults


def parse_column_list(value: object) -> tuple[str, ...]:
    """Return the names in an iterable, or in one comma-separated string quoted as in CSV."""
    names = next(csv.reader([value])) if isinstance(value, str) else _to_tuple(value)
    return tuple(str(name) for name in names if str(name).strip())


def parse_column_pairs(value: ColumnPairs) -> tuple[tuple[str, ...], ...]:
    """Return the names in each pair. Two bare names are one pair."""
    pairs = tuple(map(parse_column_list, _to_tuple(value)))
    return (pairs[0] + pairs[1],) if list(map(len, pairs)) == [1, 1] else pairs


def parse_memory_size(value: str | int | None) -> int | None:
    """Convert a size such as 500MB or 1.5 GiB to bytes."""
    if value is None:
        return None
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?b?", str(value).strip().lower())
    if match:
        exponent = " kmgt".index(match[2] or " ")
        byte_count = int(float(match[1]) * (1024 if match[3] else 1000) ** exponent)
        if byte_count >= _MIN_MEMORY_BYTES:
            return byte_count
    raise InputError(
        t"{Parameter('memory')} takes a size of 1MB or more, such as 500MB or 4GB, not {value!r}."
    )


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def _to_tuple(value: object) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def _parse_missing_codes(missing: MissingCodes) -> dict[str, list[str]]:
    if isinstance(missing, Mapping):
        return {str(name): list(map(str, _to_tuple(codes))) for name, codes in missing.items()}
    codes: dict[str, list[str]] = {}
    for entry in _to_tuple(missing):
        name, _, code = str(entry).rpartition("=")
        if not name:
            raise InputError(
                t"{Parameter('missing')} takes COLUMN=VALUE, such as pdays=999, not {entry!r}."
            )
        codes.setdefault(name, []).append(code)
    return codes
