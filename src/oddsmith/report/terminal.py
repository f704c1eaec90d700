"""The one-screen summary that `fit` and `evaluate` print. Each section yields its lines."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from rich.cells import set_cell_size

from oddsmith.formatting import (
    format_metric,
    format_names,
    format_percent,
    format_threshold,
)
from oddsmith.metrics import METRICS
from oddsmith.model import AnyShapeFunction
from oddsmith.report.confusion import format_confusion
from oddsmith.report.descriptions import (
    describe_abstention,
    describe_alternative_splits,
    format_interval,
)
from oddsmith.report.segments import format_segments
from oddsmith.report.text_layout import (
    LINE_WIDTH,
    format_table,
    format_warnings,
    join_sections,
    measure_width,
    wrap_text,
)
from oddsmith.results import ColumnNote, EvaluationResult

_SUMMARY_METRICS = ("accuracy", "precision", "recall", "f1", "auc", "log_loss")
_MAX_CLASSES = 12
_MAX_COLUMN_GROUPS = 8
_MAX_NAMES_PER_GROUP = 10
_MAX_EFFECTS = 4
_MAX_INTERACTIONS = 2


def format_summary(result: EvaluationResult, effects: Sequence[AnyShapeFunction] = ()) -> str:
    """Summarise `result`, and the first few of `effects`, which are in order of importance."""
    sections = (
        _format_target(result),
        _format_columns(result),
        format_warnings(result.warnings),
        _format_metrics(result),
        _format_decision_rule(result),
        *format_segments(result),
        _format_effects(result, effects),
    )
    return join_sections(sections)


def _format_target(result: EvaluationResult) -> Iterator[str]:
    if result.positive is None:
        names = format_names(result.classes, _MAX_CLASSES)
        event = f"which of {len(result.classes):,} classes {result.target} is: {names}"
    else:
        totals = result.performance.class_totals
        prevalence = format_percent(totals[1] / totals.sum(), digits=3)
        event = (
            f"whether {result.target} is {result.positive}, the positive class "
            f"({prevalence} of the rows judged), rather than {result.classes_by_code[0]}"
        )
    yield from wrap_text(f"Predicting {event}.")
    yield from wrap_text(
        " ".join([f"{result.row_count:,} rows used.", *map(str, result.exclusions)])
    )


def _format_columns(result: EvaluationResult) -> Iterator[str]:
    """Group the columns by kind and note. With too many groups, drop the notes' counts."""
    has_counts = (
        len({(column.kind, column.note) for column in result.columns}) <= _MAX_COLUMN_GROUPS
    )
    groups = defaultdict(list)
    for column in sorted(result.columns, key=lambda column: column.kind):
        groups[column.kind, column.note if has_counts else _drop_counts(column)].append(column.name)
    if groups:
        yield "Columns"
    for (kind, note), names in groups.items():
        text = format_names(names, _MAX_NAMES_PER_GROUP)
        yield from wrap_text(f"{text} ({note})" if note else text, f"  {kind:9}")


def _drop_counts(column: ColumnNote) -> str:
    if column.kind == "ignored":
        return column.note
    return "; ".join(str(note) for note in column.diagnostics if not getattr(note, "values", None))


def _format_metrics(result: EvaluationResult) -> Iterator[str]:
    averaging = " (precision to AUC: means over the classes)" if result.positive is None else ""
    yield from wrap_text(f"Figures from {result.validation_method}{averaging}")
    rows = [["", "value", "95% interval", "no model"]]
    footnotes = []
    for name in _SUMMARY_METRICS:
        estimate, title = result.performance.metrics[name], METRICS[name].title
        baseline = format_metric(estimate.baseline) + (" majority" if name == "accuracy" else "")
        rows.append([title, format_metric(estimate.value), format_interval(estimate), baseline])
        if estimate.value is None:
            footnotes += wrap_text(f"{title} is undefined: {estimate.reason}", "  ")
    left, right = format_table(rows, justify="left"), format_confusion(result)
    left_width = measure_width(left) + 2
    if left_width + measure_width(right) <= LINE_WIDTH and len(right) <= len(left):
        for left_line, right_line in zip_longest(left, right, fillvalue=""):
            yield (set_cell_size(left_line, left_width) + right_line).rstrip()
    else:
        yield from (*left, "", *right)
    yield from footnotes
    for sentence in describe_alternative_splits(result):
        yield from wrap_text(sentence, "  ")


def _format_decision_rule(result: EvaluationResult) -> Iterator[str]:
    rule, performance = result.rule, result.performance
    if rule.threshold is None:
        yield f"Each {'decided ' * bool(rule.action_count)}row gets {rule.description}."
    else:
        yield from wrap_text(f"Threshold {format_threshold(rule.threshold)}: {rule.description}.")
    if rule.action_count:
        yield from wrap_text(describe_abstention(result), "  ")
    elif rule.target is not None and (flagged := performance.metrics.get("flagged")):
        is_temporal = result.validation_method.code == "temporal_holdout"
        subject = "With the model of the earlier rows, it" if is_temporal else "It"
        yield f"  {subject} flags {format_percent(flagged.value, digits=3)} of these rows."
    if (constant_costs := performance.constant_costs) is not None:
        cost, costs = performance.metrics["cost"], list(map(format_metric, constant_costs))
        if rule.threshold is None:
            code = constant_costs.argmin()
            baseline = (
                f"always saying {result.classes_by_code[code]}, the cheapest fixed answer, "
                f"costs {costs[code]}"
            )
        else:
            baseline = f"flagging everyone costs {costs[1]}, no one {costs[0]}"
        yield from wrap_text(
            f"Cost {format_metric(cost.value)} a row ({format_interval(cost)}); {baseline}.", "  "
        )
    if rule.criterion == "default":
        for point in performance.operating_points:
            yield (
                f"  at {format_threshold(point.threshold):<7} recall {point.recall:.2f}, "
                f"precision {point.precision:.2f}, "
                f"{format_percent(point.predicted_positive_rate)} of rows flagged"
            )


def _format_effects(result: EvaluationResult, effects: Sequence[AnyShapeFunction]) -> Iterator[str]:
    effects = [effect for effect in effects if effect.importance > 0]
    main_effects = [effect for effect in effects if effect.kind != "pair"]
    pairs = [effect for effect in effects if effect.kind == "pair"]
    suffix = "" if result.positive is None else f" on the odds of {result.positive}"
    for heading, members in (
        (f"Strongest effects{suffix}", main_effects[:_MAX_EFFECTS]),
        ("Pairs of columns that interact", pairs[:_MAX_INTERACTIONS]),
    ):
        if members:
            yield heading
        for effect in members:
            description = f"{effect.name}: {effect.describe(result.classes_by_code)}"
            yield from wrap_text(description, "  ", hanging_indent=2)
    if weaker := [pair.name for pair in pairs[_MAX_INTERACTIONS:]]:
        yield from wrap_text(f"also {format_names(weaker, _MAX_EFFECTS)}", "  ", hanging_indent=2)
