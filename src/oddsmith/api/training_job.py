"""The steps from an open dataset to a model artifact, which `fit` and the estimator share."""

from functools import partial
from typing import Any

from oddsmith.dataset.dataset import Dataset, get_feature_kinds
from oddsmith.dataset.label_encoding import LabelEncoding
from oddsmith.dataset.options import parse_column_list, parse_column_pairs, pop_keywords
from oddsmith.decision import DecisionOptions, DecisionRule
from oddsmith.diagnostics import Diagnostic
from oddsmith.errors import InputError
from oddsmith.metrics import ClassificationMetrics
from oddsmith.model import AdditiveModel, ModelOptions, collect_column_diagnostics
from oddsmith.monitoring.input_checks import check_parse_failures
from oddsmith.monitoring.profiles import build_reference
from oddsmith.results import ColumnNote, EvaluationResult
from oddsmith.serialization.artifact import ModelArtifact
from oddsmith.training.trainer import train_model
from oddsmith.validation.predictions import predict_dataset

_MAX_LISTED_COLUMNS = 8


def pop_model_options(keywords: dict[str, Any]) -> ModelOptions:
    """Remove the keywords about the model, and parse them."""
    given = pop_keywords(keywords, ModelOptions.__struct_fields__)
    for name in given.keys() & {"increasing", "decreasing"}:
        given[name] = parse_column_list(given[name])
    given["pair"] = parse_column_pairs(given.get("pair", ()))
    return ModelOptions(**given)


class TrainingJob:
    """A dataset's feature columns and rows, and `train`, which fits any subset of the rows."""

    def __init__(self, dataset: Dataset, options: ModelOptions) -> None:
        self.dataset, self.columns = dataset, dataset.select_columns()
        self.kinds = get_feature_kinds(self.columns)
        if not self.kinds:
            notes = "".join(f"\n  {c.name}: {c.note}" for c in self.columns[:_MAX_LISTED_COLUMNS])
            raise InputError(f"{dataset.table.name} has no column to learn from.{notes}")
        class_count = len(dataset.labels.classes_by_code)
        options = options.resolve_columns(dataset.table.resolve_name, self.kinds, class_count)
        self.rows = dataset.load_rows(self.kinds)
        self.read_options = dataset.get_fitted_read_options(self.kinds)
        self.train = partial(
            train_model,
            kinds=self.kinds,
            class_count=class_count,
            options=options,
            seed=dataset.options.seed,
        )

    def run_without_validation(self, labels: LabelEncoding) -> ModelArtifact:
        """Train on all rows, and evaluate on the same rows. `labels` names the classes."""
        predictor = self.train(self.rows)
        rule = DecisionOptions().build_rule(len(labels.classes_by_code))
        performance = predict_dataset(predictor, self.rows).compute_metrics(rule)
        diagnostics = check_parse_failures(self.rows.sample.frame)
        return self.build_artifact(
            labels, predictor, rule, performance, Diagnostic("training_rows"), diagnostics
        )

    def build_artifact(
        self,
        labels: LabelEncoding,
        predictor: AdditiveModel,
        rule: DecisionRule,
        performance: ClassificationMetrics,
        validation_method: Diagnostic,
        diagnostics: list[Diagnostic],
    ) -> ModelArtifact:
        predictor.reference = build_reference(predictor, rule, self.rows.sample)
        fitted_columns = {
            name: ColumnNote(name, self.kinds[name], notes)
            for name, notes in collect_column_diagnostics(predictor).items()
        }
        evaluation = EvaluationResult(
            target=labels.target,
            classes=labels.classes,
            positive=labels.positive,
            row_count=self.dataset.row_count,
            exclusions=self.dataset.exclusions,
            validation_method=validation_method,
            columns=[fitted_columns.get(column.name, column) for column in self.columns],
            diagnostics=diagnostics,
            rule=rule,
            performance=performance,
        )
        return ModelArtifact(
            labels=labels,
            weight=self.dataset.roles.weight,
            group=self.dataset.roles.group,
            read_options=self.read_options,
            predictor=predictor,
            evaluation=evaluation,
        )
