"""The axes of a lookup table. An axis maps a column's values to slots; the last is for missing."""

from functools import cached_property
from itertools import repeat
from typing import Literal

import msgspec
import numpy as np

from oddsmith.model.tokenization import Vocabulary
from oddsmith.schema import CategoricalColumn, DateColumn, NumericColumn

type Period = Literal["month", "weekday", "hour"]

SEASON_LABELS: dict[Period, list[str]] = {
    "month": ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"],
    "weekday": ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"],
    "hour": [f"{hour:02}:00" for hour in range(24)],
}
# Added before truncation, since 09:00 as a fraction of a day can round down to 08:59:59.
TIME_TOLERANCE_SECONDS = 0.0005
_EPOCH_WEEKDAY = 3  # 1970-01-01 was a Thursday


class _Axis(msgspec.Struct, tag_field="kind", dict=True, eq=False):
    column: str

    def _validate_increasing(self, values: np.ndarray, min_count: int) -> None:
        if values.ndim != 1 or len(values) < min_count or (values[1:] <= values[:-1]).any():
            raise ValueError(f"the axis of column {self.column!r} is not strictly increasing")


class KnotAxis(_Axis, tag="knots"):
    """A slot for each knot, with linear interpolation between knots."""

    knots: np.ndarray
    extrapolate: bool = False  # linearly beyond the end knots, instead of as a constant

    def __post_init__(self) -> None:
        self._validate_increasing(self.knots, min_count=1)

    @property
    def slot_count(self) -> int:
        return len(self.knots) + 1


class BinAxis(_Axis, tag="bins"):
    """A slot for each interval `[low, high)` that the edges define. The outer two are unbounded."""

    edges: np.ndarray

    def __post_init__(self) -> None:
        self._validate_increasing(self.edges, min_count=0)

    @property
    def slot_count(self) -> int:
        return len(self.edges) + 2

    def find_slots(self, column: NumericColumn | DateColumn) -> np.ndarray:
        values = column.values
        slots = self.edges.searchsorted(values, "right").astype(np.int32)
        slots[~np.isfinite(values)] = self.slot_count - 1
        return slots


class LevelAxis(_Axis, tag="levels"):
    """A slot for each list of level keys, then one for all other levels."""

    levels: list[list[str]]
    pooled: bool = False  # the last list holds the infrequent levels

    @property
    def slot_count(self) -> int:
        return len(self.levels) + 2

    @cached_property
    def slot_by_key(self) -> dict[str, int]:
        return {key: slot for slot, keys in enumerate(self.levels) for key in keys}

    def find_slots(self, column: CategoricalColumn) -> np.ndarray:
        get_slot, other_slot = self.slot_by_key.get, len(self.levels)
        slot_by_code = [*map(get_slot, column.keys, repeat(other_slot)), other_slot + 1]
        return np.array(slot_by_code, np.int32).take(column.codes)


class SeasonAxis(_Axis, tag="season"):
    """A slot for each month from January, weekday from Monday, or hour from 00:00."""

    period: Period

    @property
    def slot_count(self) -> int:
        return len(SEASON_LABELS[self.period]) + 1

    def find_slots(self, column: DateColumn) -> np.ndarray:
        is_missing = np.isnan(column.days)
        hours = np.where(is_missing, 0, column.days) * 24 + TIME_TOLERANCE_SECONDS / 3600
        hours = np.floor(hours).astype(np.int64)
        if self.period == "month":
            slots = (hours // 24).view("M8[D]").astype("M8[M]").view(np.int64) % 12
        else:
            slots = hours % 24 if self.period == "hour" else (hours // 24 + _EPOCH_WEEKDAY) % 7
        slots[is_missing] = self.slot_count - 1
        return slots.astype(np.int32)


class TokenAxis(_Axis, tag="tokens"):
    """A slot for each unigram and bigram.

    A text's effect is the last slot's, plus the sum of its tokens' effects divided by the square
    root of their count.
    """

    tokens: list[str]

    def __post_init__(self) -> None:
        if not set(self.tokens).issuperset(" ".join(self.tokens).split()):
            raise ValueError(f"column {self.column!r} has a bigram without its unigrams")

    @property
    def slot_count(self) -> int:
        return len(self.tokens) + 1

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.tokens)


type Axis = KnotAxis | BinAxis | LevelAxis | SeasonAxis | TokenAxis
