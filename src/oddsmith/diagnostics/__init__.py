"""Structured notes and warnings, and the messages of all of them."""

from oddsmith.diagnostics import (
    dataset,
    estimators,
    inference,
    model,
    monitoring,
    reading,
    validation,
)
from oddsmith.diagnostics.diagnostic import Diagnostic, warn

__all__ = [
    "Diagnostic",
    "dataset",
    "estimators",
    "inference",
    "model",
    "monitoring",
    "reading",
    "validation",
    "warn",
]
