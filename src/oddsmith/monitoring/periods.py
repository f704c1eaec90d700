"""The periods into which a `time` column divides the rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.errors import InputError, Parameter
from oddsmith.formatting import format_number
from oddsmith.schema import CategoricalColumn, DateColumn

MAX_PERIODS = 60
# Each calendar unit, with the longest span of days for which it is used. Longer spans use years.
_MAX_DAYS_BY_UNIT = {"D": 31, "W": 92, "M": 1790}
_DAYS_SINCE_MONDAY = 3  # on 1970-01-01, from which NumPy counts weeks


@dataclass(frozen=True)
class Periods:
    """Calendar periods for a column of dates, and each distinct value for any other column."""

    labels: list[str]
    starts: list[Any]  # ascending: days since 1970, numbers or level keys

    @staticmethod
    def from_columns(name: str, columns: Iterable[Any]) -> Periods:
        """Find the periods from the partitions of the column `name`."""
        labels: dict[Any, str] = {}
        for column in columns:
            if isinstance(column, CategoricalColumn):
                labels = dict(zip(column.keys, column.raw_labels, strict=True)) | labels
            else:
                values = column.values[np.isfinite(column.values)]
                if isinstance(column, DateColumn):  # only the first and the last matter
                    values = np.array(
                        [*labels, *([values.min(), values.max()] if len(values) else [])]
                    )
                    labels = dict.fromkeys([values.min(), values.max()] if len(values) else [], "")
                else:
                    labels |= {
                        x: format_number(x) for x in np.unique(values)[: MAX_PERIODS + 1].tolist()
                    }
            _validate_period_count(name, len(labels))
        if not labels:
            raise InputError(t"{Parameter('time', name)} has no values.")
        if isinstance(column, DateColumn):
            labels = _list_calendar_periods(min(labels), max(labels))
            _validate_period_count(name, len(labels))
        return Periods([labels[start] for start in sorted(labels)], sorted(labels))

    def assign_rows(self, column: Any) -> np.ndarray:
        """Return each row's period index, or -1 where it is missing."""
        if isinstance(column, CategoricalColumn):
            return np.array([*map(self.starts.index, column.keys), -1])[column.codes]
        indices = np.searchsorted(self.starts, column.values, side="right") - 1
        return np.where(np.isfinite(column.values), indices, -1)


def _list_calendar_periods(first_day: float, last_day: float) -> dict[float, str]:
    """Return the label of every period from `first_day` to `last_day`, by its first day."""
    units = (unit for unit, span in _MAX_DAYS_BY_UNIT.items() if last_day - first_day <= span)
    unit = next(units, "Y")
    offset = _DAYS_SINCE_MONDAY if unit == "W" else 0
    first, last = (np.floor([first_day, last_day]) + offset).astype("M8[D]").astype(f"M8[{unit}]")
    periods = np.append(np.arange(first, last), last)
    starts = periods.astype("M8[D]") - np.timedelta64(offset, "D")
    labels = [f"week of {start}" for start in starts] if unit == "W" else map(str, periods)
    return dict(zip(starts.astype(float).tolist(), labels, strict=True))


def _validate_period_count(name: str, period_count: int) -> None:
    if period_count > MAX_PERIODS:
        raise InputError(
            t"{Parameter('time', name)} gives more than {MAX_PERIODS} periods. It needs dates "
            t"within {MAX_PERIODS} years, or at most {MAX_PERIODS} distinct values."
        )
