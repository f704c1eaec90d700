"""How the model treats each column, derived from its fitted terms."""

from collections.abc import Iterator

import numpy as np

from oddsmith.diagnostics import Diagnostic
from oddsmith.model.additive_model import AdditiveModel, Term
from oddsmith.model.axes import BinAxis, KnotAxis, LevelAxis, SeasonAxis, TokenAxis
from oddsmith.model.column_schema import CategoricalSchema, ColumnSchema, DateSchema, NumericSchema


def collect_column_diagnostics(model: AdditiveModel) -> dict[str, list[Diagnostic]]:
    """Return the notes on each column, by name."""
    paired = {name for pair in model.pairs for name in pair}
    return {
        name: list(_diagnose_column(schema, model.terms_by_columns[name,], name in paired))
        for name, schema in model.schemas.items()
    }


def _diagnose_column(
    schema: ColumnSchema, terms: list[Term], is_paired: bool
) -> Iterator[Diagnostic]:
    if schema.missing_rate == 1:
        yield Diagnostic("empty_column")
        return
    for term in terms:
        yield from _diagnose_term(schema, term)
    if is_paired:
        yield Diagnostic("has_interaction")
    elif not any(term.effects.any() for term in terms):
        yield Diagnostic("no_effect")
        return
    if schema.missing_rate and schema.kind != "text":
        has_effect = any(term.effects[-1].any() for term in terms)
        yield Diagnostic("missing_value_effect" if has_effect else "missing_value_is_typical")


def _diagnose_term(schema: ColumnSchema, term: Term) -> Iterator[Diagnostic]:
    match term.axes[0], schema:
        case KnotAxis(knots=knots), NumericSchema() | DateSchema():
            sloped_count = np.count_nonzero(np.diff(term.effects[:-1], axis=0).any(axis=1))
            if len(knots) == 1:
                yield Diagnostic("constant_column")
            elif sloped_count > 1:
                yield Diagnostic("curved_effect")
            elif sloped_count and len(knots) > 2:
                yield Diagnostic("clipped_linear_effect")
            elif sloped_count:
                yield Diagnostic("binary_effect" if schema.is_binary else "linear_effect")
        case BinAxis(slot_count=slot_count), _:
            yield Diagnostic("bin_count", values={"count": slot_count - 1})
        case LevelAxis() as axis, CategoricalSchema(levels=levels):
            yield Diagnostic("level_count", values={"count": len(levels)})
            if axis.pooled:
                yield Diagnostic("pooled_levels", values={"count": len(axis.levels[-1])})
        case SeasonAxis(period=period), _:
            yield Diagnostic("seasonal_effect", values={"period": period})
        case TokenAxis(), _:
            token_count = int(np.count_nonzero(term.effects[:-1].any(axis=1)))
            yield Diagnostic("token_count", values={"count": token_count})
