"""Column types and formats, their inference, and the parsing of cells."""

from oddsmith.schema.columns import (
    CategoricalColumn,
    Column,
    DateColumn,
    Frame,
    LevelCounts,
    NumericColumn,
    RawColumn,
    TextColumn,
)
from oddsmith.schema.normalization import (
    BOOLEAN_TOKENS,
    find_level_key,
    normalize_level,
    normalize_text,
)
from oddsmith.schema.options import ColumnKind, ReadOptions
from oddsmith.schema.type_inference import ColumnProfile

__all__ = [
    "BOOLEAN_TOKENS",
    "CategoricalColumn",
    "Column",
    "ColumnKind",
    "ColumnProfile",
    "DateColumn",
    "Frame",
    "LevelCounts",
    "NumericColumn",
    "RawColumn",
    "ReadOptions",
    "TextColumn",
    "find_level_key",
    "normalize_level",
    "normalize_text",
]
