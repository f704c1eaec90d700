"""Conversion of format version 1 to the current objects.

Every object is built by an explicit keyword call, so the type checker reports any renamed or
added field. The attributes of `old` are version 1's and never change.
"""

import re
from functools import partial

import numpy as np

from oddsmith.dataset.label_encoding import LabelEncoding
from oddsmith.decision import DecisionRule
from oddsmith.decision.rules import Criterion
from oddsmith.diagnostics import Diagnostic
from oddsmith.metrics import (
    CalibrationCurve,
    ClassificationMetrics,
    Estimate,
    OperatingPoint,
    PerClassMetrics,
    ThresholdCurve,
)
from oddsmith.model import (
    AdditiveModel,
    CategoricalSchema,
    ColumnSchema,
    DateSchema,
    KnotAxis,
    LevelAxis,
    NumericSchema,
    SeasonAxis,
    Term,
    TextSchema,
    TokenAxis,
)
from oddsmith.results import ColumnNote, EvaluationResult
from oddsmith.schema import ReadOptions, normalize_level
from oddsmith.schema.options import ColumnFormat, TrainingFormat
from oddsmith.serialization import v1
from oddsmith.serialization.artifact import ModelArtifact

# Version 1 stored a tuning target only in the rule's description, which began with these words.
_CRITERION_BY_PREFIX: dict[str, Criterion] = {
    "the highest": "min_recall",
    "the one that catches": "min_precision",
    "the most precise": "best_precision",
    "the lowest": "max_flagged",
}


def migrate_v1(old: v1.Saved) -> ModelArtifact:
    return ModelArtifact(
        labels=_migrate_labels(old.labels),
        weight=old.weight,
        group=old.group,
        read_options=_migrate_read_options(old.reading),
        predictor=_migrate_predictor(old.scorer),
        evaluation=_migrate_evaluation(old.findings),
    )


def _migrate_text(text: str) -> Diagnostic:
    """Wrap a message that version 1 stored as a sentence."""
    return Diagnostic("stored_text", values={"text": text})


def _migrate_labels(old: v1.Labels) -> LabelEncoding:
    return LabelEncoding(
        target=old.target, classes_by_code=old.coded, raw_labels=old.spellings, codes=old.codes
    )


def _migrate_read_options(old: v1.Reading) -> ReadOptions:
    return ReadOptions(
        no_header=old.no_header,
        missing=old.missing,
        training_format=_migrate_training_format(old.habits) if old.habits else None,
    )


def _migrate_training_format(old: v1.Habits) -> TrainingFormat:
    return TrainingFormat(
        separator=old.separator,
        encoding=old.encoding,
        is_version_1=True,
        column_formats={name: _migrate_column_format(style) for name, style in old.styles.items()},
    )


def _migrate_column_format(old: v1.Style) -> ColumnFormat:
    return ColumnFormat(
        decimal=old.decimal,
        date_order=old.dates,
        date_separator=old.date_mark,
        pivot_year=old.last_year,
        boolean_tokens=old.answers,
        has_plus_level=old.signs,
        percent=old.percent,
        median_magnitude=old.size,
    )


def _migrate_predictor(old: v1.Scorer) -> AdditiveModel:
    columns = list(map(_migrate_feature, old.features))
    return AdditiveModel(
        columns=[schema for schema, _ in columns],
        terms=[term for _, terms in columns for term in terms],
        intercept=np.array(old.intercept),
    )


def _migrate_feature(
    old: v1.Number | v1.Category | v1.Date | v1.Text,
) -> tuple[ColumnSchema, list[Term]]:
    """Split a feature into its column's schema and its terms."""
    match old:
        case v1.Number():
            return NumericSchema(
                name=old.name,
                missing_rate=old.gap_share,
                median=old.median,
                percentile_range=old.usual_range,
                magnitude_range=old.usual_sizes,
            ), [_migrate_curve_term(old)]
        case v1.Category():
            return _migrate_category(old)
        case v1.Date():
            return DateSchema(
                name=old.name,
                missing_rate=old.gap_share,
                median=old.trend.median,
                percentile_range=old.trend.usual_range,
            ), [
                _migrate_curve_term(old.trend),
                *map(partial(_migrate_season, old.name), old.seasons),
            ]
        case v1.Text():
            term = Term(
                [TokenAxis(old.name, old.words)], np.array([*old.effects, old.gap]), old.strength
            )
            return TextSchema(
                name=old.name, missing_rate=old.gap_share, median_token_count=old.usual_terms
            ), [term]


