"""The evaluation of a trained model on another labelled table."""

from msgspec import structs

from oddsmith.dataset.dataset import open_dataset
from oddsmith.dataset.options import (
    ColumnNames,
    DatasetOptions,
    TableKeywords,
    is_path,
    validate_keywords,
)
from oddsmith.decision import DecisionRule, check_target
from oddsmith.diagnostics import Diagnostic
from oddsmith.results import EvaluationResult
from oddsmith.serialization.artifact import ModelArtifact
from oddsmith.validation.predictions import predict_new_table
from oddsmith.validation.sample_size import check_sample_size
from oddsmith.validation.segments import read_segmentations


def evaluate_table(
    artifact: ModelArtifact,
    rule: DecisionRule,
    data: object,
    by: ColumnNames | None,
    options: TableKeywords,
) -> EvaluationResult:
    """Return the artifact's evaluation, with the rows and the metrics of `data` instead."""
    validate_keywords(options, TableKeywords.__optional_keys__)
    dataset_options = DatasetOptions.from_keywords(
        target=artifact.labels.target,
        features=list(artifact.predictor.kinds),
        weight=artifact.weight,
        group=artifact.group,
        by=by,
        read_options=artifact.read_options,
        **options,
    )
    with open_dataset(data, dataset_options, artifact.labels) as dataset:
        segmentations = read_segmentations(dataset)
        predictions, diagnostics = predict_new_table(artifact.predictor, dataset)
    for role, column in (("weight", artifact.weight), ("group", artifact.group)):
        if column and not getattr(dataset.roles, role):
            diagnostics.append(Diagnostic("absent_role_column", column, {"role": role}))
    predicted = rule.predict_outcomes(predictions.probabilities)
    performance = predictions.compute_metrics(rule, predicted)
    classes = artifact.labels.classes_by_code
    diagnostics += check_sample_size(predictions.y, predictions.weight, classes)
    diagnostics += check_target(rule, performance)
    return structs.replace(
        artifact.evaluation,
        row_count=dataset.row_count,
        exclusions=dataset.exclusions,
        validation_method=Diagnostic(
            "given_rows", values={"table": str(data) if is_path(data) else None}
        ),
        diagnostics=diagnostics,
        rule=rule,
        performance=performance,
        segments=predictions.evaluate_segments(segmentations, rule, predicted),
        alternative_splits=[],
    )
