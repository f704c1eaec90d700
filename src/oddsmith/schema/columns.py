"""Parsed columns, frames of them, and level frequencies."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from oddsmith.schema import arrow_utils

MAX_FAILURE_EXAMPLES = 3
type Selection = np.ndarray | slice  # row indices, a boolean mask or a slice


def _merge_examples(columns: Iterable[NumericColumn | DateColumn]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(cell for column in columns for cell in column.failure_examples))[
        :MAX_FAILURE_EXAMPLES
    ]


@dataclass(slots=True, eq=False)
class NumericColumn:
    """float64 values, NaN where missing. `failure_count` of the missing cells failed to parse."""

    values: np.ndarray
    failure_count: int = 0
    failure_examples: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Selection) -> Self:
        return replace(self, values=self.values[rows])

    @classmethod
    def concat(cls, columns: Sequence[Self]) -> Self:
        values = np.concatenate([column.values for column in columns])
        return cls(
            values, sum(column.failure_count for column in columns), _merge_examples(columns)
        )


@dataclass(slots=True, eq=False)
class DateColumn:
    """float64 days since 1970, with the time of day as the fraction, and NaN where missing."""

    days: np.ndarray
    failure_count: int = 0
    failure_examples: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.days)

    @property
    def values(self) -> np.ndarray:
        return self.days

    def take(self, rows: Selection) -> Self:
        return replace(self, days=self.days[rows])

    @classmethod
    def concat(cls, columns: Sequence[Self]) -> Self:
        days = np.concatenate([column.days for column in columns])
        return cls(days, sum(column.failure_count for column in columns), _merge_examples(columns))


@dataclass(slots=True, eq=False)
class CategoricalColumn:
    """An int32 code for each row, -1 where missing, and each code's level key and raw label.

    Raw labels of one level share a key. After `take`, some codes may have no rows.
    """

    codes: np.ndarray
    keys: list[str]
    raw_labels: list[str]

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Selection) -> Self:
        return replace(self, codes=self.codes[rows])

    def count_levels(self) -> tuple[np.ndarray, list[tuple[str, str]], list[int]]:
        """Return the codes that have rows, the key and raw label of each, and its row count."""
        counts = np.bincount(self.codes + 1)[1:]
        used = np.flatnonzero(counts)
        levels = [(self.keys[code], self.raw_labels[code]) for code in used.tolist()]
        return used, levels, counts[used].tolist()

    @classmethod
    def concat(cls, columns: Sequence[Self]) -> Self:
        merged: dict[tuple[str, str], int] = {}
        codes = []
        for column in columns:
            used, levels, _ = column.count_levels()
            recoded = np.full(len(column.keys) + 1, -1, np.int32)
            recoded[used] = [merged.setdefault(level, len(merged)) for level in levels]
            codes.append(recoded.take(column.codes))
        keys, labels = [key for key, _ in merged], [label for _, label in merged]
        return cls(np.concatenate(codes), keys, labels)


@dataclass(slots=True, eq=False)
class TextColumn:
    """An object array of trimmed strings. A missing value is the empty string."""

    values: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Selection) -> Self:
        return replace(self, values=self.values[rows])

    @classmethod
    def concat(cls, columns: Sequence[Self]) -> Self:
        return cls(np.concatenate([column.values for column in columns]))


@dataclass(slots=True, eq=False)
class RawColumn:
    """Unparsed cells: an Arrow array, or a list of Python values."""

    values: Any

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Selection) -> Self:
        return replace(self, values=arrow_utils.take_cells(self.values, np.arange(len(self))[rows]))

    @classmethod
    def concat(cls, columns: Sequence[Self]) -> Self:
        return cls(arrow_utils.concatenate_cells([column.values for column in columns]))


type Column = NumericColumn | DateColumn | CategoricalColumn | TextColumn | RawColumn


@dataclass(slots=True, eq=False)
class Frame:
    """A subset of a table's rows. `index` holds their zero-based int64 row numbers."""

    index: np.ndarray
    columns: dict[str, Any]

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, name: str) -> Any:
        return self.columns[name]

    def take(self, rows: Selection) -> Frame:
        if isinstance(rows, np.ndarray) and rows.dtype == bool:
            rows = np.flatnonzero(rows)  # several times faster than masking each column
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return Frame(self.index[rows], columns)

    @staticmethod
    def concat(frames: Sequence[Frame]) -> Frame:
        if len(frames) == 1:
            return frames[0]
        columns = {
            name: column.concat([frame[name] for frame in frames])
            for name, column in frames[0].columns.items()
        }
        return Frame(np.concatenate([frame.index for frame in frames]), columns)


@dataclass(frozen=True)
class LevelCounts:
    """Row counts by level key and raw label. The counts of partitions can be added."""

    row_counts: dict[tuple[str, str], int] = field(default_factory=dict)
    missing_count: int = 0

    @classmethod
    def from_column(cls, column: CategoricalColumn) -> Self:
        _, levels, counts = column.count_levels()
        return cls(dict(zip(levels, counts, strict=True)), len(column) - sum(counts))

    def __add__(self, other: LevelCounts) -> LevelCounts:
        previous = self.row_counts.get
        sums = {level: count + previous(level, 0) for level, count in other.row_counts.items()}
        return LevelCounts(self.row_counts | sums, self.missing_count + other.missing_count)

    @cached_property
    def counts(self) -> dict[str, dict[str, int]]:
        """For each level key, the row count of each of its raw labels."""
        counts: dict[str, dict[str, int]] = {}
        for (key, label), count in self.row_counts.items():
            counts.setdefault(key, {})[label] = count
        return counts

    def __len__(self) -> int:
        return len(self.counts)

    def get_totals(self) -> dict[str, int]:
        """Return the row count of each level key."""
        return {key: sum(label_counts.values()) for key, label_counts in self.counts.items()}

    def get_display_label(self, key: str) -> str:
        """Return a level's most frequent raw label, breaking ties by sort order."""
        label_counts = self.counts[key]
        return min(label_counts, key=lambda label: (-label_counts[label], label))
