"""Labels for the slots of an axis."""

from itertools import pairwise

from oddsmith.formatting import format_date, format_value
from oddsmith.model.axes import SEASON_LABELS, Axis, BinAxis, KnotAxis, LevelAxis, SeasonAxis
from oddsmith.model.column_schema import CategoricalSchema, ColumnSchema

INFREQUENT_LEVELS = "(rare levels)"
OTHER_LEVELS = "(other levels)"
MISSING = "(blank)"


def format_axis_name(axis: Axis) -> str:
    return f"{axis.column} ({axis.period})" if isinstance(axis, SeasonAxis) else axis.column


def format_slot_labels(axis: Axis, schema: ColumnSchema) -> list[str]:
    """Return a label for each slot but the last, which is for missing values."""
    match axis:
        case KnotAxis():
            return [format_value(knot, schema.kind) for knot in axis.knots]
        case BinAxis():  # unlike a summary, a scorecard needs the exact edges
            edges = [format_date(x) if schema.kind == "date" else f"{x:.15g}" for x in axis.edges]
            inner = [f"[{low}, {high})" for low, high in pairwise(edges)]
            return (
                [f"under {edges[0]}", *inner, f"at least {edges[-1]}"] if edges else ["any value"]
            )
        case LevelAxis():
            assert isinstance(schema, CategoricalSchema)
            listed = axis.levels[: len(axis.levels) - axis.pooled]
            labels = [", ".join(schema.levels[key][0] for key in keys) for keys in listed]
            return [*labels, *[INFREQUENT_LEVELS] * axis.pooled, OTHER_LEVELS]
        case SeasonAxis():
            return SEASON_LABELS[axis.period]
    return axis.tokens


def get_observed_slots(axis: Axis, schema: ColumnSchema) -> list[int]:
    """Return the slots, less those for other levels and missing values if training had none."""
    slots = list(range(axis.slot_count))
    level_count = len(schema.levels) if isinstance(schema, CategoricalSchema) else 0
    if isinstance(axis, LevelAxis) and len(axis.slot_by_key) == level_count:
        del slots[-2]
    return slots if schema.missing_rate else slots[:-1]
