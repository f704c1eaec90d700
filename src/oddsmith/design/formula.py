"""Wilkinson formulas, such as `y ~ a * b + bs(x, df=4)`, parsed into terms.

formulaic supplies the grammar. Its evaluator, which calls `eval`, is not used.
"""

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from oddsmith.design.expressions import (
    Expression,
    get_function_name,
    list_columns,
    translate_expression,
)
from oddsmith.design.regression_splines import SPLINE_KINDS, SplineSpec
from oddsmith.errors import InputError

MAX_EXPANDED_TERMS = 10_000  # before duplicates merge; bounds the time that expansion takes

_STRING_OR_QUOTED_NAME = re.compile(r"""(?P<string>"[^"]*"|'[^']*')|`(?P<name>[^`]+)`""")
_PLACEHOLDER = re.compile(r"_quoted_(?P<hex>(?:[0-9a-f]{2})+)_")


@dataclass(frozen=True)
class Factor:
    """One variable of a term: a column, a transformation of columns, or a spline of either."""

    name: str
    expression: Expression
    spline: SplineSpec | None = None
    is_categorical: bool = False  # declared with C()
    baseline: str | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return list_columns(self.expression)

    @property
    def is_column(self) -> bool:
        return isinstance(self.expression, str) and self.spline is None


type FormulaTerm = tuple[Factor, ...]  # the product of its factors


def get_variables(term: FormulaTerm) -> frozenset[Factor]:
    """Return the factors of `term` without their spelling, so that `C(x)` equals `x`."""
    return frozenset(Factor("", factor.expression, factor.spline) for factor in term)


class Formula:
    """A tokenized formula, whose column names are not yet resolved.

    Attributes
    ----------
    text : str
        The formula as it was given.
    target : str
        The name on the left-hand side, without backticks.
    """

    def __init__(self, text: str) -> None:
        from formulaic.parser import DefaultFormulaParser  # imports pandas, which is slow

        if not isinstance(text, str):
            raise TypeError(f"A formula must be a string, not {type(text).__name__}.")
        self.text = text
        self._parser = DefaultFormulaParser(feature_flags={"twosided"})
        with self._translate_errors():
            self._tokens = list(
                self._parser.get_tokens_from_formula(_encode_names(text), context={})
            )
        match self._tokens:
            case [target, tilde, *_] if target.kind.value == "name" and tilde.token == "~":
                self.target = _decode_names(target.token, "{}")
            case _:
                raise InputError(
                    f"The formula {text!r} must start with the target column and '~', as in "
                    "'y ~ a + b'. Put a name that has spaces or symbols in backticks."
                )

    def build_terms(
        self, resolve_name: Callable[[str], str], available_columns: Sequence[str]
    ) -> list[FormulaTerm]:
        """Expand the right-hand side, by increasing degree.

        Parameters
        ----------
        resolve_name : callable
            Maps a name in the formula to a column name, or raises InputError.
        available_columns : sequence of str
            The columns to which `.` expands.

        Returns
        -------
        list of FormulaTerm
            The terms without the intercept, which a formula cannot remove.
        """

        def resolve_token(name: str) -> str:
            return resolve_name(_decode_names(name, "{}"))

        tokens = []
        for token in self._tokens:
            with prefix_term_errors(token.token):
                is_name = token.kind.value == "name"
                tokens.append(
                    token.copy_with_attrs(token=resolve_token(token.token)) if is_name else token
                )
        context = {
            "__formulaic_variables_available__": available_columns,
            "__formulaic_variables_used_lhs__": [],
        }
        with self._translate_errors():
            tree = self._parser.get_ast_from_tokens(tokens, context=context)
            _bound_term_count(tree, len(available_columns))
            expanded = self._parser.get_terms_from_ast(tree, context=context).rhs
        terms = sorted((term.factors for term in expanded), key=len)
        intercepts = [term for term in terms if all(f.eval_method.value == "literal" for f in term)]
        if not intercepts:
            raise InputError(f"The formula {self.text!r} cannot remove the intercept.")
        return [_build_term(term, resolve_token) for term in terms if term not in intercepts]

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        from formulaic.errors import FormulaicError

        try:
            yield
        except InputError:
            raise
        except SyntaxError as error:
            raise InputError(
                f"Formula term {_decode_names(error.text or self.text).strip()!r}: {error.msg}. "
                "Put a name that has spaces or symbols in backticks."
            ) from None
        except RecursionError:
            raise InputError("The formula is too long. Write '.' for all other columns.") from None
        except Exception as error:  # formulaic lets internal errors escape, as for "(]"
            is_descriptive = isinstance(error, FormulaicError | ValueError)
            reason = (
                _decode_names(str(error).partition("\n")[0]) if is_descriptive else "syntax error."
            )
            raise InputError(f"The formula {self.text!r} is not valid: {reason}") from None


