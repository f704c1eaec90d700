"""Notes and warnings as data."""

import sys
import warnings
from collections.abc import Callable, Iterable
from itertools import takewhile
from traceback import walk_stack
from typing import Any

import msgspec

from oddsmith.errors import Message, OddsmithWarning, render_message

MESSAGES: dict[str, Callable[..., Message]] = {}


class Diagnostic(msgspec.Struct, frozen=True, omit_defaults=True):
    """A note or a warning about the data. `str` gives its message.

    Attributes
    ----------
    code : str
        Identifies the kind of finding. Unlike the message, it is stable between releases.
    column : str or None
        The column that it concerns, if it concerns one.
    values : dict
        The counts and examples that the message states, as JSON types.
    """

    code: str
    column: str | None = None
    values: dict[str, Any] = {}

    @property
    def message(self) -> Message:
        column = {} if self.column is None else {"column": self.column}
        return MESSAGES[self.code](**column, **self.values)

    def __str__(self) -> str:
        return render_message(self.message)


def register_message[F: Callable[..., Message]](function: F) -> F:
    """Register `describe_<code>`, which takes a diagnostic's column and values as keywords."""
    MESSAGES[function.__name__.removeprefix("describe_")] = function
    return function


def warn(diagnostics: Iterable[Diagnostic], category: type[Warning] = OddsmithWarning) -> None:
    """Issue a warning for each diagnostic, attributed to the nearest caller outside Oddsmith."""
    for diagnostic in diagnostics:
        modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe()))
        internal = takewhile(lambda name: name.partition(".")[0] == "oddsmith", modules)
        warnings.warn(category(diagnostic), stacklevel=len(list(internal)) + 1)
