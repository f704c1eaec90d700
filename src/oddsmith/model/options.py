"""The options that determine a model's terms and penalties."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Self

import msgspec

from oddsmith.errors import InputError, Parameter
from oddsmith.schema import ColumnKind

MAX_PAIR_COUNT = 100  # selected automatically


class ModelOptions(msgspec.Struct, frozen=True):
    linear: bool = False
    binned: bool = False
    l1_ratio: float = 0.0
    C: float | None = None  # tuned unless given
    interactions: int | None = None
    pair: tuple[tuple[str, ...], ...] = ()
    increasing: tuple[str, ...] = ()
    decreasing: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not 0 <= self.l1_ratio <= 1:
            raise InputError(t"{Parameter('l1_ratio')} must be from 0 to 1, not {self.l1_ratio}.")
        if self.C is not None and not 0 < self.C < math.inf:
            raise InputError(
                t"{Parameter('C')} must be a finite number above 0, not {self.C}. "
                t"For a fit with no penalty, use `infer`."
            )
        if self.binned and self.linear:
            binned, linear = Parameter("binned", True), Parameter("linear", True)
            raise InputError(t"{binned} and {linear} conflict. Give only one of them.")
        count = self.interactions
        if count is not None and (isinstance(count, bool) or count % 1 or count < 0):
            raise InputError(
                t"{Parameter('interactions')} must be a whole number, 0 or more, not {count}."
            )

    @property
    def max_pair_count(self) -> int:
        """The limit on pairs, including those in `pair`."""
        if self.interactions is not None:
            return int(self.interactions)
        is_additive = self.linear or self.binned or self.C is not None
        return len(self.pair) + (0 if is_additive else MAX_PAIR_COUNT)

    @property
    def screens_terms(self) -> bool:
        """Whether to search for pairs or detail. Bins need the detail, such as special codes."""
        return self.max_pair_count > len(self.pair) or (self.binned and self.C is None)

    def get_direction(self, column: str) -> int:
        """Return 1 for an increasing effect, -1 for a decreasing one, or 0."""
        return (column in self.increasing) - (column in self.decreasing)

    def resolve_columns(
        self, find_column: Callable[[str], str], kinds: Mapping[str, ColumnKind], class_count: int
    ) -> Self:
        """Return the options with the table's own column names, once they are validated."""

        def resolve(option: str, names: Iterable[str], *allowed: ColumnKind) -> tuple[str, ...]:
            columns = tuple(dict.fromkeys(map(find_column, names)))
            for column in columns:
                if kinds.get(column) not in allowed:
                    found = f"a {kinds[column]} column" if column in kinds else "not a feature"
                    raise InputError(
                        t"{Parameter(option)} names {column!r}, which is {found}. "
                        t"It takes {' or '.join(allowed)} columns."
                    )
            return columns

        increasing = resolve("increasing", self.increasing, "number", "date")
        decreasing = resolve("decreasing", self.decreasing, "number", "date")
        if conflicts := set(increasing) & set(decreasing):
            raise InputError(
                t"Column {min(conflicts)!r} is in both {Parameter('increasing')} and "
                t"{Parameter('decreasing')}."
            )
        if (increasing or decreasing) and class_count > 2:
            raise InputError(
                t"{Parameter('increasing' if increasing else 'decreasing')} needs two classes, not "
                t"{class_count:,}. Set one against the rest with {Parameter('positive')}."
            )

        pairs: dict[frozenset[str], tuple[str, ...]] = {}
        for names in self.pair:
            columns = resolve("pair", names, "number", "date", "category")
            if len(columns) != 2:
                raise InputError(t"{Parameter('pair')} takes two different columns, not {names}.")
            if constrained := {*increasing, *decreasing}.intersection(columns):
                raise InputError(
                    t"Column {min(constrained)!r} is monotone, so it cannot be in "
                    t"{Parameter('pair')}: the interaction could reverse its effect."
                )
            pairs.setdefault(frozenset(columns), columns)
        if len(pairs) > self.max_pair_count:
            raise InputError(
                t"{Parameter('pair')} names more pairs than "
                t"{Parameter('interactions', self.interactions)} allows."
            )
        return msgspec.structs.replace(
            self, pair=tuple(pairs.values()), increasing=increasing, decreasing=decreasing
        )
