"""`compare_models`: saved models and columns of scores, on one labelled table."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial, reduce
from typing import Unpack

import numpy as np

from oddsmith.api.comparison import Comparison
from oddsmith.api.model import Model, load
from oddsmith.atomic_write import FilePath, validate_output_paths
from oddsmith.dataset.dataset import Dataset, open_dataset
from oddsmith.dataset.options import (
    ColumnNames,
    DatasetOptions,
    TableKeywords,
    is_path,
    parse_column_list,
    validate_keywords,
)
from oddsmith.dataset.partitioned import LabeledBatch
from oddsmith.decision import DecisionOptions, DecisionRule
from oddsmith.diagnostics import Diagnostic, warn
from oddsmith.errors import InputError, Parameter, format_list
from oddsmith.monitoring.input_checks import check_parse_failures
from oddsmith.results import Label
from oddsmith.validation.comparison import Candidate, compare_candidates
from oddsmith.validation.predictions import Predictions, predict_new_table, subsample_to_memory
from oddsmith.validation.splitters import count_rows_until


def compare_models(
    data: object,
    models: Sequence[Model | FilePath] = (),
    *,
    score: ColumnNames | None = None,
    target: str | None = None,
    positive: Label | Iterable[Label] | None = None,
    threshold: float | None = None,
    weight: str | None = None,
    group: str | None = None,
    report: FilePath | None = None,
    **options: Unpack[TableKeywords],
) -> Comparison:
    """Compare models, and columns of scores from anywhere, on the same labelled rows.

    Each is compared with the first. `models` come before the `score` columns.

    Parameters
    ----------
    data : table
    models : list of Model or path
        They must have the same classes and the same positive class.
    score : str or list of str, optional
        Columns of `data` that score the positive class. One with values outside [0, 1] gets only
        the ranking metrics. A row in which any is missing is left out for every model.
    target : str, optional
        The column of labels. The default is the first model's.
    positive : label or list of labels, optional
        The positive class, when there is no model to supply it.
    threshold : float, optional
        Overrides each model's rule, and the threshold of 0.5 for a column of probabilities.
    weight, group : str, optional
        Columns of sampling weights and of groups. The defaults are the first model's, if present.
    report : path, optional
        Where to write the HTML report.
    **options
        How to read `data`; see `Model`.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> linear = oddsmith.fit("tumours.csv", "diagnosis", linear=True)
    >>> oddsmith.compare_models("tumours.csv", [linear, "tumours.json"]).models[1].name
    'tumours.json'
    """
    validate_keywords(options, TableKeywords.__optional_keys__)
    validate_output_paths([report], [data, *models])
    columns = parse_column_list(score or ())
    if len(models) + len(columns) < 2:
        raise InputError(t"Give two or more models or {Parameter('score')} columns to compare.")
    names = [str(each) if is_path(each) else f"model {n}" for n, each in enumerate(models, 1)]
    loaded = [each if isinstance(each, Model) else load(each) for each in models]
    first = loaded[0]._artifact if loaded else None
    if first is None and target is None:
        raise InputError(t"Without a model, {Parameter('target')} must name the column of labels.")
    if first and positive is not None:
        raise InputError(t"{Parameter('positive')} applies only when there is no model to set it.")
    _validate_same_classes(names, loaded)

    def open_table(
        model: Model | None, features: Sequence[str], time: str | None = None
    ) -> AbstractContextManager[Dataset]:
        artifact = model._artifact if model else first
        dataset_options = DatasetOptions.from_keywords(
            target=target or (first and first.labels.target),
            features=[*features, *filter(None, (weight, group))],  # so that each is required
            positive=positive,
            weight=weight or (first and first.weight),
            group=group or (first and first.group),
            time=time,
            read_options=artifact and artifact.read_options,
            **options,
        )
        return open_dataset(data, dataset_options, artifact.labels if artifact else None)

    scored, diagnostics = [], []
    rules: list[DecisionRule | None] = []
    for name, model in zip(names, loaded, strict=True):
        with open_table(model, list(model._artifact.predictor.kinds)) as dataset:
            predictions, drift = predict_new_table(model._artifact.predictor, dataset)
        scored.append(predictions)
        rules.append(model._get_rule(threshold))
        diagnostics += drift
        # After a temporal holdout the saved model is refitted, so it has seen the latest rows too.
        if "latest_time" in (split := model._artifact.evaluation.validation_method.values):
            # An unreadable time column must not prevent the comparison, which does not use it.
            with suppress(InputError), open_table(model, [], split["time"]) as dated:
                if row_count := count_rows_until(dated, split["latest_time"]):
                    values = {"model": name, "row_count": row_count}
                    diagnostics.append(Diagnostic("training_period_rows", split["time"], values))
    if columns:
        with open_table(None, columns) as dataset:
            for column in map(dataset.table.resolve_name, columns):
                predictions, failures = _read_score_column(dataset, column)
                is_probability = (
                    0 <= predictions.probabilities.min() <= predictions.probabilities.max() <= 1
                )
                names.append(column)
                scored.append(predictions)
                rules.append(
                    DecisionOptions(threshold=threshold).build_rule(2) if is_probability else None
                )
                diagnostics += failures

    common = reduce(partial(np.intersect1d, assume_unique=True), (each.index for each in scored))
    if not len(common):
        raise InputError(t"No row has a value in every {Parameter('score')} column.")
    aligned = [each.take(np.searchsorted(each.index, common)) for each in scored]
    candidates = list(
        map(Candidate, names, (each.probabilities for each in aligned), rules, strict=True)
    )
    rows, classes = aligned[0], dataset.labels.classes_by_code
    result = compare_candidates(
        candidates, dataset.roles.target, classes, rows.y, rows.weight, rows.group
    )
    distinct = {
        str(each): each for each in [*dataset.exclusions, *diagnostics, *result.diagnostics]
    }
    comparison = Comparison(replace(result, diagnostics=list(distinct.values())))
    if report:
        comparison.report(report)
    warn(comparison.diagnostics)
    return comparison


def _validate_same_classes(names: list[str], models: list[Model]) -> None:
    for name, model in zip(names[1:], models[1:], strict=True):
        if model.classes != models[0].classes:
            raise InputError(
                f"{name} predicts {format_list(model.classes)}, but {names[0]} predicts "
                f"{format_list(models[0].classes)}. Compare models of the same classes."
            )
        if model.positive != models[0].positive:
            raise InputError(
                t"The positive class of {name} is {model.positive!r}, but that of {names[0]} is "
                t"{models[0].positive!r}. Fit it again with "
                t"{Parameter('positive', models[0].positive)}."
            )


def _read_score_column(dataset: Dataset, column: str) -> tuple[Predictions, list[Diagnostic]]:
    """Return the rows that have a score in `column`, and warnings about those that have none."""
    if (class_count := len(dataset.labels.classes_by_code)) > 2:
        raise InputError(
            t"{Parameter('score', column)} needs two classes, and there are {class_count}."
        )
    if role := next((role for role, name in vars(dataset.roles).items() if name == column), None):
        raise InputError(t"Column {column!r} cannot be both {Parameter('score')} and the {role}.")
    rows, diagnostics = subsample_to_memory(dataset, dataset.load_rows({column: "number"}))
    batch = LabeledBatch.concat(list(rows.map(_get_batch)))
    scores = batch.frame[column].values
    if (is_missing := ~np.isfinite(scores)).all():
        raise InputError(t"{Parameter('score', column)} holds no numbers.")
    diagnostics += check_parse_failures(batch.frame)
    if is_missing.any():
        diagnostics.append(
            Diagnostic("missing_scores", column, {"row_count": int(is_missing.sum())})
        )
    predictions = Predictions(batch.frame.index, batch.y, scores, batch.weight, batch.group)
    return predictions.take(~is_missing), diagnostics


def _get_batch(batch: LabeledBatch) -> LabeledBatch:
    return batch
