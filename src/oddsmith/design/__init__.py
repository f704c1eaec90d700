"""Bases, terms and the design matrix: the encoder behind `fit`, `infer` and the lab."""

from oddsmith.design.basis import (
    Basis,
    IndicatorBasis,
    LinearBasis,
    TableBasis,
    TokenBasis,
    multiply_bases,
)
from oddsmith.design.design import Design, PenaltyGroup, PenaltyType, TermSpec

__all__ = [
    "Basis",
    "Design",
    "IndicatorBasis",
    "LinearBasis",
    "PenaltyGroup",
    "PenaltyType",
    "TableBasis",
    "TermSpec",
    "TokenBasis",
    "multiply_bases",
]
