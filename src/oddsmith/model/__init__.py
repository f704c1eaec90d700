"""The fitted additive model, which is plain data, and the functions that explain it."""

from oddsmith.model.additive_model import AdditiveModel, Term
from oddsmith.model.axes import Axis, BinAxis, KnotAxis, LevelAxis, SeasonAxis, TokenAxis
from oddsmith.model.coefficients import compute_coefficients
from oddsmith.model.column_diagnostics import collect_column_diagnostics
from oddsmith.model.column_schema import (
    CategoricalSchema,
    ColumnSchema,
    DateSchema,
    NumericSchema,
    TextSchema,
)
from oddsmith.model.contrast import Contrast
from oddsmith.model.options import ModelOptions
from oddsmith.model.reasons import describe_reasons
from oddsmith.model.shape_extraction import compute_shape_functions
from oddsmith.model.shape_function import AnyShapeFunction, PairShapeFunction, ShapeFunction

__all__ = [
    "AdditiveModel",
    "AnyShapeFunction",
    "Axis",
    "BinAxis",
    "CategoricalSchema",
    "ColumnSchema",
    "Contrast",
    "DateSchema",
    "KnotAxis",
    "LevelAxis",
    "ModelOptions",
    "NumericSchema",
    "PairShapeFunction",
    "SeasonAxis",
    "ShapeFunction",
    "Term",
    "TextSchema",
    "TokenAxis",
    "collect_column_diagnostics",
    "compute_coefficients",
    "compute_shape_functions",
    "describe_reasons",
]
