"""The one comparison that summarises a shape function."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from oddsmith.formatting import (
    format_amount,
    format_class,
    format_names,
    format_odds_change,
    format_odds_factor,
)

type Value = float | str | None
"""A number, an ISO date, a level or a token. None is the missing value."""

_MAX_NAMED_COLUMNS = 2


@dataclass(frozen=True)
class Contrast:
    """The change in log-odds when one column goes from `start` to `end`, and no other changes.

    Attributes
    ----------
    kind : str
        "range" for two numbers or dates, "level" for two levels or a missing value, "token" for
        the presence of the token `end`, "pair" for an interaction, and "none" for no effect.
    outputs : tuple of int or None
        With three or more classes, the codes of the two classes whose odds change: those of the
        first against the second.
    averaged_over : tuple of str
        The columns that interact with this one. The change is a mean over their values.
    pair_columns, other_start, other_end
        For an interaction, `log_odds` is how much larger the first column's change is where the
        second column is `other_end` than where it is `other_start`.
    oscillation_range : float
        If the effect oscillates between `start` and `end`, its highest log-odds less its lowest.
    """

    kind: Literal["none", "range", "level", "token", "pair"]
    start: Value = None
    end: Value = None
    log_odds: float = 0.0
    outputs: tuple[int, int] | None = None
    averaged_over: tuple[str, ...] = ()
    pair_columns: tuple[str, ...] = ()
    other_start: Value = None
    other_end: Value = None
    oscillation_range: float = 0.0

    def describe(self, classes: Sequence[object] = ()) -> str:
        """Return a clause that states the contrast. `classes` are in code order."""
        odds, start, end = "the odds", _format_value(self.start), _format_value(self.end)
        if self.outputs:
            odds += " of {} against {}".format(
                *(format_class(classes[code]) for code in self.outputs)
            )
        if self.kind == "pair":
            first, second = self.pair_columns
            return (
                f"{odds.replace('odds', 'odds ratio', 1)} for {first} being {end} rather than "
                f"{start} is {format_odds_factor(self.log_odds)} times as large where {second} is "
                f"{_format_value(self.other_end)} as where it is {_format_value(self.other_start)}"
            )
        change = format_odds_change(self.log_odds, odds)
        if self.averaged_over:
            change += f", on average over {format_names(self.averaged_over, _MAX_NAMED_COLUMNS)}"
        if self.oscillation_range:
            factor = format_odds_factor(self.oscillation_range)
            change += f"; in between they rise and fall, and peak at {factor} times their lowest"
        return {
            "none": change,
            "range": f"going from {start} to {end} {change}",
            "level": f"{end} rather than {start} {change}",
            "token": f'"{end}" {change} in a text of usual length',
        }[self.kind]


def _format_value(value: Value) -> str:
    if value is None:
        return "a blank"
    return value if isinstance(value, str) else format_amount(value)