def _migrate_curve_term(old: v1.Number) -> Term:
    axis = KnotAxis(column=old.name, knots=np.array(old.knots), extrapolate=old.extends)
    return Term(axes=[axis], effects=np.array([*old.effects, old.gap]), importance=old.strength)


def _migrate_season(column: str, old: v1.Season) -> Term:
    effects = np.pad(old.effects, ((0, 1), (0, 0)))  # the trend holds the effect of a missing date
    return Term(axes=[SeasonAxis(column, old.cycle)], effects=effects, importance=old.strength)


def _migrate_category(old: v1.Category) -> tuple[ColumnSchema, list[Term]]:
    if not all(old.levels):
        raise ValueError(f"column {old.name!r} has a level with no label")
    listed = {normalize_level(labels[0]): labels for labels in old.levels}
    pooled: dict[str, list[str]] = {}
    for label in old.rare:
        pooled.setdefault(normalize_level(label), []).append(label)
    schema = CategoricalSchema(
        name=old.name,
        missing_rate=old.gap_share,
        levels=listed | pooled,
        frequent_level_count=old.usual_levels,
    )
    is_pooled = bool(pooled)
    axis = LevelAxis(old.name, [[key] for key in listed] + [list(pooled)] * is_pooled, is_pooled)
    effects = [*old.effects, *[old.rare_effect] * is_pooled, [0.0] * len(old.gap), old.gap]
    return schema, [Term(axes=[axis], effects=np.array(effects), importance=old.strength)]


def _migrate_evaluation(old: v1.Findings) -> EvaluationResult:
    return EvaluationResult(
        target=old.target,
        classes=old.classes,
        positive=old.positive,
        row_count=old.rows,
        exclusions=[_migrate_text(text) for text in old.left_out],
        validation_method=_migrate_text(old.scheme),
        columns=[_migrate_column_note(column) for column in old.columns],
        diagnostics=[_migrate_text(text) for text in old.warnings],
        rule=_migrate_rule(old.rule),
        performance=_migrate_metrics(old.assessment),
        command=old.command,
    )


def _migrate_column_note(old: v1.ColumnNote) -> ColumnNote:
    return ColumnNote(name=old.name, kind=old.kind, diagnostics=[_migrate_text(old.note)])


def _migrate_rule(old: v1.Rule) -> DecisionRule:
    criteria = (each for prefix, each in _CRITERION_BY_PREFIX.items() if old.why.startswith(prefix))
    percentage = re.search(r"\d[\d.e-]*(?=%)", old.why)
    return DecisionRule(
        threshold=old.threshold,
        costs=np.array(old.costs) if old.costs else None,
        criterion="threshold"
        if old.basis == "given"
        else next(criteria, "threshold")
        if old.basis == "target"
        else old.basis,
        target=float(percentage[0]) / 100 if percentage else None,
    )


def _migrate_metrics(old: v1.Assessment) -> ClassificationMetrics:
    return ClassificationMetrics(
        row_count=old.rows,
        metrics=_migrate_estimates(old.metrics),
        confusion=np.array(old.confusion),
        calibration=_migrate_calibration(old.calibration),
        weighted=old.weighted,
        curve=_migrate_curve(old.curve) if old.curve else None,
        operating_points=[_migrate_operating_point(point) for point in old.alternatives],
        per_class=[_migrate_class_metrics(metrics) for metrics in old.per_class],
        constant_costs=np.array(old.constant_costs) if old.constant_costs else None,
    )


def _migrate_estimates(estimates: dict[str, v1.Estimate]) -> dict[str, Estimate]:
    return {
        name: Estimate(
            value=old.value, low=old.low, high=old.high, baseline=old.baseline, reason=old.reason
        )
        for name, old in estimates.items()
    }


def _migrate_calibration(old: v1.Calibration) -> CalibrationCurve:
    return CalibrationCurve(
        predicted=np.array(old.predicted),
        observed=np.array(old.observed),
        low=np.array(old.low),
        high=np.array(old.high),
    )


def _migrate_curve(old: v1.Curve) -> ThresholdCurve:
    return ThresholdCurve(
        thresholds=np.array(old.thresholds),
        true_positives=np.array(old.hits),
        false_positives=np.array(old.false_alarms),
    )


def _migrate_operating_point(old: v1.Alternative) -> OperatingPoint:
    return OperatingPoint(
        threshold=old.threshold,
        recall=old.recall,
        precision=old.precision,
        predicted_positive_rate=old.flagged,
    )


def _migrate_class_metrics(old: v1.ClassFigures) -> PerClassMetrics:
    return PerClassMetrics(
        row_count=old.rows,
        metrics=_migrate_estimates(old.metrics),
        curve=_migrate_curve(old.curve) if old.curve else None,
    )
