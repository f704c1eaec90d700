"""The command, or for an in-memory table the Python call, that reproduces a fit."""

import os
import shlex
from collections.abc import Iterable
from typing import Any

from oddsmith.dataset.options import is_path, parse_column_pairs

_REPEATED_FLAGS = ("positive", "missing", "pair")  # one flag for each item


def format_fit_command(
    data: object, target: str, keywords: dict[str, Any], defaults: dict[str, Any]
) -> str:
    """Format a call of `fit`, omitting the keywords that have their default values."""
    if isinstance(keywords["pair"], list | tuple):
        pairs = parse_column_pairs(keywords["pair"])
        keywords = keywords | {"pair": list(map(_format_column_list, pairs))}
    given = {
        name: str(value) if is_path(value) else value
        for name, value in keywords.items()
        if value is not None and not (_is_literal(value) and value == defaults[name])
    }
    if is_path(data) and all(map(_is_literal, given.values())):
        flags = (word for name, value in given.items() for word in _format_flag(name, value))
        return shlex.join(["oddsmith", "fit", str(data), "--target", str(target), *flags])
    # A table is shown as its keyword, because its rows must not appear in a report.
    arguments = "".join(
        f", {name}={repr(value) if _is_literal(value) or name == 'missing' else name}"
        for name, value in given.items()
    )
    source = repr(str(data)) if is_path(data) else "data"
    return f"oddsmith.fit({source}, target={target!r}{arguments})"


def _to_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _is_literal(value: object) -> bool:
    return all(isinstance(item, str | int | float | os.PathLike) for item in _to_list(value))


def _format_flag(name: str, value: object) -> list[str]:
    flag = "--" + name.replace("_", "-")
    if name in _REPEATED_FLAGS:
        return [word for item in _to_list(value) for word in (flag, str(item))]
    if isinstance(value, list | tuple):
        return [flag, _format_column_list(value)]
    return [flag] if value is True else [flag, str(value)]


def _format_column_list(names: Iterable[object]) -> str:
    """Join names with commas, quoted as in CSV."""
    texts = map(str, names)
    return ",".join('"' + text.replace('"', '""') + '"' if "," in text else text for text in texts)
