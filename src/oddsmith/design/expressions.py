"""Arithmetic on columns, as in `I(x ** 2)` or `np.log(x + 1)`, with its derivatives.

Formula text is never passed to `eval`. Its syntax tree is translated to `Operation`s, and only the
functions in `OPERATIONS` can run.
"""

import ast
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.errors import InputError
from oddsmith.schema import Frame

type Expression = float | str | Operation  # a constant, a column's name, or an operation


@dataclass(frozen=True)
class Operation:
    name: str
    operands: tuple[Expression, ...]


def _define_comparison(compare: np.ufunc) -> tuple[Callable[..., Any], ...]:
    """A step function has no derivative that reflects its effect."""
    return lambda a, b: compare(a, b) * 1.0, lambda a, b: np.nan, lambda a, b: np.nan


# Each value is the function, then its partial derivative with respect to each operand.
FUNCTIONS: dict[str, tuple[Callable[..., Any], ...]] = {
    "I": (np.positive, lambda a: 1.0),
    "abs": (np.abs, np.sign),
    "exp": (np.exp, np.exp),
    "log": (np.log, lambda a: 1 / a),
    "log1p": (np.log1p, lambda a: 1 / (1 + a)),
    "log2": (np.log2, lambda a: 1 / (a * np.log(2))),
    "log10": (np.log10, lambda a: 1 / (a * np.log(10))),
    "sqrt": (np.sqrt, lambda a: 0.5 / np.sqrt(a)),
}
OPERATIONS = FUNCTIONS | {
    "UAdd": FUNCTIONS["I"],
    "USub": (np.negative, lambda a: -1.0),
    "Add": (np.add, lambda a, b: 1.0, lambda a, b: 1.0),
    "Sub": (np.subtract, lambda a, b: 1.0, lambda a, b: -1.0),
    "Mult": (np.multiply, lambda a, b: b, lambda a, b: a),
    "Div": (np.divide, lambda a, b: 1 / b, lambda a, b: -a / b**2),
    "Pow": (lambda a, b: a**b, lambda a, b: b * a ** (b - 1), lambda a, b: a**b * np.log(a)),
    "Lt": _define_comparison(np.less),
    "LtE": _define_comparison(np.less_equal),
    "Gt": _define_comparison(np.greater),
    "GtE": _define_comparison(np.greater_equal),
    "Eq": _define_comparison(np.equal),
    "NotEq": _define_comparison(np.not_equal),
}


def translate_expression(node: ast.expr, resolve_name: Callable[[str], str]) -> Expression:
    """Translate a Python syntax tree. Raises InputError for anything but `OPERATIONS`."""
    operands: list[ast.expr]
    match node:
        case ast.Constant(int() | float() as value):
            return float(value) if abs(value) <= sys.float_info.max else np.inf
        case ast.Call(ast.Name("Q"), [ast.Constant(str() as name)], []):
            return resolve_name(name)
        case ast.Name() | ast.Attribute():  # `a.b` is a column's name, never an attribute
            return resolve_name(ast.unparse(node))
        case ast.Call(function, [_] as operands, []) if get_function_name(function) in FUNCTIONS:
            name = get_function_name(function)
        case ast.BinOp(_, ast.BitXor(), _):
            raise InputError("Write a power as x ** 2, not x ^ 2.")
        case ast.UnaryOp(operator, operand):
            name, operands = type(operator).__name__, [operand]
        case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
            name, operands = type(operator).__name__, [left, right]
        case _:
            name = ""
    if name not in OPERATIONS:
        raise InputError(
            f"{ast.unparse(node)} is not allowed. A term may use numbers, numeric columns, "
            f"+ - * / **, comparisons and the one-argument functions {', '.join(FUNCTIONS)}; or it "
            "may be a call of C, bs, cr or ns."
        )
    return Operation(name, tuple(translate_expression(each, resolve_name) for each in operands))


def get_function_name(node: ast.expr) -> str:
    return ast.unparse(node).removeprefix("np.")


def list_columns(expression: Expression) -> tuple[str, ...]:
    if isinstance(expression, Operation):
        columns = (name for operand in expression.operands for name in list_columns(operand))
        return tuple(dict.fromkeys(columns))
    return (expression,) if isinstance(expression, str) else ()


def evaluate_term(name: str, expression: Expression, frame: Frame) -> np.ndarray:
    """Evaluate `expression`, and raise InputError, naming the term, unless it is finite."""
    values = _evaluate_expression(expression, frame)
    if isinstance(expression, Operation) and not np.isfinite(values).all():
        row = int(np.isfinite(values).argmin())
        inputs = (f"{each} = {frame[each].values[row]:g}" for each in list_columns(expression))
        raise InputError(
            f"Formula term {name!r} is not a finite number in row {frame.index[row] + 1:,}, "
            f"where {' and '.join(inputs)}."
        )
    return values


@np.errstate(all="ignore")
def differentiate_expression(expression: Expression, frame: Frame, column: str) -> Any:
    """Return the derivative with respect to `column`: a scalar, or one value per row."""
    if not isinstance(expression, Operation):
        return float(expression == column)
    values = [_evaluate_expression(operand, frame) for operand in expression.operands]
    return sum(
        derivative(*values) * differentiate_expression(operand, frame, column)
        for operand, derivative in zip(
            expression.operands, OPERATIONS[expression.name][1:], strict=True
        )
        if column in list_columns(operand)
    )


@np.errstate(all="ignore")
def _evaluate_expression(expression: Expression, frame: Frame) -> Any:
    if isinstance(expression, Operation):
        values = (_evaluate_expression(operand, frame) for operand in expression.operands)
        return OPERATIONS[expression.name][0](*values)
    return frame[expression].values if isinstance(expression, str) else np.float64(expression)
