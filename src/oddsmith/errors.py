"""Exceptions, and messages that name an option as the caller's interface spells it."""

import shlex
from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from difflib import get_close_matches
from string.templatelib import Template, convert
from typing import Literal

from oddsmith.formatting import format_names

type Message = str | Template

interface: ContextVar[Literal["python", "cli"]] = ContextVar("interface", default="python")


@dataclass(frozen=True)
class Parameter:
    """An option in a message: `min_recall=0.9` in Python, `--min-recall 0.9` in the shell."""

    name: str
    value: object = None

    def __str__(self) -> str:
        if interface.get() == "python":
            return f"`{self.name}`" if self.value is None else f"{self.name}={self.value!r}"
        flag = "--" + self.name.replace("_", "-")
        if self.value is None or self.value is True:
            return flag
        values = self.value if isinstance(self.value, list | tuple) else [self.value]
        return f"{flag} {shlex.quote(','.join(map(str, values)))}"


def render_message(message: Message) -> str:
    """Format a template as an f-string would, including the templates nested in it."""
    if isinstance(message, str):
        return message
    return "".join(
        part
        if isinstance(part, str)
        else render_message(part.value)
        if isinstance(part.value, Template)
        else format(convert(part.value, part.conversion), part.format_spec)
        for part in message
    )


class OddsmithError(Exception):
    """The base of Oddsmith's errors. Raised itself for a failure that the input did not cause.

    The message is rendered when it is read, so that an error raised on a cluster's worker names
    options as the caller spells them.
    """

    def __init__(self, message: Message) -> None:
        super().__init__(message)
        self.message = message

    def __str__(self) -> str:
        return render_message(self.message)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"


class InputError(OddsmithError, ValueError):
    """Input that cannot be used. The message names the cause and the remedy."""

    def __str__(self) -> str:
        text = super().__str__()
        return "T" + text[1:] if text.startswith("the table") else text

    @property
    def parameters(self) -> list[str]:
        """The keywords of the options that the message names."""
        values = self.message.values if isinstance(self.message, Template) else ()
        return [value.name for value in values if isinstance(value, Parameter)]


class OddsmithWarning(UserWarning):
    """The work was done, but the data needs attention. `args[0]` is the `Diagnostic`."""


def format_list(items: Iterable[object], max_items: int = 8) -> str:
    """Quote the first `max_items` items for a message, and count the rest."""
    names = [repr(text[:77] + "..." if len(text) > 80 else text) for text in map(str, items)]
    return format_names(names, max_items)


def suggest_name(name: str, known_names: Iterable[str]) -> str:
    """Return a sentence with the closest of `known_names`, or with all if none is close."""
    by_casefold = {known.casefold(): known for known in known_names}
    closest = get_close_matches(name.casefold(), by_casefold, n=1)
    if closest:
        return f"Did you mean {by_casefold[closest[0]]!r}?"
    return f"There are: {format_list(by_casefold.values())}." if by_casefold else "There are none."