def _encode_names(text: str) -> str:
    """Replace each name in backticks with an identifier, which any Python call accepts."""
    return _STRING_OR_QUOTED_NAME.sub(
        lambda match: match["string"] or f"_quoted_{match['name'].encode().hex()}_", text
    )


def _decode_names(text: str, template: str = "`{}`") -> str:
    return _PLACEHOLDER.sub(
        lambda match: template.format(bytes.fromhex(match["hex"]).decode(errors="replace")), text
    )


@contextmanager
def prefix_term_errors(term: str) -> Iterator[None]:
    """Name `term` in any InputError."""
    try:
        yield
    except InputError as error:
        message = _decode_names(error.message) if isinstance(error.message, str) else error.message
        raise InputError(t"Formula term {_decode_names(term)!r}: {message}") from None


def _bound_term_count(node: Any, available_count: int) -> int:
    """Return an upper bound on the terms of a subtree, since expansion can be exponential."""
    if not hasattr(node, "operator"):
        return 1
    counts = [_bound_term_count(child, available_count) for child in node.args]
    match node.operator.symbol, counts:
        case ".", _:
            count = available_count
        case "*" | ":" | "/" | "in", [left, right]:
            count = left * right + left + right
        case "**" | "^", [base, _]:
            exponent = int(node.args[1].token) if str(node.args[1]).isdecimal() else 0
            if not hasattr(node.args[0], "operator"):  # R would silently ignore the exponent
                raise ValueError(f"write I({node.args[0]} ** 2) for a power of a column.")
            if not exponent:
                raise ValueError("the exponent of a group of terms must be a positive integer.")
            count = max(base, 2) ** min(exponent, MAX_EXPANDED_TERMS.bit_length())
        case _:
            count = sum(counts)
    if count > MAX_EXPANDED_TERMS:
        raise ValueError(f"it expands to more than {MAX_EXPANDED_TERMS:,} terms.")
    return count


def _build_term(parsed: Iterable[Any], resolve_name: Callable[[str], str]) -> FormulaTerm:
    """Two spellings of one variable, as in `C(x):x`, are one factor."""
    factors = (_build_factor(each, resolve_name) for each in parsed)
    return tuple({get_variables((factor,)): factor for factor in factors}.values())


def _build_factor(parsed: Any, resolve_name: Callable[[str], str]) -> Factor:
    if parsed.eval_method.value == "lookup":
        return Factor(parsed.expr, parsed.expr)
    name = _decode_names(parsed.expr)
    with prefix_term_errors(name):
        match ast.parse(parsed.expr, mode="eval").body:
            case ast.Call(ast.Name("C" | "factor"), [first, *arguments], keywords):
                column = translate_expression(first, resolve_name)
                if not isinstance(column, str):
                    raise InputError("C takes a column. For a threshold, write I(x > 0).")
                return Factor(name, column, None, True, _parse_baseline(arguments, keywords))
            case ast.Call(ast.Name(kind), [first, *arguments], keywords) if kind in SPLINE_KINDS:
                spline = _parse_spline(kind, arguments, keywords)
                factor = Factor(name, translate_expression(first, resolve_name), spline)
            case node:
                expression = translate_expression(node, resolve_name)
                factor = Factor(expression if isinstance(expression, str) else name, expression)
        if not factor.columns:
            raise InputError("It uses no column.")
    return factor


def _parse_baseline(arguments: list[ast.expr], keywords: list[ast.keyword]) -> str | None:
    """Accept `baseline=`, patsy's `Treatment(...)` and formulaic's `contr.treatment(...)`."""
    match arguments, keywords:
        case [], []:
            return None
        case [], [ast.keyword("baseline", level)]:
            return str(_parse_literal(level))
        case [
            ast.Call(function, [level], [])
            | ast.Call(function, [], [ast.keyword("reference" | "base", level)])
        ], [] if get_function_name(function) in ("Treatment", "contr.treatment"):
            return str(_parse_literal(level))
    raise InputError("Write C(column), or C(column, Treatment('level')) to choose the baseline.")


def _parse_spline(kind: str, arguments: list[ast.expr], keywords: list[ast.keyword]) -> SplineSpec:
    options = {keyword.arg: _parse_literal(keyword.value) for keyword in keywords}
    if len(arguments) > 1 or (arguments and "df" in options):
        raise InputError(f"Write {kind}(column, df=4), and pass other arguments by keyword.")
    if arguments:
        options["df"] = _parse_literal(arguments[0])
    return SplineSpec.from_options(kind, options)


def _parse_literal(node: ast.expr) -> Any:
    if isinstance(node, ast.Call) and get_function_name(node.func) == "c":  # R's spelling of a list
        return list(map(_parse_literal, node.args))
    try:
        return ast.literal_eval(node)
    except TypeError, ValueError:
        raise InputError(
            f"{_decode_names(ast.unparse(node))} must be a number, a list or a quoted string."
        ) from None
