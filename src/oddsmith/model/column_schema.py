"""What a model records about each input column, independently of the column's effect."""

from typing import Any

import msgspec


class _Schema(msgspec.Struct, tag_field="kind", eq=False):
    name: str
    missing_rate: float  # in the training data

    @property
    def kind(self) -> Any:
        return self.__struct_config__.tag


class NumericSchema(_Schema, tag="number"):
    median: float
    percentile_range: tuple[float, float]  # the 5th and 95th percentiles
    magnitude_range: tuple[float, float]  # the 1st and 99th percentiles of non-zero |value|
    is_binary: bool = False


class DateSchema(_Schema, tag="date"):
    median: float  # days since 1970-01-01
    percentile_range: tuple[float, float]
    is_binary: bool = False


class CategoricalSchema(_Schema, tag="category"):
    levels: dict[str, list[str]]  # raw labels by key; both are in descending order of count
    frequent_level_count: int  # of leading levels that each hold 1% of the rows or more

    def __post_init__(self) -> None:
        if not all(self.levels.values()):
            raise ValueError(f"column {self.name!r} has a level with no label")


class TextSchema(_Schema, tag="text"):
    median_token_count: float


type ColumnSchema = NumericSchema | DateSchema | CategoricalSchema | TextSchema
